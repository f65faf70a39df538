//! JMESPath's built-in functions.

use super::evaluate::Evaluator;
use super::parser::Node;
use crate::value::{JsonOptions, List, Map, Value, try_sort};

const SIGNATURES: [&str; 26] = [
    "abs(number)",
    "avg(array of numbers)",
    "ceil(number)",
    "contains(array or string, any)",
    "ends_with(string, string)",
    "floor(number)",
    "join(string, array of strings)",
    "keys(object)",
    "length(string, array or object)",
    "map(&expression, array)",
    "max(array of numbers or of strings)",
    "max_by(array, &number or &string)",
    "merge(object, ...)",
    "min(array of numbers or of strings)",
    "min_by(array, &number or &string)",
    "not_null(any, ...)",
    "reverse(array or string)",
    "sort(array of numbers or of strings)",
    "sort_by(array, &number or &string)",
    "starts_with(string, string)",
    "sum(array of numbers)",
    "to_array(any)",
    "to_number(any)",
    "to_string(any)",
    "type(any)",
    "values(object)",
];

pub fn call(evaluator: &mut Evaluator, name: &str, arguments: &[Node], data: &Value) -> Result<Value, String> {
    let signature = SIGNATURES.into_iter().find(|signature| signature.split('(').next() == Some(name));
    let signature = signature.ok_or_else(|| format!("there is no function `{name}`"))?;
    let result = match (name, arguments) {
        ("map", [Node::Reference(each), items]) | ("sort_by" | "min_by" | "max_by", [items, Node::Reference(each)]) => {
            match evaluator.evaluate(items, data)?.as_list() {
                Some(items) if name == "map" => Some(evaluator.each(each, items)?.into()),
                Some(items) => ordered(name, items, &evaluator.each(each, items)?),
                None => None,
            }
        }
        _ => {
            let values: Result<Vec<_>, _> = arguments.iter().map(|node| evaluator.evaluate(node, data)).collect();
            match values?.as_slice() {
                [only] if !matches!(name, "merge" | "not_null") => of_one(name, only),
                several => of_several(name, several),
            }
        }
    };
    result.ok_or_else(|| format!("the arguments do not fit {signature}"))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Int(_) | Value::Float(_) => "number",
        Value::List(_) | Value::Tuple(_) => "array",
        Value::Map(_) => "object",
        _ => "string",
    }
}

fn of_one(name: &str, value: &Value) -> Option<Value> {
    Some(match (name, value) {
        ("abs", Value::Int(number)) => number.checked_abs()?.into(),
        ("abs", Value::Float(number)) => number.abs().into(),
        ("ceil" | "floor", Value::Int(_)) | ("to_number", Value::Int(_) | Value::Float(_)) => value.clone(),
        ("ceil", Value::Float(number)) => (number.ceil() as i128).into(),
        ("floor", Value::Float(number)) => (number.floor() as i128).into(),
        ("keys", Value::Map(map)) => map.keys().collect(),
        ("values", Value::Map(map)) => map.values().collect(),
        ("length", Value::Map(map)) => map.len().into(),
        ("length", Value::Str(text)) => text.chars().count().into(),
        ("reverse", Value::Str(text)) => text.chars().rev().collect::<String>().into(),
        ("to_array", _) if value.as_list().is_none() => vec![value].into(),
        ("to_number", Value::Str(text)) => {
            text.trim().parse().map(Value::Int).or(text.trim().parse().map(Value::Float)).unwrap_or_default()
        }
        ("to_number", _) => Value::Null,
        ("to_string", Value::Str(_)) | ("to_array", _) => value.clone(),
        ("to_string", _) => {
            let compact = JsonOptions { separators: Some((",".to_owned(), ":".to_owned())), ..JsonOptions::default() };
            value.to_json(&compact).ok()?.into()
        }
        ("type", _) => type_of(value).into(),
        _ => of_list(name, value.as_list()?)?,
    })
}

fn of_list(name: &str, items: &List) -> Option<Value> {
    Some(match name {
        "length" => items.len().into(),
        "reverse" => items.iter().rev().collect(),
        "sort" | "min" | "max" => ordered(name, items, &items.to_vec())?,
        "sum" => sum(items)?,
        "avg" if items.is_empty() => Value::Null,
        "avg" => (sum(items)?.as_number()? / items.len() as f64).into(),
        _ => return None,
    })
}

fn of_several(name: &str, values: &[Value]) -> Option<Value> {
    Some(match (name, values) {
        ("contains", [Value::Str(text), part]) => text.contains(part.as_str()?).into(),
        ("contains", [items, wanted]) => items.as_list()?.iter().any(|item| item == wanted).into(),
        ("starts_with", [text, start]) => text.as_str()?.starts_with(start.as_str()?).into(),
        ("ends_with", [text, end]) => text.as_str()?.ends_with(end.as_str()?).into(),
        ("join", [glue, items]) => {
            items.as_list()?.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.join(glue.as_str()?).into()
        }
        ("not_null", [_, ..]) => values.iter().find(|value| !value.is_null()).into(),
        ("merge", [_, ..]) => values
            .iter()
            .map(Value::as_map)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .flat_map(Map::iter)
            .collect::<Map>()
            .into(),
        _ => return None,
    })
}

/// Integers add up to an integer.
fn sum(items: &List) -> Option<Value> {
    items.iter().try_fold(Value::Int(0), |total, item| match (&total, item) {
        (Value::Int(total), Value::Int(more)) => total.checked_add(*more).map(Value::Int),
        (_, Value::Int(_) | Value::Float(_)) => Some((total.as_number()? + item.as_number()?).into()),
        _ => None,
    })
}

/// Sorts `items` by `keys`, or picks the first of the least or of the greatest.
fn ordered(name: &str, items: &List, keys: &[Value]) -> Option<Value> {
    if !["number", "string"].iter().any(|kind| keys.iter().all(|key| type_of(key) == *kind)) {
        return None;
    }
    let sorted = try_sort(keys.iter().zip(items.iter()).collect(), |pair| pair.0).ok()?;
    let extreme = match name.trim_end_matches("_by") {
        "min" => sorted.first(),
        "max" => sorted.iter().find(|(key, _)| sorted.last().is_some_and(|(greatest, _)| key == greatest)),
        _ => return Some(sorted.into_iter().map(|(_, item)| item).collect()),
    };
    Some(extreme.map(|(_, item)| *item).into())
}
