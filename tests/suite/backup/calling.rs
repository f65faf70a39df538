//! The roles in the binary, called from an operator of the user's own.

use serde_json::{Value, json};

use super::rig::{RESTORES, Site, fill, snapshot};
use crate::support::{Project, condition, eventually};

const WATCHES: &str = "
    - {group: $GROUP, version: v1, kind: App, role: app}
    - {group: $GROUP, version: v1, kind: Snapshot, role: snapshot, manageStatus: false}
    - {group: understudy.dev, version: v1, kind: Restore, role: understudy.backup.restore, manageStatus: false}";

const SNAPSHOT: &str = r#"
    - include_role: {name: understudy.backup.backup}
      vars:
        backup_resource: "{{ lookup('k8s', api_version='$GROUP/v1', kind='Snapshot', namespace='$NAMESPACE', resource_name=ansible_operator_meta.name) }}"
        backup_spec:
          source: {files: {claim: "{{ claim }}"}}
          destination: {url: "claim://store"}
          job: "{{ job | default({}) }}"
          hooks: [{name: note, with: {word: hello}}]"#;

const APP: &str = "
    - include_role: {name: understudy.backup.restore_guard}
    - k8s: {definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: started, namespace: $NAMESPACE}}}";

fn note(when: &str) -> String {
    let metadata = format!("{{name: {when}, namespace: $NAMESPACE}}");
    format!(
        "- k8s: {{definition: {{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, data: '{{{{ hook_with }}}}'}}}}"
    )
}

fn own_operator() -> Site {
    Site::running(|namespace| {
        namespace.define("App");
        namespace.define("Snapshot");
        let project = Project::in_namespace(namespace);
        project.write("watches.yaml", WATCHES).write("roles/app/tasks/main.yml", APP);
        project.write("roles/snapshot/tasks/main.yml", SNAPSHOT);
        project.write("roles/hook_note/tasks/before.yml", &note("before"));
        project.write("roles/hook_note/tasks/after.yml", &note("after"));
        let scratch = project.root().to_owned();
        project.env("TMPDIR", scratch)
    })
}

/// A `job` whose Pod waits for the Secret `go`.
fn waiting_job() -> Value {
    json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "go", "key": "a"}}}]})
}

#[test]
fn a_job_is_let_go_when_its_owner_went_while_the_operator_was_down() {
    let mut site = own_operator();
    let snapshots = site.namespace.resource("Snapshot");
    site.namespace.create_custom("Snapshot", "one", json!({"claim": "uploads", "job": waiting_job()}));
    eventually("the backup has begun", || site.status(&snapshots, "one")["phase"] == "Running");
    site.kill_operator();
    site.delete_and_wait(&snapshots, "one");
    site.namespace.delete("batch/v1/jobs", site.job()["metadata"]["name"].as_str().unwrap());
    site.start_operator();
    site.assert_tidy();
}

#[test]
fn a_project_with_no_copy_of_the_roles_backs_up_restores_and_stands_back() {
    let site = own_operator();
    let namespace = &site.namespace;
    fill(&site.node.claim_folder("uploads"));
    namespace.create_custom("Snapshot", "one", json!({"claim": "uploads"}));
    let status = site.succeeded(&namespace.resource("Snapshot"), "one");
    for when in ["before", "after"] {
        assert_eq!(namespace.get("configmaps", when).unwrap()["data"], json!({"word": "hello"}));
    }

    // The Restore holds the namespace for as long as its Pod waits.
    let from = json!({"location": {"url": status["location"]}});
    site.create(
        "Restore",
        "back",
        json!({"from": from, "target": {"files": {"claim": "target"}}, "job": waiting_job()}),
    );
    eventually("the restore has begun", || site.status(RESTORES, "back")["phase"] == "Running");
    namespace.create_custom("App", "shop", json!({}));
    eventually("the application's role has run", || {
        condition(&namespace.get(&namespace.resource("App"), "shop").unwrap(), "Successful")["status"] == "True"
    });
    assert!(namespace.get("configmaps", "started").is_none());
    site.secret("go", json!({"a": "b"}));
    eventually("the application starts", || namespace.get("configmaps", "started"));
    assert_eq!(snapshot(&site.node.claim_folder("target")), snapshot(&site.node.claim_folder("uploads")));
}
