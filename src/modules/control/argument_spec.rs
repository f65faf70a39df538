//! `validate_argument_spec`, which also checks a role's `meta/argument_specs.yml`.

use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::template::{self, Engine, Host};
use crate::value::{Map, Value, map};

pub static VALIDATE_ARGUMENT_SPEC: Module = Module {
    name: "ansible.builtin.validate_argument_spec",
    aliases: &[],
    summary: "Checks variables against an argument specification.",
    params: &[&[
        Param::new("argument_spec", Type::Dict, "By name: `type`, `required`, `choices`, `elements`, `options`.")
            .required(),
        Param::new("provided_arguments", Type::Dict, "Values to check in place of the variables."),
        Param::new("validate_args_context", Type::Dict, "Returned as it is."),
    ]],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |_| Footprint::default(),
    run: |call| Box::pin(run(call)),
};

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let spec = call.args.map("argument_spec").cloned().unwrap_or_default();
    let mut values = call.scope.templating(|engine, host| variables_named_in(&spec, engine, host)).await?;
    values.update(&call.args.map("provided_arguments").cloned().unwrap_or_default());
    let errors = check_options(&spec, &values, "");
    let context = call.args.map("validate_args_context").cloned().unwrap_or_default();
    if errors.is_empty() {
        return Ok(map! { "validate_args_context" => context, "msg" => "The arg spec validation passed" }.into());
    }
    let failure = Failure::new(format!("Validation of arguments failed:\n{}", errors.join("\n")));
    Err(failure.with_result(
        map! { "validate_args_context" => context, "argument_spec_data" => spec, "argument_errors" => errors },
    ))
}

fn variables_named_in(spec: &Map, engine: &Engine, host: &dyn Host) -> Result<Map, template::Error> {
    let mut values = Map::new();
    for name in spec.keys() {
        if let Some(raw) = host.variable(&name.to_string())? {
            values.insert(name, engine.render_value(&raw, host)?);
        }
    }
    Ok(values)
}

/// `within` says where these options are, for the messages: "" or " found in outer".
fn check_options(spec: &Map, values: &Map, within: &str) -> Vec<String> {
    let spellings =
        |name: &Value, option: &Value| -> Vec<Value> { option["aliases"].items().chain([name]).cloned().collect() };
    let (mut errors, mut missing) = (Vec::new(), Vec::new());
    for (name, option) in spec.iter() {
        match spellings(name, option).iter().find_map(|name| values.get_key(name)) {
            None if option["required"].is_truthy() => missing.push(name.to_string()),
            Some(value) if !value.is_null() || option["required"].is_truthy() => {
                errors.extend(check_value(&name.to_string(), option, value, within));
            }
            _ => {}
        }
    }
    if !missing.is_empty() {
        missing.sort();
        errors.insert(0, format!("missing required arguments: {}{within}", missing.join(", ")));
    }
    let known: Vec<Value> = spec.iter().flat_map(|(name, option)| spellings(name, option)).collect();
    errors.extend(
        values.keys().filter(|name| !known.contains(name)).map(|name| format!("unsupported argument: {name}{within}")),
    );
    errors
}

fn check_value(name: &str, option: &Value, value: &Value, within: &str) -> Vec<String> {
    let convert = |type_name: &str, value: &Value| {
        let kinds = [Type::Str, Type::Path, Type::Bool, Type::Int, Type::Float, Type::Dict, Type::List(&Type::Str)];
        let kind = kinds.into_iter().find(|kind| kind.name() == type_name).unwrap_or(Type::Raw);
        kind.convert(value).filter(|_| !value.is_null() || matches!(kind, Type::Raw)).ok_or_else(|| {
            let from = value.type_name();
            format!("argument '{name}' is of type {from}{within} and we were unable to convert to {type_name}")
        })
    };
    let items = match convert(option["type"].as_str().unwrap_or("str"), value) {
        Ok(Value::List(list)) => {
            list.iter().map(|item| convert(option["elements"].as_str().unwrap_or("raw"), item)).collect()
        }
        single => vec![single],
    };
    let check_item = |item: Result<Value, String>| match (item, &option["choices"], option["options"].as_map()) {
        (Err(error), ..) => vec![error],
        (Ok(Value::Map(inner)), _, Some(spec)) => check_options(spec, &inner, &format!(" found in {name}")),
        (Ok(item), Value::List(choices), _) if !choices.iter().any(|choice| *choice == item) => {
            let choices: Vec<_> = choices.iter().map(ToString::to_string).collect();
            vec![format!("value of {name} must be one of: {}, got: {item}{within}", choices.join(", "))]
        }
        _ => Vec::new(),
    };
    items.into_iter().flat_map(check_item).collect()
}
