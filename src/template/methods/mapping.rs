//! The methods of mappings.

use super::Method;
use crate::template::Error;
use crate::template::call::Call;
use crate::template::eval::View;
use crate::template::python::sequence::{self, tuple};
use crate::value::{List, Map, Value};

pub const READING: &[Method] = &[
    Method::bare("get(key, default=None, /)", |call| {
        Ok(call.render.own_item(&call.input, &key(call)?)?.unwrap_or_else(|| call.arg("default").clone()))
    })
    .lenient(),
    Method::bare("keys()", |call| Ok(view("dict_keys", call.input_map()?.keys().collect()))).shallow(),
    Method::bare("values()", |call| Ok(view("dict_values", call.input_map()?.values().collect()))).shallow(),
    Method::bare("items()", |call| {
        Ok(view("dict_items", call.input_map()?.iter().map(|(key, value)| tuple([key, value])).collect()))
    })
    .shallow(),
    Method::bare("copy()", |call| Ok(Value::Map(call.input_map()?.iter().collect()))).shallow(),
];

pub const EDITING: &[Method] = &[
    Method::bare("update(*pairs, **named)", |call| {
        let entries = entries_given(call)?;
        edit(call, |map| map.update(&entries))
    })
    .shallow(),
    Method::bare("__setitem__(key, value, /)", |call| set(call, call.arg("value"))).shallow(),
    Method::bare("setdefault(key, default=None, /)", |call| match call.input_map()?.get_key(&key(call)?) {
        Some(present) => Ok(present.clone()),
        None => set(call, call.arg("default")).map(|_| call.arg("default").clone()),
    })
    .shallow(),
    Method::bare("pop(key, default=None, /)", |call| take(call, &key(call)?, call.given("default"))).shallow(),
    Method::bare("__delitem__(key, /)", |call| take(call, &key(call)?, None).map(|_| Value::Null)).shallow(),
    Method::bare("popitem()", |call| {
        let last = call.input_map()?.keys().next_back().ok_or_else(|| call.refusal("found the mapping empty"))?;
        Ok(tuple([last.clone(), take(call, last, None)?]))
    })
    .shallow(),
    Method::bare("clear()", |call| edit(call, |map| *map = Map::new())).shallow(),
];

/// The mapping that `dict(...)` makes of its arguments.
pub fn entries_given(call: &Call<'_>) -> Result<Map, Error> {
    let mut entries = Map::new();
    match &call.rest[..] {
        [] => {}
        [source] => match call.render.opened(source.clone())? {
            Value::Map(map) => entries.update(&map),
            pairs => {
                for pair in sequence::iterate(&pairs)?.iter() {
                    let [key, value] =
                        sequence::iterate(pair)?.to_vec().try_into().map_err(|_| call.refusal("needs pairs"))?;
                    entries.insert(sequence::key(key)?, value);
                }
            }
        },
        _ => return Err(call.refusal("takes at most one argument without a name")),
    }
    entries.update(&call.options.iter().cloned().collect());
    Ok(entries)
}

fn view(kind: &'static str, items: List) -> Value {
    Value::object(View { kind, items })
}

fn key(call: &Call<'_>) -> Result<Value, Error> {
    sequence::key(call.arg("key").clone())
}

fn edit(call: &Call<'_>, change: impl FnOnce(&mut Map)) -> Result<Value, Error> {
    call.render.edit(&call.input, |value| {
        value.as_map_mut().map(change);
        Ok(Value::Null)
    })
}

fn set(call: &Call<'_>, value: &Value) -> Result<Value, Error> {
    let key = key(call)?;
    edit(call, |map| drop(map.insert(key, value)))
}

fn take(call: &Call<'_>, key: &Value, default: Option<&Value>) -> Result<Value, Error> {
    let taken = call.input_map()?.get_key(key).or(default);
    let taken = taken.ok_or_else(|| call.refusal(format_args!("did not find the key {}", key.repr())))?;
    call.render.spend_on(&call.input)?;
    edit(call, |map| drop(map.remove_key(key))).map(|_| taken.clone())
}
