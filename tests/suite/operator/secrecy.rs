//! Secret values reach no log, status or Event, however verbose the operator is told to be.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::app::{App, assert_mentions, runs};
use crate::support::eventually;

const PASSWORD: &str = "tr0ub4dor\"&3";

/// Runs `tasks`, which must fail, beside a Secret `theirs`. Returns the failure's message.
fn failure_of(tasks: &str) -> String {
    let app = App::new(tasks, "").env("ANSIBLE_DEBUG_LOGS", "true").env("PASSWORD", PASSWORD);
    app.ns.create("secrets", json!({"metadata": {"name": "theirs"}, "stringData": {"password": PASSWORD}}));
    app.create(json!({}));
    let operator = app.start(&["--ansible-verbosity=7", "--zap-log-level=9"]);
    let message = app.until("Failure", "True");
    let event = eventually("an Event", || app.ns.list("events").pop());
    eventually("the run's record", || runs(&operator).pop());

    let log = operator.log();
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{log}");
    let everything = format!("{log}{}{event}", app.get().unwrap());
    for telltale in ["tr0ub4dor", &BASE64_STANDARD.encode(PASSWORD)] {
        assert!(!everything.contains(telltale), "{everything}");
    }
    message
}

#[test]
fn a_value_read_from_a_secret_is_masked_in_every_spelling() {
    let message = failure_of(
        "
        - k8s_info: {kind: Secret, name: theirs, namespace: $NAMESPACE}
          register: found
        - set_fact: {password: '{{ found.resources[0].data.password | b64decode }}'}
        - name: Log in with {{ password }}
          command: echo {{ password | quote }}
        - debug: {var: found}
        - fail: {msg: 'refused {{ password }}, {{ password | b64encode }}, {{ [password] | to_json }}'}
        ",
    );
    assert_mentions(&message, &[r#"refused ********, ********, ["********"]"#]);
}

#[test]
fn a_value_is_masked_even_before_it_goes_into_a_secret() {
    failure_of(
        "
        - debug: {msg: \"about to store {{ lookup('env', 'PASSWORD') }}\"}
        - k8s:
            definition:
              apiVersion: v1
              kind: Secret
              metadata: {name: Not_Valid, namespace: $NAMESPACE}
              stringData: {password: \"{{ lookup('env', 'PASSWORD') }}\"}
        ",
    );
}

#[test]
fn under_no_log_a_failure_still_has_its_task_and_place() {
    let message = failure_of("- name: Log in\n  shell: echo \"$PASSWORD\" >&2; exit 3\n  no_log: true");
    assert_mentions(&message, &["Log in", "roles/app/tasks/main.yml:1"]);
}
