//! Rhai plugins.

use serde_json::json;

use crate::support::{Operator, Project, condition, eventually, plane};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/plugins/playbook.yml");

fn with_filter(script: &str) -> Project {
    let project = Project::new();
    project.write("filter_plugins/own.rhai", script);
    project
}

#[test]
fn the_sample_module_honours_check_mode_and_reports_its_change_once() {
    let namespace = plane().namespace();
    namespace.create("secrets", json!({"metadata": {"name": "login"}, "stringData": {"user": "ada"}}));
    let project = Project::in_namespace(&namespace);
    let variables = format!("secret=login secret_namespace={}", namespace.name);
    let recap = |flags: &[&str]| project.play(&[&[SAMPLE, "-e", &variables], flags].concat()).success().recap();
    assert_eq!(recap(&["--check"]), "ok=2 changed=1");
    assert_eq!(namespace.get("secrets", "login-copy"), None);
    assert_eq!(recap(&[]), "ok=2 changed=1");
    assert_eq!(namespace.get("secrets", "login-copy").unwrap()["data"], json!({"user": "YWRh"}));
    assert_eq!(recap(&[]), "ok=2");
}

#[test]
fn what_a_module_creates_under_the_operator_is_owned() {
    let namespace = plane().namespace();
    let apps = namespace.define("App");
    let project = Project::in_namespace(&namespace);
    project
        .write("watches.yaml", "- {group: $GROUP, version: v1, kind: App, role: app}")
        .write("roles/app/tasks/main.yml", "- make: {name: made}")
        .write(
            "roles/app/library/make.rhai",
            r#"fn run(args) { k8s(#{ kind: "ConfigMap", namespace: "$NAMESPACE", name: args.name }); }"#,
        );
    let _operator = Operator::start(&project, &[]);
    namespace.create_custom("App", "one", json!({}));
    eventually("it converges", || condition(&namespace.get(&apps, "one").unwrap(), "Converged")["status"] == "True");
    assert_eq!(namespace.get("configmaps", "made").unwrap()["metadata"]["ownerReferences"][0]["name"], "one");
}

#[test]
fn a_module_can_catch_a_failure_but_cannot_hide_a_change_or_read_a_file() {
    let namespace = plane().namespace();
    let project = Project::in_namespace(&namespace);
    let script = r#"
        fn run(args) {
            k8s(#{ kind: "ConfigMap", namespace: "$NAMESPACE", name: "made" });
            try { k8s(#{ src: "playbook.yml" }); } catch (error) { return #{ changed: false, error: error }; }
        }
    "#;
    project.write("library/sly.rhai", script);
    let seen = project.eval("- {sly: {}, register: sly}", "[sly.changed, sly.error]");
    assert_eq!(seen, json!([true, "a script may not give `src` to k8s"]));
}

#[test]
fn values_keep_their_types() {
    let project = with_filter("fn same(value) { value } fn kinds(list) { list.map(|item| type_of(item)) }");
    let seen = project.eval("", "[[none, true, 1, 1.5, 'é', [], {'b': 1, 'a': 2}] | same, [none, 1, 'a'] | kinds]");
    assert_eq!(seen, json!([[null, true, 1, 1.5, "é", [], {"a": 2, "b": 1}], ["()", "i64", "string"]]));
}

#[test]
fn a_filter_replaces_ours_and_private_functions_stay_hidden() {
    let project = with_filter(r#"fn upper(text) { mark(text) } private fn mark(text) { text + "!" }"#);
    assert_eq!(project.eval("", "['a' | upper, ['b'] | map('upper') | list]"), json!(["a!", ["b!"]]));
    project.tasks("- debug: {msg: \"{{ 'a' | mark }}\"}").failure("mark");
    project.tasks("- debug: {msg: \"{{ 'a' | upper(loud=true) }}\"}").failure("these arguments do not fit upper(text)");
}

#[test]
fn each_role_gets_its_own_plugin_of_a_shared_name() {
    let project = Project::new();
    for role in ["a", "b"] {
        project
            .write(&format!("roles/{role}/filter_plugins/who.rhai"), &format!(r#"fn who(input) {{ "{role}" }}"#))
            .write(&format!("roles/{role}/tasks/main.yml"), &format!("- set_fact: {{{role}: \"{{{{ 0 | who }}}}\"}}"));
    }
    assert_eq!(project.eval("- import_role: {name: a}\n- import_role: {name: b}", "[a, b]"), json!(["a", "b"]));
}

#[test]
fn text_from_outside_stays_data() {
    let project = with_filter(r#"fn braced(text) { "{" + "{ " + text + " }}" }"#);
    let tasks = r#"
        - {command: echo 6*7, register: said}
        - set_fact: {kept: "{{ said.stdout | braced }}"}
    "#;
    assert_eq!(project.eval(tasks, "kept"), "{{ 6*7 }}");
}

#[test]
fn errors_point_into_the_script() {
    let call = "- debug: {msg: \"{{ 1 | own }}\"}";
    with_filter("fn own(x) {\n  let = 1;\n}").tasks(call).failure("filter_plugins/own.rhai:2");
    with_filter("fn own(x) {\n\n  throw `no ${x}`;\n}").tasks(call).failure("no 1").says("filter_plugins/own.rhai:3");
    Project::new().write("library/own.rhai", "fn main() {}").tasks("- own:").failure("must define `fn run(args)`");
}

#[test]
fn a_runaway_script_meets_a_limit() {
    for (body, message) in [
        ("own(x)", "limit of 64 nested calls"),
        (r#"let s = "x"; loop { s += s; }"#, "limit of 16 MiB of text"),
        ("let a = []; a.pad(2000000, 0); a", "1000000 items"),
        ("let a = []; for i in 0..200 { a = [a]; } a", "nested more than 128 deep"),
        ("sleep(1000)", "may not sleep"),
        (r#"eval("1")"#, "eval"),
    ] {
        with_filter(&format!("fn own(x) {{ {body} }}")).tasks("- debug: {msg: \"{{ 1 | own }}\"}").failure(message);
    }
    let endless = with_filter("fn own(x) { let a = []; a.pad(500000, 0); loop { a.reverse(); } }");
    endless.env("UNDERSTUDY_PLUGIN_TIMEOUT", "1").tasks("- debug: {msg: \"{{ 1 | own }}\"}").failure("within 1 s");
}

#[test]
fn a_lookup_that_reads_itself_is_stopped() {
    let project = Project::new();
    project.write("lookup_plugins/own.rhai", r#"fn run(terms, options) { [variable("again")] }"#);
    project.tasks("- debug: {var: again}\n  vars: {again: \"{{ lookup('own') }}\"}").failure("more than 8 deep");
}

#[test]
fn a_lookup_waits_for_the_task_that_sets_its_variable() {
    let project = Project::new();
    project.write("lookup_plugins/own.rhai", r#"fn run(terms, options) { [variable(terms[0])?.stdout] }"#);
    let tasks = r#"
        - {shell: sleep 0.2; echo late, register: slow}
        - set_fact: {seen: "{{ lookup('own', 'slow') }}"}
    "#;
    assert_eq!(project.eval(tasks, "seen"), "late");
}
