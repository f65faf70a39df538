//! The methods of lists and tuples.

use super::Method;
use crate::template::Error;
use crate::template::call::Call;
use crate::template::filters::sorted;
use crate::template::python::sequence;
use crate::value::{List, Value};

pub const READING: &[Method] = &[
    Method::bare("index(value, start=0, stop=None, /)", |call| {
        let list = call.input_list()?;
        let stop =
            sequence::optional_index(call.arg("stop"))?.map_or(list.len(), |stop| sequence::bound(stop, list.len()));
        position(call, sequence::bound(call.int("start")?, list.len())..stop).map(Value::from)
    }),
    Method::bare("count(value, /)", |call| {
        Ok(call.input_list()?.iter().filter(|item| *item == call.arg("value")).count().into())
    }),
];

pub const EDITING: &[Method] = &[
    Method::bare("copy()", |call| Ok(call.input_list()?.iter().collect())).shallow(),
    Method::bare("append(value, /)", |call| {
        let value = call.arg("value").clone();
        edit(call, |list| list.push(value))
    })
    .lenient(),
    Method::bare("extend(values, /)", |call| {
        let values = call.render.iterate(call.arg("values").clone())?;
        edit(call, |list| list.extend(values.iter()))
    })
    .shallow(),
    Method::bare("insert(index, value, /)", |call| {
        let mut items = call.input_list()?.to_vec();
        items.insert(sequence::bound(call.int("index")?, items.len()), call.arg("value").clone());
        replace(call, items)
    })
    .shallow(),
    Method::bare("__setitem__(index, value, /)", |call| {
        let index = existing(call)?;
        edit(call, |list| list.set(index, call.arg("value").clone()))
    })
    .shallow(),
    Method::bare("pop(index=-1, /)", |call| take(call, existing(call)?)).shallow(),
    Method::bare("__delitem__(index, /)", |call| take(call, existing(call)?).map(|_| Value::Null)).shallow(),
    Method::bare("remove(value, /)", |call| {
        take(call, position(call, 0..call.input_list()?.len())?).map(|_| Value::Null)
    }),
    Method::bare("clear()", |call| replace(call, Vec::new())).shallow(),
    Method::bare("reverse()", |call| replace(call, call.input_list()?.iter().rev().cloned().collect())).shallow(),
    Method::bare("sort(*, reverse=False)", |call| {
        replace(call, sorted(call.input_list()?, call.flag("reverse"), |item| Ok(item.clone()))?)
    }),
];

fn edit(call: &Call<'_>, change: impl FnOnce(&mut List)) -> Result<Value, Error> {
    call.render.edit(&call.input, |value| {
        if let Value::List(list) = value {
            change(list);
        }
        Ok(Value::Null)
    })
}

fn replace(call: &Call<'_>, items: Vec<Value>) -> Result<Value, Error> {
    call.render.spend_on(&call.input)?;
    edit(call, |list| *list = items.into_iter().collect())
}

fn take(call: &Call<'_>, index: usize) -> Result<Value, Error> {
    call.render.spend_on(&call.input)?;
    let mut taken = Value::Null;
    edit(call, |list| taken = list.remove(index)).map(|_| taken)
}

fn existing(call: &Call<'_>) -> Result<usize, Error> {
    sequence::position(call.int("index")?, call.input_list()?.len())
        .ok_or_else(|| call.refusal("got an index out of range"))
}

fn position(call: &Call<'_>, mut within: std::ops::Range<usize>) -> Result<usize, Error> {
    let (list, wanted) = (call.input_list()?, call.arg("value"));
    within
        .find(|index| list[*index] == *wanted)
        .ok_or_else(|| call.refusal(format_args!("did not find {}", wanted.repr())))
}
