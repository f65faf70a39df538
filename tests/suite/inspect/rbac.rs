//! `understudy rbac`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::with_role;
use crate::support::{Operator, Project, condition, eventually, plane};

fn documents(project: &Project, flags: &[&str]) -> Vec<Value> {
    let text = project.run(&[&["rbac"], flags].concat()).success().stdout;
    serde_yaml::Deserializer::from_str(&text).map(|document| Value::deserialize(document).unwrap()).collect()
}

/// The verbs of each `resource.group`.
fn verbs(role: &Value) -> BTreeMap<String, String> {
    let words = |list: &Value| -> Vec<String> { serde_json::from_value(list.clone()).unwrap() };
    let entries = role["rules"].as_array().unwrap().iter().flat_map(|rule| {
        let name = |resource| format!("{resource}.{}", words(&rule["apiGroups"])[0]).trim_end_matches('.').to_owned();
        words(&rule["resources"]).into_iter().map(move |resource| (name(resource), words(&rule["verbs"]).join(" ")))
    });
    entries.collect()
}

fn marks(project: &Project) -> Vec<String> {
    let text = project.run(&["rbac"]).success().stdout;
    text.lines().filter_map(|line| line.strip_prefix("#   roles/app/")).map(str::to_owned).collect()
}

#[test]
fn the_operator_does_all_its_work_under_exactly_these_rules() {
    let namespace = plane().namespace();
    let apps = namespace.define("App");
    let project = Project::in_namespace(&namespace);
    project.write(
        "watches.yaml",
        "- {group: $GROUP, version: v1, kind: App, role: app, prune: true, requeueOnChange: true, \
         finalizer: {name: a.b/c, vars: {wanted: absent}}}",
    );
    let tasks = "
        - k8s: {template: web.j2}
        - k8s: {kind: cm, name: extra, $HERE, hold: true}
          when: size == 1
        - k8s: {kind: Secret, name: kept, $HERE, force: true, state: '{{ wanted | default(\"present\") }}'}
        - k8s_scale: {api_version: apps/v1, kind: Deployment, name: web, $HERE, replicas: '{{ size }}', wait: false}
        - k8s_event: {name: done, $HERE, involvedObject: {apiVersion: $GROUP/v1, kind: App, name: one, $HERE}, reason: Done, message: \"{{ query('k8s', kind='Service', namespace='$NAMESPACE') }}.\"}
        - k8s_status: {api_version: $GROUP/v1, kind: App, name: one, $HERE, status: {size: '{{ size }}'}}";
    project.write("roles/app/tasks/main.yml", &tasks.replace("$HERE", "namespace: $NAMESPACE"));
    project.write(
        "roles/app/templates/web.j2",
        "
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: {{ ansible_operator_meta.namespace }}}
        spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: b}]}}}",
    );
    let account = format!("{}/operator", namespace.name);
    let printed =
        documents(&project, &["--namespaced", "--leader-elect", "--name", "own", "--service-account", &account]);
    assert_eq!(printed.iter().map(|document| &document["kind"]).collect::<Vec<_>>(), ["Role", "RoleBinding"]);
    namespace.create("serviceaccounts", json!({"metadata": {"name": "operator"}}));
    namespace.create("rbac.authorization.k8s.io/v1/roles", printed[0].clone());
    namespace.create("rbac.authorization.k8s.io/v1/rolebindings", printed[1].clone());
    // Rules come into force in order, and this waits for a later one.
    namespace.kubeconfig_for(json!([]));

    let project = project.env("KUBECONFIG", namespace.kubeconfig_of("operator").unwrap());
    let flags = ["--leader-elect", "--leader-election-id=own", "--leader-election-namespace", &namespace.name];
    let operator = Operator::start(&project, &flags);
    let settles = |size: i64| {
        eventually("it settles", || {
            let app = namespace.get(&apps, "one").unwrap();
            let converged = condition(&app, "Converged");
            app["status"]["size"] == size && converged["status"] == "True" && converged["observedGeneration"] == size
        })
    };
    namespace.create_custom("App", "one", json!({"size": 1}));
    settles(1);
    namespace.patch(&apps, "one", json!({"spec": {"size": 2}}));
    settles(2);
    assert_eq!(namespace.get("configmaps", "extra"), None);
    namespace.delete(&apps, "one");
    eventually("its finalizer is lifted", || namespace.get(&apps, "one").is_none());

    // The look for dependents at start-up lists every kind, and takes no for an answer. Any other list that is refused
    // is logged.
    let refused = namespace.requests().into_iter().filter(|request| request.code == 403 && request.verb != "list");
    assert_eq!(refused.collect::<Vec<_>>(), []);
    assert!(!operator.log().contains("forbidden"), "{}", operator.log());
    let expected = [
        (format!("apps.{}", namespace.group), "get list watch update"),
        (format!("apps/status.{}", namespace.group), "update patch"),
        ("configmaps".into(), "get list watch create patch delete"),
        ("deployments.apps".into(), "get list watch create patch delete"),
        ("deployments/scale.apps".into(), "patch"),
        ("events".into(), "get create patch"),
        ("leases.coordination.k8s.io".into(), "get create update"),
        ("pods".into(), "list watch"),
        ("secrets".into(), "get list watch create update patch delete"),
        ("services".into(), "get list watch"),
    ];
    assert_eq!(verbs(&printed[0]), expected.map(|(name, verbs)| (name, verbs.to_owned())).into());
}

