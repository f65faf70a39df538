//! Filters on mappings.

use indexmap::IndexSet;

use super::Filter;
use super::lists::flatten;
use crate::template::call::{Call, expect};
use crate::template::eval::{Undefined, is_undefined};
use crate::template::python::sequence::{self, tuple};
use crate::template::{Error, jmespath, limits};
use crate::value::{List, Map, Value, map};

const LIST_MERGES: [&str; 6] = ["replace", "keep", "append", "prepend", "append_rp", "prepend_rp"];

pub const FILTERS: &[Filter] = &[
    Filter::new(
        "combine(*others, recursive=False, list_merge='replace')",
        "Mappings merged, the later ones winning.",
        combine,
    ),
    Filter::new("items()", "A mapping's pairs; none if it is undefined.", |call| {
        match call.render.opened(call.input.clone()) {
            _ if is_undefined(&call.input) => Ok(List::new().into()),
            opened => Ok(expect(&opened?, "the input of `items`", "a mapping", Value::as_map)?
                .iter()
                .map(|(k, v)| tuple([k, v]))
                .collect()),
        }
    })
    .lenient(),
    Filter::new(
        "dict2items(key_name='key', value_name='value')",
        "A mapping as a list of `key` and `value` mappings.",
        |call| {
            let names = [sequence::key(call.arg("key_name").clone())?, sequence::key(call.arg("value_name").clone())?];
            Ok(call.input_map()?.iter().map(|(key, value)| map! { &names[0] => key, &names[1] => value }).collect())
        },
    )
    .shallow(),
    Filter::new("items2dict(key_name='key', value_name='value')", "The reverse of `dict2items`.", |call| {
        let entry = |item| Ok((sequence::key(member(call, item, "key_name")?)?, member(call, item, "value_name")?));
        call.input_list()?.iter().map(entry).collect::<Result<Map, Error>>().map(Value::Map)
    }),
    Filter::new("rekey_on_member(key, duplicates='error')", "Mappings indexed by what each has under `key`.", rekey),
    Filter::new(
        "subelements(subelements, skip_missing=False)",
        "Pairs of each item and each entry of a list inside it.",
        subelements,
    ),
    Filter::new(
        "extract(container, morekeys=None)",
        "What `container` has under the input, and then under `morekeys`.",
        |call| {
            let more = call
                .optional("morekeys")
                .map(|keys| if let Value::List(keys) = keys { keys.to_vec() } else { vec![keys.clone()] });
            let mut keys = std::iter::once(&call.input).chain(more.iter().flatten());
            keys.try_fold(call.arg("container").clone(), |value, key| call.render.item(&value, key))
        },
    )
    .shallow(),
    Filter::new("attr(name)", "An attribute, and never an item.", |call| {
        let found = call.render.own_attribute(&call.input, &call.str("name")?.into())?;
        Ok(found.unwrap_or_else(|| Undefined::because(format!("there is no attribute `{}`", call.arg("name")))))
    })
    .lenient(),
    Filter::new("community.general.json_query(expr)", "The result of a JMESPath query.", query).lenient(),
];

fn query(call: &Call<'_>) -> Result<Value, Error> {
    let expression = call.str("expr")?;
    // In Ansible, a query for the items of something undefined finds that it is no list.
    let is_forgiven = is_undefined(&call.input) && expression.trim_start().starts_with('[');
    jmespath::search(expression, &if is_forgiven { Value::Null } else { call.render.plain(call.input.clone())? })
}

fn member(call: &Call<'_>, item: &Value, argument: &str) -> Result<Value, Error> {
    let key = call.arg(argument);
    let found = if let Value::Map(map) = item {
        map.get_key(key).cloned()
    } else {
        key.as_i64().and_then(|index| sequence::item(item, index))
    };
    found.ok_or_else(|| call.refusal(format_args!("needs {} in each item", key.repr())))
}

