//! The methods of Python's strings, lists, mappings and dates.

mod dates;
mod list;
mod mapping;
mod text;

use std::sync::LazyLock;

pub use mapping::entries_given;

use super::builtin::{Builtin, Catalogue, Entry};
use super::call::Function;
use super::eval::Variables;
use crate::value::Value;

type Method = Builtin<Function>;
type Methods = LazyLock<Catalogue<Function>>;

static TEXT: Methods = LazyLock::new(|| Catalogue::new(&[text::METHODS]));
static BYTES: Methods = LazyLock::new(|| Catalogue::new(&[text::OF_BYTES]));
static TUPLE: Methods = LazyLock::new(|| Catalogue::new(&[list::READING]));
static LIST: Methods = LazyLock::new(|| Catalogue::new(&[list::READING, list::EDITING]));
static MAPPING: Methods = LazyLock::new(|| Catalogue::new(&[mapping::READING, mapping::EDITING]));
static VARIABLES: Methods = LazyLock::new(|| Catalogue::new(&[mapping::READING]));
static DATE: Methods = LazyLock::new(|| Catalogue::new(&[dates::OF_DATES]));
static TIME: Methods = LazyLock::new(|| Catalogue::new(&[dates::OF_DATES, dates::OF_TIMES]));
static DURATION: Methods = LazyLock::new(|| Catalogue::new(&[dates::OF_DURATIONS]));

pub fn find(owner: &Value, name: &str) -> Option<&'static Entry<Function>> {
    let methods = match owner {
        Value::Str(_) => &TEXT,
        Value::Bytes(_) => &BYTES,
        Value::Tuple(_) => &TUPLE,
        Value::List(_) => &LIST,
        Value::Map(_) => &MAPPING,
        Value::Date(_) => &DATE,
        Value::DateTime(..) => &TIME,
        Value::Duration(_) => &DURATION,
        other => other.as_object::<Variables>().map(|_| &VARIABLES)?,
    };
    methods.find(name)
}

/// Whether a method of this name may change its owner.
pub fn edits_in_place(name: &str) -> bool {
    list::EDITING.iter().chain(mapping::EDITING).any(|method| method.name() == name)
}
