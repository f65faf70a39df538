//! The stand-in node, checked with the real kubectl, so that other tests can trust it.

use std::process::{Command, Output};

use serde_json::json;

use crate::support::{Namespace, Node, condition, eventually, plane};

fn shell(namespace: &Namespace, script: &str) -> Output {
    let plane = &namespace.plane;
    let mut command = Command::new("sh");
    command.args(["-c", script]).env("PATH", plane.search_path()).env("HOME", plane.folder());
    command.env("KUBECONFIG", plane.operator_kubeconfig()).env("NS", &namespace.name).output().unwrap()
}

#[test]
fn exec_carries_input_both_outputs_and_the_exit_code() {
    let namespace = plane().namespace();
    let node = Node::start(&namespace);
    node.run_pod("idle", json!([{"name": "main", "image": "none"}]));
    let done = shell(&namespace, "echo in | kubectl -n $NS exec -i idle -- sh -c 'tee copy; echo err >&2; exit 3'");
    assert_eq!((done.status.code(), &*done.stdout), (Some(3), &b"in\n"[..]), "{done:?}");
    assert!(done.stderr.starts_with(b"err\n"), "{done:?}");
    assert_eq!(std::fs::read(node.pod_folder("idle").join("copy")).unwrap(), b"in\n");
    namespace.delete("pods", "idle");
    eventually("the Pod is gone", || namespace.get("pods", "idle").is_none());
}

#[test]
fn a_job_runs_its_command_with_its_variables_and_volumes() {
    let namespace = plane().namespace();
    let node = Node::start(&namespace);
    namespace.create("secrets", json!({"metadata": {"name": "login"}, "stringData": {"user": "ada"}}));
    let container = json!({
        "name": "main",
        "image": "none",
        "command": ["sh", "-c", "echo first; echo $(WHO) | tee /data/who"],
        "env": [{"name": "WHO", "valueFrom": {"secretKeyRef": {"name": "login", "key": "user"}}}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    });
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "store"}});
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [container], "volumes": [volume]}});
    namespace.create("batch/v1/jobs", json!({"metadata": {"name": "greet"}, "spec": {"template": pod}}));
    eventually("the Job completes", || {
        condition(&namespace.get("batch/v1/jobs", "greet").unwrap(), "Complete")["status"] == "True"
    });
    assert_eq!(shell(&namespace, "kubectl -n $NS logs job/greet --tail=1").stdout, b"ada\n");
    assert_eq!(std::fs::read(node.claim_folder("store").join("who")).unwrap(), b"ada\n");
}
