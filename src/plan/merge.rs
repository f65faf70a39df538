//! What the server would make of a write, for the objects that it cannot be asked about. All is pure.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::cluster::{LAST_APPLIED, ObjectRef, Verb, Write};
use crate::value::{Map, Value};

const SET_BY_THE_SERVER: [&str; 5] = ["uid", "creationTimestamp", "resourceVersion", "generation", "managedFields"];

pub fn entries(value: &Value) -> impl Iterator<Item = (&Value, &Value)> {
    value.as_map().into_iter().flat_map(Map::iter)
}

pub fn without(value: &Value, keys: &[&str]) -> Value {
    entries(value).filter(|(key, _)| !keys.iter().any(|unwanted| *key == unwanted)).collect::<Map>().into()
}

pub fn without_bookkeeping(object: &Value) -> Value {
    let mut object = object.clone();
    object.set("metadata", without(&object["metadata"], &SET_BY_THE_SERVER));
    object
}

pub fn with_status_of(source: &Value, object: Value) -> Value {
    let mut object = without(&object, &["status"]);
    source.get("status").into_iter().for_each(|status| object.set("status", status));
    object
}

/// `live` after `kubectl apply` of `wanted`. If kubectl has no record on it, all but its metadata and status count as
/// applied before.
pub fn applied(live: &Value, wanted: &Value) -> Value {
    let record =
        live["metadata"]["annotations"][LAST_APPLIED].as_str().and_then(|text| serde_json::from_str(text).ok());
    let last = without_bookkeeping(&record.unwrap_or_else(|| without(live, &["metadata"])));
    let wanted = without(&without_bookkeeping(wanted), &["status"]);
    merged(&without_dropped(live, &without(&last, &["status"]), &wanted), &wanted, false)
}

fn without_dropped(live: &Value, last: &Value, wanted: &Value) -> Value {
    let kept = |(key, value): (&Value, &Value)| match (last.get(key.as_str()?), wanted.get(key.as_str()?)) {
        (Some(_), None) => None,
        (Some(last), Some(wanted)) if value.as_map().is_some() => {
            Some((key.clone(), without_dropped(value, last, wanted)))
        }
        _ => Some((key.clone(), value.clone())),
    };
    entries(live).filter_map(kept).collect::<Map>().into()
}

pub fn as_created(target: &ObjectRef, body: &Value) -> Value {
    let mut object = with_string_data_encoded(merged(&Value::Null, body, false));
    let metadata = object.map_at("metadata");
    metadata.set("uid", uuid::Uuid::new_v4().to_string());
    metadata.set("generation", 1);
    if target.name.is_empty() {
        metadata.set("name", format!("{}{}", metadata["generateName"], &metadata["uid"].to_string()[..5]));
    }
    object.into_unsafe()
}

/// `current` after `write`, which is neither a creation nor a deletion. The error says why a JSON patch does not fit.
pub fn edited(current: &Value, write: &Write) -> Result<Value, String> {
    let edited = match write.verb {
        Verb::Replace => {
            let mut replaced = write.body.clone();
            let kept = entries(&current["metadata"]).filter(|(key, _)| SET_BY_THE_SERVER.iter().any(|it| *key == it));
            kept.for_each(|(key, value)| replaced.map_at("metadata").set(key, value));
            replaced
        }
        Verb::JsonPatch => json_patched(current, &write.body).map_err(|cause| cause.to_string())?,
        Verb::MergePatch => merged(current, &write.body, false),
        _ => merged(current, &write.body, true),
    };
    let edited = match write.subresource {
        Some("status") => with_status_of(&edited, current.clone()),
        _ => with_status_of(current, with_string_data_encoded(edited)),
    };
    Ok(edited.into_unsafe())
}

fn json_patched(object: &Value, operations: &Value) -> anyhow::Result<Value> {
    let mut object = serde_json::to_value(object)?;
    json_patch::patch(&mut object, &serde_json::from_str::<json_patch::Patch>(&operations.to_compact_json())?)?;
    Ok(serde_json::from_value(object)?)
}

/// A JSON merge patch. With `by_name`, lists whose items all have a `name` are merged too, as a strategic patch
/// merges containers, their variables and volumes.
fn merged(base: &Value, patch: &Value, by_name: bool) -> Value {
    let is_named = |list: &Value| list.is_truthy() && list.items().all(|item| item.get("name").is_some());
    match patch {
        Value::Map(patch) => {
            let mut result = base.as_map().cloned().unwrap_or_default();
            for (key, value) in patch.iter().map(|(key, value)| (key.to_string(), value)) {
                let _ = if value.is_null() {
                    result.remove(&key)
                } else {
                    result.insert(&key, merged(&base[&key], value, by_name))
                };
            }
            result.into()
        }
        Value::List(_) if by_name && base.as_list().is_some() && is_named(base) && is_named(patch) => {
            // One volume may be mounted twice.
            let is_same = |one: &Value, other: &Value| ["name", "mountPath"].iter().all(|key| one[key] == other[key]);
            let ours = patch
                .items()
                .map(|item| merged(base.items().find(|it| is_same(it, item)).unwrap_or(&Value::Null), item, true));
            ours.chain(base.items().filter(|item| !patch.items().any(|it| is_same(it, item))).cloned()).collect()
        }
        other => other.clone(),
    }
}

/// Such as `$patch: delete`, which only the server can carry out.
pub fn has_directives(patch: &Value) -> bool {
    let is_directive = |key: &Value| key.as_str().is_some_and(|key| key.starts_with('$'));
    entries(patch).any(|(key, value)| is_directive(key) || has_directives(value)) || patch.items().any(has_directives)
}

fn with_string_data_encoded(object: Value) -> Value {
    if object["kind"] != "Secret" {
        return object;
    }
    let mut stored = without(&object, &["stringData"]);
    for (key, value) in entries(&object["stringData"]) {
        stored.map_at("data").set(key, BASE64_STANDARD.encode(value.to_string()));
    }
    stored
}
