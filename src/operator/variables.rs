//! The extra variables that a run receives from its resource and its watch.

use std::collections::BTreeMap;

use super::snake_case::snake_case;
use super::watches::Watch;
use crate::value::{Map, Text, Value, map};

pub struct Variables {
    pub values: Map,
    /// Spec keys that were left out because they would set one of Ansible's own variables.
    pub withheld: Vec<String>,
}

pub fn for_run(watch: &Watch, resource: &Value, finalizing: bool) -> Variables {
    let mut resource = if watch.spec_is_template { as_templates(resource) } else { resource.clone() };
    let spec = resource.map_at("spec").clone();
    let parameters = if watch.snake_case_parameters { with_snake_case_keys(&spec) } else { spec.clone() };

    let (mut values, mut withheld) = (Map::new(), Vec::new());
    for (key, value) in parameters.as_map().into_iter().flat_map(Map::iter) {
        match key.as_str().filter(|name| name.starts_with("ansible_")) {
            Some(name) => withheld.push(name.to_owned()),
            None => drop(values.insert(key, value)),
        }
    }

    let metadata = &resource["metadata"];
    let namespace = metadata.get("namespace").cloned().unwrap_or_else(|| "".into());
    values.insert("ansible_operator_meta", map! { "name" => &metadata["name"], "namespace" => namespace });
    let whole = format!("_{}_{}", watch.gvk.group, watch.gvk.kind.to_lowercase()).replace(['.', '-'], "_");
    values.insert(&whole, resource);
    values.insert(whole + "_spec", spec);
    values.update(&watch.vars);
    if let Some(finalizer) = watch.finalizer.as_ref().filter(|_| finalizing) {
        values.update(&finalizer.vars);
    }
    Variables { values, withheld }
}

/// Converts keys at every depth and sorts them, as upstream's JSON does. Of two keys that collide, the one already
/// in snake case wins, else the later.
fn with_snake_case_keys(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(with_snake_case_keys).collect(),
        Value::Map(pairs) => {
            let mut converted = BTreeMap::new();
            for (key, item) in pairs.iter() {
                let written = key.as_str().unwrap_or_default();
                let name = snake_case(written);
                if name == written || !pairs.contains_key(&name) || snake_case(&name) != name {
                    converted.insert(name, with_snake_case_keys(item));
                }
            }
            converted.into_iter().map(|(name, item)| (Text::from(name).into_unsafe(), item)).collect::<Map>().into()
        }
        other => other.clone(),
    }
}

/// The same value with no string marked as data.
fn as_templates(value: &Value) -> Value {
    match value {
        Value::Str(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(as_templates).collect(),
        Value::Map(pairs) => pairs.iter().map(|(k, v)| (as_templates(k), as_templates(v))).collect::<Map>().into(),
        other => other.clone(),
    }
}
