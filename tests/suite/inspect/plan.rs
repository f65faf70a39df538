//! `understudy plan`, against a real API server and its audit log.

use std::net::TcpListener;

use serde_json::json;

use crate::support::{Namespace, Operator, Outcome, Project, condition, eventually, plane};

/// `$HERE` in `tasks` stands for the namespace.
fn site(fields: &str, tasks: &str) -> (Namespace, Project) {
    let namespace = plane().namespace();
    namespace.define("App");
    let project = Project::in_namespace(&namespace);
    project.write("watches.yaml", &format!("- {{group: $GROUP, version: v1, kind: App, role: app, {fields}}}"));
    project.write("roles/app/tasks/main.yml", &tasks.replace("$HERE", "namespace: $NAMESPACE"));
    (namespace, project)
}

/// Plans the App `one`, and asserts that the server was asked for nothing but reads and dry runs.
#[track_caller]
fn plan(namespace: &Namespace, project: &Project, spec: &str) -> Outcome {
    project.write("one.yaml", &format!("{{apiVersion: $GROUP/v1, kind: App, metadata: {{name: one}}, spec: {spec}}}"));
    let earlier = namespace.requests().len();
    let outcome = project.run(&["plan", "one.yaml", "-n", &namespace.name]);
    let requests = namespace.requests().split_off(earlier);
    assert!(requests.iter().any(|request| request.is_write()), "{}", outcome.output());
    for request in requests {
        let is_harmless =
            if request.is_write() { request.uri.contains("dryRun=All") } else { !request.uri.contains("/exec") };
        assert!(is_harmless, "{request:?}");
    }
    outcome
}

