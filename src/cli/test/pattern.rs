//! Matching an object against the part of it that a case cares about. Pure.

use regex::Regex;

use crate::value::{Map, Value};

/// The only key of a mapping that stands for any text in which its regular expression is found.
const MATCHES: &str = "$matches";

/// Refuses a pattern that could never match.
pub fn check(pattern: &Value) -> Result<(), String> {
    match pattern {
        Value::Map(fields) if fields.contains_key(MATCHES) => match fields[MATCHES].as_str() {
            Some(expression) if fields.len() == 1 => {
                Regex::new(expression).map(drop).map_err(|error| format!("`{MATCHES}`: {error}"))
            }
            _ => Err(format!("`{MATCHES}` must be text, and the only key of its mapping")),
        },
        Value::Map(fields) => fields.values().try_for_each(check),
        other => other.items().try_for_each(check),
    }
}

pub fn matches(pattern: &Value, actual: &Value) -> bool {
    distance(pattern, &cut(pattern, actual)) == 0
}

/// `actual`, cut down to what `pattern` speaks of. Wherever it matches, the result is the pattern.
pub fn cut(pattern: &Value, actual: &Value) -> Value {
    match (pattern, actual) {
        (Value::Map(fields), _) if fields.contains_key(MATCHES) => {
            let expression = fields[MATCHES].as_str().and_then(|expression| Regex::new(expression).ok());
            let is_found = expression.zip(actual.as_str()).is_some_and(|(expression, text)| expression.is_match(text));
            if is_found { pattern } else { actual }.clone()
        }
        (Value::Map(fields), Value::Null) if fields.is_empty() => Value::Null,
        (Value::Map(fields), Value::Map(_) | Value::Null) => {
            fields.iter().map(|(key, part)| (key, cut(part, &actual[&key.to_string()]))).collect::<Map>().into()
        }
        // Kubernetes leaves empty lists out.
        (Value::List(items), Value::Null) if items.is_empty() => pattern.clone(),
        (Value::List(items), Value::List(_)) if !items.is_empty() && items.iter().all(|it| it.as_map().is_some()) => {
            items.iter().map(|item| cut_nearest_item(item, actual)).collect()
        }
        (Value::Int(_) | Value::Float(_), Value::Int(_) | Value::Float(_)) if pattern == actual => pattern.clone(),
        _ => actual.clone(),
    }
}

/// An item with a `name` is compared only with its namesakes.
fn cut_nearest_item(pattern: &Value, list: &Value) -> Value {
    let namesakes = list.items().filter(|item| pattern["name"].as_str().is_none_or(|name| item["name"] == name));
    nearest(pattern, namesakes).map_or(Value::Null, |(_, seen)| seen)
}

/// The candidate that comes nearest to matching, and its [`cut`].
pub fn nearest<'a>(pattern: &Value, candidates: impl Iterator<Item = &'a Value>) -> Option<(&'a Value, Value)> {
    candidates.map(|candidate| (candidate, cut(pattern, candidate))).min_by_key(|(_, seen)| distance(pattern, seen))
}

/// In how many places a [`cut`] differs from its pattern.
pub fn distance(pattern: &Value, seen: &Value) -> usize {
    match (pattern, seen) {
        (Value::Map(wanted), Value::Map(found)) if wanted.keys().eq(found.keys()) => {
            wanted.values().zip(found.values()).map(|(wanted, found)| distance(wanted, found)).sum()
        }
        (Value::List(wanted), Value::List(found)) if wanted.len() == found.len() => {
            wanted.iter().zip(found.iter()).map(|(wanted, found)| distance(wanted, found)).sum()
        }
        // To Python, and so to `==`, true is 1.
        _ => usize::from(pattern != seen || pattern.type_name() != seen.type_name()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_holds_for_what_it_names_and_nothing_else() {
        let actual = "{a: 1, text: hello, args: [x, y], env: [{name: A, value: '1'}, {name: B, value: '2'}]}";
        let holds = |pattern| matches(&crate::yaml::parse(pattern).unwrap(), &crate::yaml::parse(actual).unwrap());
        for pattern in [
            "{a: 1.0}",
            "{b: null, c: {d: null}, e: []}",
            "{text: {$matches: ^hel}}",
            "{args: [x, y]}",
            "{args: [{$matches: y}]}",
            "{env: [{name: B}, {value: '1'}]}",
        ] {
            assert!(holds(pattern), "{pattern}");
        }
        for pattern in [
            "{a: true}",
            "{a: '1'}",
            "{a: null}",
            "{a: {b: null}}",
            "{b: {}}",
            "{b: {$matches: ''}}",
            "{text: hell}",
            "{args: [x]}",
            "{args: [y, x]}",
            "{env: []}",
            "{env: [{name: A, value: '2'}]}",
            "{env: [{name: C}]}",
        ] {
            assert!(!holds(pattern), "{pattern}");
        }
    }
}
