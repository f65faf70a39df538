//! `Ready` covers the whole inventory, also after a restart, and waits for nothing that is as it should be.

use serde_json::{Value, json};

use super::app::{App, assert_mentions, rests_after};
use crate::support::{Plane, eventually};

const JOBS: &str = "batch/v1/jobs";
const START_JOB: &str = "
    - k8s:
        namespace: $NAMESPACE
        definition:
          apiVersion: batch/v1
          kind: Job
          metadata: {name: migrate}
          spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
      when: \"lookup('env', 'START') and start\"
    ";

fn fail_job(app: &App) {
    let condition = |kind| json!({"type": kind, "status": "True", "reason": "BackoffLimitExceeded"});
    let status =
        json!({"startTime": "2001-01-01T00:00:00Z", "conditions": [condition("FailureTarget"), condition("Failed")]});
    app.ns.patch(JOBS, "migrate/status", json!({"status": status}));
}

#[test]
fn a_job_that_no_later_run_touches_counts_until_the_spec_moves_on() {
    let app = App::on(&Plane::private(), START_JOB, "", |_| {}).env("START", "yes");
    rests_after(&app.launch(json!({"start": true})), 2);
    let version = || app.get().unwrap()["metadata"]["resourceVersion"].clone();
    assert_mentions(&app.until("Ready", "ObjectProgressing"), &["migrate"]);

    let (before, app) = (version(), app.env("START", ""));
    let operator = app.start(&[]);
    rests_after(&operator, 1);
    assert_eq!(app.get().unwrap()["metadata"]["resourceVersion"], before, "the restart wrote a status");
    fail_job(&app);
    assert_mentions(&app.until("Stalled", "True"), &["migrate", "BackoffLimitExceeded"]);
    app.patch(json!({"spec": {"start": false}}));
    app.until("Ready", "True");
}

#[test]
fn an_image_that_cannot_be_pulled_stalls_only_once_that_has_lasted() {
    let tasks =
        "- k8s: {kind: Pod, name: web, namespace: $NAMESPACE, definition: {spec: {containers: [{name: a, image: a}]}}}";
    let app = App::new(tasks, "");
    let _operator = app.launch(json!({}));
    eventually("the Pod", || app.ns.get("pods", "web"));
    let stuck_for = |seconds: i64| -> Value {
        let since = format!("{:.0}", jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds));
        let container = json!({"name": "a", "image": "a", "imageID": "", "ready": false, "restartCount": 0, "state": {"waiting": {"reason": "ErrImagePull"}}});
        json!({"status": {"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": since}], "containerStatuses": [container]}})
    };
    app.ns.patch("pods", "web/status", stuck_for(0));
    eventually("the cause is named", || app.until("Reconciling", "True").contains("ErrImagePull"));
    // No event comes when the five minutes are over.
    app.ns.patch("pods", "web/status", stuck_for(297));
    assert_mentions(&app.until("Stalled", "True"), &["ErrImagePull"]);
}

#[test]
fn a_declared_object_that_no_run_will_repair_is_missed() {
    let app = App::new(super::app::WRITE_CONFIG, "");
    let theirs = json!({"metadata": {"name": "one"}});
    app.ns.create("configmaps", theirs.clone());
    let operator = app.launch(json!({}));
    rests_after(&operator, 2);
    app.ns.delete("configmaps", "one");
    assert_mentions(&app.until("Ready", "False"), &["ConfigMap", "does not exist"]);
    app.ns.create("configmaps", theirs);
    app.until("Ready", "True");
}
