//! Runs a table of cases, one to a line: `TEMPLATE => JSON`, or `TEMPLATE => fails: PART OF THE MESSAGE`.
//!
//! The template is the value of a `set_fact`, with the variables and files of `project/`. In it `⏎` stands for a
//! newline, and after `yaml: ` it is a YAML value rather than text. A line that starts with `# ` is a comment.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::Project;

pub fn check(project: &Project, table: &str) {
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    let cases: Vec<_> =
        lines.map(|line| line.rsplit_once(" => ").unwrap_or_else(|| panic!("no ` => ` in {line}"))).collect();
    let results = render(project, cases.iter().map(|(template, _)| *template));
    assert_eq!(results.len(), cases.len());

    let differences = cases.iter().zip(results).filter_map(|((template, expected), result)| {
        let agrees = match (expected.strip_prefix("fails: "), &result) {
            (Some(part), Err(message)) => message.contains(part),
            (None, Ok(value)) => *value == serde_json::from_str::<Value>(expected).expect(expected),
            _ => false,
        };
        (!agrees).then(|| format!("{template:.300}\n  expected {expected}\n  got {result:?}\n"))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "\n{differences}");
}

/// The value of each template, or the message with which its task failed.
fn render<'a>(project: &Project, templates: impl Iterator<Item = &'a str>) -> Vec<Result<Value, String>> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/templates/project");
    for file in walkdir::WalkDir::new(&fixtures).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file())
    {
        let name = file.path().strip_prefix(&fixtures).unwrap().to_str().unwrap();
        project.write_bytes(name, std::fs::read(file.path()).unwrap());
    }
    let mut playbook = String::from("- hosts: localhost\n  gather_facts: false\n  vars_files: [vars.yml]\n  tasks:\n");
    let mut outcomes = Vec::new();
    for (index, template) in templates.enumerate() {
        let value = template
            .strip_prefix("yaml: ")
            .map_or_else(|| json!(template.replace('⏎', "\n")).to_string(), String::from);
        playbook += &format!("  - {{set_fact: {{v{index}: {value}}}, register: r{index}, ignore_errors: true}}\n");
        // Through `vars`, a result is not rendered a second time.
        outcomes.push(format!("{{'value': vars.v{index}}} if r{index} is succeeded else {{'error': r{index}.msg}}"));
    }
    let content = json!(format!("{{{{ [{}] | to_json }}}}", outcomes.join(", ")));
    playbook += &format!("  - copy: {{dest: out.json, content: {content}}}\n");
    let out = project.write_bytes("playbook.yml", playbook).play(&["playbook.yml"]).success().out;
    let read =
        |outcome: &Value| outcome.get("value").cloned().ok_or_else(|| outcome["error"].as_str().unwrap().to_owned());
    out.as_array().unwrap().iter().map(read).collect()
}
