//! Python's indexing, slicing and iteration.

use super::literal::is_hashable;
use crate::template::call::expect;
use crate::template::eval::{View, is_undefined, require};
use crate::template::{Error, limits};
use crate::value::{List, Value};

/// An integer or boolean, as an index or count.
pub fn index(value: &Value) -> Result<i64, Error> {
    expect(value, "an index or count", "an integer", |value| match value {
        Value::Int(number) => Some((*number).clamp((i64::MIN / 2).into(), (i64::MAX / 2).into()) as i64),
        other => other.as_bool().map(i64::from),
    })
}

pub fn optional_index(value: &Value) -> Result<Option<i64>, Error> {
    (!value.is_null()).then(|| index(value)).transpose()
}

/// `value`, if it can be a mapping's key.
pub fn key(value: Value) -> Result<Value, Error> {
    if is_hashable(require(&value)?) {
        Ok(value)
    } else {
        Err(Error::failed(format!("a '{}' cannot be a key", value.type_name())))
    }
}

/// Where `index` points in a sequence of `length`, counting from the end if it is negative.
pub fn position(index: i64, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok().filter(|position| *position < length)
}

/// As [`position`] for one end of a slice, which is moved within the sequence rather than refused.
pub fn bound(index: i64, length: usize) -> usize {
    position(index, length).unwrap_or(if index < 0 { 0 } else { length })
}

pub fn character(c: char) -> Value {
    (*c.encode_utf8(&mut [0; 4])).into()
}

pub fn item(value: &Value, index: i64) -> Option<Value> {
    match value {
        Value::List(list) | Value::Tuple(list) => Some(list[position(index, list.len())?].clone()),
        Value::Str(text) if index < 0 => text.chars().nth_back((-index - 1) as usize).map(character),
        Value::Str(text) => text.chars().nth(index as usize).map(character),
        Value::Bytes(bytes) => Some(u32::from(bytes[position(index, bytes.len())?]).into()),
        _ => None,
    }
}

pub fn length(value: &Value) -> Result<usize, Error> {
    match value {
        Value::Str(text) => Ok(text.chars().count()),
        Value::Map(map) => Ok(map.len()),
        other => iterate(other)
            .map(|items| items.len())
            .map_err(|_| Error::failed(format!("a '{}' has no length", other.type_name()))),
    }
}

pub fn iterate(value: &Value) -> Result<List, Error> {
    match require(value)? {
        Value::List(list) | Value::Tuple(list) => Ok(list.clone()),
        Value::Map(map) => Ok(map.keys().collect()),
        Value::Str(text) => limits::check_items(text.len()).map(|()| text.chars().map(character).collect()),
        Value::Bytes(bytes) => {
            limits::check_items(bytes.len()).map(|()| bytes.iter().copied().map(u32::from).collect())
        }
        other if is_undefined(other) => Ok(List::new()),
        other => match other.as_object::<View>() {
            Some(view) => Ok(view.items.clone()),
            None => Err(Error::failed(format!("'{}' object is not iterable", other.type_name()))),
        },
    }
}

/// Python's `==`, under which the keys of two mappings compare as sets.
pub fn equal(left: &Value, right: &Value) -> bool {
    match (left.as_object::<View>(), right.as_object::<View>()) {
        (Some(a), Some(b)) if a.kind != "dict_values" && a.kind == b.kind => {
            a.items.iter().collect::<foldhash::HashSet<_>>() == b.items.iter().collect()
        }
        _ => left == right,
    }
}

pub fn slice(value: &Value, start: Option<i64>, stop: Option<i64>, step: Option<i64>) -> Result<Value, Error> {
    let step = Some(step.unwrap_or(1))
        .filter(|step| *step != 0)
        .ok_or_else(|| Error::failed("a slice's step cannot be zero"))?;
    let positions = |length: usize| {
        let (lowest, highest) = if step < 0 { (-1, length as i64 - 1) } else { (0, length as i64) };
        let clamp = |index: i64| (if index < 0 { index + length as i64 } else { index }).clamp(lowest, highest);
        let (first, last) = if step < 0 { (highest, lowest) } else { (lowest, highest) };
        let (start, stop) = (start.map_or(first, clamp), stop.map_or(last, clamp));
        let all = std::iter::successors(Some(start), move |position| position.checked_add(step));
        all.take_while(move |position| stop.cmp(position) == step.cmp(&0)).map(|position| position as usize)
    };
    match require(value)? {
        Value::List(list) => Ok(positions(list.len()).map(|position| &list[position]).collect()),
        Value::Tuple(list) => Ok(Value::Tuple(positions(list.len()).map(|position| &list[position]).collect())),
        Value::Bytes(bytes) => Ok(Value::Bytes(positions(bytes.len()).map(|position| bytes[position]).collect())),
        Value::Str(text) => {
            let characters: Vec<char> = text.chars().collect();
            Ok(positions(characters.len()).map(|position| characters[position]).collect::<String>().into())
        }
        other => Err(Error::failed(format!("a '{}' cannot be sliced", other.type_name()))),
    }
}

pub fn tuple<V: Into<Value>>(items: impl IntoIterator<Item = V>) -> Value {
    Value::Tuple(items.into_iter().collect())
}
