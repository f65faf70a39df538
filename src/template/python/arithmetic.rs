//! Python's arithmetic operators. Integers have 128 bits, and going past them is an error.

use jiff::SignedDuration;

use super::{format, sequence};
use crate::template::eval::View;
use crate::template::syntax::tree::Operator::{self, *};
use crate::template::{Error, limits};
use crate::value::{List, Value};

pub fn negate(value: &Value) -> Result<Value, Error> {
    match value {
        Value::Float(number) => Ok(Value::Float(-number)),
        other => apply(Multiply, &Value::Int(-1), other)
            .ok()
            .filter(|result| result.as_number().is_some() || matches!(result, Value::Duration(_)))
            .ok_or_else(|| Error::failed(format!("a '{}' cannot be negated", other.type_name()))),
    }
}

/// An integer or boolean.
pub fn integer(value: &Value) -> Option<i128> {
    if let Value::Int(number) = value { Some(*number) } else { value.as_bool().map(i128::from) }
}

pub fn apply(operator: Operator, left: &Value, right: &Value) -> Result<Value, Error> {
    if operator == Concatenate {
        return Ok(format!("{left}{right}").into());
    }
    if let (Some(a), Some(b)) = (left.as_number(), right.as_number()) {
        if matches!(operator, Divide | FloorDivide | Remainder) && b == 0.0 || operator == Power && a == 0.0 && b < 0.0
        {
            return Err(Error::failed("division by zero"));
        }
        return match (integer(left), integer(right)) {
            (Some(a), Some(b)) if operator != Divide && !(operator == Power && b < 0) => integers(operator, a, b)
                .map(Value::Int)
                .ok_or_else(|| Error::failed("the integer needs more than 128 bits")),
            _ => floats(operator, a, b).map(Value::Float),
        };
    }
    let unsupported = || {
        let (symbol, left, right) = (symbol(operator), left.type_name(), right.type_name());
        Error::failed(format!("unsupported operand types for {symbol}: '{left}' and '{right}'"))
    };
    match (operator, left, right) {
        (Add, Value::Str(a), Value::Str(b)) => Ok(format!("{a}{b}").into()),
        (Add, Value::Bytes(a), Value::Bytes(b)) => Ok(Value::Bytes([&a[..], b].concat().into())),
        (Add, Value::List(a), Value::List(b)) => Ok(Value::List(joined(a, b))),
        (Add, Value::Tuple(a), Value::Tuple(b)) => Ok(Value::Tuple(joined(a, b))),
        (Remainder, Value::Str(template), values) => format::percent(template, values).map(Value::from),
        (Multiply, Value::Str(_) | Value::List(_) | Value::Tuple(_), times) => {
            repeat(left, times).ok_or_else(unsupported)?
        }
        (Multiply, times, Value::Str(_) | Value::List(_) | Value::Tuple(_)) => {
            repeat(right, times).ok_or_else(unsupported)?
        }
        (Subtract, keys, _) if keys.as_object::<View>().is_some() => {
            let unwanted = sequence::iterate(right)?;
            Ok(sequence::iterate(keys)?.iter().filter(|key| !unwanted.iter().any(|other| other == *key)).collect())
        }
        _ => times(operator, left, right).ok_or_else(unsupported),
    }
}

fn symbol(operator: Operator) -> &'static str {
    ["+", "-", "*", "/", "//", "%", "**", "~"][operator as usize]
}

fn integers(operator: Operator, a: i128, b: i128) -> Option<i128> {
    let rounds_down = || a.checked_rem(b).map(|rest| rest != 0 && (rest < 0) != (b < 0));
    match operator {
        Add => a.checked_add(b),
        Subtract => a.checked_sub(b),
        Multiply => a.checked_mul(b),
        FloorDivide => Some(a.checked_div(b)? - i128::from(rounds_down()?)),
        Remainder => Some(a.checked_rem(b)? + if rounds_down()? { b } else { 0 }),
        Power => a.checked_pow(b.try_into().ok()?),
        Divide | Concatenate => None,
    }
}

fn floats(operator: Operator, a: f64, b: f64) -> Result<f64, Error> {
    let remainder = || match a % b {
        0.0 => 0f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    Ok(match operator {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide => a / b,
        FloorDivide => ((a - remainder()) / b).round().copysign(a / b),
        Remainder => remainder(),
        Power | Concatenate => {
            let is_real = |power: &f64| power.is_finite() || !(a.is_finite() && b.is_finite());
            Some(a.powf(b)).filter(is_real).ok_or_else(|| Error::failed("the power is out of range"))?
        }
    })
}

/// The left list's storage is shared where it is long, so that adding to it again and again stays cheap.
fn joined(left: &List, right: &List) -> List {
    if left.len() <= right.len() || right.is_empty() {
        return left.iter().chain(right.iter()).collect();
    }
    let mut all = left.clone();
    all.extend(right.iter());
    all
}

fn repeat(repeated: &Value, times: &Value) -> Option<Result<Value, Error>> {
    let times = usize::try_from(sequence::index(times).ok()?).unwrap_or(0);
    let items = |list: &List| {
        let count = list.len().saturating_mul(times);
        limits::check_items(count).map(|()| list.iter().cycle().take(count).collect())
    };
    match repeated {
        Value::Str(text) => {
            Some(limits::check_text(text.len().saturating_mul(times)).map(|()| text.repeat(times).into()))
        }
        Value::List(list) => Some(items(list).map(Value::List)),
        Value::Tuple(list) => Some(items(list).map(Value::Tuple)),
        _ => None,
    }
}

/// Arithmetic on dates and durations. `None` also stands for a result that is out of range.
fn times(operator: Operator, left: &Value, right: &Value) -> Option<Value> {
    let duration = |micros: f64| {
        let micros = Some(micros.round_ties_even()).filter(|micros| micros.abs() < i64::MAX as f64)?;
        Some(Value::Duration(SignedDuration::from_micros(micros as i64)))
    };
    match (operator, left, right) {
        (Subtract, _, Value::Duration(b)) => times(Add, left, &Value::Duration(b.checked_neg()?)),
        (Subtract, _, _) => left.time_since(right).map(Value::Duration),
        (Add, Value::Duration(a), Value::Duration(b)) => a.checked_add(*b).map(Value::Duration),
        (Add, Value::DateTime(time, offset), Value::Duration(b)) => {
            Some(Value::DateTime(time.checked_add(*b).ok()?, *offset))
        }
        (Add, Value::Date(date), Value::Duration(b)) => date.checked_add(*b).ok().map(Value::Date),
        (Multiply, Value::Duration(a), factor) => duration(a.as_micros() as f64 * factor.as_number()?),
        (Add, Value::Duration(_), _) | (Multiply, _, Value::Duration(_)) => times(operator, right, left),
        (Divide | FloorDivide, Value::Duration(a), Value::Duration(b)) => {
            apply(operator, &a.as_micros().into(), &b.as_micros().into()).ok()
        }
        (Divide | FloorDivide, Value::Duration(a), divisor) => {
            duration(apply(operator, &a.as_micros().into(), divisor).ok()?.as_number()?)
        }
        _ => None,
    }
}
