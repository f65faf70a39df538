//! The schemas of the modules' arguments.

use serde_json::{Value, json};

use super::{Fields, closed, described, flag, reference, text};
use crate::modules::{FreeForm, Module, Param, Type};

const TEMPLATE: &str = r"\{[{%]";

/// The types that arguments and keywords refer to. A template passes for any of them.
pub fn types() -> Fields {
    let number = json!({"type": ["number", "string", "null"], "pattern": format!(r"^\s*[-+]?[0-9._]+\s*$|{TEMPLATE}")});
    let types = [
        ("text", text()),
        ("flag", flag(TEMPLATE)),
        ("number", number),
        ("template", json!({"type": "string", "pattern": TEMPLATE})),
    ];
    types.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect()
}

/// None is required, since `args` and `module_defaults` may give any.
pub fn arguments(module: &Module) -> Value {
    let mut schema = options(module.all_params());
    if module.free_form == FreeForm::AnyKey {
        schema["additionalProperties"] = true.into();
    }
    described(schema, module.summary)
}

/// A mapping, or `key=value` text.
pub fn or_text(mut mapping: Value) -> Value {
    mapping["type"] = json!(["object", "string", "null"]);
    mapping
}

pub fn one_of(choices: &[&str]) -> Value {
    // To YAML 1.1, the choices `yes` and `no` are booleans.
    let flags = choices.iter().filter_map(|choice| crate::value::Value::from(*choice).to_flag()).map(Value::from);
    let choices: Vec<Value> = choices.iter().copied().map(Value::from).chain(flags).chain([Value::Null]).collect();
    json!({"anyOf": [{"enum": choices}, reference("template")]})
}

fn options<'a>(params: impl Iterator<Item = &'a Param>) -> Value {
    let spellings = |param: &'a Param| {
        let mut schema = described(typed(&param.kind, param.choices), param.doc);
        if let Some(default) = param.default {
            let is_text = matches!(param.kind, Type::Str | Type::Path);
            schema["default"] =
                serde_json::from_str(default).ok().filter(|_| !is_text).unwrap_or_else(|| default.into());
        }
        std::iter::once(&param.name).chain(param.aliases).map(move |name| (name.to_string(), schema.clone()))
    };
    or_text(closed(params.flat_map(spellings).collect()))
}

fn typed(kind: &Type, choices: &[&str]) -> Value {
    match kind {
        Type::List(Type::Raw) | Type::Raw | Type::Expression => json!({}),
        Type::List(item) => {
            json!({"type": ["array", "string", "number", "boolean", "null"], "items": typed(item, choices)})
        }
        _ if !choices.is_empty() => one_of(choices),
        Type::Str | Type::Path => reference("text"),
        Type::Bool => reference("flag"),
        Type::Int | Type::Float => reference("number"),
        Type::Dict => or_text(json!({})),
        Type::Options(params) => options(params.iter()),
    }
}
