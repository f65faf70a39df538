//! Ansible's lenient conversions of an argument to its declared type.

use super::Type;
use crate::expand::expand_path;
use crate::key_value;
use crate::value::{Text, Value};

impl Type {
    /// The name that Ansible's documentation uses.
    pub fn name(&self) -> &'static str {
        match self {
            Type::Str | Type::Expression => "str",
            Type::Path => "path",
            Type::Bool => "bool",
            Type::Int => "int",
            Type::Float => "float",
            Type::Dict | Type::Options(_) => "dict",
            Type::List(_) => "list",
            Type::Raw => "raw",
        }
    }

    /// `value` as this type, if it can be read so. The items of a list and the keys of options are left as they are.
    pub(super) fn convert(&self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Type::Raw | Type::Expression, _)
            | (Type::Str, Value::Str(_))
            | (Type::Int, Value::Int(_))
            | (Type::Float, Value::Float(_))
            | (Type::Dict | Type::Options(_), Value::Map(_)) => Some(value.clone()),
            (Type::Str, _) => Some(derived_text(value.to_string())),
            (Type::Path, Value::Str(text)) if !text.contains(['~', '$']) => Some(value.clone()),
            (Type::Path, _) => Some(derived_text(expand_path(&value.to_string()).to_string_lossy().into_owned())),
            (Type::Bool, _) => value.to_flag().map(Value::Bool),
            (Type::Int, Value::Bool(flag)) => Some(Value::Int((*flag).into())),
            (Type::Int, Value::Float(number)) => (number.fract() == 0.0).then_some(Value::Int(*number as i128)),
            (Type::Int, Value::Str(text)) => text.trim().parse().ok().map(Value::Int),
            (Type::Float, Value::Int(number)) => Some(Value::Float(*number as f64)),
            (Type::Float, Value::Str(text)) => text.trim().parse().ok().map(Value::Float),
            (Type::Dict | Type::Options(_), Value::Str(text)) => mapping_in(text),
            (Type::List(_), Value::List(list) | Value::Tuple(list)) => Some(Value::List(list.clone())),
            (Type::List(_), Value::Str(text)) => Some(text.split(',').map(|item| derived_text(item.into())).collect()),
            (Type::List(_), Value::Int(_) | Value::Float(_) | Value::Bool(_)) => Some(vec![value.to_string()].into()),
            // Ansible's modules accept one mapping where their documentation says a list of them.
            (Type::List(Type::Raw), Value::Map(_)) => Some(vec![value.clone()].into()),
            _ => None,
        }
    }
}

/// Arguments are rendered already, so what is made from one is data.
fn derived_text(text: String) -> Value {
    Text::from(text).into_unsafe().into()
}

fn mapping_in(text: &str) -> Option<Value> {
    let mapping = if text.starts_with('{') {
        crate::yaml::parse(text).ok().filter(|parsed| parsed.as_map().is_some())?
    } else {
        let parsed = key_value::parse(&text.replace(',', " ")).ok()?;
        (parsed.rest.is_empty() && !parsed.pairs.is_empty()).then_some(parsed.pairs)?.into()
    };
    Some(mapping.into_unsafe())
}
