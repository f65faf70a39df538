//! Owners, holds and pruning, case by case. `pruning` tries the rules in combination.

use serde_json::{Value, json};

use super::app::{A_WHILE, App, WRITE_CONFIG, assert_mentions, records, rests_after};
use crate::support::{eventually, throughout};

const WRITE_EACH: &str = "
    - k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: '{{ item }}', namespace: \"{{ target | default('$NAMESPACE') }}\"}
          data: {a: b}
      loop: '{{ written }}'
    - k8s_info: {kind: ConfigMap, name: '{{ item }}', namespace: $NAMESPACE}
      loop: '{{ read | default([]) }}'
    - fail:
      when: fails | default(false)
      ignore_errors: '{{ excused | default(false) }}'
    ";

#[test]
fn prune_deletes_only_what_it_created_and_no_longer_wants() {
    let app = App::new(WRITE_EACH, "prune: true");
    let present = || ["kept", "dropped", "read", "theirs"].map(|name| app.ns.get("configmaps", name).is_some());
    app.ns.create("configmaps", json!({"metadata": {"name": "theirs"}}));
    rests_after(&app.launch(json!({"written": ["kept", "dropped", "read", "theirs"]})), 2);

    app.patch(json!({"spec": {"written": ["kept"], "read": ["read"], "fails": true}}));
    let _operator = app.start(&[]);
    app.until("Failure", "True");
    assert_eq!(present(), [true; 4], "a failed run prunes nothing");
    app.patch(json!({"spec": {"excused": true}}));
    app.until("Ready", "True");
    assert_eq!(present(), [true; 4], "nor does one whose failure was ignored");
    app.patch(json!({"spec": {"fails": false}}));
    eventually("a run has settled", || {
        let converged = app.condition("Converged");
        converged["observedGeneration"] == 4 && converged["status"] == "True"
    });
    assert_eq!(present(), [true, false, true, true]);
}

#[test]
fn prune_cleans_up_what_no_garbage_collector_would() {
    let app = App::new(WRITE_EACH, "prune: true");
    let elsewhere = app.ns.plane.namespace();
    rests_after(&app.launch(json!({"written": ["stray"], "target": elsewhere.name})), 2);
    assert!(elsewhere.get("configmaps", "stray").is_some());
    app.delete();
    let _operator = app.start(&[]);
    eventually("the stray goes", || elsewhere.get("configmaps", "stray").is_none());
}

#[test]
fn a_project_without_hold_or_prune_marks_nothing() {
    let app = App::new(WRITE_CONFIG, "");
    rests_after(&app.launch(json!({})), 2);
    let metadata = &app.ns.get("configmaps", "one").unwrap()["metadata"];
    assert!(metadata["labels"].is_null() && metadata["annotations"].is_null(), "{metadata}");
}

#[test]
fn what_release_0_1_marked_is_pruned_and_a_copy_of_its_marks_is_not() {
    let app = App::new("[]", "prune: true");
    let (elsewhere, uid) = (app.ns.plane.namespace(), app.create(json!({}))["metadata"]["uid"].clone());
    let key = format!("{}/one", app.ns.name);
    let marked = |name: &str| {
        json!({"metadata": {"name": name, "labels": {"understudy.dev/owner-uid": uid}, "annotations": {
            "understudy.dev/owner": format!("App.{}/{key}", app.ns.group),
            "operator-sdk/primary-resource": key,
            "operator-sdk/primary-resource-type": format!("App.{}", app.ns.group),
        }}})
    };
    for (plural, name, manager) in
        [("configmaps", "old", "understudy"), ("secrets", "data", "understudy"), ("configmaps", "copy", "mirror")]
    {
        app.ns.plane.create(&format!("{}?fieldManager={manager}", elsewhere.path(plural, "")), marked(name));
    }
    let _operator = app.start(&[]);
    app.until("Converged", "True");
    let left = [("configmaps", "old"), ("secrets", "data"), ("configmaps", "copy")]
        .map(|(plural, name)| elsewhere.get(plural, name).is_some());
    assert_eq!(left, [false, true, true]);
}

