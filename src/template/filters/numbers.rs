//! Filters on numbers.

use super::Filter;
use crate::template::Error;
use crate::template::call::Call;
use crate::template::python::random::Random;
use crate::template::python::{arithmetic, numbers};
use crate::value::Value;

pub const FILTERS: &[Filter] = &[
    Filter::new("int(default=0, base=10)", "As an integer, or `default` if it is not a number.", to_int),
    Filter::new("float(default=0.0)", "As a float, or `default` if it is not a number.", |call| {
        Ok(numbers::to_float(&call.input).map_or_else(|| call.arg("default").clone(), Value::Float))
    }),
    Filter::new("abs()", "Without its sign.", |call| match &call.input {
        Value::Duration(duration) => Ok(Value::Duration(duration.abs())),
        number if call.input_number()?.is_sign_negative() => arithmetic::negate(number),
        number => Ok(arithmetic::integer(number).map_or_else(|| number.clone(), Value::Int)),
    }),
    Filter::new("round(precision=0, method='common')", "Rounded: to even on a tie, or by `ceil` or `floor`.", round),
    Filter::new("pow(y)", "Raised to a power, as a float.", |call| {
        real(call, call.input_number()?.powf(call.number("y")?))
    }),
    Filter::new("root(base=2)", "The square root, or another.", |call| match call.number("base")? {
        2.0 => real(call, call.input_number()?.sqrt()),
        0.0 => Err(Error::failed("division by zero")),
        base => real(call, call.input_number()?.powf(1.0 / base)),
    }),
    Filter::new("log(base=2.718281828459045)", "The logarithm, natural unless a base is given.", |call| {
        match call.number("base")? {
            10.0 => real(call, call.input_number()?.log10()),
            base => real(call, if base > 0.0 { call.input_number()?.ln() / base.ln() } else { f64::NAN }),
        }
    }),
    Filter::new(
        "random(start=None, step=None, seed=None)",
        "A random item, or a random integer below the input.",
        random,
    ),
    Filter::new("shuffle(seed=None)", "The items in random order.", |call| {
        let Ok(mut items) = call.items().map(|items| items.to_vec()) else { return Ok(call.input.clone()) };
        generator(call, Some(call.arg("seed")).filter(|seed| seed.is_truthy())).shuffle(&mut items);
        Ok(items.into())
    }),
];

fn to_int(call: &Call<'_>) -> Result<Value, Error> {
    let base = call.int("base").ok().and_then(|base| base.try_into().ok());
    let exact =
        call.input.as_str().map_or_else(|| arithmetic::integer(&call.input), |text| numbers::parse_int(text, base?));
    match exact.ok_or_else(|| numbers::to_float(&call.input)) {
        Ok(number) => Ok(number.into()),
        Err(Some(number)) if number.is_finite() => numbers::truncate(number)
            .map(Value::Int)
            .ok_or_else(|| Error::failed("the integer needs more than 128 bits")),
        Err(_) => Ok(call.arg("default").clone()),
    }
}

fn round(call: &Call<'_>) -> Result<Value, Error> {
    let (number, digits) = (call.input_number()?, call.int("precision")?);
    let scale = 10f64.powf(digits as f64);
    match (call.str("method")?, arithmetic::integer(&call.input)) {
        ("common", Some(whole)) if digits >= 0 => Ok(whole.into()),
        ("common", Some(_)) => Ok(numbers::truncate(numbers::round(number, digits)).into()),
        ("common", None) => Ok(numbers::round(number, digits).into()),
        // Python's `ceil` gives an integer, which has no negative zero.
        ("ceil", _) => real(call, ((number * scale).ceil() + 0.0) / scale),
        ("floor", _) => real(call, ((number * scale).floor() + 0.0) / scale),
        _ => Err(call.refusal("has the methods `common`, `ceil` and `floor`")),
    }
}

fn real(call: &Call<'_>, result: f64) -> Result<Value, Error> {
    if result.is_finite() { Ok(result.into()) } else { Err(call.refusal("has no real result for these numbers")) }
}

/// A generator for the filter's `seed`. Without one, the result differs from call to call.
pub(super) fn generator(call: &Call<'_>, seed: Option<&Value>) -> Random {
    if seed.is_none() {
        call.render.context.before_random();
    }
    Random::seeded(seed.unwrap_or(&Value::Null))
}

fn random(call: &Call<'_>) -> Result<Value, Error> {
    let mut generator = generator(call, call.optional("seed"));
    let empty = || call.refusal("has nothing to choose from");
    let Some(end) = arithmetic::integer(&call.input) else {
        if call.flag("start") || call.flag("step") {
            return Err(call.refusal("takes `start` and `step` only for a number"));
        }
        let items = call.items()?;
        return items.get(generator.below(items.len())).cloned().ok_or_else(empty);
    };
    let or = |name, default| if call.flag(name) { call.int(name).map(i128::from) } else { Ok(default) };
    let (start, step) = (or("start", 0)?, or("step", 1)?);
    let span = end.checked_sub(start).filter(|span| span.signum() == step.signum()).ok_or_else(empty)?;
    let choices = span.unsigned_abs().div_ceil(step.unsigned_abs());
    Ok((start + step * generator.wide_below(choices) as i128).into())
}
