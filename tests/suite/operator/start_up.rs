//! `watches.yaml`, flags and the environment.

use serde_json::{Value, json};

use super::app::{App, WRITE_CONFIG, assert_mentions, records};
use crate::support::{Project, eventually};

fn project_with(watches: &str) -> Project {
    let project = Project::new();
    project.write("roles/app/tasks/main.yml", "[]").write("watches.yaml", watches);
    project
}

#[test]
fn a_wrong_watches_file_stops_start_up_with_line_and_cause() {
    let cases = [
        ("role: ap", "the role `ap` was not found", "did you mean `app`?"),
        ("rol: app", "needs a `role` or a `playbook`", "did you mean `role`?"),
        ("playbook: site.yml", "the playbook `site.yml` was not found", "looked for"),
        ("reconcilePeriod: 5\n  role: app", "`5` is not a duration", "90s"),
        ("manageStatus: maybe\n  role: app", "`manageStatus` must be true or false", "`maybe`"),
        ("vars: [a]\n  role: app", "`vars` must be a mapping", "a list"),
        ("strategy: grahp\n  role: app", "must be one of linear, graph", "did you mean `graph`?"),
        ("finalizer: {name: a/b}\n  role: app", "a finalizer needs", "`vars`"),
        ("selector: {matchExpressions: [{key: a, operator: In}]}\n  role: app", "`selector`", "needs values"),
        ("group: ${UNSET}\n  role: app", "cannot be a group", "not set"),
        ("role: app: b", "mapping values are not allowed", ""),
    ];
    for (fields, cause, help) in cases {
        let project = project_with(&format!("- version: v1\n  kind: App\n  {fields}\n"));
        project.run(&["run"]).failure(cause).says(help).says("watches.yaml:3");
    }
    let twice = project_with(&"- {version: v1, kind: App, role: app}\n".repeat(2));
    twice.run(&["run"]).failure("watched twice").says("watches.yaml:2").says("first at watches.yaml:1");
    Project::new().run(&["run"]).failure("cannot read ./watches.yaml");
}

#[test]
fn wrong_flags_are_refused() {
    let cases: [(&[&str], &str); 10] = [
        (&["--metrics-require-rbac"], "needs --metrics-secure"),
        (&["--metrics-addr=:1", "--metrics-bind-address=:2"], "cannot be used with"),
        (&["--leader-elect"], "needs --leader-election-id"),
        (&["--leader-elect", "--leader-elect-lease-duration=5s"], "shorter than"),
        (&["--shards=4"], "--shards needs --leader-election-id"),
        (&["--shards=0"], "1..=256"),
        (&["--webhook-service=a/Hook"], "lower-case"),
        (&["--webhook-service=a/hook:0"], "1 to 65535"),
        (&["--reconcile-period", "1d"], "not a duration"),
        (&["--ansible-args", "--no-such-flag"], "--no-such-flag"),
    ];
    for (flags, cause) in cases {
        project_with("[]").run(&[&["run"], flags].concat()).failure(cause);
    }
}

#[test]
fn a_file_as_people_save_it_loads() {
    let app = App::new(WRITE_CONFIG, "").env("SHADE", "teal");
    let watches = format!(
        "\u{feff}---\r\n# A comment\r\n- Group: {}\r\n  VERSION: v1\r\n  kind: App\r\n  role: /opt/ansible/roles/app\r\n  \
         manageStatus: Yes\r\n  selector:\r\n  prun: on\r\n  vars: {{colour: '${{SHADE}} $SHADE $unset'}}\r\n",
        app.ns.group
    );
    app.project.write_bytes("watches.yaml", watches);
    let operator = app.launch(json!({}));
    app.until("Ready", "True");
    assert_eq!(app.config()["colour"], "teal teal $unset");
    assert_mentions(&operator.log(), &["watches.yaml:9: `prun` is no field", "did you mean `prune`?"]);
}

