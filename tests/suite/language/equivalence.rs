//! A role gives the same variables, writes, output and failure whether its tasks overlap or not.

use std::collections::BTreeMap;

use serde_json::Value;

use super::generator::{FILES, Role, VARIABLES};
use crate::support::{Project, plane};

/// For a longer search, or one seed again: `UNDERSTUDY_SEEDS=100..2000`.
fn seeds() -> std::ops::Range<u64> {
    let asked = std::env::var("UNDERSTUDY_SEEDS").unwrap_or_else(|_| "0..30".into());
    let (first, end) = asked.split_once("..").expect("UNDERSTUDY_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[derive(Debug, PartialEq)]
struct Observed {
    code: i32,
    variables: Value,
    files: Vec<Option<String>>,
    objects: BTreeMap<String, Value>,
}

fn observe(role: &Role, strategy: &str, flags: &[&str]) -> (String, Observed) {
    let namespace = plane().namespace();
    let project = Project::in_namespace(&namespace);
    for (path, text) in &role.files {
        project.write(&format!("roles/random/{path}"), text);
    }
    let playbook = format!(
        "
        - hosts: localhost
          gather_facts: false
          strategy: {strategy}
          tasks:
            - block: [{{import_role: {{name: random}}}}]
              always: [{{copy: {{dest: out.json, content: '{{{{ [{}] | to_json }}}}'}}}}]",
        VARIABLES.join(", ")
    );
    let outcome = project.write("playbook.yml", &playbook).play(&[&["playbook.yml"], flags].concat());
    assert!(outcome.out.is_array(), "the generated role did not run:\n{}", outcome.output());
    let ours = namespace.list("configmaps").into_iter().filter(|object| object["data"]["value"].is_string());
    let output =
        outcome.output().replace(&namespace.name, "NAMESPACE").replace(project.root().to_str().unwrap(), "ROOT");
    let observed = Observed {
        code: outcome.code,
        variables: outcome.out,
        files: FILES.iter().chain(&["trace"]).map(|file| std::fs::read_to_string(project.path(file)).ok()).collect(),
        objects: ours.map(|object| (object["metadata"]["name"].to_string(), object["data"].clone())).collect(),
    };
    (output, observed)
}

fn holds_for(strategy: &str) {
    let mut codes = Vec::new();
    for seed in seeds() {
        let role = Role::generate(seed);
        let ((serial_output, serial), (output, concurrent)) =
            (observe(&role, strategy, &["--serial"]), observe(&role, strategy, &[]));
        let difference = similar::TextDiff::from_lines(&serial_output, &output).unified_diff().to_string();
        assert!(difference.is_empty(), "seed {seed} prints something else when its tasks overlap:\n{difference}");
        assert_eq!(serial, concurrent, "seed {seed}");
        codes.push(serial.code);
    }
    assert!(
        codes.len() < 20 || codes.contains(&0) && codes.contains(&2),
        "the roles should both succeed and fail: {codes:?}"
    );
}

#[test]
fn concurrent_and_serial_runs_agree_under_linear() {
    holds_for("linear");
}

#[test]
fn concurrent_and_serial_runs_agree_under_graph() {
    holds_for("graph");
}