#[test]
fn deletions_and_kept_objects_show_in_events_and_explain() {
    let tasks = "- {k8s: {kind: '{{ item }}', name: part, namespace: $NAMESPACE}, loop: '{{ kinds }}'}";
    let app = App::new(tasks, "prune: true");
    let operator = app.launch(json!({"kinds": ["ConfigMap", "Secret"]}));
    app.until("Converged", "True");
    app.patch(json!({"spec": {"kinds": []}}));
    for (reason, kind) in [("Pruned", "ConfigMap"), ("NotPruned", "Secret")] {
        let event =
            eventually("the Event", || app.ns.list("events").into_iter().find(|event| event["reason"] == reason));
        assert_mentions(event["message"].as_str().unwrap(), &[&format!("{kind} {}/part", app.ns.name)]);
    }
    rests_after(&operator, 4);
    let told =
        app.project.run(&["explain", &format!("--url=127.0.0.1:{}", operator.metrics_port), "app", "one"]).stdout;
    let line_with = |word: &str| told.lines().find(|line| line.contains(word)).unwrap_or_else(|| panic!("{told}"));
    assert!(line_with("pruned").contains("ConfigMap") && line_with("kept").contains("Secret"), "{told}");
    assert_eq!(records(&operator, "Kept an object").len(), 1);
}

#[test]
fn a_protection_that_is_added_later_outlasts_a_restart() {
    let tasks = "- {k8s: {kind: ConfigMap, name: one, namespace: $NAMESPACE, prune: '{{ prune | default(omit) }}'}, when: wanted}";
    let app = App::new(tasks, "prune: true");
    let operator = app.launch(json!({"wanted": true}));
    rests_after(&operator, 2);
    app.patch(json!({"spec": {"prune": false}}));
    rests_after(&operator, 3);
    drop(operator);
    app.patch(json!({"spec": {"wanted": false}}));
    app.start(&[]).wait_for("Kept an object");
    assert!(app.ns.get("configmaps", "one").is_some());
}

#[test]
fn what_kubectl_applied_is_pruned_and_what_it_created_is_not() {
    let tasks = "
        - shell: kubectl -n $NAMESPACE create configmap applied --dry-run=client -o yaml | kubectl apply -f -
          when: wanted
        - {command: kubectl -n $NAMESPACE create configmap created, when: wanted}
        ";
    let app = App::new(tasks, "prune: true");
    let _operator = app.launch(json!({"wanted": true}));
    assert_mentions(&app.until("Converged", "NotChecked"), &["created ConfigMap", "applied"]);
    app.patch(json!({"spec": {"wanted": false}}));
    app.until("Converged", "True");
    assert_eq!(["applied", "created"].map(|name| app.ns.get("configmaps", name).is_some()), [false, true]);
}

