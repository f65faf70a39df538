//! How runs and the process end: finalizers, time limits, signals and the lease.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::app::{App, WAIT_FOR_GO, assert_mentions, records, rests_after, runs};
use crate::support::eventually;

#[test]
fn requeue_after_in_a_finalizer_means_not_done_yet() {
    let tasks = "
        - k8s_info: {kind: ConfigMap, name: go, namespace: $NAMESPACE}
          register: signal
        - requeue_after: {time: 1s}
          when: leaving is defined and not signal.resources
        ";
    let app = App::new(tasks, "finalizer: {name: $GROUP/end, vars: {leaving: true}}");
    let operator = app.launch(json!({}));
    app.until("Ready", "True");
    app.delete();
    eventually("the finalizer has run twice", || runs(&operator).len() >= 3);
    app.until("Ready", "BeingDeleted");
    app.signal_go();
    eventually("the resource goes", || app.get().is_none());
}

#[test]
fn a_finalizer_that_does_not_load_is_never_lifted() {
    let app = App::new("[]", "finalizer: {name: $GROUP/end, role: farewell}");
    app.project.write("roles/farewell/tasks/main.yml", "- debug: msg: x");
    let operator = app.launch(json!({}));
    app.until("Ready", "True");
    app.delete();
    eventually("retries", || runs(&operator).len() >= 3);
    assert_mentions(&app.until("Stalled", "True"), &["roles/farewell/tasks/main.yml:1"]);
}

#[test]
fn a_run_past_its_timeout_fails_and_its_child_is_ended() {
    let tasks = "
        - {name: Begin, debug: {msg: now}}
        - shell: test -e ~/pid || echo $$ > ~/pid; exec sleep 600
        ";
    let app = App::new(tasks, "timeout: 3s");
    let _operator = app.launch(json!({}));
    assert_mentions(&app.until("Failure", "True"), &["timeout of 3s"]);
    let pid =
        eventually("the child has run", || std::fs::read_to_string(app.project.path("pid")).ok()?.trim().parse().ok());
    eventually("the child is gone", || kill(Pid::from_raw(pid), None).is_err());
}

#[test]
fn nothing_stays_of_a_deleted_resource() {
    let app = App::new(&format!("\n    - shell: echo x > left-behind{WAIT_FOR_GO}"), "");
    let scratch = app.project.path("scratch");
    std::fs::create_dir(&scratch).unwrap();
    let app = app.env("TMPDIR", &scratch);
    let files = || walkdir::WalkDir::new(&scratch).into_iter().flatten().filter(|it| it.file_type().is_file()).count();
    let operator = app.launch(json!({}));
    eventually("the role has left a file", || files() > 0);
    assert!(operator.metric("resource_created_at_seconds", &[r#"name="one""#]) > 0.0);
    app.delete();
    eventually("the file and the series go", || files() == 0 && !operator.metrics().contains(r#"name="one""#));
    assert_mentions(runs(&operator)[0]["error"].as_str().unwrap(), &["its resource is gone"]);
}

#[test]
fn a_run_under_way_at_shutdown_finishes_and_is_reported() {
    let app = App::new(WAIT_FOR_GO, "");
    app.create(json!({}));
    let mut operator = app.start(&["--graceful-shutdown-timeout=10m"]);
    app.until("Running", "True");
    operator.signal(Signal::SIGTERM);
    operator.wait_for("Stopping");
    app.signal_go();
    assert_eq!(operator.wait().code(), Some(0));
    assert_eq!(app.condition("Successful")["status"], "True");
}

#[test]
fn a_run_that_outlasts_shutdown_is_cut_short() {
    let app = App::new(WAIT_FOR_GO, "");
    app.create(json!({}));
    let mut operator = app.start(&["--graceful-shutdown-timeout=100ms"]);
    operator.wait_for("Run started");
    operator.signal(Signal::SIGINT);
    assert_eq!(operator.wait().code(), Some(1));
    assert_mentions(&operator.log(), &["runs were cut short"]);
}

#[test]
fn a_standby_takes_over_a_released_lease_and_exits_when_it_loses_it() {
    let (app, leases) = (App::new("[]", ""), "coordination.k8s.io/v1/leases");
    let namespace = format!("--leader-election-namespace={}", app.ns.name);
    let durations = ["--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=5m"];
    let flags = ["--leader-elect", "--leader-election-id=lock", &namespace, durations[0], durations[1]];
    app.create(json!({}));
    let mut first = app.start(&flags);
    rests_after(&first, 1);
    let mut second = app.start(&flags);
    rests_after(&second, 0);
    assert_eq!([&first, &second].map(|it| it.metric("leader_election_master_status", &[])), [1.0, 0.0]);

    first.signal(Signal::SIGTERM);
    assert_eq!(first.wait().code(), Some(0));
    rests_after(&second, 1);
    let lease = &app.ns.get(leases, "lock").unwrap()["spec"];
    assert_eq!(lease["holderIdentity"], records(&second, "Acquired the lease")[0]["identity"]);
    assert_eq!((&lease["leaseTransitions"], &lease["leaseDurationSeconds"]), (&json!(1), &json!(3600)));

    app.ns.patch(leases, "lock", json!({"spec": {"holderIdentity": "another"}}));
    assert_eq!(second.wait().code(), Some(1));
    assert_mentions(&second.log(), &["the lease was lost"]);
}
