//! Filters that look at each item, or at an attribute of each: mapping, selecting, sorting and summing.

use indexmap::IndexSet;

use super::Filter;
use crate::diagnostic::Diagnostic;
use crate::template::call::{Arguments, Call, expect};
use crate::template::eval::{Undefined, is_undefined, require};
use crate::template::python::sequence::tuple;
use crate::template::python::{arithmetic, text};
use crate::template::syntax::tree::Operator;
use crate::template::{Error, limits};
use crate::value::{List, Text, Value, try_sort};

pub const FILTERS: &[Filter] = &[
    Filter::new("map(*arguments, **named)", "Each item through a filter, or its `attribute` (with a `default`).", map)
        .shallow(),
    Filter::new("select(*arguments, **named)", "The items that pass a test, or are true.", |call| {
        select(call, None, true)
    })
    .shallow(),
    Filter::new("reject(*arguments, **named)", "The items that fail a test, or are false.", |call| {
        select(call, None, false)
    })
    .shallow(),
    Filter::new("selectattr(attribute, /, *arguments, **named)", "The items whose attribute passes a test.", |call| {
        select(call, Some(call.arg("attribute")), true)
    })
    .shallow(),
    Filter::new("rejectattr(attribute, /, *arguments, **named)", "The items whose attribute fails a test.", |call| {
        select(call, Some(call.arg("attribute")), false)
    })
    .shallow(),
    Filter::new("join(d='', attribute=None)", "The items as text, with `d` between them.", |call| {
        let pieces = attributes(call)?.iter().map(Value::to_string).collect::<Vec<_>>();
        text::join(&pieces, &call.arg("d").to_string()).map(Value::from)
    }),
    Filter::new("sum(attribute=None, start=0)", "The items added up.", |call| {
        let add = |sum: Value, item: &Value| call.render.built(arithmetic::apply(Operator::Add, &sum, item)?);
        let start = Some(call.arg("start")).filter(|start| start.as_str().is_none());
        attributes(call)?
            .iter()
            .try_fold(start.ok_or_else(|| call.refusal("cannot add text: use `join`"))?.clone(), add)
    }),
    Filter::new(
        "sort(reverse=False, case_sensitive=False, attribute=None)",
        "In order. `attribute` may name several, with commas.",
        sort,
    ),
    Filter::new("min(case_sensitive=False, attribute=None)", "The smallest item.", |call| {
        extreme(call, |new, best| new.is_less(best))
    }),
    Filter::new("max(case_sensitive=False, attribute=None)", "The largest item.", |call| {
        extreme(call, |new, best| best.is_less(new))
    }),
    Filter::new("unique(case_sensitive=False, attribute=None)", "Without repeats, ignoring case.", unique),
    Filter::new(
        "groupby(attribute, default=None, case_sensitive=False)",
        "Pairs of a value and the items that have it, in order.",
        group,
    ),
    Filter::new(
        "dictsort(case_sensitive=False, by='key', reverse=False)",
        "A mapping's pairs, in order of `key` or `value`.",
        |call| {
            let side = ["key", "value"]
                .iter()
                .position(|side| call.arg("by") == side)
                .ok_or_else(|| call.refusal("sorts by `key` or `value`"))?;
            let pairs = call.input_map()?.iter().map(|(key, value)| tuple([key, value])).collect();
            sorted(&pairs, call.flag("reverse"), |pair| Ok(folded(call, call.render.item(pair, &side.into())?)))
                .map(Value::from)
        },
    ),
];

/// Python's `sorted`, which keeps equal items in their order even when reversed.
pub fn sorted(items: &List, reverse: bool, key: impl Fn(&Value) -> Result<Value, Error>) -> Result<Vec<Value>, Error> {
    let mut keyed: Vec<_> = items.iter().map(|item| Ok((key(item)?, item))).collect::<Result<_, Error>>()?;
    if reverse {
        keyed.reverse();
    }
    let ascending = try_sort(keyed, |(key, _)| key)?.into_iter().map(|(_, item)| item.clone());
    Ok(if reverse { ascending.rev().collect() } else { ascending.collect() })
}

/// The keys that a dotted attribute stands for: `ports.0.name`.
struct Path(Vec<Value>);

impl Path {
    fn new(attribute: &Value) -> Path {
        let key = |part: &str| part.parse::<u32>().map_or_else(|_| part.into(), Value::from);
        Path(match attribute {
            Value::Null => Vec::new(),
            Value::Str(dotted) => dotted.split('.').map(key).collect(),
            other => vec![other.clone()],
        })
    }

    /// What the path leads to from `item`, which may be undefined.
    fn follow(&self, call: &Call<'_>, item: &Value, default: Option<&Value>) -> Result<Value, Error> {
        call.render.spend(1)?;
        self.0.iter().try_fold(call.render.latest(item.clone()), |value, key| {
            let found = call.render.item(&value, key)?;
            Ok(default.filter(|_| is_undefined(&found)).cloned().unwrap_or(found))
        })
    }