fn combine(call: &Call<'_>) -> Result<Value, Error> {
    let mut layers = List::new();
    flatten(&std::iter::once(&call.input).chain(&call.rest).collect(), 1, true, &mut layers);
    if layers.len() < 2 {
        return Ok(layers.get(0).cloned().unwrap_or_else(|| Map::new().into()));
    }
    let lists = Some(call.str("list_merge")?).filter(|mode| LIST_MERGES.contains(mode));
    let lists =
        lists.ok_or_else(|| call.refusal(format_args!("takes a `list_merge` of {}", LIST_MERGES.join(", "))))?;
    let merge = Merge { recursive: call.flag("recursive"), lists, copies: call.render.sees_identity() };
    let maps = layers.iter().map(|layer| expect(layer, "each value to `combine`", "a mapping", Value::as_map));
    let maps: Vec<&Map> = maps.collect::<Result<_, _>>()?;
    // From the last backwards, which decides how three or more layers of lists come out.
    Ok(maps.into_iter().rev().fold(Map::new(), |upper, lower| merge.maps(lower, &upper)).into())
}

struct Merge<'a> {
    recursive: bool,
    lists: &'a str,
    /// The result must be a new object even where it equals an input.
    copies: bool,
}

impl Merge<'_> {
    fn maps(&self, lower: &Map, upper: &Map) -> Map {
        let mut merged = if self.copies && !upper.is_empty() { lower.iter().collect() } else { lower.clone() };
        if lower != upper {
            for (key, value) in upper.iter() {
                merged.insert(key, lower.get_key(key).map_or_else(|| value.clone(), |old| self.values(old, value)));
            }
        }
        merged
    }

    fn values(&self, lower: &Value, upper: &Value) -> Value {
        match (lower, upper) {
            (Value::Map(lower), Value::Map(upper)) if self.recursive => self.maps(lower, upper).into(),
            (Value::List(old), Value::List(new)) if self.lists != "replace" => {
                let replaced: IndexSet<_> = new.iter().filter(|_| self.lists.ends_with("_rp")).collect();
                let kept = old.iter().filter(|item| !replaced.contains(item));
                match self.lists {
                    "keep" => lower.clone(),
                    "append" | "append_rp" => kept.chain(new.iter()).collect(),
                    _ => new.iter().chain(kept).collect(),
                }
            }
            _ => upper.clone(),
        }
    }
}

/// The values of a mapping, or the items of a list.
fn records(call: &Call<'_>) -> Result<List, Error> {
    call.input.as_map().map_or_else(|| call.input_list().cloned(), |map| Ok(map.values().collect()))
}

fn rekey(call: &Call<'_>) -> Result<Value, Error> {
    let policy = Some(call.str("duplicates")?).filter(|policy| matches!(*policy, "error" | "overwrite"));
    let policy = policy.ok_or_else(|| call.refusal("takes `error` or `overwrite` for `duplicates`"))?;
    let mut indexed = Map::new();
    for record in records(call)?.iter() {
        expect(record, "each item to `rekey_on_member`", "a mapping", Value::as_map)?;
        let key = sequence::key(member(call, record, "key")?)?;
        if indexed.insert(&key, record).is_some() && policy == "error" {
            return Err(call.refusal(format_args!("found {} twice", key.repr())));
        }
    }
    Ok(indexed.into())
}

fn subelements(call: &Call<'_>) -> Result<Value, Error> {
    let path = match call.arg("subelements") {
        Value::List(keys) => keys.clone(),
        _ => call.str("subelements")?.split('.').collect(),
    };
    let mut pairs = List::new();
    for record in records(call)?.iter() {
        let step = |value: Option<Value>, key| match value {
            Some(value) => expect(&value, "each step to the subelements", "a mapping", Value::as_map)
                .map(|map| map.get_key(key).cloned()),
            None => Ok(None),
        };
        match path.iter().try_fold(Some(record.clone()), step)? {
            Some(Value::List(entries)) => pairs.extend(entries.iter().map(|entry| tuple([record, entry]))),
            None if call.flag("skip_missing") => {}
            _ => {
                return Err(
                    call.refusal(format_args!("needs a list at {} in each item", call.arg("subelements").repr()))
                );
            }
        }
        limits::check_items(pairs.len())?;
    }
    Ok(pairs.into())
}
