//! The patches that the operator leaves unsent, held against `play`, which sends them all.

use serde_json::{Value, json};

use super::scene;
use crate::operator::app::App;
use crate::support::Namespace;

const PATCH_EACH: &str = "
    - k8s: {namespace: $NAMESPACE, definition: '{{ item.patch }}', merge_type: '{{ item.merge_type or omit }}'}
      loop: \"{{ lookup('file', lookup('env', 'CASES')) | from_json }}\"
      ignore_errors: true
    ";

struct Case {
    resource: &'static str,
    object: Value,
    patch: Value,
    merge_type: Option<&'static str>,
    is_sent: bool,
}

fn cases() -> Vec<Case> {
    let case = |resource, api_version: &str, kind: &str, mut object: Value, mut patch: Value, is_sent| {
        for body in [&mut object, &mut patch] {
            (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
        }
        Case { resource, object, patch, merge_type: None, is_sent }
    };
    let config = |patch, is_sent| {
        case("configmaps", "v1", "ConfigMap", json!({"data": {"a": "1", "80": "x"}}), json!({"data": patch}), is_sent)
    };
    let secret = |text: &str, is_sent| {
        case("secrets", "v1", "Secret", json!({"data": {"a": "YQ=="}}), json!({"stringData": {"a": text}}), is_sent)
    };
    let (web, admin) = (json!({"name": "web", "port": 80}), json!({"name": "admin", "port": 81}));
    let service = |ports: Value, is_sent| {
        let moved = json!({"name": "web", "port": 80, "targetPort": 8080});
        let object = json!({"spec": {"clusterIP": "None", "ports": [moved, admin]}});
        case("services", "v1", "Service", object, json!({"spec": {"ports": ports}}), is_sent)
    };
    let budget = |patch: Value, is_sent| {
        let object = json!({"spec": {"minAvailable": 1, "selector": {"matchLabels": {"a": "1", "b": "2"}}}});
        case(
            "policy/v1/poddisruptionbudgets",
            "policy/v1",
            "PodDisruptionBudget",
            object,
            json!({"spec": patch}),
            is_sent,
        )
    };
    let role = |rule: Value, is_sent| {
        let object =
            json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"], "resourceNames": ["a"]}]});
        let resource = "rbac.authorization.k8s.io/v1/roles";
        case(resource, "rbac.authorization.k8s.io/v1", "Role", object, json!({"rules": [rule]}), is_sent)
    };
    vec![
        config(json!({"a": "1"}), false),
        config(json!({"absent": null}), false),
        config(json!({"a": null}), true),
        config(json!({"a": "2"}), true),
        config(json!({"a": 1}), true),
        config(json!({"empty": ""}), true),
        config(json!({"$patch": "replace", "a": "1"}), true),
        secret("a", false),
        secret("b", true),
        service(json!([web, admin]), false),
        service(json!([admin, web]), true),
        service(json!([{"name": "web", "port": 80, "targetPort": null}, admin]), true),
        Case { merge_type: Some("merge"), ..service(json!([web, admin]), true) },
        budget(json!({"minAvailable": 1}), false),
        budget(json!({"minAvailable": true}), true),
        budget(json!({"selector": {"matchLabels": {"a": "1"}}}), true),
        role(json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"], "resourceNames": ["a"]}), false),
        role(json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}), true),
    ]
}

fn contents(ns: &Namespace, case: &Case) -> Value {
    let mut object = ns.get(case.resource, case.object["metadata"]["name"].as_str().unwrap()).unwrap();
    object.as_object_mut().unwrap().retain(|key, _| key != "metadata");
    object
}

#[test]
fn only_a_patch_that_would_change_nothing_is_left_unsent() {
    let (mut cases, app, (elsewhere, playbook)) = (cases(), App::new(PATCH_EACH, "requeueOnChange: false"), scene());
    let mut patches = Vec::new();
    for (number, case) in cases.iter_mut().enumerate() {
        for body in [&mut case.object, &mut case.patch] {
            body["metadata"] = json!({"name": format!("case-{number}")});
        }
        [&app.ns, &elsewhere].iter().for_each(|ns| drop(ns.create(case.resource, case.object.clone())));
        patches.push(json!({"patch": case.patch, "merge_type": case.merge_type}));
    }
    let file = playbook.write_bytes("cases.json", Value::from(patches).to_string()).path("cases.json");
    let (app, playbook) = (app.env("CASES", &file), playbook.env("CASES", &file));
    playbook.tasks(PATCH_EACH).success();
    let _operator = app.launch(json!({}));
    app.until("Successful", "True");

    let sent = app.ns.writes();
    for case in &cases {
        let is_sent = sent.iter().any(|write| case.object["metadata"]["name"] == write.name);
        assert_eq!((is_sent, contents(&app.ns, case)), (case.is_sent, contents(&elsewhere, case)), "{}", case.patch);
    }
}
