//! `set_fact`.

use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::template;
use crate::value::{Map, Value, map};

pub static SET_FACT: Module = Module {
    name: "ansible.builtin.set_fact",
    aliases: &[],
    summary: "Sets variables for the rest of the run. Every other key is a variable's name.",
    params: &[&[Param::new("cacheable", Type::Bool, "Also put them in `ansible_facts`.")]],
    free_form: FreeForm::AnyKey,
    supports_check_mode: true,
    footprint: |_| Footprint::default(),
    run: |call| Box::pin(run(call)),
};

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let mut facts = Map::new();
    for (key, value) in call.args.all().iter().filter(|(key, _)| **key != "cacheable") {
        let name = if template::is_template(key) {
            call.scope.templating(|engine, host| engine.render_value(key, host)).await?
        } else {
            key.clone()
        };
        if !name.as_str().is_some_and(is_variable_name) {
            let rule = "a name is letters, digits and underscores, and does not start with a digit";
            let failure = Failure::new(format!("The variable name '{name}' is not valid"));
            return Err(failure.in_argument(&key.to_string(), Some(rule.into())));
        }
        let keeps_text = call.scope.engine().settings().jinja2_native;
        facts.insert(name, boolean_word(value).filter(|_| !keeps_text).map_or_else(|| value.clone(), Value::Bool));
    }
    if facts.is_empty() {
        return Err(Failure::new("No key/value pairs provided, at least one is required for this action to succeed"));
    }
    Ok(map! { "ansible_facts" => facts }.into())
}

fn boolean_word(value: &Value) -> Option<bool> {
    let text = value.as_str()?;
    let words = [("true", true), ("yes", true), ("false", false), ("no", false)];
    words.into_iter().find(|(word, _)| text.eq_ignore_ascii_case(word)).map(|(_, flag)| flag)
}

/// A Python identifier in ASCII that is no keyword.
pub fn is_variable_name(name: &str) -> bool {
    const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except \
        finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && KEYWORDS.split(' ').all(|keyword| keyword != name)
}
