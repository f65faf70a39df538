//! Past a limit, a quick error; below it, the work gets done.

use serde_json::json;

use crate::support::Project;

#[test]
fn endless_includes_and_imports_are_refused() {
    for action in ["include_tasks", "import_tasks"] {
        let project = Project::new();
        project.write("again.yml", &format!("- block: [{{{action}: again.yml}}]\n  always: [{{meta: noop}}]"));
        project.tasks(&format!("- {action}: again.yml")).failure("nested more than 500 deep");
    }
}

#[test]
fn a_playbook_that_imports_itself_is_refused() {
    Project::new().write("a.yml", "- import_playbook: a.yml").play(&["a.yml"]).failure("nested more than 500 deep");
}

#[test]
fn includes_nest_as_deep_as_the_limit() {
    let project = Project::new();
    project.write(
        "again.yml",
        "
        - set_fact: {depth: '{{ depth | default(0) | int + 1 }}'}
        - {include_tasks: again.yml, when: depth | int < 500}",
    );
    assert_eq!(project.eval("- include_tasks: again.yml", "depth"), json!("500"));
}

#[test]
fn imports_that_multiply_are_refused() {
    let project = Project::new();
    for level in 0..12 {
        project.write(&format!("{level}.yml"), &format!("- import_tasks: {}.yml\n", level + 1).repeat(10));
    }
    project.write("12.yml", "[]").tasks("- import_tasks: 0.yml").failure("more than 100000 tasks");
}

#[test]
fn absurd_times_are_numbers_like_any_other() {
    let tasks = "- {command: 'true', timeout: 1.0e+300, retries: 99999999999999, delay: -5}";
    assert_eq!(Project::new().tasks(tasks).success().recap(), "ok=1 changed=1");
}
