//! What real operators do with tasks that a naive engine gets wrong.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::Project;

#[test]
fn extra_variables_beat_set_fact() {
    let tasks = "
        - set_fact: {ev: role}
        - copy: {dest: out.json, content: '{{ ev | to_json }}'}";
    assert_eq!(Project::new().tasks_with(tasks, &["-e", "ev=cr"]).success().out, json!("cr"));
}

#[test]
fn a_skipped_task_overwrites_its_register() {
    let tasks = "
        - {debug: {msg: first}, register: skipped}
        - {debug: {msg: second}, register: skipped, when: 2 < 1}
        - {debug: {msg: none}, register: empty, loop: []}";
    let skipped = json!({"changed": false, "skipped": true, "skip_reason": "Conditional result was False", "false_condition": "2 < 1"});
    assert_eq!(Project::new().eval(tasks, "[skipped, empty.skipped, empty.results]"), json!([skipped, true, []]));
}

#[test]
fn a_blocks_condition_is_tested_again_for_each_task() {
    let tasks = "
        - when: z is undefined
          block: [{set_fact: {z: 1}}, {set_fact: {z: 2}}]";
    assert_eq!(Project::new().eval(tasks, "z"), json!(1));
}

#[test]
fn conditions_take_text_templates_and_lists() {
    let tasks = r#"
        - vars: {w: "false", l: [b, a]}
          block:
            - {debug: {}, register: bare, when: w}
            - {debug: {}, register: braced, when: "{{ w }}"}
            - {debug: {}, register: inside, when: "'a' in {{ l }}"}
            - {debug: {}, register: listed, when: [nope is defined, nope.a > 1]}"#;
    let skipped =
        Project::new().eval(tasks, "[bare is skipped, braced is skipped, inside is skipped, listed is skipped]");
    assert_eq!(skipped, json!([false, true, false, true]));
}

#[test]
fn an_undefined_loop_is_forgiven_only_if_the_task_is_skipped() {
    let project = Project::new();
    project.tasks("- {debug: {}, loop: '{{ nope }}'}").failure("nope");
    assert_eq!(
        project.tasks("- {debug: {}, loop: '{{ nope }}', when: nope is defined}").success().recap(),
        "skipped=1"
    );
}

#[test]
fn with_items_flattens_one_level_and_loop_does_not() {
    let tasks = "
        - {debug: {}, register: flat, with_items: [[1, 2], 3]}
        - {debug: {}, register: nested, loop: [[1, 2], 3]}";
    assert_eq!(Project::new().eval(tasks, "[flat.results | length, nested.results | length]"), json!([3, 2]));
}

#[test]
fn set_fact_sees_earlier_items_but_not_its_own_other_keys() {
    let tasks = r#"
        - {set_fact: {acc: "{{ acc | default([]) + [item] }}"}, loop: [1, 2]}
        - {set_fact: {p: 1, r: "{{ p }}"}, register: siblings, ignore_errors: true}
        - {set_fact: {"{{ item.key }}": "{{ item.value }}"}, loop: [{key: named, value: x}]}"#;
    assert_eq!(Project::new().eval(tasks, "[acc, siblings is failed, named]"), json!([[1, 2], true, "x"]));
}

#[test]
fn key_value_arguments_split_around_quotes_and_templates() {
    let tasks = r#"
        - set_fact: k1=3 k2=yes k3="a b" k4={{ l | join(" ") }}
          vars: {l: [b, a, b]}"#;
    assert_eq!(Project::new().eval(tasks, "[k1, k2, k3, k4]"), json!(["3", true, "a b", "b a b"]));
}

#[test]
fn two_retries_are_three_runs() {
    let project = Project::new();
    let tasks = "- {shell: printf x >> runs, register: r, until: false, retries: 2, delay: 0, ignore_errors: true}";
    assert_eq!(project.eval(tasks, "[r.attempts, r is failed]"), json!([2, true]));
    assert_eq!(project.read("runs"), "xxx");
}

#[test]
fn command_has_no_shell() {
    let tasks = "
        - command: echo a   \"b  c\" | wc
          register: r";
    assert_eq!(Project::new().eval(tasks, "r.stdout"), json!("a b  c | wc"));
}

#[test]
fn modes_are_octal_and_a_mapping_is_copied_as_json() {
    let project = Project::new();
    let tasks = r#"
        - copy: {content: x, dest: octal, mode: 0640}
        - copy: {content: x, dest: decimal, mode: 416}
        - copy: {content: "{{ d }}", dest: text, mode: "640"}
          vars: {d: {b: 1, a: {x: true}}}"#;
    project.tasks(tasks).success();
    for file in ["octal", "decimal", "text"] {
        assert_eq!(project.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o640, "{file}");
    }
    assert_eq!(project.read("text"), r#"{"b": 1, "a": {"x": true}}"#);
}
