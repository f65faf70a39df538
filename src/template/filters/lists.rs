//! Filters that take a sequence apart, or combine several.

use indexmap::IndexSet;

use super::Filter;
use crate::template::call::Call;
use crate::template::eval::Undefined;
use crate::template::python::sequence::{self, tuple};
use crate::template::python::text;
use crate::template::{Error, limits};
use crate::value::{List, Value};

pub const FILTERS: &[Filter] = &[
    Filter::new("length()", "How many items or characters there are.", |call| {
        sequence::length(&call.input).map(Value::from)
    })
    .aliases(&["count"])
    .shallow(),
    Filter::new("list()", "The items, characters or keys, as a list.", |call| {
        // A copy matters only to a template that can tell it from the original.
        call.items().map(|items| if call.render.sees_identity() { items.iter().collect() } else { items.into() })
    })
    .shallow(),
    Filter::new("first()", "The first item; undefined if there is none.", |call| end(call, 0)).shallow(),
    Filter::new("last()", "The last item; undefined if there is none.", |call| end(call, -1)).shallow(),
    Filter::new("reverse()", "The items or characters, last first.", |call| match &call.input {
        Value::Str(whole) => Ok(text::reversed(whole).into()),
        _ => Ok(call.items()?.iter().rev().collect()),
    })
    .shallow(),
    Filter::new("flatten(levels=None, skip_nulls=True)", "Nested lists made one, without nulls.", |call| {
        let mut flat = List::new();
        let levels = call.optional("levels").map_or(Ok(usize::MAX), |_| call.count("levels"))?;
        flatten(&call.items()?, levels, call.flag("skip_nulls"), &mut flat);
        Ok(flat.into())
    }),
    Filter::new("batch(linecount, fill_with=None)", "Lists of `linecount` items each.", batch).shallow(),
    Filter::new("slice(slices, fill_with=None)", "The items dealt into `slices` columns.", columns).shallow(),
    Filter::new("union(b)", "The items that are in either list, once each.", |call| {
        sets(call, |a, b| a.union(b).collect())
    }),
    Filter::new("intersect(b)", "The items that are in both lists.", |call| {
        sets(call, |a, b| a.intersection(b).collect())
    }),
    Filter::new("difference(b)", "The items that are not in `b`.", |call| sets(call, |a, b| a.difference(b).collect())),
    Filter::new("symmetric_difference(b)", "The items that are in only one of the lists.", |call| {
        sets(call, |a, b| a.symmetric_difference(b).collect())
    }),
    Filter::new(
        "zip(*others, strict=False)",
        "Tuples of one item from each list, as far as the shortest goes.",
        |call| {
            let lists = all_lists(call)?;
            if call.flag("strict") && lists.iter().any(|list| list.len() != lists[0].len()) {
                return Err(call.refusal("got lists of different lengths"));
            }
            zip(&lists, lists.iter().map(List::len).min(), &Value::Null)
        },
    )
    .shallow(),
    Filter::new("zip_longest(*others, fillvalue=None)", "As `zip`, as far as the longest goes.", |call| {
        let lists = all_lists(call)?;
        zip(&lists, lists.iter().map(List::len).max(), call.arg("fillvalue"))
    })
    .shallow(),
    Filter::new("product(*others, repeat=1)", "Every way to take one item from each list.", |call| {
        let lists = all_lists(call)?;
        let width = lists.len().saturating_mul(call.count("repeat")?);
        selections(
            call,
            width,
            |chosen| 0..lists[chosen.len() % lists.len()].len(),
            |place, index| &lists[place % lists.len()][index],
        )
    }),
    Filter::new("permutations(r=None)", "Every ordering of `r` of the items.", |call| {
        let items = call.items()?;
        let width = call.optional("r").map_or(Ok(items.len()), |_| call.count("r"))?;
        let unused = |chosen: &[usize]| (0..items.len()).filter(|index| !chosen.contains(index)).collect::<Vec<_>>();
        selections(call, width, unused, |_, index| &items[index])
    }),
    Filter::new("combinations(r)", "Every choice of `r` of the items.", |call| {
        let (items, width) = (call.items()?, call.count("r")?);
        let later = |chosen: &[usize]| {
            chosen.last().map_or(0, |last| last + 1)..(items.len() + chosen.len() + 1).saturating_sub(width)
        };
        selections(call, width, later, |_, index| &items[index])
    }),
];

