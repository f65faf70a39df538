//! Building values from Rust's types.

use super::{List, Map, Text, Value};

/// A [`Map`] literal: `map! { "changed" => true, "rc" => 0 }`.
macro_rules! map_literal {
    ($($key:expr => $value:expr),* $(,)?) => {
        <$crate::value::Map as FromIterator<($crate::value::Value, $crate::value::Value)>>::from_iter([
            $(($crate::value::Value::from($key), $crate::value::Value::from($value))),*
        ])
    };
}
pub(crate) use map_literal as map;

macro_rules! into_variant {
    ($variant:ident: $($source:ty),+) => {
        $(impl From<$source> for Value {
            fn from(value: $source) -> Value {
                Value::$variant(value.into())
            }
        })+
    };
}

into_variant!(Bool: bool);
into_variant!(Int: i32, i64, i128, u16, u32, u64);
into_variant!(Float: f64);
into_variant!(Str: &str, String, Text);
into_variant!(List: List);
into_variant!(Map: Map);

impl From<usize> for Value {
    fn from(number: usize) -> Value {
        Value::Int(number as i128)
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Value {
        text.as_str().into()
    }
}

impl From<&std::path::Path> for Value {
    fn from(path: &std::path::Path) -> Value {
        path.to_string_lossy().as_ref().into()
    }
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Value {
        value.clone()
    }
}

impl<V: Into<Value>> From<Option<V>> for Value {
    fn from(value: Option<V>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}

impl<V: Into<Value>> From<Vec<V>> for Value {
    fn from(items: Vec<V>) -> Value {
        items.into_iter().collect()
    }
}

impl<V: Into<Value>> FromIterator<V> for Value {
    fn from_iter<I: IntoIterator<Item = V>>(items: I) -> Value {
        Value::List(items.into_iter().collect())
    }
}
