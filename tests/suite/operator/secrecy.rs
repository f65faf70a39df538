//! Secret values reach no log, status or Event, however verbose the operator is told to be.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::app::{App, assert_mentions, runs};
use crate::support::eventually;

const PASSWORD: &str = "tr0ub4dor\"&3";

/// Runs `tasks`, which must fail, beside a Secret `theirs`. Returns the failure's message.
fn failure_of(tasks: &str) -> String {
    let app = App::new(tasks, "").env("ANSIBLE_DEBUG_LOGS", "true").env("PASSWORD", PASSWORD).env("PHRASE", PASSWORD);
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
        - set_fact: {phrase: '{{ found.resources[0].data.password | b64decode }}'}
        - name: Log in with {{ phrase }}
          command: echo {{ phrase | quote }}
        - debug: {var: found}
        - fail: {msg: 'refused {{ phrase }}, {{ phrase | b64encode }}, {{ [phrase] | to_json }}'}
        ",
    );
    assert_mentions(&message, &[r#"refused ********, ********, ["********"]"#]);
}

#[test]
fn a_value_is_masked_even_before_it_goes_into_a_secret() {
    failure_of(
        "
        - debug: {msg: \"about to store {{ lookup('env', 'PHRASE') }}\"}
        - k8s:
            definition:
              apiVersion: v1
              kind: Secret
              metadata: {name: Not_Valid, namespace: $NAMESPACE}
              stringData: {password: \"{{ lookup('env', 'PHRASE') }}\"}
        ",
    );
}

#[test]
fn under_no_log_a_failure_still_has_its_task_and_place() {
    let message = failure_of("- name: Log in\n  shell: echo \"$PASSWORD\" >&2; exit 3\n  no_log: true");
    assert_mentions(&message, &["Log in", "roles/app/tasks/main.yml:1"]);
}

#[test]
fn whatever_a_template_makes_of_a_value_is_masked() {
    let derived = [
        "upper",
        "reverse",
        "quote",
        "tojson",
        "b64encode | lower",
        "replace('0', 'o')",
        "regex_replace('.3$', '')",
        "urlencode | upper",
        "split('\"') | first",
        "hash('sha1')",
    ];
    let shown: String = derived.iter().map(|filters| format!("<{{{{ phrase | {filters} }}}}> ")).collect();
    let message = failure_of(&format!(
        "
        - k8s_info: {{kind: Secret, namespace: $NAMESPACE}}
          register: found
        - set_fact: {{phrase: '{{{{ found.resources[0].data.password | b64decode }}}}'}}
        - fail:
            msg: >-
              {shown}<{{{{ phrase[1:] }}}}> <{{{{ phrase.title() }}}}> {{{{ ('login as ' ~ phrase) | upper }}}}
        "
    ));
    let left: String = message.split_once("failed: ").unwrap().1.chars().filter(|c| c.is_alphanumeric()).collect();
    assert_eq!(left, "LOGINAS", "{message}");
}

#[test]
fn what_an_earlier_process_stored_is_masked_by_a_run_that_never_touches_it() {
    let tasks = "
        - k8s: {kind: Secret, name: login, namespace: $NAMESPACE, definition: {stringData: {a: '{{ phrase }}'}}}
          when: not broken
        - {fail: {msg: 'refused {{ phrase }}'}, when: broken}
        ";
    let app = App::new(tasks, "");
    super::app::rests_after(&app.launch(json!({"phrase": "tr0ub4dor", "broken": false})), 2);
    app.patch(json!({"spec": {"broken": true}}));
    let operator = app.start(&[]);
    assert_mentions(&app.until("Failure", "True"), &["refused ********"]);
    assert!(!operator.log().contains("tr0ub4dor"));
}

#[test]
fn a_parse_error_quotes_no_source_text() {
    for start in ["!", "*", "!!"] {
        let message = failure_of(&format!("- debug: {{msg: \"{{{{ ('a: {start}tr0ub' ~ '4dor') | from_yaml }}}}\"}}"));
        assert_mentions(&message, &["line 1", "must be quoted"]);
    }
}

#[test]
fn a_config_map_is_no_secret_whatever_it_is_called() {
    let tasks = "
        - command: kubectl -n $NAMESPACE create configmap secrets-config --from-literal=mode=production
        - command: kubectl -n $NAMESPACE get configmap secrets-config -o json
        - fail: {msg: production}
        ";
    let app = App::new(tasks, "");
    let operator = app.launch(json!({}));
    let first = eventually("a run", || runs(&operator).into_iter().next());
    assert_mentions(first["error"].as_str().unwrap(), &["failed: production"]);
}

#[test]
fn a_variable_that_is_named_like_a_credential_is_masked() {
    failure_of("- fail: {msg: \"{{ lookup('env', 'PASSWORD') }}\"}");
    failure_of("- {fail: {msg: '{{ admin_password }}'}, vars: {admin_password: \"{{ 'tr0ub' ~ '4dor' }}\"}}");
}
