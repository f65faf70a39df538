//! Which objects get an owner, and which changes to them wake it.

use serde_json::{Value, json};

use super::config_map;
use crate::operator::app::{App, WRITE_CONFIG, rests_after};
use crate::support::eventually;

fn owners(app: &App, name: &str) -> Value {
    app.ns.get("configmaps", name).unwrap()["metadata"]["ownerReferences"].clone()
}

#[test]
fn only_what_a_run_creates_gets_an_owner_and_keeps_it() {
    let tasks = "
        - k8s: {kind: ConfigMap, name: '{{ item }}', namespace: $NAMESPACE, apply: true, server_side_apply: {field_manager: m},
                definition: {data: {colour: '{{ colour }}'}}}
          loop: [one, theirs]
        - k8s: {kind: ConfigMap, name: also-theirs, namespace: $NAMESPACE, definition: {data: {a: b}}}
        - k8s: {kind: ConfigMap, name: free, namespace: $NAMESPACE, owned: false}
        ";
    let app = App::new(tasks, "");
    ["theirs", "also-theirs"].iter().for_each(|name| drop(app.ns.create("configmaps", config_map(name, json!({})))));
    let _operator = app.launch(json!({"colour": "red"}));
    app.until("Successful", "True");
    app.patch(json!({"spec": {"colour": "blue"}}));
    eventually("the second apply", || app.config()["colour"] == "blue");
    let resource = app.get().unwrap();
    let reference =
        json!({"apiVersion": resource["apiVersion"], "kind": "App", "name": "one", "uid": resource["metadata"]["uid"]});
    assert_eq!(owners(&app, "one"), json!([reference]));
    assert_eq!(
        ["theirs", "also-theirs", "free"].map(|name| owners(&app, name)),
        [Value::Null, Value::Null, Value::Null]
    );
}

#[test]
fn after_a_restart_a_run_that_only_reads_a_dependent_watches_it_again() {
    let tasks = WRITE_CONFIG.to_owned()
        + "  when: not query('k8s', kind='ConfigMap', namespace='$NAMESPACE', resource_name='one')";
    let app = App::new(&tasks, "");
    rests_after(&app.launch(json!({})), 2);
    let operator = app.start(&[]);
    rests_after(&operator, 1);
    app.ns.delete("configmaps", "one");
    eventually("it is back", || app.config()["colour"] == "red");
}

#[test]
fn a_controllers_answer_to_our_write_wakes_nobody() {
    let tasks = "
        - k8s:
            definition:
              apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web, namespace: $NAMESPACE}
              spec:
                selector: {matchLabels: {app: web}}
                template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: none}]}}
        ";
    let app = App::new(tasks, "requeueOnChange: false");
    let operator = app.launch(json!({}));
    eventually("the controller has acted", || !app.ns.list("pods").is_empty());
    rests_after(&operator, 1);
    app.ns.patch("apps/v1/deployments", "web", json!({"spec": {"replicas": 0}}));
    rests_after(&operator, 2);
}

#[test]
fn a_blacklisted_kind_is_owned_but_not_watched() {
    let app = App::new(WRITE_CONFIG, "blacklist: [{group: '', version: v1, kind: ConfigMap}]");
    let operator = app.launch(json!({}));
    rests_after(&operator, 2);
    assert_eq!(owners(&app, "one")[0]["kind"], "App");
    app.ns.delete("configmaps", "one");
    rests_after(&operator, 2);
}
