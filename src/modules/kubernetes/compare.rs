//! What differs between two versions of an object: for `changed`, for `diff`, and as evidence of a change.

use super::hidden::Hidden;
use super::keyed::{Place, by_key};
use crate::cluster::{LAST_APPLIED, ObjectRef, digest};
use crate::modules::{Call, Change, Outcome};
use crate::value::{List, Map, Value, map};

pub const NOT_MEANINGFUL: &str = "No meaningful diff was generated, but the API may not be idempotent \
    (only metadata.generation or metadata.resourceVersion were changed)";

/// Enough to see what a loop is about.
const FIELDS_NAMED: usize = 20;

/// The parts that differ, before and after.
pub struct Comparison {
    sides: Option<[Value; 2]>,
    is_secret: bool,
}

impl Comparison {
    pub fn new(before: &Value, after: &Value, hidden: &Hidden) -> Comparison {
        let sides = differences(before, after, &Place::root(after));
        Comparison {
            sides: sides.map(|sides| sides.map(|side| hidden.prune(side))),
            is_secret: after["kind"] == "Secret",
        }
    }

    pub fn changed(&self) -> bool {
        let is_counter = |key: &Value| *key == "generation" || *key == "resourceVersion";
        let only_counters = |(key, part): (&Value, &Value)| {
            *key == "metadata" && part.as_map().is_some_and(|metadata| metadata.keys().all(is_counter))
        };
        self.sides.iter().flatten().filter_map(Value::as_map).any(|side| !side.iter().all(only_counters))
    }

    pub fn only_counters_moved(&self) -> bool {
        self.sides.is_some() && !self.changed()
    }

    /// The result's `diff`. It shows which keys of a Secret changed, but not their values.
    pub fn diff(&self) -> Map {
        let Some(mut sides) = self.sides.clone() else { return Map::new() };
        for (side, label) in
            sides.iter_mut().zip(["(hidden: old value)", "(hidden: new value)"]).filter(|_| self.is_secret)
        {
            let keys: Vec<Value> = side["data"].as_map().into_iter().flat_map(Map::keys).cloned().collect();
            keys.into_iter().for_each(|key| side.map_at("data").set(key, label));
            if side["metadata"]["annotations"].get(LAST_APPLIED).is_some() {
                side.map_at("metadata").map_at("annotations").set(LAST_APPLIED, label);
            }
        }
        let [before, after] = sides;
        map! { "before" => before, "after" => after }
    }
}

fn differences<'a>(old: &'a Value, new: &'a Value, place: &Place<'a>) -> Option<[Value; 2]> {
    if old == new {
        return None;
    }
    if let (Value::Map(old), Value::Map(new)) = (old, new) {
        let only_in =
            |one: &Map, other: &Map| -> Map { one.iter().filter(|(key, _)| other.get_key(key).is_none()).collect() };
        let mut sides = [only_in(old, new), only_in(new, old)];
        for (key, was) in old.iter() {
            let parts = new.get_key(key).and_then(|is| differences(was, is, &place.child(key)));
            sides.iter_mut().zip(parts.into_iter().flatten()).for_each(|(side, part)| drop(side.insert(key, part)));
        }
        return sides.iter().any(|side| !side.is_empty()).then(|| sides.map(Value::from));
    }
    let keyed = place.key().filter(|_| old.as_list().and(new.as_list()).is_some());
    let Some((key, old, new)) = keyed.and_then(|key| Some((key, by_key(old, key)?, by_key(new, key)?))) else {
        return Some([old.clone(), new.clone()]);
    };
    let mut sides: [List; 2] = [(&old, &new), (&new, &old)]
        .map(|(one, other)| one.iter().filter(|(id, _)| !other.contains_key(*id)).map(|(_, item)| *item).collect());
    for (id, was) in &old {
        let parts = new.get(id).and_then(|is| differences(was, is, place));
        for (side, mut part) in sides.iter_mut().zip(parts.into_iter().flatten()) {
            part.set(key, *id);
            side.push(part);
        }
    }
    sides.iter().any(|side| !side.is_empty()).then(|| sides.map(Value::from))
}

