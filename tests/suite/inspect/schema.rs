//! `understudy schema`, and the files that it writes.

use std::collections::BTreeSet;

use serde_json::Value;

use super::with_role;
use crate::support::Project;

fn committed(file: &str) -> String {
    std::fs::read_to_string(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap()
}

#[test]
fn the_schemas_are_current_and_refer_only_to_what_they_define() {
    for name in ["watches", "tasks", "playbook"] {
        let (file, current) = (format!("schemas/{name}.json"), Project::new().run(&["schema", name]).success().stdout);
        assert!(committed(&file) == current, "{file} is stale: run `cargo run -- schema {name} > {file}`");
        let schema: Value = serde_json::from_str(&current).unwrap();
        for reference in current.split("ref\":\"#").skip(1).filter_map(|rest| rest.split('"').next()) {
            assert!(schema.pointer(reference).is_some(), "{file}: {reference}");
        }
    }
}

/// The reader of `watches.yaml` asks for each field by name, and has no list of them.
#[test]
fn the_schema_of_watches_has_the_fields_that_are_read() {
    let names = |pattern: &str, text: &str| -> BTreeSet<String> {
        regex::Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
    };
    let calls =
        r#"\b(?:get|text|required_text|flag|optional_flag|integer|duration|choice|list|mapping|variables)\("(\w+)""#;
    let fields = r#""(\w+)": ?\{\s*"(?:type|anyOf|enum)""#;
    let mut described = names(fields, &committed("schemas/watches.json"));
    described.retain(|name| !["watch", "items", "additionalProperties"].contains(&name.as_str()));
    assert_eq!(described, names(calls, &committed("src/operator/watches/mod.rs")));
}

#[test]
fn a_projects_own_modules_can_be_added() {
    let project = with_role(Project::new(), "", "- own: {}");
    project.write("roles/app/library/own.rhai", "fn run(args) {}");
    let has_it = |flags: &[&str]| {
        let schema: Value =
            serde_json::from_str(&project.run(&[&["schema", "tasks"], flags].concat()).success().stdout).unwrap();
        schema["definitions"]["task"]["properties"].get("own").is_some()
    };
    assert_eq!([has_it(&[]), has_it(&["--dir", "."])], [false, true]);
}
