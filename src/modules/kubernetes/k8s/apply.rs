//! Client-side apply: a three-way merge of what was last applied, what is wanted and what is there.

use crate::cluster::LAST_APPLIED;
use crate::modules::kubernetes::hash::canonical_json;
use crate::modules::kubernetes::keyed::{Place, by_key};
use crate::value::{Map, Value};

/// `definition`, with a record of itself.
pub fn annotated(definition: &Value) -> Result<Value, String> {
    let mut annotated = definition.clone();
    annotated.map_at("metadata").map_at("annotations").set(LAST_APPLIED, canonical_json(definition)?);
    Ok(annotated)
}

/// The merge patch that takes `live` to `definition`, and leaves alone what others added.
pub fn patch(definition: &Value, live: &Value) -> Result<Value, String> {
    let wanted = annotated(definition)?;
    let Some(record) = live["metadata"]["annotations"][LAST_APPLIED].as_str().filter(|text| !text.is_empty()) else {
        return Ok(wanted);
    };
    let last = serde_json::from_str(record).map_err(|error| format!("{LAST_APPLIED} is not JSON: {error}"))?;
    Ok(three_way(&annotated(&last)?, &wanted, live, &Place::root(definition)))
}

fn three_way<'a>(last: &Value, wanted: &'a Value, live: &Value, place: &Place<'a>) -> Value {
    overlay(&revisions(last, wanted).into(), &drift(last, wanted, live, place).into())
}

fn entries(value: &Value) -> impl Iterator<Item = (&Value, &Value)> {
    value.as_map().into_iter().flat_map(Map::iter)
}

/// Keys are compared as JSON has them, where `80` is `"80"`.
fn field<'v>(parent: &'v Value, key: &Value) -> &'v Value {
    parent.as_map().and_then(|map| map.get_key(key)).unwrap_or_else(|| &parent[&key.to_string()])
}

/// What the author changed since the last apply, with null for what went.
fn revisions(last: &Value, wanted: &Value) -> Map {
    let wanted: Value = entries(wanted).map(|(key, value)| (key.to_string(), value)).collect::<Map>().into();
    let revision = |was: &Value, is: &Value| match (was, is) {
        (Value::Map(_), Value::Map(_)) => Some(revisions(was, is).into()).filter(Value::is_truthy),
        _ => (was != is).then(|| is.clone()),
    };
    entries(last).filter_map(|(key, was)| Some((key, revision(was, field(&wanted, key))?))).collect()
}

/// What is wanted and is not there.
fn drift<'a>(last: &Value, wanted: &'a Value, live: &Value, place: &Place<'a>) -> Map {
    let correction = |key: &'a Value, value: &'a Value| match (value, field(live, key)) {
        (_, Value::Null) => Some(value.clone()),
        (Value::Map(_), there) => {
            Some(drift(field(last, key), value, there, &place.child(key)).into()).filter(Value::is_truthy)
        }
        (Value::List(_), there) => {
            Some(merged_list(field(last, key), value, there, &place.child(key)).unwrap_or_else(|| value.clone()))
                .filter(Value::is_truthy)
        }
        (_, there) => (there != value).then(|| value.clone()),
    };
    entries(wanted).filter_map(|(key, value)| Some((key.to_string(), correction(key, value)?))).collect()
}

/// `None` for a list that is simply replaced.
fn merged_list<'a>(last: &Value, wanted: &'a Value, live: &Value, place: &Place<'a>) -> Option<Value> {
    let key = place.key().filter(|_| last.is_truthy())?;
    let (last, wanted, live) = (by_key(last, key)?, by_key(wanted, key)?, by_key(live, key)?);
    let ours = wanted.iter().map(|(id, item)| match last.get(id).zip(live.get(id)) {
        Some((was, there)) => overlay(there, &three_way(was, item, there, place)),
        None => (*item).clone(),
    });
    let foreign = live.iter().filter(|(id, _)| !wanted.contains_key(*id) && !last.contains_key(*id));
    Some(ours.chain(foreign.map(|(_, item)| (*item).clone())).collect())
}

/// Mappings merge; anything else on top wins, null too.
pub fn overlay(base: &Value, top: &Value) -> Value {
    let (Value::Map(base), Value::Map(top)) = (base, top) else { return top.clone() };
    let mut merged = base.clone();
    for (key, value) in top.iter() {
        merged.insert(key, base.get_key(key).map_or_else(|| value.clone(), |under| overlay(under, value)));
    }
    merged.into()
}
