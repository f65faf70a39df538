//! `prune`, and the search for marked objects after a restart.

use serde_json::json;

use super::app::{App, WRITE_CONFIG, rests_after};
use crate::support::eventually;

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
fn a_project_without_hold_or_prune_marks_and_seeks_nothing() {
    let app = App::new(WRITE_CONFIG, "");
    let operator = app.launch(json!({}));
    rests_after(&operator, 2);
    assert!(app.ns.get("configmaps", "one").unwrap()["metadata"]["labels"].is_null());
    assert!(operator.metric("rest_client_requests_total", &[r#"method="GET""#]) < 20.0);
}
