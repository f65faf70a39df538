//! What the operator's runs send, and do not send, thanks to the cache.

use serde_json::json;

use super::config_map;
use crate::operator::app::{App, WAIT_FOR_GO, WRITE_CONFIG, rests_after, runs};
use crate::support::{Operator, eventually};

const MAKE_PASSWORD: &str = "
    - k8s_info: {kind: Secret, name: password, namespace: $NAMESPACE}
      register: stored
    - copy: {content: '{{ stored.resources | length }}', dest: \"{{ lookup('env', 'LOOKED') }}\"}
    - k8s_info: {kind: ConfigMap, name: go, namespace: $NAMESPACE, wait: true}
    - k8s: {kind: Secret, name: '{{ target }}', namespace: $NAMESPACE, definition: {stringData: {value: generated}}}
      when: not stored.resources
    ";

fn more_runs(operator: &Operator, count: usize) {
    let before = runs(operator).len();
    eventually("more runs have finished", || runs(operator).len() >= before + count);
}

#[test]
fn creation_sends_each_write_once_and_an_idle_run_sends_nothing() {
    let tasks = "
        - k8s_info: {kind: Secret, name: absent, namespace: $NAMESPACE}
        - k8s_info: {kind: Pod, namespace: $NAMESPACE, label_selectors: [app=none], field_selectors: [status.phase=Running]}
        - k8s_info: {kind: ConfigMap, namespace: $NAMESPACE, label_selectors: [shared]}
        - k8s_info: {kind: Secret, namespace: $NAMESPACE, field_selectors: [type=a, metadata.name!=second]}
          register: typed
          failed_when: typed.resources | map(attribute='metadata.name') != ['first']
        - k8s: {kind: Secret, name: fourth, namespace: $NAMESPACE, definition: {name: stray}}
        - k8s: {kind: ConfigMap, name: patched, namespace: $NAMESPACE, definition: {data: {a: b}}}
        - k8s: {kind: ConfigMap, name: applied, namespace: $NAMESPACE, apply: true, definition: {data: {a: b}}}
        - k8s: {kind: ConfigMap, name: served, namespace: $NAMESPACE, apply: true, server_side_apply: {field_manager: m}}
        - k8s: {kind: ConfigMap, name: unwanted, namespace: $NAMESPACE, state: absent}
        - k8s_status: {api_version: $GROUP/v1, kind: App, name: one, namespace: $NAMESPACE, status: {a: b}}
        ";
    let app = App::new(tasks, "reconcilePeriod: 200ms");
    app.ns.create("configmaps", json!({"metadata": {"name": "theirs", "labels": {"shared": "yes"}}}));
    for (name, of_type) in [("first", "a"), ("second", "a"), ("third", "a,b"), ("fourth", "Opaque")] {
        app.ns.create("secrets", json!({"metadata": {"name": name}, "type": of_type}));
    }
    let operator = app.launch(json!({}));
    more_runs(&operator, 3);
    let writes = app.ns.writes().into_iter().filter(|write| write.resource == "configmaps");
    assert_eq!(writes.map(|write| write.name).collect::<Vec<_>>(), ["patched", "applied", "served"]);
    let before = app.ns.requests().len();
    more_runs(&operator, 3);
    assert_eq!(app.ns.requests()[before..], []);

    app.patch(json!({"spec": {"unused": true}}));
    eventually("the edit has run", || app.condition("Ready")["observedGeneration"] == 2);
    app.until("Successful", "True");
    let sent = app.ns.requests().split_off(before);
    assert!(sent.iter().all(|request| request.resource == "apps/status"), "{sent:?}");
}

#[test]
fn a_run_reads_its_own_writes() {
    let tasks = "
        - include_tasks: round.yml
          loop: '{{ range(15) | map(\"string\") }}'
        ";
    let app = App::new(tasks, "requeueOnChange: false");
    app.project.write(
        "roles/app/tasks/round.yml",
        "
        - k8s: {kind: ConfigMap, name: c, namespace: $NAMESPACE, definition: {metadata: {labels: {round: 'r{{ item }}'}}}}
        - assert: {that: \"query('k8s', kind='ConfigMap', namespace='$NAMESPACE', label_selector='round=r' ~ item) | length == 1\"}
        - k8s: {kind: ConfigMap, name: c, namespace: $NAMESPACE, state: absent}
        - assert: {that: \"query('k8s', kind='ConfigMap', namespace='$NAMESPACE', resource_name='c') == []\"}
        ",
    );
    rests_after(&app.launch(json!({})), 1);
    app.until("Successful", "True");
}

#[test]
fn a_secret_that_appears_after_it_was_found_absent_is_neither_overwritten_nor_replaced() {
    for target in ["password", "fallback"] {
        let app = App::new(MAKE_PASSWORD, "");
        let looked = app.project.path("looked");
        let app = app.env("LOOKED", &looked);
        let operator = app.launch(json!({"target": target}));
        eventually("the role has looked", || looked.exists());
        app.ns.create("secrets", json!({"metadata": {"name": "password"}, "stringData": {"value": "theirs"}}));
        app.signal_go();
        app.until("Successful", "True");
        let secrets = app.ns.list("secrets");
        assert_eq!((secrets.len(), &secrets[0]["data"]["value"]), (1, &json!("dGhlaXJz")), "{}", operator.log());
    }
}

#[test]
fn without_the_right_to_watch_reads_go_to_the_server() {
    let app = App::new(
        &format!("{WRITE_CONFIG}- k8s_info: {{kind: ConfigMap, name: one, namespace: $NAMESPACE}}"),
        "reconcilePeriod: 200ms",
    );
    let kubeconfig = app.ns.kubeconfig_for(json!([
        {"apiGroups": [app.ns.group], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create", "patch"]},
    ]));
    let app = app.env("KUBECONFIG", kubeconfig);
    let operator = app.launch(json!({}));
    app.until("Successful", "True");
    app.ns.patch("configmaps", "one", json!({"data": {"colour": "edited"}}));
    eventually("a periodic run has mended it", || app.config()["colour"] == "red");
    assert_eq!(operator.log().matches("Cannot watch this kind").count(), 1);
}

#[test]
fn waits_wake_on_events_long_before_their_next_look() {
    let wait = "- k8s_info: {kind: ConfigMap, label_selectors: [second], namespace: $NAMESPACE, wait: true, wait_sleep: 3600, wait_timeout: 3600}";
    let app = App::new(&format!("{}{WRITE_CONFIG}{wait}", WAIT_FOR_GO.replace("60", "3600")), "");
    let _operator = app.launch(json!({}));
    app.until("Running", "True");
    app.signal_go();
    eventually("the first wait is over", || app.config()["colour"] == "red");
    app.ns.create("configmaps", config_map("late", json!({})));
    app.ns.patch("configmaps", "late", json!({"metadata": {"labels": {"second": "yes"}}}));
    app.until("Successful", "True");
}

#[test]
fn a_missing_kind_is_noticed_when_it_comes() {
    let tasks = "
        - {k8s_info: {api_version: $GROUP/v1, kind: Late, namespace: $NAMESPACE}, register: late}
        - {k8s: {kind: ConfigMap, name: one, namespace: $NAMESPACE, definition: {data: {found: 'is {{ late.api_found }}'}}}}
        ";
    let app = App::new(tasks, "reconcilePeriod: 200ms");
    let _operator = app.launch(json!({}));
    eventually("it is missing", || app.config()["found"] == "is False");
    app.ns.define("Late");
    eventually("it is found", || app.config()["found"] == "is True");
}

#[test]
fn a_roles_metrics_are_served() {
    let tasks = "
        - osdk_metric: {name: made_total, description: d, counter: {add: 2}}
        - osdk_metric: {name: level, description: d, gauge: '{{ item }}'}
          loop: [{set: 5}, {set: 0}, {decrement: true}]
        - osdk_metric: {name: sizes, description: d, summary: {observe: 1.5}}
        - osdk_metric: {name: level, description: d, counter: {}}
          register: clash
          failed_when: clash.status_code != 400
        ";
    let app = App::new(tasks, "");
    let operator = app.launch(json!({}));
    app.until("Successful", "True");
    assert_eq!(["made_total", "level", "sizes_sum"].map(|name| operator.metric(name, &[])), [2.0, -1.0, 1.5]);
    assert!(operator.metrics().contains("# TYPE sizes summary"));
}

#[test]
fn reads_are_right_while_a_list_of_many_pages_is_still_coming() {
    let tasks = "
        - k8s_info: {kind: ConfigMap, name: '{{ item }}', namespace: $NAMESPACE}
          loop: [many-000, many-599, many-600]
          register: named
        - k8s_info: {kind: ConfigMap, namespace: $NAMESPACE, label_selectors: [last]}
          register: selected
        - assert: {that: \"(named.results + [selected]) | map(attribute='resources') | map('length') == [1, 1, 0, 1]\"}
        ";
    let app = App::new(tasks, "");
    for number in 0..600 {
        let labels = if number == 599 { json!({"last": "yes"}) } else { json!({}) };
        app.ns.create("configmaps", json!({"metadata": {"name": format!("many-{number:03}"), "labels": labels}}));
    }
    rests_after(&app.launch(json!({})), 1);
    app.until("Successful", "True");
}
