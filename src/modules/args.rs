//! A module's arguments, checked against its declaration.

use super::Failure;
use crate::value::{Map, Value};

/// Under their proper names, converted to their types, with defaults filled in. Null counts as not given.
#[derive(Clone, Default)]
pub struct Args {
    values: Map,
}

impl Args {
    pub fn new(values: Map) -> Args {
        Args { values }
    }

    pub fn all(&self) -> &Map {
        &self.values
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(name).filter(|value| !value.is_null())
    }

    pub fn str(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    /// A string that is required or has a default.
    pub fn text(&self, name: &str) -> &str {
        self.str(name).unwrap_or_default()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.values[name].is_truthy()
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        self.get(name)?.as_i64()
    }

    pub fn map(&self, name: &str) -> Option<&Map> {
        self.get(name)?.as_map()
    }

    pub fn items(&self, name: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.get(name).into_iter().flat_map(Value::items)
    }

    pub fn strings(&self, name: &str) -> Vec<&str> {
        self.items(name).filter_map(Value::as_str).collect()
    }

    /// Fails if more than one of `names` is given.
    pub fn at_most_one_of(&self, names: &[&str]) -> Result<(), Failure> {
        if names.iter().filter(|name| self.get(name).is_some()).count() > 1 {
            return Err(Failure::new(format!("parameters are mutually exclusive: {}", names.join("|"))));
        }
        Ok(())
    }

    pub fn at_least_one_of(&self, names: &[&str]) -> Result<(), Failure> {
        if names.iter().all(|name| self.get(name).is_none()) {
            return Err(Failure::new(format!("one of the following is required: {}", names.join(", "))));
        }
        Ok(())
    }
}
