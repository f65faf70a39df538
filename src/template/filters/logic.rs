//! Filters that choose between values, or look at whether one is there.

use super::Filter;
use crate::template::Error;
use crate::template::call::Call;
use crate::template::eval::{Undefined, is_undefined, require};
use crate::value::Value;

pub const FILTERS: &[Filter] = &[
    Filter::new(
        "default(default_value='', boolean=False)",
        "A fallback for an undefined value, or with `boolean` a false one.",
        |call| {
            let is_missing = is_undefined(&call.input) || (call.flag("boolean") && !require(&call.input)?.is_truthy());
            Ok(if is_missing { call.arg("default_value") } else { &call.input }.clone())
        },
    )
    .aliases(&["d"])
    .lenient(),
    Filter::new("mandatory(msg=None)", "The value, or a failure if it is undefined.", mandatory).lenient(),
    Filter::new(
        "ternary(true_val, false_val, none_val=None)",
        "One value if the input is true, another if not.",
        |call| {
            let chosen = if call.input.is_truthy() { "true_val" } else { "false_val" };
            Ok(call.optional("none_val").filter(|_| call.input.is_null()).unwrap_or(call.arg(chosen)).clone())
        },
    )
    .shallow(),
    Filter::new("bool()", "True for `yes`, `on`, `1` and `true`; false for anything else but null.", |call| {
        Ok(match &call.input {
            Value::Null => Value::Null,
            Value::Str(text) => ["yes", "on", "1", "true"].iter().any(|word| text.eq_ignore_ascii_case(word)).into(),
            other => (*other == Value::Int(1)).into(),
        })
    }),
    Filter::new("type_debug()", "The name of the value's Python type.", |call| Ok(call.input.type_name().into()))
        .lenient(),
];

fn mandatory(call: &Call<'_>) -> Result<Value, Error> {
    let Some(undefined) = call.input.as_object::<Undefined>() else { return Ok(call.input.clone()) };
    let culprit = undefined.error().and_then(|error| error.culprit);
    let message = match (call.optional("msg"), &culprit) {
        (Some(message), _) => require(message)?.to_string(),
        (None, Some(name)) => format!("Mandatory variable '{name}' not defined."),
        (None, None) => "Mandatory variable not defined.".into(),
    };
    Err(Error { culprit, ..Error::failed(message) })
}