fn variables_seen(expression: &str, fields: &str, flags: &[&str], spec: Value) -> Value {
    let app = App::new(&format!("- debug:\n    msg: \"{{{{ {expression} }}}}\""), fields);
    app.create(spec);
    let operator = app.start(flags);
    let record = eventually("the task's record", || {
        records(&operator, "Task finished").into_iter().find(|it| it["action"] == "debug")
    });
    serde_json::from_str(record["message"].as_str().unwrap()).unwrap()
}

#[test]
fn variables_rank_as_upstream_ranks_them() {
    let spec = json!({"fromSpec": {"innerKey": 1}, "a": "spec", "b": "spec", "sameName": 1, "same_name": 2, "": 0});
    let flags = ["--ansible-args=-e b=args", "--ansible-args", "'-e b=args -e c=args'"];
    let seen = variables_seen("[from_spec, a, b, c, whole, same_name]", "vars: {a: watch, whole: 1.0}", &flags, spec);
    assert_eq!(seen, json!([{"inner_key": 1}, "watch", "spec", "args", 1, 2]));
}

#[test]
fn a_spec_is_data_unless_the_watch_says_otherwise() {
    let spec = || json!({"text": "a {{ 6 * 7 }}", "ansibleShellExecutable": "/bin/false"});
    let expression = "[text, ansible_shell_executable is defined]";
    assert_eq!(variables_seen(expression, "", &[], spec()), json!(["a {{ 6 * 7 }}", false]));
    assert_eq!(variables_seen(expression, "markUnsafe: false", &[], spec()), json!(["a 42", false]));
}

#[test]
fn a_role_that_does_not_load_fails_only_its_own_resources() {
    let app = App::new("- name: Misspelt\n  debgu: {}", "");
    app.project.write("roles/fine/tasks/main.yml", WRITE_CONFIG).write(
        "watches.yaml",
        "
        - {group: $GROUP, version: v1, kind: App, role: app, finalizer: {name: $GROUP/end, vars: {a: b}}}
        - {group: $GROUP, version: v1, kind: Other, role: fine}
        ",
    );
    app.ns.define("Other");
    app.ns.create_custom("Other", "one", json!({}));
    let _operator = app.launch(json!({}));
    assert_mentions(&app.until("Stalled", "True"), &["debgu", "roles/app/tasks/main.yml:"]);
    assert!(app.get().unwrap()["metadata"]["finalizers"].is_null(), "nothing ran, so nothing is to be undone");
    eventually("the other kind works", || app.config()["colour"] == "red");
}

#[test]
fn a_kind_can_have_its_own_number_of_workers() {
    let app = App::new("[]", "");
    let variable = format!("MAX_CONCURRENT_RECONCILES_APP_{}", app.ns.group.to_uppercase().replace('.', "_"));
    let workers = |app: &App| {
        app.start(&["--max-concurrent-reconciles=3"]).metric("controller_runtime_max_concurrent_reconciles", &[])
    };
    let app = app.env(&variable, "7");
    assert_eq!(workers(&app), 7.0);
    assert_eq!(workers(&app.env(&variable, "0")), 3.0);
}

#[test]
fn a_playbook_runs_in_its_own_folder() {
    let app = App::new(WRITE_CONFIG, "playbook: playbooks/app.yml");
    app.project
        .write("playbooks/shade.yml", "colour: plum")
        .write("playbooks/app.yml", "- {hosts: localhost, pre_tasks: [{include_vars: shade.yml}], roles: [app]}");
    let _operator = app.launch(json!({}));
    eventually("the role has the playbook's variable", || app.config()["colour"] == "plum");
}

#[test]
fn an_empty_watches_file_is_valid_but_warned_of() {
    let app = App::new("[]", "");
    app.project.write("watches.yaml", "---\n# nothing yet\n");
    assert_mentions(&app.start(&[]).log(), &["has no watches"]);
}
