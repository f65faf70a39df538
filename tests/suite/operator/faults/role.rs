//! The operator under trial: a generated password, settings made from it, parts that come and go, and a held ledger.

use super::schedule::Chain;
use crate::support::{Namespace, Project};

pub const GROUP: &str = "faults.example.com";
pub const FINALIZER: &str = "faults.example.com/farewell";

const MAIN: &str = "
    - k8s_info: {kind: Secret, name: password, namespace: $NAMESPACE}
      register: stored
    - k8s:
        definition:
          apiVersion: v1
          kind: Secret
          metadata: {name: password, namespace: $NAMESPACE}
          stringData: {password: \"{{ lookup('password', '/dev/null') }}\"}
      when: not stored.resources
      register: made
    - k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: settings, namespace: $NAMESPACE}
          data:
            colour: '{{ colour }}'
            password: '{{ (stored.resources[0] if stored.resources else made.result).data.password }}'
    - k8s:
        definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: 'part-{{ item }}', namespace: $NAMESPACE}}
      loop: '{{ parts }}'
    - k8s:
        hold: true
        definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: 'ledger-{{ uid }}', namespace: $NAMESPACE}}
    - k8s_status:
        api_version: faults.example.com/v1
        kind: App
        name: one
        namespace: $NAMESPACE
        status: {colour: '{{ colour }}'}
    ";

const FAREWELL: &str = "
    - k8s_info: {kind: ConfigMap, name: veto, namespace: $NAMESPACE}
      register: veto
      failed_when: veto.resources | length > 0
    - k8s:
        definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: 'farewell-{{ uid }}', namespace: $NAMESPACE}}
    ";

pub fn project(namespace: &Namespace, chain: &Chain) -> Project {
    let project =
        Project::in_namespace(namespace).env("ANSIBLE_GATHERING", "explicit").env("UNDERSTUDY_REQUEST_TIMEOUT", "3");
    let finalizer = if chain.has_finalizer { format!("{{name: {FINALIZER}, role: farewell}}") } else { String::new() };
    let watch = format!(
        "
        - group: {GROUP}
          version: v1
          kind: App
          role: app
          prune: true
          vars: {{uid: '{{{{ _faults_example_com_app.metadata.uid }}}}'}}
          finalizer: {finalizer}
        "
    );
    project
        .write("watches.yaml", &watch)
        .write("roles/app/tasks/main.yml", MAIN)
        .write("roles/farewell/tasks/main.yml", FAREWELL);
    // A killed operator leaves its scratch folder behind.
    let root = project.root().to_owned();
    project.env("TMPDIR", root)
}