#[test]
fn every_kind_that_the_server_has_is_known_with_its_plural_and_scope() {
    let (plane, mut tasks, mut expected) = (plane(), String::new(), BTreeMap::new());
    let groups = plane.get("/apis").unwrap();
    let versions = groups["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|group| group["preferredVersion"]["groupVersion"].as_str().unwrap());
    let is_built_in = |version: &&str| !version.contains('.') || version.contains(".k8s.io/");
    for version in versions.filter(is_built_in).chain(["v1"]) {
        let (root, group) = version.split_once('/').map_or(("api", ""), |(group, _)| ("apis", group));
        let served = plane.get(&format!("/{root}/{version}")).unwrap();
        for resource in
            served["resources"].as_array().unwrap().iter().filter(|it| !it["name"].as_str().unwrap().contains('/'))
        {
            let name = resource["shortNames"].get(0).unwrap_or(&resource["kind"]);
            tasks += &format!("- k8s: {{api_version: {version}, kind: {name}, name: a, state: absent}}\n");
            let role = if resource["namespaced"] == true { "Role" } else { "ClusterRole" };
            expected.insert(
                format!("{}.{group}", resource["name"].as_str().unwrap()).trim_end_matches('.').to_owned(),
                role.to_owned(),
            );
        }
    }
    let project = with_role(Project::new(), "", &tasks);
    let roles = documents(&project, &["--namespaced"]);
    let found = roles
        .iter()
        .flat_map(|role| verbs(role).into_keys().map(|name| (name, role["kind"].as_str().unwrap().to_owned())));
    assert_eq!(found.filter(|(name, _)| !name.ends_with("example.com")).collect::<BTreeMap<_, _>>(), expected);
}

#[test]
fn kinds_are_followed_through_loops_variables_includes_and_files() {
    let tasks = r#"
        - {k8s: {definition: "{{ lookup('template', item + '.j2') | from_yaml_all | list }}"}, loop: [several]}
        - {k8s_info: {kind: "{{ item.kind }}", name: "{{ item.name }}"}, loop: "{{ wanted }}"}
        - {include_tasks: more.yml, vars: {file: "{{ 'a' if unknown else 'b' }}.yaml"}}
        - k8s: {state: patched, definition: "{{ base | combine({'spec': {}}) }}"}"#;
    let project = with_role(Project::new(), "manageStatus: false", tasks);
    project.write("roles/app/tasks/more.yml", "- k8s: {src: '{{ file }}', state: absent}");
    project.write("roles/app/files/a.yaml", "{kind: List, items: [{kind: LimitRange}]}");
    project.write("roles/app/files/b.yaml", "{apiVersion: zoo.io/v1, kind: Mouse}");
    project.write(
        "crds/mouse.yaml",
        "{kind: CustomResourceDefinition, spec: {group: zoo.io, names: {kind: Mouse, plural: mice}}}",
    );
    project.write(
        "roles/app/vars/main.yml",
        "wanted: [{kind: Pod, name: '{{ unknown }}'}, {kind: Node}]\nbase: {kind: Service, metadata: {name: '{{ unknown }}'}}",
    );
    project.write(
        "roles/app/templates/several.j2",
        "{% if a %}\r\napiVersion: batch/v1\r\nkind: 'CronJob' # nightly\r\nspec:\r\n  kind: Inner\r\n{% endif %}\r\n---\r\nkind: Secret",
    );
    let mut found = verbs(&documents(&project, &[])[0]);
    found.values_mut().for_each(|verbs| *verbs = verbs.replace("get list watch", "read"));
    let expected = json!({
        "apps.example.com": "read", "events": "create", "cronjobs.batch": "read create patch", "secrets": "read create patch",
        "pods": "read", "nodes": "read", "limitranges": "read delete", "mice.zoo.io": "read delete", "services": "read patch",
    });
    assert_eq!((json!(found), marks(&project)), (expected, vec![]));
}

#[test]
fn what_cannot_be_inferred_is_marked_with_its_place() {
    let tasks = "
        - k8s_info: {kind: '{{ chosen }}'}
        - k8s_info: {kind: '{{ chosen | default(\"Secret\") }}'}
        - shell: echo a | kubectl apply -f -
        - k8s: {src: /tmp/made-by-the-run.yaml}
        - k8s: {api_version: rbac.authorization.k8s.io/v1, kind: Role, name: a}
        - k8s: {api_version: gateway.networking.k8s.io/v1, kind: Gateway, name: a}
        - include_tasks: 'on-{{ platform }}.yml'
        - command: date";
    let expected = [
        "1: not inferred: only a run can tell the kind",
        "2: a resource's variables may choose the kind; assumed Secret",
        "3: not inferred: what `shell` asks of the cluster",
        "4: not inferred: only a run can tell the kind",
        "5: not inferred: the operator must itself have the rights that it grants here",
        "6: the project has no CRD of Gateway; assumed `gateways`, namespaced",
        "7: not inferred: no file fits this include",
    ];
    assert_eq!(marks(&with_role(Project::new(), "", tasks)), expected.map(|mark| format!("tasks/main.yml:{mark}")));
}

#[test]
fn admission_needs_its_webhook_its_certificate_and_live_reads() {
    let project = with_role(Project::new(), "manageStatus: false, validate: guard", "- debug: {}");
    project.write("roles/guard/tasks/main.yml", "- k8s_info: {kind: Service}");
    let roles: Vec<_> = documents(&project, &[]).iter().map(verbs).collect();
    assert_eq!(roles[0]["services"], "get list");
    assert_eq!(roles[0]["validatingwebhookconfigurations.admissionregistration.k8s.io"], "get create update");
    assert_eq!(json!(roles[1]), json!({"secrets": "get create update"}));
}