fn end(call: &Call<'_>, index: i64) -> Result<Value, Error> {
    let items = if call.input.as_str().is_some() { call.input.clone() } else { call.items()?.into() };
    let which = if index == 0 { "first" } else { "last" };
    Ok(sequence::item(&items, index)
        .unwrap_or_else(|| Undefined::because(format!("No {which} item, sequence was empty."))))
}

pub(super) fn flatten(items: &List, levels: usize, skip_nulls: bool, flat: &mut List) {
    for item in items.iter().filter(|item| !(skip_nulls && (item.is_null() || **item == "None" || **item == "null"))) {
        match item.as_list() {
            Some(inner) if levels > 0 => flatten(inner, levels - 1, skip_nulls, flat),
            _ => flat.push(item),
        }
    }
}

fn positive(call: &Call<'_>, name: &str) -> Result<usize, Error> {
    let count = call.count(name)?;
    limits::check_items(count)?;
    if count > 0 { Ok(count) } else { Err(call.refusal(format_args!("needs a `{name}` above zero"))) }
}

fn filled<'v>(call: &'v Call<'_>, items: &'v [Value], length: usize) -> Value {
    items.iter().chain(call.optional("fill_with").into_iter().cycle()).take(length).collect()
}

fn batch(call: &Call<'_>) -> Result<Value, Error> {
    let size = positive(call, "linecount")?;
    Ok(call.items()?.to_vec().chunks(size).map(|items| filled(call, items, size)).collect())
}

fn columns(call: &Call<'_>) -> Result<Value, Error> {
    let (items, count) = (call.items()?.to_vec(), positive(call, "slices")?);
    let (height, taller) = (items.len() / count, items.len() % count);
    let start = |column: usize| column * height + column.min(taller);
    Ok((0..count).map(|column| filled(call, &items[start(column)..start(column + 1)], height + 1)).collect())
}

/// Python promises no order here. Ours is that of the lists, but ascending for small integers, as Python's is.
fn sets(call: &Call<'_>, operation: fn(&IndexSet<Value>, &IndexSet<Value>) -> List) -> Result<Value, Error> {
    let set = |value: &Value| sequence::iterate(value).map(|items| items.iter().cloned().collect::<IndexSet<_>>());
    let result = operation(&set(&call.input)?, &set(call.arg("b"))?);
    match result.iter().map(Value::as_i64).collect::<Option<std::collections::BTreeSet<_>>>() {
        Some(integers) => Ok(integers.into_iter().collect()),
        None => Ok(result.into()),
    }
}

fn all_lists(call: &Call<'_>) -> Result<Vec<List>, Error> {
    std::iter::once(&call.input).chain(&call.rest).map(sequence::iterate).collect()
}

fn zip(lists: &[List], length: Option<usize>, filler: &Value) -> Result<Value, Error> {
    limits::check_items(length.unwrap_or(0).saturating_mul(lists.len()))?;
    Ok((0..length.unwrap_or(0))
        .map(|index| tuple(lists.iter().map(|list| list.get(index).unwrap_or(filler))))
        .collect())
}

/// Every tuple of `width` items, where `choices` gives the indexes that may follow those chosen so far.
fn selections<'v, I: IntoIterator<Item = usize>>(
    call: &Call<'_>,
    width: usize,
    choices: impl Fn(&[usize]) -> I,
    item: impl Fn(usize, usize) -> &'v Value,
) -> Result<Value, Error> {
    limits::check_items(width)?;
    let mut partial = vec![Vec::new()];
    for _ in 0..width {
        let mut longer = Vec::new();
        for chosen in &partial {
            longer.extend(choices(chosen).into_iter().map(|index| [chosen.as_slice(), &[index]].concat()));
            call.render.spend(1 + chosen.len() / 16)?;
            limits::check_items(longer.len().saturating_mul(width))?;
        }
        partial = longer;
    }
    Ok(partial
        .iter()
        .map(|chosen| tuple(chosen.iter().enumerate().map(|(place, index)| item(place, *index))))
        .collect())
}
