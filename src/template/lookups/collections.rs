//! The lookups that rearrange their terms. They are what most `with_*` loops run.

use rand::seq::IndexedRandom;

use super::within_limit;
use crate::template::{Error, LookupCall};
use crate::value::{Value, map};

/// The items of the lists among `values`, and the other values as they are.
fn flatten_once<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<Value> {
    values
        .into_iter()
        .flat_map(|value| value.as_list().map_or_else(|| vec![value.clone()], |list| list.to_vec()))
        .collect()
}

/// Each term as a list: a mapping gives its keys, and a scalar itself.
fn columns(call: &LookupCall<'_>) -> Result<Vec<Vec<Value>>, Error> {
    if call.terms.is_empty() {
        return Err(Error::failed("the lookup needs at least one list"));
    }
    let column = |term: &Value| term.as_map().map_or_else(|| flatten_once([term]), |map| map.keys().cloned().collect());
    Ok(call.terms.iter().map(column).collect())
}

fn pair(first: impl Into<Value>, second: &Value) -> Value {
    Value::Tuple([first.into(), second.clone()].into_iter().collect())
}

pub fn items(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    Ok(flatten_once(call.terms))
}

pub fn indexed_items(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    Ok(flatten_once(call.terms).iter().enumerate().map(|(index, item)| pair(index, item)).collect())
}

pub fn flattened(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let (mut leaves, mut pending): (_, Vec<_>) = (Vec::new(), call.terms.iter().rev().collect());
    while let Some(value) = pending.pop() {
        match value.as_list() {
            Some(list) => pending.extend(list.iter().rev()),
            None => leaves.push(value.clone()),
        }
        within_limit(Some(leaves.len()))?;
    }
    Ok(leaves)
}

pub fn dict(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let mut entries = Vec::new();
    for term in call.terms {
        let map = term.as_map().ok_or_else(|| Error::failed(format!("expected a dict, not a {}", term.type_name())))?;
        entries.extend(map.iter().map(|(key, value)| Value::from(map! { "key" => key, "value" => value })));
    }
    Ok(entries)
}

pub fn nested(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let columns = columns(call)?;
    let count = within_limit(columns.iter().try_fold(1_usize, |count, column| count.checked_mul(column.len())))?;
    let combination = |index: usize| {
        let mut run = count;
        flatten_once(columns.iter().map(|column| {
            run /= column.len();
            &column[index / run % column.len()]
        }))
    };
    Ok((0..count).map(combination).map(Value::from).collect())
}

pub fn together(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let columns = columns(call)?;
    let row = |index| flatten_once(columns.iter().map(|column| column.get(index).unwrap_or(&Value::Null)));
    Ok((0..columns.iter().map(Vec::len).max().unwrap_or(0)).map(row).map(Value::from).collect())
}

pub fn random_choice(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    call.host.caveats().note_volatile_read();
    Ok(call.terms.choose(&mut rand::rng()).cloned().into_iter().collect())
}

pub fn subelements(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let (records, path, skip_missing) = match call.terms {
        [records, Value::Str(path)] => (records, path, false),
        [records, Value::Str(path), Value::Map(flags)] => {
            (records, path, flags["skip_missing"].to_flag() == Some(true))
        }
        _ => return Err(Error::failed("subelements takes a list, a key, and perhaps a mapping with `skip_missing`")),
    };
    let records = match records {
        Value::Map(result) if result["skipped"].is_truthy() => Vec::new(),
        Value::Map(by_name) => by_name.values().cloned().collect(),
        other => flatten_once([other]),
    };
    let mut pairs = Vec::new();
    for mut record in records.into_iter().filter(|record| !record["skipped"].is_truthy()) {
        if record.as_map().is_none() {
            return Err(Error::failed(format!("subelements takes a list of dicts, not of {}", record.type_name())));
        }
        match take_out(&mut record, path) {
            Some(Value::List(items) | Value::Tuple(items)) => {
                pairs.extend(items.iter().map(|item| pair(&record, item)))
            }
            Some(other) => return Err(Error::failed(format!("`{path}` must be a list, not a {}", other.type_name()))),
            None if skip_missing => {}
            None => return Err(Error::failed(format!("could not find `{path}` in an item"))),
        }
    }
    Ok(pairs)
}

/// Removes what a dotted path leads to.
fn take_out(record: &mut Value, path: &str) -> Option<Value> {
    let mut keys = path.split('.');
    let last = keys.next_back()?;
    keys.try_fold(record, |value, key| value.as_map_mut()?.get_mut(key))?.as_map_mut()?.remove(last)
}
