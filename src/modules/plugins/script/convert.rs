//! Our values as Rhai's, and back. Rhai's maps have sorted string keys, and it has no tuples or dates.

use rhai::Dynamic;

use crate::value::{Map, Value};

const MAX_DEPTH: usize = 128;

pub fn to_script(value: &Value) -> Result<Dynamic, String> {
    Ok(match value {
        Value::Null => Dynamic::UNIT,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => i64::try_from(*number).map_err(|_| format!("{number} does not fit in 64 bits"))?.into(),
        Value::Float(number) => (*number).into(),
        Value::Str(text) => text.as_str().into(),
        Value::Bytes(bytes) => Dynamic::from_blob(bytes.to_vec()),
        Value::List(list) | Value::Tuple(list) => {
            Dynamic::from_array(list.iter().map(to_script).collect::<Result<_, _>>()?)
        }
        Value::Map(map) => {
            let entry = |(key, value): (&Value, _)| Ok((key.to_string().into(), to_script(value)?));
            Dynamic::from_map(map.iter().map(entry).collect::<Result<_, String>>()?)
        }
        Value::Date(_) | Value::DateTime(..) | Value::Duration(_) => value.to_string().into(),
        Value::Vault(_) | Value::Object(_) => return Err(format!("a script cannot take {}", value.type_name())),
    })
}

pub fn from_script(value: Dynamic) -> Result<Value, String> {
    nested(value, 0)
}

fn nested(value: Dynamic, depth: usize) -> Result<Value, String> {
    if depth > MAX_DEPTH {
        return Err(format!("its value is nested more than {MAX_DEPTH} deep"));
    }
    let value = value.flatten();
    if value.is_array() {
        return value.cast::<rhai::Array>().into_iter().map(|item| nested(item, depth + 1)).collect();
    }
    if value.is_map() {
        let entries = value.cast::<rhai::Map>().into_iter();
        let entries = entries.map(|(key, item)| Ok((key.to_string(), nested(item, depth + 1)?)));
        return entries.collect::<Result<Map, String>>().map(Value::Map);
    }
    scalar(&value).ok_or_else(|| format!("a value of type {} cannot leave a script", value.type_name()))
}

fn scalar(value: &Dynamic) -> Option<Value> {
    let text = || (value.is_string() || value.is_char()).then(|| value.to_string().into());
    (value.is_unit().then_some(Value::Null))
        .or_else(|| value.as_bool().ok().map(Value::from))
        .or_else(|| value.as_int().ok().map(Value::from))
        .or_else(|| value.as_float().ok().map(Value::from))
        .or_else(text)
        .or_else(|| Some(Value::Bytes(value.as_blob_ref().ok()?.as_slice().into())))
}
