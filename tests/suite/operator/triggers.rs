//! What starts a run, and what does not.

use serde_json::json;

use super::app::{App, WAIT_FOR_GO, WRITE_CONFIG, assert_mentions, records, rests_after, runs};
use crate::support::{condition, eventually};

const PERIOD: &str = "ansible.sdk.operatorframework.io/reconcile-period";

#[test]
fn each_run_names_its_trigger_and_our_own_writes_are_none() {
    let app = App::new(WRITE_CONFIG, "finalizer: {name: $GROUP/end, vars: {a: b}}");
    let mut operator = app.start(&[]);
    operator.wait_for("Watch started");
    app.create(json!({}));
    rests_after(&operator, 2);
    app.patch(json!({"metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}}}));
    app.patch(json!({"spec": {"unused": 1}}));
    rests_after(&operator, 3);
    app.ns.delete("configmaps", "one");
    let (settle, drift) = ("the last run changed something", format!("ConfigMap {}/one changed", app.ns.name));
    assert_eq!(rests_after(&operator, 5), ["created", settle, "spec edited", &drift, settle]);
}

#[test]
fn the_period_comes_from_the_annotation_then_the_watch_then_the_flag() {
    for (fields, annotation, expected) in [
        ("reconcilePeriod: 0s", None, "rest until an event, or for 3h"),
        ("reconcilePeriod: 2h", None, "rest until an event, or for 2h"),
        ("reconcilePeriod: 2h", Some("1h"), "rest until an event, or for 1h"),
        ("reconcilePeriod: 2h", Some("0s"), "rest until an event"),
    ] {
        let app = App::new("[]", fields);
        app.create(json!({}));
        app.patch(json!({"metadata": {"annotations": {PERIOD: annotation}}}));
        let operator = app.start(&["--reconcile-period=3h"]);
        assert_eq!(eventually("a run", || runs(&operator).pop())["next"], expected);
    }
}

#[test]
fn a_bad_period_annotation_stalls_but_does_not_block_deletion() {
    let app = App::new("[]", "watchAnnotationsChanges: true, finalizer: {name: $GROUP/end, vars: {a: b}}");
    let _operator = app.launch(json!({}));
    app.until("Ready", "True");
    app.patch(json!({"metadata": {"annotations": {PERIOD: "soon"}}}));
    assert_mentions(&app.until("Stalled", "True"), &["Unable to parse reconcile period annotation", "soon"]);
    app.delete();
    eventually("the resource goes", || app.get().is_none());
}

#[test]
fn a_selector_follows_labels_as_they_come_and_go() {
    let app = App::new("[]", "selector: {matchLabels: {team: a}}, finalizer: {name: $GROUP/end, vars: {a: b}}");
    let mut operator = app.launch(json!({}));
    operator.wait_for("Watch started");
    rests_after(&operator, 0);
    app.patch(json!({"metadata": {"labels": {"team": "a"}}}));
    rests_after(&operator, 1);
    app.patch(json!({"metadata": {"labels": {"team": "b"}}, "spec": {"unused": 1}}));
    rests_after(&operator, 1);
    app.delete();
    eventually("the resource goes", || app.get().is_none());
}

#[test]
fn a_role_that_keeps_editing_its_own_resource_is_damped() {
    let tasks = "
        - k8s:
            definition:
              apiVersion: $GROUP/v1
              kind: App
              metadata: {name: one, namespace: $NAMESPACE}
              spec: {count: 'x{{ 1000000000 | random }}'}
        ";
    let app = App::new(tasks, "");
    rests_after(&app.launch(json!({"count": "x"})), 3);
}

#[test]
fn an_object_that_is_only_read_is_followed_when_asked() {
    let app = App::new("- k8s_info: {kind: Secret, name: theirs, namespace: $NAMESPACE}", "followReads: true");
    let operator = app.launch(json!({}));
    rests_after(&operator, 1);
    for name in ["unrelated", "theirs"] {
        app.ns.create("secrets", json!({"metadata": {"name": name}}));
    }
    assert_eq!(rests_after(&operator, 2)[1], format!("Secret {}/theirs changed", app.ns.name));
}

#[test]
fn a_waiting_run_holds_no_worker_but_counts_as_active() {
    let app = App::new(WAIT_FOR_GO, "");
    app.create(json!({}));
    let operator = app.start(&["--max-concurrent-reconciles=1"]);
    app.until("Running", "True");
    app.ns.create_custom("App", "two", json!({"waits": false}));
    eventually("the second is ready", || {
        condition(&app.ns.get(&app.resource, "two").unwrap(), "Ready")["status"] == "True"
    });
    eventually("only the first is active", || operator.metric("controller_runtime_active_workers", &[]) == 1.0);
}

#[test]
fn a_watch_waits_for_rights_and_starts_when_they_come() {
    let app = App::new("[]", "");
    let kubeconfig = app.ns.kubeconfig_for(json!([]));
    let app = app.env("KUBECONFIG", kubeconfig);
    let operator = app.launch(json!({}));
    let record = eventually("the watch waits", || records(&operator, "Watch is waiting").pop());
    assert_mentions(record["cause"].as_str().unwrap(), &["rights", "forbidden"]);

    let roles = "rbac.authorization.k8s.io/v1/roles";
    let rules = json!([
        {"apiGroups": [app.ns.group], "resources": ["apps"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": [app.ns.group], "resources": ["apps/status"], "verbs": ["update"]},
    ]);
    app.ns.patch(roles, app.ns.list(roles)[0]["metadata"]["name"].as_str().unwrap(), json!({"rules": rules}));
    app.until("Ready", "True");
}
