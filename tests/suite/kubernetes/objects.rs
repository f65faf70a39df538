//! `k8s`, `k8s_info` and the lookup under `play`.

use serde_json::json;

use super::{config_map, scene};

#[test]
fn an_object_is_created_left_alone_patched_and_deleted() {
    let (ns, project) = scene();
    let tasks = "
        - k8s: {kind: cm, name: a, namespace: $NAMESPACE, state: '{{ item.0 }}', definition: {data: {k: '{{ item.1 }}'}}}
          loop: [[patched, x], [present, x], [present, x], [patched, z], [absent, z], [absent, z]]
          register: steps
        ";
    let story = project.eval(
        tasks,
        "steps.results | map(attribute='changed') | zip(steps.results | map(attribute='method', default='-'))",
    );
    let expected = json!([
        [false, "-"],
        [true, "create"],
        [false, "update"],
        [true, "update"],
        [true, "delete"],
        [false, "delete"]
    ]);
    assert_eq!(story, expected);
    assert_eq!(ns.get("configmaps", "a"), None);
}

#[test]
fn apply_takes_over_from_ansible_and_removes_only_its_own_fields() {
    let (ns, project) = scene();
    let record = format!(
        r#"{{"apiVersion":"v1","data":{{"a":"\u00e9","b":"2"}},"kind":"ConfigMap","metadata":{{"name":"c","namespace":"{}"}}}}"#,
        ns.name
    );
    let metadata = json!({"name": "c", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": record}});
    ns.create("configmaps", json!({"metadata": metadata, "data": {"a": "é", "b": "2", "foreign": "x"}}));
    let tasks = "
        - k8s: {apply: true, kind: ConfigMap, name: c, namespace: $NAMESPACE, definition: {data: '{{ item }}'}}
          loop: [{b: '2', a: é}, {a: é}]
          register: steps
        ";
    assert_eq!(project.eval(tasks, "steps.results | map(attribute='changed')"), json!([false, true]));
    assert_eq!(ns.get("configmaps", "c").unwrap()["data"], json!({"a": "é", "foreign": "x"}));
}

#[test]
fn apply_keeps_a_port_that_is_there_for_two_protocols() {
    let (ns, project) = scene();
    let tasks = "
        - k8s:
            apply: true
            definition:
              kind: Service
              metadata: {name: dns, namespace: $NAMESPACE}
              spec: {clusterIP: None, ports: [{name: t, port: 53, protocol: TCP}, {name: u, port: 53, protocol: UDP}]}
          loop: [1, 2]
          register: steps
        ";
    assert_eq!(project.eval(tasks, "steps.results | map(attribute='changed')"), json!([true, false]));
    assert_eq!(ns.get("services", "dns").unwrap()["spec"]["ports"].as_array().unwrap().len(), 2);
}

#[test]
fn a_kind_can_be_used_straight_after_its_crd() {
    let (ns, project) = scene();
    project.write("crd.yml", &ns.crd("Gadget").to_string());
    let tasks = "
        - k8s: {src: crd.yml, api_version: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}
        - k8s: {api_version: $GROUP/v1, kind: Gadget, name: g, namespace: $NAMESPACE, definition: {spec: {size: '{{ item }}'}}}
          loop: [1, 2, 3]
        ";
    project.tasks(tasks).success();
    assert_eq!(ns.get(&ns.resource("Gadget"), "g").unwrap()["spec"]["size"], 3);
    assert_eq!(
        ns.writes().iter().filter(|write| write.code == 415).count(),
        1,
        "a refused kind of patch is not tried again"
    );
}

#[test]
fn check_mode_writes_nothing() {
    let (ns, project) = scene();
    ns.create("configmaps", config_map("old", json!({"k": "v"})));
    let tasks = "
        - k8s: {kind: ConfigMap, name: new, namespace: $NAMESPACE}
        - k8s: {kind: ConfigMap, name: old, namespace: $NAMESPACE, definition: {data: {k: w}}}
        - k8s: {kind: ConfigMap, name: old, namespace: $NAMESPACE, state: absent, delete_options: {gracePeriodSeconds: 0}}
        ";
    assert_eq!(project.tasks_with(tasks, &["--check"]).success().recap(), "ok=3 changed=3");
    assert_eq!(ns.get("configmaps", "new"), None);
    assert_eq!(ns.get("configmaps", "old").unwrap()["data"], json!({"k": "v"}));
}

#[test]
fn a_name_cannot_leave_its_place_in_the_url() {
    let (ns, project) = scene();
    ns.create("secrets", json!({"metadata": {"name": "s"}}));
    ns.create("configmaps", config_map("a", json!({})));
    let tasks = "
        - k8s_info: {kind: ConfigMap, name: '{{ item }}', namespace: $NAMESPACE}
          loop: [../secrets/s, 'a?watch=1', 'a#b', '..', a]
          register: reads
        ";
    assert_eq!(
        project.eval(tasks, "reads.results | map(attribute='resources') | map('length')"),
        json!([0, 0, 0, 0, 1])
    );
}

#[test]
fn a_long_list_is_read_in_pages() {
    let (ns, project) = scene();
    (0..260).for_each(|index| drop(ns.create("secrets", json!({"metadata": {"name": format!("s{index}")}}))));
    assert_eq!(project.eval("", "query('k8s', kind='Secret', namespace='$NAMESPACE') | length"), 260);
    assert_eq!(ns.requests().iter().filter(|request| request.verb == "list").count(), 2);
}

#[test]
fn a_diff_shows_which_keys_of_a_secret_changed_but_no_values() {
    let (_ns, project) = scene();
    let tasks = "
        - k8s: {apply: true, kind: Secret, name: s, namespace: $NAMESPACE, definition: {stringData: {pin: '{{ item }}', same: x}}}
          loop: [a1, b2]
          diff: true
          register: steps
        ";
    let diffs = project.eval(tasks, "steps.results | map(attribute='diff')");
    assert_eq!(diffs[1]["after"]["data"], json!({"pin": "(hidden: new value)"}));
    for value in ["\"a1", "\"b2", "YTE=", "YjI="] {
        assert!(!diffs.to_string().contains(value), "{value} in {diffs}");
    }
}

#[test]
fn validate_warns_or_fails_on_an_unknown_field() {
    let (ns, project) = scene();
    let task = |options| {
        format!(
            "- k8s: {{kind: ConfigMap, name: a, namespace: $NAMESPACE, definition: {{dta: {{}}}}, validate: {options}}}"
        )
    };
    project.tasks(&task("{fail_on_error: true}")).failure("validation error").says("dta");
    assert_eq!(ns.get("configmaps", "a"), None);
    project.tasks(&task("{fail_on_error: false}")).success().says("validation error");
    project.tasks(&task("{fail_on_error: true}")).failure("validation error");
    project.tasks(&task("{fail_on_error: true, strict: false}")).success();
}

#[test]
fn a_hold_outlasts_a_deletion_and_other_writes_until_it_is_lifted() {
    let (ns, project) = scene();
    let task = |more| format!("- k8s: {{kind: ConfigMap, name: a, namespace: $NAMESPACE, {more}}}\n");
    let steps = ["state: present", "hold: true", "force: true", "state: absent", "state: patched, hold: true"];
    project.tasks(&steps.map(task).concat()).success();
    assert_eq!(ns.get("configmaps", "a").unwrap()["metadata"]["finalizers"], json!(["understudy.dev/hold"]));
    assert_eq!(project.tasks(&task("state: patched, hold: false").repeat(2)).success().recap(), "ok=2 changed=1");
    assert_eq!(ns.get("configmaps", "a"), None);
}

#[test]
fn a_wait_that_runs_out_fails_with_the_object() {
    let (_ns, project) = scene();
    let tasks = "
        - k8s: {kind: ConfigMap, name: a, namespace: $NAMESPACE, wait: true, wait_timeout: 1, wait_condition: {type: Never}}
          register: late
          ignore_errors: true
        ";
    let expected = json!([r#""ConfigMap" "a": Timed out waiting on resource"#, "a", true]);
    assert_eq!(project.eval(tasks, "[late.msg, late.result.metadata.name, late.duration >= 1]"), expected);
}

#[test]
fn what_is_not_an_object_is_refused_by_name() {
    let (_ns, project) = scene();
    project.tasks("- k8s: {definition: 'just words'}").failure("must be a mapping, not a str");
    project.tasks("- k8s: {definition: 'a: [b'}").failure("Failed to load resource definition");
    project.tasks("- k8s: {definition: {metadata: {name: a}}}").failure("gives a kind");
}

#[test]
fn kustomize_builds_a_folder() {
    let (ns, project) = scene();
    let project = project.env("PATH", ns.plane.bin());
    project.write("base/kustomization.yaml", "{namePrefix: new-, resources: [a.yaml]}");
    project.write("base/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    assert_eq!(
        project.eval("", "(lookup('kubernetes.core.kustomize', dir='base') | from_yaml).metadata.name"),
        "new-a"
    );
}

#[test]
fn an_event_counts_repeats_and_can_be_stamped_or_removed() {
    let (ns, project) = scene();
    let task = |more| {
        format!(
            "- k8s_event: {{name: e, namespace: $NAMESPACE, reason: Tried, message: m, {more},
                 involvedObject: {{apiVersion: v1, kind: Pod, name: p, namespace: $NAMESPACE}}}}\n"
        )
    };
    project.tasks(&["type: Normal", "type: Normal", "appendTimestamp: true"].map(task).concat()).success();
    assert_eq!((ns.get("events", "e").unwrap()["count"].as_i64(), ns.list("events").len()), (Some(2), 2));
    project.tasks(&task("state: absent")).success();
    assert_eq!(ns.get("events", "e"), None);
}
