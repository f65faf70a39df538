//! A task's own connection arguments.

use serde_json::{Value, json};

use super::scene;

const READ: &str = "k8s_info: {kind: Secret, namespace: $NAMESPACE";

#[test]
fn a_task_can_use_another_kubeconfig_by_path_content_or_environment() {
    let (ns, project) = scene();
    let weak = ns.kubeconfig_for(json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}]));
    let (path, content) = (weak.display(), std::fs::read_to_string(&weak).unwrap());
    let content: Value = serde_yaml::from_str(&content).unwrap();
    project.tasks(&format!("- {READ}}}")).success();
    project.tasks(&format!("- {READ}, kubeconfig: {path}}}")).failure("forbidden");
    project.tasks(&format!("- {READ}, kubeconfig: {content}}}")).failure("forbidden");
    project.tasks(&format!("- {READ}}}\n  environment: {{K8S_AUTH_KUBECONFIG: {path}}}")).failure("forbidden");
    project.tasks(&format!("- {READ}, impersonate_user: nobody}}")).failure("nobody");
    project.tasks(&format!("- {READ}, kubeconfig: missing.yml}}")).failure("missing.yml");
}

#[test]
fn a_host_gets_only_the_credentials_that_come_with_it() {
    let (ns, project) = scene();
    let ours: Value = serde_yaml::from_str(&std::fs::read_to_string(ns.plane.operator_kubeconfig()).unwrap()).unwrap();
    let token = ours["users"][0]["user"]["token"].as_str().unwrap();
    let host = format!("host: '{}'", ns.plane.server());
    let trusted = format!("{host}, ca_cert: {}", ns.plane.folder().join("ca.crt").display());
    project.tasks(&format!("- {READ}, {trusted}, api_key: {token}}}")).success();
    project.tasks(&format!("- {READ}, {host}, validate_certs: false, api_key: {token}}}")).success();
    project.tasks(&format!("- {READ}, {host}, api_key: {token}}}")).failure("cannot reach the API server");
    project.tasks(&format!("- {READ}, {trusted}}}")).failure("(40");
}
