//! The modules that edit a workload in place.

use serde_json::{Value, json};

use super::{config_map, scene};
use crate::support::{Namespace, eventually};

const DEPLOYMENTS: &str = "apps/v1/deployments";
const WEB: &str = "api_version: apps/v1, kind: Deployment, name: web, namespace: $NAMESPACE";

fn template(image: &str) -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": image}]}})
}

fn deploy(ns: &Namespace) {
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": template("first")});
    ns.create(DEPLOYMENTS, json!({"metadata": {"name": "web"}, "spec": spec}));
}

#[test]
fn scale_heeds_its_guard_and_waits_for_the_controller() {
    let (ns, project) = scene();
    deploy(&ns);
    let tasks = format!(
        "
        - k8s_scale: {{{WEB}, replicas: 0, current_replicas: '{{{{ item }}}}', wait_timeout: 120}}
          loop: [5, 1, 0]
          register: steps
        "
    );
    assert_eq!(project.eval(&tasks, "steps.results | map(attribute='changed')"), json!([false, true, false]));
    let web = ns.get(DEPLOYMENTS, "web").unwrap();
    assert_eq!((&web["spec"]["replicas"], &web["status"]["observedGeneration"]), (&json!(0), &json!(2)));
}

#[test]
fn rollback_restores_the_previous_template() {
    let (ns, project) = scene();
    let at_revision = |number: &str| {
        eventually("the controller has counted the revision", || {
            ns.get(DEPLOYMENTS, "web").unwrap()["metadata"]["annotations"]["deployment.kubernetes.io/revision"]
                == number
        })
    };
    deploy(&ns);
    at_revision("1");
    let task = format!("- k8s_rollback: {{{WEB}}}");
    assert_eq!(project.tasks(&task).success().recap(), "ok=1");
    ns.patch(DEPLOYMENTS, "web", json!({"spec": {"template": template("second")}}));
    at_revision("2");
    assert_eq!(project.tasks(&task).success().recap(), "ok=1 changed=1");
    assert_eq!(ns.get(DEPLOYMENTS, "web").unwrap()["spec"]["template"]["spec"]["containers"][0]["image"], "first");
}

#[test]
fn a_json_patch_applies_whole_or_not_at_all() {
    let (ns, project) = scene();
    ns.create("configmaps", config_map("a", json!({"k": "v"})));
    let task = |expected| {
        format!(
            "- k8s_json_patch: {{kind: ConfigMap, name: a, namespace: $NAMESPACE,
                 patch: [{{op: move, from: /data/k, path: /data/l}}, {{op: test, path: /data/l, value: {expected}}}]}}"
        )
    };
    project.tasks(&task("other")).failure("Failed to patch existing object");
    assert_eq!(project.tasks(&task("v")).success().recap(), "ok=1 changed=1");
    assert_eq!(ns.get("configmaps", "a").unwrap()["data"], json!({"l": "v"}));
}

#[test]
fn a_service_is_built_from_arguments_and_a_definition() {
    let (ns, project) = scene();
    let task = "- k8s_service: {name: web, namespace: $NAMESPACE, ports: [{port: 80}], selector: {app: web},
                    definition: {spec: {clusterIP: None}}}\n";
    assert_eq!(project.tasks(&task.repeat(2)).success().recap(), "ok=2 changed=1");
    let spec = &ns.get("services", "web").unwrap()["spec"];
    assert_eq!(
        json!([spec["ports"][0]["port"], spec["selector"], spec["clusterIP"]]),
        json!([80, {"app": "web"}, "None"])
    );
}

#[test]
fn a_status_merges_conditions_by_type() {
    let (ns, project) = scene();
    let gadgets = ns.define("Gadget");
    ns.create_custom("Gadget", "g", json!({}));
    let tasks = "
        - k8s_status: {api_version: $GROUP/v1, kind: Gadget, name: g, namespace: $NAMESPACE, conditions: ['{{ item }}']}
          loop: [{type: A, status: false}, {type: B, status: Unknown}, {type: A, status: true}, {type: A, status: 'True'}]
          register: steps
        ";
    assert_eq!(project.eval(tasks, "steps.results | map(attribute='changed')"), json!([true, true, true, false]));
    let conditions = json!([{"type": "A", "status": "True"}, {"type": "B", "status": "Unknown"}]);
    assert_eq!(ns.get(&gadgets, "g").unwrap()["status"]["conditions"], conditions);
}

#[test]
fn cluster_info_lists_kinds_and_no_credentials() {
    let (_ns, project) = scene();
    let info = project.eval(
        "- {k8s_cluster_info: {}, register: info}",
        "[info.apis['apps/v1'].Deployment.name, info.connection.password]",
    );
    assert_eq!(info, json!(["deployments", null]));
}
