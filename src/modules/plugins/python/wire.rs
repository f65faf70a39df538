//! Values as JSON that loses nothing. What JSON lacks is written `{"$": [TAG, CONTENT]}`; `wire.py` is the other half.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::SignedDuration;
use jiff::tz::Offset;

use crate::value::{Map, Value, iso_format, map};

const MARK: &str = "$";

pub fn encode(value: &Value) -> Result<String, String> {
    Ok(tagged(value)?.to_compact_json())
}

pub fn decode(line: &str) -> Result<Value, String> {
    let json = Value::from_trusted_json(line).map_err(|error| format!("its result cannot be read: {error}"))?;
    untagged(&json).ok_or_else(|| "its result holds a number or a time that is out of range".to_owned())
}

fn tag(name: &str, content: impl Into<Value>) -> Value {
    map! { MARK => vec![name.into(), content.into()] }.into()
}

fn tagged(value: &Value) -> Result<Value, String> {
    let items = || value.items().map(tagged).collect::<Result<Value, String>>();
    Ok(match value {
        Value::Float(number) if !number.is_finite() => tag("float", number.to_string()),
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Str(_) => value.clone(),
        Value::Bytes(bytes) => tag("bytes", BASE64_STANDARD.encode(bytes)),
        Value::List(_) => items()?,
        Value::Tuple(_) => tag("tuple", items()?),
        Value::Map(map) if map.keys().all(|key| key.as_str().is_some_and(|key| key != MARK)) => {
            map.iter().map(|(key, value)| Ok((key, tagged(value)?))).collect::<Result<Map, String>>()?.into()
        }
        Value::Map(map) => {
            let pairs = map.iter().map(|(key, value)| Ok(vec![tagged(key)?, tagged(value)?]));
            tag("dict", pairs.collect::<Result<Value, String>>()?)
        }
        Value::Date(date) => tag("date", date.to_string()),
        Value::DateTime(time, offset) => {
            tag("datetime", vec![Value::from(iso_format(*time, None, 'T')), offset.map(Offset::seconds).into()])
        }
        Value::Duration(duration) => tag("timedelta", duration.as_micros()),
        Value::Vault(_) | Value::Object(_) => return Err(format!("it cannot be given {}", value.type_name())),
    })
}

fn untagged(value: &Value) -> Option<Value> {
    match value {
        Value::List(list) => list.iter().map(untagged).collect(),
        Value::Map(map) => match map.get(MARK) {
            Some(marked) => pair(marked).and_then(|(name, content)| special(name.as_str()?, content)),
            None => {
                map.iter().map(|(key, value)| Some((key, untagged(value)?))).collect::<Option<Map>>().map(Value::Map)
            }
        },
        scalar => Some(scalar.clone()),
    }
}

fn special(name: &str, content: &Value) -> Option<Value> {
    Some(match name {
        "int" => Value::Int(content.as_str()?.parse().ok()?),
        "float" => Value::Float(content.as_str()?.parse().ok()?),
        "unsafe" => content.clone().into_unsafe(),
        "bytes" => Value::Bytes(BASE64_STANDARD.decode(content.as_str()?).ok()?.into()),
        "tuple" => Value::Tuple(untagged(content)?.as_list()?.clone()),
        "dict" => untagged(content)?.items().map(pair).collect::<Option<Map>>()?.into(),
        "date" => Value::Date(content.as_str()?.parse().ok()?),
        "datetime" => {
            let (time, offset) = pair(content)?;
            let offset = offset.as_i64().and_then(|seconds| Offset::from_seconds(seconds.try_into().ok()?).ok());
            Value::DateTime(time.as_str()?.parse().ok()?, offset)
        }
        "timedelta" => Value::Duration(SignedDuration::from_micros(content.as_i64()?)),
        _ => return None,
    })
}

fn pair(list: &Value) -> Option<(&Value, &Value)> {
    let list = list.as_list()?;
    list.get(0).zip(list.get(1))
}
