//! Python's ordering of values, in which most pairs of types have none.

use std::cmp::Ordering;

use super::Value;
use crate::diagnostic::Diagnostic;

impl Value {
    /// `None` where Python's `<` fails, and for NaN.
    pub fn compare(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
            (Value::Str(a), Value::Str(b)) => Some(a.cmp(b)),
            (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
            (Value::List(a), Value::List(b)) | (Value::Tuple(a), Value::Tuple(b)) => {
                match a.iter().zip(b.iter()).find(|(a, b)| a != b) {
                    Some((a, b)) => a.compare(b),
                    None => Some(a.len().cmp(&b.len())),
                }
            }
            (Value::Date(a), Value::Date(b)) => Some(a.cmp(b)),
            (Value::DateTime(..), Value::DateTime(..)) => Some(self.time_since(other)?.as_nanos().cmp(&0)),
            (Value::Duration(a), Value::Duration(b)) => Some(a.cmp(b)),
            (a, b) => a.as_number()?.partial_cmp(&b.as_number()?),
        }
    }

    /// Python's `<`.
    pub fn is_less(&self, other: &Value) -> Result<bool, Diagnostic> {
        match self.compare(other) {
            Some(order) => Ok(order.is_lt()),
            None if self.as_number().is_some() && other.as_number().is_some() => Ok(false),
            None => {
                let is_text_and_number = |a: &Value, b: &Value| a.as_str().is_some() && b.as_number().is_some();
                let is_mixed = is_text_and_number(self, other) || is_text_and_number(other, self);
                let message = format!("cannot order '{}' and '{}'", self.type_name(), other.type_name());
                Err(Diagnostic::new(message).with_help(is_mixed.then(|| "convert the text with `| int`".into())))
            }
        }
    }

    /// The time from `earlier` to this, if both are dates, or both times that agree on having an offset.
    pub fn time_since(&self, earlier: &Value) -> Option<jiff::SignedDuration> {
        match (self, earlier) {
            (Value::Date(a), Value::Date(b)) => Some(a.duration_since(*b)),
            (Value::DateTime(a, None), Value::DateTime(b, None)) => Some(a.duration_since(*b)),
            (Value::DateTime(a, Some(x)), Value::DateTime(b, Some(y))) => {
                Some(a.duration_since(*b) - x.duration_since(*y))
            }
            _ => None,
        }
    }
}

/// Python's stable sort by `key`. A merge sort, since the library's may panic on an order that is not total.
pub fn try_sort<T>(mut items: Vec<T>, key: fn(&T) -> &Value) -> Result<Vec<T>, Diagnostic> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut merged = Vec::with_capacity(items.len());
    let mut right = try_sort(items.split_off(items.len() / 2), key)?.into_iter().peekable();
    let mut left = try_sort(items, key)?.into_iter().peekable();
    while let (Some(a), Some(b)) = (left.peek(), right.peek()) {
        merged.extend(if key(b).is_less(key(a))? { right.next() } else { left.next() });
    }
    merged.extend(left.chain(right));
    Ok(merged)
}