const ROLE: &str = "
    - name: Settings
      k8s: {definition: {kind: ConfigMap, metadata: {name: settings, $HERE}, data: {file: \"a\\nsize {{ size }}\\n\", url: 'db:{{ password }}'}}}
    - name: Login
      k8s: {definition: {kind: Secret, metadata: {name: login, $HERE}, stringData: {password: '{{ password }}', pin: '{{ size | string }}'}}}
    - {name: Same, k8s: {kind: ServiceAccount, name: same, $HERE}}
    - {name: Extra, k8s: {kind: ConfigMap, name: extra, $HERE}, when: size == 1}
    - {name: Old, k8s: {kind: ConfigMap, name: old, $HERE, state: absent}, when: size == 2}
    - {name: Publish, k8s_status: {api_version: $GROUP/v1, kind: App, name: one, $HERE, status: {size: '{{ size }}'}}}
    - k8s_event: {name: done, $HERE, involvedObject: {apiVersion: $GROUP/v1, kind: App, name: one, $HERE}, reason: Done, message: done}";

#[test]
fn a_new_resource_and_then_an_edit_are_shown_and_not_written() {
    let (namespace, project) =
        site("prune: true, requeueOnChange: true, finalizer: {name: a.b/c, vars: {gone: true}}", ROLE);
    let new = plan(&namespace, &project, "{size: 1, password: correct-horse}").success();
    let new = new.says(&format!("+ create Secret {}/login\n  by Login (roles/app/tasks/main.yml:3)", namespace.name));
    let new = new.says("+   password: '********'").says("+   url: db:********").says("+   ownerReferences:");
    let new = new.says("Plan: 5 to create, 0 to change, 0 to delete, 0 to prune, 0 unchanged; 0 tasks not foreseen.");
    assert_eq!((namespace.list(&namespace.resource("App")), namespace.list("secrets")), (vec![], vec![]));

    namespace.create("configmaps", json!({"metadata": {"name": "old"}}));
    namespace.create_custom("App", "one", json!({"size": 1, "password": "correct-horse", "dropped": true}));
    let operator = Operator::start(&project, &[]);
    eventually("it settles", || {
        condition(&namespace.get(&namespace.resource("App"), "one")?, "Converged")
            .get("status")
            .filter(|it| *it == "True")
            .map(drop)
    });
    drop(operator);
    let state = || ["configmaps", "secrets", &namespace.resource("App")].map(|resource| namespace.list(resource));
    let before = state();
    let edit = plan(&namespace, &project, "{size: 2, password: battery-staple}").success();
    let edit = edit.says("        a\n  -     size 1\n").says("+     size 2\n").says("+   pin: '******** (changed)'");
    let edit = edit.says("-   dropped: true").says(&format!("- prune ConfigMap {}/extra\n", namespace.name));
    let edit = edit.says("Plan: 0 to create, 3 to change, 1 to delete, 1 to prune, 1 unchanged");
    assert_eq!(state(), before);
    for secret in ["correct-horse", "battery-staple", "Y29ycmVjdC1ob3JzZQ", "Mg=="] {
        assert!(!new.output().contains(secret) && !edit.output().contains(secret), "{}{}", new.stdout, edit.stdout);
    }
}

#[test]
fn nothing_with_effects_runs_by_any_path() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let tasks = r#"
        - {shell: 'touch $MADE', check_mode: false}
        - {command: 'kubectl create configmap made -n $NAMESPACE', check_mode: false}
        - {command: 'touch $MADE', async: 10, poll: 0}
        - {copy: {dest: $MADE, content: a}, check_mode: false}
        - uri: {url: '$URL', method: POST}
        - k8s_exec: {$HERE, pod: a, command: 'true'}
        - own: {}
        - debug: {msg: "{{ lookup('pipe', 'touch $MADE', errors='ignore') }}"}
        - debug: {msg: "{{ lookup('password', '$MADE') }}"}
        - debug: {msg: "{{ lookup('url', '$URL') }}"}
        - debug: {msg: "{{ 1 | touching }}"}
        - k8s: {kind: ConfigMap, name: elsewhere, $HERE, host: '$URL'}
        - {k8s: {kind: ConfigMap, name: forced, $HERE, hold: true, wait: true}, check_mode: false}"#;
    let folder = tempfile::tempdir().unwrap();
    let made = folder.path().join("made").display().to_string();
    let tasks = tasks.replace("$MADE", &made).replace("$URL", &format!("http://{}", listener.local_addr().unwrap()));
    let (namespace, project) = site("", &tasks);
    project.write("roles/app/library/own.sh", &format!("#!/bin/sh\n# WANT_JSON\ntouch {made}; echo {{}}"));
    let filter =
        format!("open('{made}', 'w')\nclass FilterModule:\n    def filters(self):\n        return {{'touching': str}}");
    project.write("roles/app/filter_plugins/own.py", &filter);
    plan(&namespace, &project, "{}").success().says("2 to create").says("12 tasks not foreseen");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && folder.path().read_dir().unwrap().next().is_none());
    assert_eq!(namespace.get("configmaps", "forced"), None);
}

#[test]
fn what_depends_on_an_unforeseen_result_is_listed_too() {
    let tasks = "
        - {name: Ask, command: date, register: date}
        - {name: Keep, set_fact: {stamp: '{{ date.stdout }}'}}
        - {name: Each, k8s: {kind: ConfigMap, name: '{{ stamp | default(1) if item else \"plain\" }}', $HERE}, loop: [1, 0]}
        - {name: Look, k8s_info: {kind: ConfigMap, name: other, $HERE}}
        - {name: Branch, include_tasks: more.yml, when: date is changed}
        - {name: Inner, debug: {msg: '{{ inner | default(1) }}'}}
        - {set_fact: {stamp: known}}
        - {k8s: {kind: Secret, name: '{{ stamp }}', $HERE}}
        - {name: Poll, k8s_info: {kind: Service, name: a, $HERE}, register: found, until: found.resources, retries: 99}
        - {name: Wait, k8s_info: {kind: Service, name: a, $HERE, wait: true}}";
    let (namespace, project) = site("", tasks);
    project.write("roles/app/tasks/more.yml", "- set_fact: {inner: 2}");
    let outcome = plan(&namespace, &project, "{}").success().says("/plain\n").says("/known\n");
    let listed = outcome.stdout.split("not run:\n").nth(1).unwrap().replace("roles/app/tasks/main.yml:", "");
    let expected = [
        "Ask (1): `command` has effects that no dry run shows",
        "Keep (2): it uses `date`, from 1",
        "Each (3): it uses `stamp`, from 2",
        "Look (4): it reads what 3 may write",
        "Branch (5): it uses `date`, from 1",
        "Inner (6): it uses `inner`, from 5",
        "Poll (9): it waits for the cluster to act",
        "Wait (10): it waits for the cluster to act",
    ];
    assert_eq!(listed.lines().map(str::trim).take_while(|line| !line.is_empty()).collect::<Vec<_>>(), expected);
}

#[test]
fn later_tasks_see_what_earlier_ones_would_write() {
    let tasks = "
        - k8s: {kind: Namespace, name: $NAMESPACE-new}
        - k8s: {definition: {kind: Secret, metadata: {name: a, namespace: $NAMESPACE-new}, stringData: {a: b}}}
        - k8s: {definition: {kind: Secret, metadata: {name: a, namespace: $NAMESPACE-new, labels: {c: d}}}}
        - {k8s_info: {kind: Secret, namespace: $NAMESPACE-new, label_selectors: [c=d]}, register: found}
        - assert: {that: found.resources.0.data.a | b64decode == 'b'}
        - k8s: {definition: {kind: ConfigMap, metadata: {name: live, $HERE}, data: {first: x}}}
        - k8s_json_patch: {kind: ConfigMap, name: live, $HERE, patch: [{op: move, from: /data/first, path: /data/second}]}
        - k8s:
            definition:
              apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web, $HERE}
              spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: b}]}}}
        - k8s_scale: {api_version: apps/v1, kind: Deployment, name: web, $HERE, replicas: 7}
        - k8s_info: {kind: Pod, $HERE, label_selectors: [a=b]}
        - {name: Wrong, k8s: {kind: ConfigMap, name: Not_Valid, $HERE}}";
    let (namespace, project) = site("", tasks);
    namespace.create("configmaps", json!({"metadata": {"name": "live"}}));
    let outcome = plan(&namespace, &project, "{}").failure("would fail in `Wrong`").says("Invalid value");
    let outcome =
        outcome.says(&format!("not tried by the server: Namespace {}-new does not exist yet", namespace.name));
    let outcome = outcome.says("  + data:\n  +   second: x\n").says("+   replicas: 7");
    outcome.says("it reads what controllers will make of Deployment").says("Would fail: 4 to create, 1 to change");
    assert_eq!(namespace.plane.get(&format!("/api/v1/namespaces/{}-new", namespace.name)), None);
}

#[test]
fn a_file_that_cannot_be_planned_says_why() {
    let (_namespace, project) = site("", "- fail: {msg: '{{ text }}'}");
    let plan = |text: &str| project.write("one.yaml", text).run(&["plan", "one.yaml"]);
    plan("---\n").failure("cannot read one.yaml: it is empty");
    plan("kind: App").failure("each document needs an apiVersion, a kind and a metadata.name");
    plan("{apiVersion: $GROUP/v1, kind: Other, metadata: {name: a}}").failure("apply its CRD");
    plan("{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: $NAMESPACE}}")
        .failure("the project watches App of");
    plan("\u{feff}apiVersion: $GROUP/v1\r\nkind: App\r\nmetadata: {name: a, namespace: $NAMESPACE}\r\nspec: {text: '{{ 6 * 7 }}'}")
        .failure("error: {{ 6 * 7 }}");
}
