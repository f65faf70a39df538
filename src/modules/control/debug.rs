//! `debug`.

use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::template::ErrorKind;
use crate::value::{Value, map};

pub static DEBUG: Module = Module {
    name: "ansible.builtin.debug",
    aliases: &[],
    summary: "Prints a message or a variable.",
    params: &[&[
        Param::new("msg", Type::Raw, "What to print."),
        Param::new("var", Type::Raw, "A variable or an expression to print."),
        Param::new("verbosity", Type::Int, "Skip the task below this many `-v`.").default("0"),
    ]],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::default(),
    run: |call| Box::pin(run(call)),
};

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    call.args.at_most_one_of(&["msg", "var"])?;
    if call.args.int("verbosity") > Some(call.verbosity.into()) {
        return Ok(map! { "skipped_reason" => "Verbosity threshold not met.", "skipped" => true }.into());
    }
    let result = match call.args.get("var") {
        Some(Value::Str(expression)) => {
            let is_plain_name = expression.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'));
            let value =
                if expression.is_unsafe() && !is_plain_name { None } else { evaluate(call, expression).await? };
            map! { expression.clone() => value.unwrap_or_else(|| "VARIABLE IS NOT DEFINED!".into()) }
        }
        Some(other) => map! { format!("<class '{}'>", other.type_name()) => other },
        None => map! { "msg" => call.args.all().get("msg").cloned().unwrap_or_else(|| "Hello world!".into()) },
    };
    Ok(result.into())
}

async fn evaluate(call: &Call<'_>, expression: &str) -> Result<Option<Value>, Failure> {
    let template = Value::from(format!("{{{{ {expression} }}}}"));
    match call.scope.templating(|engine, host| engine.render_value(&template, host)).await {
        Err(error) if error.kind == ErrorKind::Undefined => Ok(None),
        rendered => Ok(Some(rendered?)),
    }
}
