//! How one set of variables is laid over another, under either `hash_behaviour`.

use crate::settings::Settings;
use crate::value::{Map, Value};

/// `over`, unless both are mappings: those merge at every depth.
pub fn merge(under: &Value, over: &Value) -> Value {
    let (Value::Map(under), Value::Map(over)) = (under, over) else { return over.clone() };
    let mut merged = under.clone();
    for (key, value) in over.iter() {
        merged.insert(key, under.get_key(key).map_or_else(|| value.clone(), |old| merge(old, value)));
    }
    merged.into()
}

pub fn overlay(under: &mut Map, over: &Map, settings: &Settings) {
    if under.is_empty() {
        *under = over.clone();
        return;
    }
    for (name, value) in over.iter() {
        let old = under.get_key(name).filter(|_| settings.merge_hashes);
        under.insert(name, old.map_or_else(|| value.clone(), |old| merge(old, value)));
    }
}