#[test]
fn a_job_that_a_change_started_is_not_pruned_by_the_follow_up_or_a_restart() {
    let job = "
    - k8s:
        namespace: $NAMESPACE
        definition: {apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
      when: config is changed
    ";
    let app = App::new(&format!("{}  register: config{job}", WRITE_CONFIG), "prune: true");
    rests_after(&app.launch(json!({})), 2);
    rests_after(&app.start(&[]), 1);
    assert!(app.ns.get("batch/v1/jobs", "migrate").is_some());
}

#[test]
fn an_orphaning_deletion_while_the_operator_is_down_leaves_everything() {
    let app = App::new(
        &format!("{WRITE_EACH}- k8s: {{kind: ConfigMap, name: beside, namespace: $NAMESPACE}}"),
        "prune: true",
    );
    let elsewhere = app.ns.plane.namespace();
    rests_after(&app.launch(json!({"written": ["stray"], "target": elsewhere.name})), 2);
    app.ns.patch("configmaps", "beside", json!({"metadata": {"ownerReferences": null}}));
    app.delete();
    let _operator = app.start(&[]);
    let origin = || {
        elsewhere.get("configmaps", "stray").expect("it stays")["metadata"]["annotations"]["understudy.dev/origin"]
            .clone()
    };
    eventually("it is disowned", || origin().as_str().unwrap().contains("never"));
}

#[test]
fn a_hold_from_a_script_is_lifted_without_its_label_its_task_or_its_owner() {
    let app = App::new("- keep: {}", "");
    let script = r#"fn run(args) { k8s(#{kind: "ConfigMap", name: "one", namespace: "$NAMESPACE", "hold": true}) }"#;
    app.project.write("roles/app/library/keep.rhai", script);
    rests_after(&app.launch(json!({})), 2);
    app.ns.patch("configmaps", "one", json!({"metadata": {"labels": null, "annotations": null}}));
    app.ns.delete("configmaps", "one");
    app.delete();
    app.project.write("roles/app/tasks/main.yml", "[]");
    assert!(app.ns.get("configmaps", "one").is_some());
    let _operator = app.start(&[]);
    eventually("the object goes", || app.ns.get("configmaps", "one").is_none());
}

#[test]
fn a_resource_that_left_the_selector_is_finalized_by_the_operator_that_ran_it() {
    let watch = |team| {
        format!(
            "- {{group: $GROUP, version: v1, kind: App, role: app, selector: {{matchLabels: {{team: {team}}}}}, finalizer: {{name: $GROUP/end, vars: {{a: b}}}}}}"
        )
    };
    let app = App::new("[]", "");
    app.project.write("watches.yaml", &watch("a"));
    app.create(json!({}));
    app.patch(json!({"metadata": {"labels": {"team": "a"}}}));
    rests_after(&app.start(&[]), 1);
    app.patch(json!({"metadata": {"labels": null}}));
    app.delete();

    app.project.write("watches.yaml", &watch("b"));
    let mut other = app.start(&[]);
    other.wait_for("Watch started");
    throughout("another team's operator leaves it", A_WHILE, || app.get().is_some());
    app.project.write("watches.yaml", &watch("a"));
    let _operator = app.start(&[]);
    eventually("the resource goes", || app.get().is_none());
}

#[test]
fn a_spec_past_the_nesting_limit_fails_only_its_own_resource_and_is_kept_whole() {
    let app = App::new(
        "- k8s_info: {api_version: $GROUP/v1, kind: App, namespace: $NAMESPACE}",
        "finalizer: {name: $GROUP/end, vars: {a: b}}",
    );
    let _operator = app.launch(json!({}));
    app.until("Ready", "True");
    let deep = (0..130).fold(json!(1), |inner, _| json!({"a": inner}));
    let path = app.ns.path(&app.resource, "one");
    // Our own JSON parser has the same limit, and gives the text.
    let stored = || app.ns.plane.request("GET", &path, None).1.as_str().unwrap_or_default().to_owned();
    let finalizers = [format!("{}/end", app.ns.group), "example.com/other".to_owned()];
    app.ns.plane.request(
        "PATCH",
        &path,
        Some(&json!({"metadata": {"finalizers": finalizers}, "spec": {"deep": deep}})),
    );
    eventually("it is stalled", || stored().contains("nested more than 128 levels"));
    app.ns.create_custom("App", "two", json!({}));
    eventually("the other is ready", || {
        crate::support::condition(&app.ns.get(&app.resource, "two").unwrap(), "Ready")["status"] == "True"
    });
    app.delete();
    eventually("our finalizer goes", || !stored().contains(&finalizers[0]));
    assert!(stored().contains(&deep.to_string()));
}

#[test]
fn a_replace_keeps_the_owner() {
    let app = App::new(&WRITE_CONFIG.replace("k8s:", "k8s:\n        force: true"), "");
    let _operator = app.launch(json!({}));
    app.until("Converged", "True");
    app.patch(json!({"spec": {"colour": "blue"}}));
    eventually("it is replaced", || app.config() == json!({"colour": "blue"}));
    assert_eq!(app.ns.get("configmaps", "one").unwrap()["metadata"]["ownerReferences"][0]["name"], Value::from("one"));
}

const STORE_ELSEWHERE: &str = "
    - {fail: {}, when: fails | default(false)}
    - k8s: {kind: Secret, name: '{{ item }}', namespace: '{{ target }}'}
      loop: '{{ names }}'
    ";

#[test]
fn a_restored_resource_loses_nothing_before_it_has_shown_what_it_wants() {
    let app = App::new(STORE_ELSEWHERE, "prune: true");
    let elsewhere = app.ns.plane.namespace();
    let present = || ["data", "old", "restored"].map(|name| elsewhere.get("secrets", name).is_some());
    rests_after(&app.launch(json!({"target": elsewhere.name, "names": ["data", "old", "restored"]})), 2);
    app.delete();
    let mut exported = elsewhere.get("secrets", "restored").unwrap();
    exported["metadata"]["resourceVersion"] = Value::Null;
    elsewhere.delete("secrets", "restored");
    elsewhere.create("secrets", exported);

    let _operator = app.launch(json!({"target": elsewhere.name, "names": ["data"], "fails": true}));
    app.until("Failure", "True");
    throughout("all stays", A_WHILE, || present() == [true; 3]);
    app.patch(json!({"spec": {"fails": false}}));
    eventually("what it does not want goes", || !present()[1]);
    throughout("the rest stays", A_WHILE, || present() == [true, false, true]);
}

#[test]
fn what_a_finalizer_makes_or_protects_stays_and_so_does_its_namespace() {
    let tasks = "
        - k8s: {kind: Namespace, name: $NAMESPACE-own}
        - k8s: {kind: Secret, name: dropped, namespace: $NAMESPACE-own}
        - k8s: {kind: Secret, name: data, namespace: $NAMESPACE-own, prune: '{{ false if leaving is defined else omit }}'}
        - {k8s: {kind: Secret, name: backup, namespace: $NAMESPACE-own}, when: leaving is defined}
        ";
    let app = App::new(tasks, "prune: true, finalizer: {name: $GROUP/end, vars: {leaving: true}}");
    let mut operator = app.launch(json!({}));
    app.until("Converged", "True");
    app.delete();
    operator.wait_for("Kept an object");
    let get = |path: &str| app.ns.plane.get(&format!("/api/v1/namespaces/{}-own{path}", app.ns.name));
    assert_eq!(
        ["dropped", "data", "backup"].map(|name| get(&format!("/secrets/{name}")).is_some()),
        [false, true, true]
    );
    assert_eq!(get("").unwrap()["status"]["phase"], "Active");
}

#[test]
fn a_resource_that_would_create_a_shared_object_if_absent_becomes_its_second_owner() {
    let tasks = "
        - {k8s_info: {kind: Secret, name: shared, namespace: $NAMESPACE}, register: found}
        - {k8s: {kind: Secret, name: shared, namespace: $NAMESPACE}, when: not found.resources}
        ";
    let app = App::new(tasks, "prune: true");
    let operator = app.launch(json!({}));
    rests_after(&operator, 2);
    app.ns.create_custom("App", "two", json!({}));
    rests_after(&operator, 3);
    let owners = app.ns.get("secrets", "shared").unwrap()["metadata"]["ownerReferences"].clone();
    assert_eq!([&owners[0]["name"], &owners[1]["name"]], ["one", "two"]);
}

#[test]
fn a_failure_that_a_pipe_hides_prunes_nothing() {
    let manifest = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "one"}}"#;
    let app = App::new("- shell: kubectl -n $NAMESPACE apply -f ~/{{ file }} | cat", "prune: true");
    app.project.write("manifest.json", manifest);
    let operator = app.launch(json!({"file": "manifest.json"}));
    rests_after(&operator, 1);
    app.patch(json!({"spec": {"file": "misspelt.json"}}));
    rests_after(&operator, 2);
    assert!(app.ns.get("configmaps", "one").is_some());
}