/// The outcome of a module that patched one object.
pub fn patched(call: &Call<'_>, object: &ObjectRef, before: &Value, after: Value) -> Outcome {
    let comparison = Comparison::new(before, &after, &Hidden::default());
    let changes: Vec<Change> = updated(object, before, &after).into_iter().collect();
    for change in changes.iter().filter(|_| !call.check_mode) {
        call.services.cluster.note_update(object, &change.fields);
    }
    let mut result = map! { "changed" => comparison.changed(), "result" => after };
    if call.diff_mode {
        result.insert("diff", comparison.diff());
    }
    Outcome { result, changes, ..Outcome::default() }
}

pub fn created(object: &ObjectRef) -> Option<Change> {
    lasting(object, "created", Vec::new()).filter(|_| object.kind.is_stored())
}

pub fn deleted(object: &ObjectRef) -> Option<Change> {
    lasting(object, "deleted", Vec::new())
}

/// `None` if nothing but the status and the server's bookkeeping differs.
pub fn updated(object: &ObjectRef, before: &Value, after: &Value) -> Option<Change> {
    let mut fields = Vec::new();
    altered_paths(before, after, &Place::root(after), "", &mut fields);
    // The annotation follows from the other fields, so it is news only when it is alone.
    if fields.len() > 1 {
        fields.retain(|(path, _)| !path.ends_with(LAST_APPLIED));
    }
    (!fields.is_empty()).then(|| lasting(object, "updated", fields))?
}

fn lasting(object: &ObjectRef, verb: &'static str, fields: Vec<(String, &Value)>) -> Option<Change> {
    let (values, fields) = (digest(&fields), fields.into_iter().map(|(path, _)| path).collect());
    (!object.kind.is_event()).then(|| Change { object: object.to_string(), verb, fields, values })
}

/// Adds each path that differs to `found`, with its new value.
fn altered_paths<'a>(
    old: &'a Value,
    new: &'a Value,
    place: &Place<'a>,
    path: &str,
    found: &mut Vec<(String, &'a Value)>,
) {
    const BOOKKEEPING: [&str; 4] =
        ["status", "metadata.resourceVersion", "metadata.generation", "metadata.managedFields"];
    if old == new || BOOKKEEPING.contains(&path) || found.len() == FIELDS_NAMED {
        return;
    }
    let is_map = |value: &Value| value.is_null() || value.as_map().is_some();
    let count = found.len();
    if is_map(old) && is_map(new) {
        let keys: indexmap::IndexSet<&Value> =
            [old, new].into_iter().filter_map(Value::as_map).flat_map(Map::keys).collect();
        for key in keys {
            let (name, dot) = (key.to_string(), if path.is_empty() { "" } else { "." });
            altered_paths(&old[&name], &new[&name], &place.child(key), &format!("{path}{dot}{name}"), found);
        }
        if old.as_map().and(new.as_map()).is_some() {
            return;
        }
    } else if let Some((old, new)) = place.key().and_then(|key| by_key(old, key).zip(by_key(new, key))) {
        for (id, is) in &new {
            old.get(id).into_iter().for_each(|was| altered_paths(was, is, place, &format!("{path}[{id}]"), found));
        }
    }
    if found.len() == count {
        found.push((path.to_owned(), new));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(old: &str, new: &str) -> Vec<String> {
        let [old, new] = [old, new].map(|text| crate::yaml::parse(text).expect("valid YAML"));
        let mut found = Vec::new();
        altered_paths(&old, &new, &Place::root(&new), "", &mut found);
        found.into_iter().map(|(path, _)| path).collect()
    }

    #[test]
    fn evidence_names_the_deepest_field_that_differs() {
        let pod =
            |value| format!("{{kind: Pod, spec: {{containers: [{{name: a, env: [{{name: B, value: {value}}}]}}]}}}}");
        assert_eq!(paths(&pod(1), &pod(2)), ["spec.containers[a].env[B].value"]);
        assert_eq!(
            paths("{spec: {args: [1]}}", "{spec: {args: [2]}, data: {tls.key: x}}"),
            ["spec.args", "data.tls.key"]
        );
    }

    #[test]
    fn status_and_counters_are_no_evidence() {
        assert!(paths("{metadata: {generation: 1}}", "{metadata: {generation: 2}, status: {a: 1}}").is_empty());
    }
}
