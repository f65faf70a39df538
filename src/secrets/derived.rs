//! What a template makes of a secret: `upper`, `quote`, a slice, the password of a URL.
//!
//! No table could know what each function does to its input. So the function is tried again on operands whose secrets
//! are redacted, and whatever differs between the two results came from a secret.

use super::{SHORTEST, Secrets, Source};
use crate::value::{Map, Value};

/// Stands for a secret. Letters only, so that no quoting or escaping changes it.
const PLACEHOLDER: &str = "ZqZqZqZq";

/// Gives a value with its secrets replaced.
pub type Redact<'a> = dyn Fn(&Value) -> Value + 'a;

impl Secrets {
    /// Remembers the parts of `result` that come from a secret in `operands`. `again` computes it from redacted
    /// operands; where it cannot, all of `result` is secret.
    pub fn add_derived(&self, operands: &[&Value], result: &Value, again: impl FnOnce(&Redact<'_>) -> Option<Value>) {
        let is_text = |value: &Value| matches!(value, Value::Str(_) | Value::Bytes(_));
        // From containers to a container, items are moved. Each that is changed goes through a call of its own.
        if !(is_text(result) || operands.first().is_some_and(|input| is_text(input))) {
            return;
        }
        let real = texts(result);
        if real.iter().all(|text| text.len() < SHORTEST || self.mark_used(text))
            || !operands.iter().flat_map(|operand| texts(operand)).any(|text| self.is_in(text))
        {
            return;
        }
        let Some(redacted) = again(&|value| self.redacted(value)) else {
            return real.iter().for_each(|text| self.add_part(text));
        };
        match (result, &redacted) {
            (Value::Str(real), Value::Str(redacted)) => self.add_difference(real, redacted),
            _ => {
                let unaffected: std::collections::HashSet<&str> = texts(&redacted).into_iter().collect();
                real.iter()
                    .filter(|text| !unaffected.contains(&*self.replace(text, PLACEHOLDER)))
                    .for_each(|text| self.add_part(text));
            }
        }
    }

    /// Returns whether `text` is a remembered value.
    fn mark_used(&self, text: &str) -> bool {
        let mut state = self.state.lock();
        let known = state.values.get_mut(text.as_bytes()).filter(|source| **source != Source::Guessed);
        known.map(|source| *source = Source::Used).is_some()
    }

    fn is_in(&self, text: &str) -> bool {
        !self.state.lock().find(text).is_empty()
    }

    fn redacted(&self, value: &Value) -> Value {
        match value {
            Value::Str(text) => self.replace(text, PLACEHOLDER).as_ref().into(),
            Value::List(items) => items.iter().map(|item| self.redacted(item)).collect(),
            Value::Map(pairs) => pairs.iter().map(|(key, item)| (key, self.redacted(item))).collect::<Map>().into(),
            other => other.clone(),
        }
    }

    /// Line by line where the lines correspond, so that the text between two secrets stays readable.
    fn add_difference(&self, real: &str, redacted: &str) {
        if self.replace(real, PLACEHOLDER) == redacted {
            return;
        }
        if real.lines().count() != redacted.lines().count() {
            return self.add_part(differing_part(real, redacted));
        }
        real.lines().zip(redacted.lines()).for_each(|(real, redacted)| self.add_part(differing_part(real, redacted)));
    }

    fn add_part(&self, text: &str) {
        if text.len() >= SHORTEST && self.replace(text, PLACEHOLDER) != PLACEHOLDER {
            self.add(text.as_bytes());
        }
    }
}

/// `real` without the start and the end that it shares with `other`.
fn differing_part<'a>(real: &'a str, other: &str) -> &'a str {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(one, other)| one == other).map(|(one, _)| one.len_utf8()).sum()
    }
    let start = shared(real.chars().zip(other.chars()));
    let (real, other) = (&real[start..], &other[start..]);
    &real[..real.len() - shared(real.chars().rev().zip(other.chars().rev()))]
}

/// Every text in `value`, but for the keys of mappings.
fn texts(value: &Value) -> Vec<&str> {
    let (mut found, mut unvisited) = (Vec::new(), vec![value]);
    while let Some(value) = unvisited.pop() {
        match value {
            Value::Str(text) => found.push(text.as_str()),
            Value::Bytes(bytes) => found.extend(str::from_utf8(bytes)),
            Value::Map(pairs) => unvisited.extend(pairs.values()),
            other => unvisited.extend(other.items()),
        }
    }
    found
}
