//! Values through serde. Whatever is deserialised comes from outside, so its strings are marked unsafe.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::{List, Map, Object, Text, Value, iso_format};

/// How far into an object the parts that are too deep are told from the others: as far as a field of `spec`.
const SEPARABLE_LEVELS: usize = 2;

/// JSON that is nested too deeply to be a value. It is kept as text, so that writing its object back loses nothing.
struct TooDeep(Box<RawValue>);

impl Object for TooDeep {
    fn type_name(&self) -> &'static str {
        "a value that is nested more than 128 levels deep"
    }
}

impl Value {
    /// JSON for the wire. Users see Python's spelling instead.
    pub fn to_compact_json(&self) -> String {
        serde_json::to_string(self).expect("every value has a JSON form")
    }

    /// Reads an object of the API server, which stores far deeper nesting than we take. One such field must not make
    /// the rest unreadable, or its resource could be neither reported on nor deleted.
    pub fn from_api_json(text: &str) -> Result<Value, serde_json::Error> {
        fn separated(text: &str, levels: usize) -> Result<Value, serde_json::Error> {
            serde_json::from_str(text).or_else(|_| match serde_json::from_str::<indexmap::IndexMap<String, &RawValue>>(
                text,
            )
            .ok()
            .filter(|_| levels > 0)
            {
                Some(fields) => {
                    let field = |(key, raw): (String, &RawValue)| {
                        Ok((Text::from(key).into_unsafe(), separated(raw.get(), levels - 1)?))
                    };
                    fields.into_iter().map(field).collect::<Result<Map, _>>().map(Value::Map)
                }
                None => serde_json::from_str(text).map(|raw| Value::object(TooDeep(raw))),
            })
        }
        separated(text, SEPARABLE_LEVELS)
    }

    /// Whether [`Value::from_api_json`] left this value, or one of its fields, unread.
    pub fn is_too_deep(&self) -> bool {
        let fields = self.as_map().into_iter().flat_map(Map::values);
        fields.chain([self]).any(|value| value.as_object::<TooDeep>().is_some())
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
            Value::Object(_) if let Some(TooDeep(json)) = self.as_object() => json.serialize(out),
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
