//! What status says, and how seldom it is written.

use serde_json::{Value, json};

use super::app::{App, WAIT_FOR_GO, WRITE_CONFIG, assert_mentions, rests_after, runs};
use crate::support::{Operator, eventually};

fn status_writes(app: &App) -> usize {
    app.ns.writes().iter().filter(|write| write.resource == "apps/status").count()
}

fn assert_repeats_write_nothing(app: &App, operator: &Operator) {
    eventually("three runs", || runs(operator).len() >= 3);
    let (writes, seen) = (status_writes(app), runs(operator).len());
    eventually("three more", || runs(operator).len() >= seen + 3);
    assert_eq!(status_writes(app), writes);
}

fn with_condition_schema(schema: Value) -> App {
    App::with_crd(WRITE_CONFIG, "reconcilePeriod: 100ms", |version| {
        version["schema"]["openAPIV3Schema"]["properties"]["status"] =
            json!({"type": "object", "properties": {"conditions": {"type": "array", "items": schema}}});
    })
}

#[test]
fn a_new_generation_is_not_successful_until_it_has_run() {
    let app = App::new(WAIT_FOR_GO, "");
    let _operator = app.launch(json!({"waits": false}));
    app.until("Successful", "True");
    app.patch(json!({"spec": {"waits": true}}));
    app.until("Successful", "False");
    assert_eq!(app.condition("Ready")["status"], "False");
    app.signal_go();
    app.until("Successful", "True");
    let status = &app.get().unwrap()["status"];
    assert!(
        status["conditions"].as_array().unwrap().iter().chain([status]).all(|it| it["observedGeneration"] == 2),
        "{status}"
    );
}

#[test]
fn a_failure_is_named_once_however_often_it_is_retried() {
    let app = App::new("- name: Check the disk\n  fail: {msg: it is full}", "");
    let operator = app.launch(json!({}));
    assert_eq!(
        app.until("Failure", "True"),
        r#"Task "Check the disk" (roles/app/tasks/main.yml:1) failed: it is full"#
    );
    eventually("retries", || runs(&operator).len() >= 3);
    assert_eq!((&app.condition("Running")["reason"], status_writes(&app)), (&json!("Failed"), 2));
    assert_eq!(eventually("an Event", || Some(app.ns.list("events")).filter(|events| !events.is_empty())).len(), 1);
}

#[test]
fn a_schema_that_prunes_our_fields_causes_no_write_loop() {
    let text = json!({"type": "string"});
    let app = with_condition_schema(json!({"type": "object", "properties": {"type": text, "status": text}}));
    let operator = app.launch(json!({}));
    app.until("Converged", "True");
    assert_repeats_write_nothing(&app, &operator);
}

#[test]
fn a_schema_that_rejects_our_fields_gets_what_it_allows() {
    for (field, rule, granted) in [
        ("reason", json!({"type": "string", "minLength": 1}), "Ready"),
        ("type", json!({"type": "string", "enum": ["Running", "Successful", "Failure"]}), "Successful"),
    ] {
        let schema =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {field: rule}});
        let app = with_condition_schema(schema);
        let operator = app.launch(json!({}));
        app.until(granted, "True");
        assert_repeats_write_nothing(&app, &operator);
    }
}

#[test]
fn a_crd_without_a_status_subresource_still_runs() {
    let app = App::with_crd(WRITE_CONFIG, "reconcilePeriod: 100ms", |version| version["subresources"] = json!({}));
    let operator = app.launch(json!({}));
    assert_repeats_write_nothing(&app, &operator);
    assert_eq!(app.config()["colour"], "red");
    assert_mentions(&operator.log(), &["takes no status"]);
}

#[test]
fn a_condition_that_the_role_sets_is_the_roles() {
    let tasks = "
        - k8s_status:
            api_version: $GROUP/v1
            kind: App
            name: one
            namespace: $NAMESPACE
            conditions: [{type: Ready, status: 'False', lastHeartbeatTime: '2020-01-01T00:00:00+02:00'}]
        ";
    let app = App::new(tasks, "reconcilePeriod: 100ms");
    assert_repeats_write_nothing(&app, &app.launch(json!({})));
    assert_eq!(
        app.condition("Ready"),
        json!({"type": "Ready", "status": "False", "lastHeartbeatTime": "2020-01-01T00:00:00+02:00"})
    );
}

#[test]
fn a_pod_that_has_long_failed_to_pull_its_image_stalls_the_resource() {
    let tasks = "
        - k8s:
            definition:
              apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web, namespace: $NAMESPACE}
              spec:
                selector: {matchLabels: {app: web}}
                template:
                  metadata: {labels: {app: web}}
                  spec: {containers: [{name: web, image: example.invalid/web}]}
        ";
    let app = App::new(tasks, "");
    let operator = app.launch(json!({}));
    let pod = eventually("a Pod", || app.ns.list("pods").pop());
    let set_status = |status: Value| {
        app.ns.patch(
            "pods",
            &format!("{}/status", pod["metadata"]["name"].as_str().unwrap()),
            json!({"status": status}),
        );
    };
    let waiting = json!({"name": "web", "image": "web", "state": {"waiting": {"reason": "ImagePullBackOff"}}});
    set_status(json!({"startTime": "2001-01-01T00:00:00Z", "containerStatuses": [waiting]}));
    assert_mentions(&app.until("Stalled", "True"), &["Deployment", "/web", "ImagePullBackOff"]);
    set_status(
        json!({"phase": "Running", "containerStatuses": null, "conditions": [{"type": "Ready", "status": "True"}]}),
    );
    app.until("Ready", "True");
    rests_after(&operator, 2);
}
