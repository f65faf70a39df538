//! Patches that provably change nothing, because merging them into the object gives that same object.
//!
//! This follows from the rules of merging alone. Where the outcome would rest on the server's defaults or on its
//! spelling of a value, the answer is "not known", and the patch is sent.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::cluster::{Kind, Verb};
use crate::modules::kubernetes::keyed::{Place, by_key};
use crate::value::{Map, Value};

/// Only in these groups does the table of keyed lists describe what the server does.
const KEYED_GROUPS: [&str; 4] = ["", "apps", "batch", "admissionregistration.k8s.io"];

pub fn changes_nothing(kind: &Kind, verb: &Verb, mut patch: Map, live: &Value) -> bool {
    let is_strategic = *verb == Verb::StrategicPatch;
    // The one mapping in Kubernetes that a strategic patch replaces whole.
    let selector = &patch["spec"]["selector"];
    if kind.is("policy", "PodDisruptionBudget") && !selector.is_null() && !same(selector, &live["spec"]["selector"]) {
        return false;
    }
    if kind.is("", "Secret") && is_in_data(&patch["stringData"], live) {
        patch.remove("stringData");
    }
    let root = Place::root(live);
    is_in(&patch.into(), live, (is_strategic && KEYED_GROUPS.contains(&kind.group())).then_some(&root))
}

fn is_in_data(string_data: &Value, secret: &Value) -> bool {
    let is_stored = |(key, text): (&Value, &Value)| {
        text.as_str().is_some_and(|text| secret["data"][&key.to_string()] == BASE64_STANDARD.encode(text).as_str())
    };
    string_data.as_map().is_some_and(|pairs| pairs.iter().all(is_stored))
}

/// Without a `place`, every list is replaced whole.
fn is_in<'a>(patch: &'a Value, live: &Value, place: Option<&Place<'a>>) -> bool {
    match (patch, live) {
        (Value::Map(patch), Value::Map(live)) => patch.iter().all(|(key, value)| match live.get_key(key) {
            // Null removes a field, also one that is there as null.
            Some(there) => !value.is_null() && is_in(value, there, place.map(|place| place.child(key)).as_ref()),
            None => value.is_null() && key.as_str().is_some(),
        }),
        (Value::List(items), Value::List(there)) if let Some(key) = place.and_then(Place::key) => {
            // The patch also sets the order.
            by_key(patch, key).is_some_and(|distinct| distinct.len() == items.len())
                && items.len() == there.len()
                && items.iter().zip(there.iter()).all(|(item, there)| is_in(item, there, place))
        }
        _ => same(patch, live),
    }
}

/// Equal as JSON, where `true` is not `1`.
fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Map(one), Value::Map(other)) => {
            one.len() == other.len()
                && one.iter().all(|(key, value)| other.get_key(key).is_some_and(|it| same(value, it)))
        }
        (Value::List(one), Value::List(other)) => {
            one.len() == other.len() && one.iter().zip(other.iter()).all(|(one, other)| same(one, other))
        }
        _ => std::mem::discriminant(one) == std::mem::discriminant(other) && one == other,
    }
}
