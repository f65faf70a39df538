//! Runs that the operator starts of its own accord repeat no effect, and stop where they lead nowhere.

use serde_json::json;

use super::app::{App, WRITE_CONFIG, assert_mentions, rests_after};
use crate::support::eventually;

#[test]
fn no_run_follows_one_that_may_not_be_repeatable() {
    let object = "kind: ConfigMap, namespace: $NAMESPACE";
    for task in [
        "command: 'true'".to_owned(),
        "{command: 'true', changed_when: true}".to_owned(),
        "{uri: {url: 'http://127.0.0.1:1', method: POST, status_code: -1}}".to_owned(),
        format!("k8s: {{{object}, generate_name: note-}}"),
        format!("k8s: {{{object}, name: 'note-{{{{ 100000000 | random(start=1000) }}}}'}}"),
        format!("k8s: {{{object}, name: 'note-{{{{ ansible_date_time.epoch | default(now().year) }}}}'}}"),
        format!(
            "k8s_json_patch: {{{object}, name: list, patch: [{{op: add, path: /metadata/finalizers/-, value: a.b/c}}]}}"
        ),
        format!("{{k8s: {{{object}, name: again, state: '{{{{ item }}}}'}}, loop: [present, absent, present]}}"),
        "{shell: 'kubectl -n $NAMESPACE create job a --image=a', changed_when: 1 == 1}".to_owned(),
        "osdk_metric: {name: runs, description: Runs, counter: {increment: true}}".to_owned(),
    ] {
        let app = App::new(&format!("{WRITE_CONFIG}- {task}"), "");
        app.ns.create("configmaps", json!({"metadata": {"name": "list", "finalizers": ["a.b/first"]}}));
        let operator = app.launch(json!({}));
        assert_mentions(&app.until("Converged", "NotChecked"), &["Write the config"]);
        assert_eq!(app.condition("Converged")["status"], "Unknown", "{task}");
        assert_eq!(eventually("the run's record", || super::app::runs(&operator).pop())["resting"], true, "{task}");
    }
}

#[test]
fn a_run_that_is_safe_to_repeat_is_checked() {
    let patch = "k8s_json_patch: {kind: ConfigMap, name: one, namespace: $NAMESPACE, patch: [{op: add, path: /data/a, value: b}]}";
    for (task, fields) in
        [("{command: 'true', changed_when: false}", ""), (patch, ""), ("command: 'true'", "requeueOnChange: true")]
    {
        let app = App::new(&format!("{WRITE_CONFIG}- {task}"), fields);
        rests_after(&app.launch(json!({})), 2);
        app.until("Converged", "True");
    }
}

#[test]
fn creating_and_pruning_in_turn_is_stopped_and_named() {
    let tasks = "
        - stat: {path: made}
          register: marker
        - file: {path: made, state: \"{{ 'absent' if marker.stat.exists else 'touch' }}\"}
        - k8s: {kind: ConfigMap, name: one, namespace: $NAMESPACE}
          when: not marker.stat.exists
        ";
    let app = App::new(tasks, "prune: true");
    rests_after(&app.launch(json!({})), 10);
    assert_mentions(&app.until("Converged", "NotIdempotent"), &["Pruned ConfigMap"]);
}

#[test]
fn two_resources_that_fight_over_a_field_both_say_so() {
    let app = App::new(&WRITE_CONFIG.replace("{{ ansible_operator_meta.name }}", "shared"), "");
    app.ns.create("configmaps", json!({"metadata": {"name": "shared"}}));
    let _operator = app.launch(json!({"colour": "red"}));
    app.until("Converged", "True");
    app.ns.create_custom("App", "two", json!({"colour": "blue"}));
    for name in ["one", "two"] {
        let converged = || crate::support::condition(&app.ns.get(&app.resource, name).unwrap(), "Converged").clone();
        let contested = eventually("the fight is named", || Some(converged()).filter(|it| it["reason"] == "Contested"));
        assert_mentions(contested["message"].as_str().unwrap(), &["shared", "data.colour"]);
    }
}