    fn require(&self, call: &Call<'_>, item: &Value) -> Result<Value, Error> {
        require(&self.follow(call, item, None)?).cloned()
    }
}

fn folded(call: &Call<'_>, key: Value) -> Value {
    match &key {
        Value::Str(text) if !call.flag("case_sensitive") => text.to_lowercase().into(),
        _ => key,
    }
}

/// The `attribute` of each item, or the item itself.
fn attributes(call: &Call<'_>) -> Result<List, Error> {
    let path = Path::new(call.arg("attribute"));
    call.items()?.iter().map(|item| path.require(call, item)).collect()
}

/// Each item, after the key by which it is compared.
fn keyed(call: &Call<'_>) -> Result<Vec<(Value, Value)>, Error> {
    Ok(attributes(call)?.iter().map(|key| folded(call, key.clone())).zip(call.items()?.to_vec()).collect())
}

/// Anything false counts as having no items.
fn items_if_any(call: &Call<'_>) -> Result<List, Error> {
    if call.input.is_truthy() { call.items() } else { Ok(List::new()) }
}

/// The filter or test that the first argument names, and the arguments for it.
fn delegate(call: &Call<'_>) -> Result<Option<(Text, Arguments)>, Error> {
    let Some((name, rest)) = call.rest.split_first() else { return Ok(None) };
    let name = expect(name, "the name of a filter or test", "text", Value::as_str)?;
    Ok(Some((name.into(), Arguments { positional: rest.to_vec(), named: call.options.clone() })))
}

fn map(call: &Call<'_>) -> Result<Value, Error> {
    let items = items_if_any(call)?;
    call.render.spend(items.len())?;
    if let Some((filter, arguments)) = delegate(call)? {
        let mut mapped = List::new();
        let mut size = 0;
        for item in items.iter() {
            let result = call.render.filter(&filter, call.render.latest(item.clone()), arguments.clone())?;
            size += result.summary().size as usize;
            limits::check_size(size)?;
            mapped.push(result);
        }
        return Ok(mapped.into());
    }
    let attribute =
        call.option("attribute").filter(|_| call.options.len() == 1 + usize::from(call.option("default").is_some()));
    let path = Path::new(attribute.ok_or_else(|| call.refusal("needs a filter, or only `attribute` and `default`"))?);
    items
        .iter()
        .map(|item| path.follow(call, item, call.option("default").filter(|default| !default.is_null())))
        .collect()
}

fn select(call: &Call<'_>, attribute: Option<&Value>, wanted: bool) -> Result<Value, Error> {
    let (path, test) = (Path::new(attribute.unwrap_or(&Value::Null)), delegate(call)?);
    let mut selected = List::new();
    for item in items_if_any(call)?.iter() {
        let subject = path.follow(call, item, None)?;
        let passes = match &test {
            Some((name, arguments)) => call.render.test(name, subject, arguments.clone())?,
            None => require(&subject)?.is_truthy(),
        };
        selected.extend((passes == wanted).then_some(item));
    }
    Ok(selected.into())
}

fn sort(call: &Call<'_>) -> Result<Value, Error> {
    let paths: Vec<_> = match call.arg("attribute") {
        Value::Str(several) => several.split(',').map(|one| Path::new(&one.into())).collect(),
        one => vec![Path::new(one)],
    };
    let key = |item: &Value| paths.iter().map(|path| path.require(call, item).map(|key| folded(call, key))).collect();
    sorted(&call.items()?, call.flag("reverse"), key).map(Value::from)
}

fn extreme(call: &Call<'_>, beats: fn(&Value, &Value) -> Result<bool, Diagnostic>) -> Result<Value, Error> {
    let mut candidates = keyed(call)?.into_iter();
    let Some(first) = candidates.next() else {
        return Ok(Undefined::because("No aggregated item, sequence was empty."));
    };
    let best = candidates.try_fold(first, |best, new| beats(&new.0, &best.0).map(|wins| if wins { new } else { best }));
    Ok(best?.1)
}

fn unique(call: &Call<'_>) -> Result<Value, Error> {
    let mut seen = IndexSet::new();
    Ok(keyed(call)?.into_iter().filter(|(key, _)| seen.insert(key.clone())).map(|(_, item)| item).collect())
}

fn group(call: &Call<'_>) -> Result<Value, Error> {
    let path = Path::new(call.arg("attribute"));
    let label = |item: &Value| require(&path.follow(call, item, call.optional("default"))?).cloned();
    let ordered = sorted(&call.items()?, false, |item| label(item).map(|label| folded(call, label)))?;
    let labelled: Vec<_> = ordered.into_iter().map(|item| Ok((label(&item)?, item))).collect::<Result<_, Error>>()?;
    let groups = labelled.chunk_by(|(a, _), (b, _)| folded(call, a.clone()) == folded(call, b.clone()));
    Ok(groups.map(|group| tuple([group[0].0.clone(), group.iter().map(|(_, item)| item).collect()])).collect())
}
