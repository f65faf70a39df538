//! Tests of a value's type, truth and relation to another.

use indexmap::IndexSet;

use super::Test;
use crate::template::call::Call;
use crate::template::eval::{Variables, View, is_callable, is_undefined};
use crate::template::python::{arithmetic, sequence};
use crate::template::syntax::tree::{Comparison, Operator};
use crate::template::{Error, PluginKind};
use crate::value::Value;

pub const TESTS: &[Test] = &[
    Test::new("defined()", "It has a value.", |call| Ok(!is_undefined(&call.input))).lenient(),
    Test::new("undefined()", "It has no value.", |call| Ok(is_undefined(&call.input))).lenient(),
    Test::new("none()", "It is null.", |call| Ok(call.input.is_null())).lenient(),
    Test::new("boolean()", "It is true or false.", |call| Ok(call.input.as_bool().is_some())).lenient(),
    Test::new("true()", "It is the boolean true.", |call| Ok(call.input.as_bool() == Some(true))).lenient(),
    Test::new("false()", "It is the boolean false.", |call| Ok(call.input.as_bool() == Some(false))).lenient(),
    Test::new("integer()", "It is an integer.", |call| Ok(matches!(call.input, Value::Int(_)))).lenient(),
    Test::new("float()", "It is a float.", |call| Ok(matches!(call.input, Value::Float(_)))).lenient(),
    Test::new("number()", "It is an integer, a float or a boolean.", |call| Ok(call.input.as_number().is_some()))
        .lenient(),
    Test::new("string()", "It is text.", |call| Ok(call.input.as_str().is_some())).lenient(),
    Test::new("mapping()", "It is a mapping.", |call| Ok(is_mapping(&call.input))).lenient(),
    Test::new("sequence()", "It is text, a list or a mapping.", |call| Ok(is_sequence(&call.input))).lenient(),
    Test::new("iterable()", "A loop can run over it.", |call| {
        Ok(is_sequence(&call.input) || call.input.as_object::<View>().is_some() || is_undefined(&call.input))
    })
    .shallow(),
    Test::new("callable()", "It is a function or macro.", |call| Ok(is_callable(&call.input))).lenient(),
    Test::new("nan()", "It is not a number.", |call| Ok(call.input.as_number().is_some_and(f64::is_nan)))
        .aliases(&["isnan"]),
    Test::new("sameas(other)", "It is the same object.", |call| {
        let (a, b) = (&call.input, call.arg("other"));
        Ok(a.type_name() == b.type_name() && a.address() == b.address() && a == b)
    })
    .lenient(),
    Test::new("eq(other, /)", "`==`", |call| compare(call, Comparison::Equal)).aliases(&["==", "equalto"]).lenient(),
    Test::new("ne(other, /)", "`!=`", |call| compare(call, Comparison::NotEqual)).aliases(&["!="]).lenient(),
    Test::new("lt(other, /)", "`<`", |call| compare(call, Comparison::Less)).aliases(&["<", "lessthan"]).lenient(),
    Test::new("le(other, /)", "`<=`", |call| compare(call, Comparison::LessOrEqual)).aliases(&["<="]).lenient(),
    Test::new("gt(other, /)", "`>`", |call| compare(call, Comparison::Greater))
        .aliases(&[">", "greaterthan"])
        .lenient(),
    Test::new("ge(other, /)", "`>=`", |call| compare(call, Comparison::GreaterOrEqual)).aliases(&[">="]).lenient(),
    Test::new("in(seq)", "It is in `seq`.", |call| call.render.compare(Comparison::In, &call.input, call.arg("seq")))
        .lenient(),
    Test::new("contains(value)", "It has `value` in it.", |call| {
        call.render.compare(Comparison::In, call.arg("value"), &call.input)
    })
    .lenient(),
    Test::new("odd()", "It is odd.", |call| leaves(call, &2.into(), 1)),
    Test::new("even()", "It is even.", |call| leaves(call, &2.into(), 0)),
    Test::new("divisibleby(num)", "It is a multiple of `num`.", |call| leaves(call, call.arg("num"), 0)),
    Test::new("subset(b)", "All its items are in `b`.", |call| is_subset(&call.input, call.arg("b")))
        .aliases(&["issubset"]),
    Test::new("superset(b)", "It has all the items of `b`.", |call| is_subset(call.arg("b"), &call.input))
        .aliases(&["issuperset"]),
    Test::new("any()", "Some item is true.", |call| Ok(call.items()?.iter().any(Value::is_truthy))),
    Test::new("all()", "Every item is true.", |call| Ok(call.items()?.iter().all(Value::is_truthy))),
    Test::new(
        "truthy(convert_bool=False)",
        "It is true, reading `no` and its like as false with `convert_bool`.",
        |call| Ok(truth(call)),
    ),
    Test::new("falsy(convert_bool=False)", "The opposite of `truthy`.", |call| Ok(!truth(call))),
    Test::new("filter()", "It is the name of a filter.", |call| names(call, PluginKind::Filter)),
    Test::new("test()", "It is the name of a test.", |call| names(call, PluginKind::Test)),
];

fn is_mapping(value: &Value) -> bool {
    value.as_map().is_some() || value.as_object::<Variables>().is_some()
}

fn is_sequence(value: &Value) -> bool {
    matches!(value, Value::Str(_) | Value::Bytes(_) | Value::List(_) | Value::Tuple(_)) || is_mapping(value)
}

fn compare(call: &Call<'_>, comparison: Comparison) -> Result<bool, Error> {
    call.render.compare(comparison, &call.input, call.arg("other"))
}

fn leaves(call: &Call<'_>, divisor: &Value, remainder: i32) -> Result<bool, Error> {
    call.input_number()?;
    Ok(arithmetic::apply(Operator::Remainder, &call.input, divisor)? == Value::from(remainder))
}

fn is_subset(part: &Value, whole: &Value) -> Result<bool, Error> {
    let whole = sequence::iterate(whole)?;
    let members: IndexSet<_> = whole.iter().collect();
    Ok(sequence::iterate(part)?.iter().all(|item| members.contains(item)))
}

fn truth(call: &Call<'_>) -> bool {
    call.input.to_flag().filter(|_| call.flag("convert_bool")).unwrap_or_else(|| call.input.is_truthy())
}

fn names(call: &Call<'_>, kind: PluginKind) -> Result<bool, Error> {
    Ok(call.render.context.engine.names(kind).contains(&call.text()))
}
