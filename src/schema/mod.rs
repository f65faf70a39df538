//! JSON Schemas of a project's files, for editors, from the modules' declarations and the loader's keywords.
//!
//! They are as lenient about types as the loader is, and strict about names, which is where typos are.

mod keywords;
mod modules;
mod tasks;
mod watches;

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Schema {
    /// watches.yaml
    Watches,
    /// A list of tasks or handlers
    Tasks,
    /// A list of plays
    Playbook,
}

impl Schema {
    pub fn json(self) -> String {
        self.json_with(&BTreeSet::new())
    }

    /// `plugin_modules` are accepted with any arguments.
    pub fn json_with(self, plugin_modules: &BTreeSet<String>) -> String {
        let (title, item, definitions) = match self {
            Schema::Watches => ("understudy watches", "watch", watches::definitions()),
            Schema::Tasks => ("understudy tasks", "step", tasks::of_steps(plugin_modules)),
            Schema::Playbook => ("understudy playbook", "entry", tasks::of_plays(plugin_modules)),
        };
        let schema = json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": title,
            "type": ["array", "null"],
            "items": reference(item),
            "definitions": definitions,
        });
        format!("{}\n", laid_out(&schema, 0))
    }
}

type Fields = Map<String, Value>;

/// A line for each keyword and argument, so that a change to one is a line of a diff.
fn laid_out(value: &Value, level: usize) -> String {
    const LEVELS: usize = 4;
    let Some(fields) = value.as_object().filter(|fields| level < LEVELS && fields.values().any(Value::is_object))
    else {
        return value.to_string();
    };
    let indent = "  ".repeat(level);
    let line = |(name, value): (&String, &Value)| format!("{indent}  {}: {}", json!(name), laid_out(value, level + 1));
    format!("{{\n{}\n{indent}}}", fields.iter().map(line).collect::<Vec<_>>().join(",\n"))
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

/// In this draft, whatever stands beside a `$ref` is ignored.
fn described(schema: Value, description: &str) -> Value {
    let mut schema = if schema.get("$ref").is_some() { json!({"allOf": [schema]}) } else { schema };
    schema["description"] = description.into();
    schema
}

/// A mapping of these fields and no others.
fn closed(fields: Fields) -> Value {
    json!({"type": "object", "properties": fields, "additionalProperties": false})
}

fn list_of(item: Value) -> Value {
    json!({"type": ["array", "null"], "items": item})
}

fn text() -> Value {
    json!({"type": ["string", "number", "boolean", "null"]})
}

/// Editors read YAML 1.2, in which `yes` is text. `more` is a pattern for other text that is accepted.
fn flag(more: &str) -> Value {
    let words = "[YyNnTtFf01]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[Tt]rue|TRUE|[Ff]alse|FALSE";
    json!({"type": ["boolean", "integer", "string", "null"], "pattern": format!("^({words})$|{more}")})
}
