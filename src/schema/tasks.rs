//! The schemas of tasks, blocks and plays.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::keywords::fields;
use super::modules::{self, or_text};
use super::{Fields, closed, described, reference};
use crate::modules::{Module, Registry};
use crate::playbook::Meta;
use crate::playbook::vocabulary::{
    BELOW_PLAY, BLOCK_ONLY, COMMON, IMPORT_PLAYBOOK, OWN_ACTIONS, PLAY_ONLY, ROLE_ARGUMENTS, TASK_ONLY,
};

/// The modules of other collections pass unchecked. A wrong name in one that is built in is a typo.
const OF_ANOTHER_COLLECTION: &str =
    r"^(?!ansible\.builtin\.|ansible\.legacy\.|kubernetes\.core\.|operator_sdk\.util\.)\w+\.\w+\.[\w.]+$";

pub fn of_steps(plugin_modules: &BTreeSet<String>) -> Fields {
    let mut definitions = modules::types();
    let mut task = fields(&[COMMON, BELOW_PLAY, TASK_ONLY, &["action", "local_action"]]);
    let native = Registry::native().map(|module| (module.short_name(), spellings(module), modules::arguments(module)));
    let own =
        OWN_ACTIONS.iter().map(|name| (*name, in_ansible(name).chain([name.to_string()]).collect(), own_action(name)));
    let actions: Vec<(&str, Vec<String>, Value)> = native.chain(own).collect();
    for (name, spellings, _) in &actions {
        task.extend(spellings.iter().map(|spelling| (spelling.clone(), reference(&format!("module.{name}")))));
    }
    task.extend(plugin_modules.iter().map(|name| (name.clone(), json!({"description": "A plugin module."}))));
    let mut task = closed(task);
    task["patternProperties"] = json!({"^with_": {}, OF_ANOTHER_COLLECTION: {}});

    definitions.insert("step".into(), by_key(&["block"], "block", "task"));
    definitions.insert("block".into(), closed(fields(&[COMMON, BELOW_PLAY, BLOCK_ONLY])));
    definitions.insert("task".into(), task);
    definitions.extend(actions.into_iter().map(|(name, _, arguments)| (format!("module.{name}"), arguments)));
    definitions
}

pub fn of_plays(plugin_modules: &BTreeSet<String>) -> Fields {
    let mut play = closed(fields(&[COMMON, PLAY_ONLY]));
    play["required"] = json!(["hosts"]);
    let import = closed(fields(&[IMPORT_PLAYBOOK, COMMON, BELOW_PLAY]));
    let own = [("entry", by_key(IMPORT_PLAYBOOK, "import", "play")), ("play", play), ("import", import)];
    own.into_iter().map(|(name, schema)| (name.to_owned(), schema)).chain(of_steps(plugin_modules)).collect()
}

/// One definition for a mapping that has any of `keys`, and another for the rest. Unlike a choice of the two, this
/// leaves a validator only one error to tell.
fn by_key(keys: &[&str], with: &str, without: &str) -> Value {
    let has_one: Vec<Value> = keys.iter().map(|key| json!({"required": [key]})).collect();
    json!({"type": "object", "if": {"anyOf": has_one}, "then": reference(with), "else": reference(without)})
}

fn spellings(module: &Module) -> Vec<String> {
    let own = [module.short_name(), module.name].into_iter().chain(module.aliases.iter().copied());
    own.map(str::to_owned).chain(in_ansible(module.short_name())).collect()
}

fn in_ansible(name: &str) -> impl Iterator<Item = String> {
    ["builtin", "legacy"].into_iter().map(move |collection| format!("ansible.{collection}.{name}"))
}

fn own_action(name: &str) -> Value {
    let arguments = |lists: &[&[&str]]| or_text(closed(fields(lists)));
    let (schema, summary) = match name {
        "meta" => (json!({"enum": Meta::NAMED.map(|(name, _)| name)}), "Steers the play itself."),
        "include_tasks" => (arguments(&[&["file", "apply"]]), "Runs a file of tasks, chosen during the run."),
        "import_tasks" => (arguments(&[&["file"]]), "Puts a file's tasks here."),
        "include_role" => (arguments(&[ROLE_ARGUMENTS, &["apply"]]), "Runs a role, chosen during the run."),
        "import_role" => (arguments(&[ROLE_ARGUMENTS]), "Puts a role's tasks here."),
        _ => (or_text(json!({})), "The old form of `include_tasks` and `import_tasks`."),
    };
    described(schema, summary)
}
