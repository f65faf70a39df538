//! The one value type: what YAML loads, templates compute, modules take and the cluster returns.
//!
//! Values behave as Python's do (`1 == 1.0 == true`), and cloning one is a pointer copy.

mod convert;
mod json;
mod list;
mod map;
mod object;
mod order;
mod python_json;
mod repr;
mod shared;
mod summary;
mod text;

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

pub(crate) use convert::map;
pub use list::List;
pub use map::Map;
pub use object::Object;
pub use order::try_sort;
pub use python_json::JsonOptions;
pub use repr::{float_repr, is_printable, iso_format};
pub use shared::Identity;
pub use summary::{Content, Summary};
pub use text::Text;

/// What the `omit` variable holds. An argument with this value is dropped.
pub const OMIT: &str = "__omit_place_holder__6f0b1c7d52e94a38b1f3a9c04d7e85216ab3c9de";

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Text),
    Bytes(Arc<[u8]>),
    List(List),
    Tuple(List),
    Map(Map),
    Date(jiff::civil::Date),
    /// A wall-clock time, with its offset if it has one.
    DateTime(jiff::civil::DateTime, Option<jiff::tz::Offset>),
    /// The difference of two dates.
    Duration(jiff::SignedDuration),
    /// A `!vault` value that could not be decrypted, with the reason. It fails the template that uses it.
    Vault(Text),
    /// Something that exists only while a template renders: a macro, a loop, an undefined value.
    Object(Arc<dyn Object>),
}

static NULL: Value = Value::Null;

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Value::Int(number) = self { i64::try_from(*number).ok() } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&List> {
        if let Value::List(list) | Value::Tuple(list) = self { Some(list) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = self { Some(map) } else { None }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        if let Value::Map(map) = self { Some(map) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// The items of a list; none for anything else.
    pub fn items(&self) -> impl Iterator<Item = &Value> {
        self.as_list().into_iter().flat_map(List::iter)
    }

    /// The mapping under `key`, for editing. Whatever is not a mapping on the way becomes an empty one.
    pub fn map_at(&mut self, key: &str) -> &mut Value {
        let child = self.force_map().entry(key);
        child.force_map();
        child
    }

    /// Sets `key`, first making this value a mapping if it is not one.
    pub fn set(&mut self, key: impl Into<Value>, value: impl Into<Value>) {
        self.force_map().insert(key, value);
    }

    fn force_map(&mut self) -> &mut Map {
        match self {
            Value::Map(map) => map,
            other => {
                *other = Map::new().into();
                other.force_map()
            }
        }
    }

    /// Python's truth test.
    pub fn is_truthy(&self) -> bool {
        match self {
            Value::Null => false,
            Value::Bool(flag) => *flag,
            Value::Int(number) => *number != 0,
            Value::Float(number) => *number != 0.0,
            Value::Str(text) => !text.is_empty(),
            Value::Bytes(bytes) => !bytes.is_empty(),
            Value::List(list) | Value::Tuple(list) => !list.is_empty(),
            Value::Map(map) => !map.is_empty(),
            Value::Duration(duration) => !duration.is_zero(),
            Value::Object(object) => object.is_truthy(),
            Value::Date(_) | Value::DateTime(..) | Value::Vault(_) => true,
        }
    }

    /// Reads a boolean as a module argument or keyword does: `yes`, `Off`, `1`, `"t"`.
    pub fn to_flag(&self) -> Option<bool> {
        match self {
            Value::Str(text) => match text.trim().to_ascii_lowercase().as_str() {
                "y" | "yes" | "on" | "1" | "true" | "t" => Some(true),
                "n" | "no" | "off" | "0" | "false" | "f" => Some(false),
                _ => None,
            },
            other => [false, true].into_iter().find(|flag| *other == Value::Bool(*flag)),
        }
    }

    /// Python's name for the type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Null => "NoneType",
            Value::Bool(_) => "bool",
            Value::Int(_) => "int",
            Value::Float(_) => "float",
            Value::Str(_) => "str",
            Value::Bytes(_) => "bytes",
            Value::List(_) => "list",
            Value::Tuple(_) => "tuple",
            Value::Map(_) => "dict",
            Value::Date(_) => "date",
            Value::DateTime(..) => "datetime",
            Value::Duration(_) => "timedelta",
            Value::Vault(_) => "AnsibleVaultEncryptedUnicode",
            Value::Object(object) => object.type_name(),
        }
    }

    /// A boolean, integer or float, as a float.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Value::Bool(flag) => Some(f64::from(*flag)),
            Value::Int(number) => Some(*number as f64),
            Value::Float(number) => Some(*number),
            _ => None,
        }
    }
}

/// A missing key, or a value that is no mapping, gives null: `object["metadata"]["name"]`.
impl std::ops::Index<&str> for Value {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&NULL)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) => true,
            (Value::Int(a), Value::Int(b)) => a == b,
            (Value::Str(a), Value::Str(b)) => a == b,
            (Value::Bytes(a), Value::Bytes(b)) => a == b,
            (Value::List(a), Value::List(b)) | (Value::Tuple(a), Value::Tuple(b)) => a == b,
            (Value::Map(a), Value::Map(b)) => a == b,
            (Value::Date(a), Value::Date(b)) => a == b,
            (Value::DateTime(..), Value::DateTime(..)) => self.compare(other).is_some_and(|order| order.is_eq()),
            (Value::Duration(a), Value::Duration(b)) => a == b,
            (Value::Vault(a), Value::Vault(b)) => a == b,
            (Value::Object(a), Value::Object(b)) => Arc::ptr_eq(a, b),
            (a, b) => a.as_number().is_some_and(|number| Some(number) == b.as_number()),
        }
    }
}

impl Eq for Value {}

impl PartialEq<&str> for Value {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == Some(other)
    }
}

/// A string hashes as its `str` does, so that a map can be searched without building a key.
impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Str(text) => text.hash(state),
            Value::Bytes(bytes) => bytes.hash(state),
            Value::List(list) | Value::Tuple(list) => list.iter().for_each(|item| item.hash(state)),
            // Equal mappings may differ in order, so their entries are summed.
            Value::Map(map) => {
                let hasher = foldhash::fast::FixedState::default();
                map.iter().fold(0u64, |sum, entry| sum.wrapping_add(hasher.hash_one(entry))).hash(state);
            }
            other => other.as_number().map(|number| (number + 0.0).to_bits()).hash(state),
        }
    }
}
