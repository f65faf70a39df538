//! The Job and the resources among what real clusters have: meshes, OpenShift, Flux, Prometheus.

use serde_json::{Value, json};

use super::rig::{BACKUPS, SCHEDULES, Site, install_crds, with};
use crate::support::{Namespace, Operator, Plane, condition, eventually, plane};

fn spec() -> Value {
    json!({"source": {"files": {"claim": "uploads"}}, "destination": {"url": "claim://store"}})
}

fn resource(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "understudy.dev/v1", "kind": kind, "metadata": {"name": "one"}, "spec": spec})
}

/// An operator in a namespace that has no node, so that a test says what becomes of a Pod.
fn operator_in(namespace: &Namespace) -> (Operator, crate::support::Project) {
    let project = Site::shipped_project(namespace).env("UNDERSTUDY_IMAGE", "understudy:test");
    (Operator::start(&project, &[]), project)
}

#[test]
fn a_new_resource_is_not_taken_for_a_finished_one() {
    install_crds();
    let namespace = plane().namespace();
    let backup = namespace.create(BACKUPS, resource("Backup", spec()));
    assert_eq!(
        [&condition(&backup, "Reconciling")["status"], &condition(&backup, "Ready")["status"]],
        ["True", "False"]
    );
    let schedule =
        namespace.create(SCHEDULES, resource("BackupSchedule", json!({"schedule": "@daily", "template": spec()})));
    assert_eq!(schedule["status"]["observedGeneration"], -1);
}

#[test]
fn the_pod_suits_openshift_azure_and_meshes_and_is_judged_by_its_own_containers() {
    install_crds();
    let namespace = plane().namespace();
    let range = json!({"metadata": {"annotations": {"openshift.io/sa.scc.uid-range": "1000660000/10000"}}});
    plane().patch(&format!("/api/v1/namespaces/{}", namespace.name), range);
    let _operator = operator_in(&namespace);
    let destination = json!({"destination": {"url": "az://backups", "account": "shopdata"}});
    namespace.create(BACKUPS, resource("Backup", with(spec(), destination)));

    let pod = eventually("there is a Pod", || namespace.list("pods").pop());
    let (labels, security) = (&pod["metadata"]["labels"], &pod["spec"]["securityContext"]);
    assert!(
        ["runAsUser", "runAsGroup", "fsGroup"].iter().all(|id| security[id].is_null())
            && security["runAsNonRoot"] == true
    );
    assert_eq!([&labels["sidecar.istio.io/inject"], &labels["azure.workload.identity/use"]], ["false", "true"]);
    assert_eq!(pod["metadata"]["annotations"]["linkerd.io/inject"], "disabled");
    let variables = pod["spec"]["initContainers"][0]["env"].as_array().unwrap();
    for (name, value) in [("HOME", "/mnt/work"), ("AZURE_STORAGE_ACCOUNT_NAME", "shopdata")] {
        assert!(variables.contains(&json!({"name": name, "value": value})), "{name}");
    }

    let ended =
        |name, code, message| json!({"name": name, "state": {"terminated": {"exitCode": code, "message": message}}});
    let containers = [
        ended("agent", 1, "crashed"),
        ended("commit", 0, r#"{"checksum": "abc"}"#),
        ended("mesh-init", 0, "not JSON"),
        json!({"name": "proxy", "state": {"running": {}}}),
    ];
    let status = json!({"status": {"phase": "Running", "containerStatuses": containers}});
    namespace.patch("pods", &format!("{}/status", pod["metadata"]["name"].as_str().unwrap()), status);
    let ending = eventually("it ends", || {
        Some(namespace.get(BACKUPS, "one").unwrap()["status"].clone())
            .filter(|status| status["completionTime"].is_string())
    });
    assert_eq!([&ending["phase"], &ending["checksum"]], ["Succeeded", "abc"]);
}

#[test]
fn a_stateful_set_that_would_lose_its_claims_is_not_scaled() {
    let (site, labels) = (Site::new(), json!({"app": "db"}));
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "db", "image": "db"}]}});
    let policy = json!({"whenScaled": "Delete"});
    let set =
        json!({"selector": {"matchLabels": labels}, "template": pod, "persistentVolumeClaimRetentionPolicy": policy});
    site.namespace.create("apps/v1/statefulsets", json!({"metadata": {"name": "db"}, "spec": set}));
    site.start_backup(
        "nightly",
        with(spec(), json!({"hooks": [{"name": "scale", "with": {"kind": "StatefulSet", "name": "db"}}]})),
    );
    site.failed(BACKUPS, "nightly", "NotStarted", "would delete its claims");
    assert_eq!(site.namespace.get("apps/v1/statefulsets", "db").unwrap()["metadata"]["generation"], 1);
}

#[test]
fn results_show_in_metrics_and_a_failure_in_an_event() {
    let mut site = Site::new();
    site.start_backup("bad", with(spec(), json!({"source": {"files": {"path": "typo"}}})));
    let size = site.back_up("good", spec())["size"].as_f64().unwrap();
    site.failed(BACKUPS, "bad", "StepFailed", "no such folder");
    let events = site.namespace.list("events");
    let failures: Vec<_> = events.iter().filter(|event| event["reason"] == "BackupFailed").collect();
    assert!(matches!(failures[..], [event] if event["involvedObject"]["name"] == "bad" && event["type"] == "Warning"));

    site.kill_operator();
    site.start_operator();
    let operator = site.operator.as_ref().unwrap();
    let series = |name: &str| operator.metrics().lines().filter(|line| line.starts_with(name)).count();
    eventually("both are published again", || series("understudy_backup_duration_seconds") == 2);
    let metric =
        |name: &str, of: &str| operator.metric(&format!("understudy_backup_{name}"), &[&format!(r#"name="{of}""#)]);
    assert_eq!(
        [metric("succeeded", "good"), metric("succeeded", "bad"), metric("size_bytes", "good")],
        [1.0, 0.0, size]
    );
    assert!(metric("last_success_timestamp_seconds", "good") > 1e9);
    site.delete_and_wait(BACKUPS, "bad");
    assert_eq!(series("understudy_backup_succeeded"), 1);
}

#[test]
fn removing_the_operator_deletes_no_stored_backup() {
    let plane = Plane::private();
    let list: Value = serde_yaml::from_str(include_str!("../../../deploy/crds/backup.yaml")).unwrap();
    list["items"].as_array().unwrap().iter().for_each(|crd| plane.install(crd.clone()));
    let namespace = plane.namespace();
    namespace.create(BACKUPS, resource("Backup", with(spec(), json!({"deletionPolicy": "Delete"}))));
    let time = "2020-01-01T00:00:00Z";
    namespace.patch(
        BACKUPS,
        "one/status",
        json!({"status": {"phase": "Succeeded", "startTime": time, "completionTime": time}}),
    );
    let _operator = operator_in(&namespace);
    eventually("it has its finalizer", || namespace.get(BACKUPS, "one").unwrap()["metadata"]["finalizers"].is_array());

    let definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/backups.understudy.dev";
    plane.delete(definition);
    eventually("the definition is gone", || plane.get(definition).is_none());
    assert!(namespace.list("batch/v1/jobs").is_empty());
}
