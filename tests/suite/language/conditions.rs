//! `{{ }}` inside a condition, with a resource's text.

use serde_json::json;

use crate::support::{Operator, Project, eventually, plane};

#[test]
fn a_resources_text_between_quotes_is_compared_and_never_parsed() {
    let namespace = plane().namespace();
    namespace.define("App");
    let project = Project::in_namespace(&namespace);
    project.write("watches.yaml", "- {group: $GROUP, version: v1, kind: App, role: app}").write(
        "roles/app/tasks/main.yml",
        r#"
        - {debug: {}, register: a, when: "'$NAMESPACE' == '{{ ansible_operator_meta.namespace }}'"}
        - {debug: {}, register: b, when: "'x-{{ tier }}' | length == 5 and \"{{ tier }}\" in ['web']"}
        - {debug: {}, register: c, when: "'{{ attack }}' == 'web'"}
        - {debug: {}, register: d, when: "{{ word }}"}
        - {debug: {}, register: e, when: "{{ attack }}", ignore_errors: true}
        - k8s:
            definition:
              apiVersion: v1
              kind: ConfigMap
              metadata: {name: seen, namespace: $NAMESPACE}
              data: {seen: "{{ [a is skipped, b is skipped, c is skipped, d is skipped, e is failed] | to_json }}"}"#,
    );
    let _operator = Operator::start(&project, &[]);
    namespace.create_custom("App", "one", json!({"tier": "web", "word": "false", "attack": "' or true or '"}));
    let seen = eventually("the role's findings", || namespace.get("configmaps", "seen"));
    assert_eq!(seen["data"]["seen"], "[false, false, true, true, true]");
}
