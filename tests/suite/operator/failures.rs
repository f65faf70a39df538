//! Five ways in which Ansible operators are known to fail. Each test is named for the failure that it rules out.

use serde_json::json;

use super::app::{A_WHILE, App, WAIT_FOR_GO, WRITE_CONFIG, assert_mentions, records, rests_after};
use crate::support::{condition, eventually, throughout};

const RUN_BACKUP_JOB: &str = "
    - name: Back up
      k8s:
        hold: '{{ held | default(false) }}'
        definition:
          apiVersion: batch/v1
          kind: Job
          metadata: {name: backup, namespace: $NAMESPACE}
          spec:
            backoffLimit: 50
            template: {spec: {restartPolicy: Never, containers: [{name: dump, image: example.invalid/dump}]}}
    ";

#[test]
fn a_finished_backup_does_not_stay_running() {
    let app = App::new(WAIT_FOR_GO, "");
    let _operator = app.launch(json!({}));
    app.until("Running", "True");
    app.until("Reconciling", "True");
    app.signal_go();
    app.until("Ready", "True");
    let running = app.condition("Running");
    assert_eq!((&running["status"], &running["reason"]), (&json!("False"), &json!("Successful")));
    assert!(app.condition("Reconciling").is_null());
}

#[test]
fn a_missing_crd_takes_down_neither_probes_nor_other_controllers() {
    let app = App::new(WRITE_CONFIG, "");
    let watch = |kind| format!("- {{group: $GROUP, version: v1, kind: {kind}, role: app}}\n");
    app.project.write("watches.yaml", &["Late", "App"].map(watch).concat());
    let operator = app.launch(json!({}));
    let waiting = || operator.metric("understudy_watch_waiting", &["Kind=Late", r#"cause="crd""#]);
    app.until("Ready", "True");
    eventually("the metric shows the wait", || waiting() == 1.0);
    assert_mentions(&records(&operator, "Watch is waiting")[0].to_string(), &["Kind=Late", "CRD"]);

    let late = app.ns.define("Late");
    app.ns.create_custom("Late", "late", json!({}));
    eventually("the late watch works", || condition(&app.ns.get(&late, "late").unwrap(), "Ready")["status"] == "True");
    assert_eq!(waiting(), 0.0);

    app.ns.plane.delete(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/lates.{}", app.ns.group));
    eventually("the watch waits again", || waiting() == 1.0);
    assert_eq!((operator.probe("/healthz"), operator.probe("/readyz")), (Some(200), Some(200)));
}

#[test]
fn deleting_a_database_during_its_backup_strands_no_job() {
    for while_down in [false, true] {
        let app = App::new(&format!("{RUN_BACKUP_JOB}{WAIT_FOR_GO}"), "");
        let job = || app.ns.get("batch/v1/jobs", "backup");
        let mut operator = Some(app.launch(json!({"held": true})));
        eventually("the Job exists", job);
        app.ns.delete("batch/v1/jobs", "backup");
        throughout("the Job is held", A_WHILE, || job().is_some());

        operator.take_if(|_| while_down);
        app.delete();
        operator.get_or_insert_with(|| app.start(&[]));
        eventually("the Job goes", || job().is_none());
    }
}

#[test]
fn a_resource_is_not_ready_while_its_job_has_no_completions() {
    let app = App::new(RUN_BACKUP_JOB, "");
    let end_pod = |status| {
        let pod =
            eventually("a Pod", || app.ns.list("pods").into_iter().find(|pod| pod["status"]["phase"] == "Pending"));
        app.ns.patch(
            "pods",
            &format!("{}/status", pod["metadata"]["name"].as_str().unwrap()),
            json!({"status": status}),
        );
    };
    let operator = app.launch(json!({}));
    app.until("Converged", "True");
    end_pod(json!({"phase": "Failed", "reason": "Evicted"}));
    eventually("the Pod's reason shows", || app.until("Ready", "False").contains("Evicted"));
    assert_mentions(&app.until("Reconciling", "True"), &["Job", "backup", "0 of 1 completions"]);

    end_pod(json!({"phase": "Succeeded"}));
    app.until("Ready", "True");
    rests_after(&operator, 2);
}

#[test]
fn a_new_certificate_on_each_run_does_not_loop_in_silence() {
    let tasks = "
        - name: Issue a certificate
          k8s:
            definition:
              apiVersion: v1
              kind: Secret
              metadata: {name: tls, namespace: $NAMESPACE}
              stringData: {tls.crt: \"{{ lookup('password', '/dev/null') }}\"}
        ";
    let app = App::new(tasks, "");
    let operator = app.launch(json!({}));
    let named = ["Issue a certificate", "roles/app/tasks/main.yml:1", "Secret", "/tls", "tls.crt"];
    assert_mentions(&app.until("Converged", "NotIdempotent"), &named);
    rests_after(&operator, 3);
    let event = eventually("an Event", || app.ns.list("events").into_iter().find(|it| it["reason"] == "NotIdempotent"));
    assert_eq!((&event["type"], &event["involvedObject"]["name"]), (&json!("Warning"), &json!("one")));
}
