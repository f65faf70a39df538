//! `k8s_drain` and `k8s_taint`, on a plane without controllers, since they would add taints of their own.

use serde_json::json;

use crate::support::{Plane, Project};

#[test]
fn a_node_is_tainted_and_drained_only_as_far_as_allowed() {
    let ns = Plane::private().namespace();
    let project = Project::in_namespace(&ns);
    ns.plane.create("/api/v1/nodes", json!({"metadata": {"name": "n"}}));
    let spec = || ns.plane.get("/api/v1/nodes/n").unwrap()["spec"].clone();

    let taint = |more| format!("- k8s_taint: {{name: 'n', {more}}}\n");
    let only_a = taint("replace: true, taints: [{key: a, effect: NoSchedule}]");
    let steps = [
        &only_a,
        &only_a,
        &taint("taints: [{key: b, value: v, effect: NoExecute}]"),
        &taint("state: absent, taints: [{key: a}]"),
    ];
    assert_eq!(project.tasks(&steps.map(String::as_str).concat()).success().recap(), "ok=4 changed=3");
    assert_eq!(spec()["taints"], json!([{"key": "b", "value": "v", "effect": "NoExecute"}]));

    ns.plane.request("POST", &ns.path("serviceaccounts", ""), Some(&json!({"metadata": {"name": "default"}})));
    let daemon = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1"}]);
    for metadata in [json!({"name": "bare"}), json!({"name": "daemon", "ownerReferences": daemon})] {
        ns.create(
            "pods",
            json!({"metadata": metadata, "spec": {"nodeName": "n", "containers": [{"name": "c", "image": "i"}]}}),
        );
    }
    project.tasks("- k8s_drain: {name: 'n'}").failure("use option force").says("use option ignore_daemonsets");
    assert_eq!((spec()["unschedulable"].as_bool(), ns.list("pods").len()), (None, 2));

    let options = "{force: true, ignore_daemonsets: true, terminate_grace_period: 0, wait_timeout: 60}";
    project.tasks(&format!("- k8s_drain: {{name: 'n', delete_options: {options}}}")).success();
    assert_eq!(
        (spec()["unschedulable"].as_bool(), ns.get("pods", "bare"), ns.list("pods").len()),
        (Some(true), None, 1)
    );
    assert_eq!(
        project.tasks(&"- k8s_drain: {name: 'n', state: uncordon}\n".repeat(2)).success().recap(),
        "ok=2 changed=1"
    );
}
