//! The schema of `watches.yaml`.

use serde_json::{Value, json};

use super::{Fields, closed, described, flag, list_of, text};

/// An environment variable, which is replaced before the file is read.
const VARIABLE: &str = r"\$";

pub fn definitions() -> Fields {
    let mut watch = mapping(kind().into_iter().chain(content()).chain(behaviour()).chain(switches()));
    watch["required"] = json!(["version", "kind"]);
    watch["anyOf"] = json!([{"required": ["role"]}, {"required": ["playbook"]}]);
    Fields::from_iter([("watch".to_owned(), watch)])
}

type Field = (&'static str, Value, &'static str);

fn mapping(fields: impl IntoIterator<Item = Field>) -> Value {
    closed(fields.into_iter().map(|(name, schema, meaning)| (name.to_owned(), described(schema, meaning))).collect())
}

fn kind() -> [Field; 3] {
    [
        ("group", text(), "The kind's API group; empty for the core's."),
        ("version", text(), "The kind's version, such as v1."),
        ("kind", text(), "The kind."),
    ]
}

fn content() -> [Field; 3] {
    [
        ("role", text(), "The role to run: a name, a path, or a collection's role."),
        ("playbook", text(), "The playbook to run, in place of a role."),
        ("vars", json!({"type": ["object", "null"]}), "Variables that outrank the resource's."),
    ]
}

fn behaviour() -> Vec<Field> {
    let pattern = format!(r"^[-+]?(0|([0-9]*\.?[0-9]*(ns|us|µs|μs|ms|s|m|h))*)$|{VARIABLE}");
    let duration = json!({"type": ["string", "integer", "null"], "pattern": pattern, "maximum": 0});
    let strategy = json!({"anyOf": [{"enum": ["linear", "graph"]}, {"type": "string", "pattern": VARIABLE}]});
    let mut finalizer = mapping([("name", text(), "Such as example.com/cleanup.")].into_iter().chain(content()));
    finalizer["required"] = json!(["name"]);
    vec![
        ("finalizer", finalizer, "What runs before a resource is deleted."),
        ("validate", text(), "A role of read-only tasks that may refuse a resource when it is applied."),
        ("selector", selector(), "Only resources with these labels run."),
        ("blacklist", list_of(mapping(kind())), "Kinds that are neither cached nor watched."),
        ("reconcilePeriod", duration.clone(), "How often an idle resource runs, such as 10m."),
        ("timeout", duration, "A run that takes longer fails."),
        ("strategy", strategy, "`graph` lets writes and waits overlap."),
        ("maxRunnerArtifacts", json!({"type": ["integer", "string", "null"]}), "It has no effect."),
    ]
}

fn switches() -> [Field; 9] {
    let switches = [
        ("manageStatus", true, "Write conditions to each resource's status."),
        ("watchDependentResources", true, "Run when an object that the role created is edited or deleted."),
        ("watchClusterScopedResources", false, "The same for dependents that are in no namespace."),
        ("watchAnnotationsChanges", false, "Run when a resource's annotations change."),
        ("snakeCaseParameters", true, "Give the spec's keys to the role in snake case."),
        ("markUnsafe", true, "False evaluates text in a resource as a template."),
        ("requeueOnChange", true, "Run once more after a change. Left out, only where that can repeat no effect."),
        ("followReads", false, "Run when an object that the role read by name changes."),
        ("prune", false, "Delete what earlier runs created and a complete run no longer declares."),
    ];
    switches.map(|(name, default, meaning)| {
        let mut schema = flag(VARIABLE);
        schema["default"] = default.into();
        (name, schema, meaning)
    })
}

fn selector() -> Value {
    let mut expression = mapping([
        ("key", text(), "A label."),
        ("operator", json!({"enum": ["In", "NotIn", "Exists", "DoesNotExist"]}), "How it is tested."),
        ("values", list_of(text()), "For `In` and `NotIn`."),
    ]);
    expression["required"] = json!(["key", "operator"]);
    mapping([
        (
            "matchLabels",
            json!({"type": ["object", "null"], "additionalProperties": text()}),
            "Labels that it must have.",
        ),
        ("matchExpressions", list_of(expression), "Tests of its labels, all of which must hold."),
    ])
}
