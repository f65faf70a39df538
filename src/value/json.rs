//! Values through serde. Whatever is deserialised comes from outside, so its strings are marked unsafe.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

use super::{List, Map, Text, Value, iso_format};

impl Value {
    /// JSON for the wire. Users see Python's spelling instead.
    pub fn to_compact_json(&self) -> String {
        serde_json::to_string(self).expect("every value has a JSON form")
    }

    /// Reads JSON without marking its strings, for callers that decide themselves whether it is unsafe.
    pub fn from_trusted_json(text: &str) -> Result<Value, serde_json::Error> {
        let mut input = serde_json::Deserializer::from_str(text);
        let value = AnyValue { is_unsafe: false }.deserialize(&mut input)?;
        input.end().map(|()| value)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null => out.serialize_unit(),
            Value::Bool(flag) => out.serialize_bool(*flag),
            Value::Int(number) => match i64::try_from(*number) {
                Ok(small) => out.serialize_i64(small),
                Err(_) => out.serialize_i128(*number),
            },
            Value::Float(number) => out.serialize_f64(*number),
            Value::Str(text) => out.serialize_str(text),
            Value::Bytes(bytes) => out.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Value::List(list) | Value::Tuple(list) => out.collect_seq(list.iter()),
            Value::Map(map) => out.collect_map(map.iter().map(|(key, value)| (JsonKey(key), value))),
            Value::Date(date) => out.collect_str(date),
            Value::DateTime(time, offset) => out.serialize_str(&iso_format(*time, *offset, 'T')),
            Value::Duration(_) | Value::Vault(_) | Value::Object(_) => out.collect_str(self),
        }
    }
}

struct JsonKey<'a>(&'a Value);

impl Serialize for JsonKey<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Str(text) => out.serialize_str(text),
            other => out.serialize_str(other.to_compact_json().trim_matches('"')),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
        AnyValue { is_unsafe: true }.deserialize(input)
    }
}

#[derive(Clone, Copy)]
struct AnyValue {
    is_unsafe: bool,
}

impl<'de> DeserializeSeed<'de> for AnyValue {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(if self.is_unsafe { Text::from(text).into_unsafe().into() } else { text.into() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let list: Result<List, _> = std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect();
        list.map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<Value, A::Error> {
        let map: Result<Map, _> = std::iter::from_fn(|| pairs.next_entry_seed(self, self).transpose()).collect();
        map.map(Value::Map)
    }
}
