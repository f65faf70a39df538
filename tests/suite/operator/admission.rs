//! `validate:`, as the real API server calls it.

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::app::{App, assert_mentions, records};
use crate::support::{Operator, eventually, free_port};

const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

const RULES: &str = "
    - assert:
        that: replica_count | default(1) <= 5
        fail_msg: '{{ replica_count | default }} replicas are too many for {{ note | default(\"one\") }}'
    ";

fn app_with(rules: &str, fields: &str) -> App {
    let app = App::new("[]", &format!("validate: rules, {fields}"));
    app.project.write("roles/rules/tasks/main.yml", rules);
    app
}

/// The API server's message, if it refuses.
fn refusal(app: &App, method: &str, path: &str, body: Value) -> Option<String> {
    let (code, reply) = app.ns.plane.request(method, &app.ns.path(&app.resource, path), Some(&body));
    (code >= 300).then(|| reply["message"].as_str().unwrap().to_owned())
}

fn try_create(app: &App, labels: Value, spec: Value) -> Option<String> {
    let metadata = json!({"generateName": "trial-", "labels": labels});
    let object =
        json!({"apiVersion": format!("{}/v1", app.ns.group), "kind": "App", "metadata": metadata, "spec": spec});
    refusal(app, "POST", "?dryRun=All", object)
}

fn try_spec(app: &App, spec: Value) -> Option<String> {
    try_create(app, json!({"tier": "gold"}), spec)
}

/// The API server takes a moment to learn of a configuration.
fn until_in_force(app: &App) {
    eventually("a bad spec is refused by the role", || {
        try_spec(app, json!({"replicaCount": 9})).is_some_and(|message| message.contains("9 replicas are too many"))
    });
}

fn configuration_of(app: &App, operator: &Operator) -> Option<Value> {
    let name = records(operator, "Admission is registered")[0]["configuration"].as_str().unwrap().to_owned();
    app.ns.plane.get(&format!("{CONFIGURATIONS}/{name}"))
}

#[test]
fn kubectl_apply_refuses_a_bad_spec_with_the_message_of_the_assert() {
    let more = "
    - assert:
        that: ansible_operator_admission.old_object.spec.disk == disk
        fail_msg: '{{ ansible_operator_admission.operation }} may not change the disk'
      when: ansible_operator_admission.old_object
    - k8s_info: {kind: Secret, name: '{{ login }}', namespace: '{{ ansible_operator_meta.namespace }}'}
      register: found
      when: login is defined
    - fail: {msg: '{{ found.resources[0].data.password | b64decode }} is too weak'}
      when: login is defined
    ";
    let app = app_with(&[RULES, more].concat(), "");
    app.ns.create("secrets", json!({"metadata": {"name": "login"}, "stringData": {"password": "tr0ub4dor"}}));
    let mut operator = app.start(&["--ansible-args=--tags=none"]);
    until_in_force(&app);

    // In block style, since some versions of kubectl take whatever starts with a brace for JSON.
    let manifest = "
        apiVersion: $GROUP/v1
        kind: App
        metadata: {name: one, namespace: $NAMESPACE}
        spec: {replicaCount: 6}
        ";
    app.project.write("bad.yaml", manifest);
    let mut kubectl = app.ns.plane.kubectl();
    kubectl.env("HOME", app.project.root());
    let output = kubectl.args(["apply", "--validate=false", "-f"]).arg(app.project.path("bad.yaml")).output();
    assert_mentions(
        &String::from_utf8_lossy(&output.unwrap().stderr),
        &[r#"The App "one" is invalid: spec: 6 replicas are too many"#],
    );
    assert_eq!(app.get(), None);

    assert_mentions(&try_spec(&app, json!({"replicaCount": 9, "note": "{{ 6 * 7 }}"})).unwrap(), &["for {{ 6 * 7 }}"]);
    assert_mentions(&try_spec(&app, json!({"login": "login"})).unwrap(), &[": ******** is too weak"]);
    app.create(json!({"disk": "small"}));
    app.patch(json!({"spec": {"replicaCount": 2}}));
    let refused = refusal(&app, "PATCH", "one", json!({"spec": {"disk": "large"}}));
    assert_mentions(&refused.unwrap(), &["UPDATE may not change the disk"]);
    // The API server asks again when a patch races with a write of the status.
    assert!(operator.metric("understudy_admission_reviews_total", &[r#"result="allowed""#]) >= 2.0);
    assert!(!operator.log().contains("tr0ub4dor"));

    assert!(configuration_of(&app, &operator).is_some());
    operator.signal(Signal::SIGTERM);
    assert!(operator.wait().success());
    assert_eq!(configuration_of(&app, &operator), None, "it led to a process on this machine");
}

#[test]
fn a_role_that_may_write_is_refused_at_load_and_by_check() {
    let cases = [
        ("- k8s: {definition: '{{ wanted }}'}", "`k8s` may write"),
        ("- block: [{debug: }]\n  rescue: [{command: date}]", "`command` may write"),
        ("- include_tasks: more.yml", "`copy` may write"),
        ("- debug: {msg: \"{{ lookup('pipe', 'date') }}\"}", "a lookup that may write"),
    ];
    let app = app_with("[]", "");
    app.project.write("roles/rules/tasks/more.yml", "- copy: {dest: a, content: b}");
    for (tasks, cause) in cases {
        app.project.write("roles/rules/tasks/main.yml", tasks);
        for command in [&["check"][..], &["run"]] {
            app.project.run(command).failure("must be read-only").says(cause).says("roles/rules/tasks/");
        }
    }
    app.project.write("watches.yaml", "- {version: v1, kind: App, role: app, validate: rulse}");
    app.project.run(&["check"]).failure("the role `rulse` was not found").says("did you mean `rules`?");
}

#[test]
fn a_write_that_only_a_run_can_find_is_refused_then() {
    let app = app_with(&[RULES, "\n    - include_tasks: '{{ way }}.yml'\n      when: way is defined"].concat(), "");
    let ways = [
        (
            "object",
            "- k8s: {definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: one, namespace: $NAMESPACE}}}",
        ),
        ("command", "- shell: touch ~/written"),
        ("lookup", "- debug: {msg: \"{{ lookup('pipe', 'touch ~/written') }}\"}"),
    ];
    for (way, tasks) in ways {
        app.project.write(&format!("roles/rules/tasks/{way}.yml"), tasks);
    }
    let _operator = app.start(&[]);
    until_in_force(&app);
    for (way, _) in ways {
        assert_mentions(&try_spec(&app, json!({"way": way})).unwrap(), &["read-only"]);
    }
    assert!(app.config().is_null() && !app.project.path("written").exists());
}

/// A Service that leads to whichever replica is on `port`.
struct Front {
    app: App,
    port: u16,
}

impl Front {
    fn new(app: App) -> Front {
        let spec = json!({"type": "ExternalName", "externalName": "localhost"});
        app.ns.create("services", json!({"metadata": {"name": "hook"}, "spec": spec}));
        Front { app, port: free_port() }
    }

    fn replica(&self, port: u16, flags: &[&str]) -> Operator {
        let service = format!("--webhook-service={}/hook:{}", self.app.ns.name, self.port);
        self.app.start(&[&[&service, &*format!("--webhook-bind-address=127.0.0.1:{port}")], flags].concat())
    }

    fn certificate(&self) -> Value {
        self.app.ns.get("secrets", "hook-understudy-tls").unwrap()["data"]["tls.crt"].clone()
    }
}

#[test]
fn deletion_finalizers_and_status_are_never_blocked_even_while_no_replica_answers() {
    let front = Front::new(app_with(RULES, "selector: {matchLabels: {tier: gold}}"));
    let app = &front.app;
    app.create(json!({"replicaCount": 9}));
    let mut operator = front.replica(front.port, &[]);
    until_in_force(app);
    assert_eq!(try_create(app, json!({}), json!({"replicaCount": 9})), None, "it is not selected");
    let promotion = json!({"metadata": {"labels": {"tier": "gold"}}});
    assert_mentions(&refusal(app, "PATCH", "one", promotion.clone()).unwrap(), &["too many"]);
    app.patch(json!({"spec": {"replicaCount": 1}}));
    app.patch(promotion);
    operator.signal(Signal::SIGTERM);
    assert!(operator.wait().success());

    for spec in [json!({"replicaCount": 2}), Value::Null] {
        assert_mentions(&refusal(app, "PATCH", "one", json!({"spec": spec})).unwrap(), &["failed calling webhook"]);
    }
    app.ns.patch(&app.resource, "one/status", json!({"status": {"mood": "calm"}}));
    app.patch(json!({"metadata": {"finalizers": ["example.com/a", "example.com/b"], "annotations": {"a": "b"}}}));
    app.patch(json!({"metadata": {"finalizers": ["example.com/a"]}}));
    app.delete();
    app.patch(json!({"metadata": {"finalizers": null}, "spec": {"replicaCount": 7}}));
    assert_eq!(app.get(), None);

    app.project.write("watches.yaml", "- {group: $GROUP, version: v1, kind: App, role: app}");
    let _without_rules = front.replica(front.port, &[]);
    eventually("a rule that was taken out is unregistered", || try_spec(app, json!({"replicaCount": 9})).is_none());
}

#[test]
fn replicas_share_a_certificate_that_outlives_them_and_is_replaced_before_it_expires() {
    let front = Front::new(app_with(RULES, ""));
    let (app, namespace) = (&front.app, format!("--leader-election-namespace={}", front.app.ns.name));
    let election = ["--leader-elect", "--leader-election-id=lock", &namespace];
    let mut leader = front.replica(free_port(), &election);
    leader.wait_for("Acquired the lease");
    leader.wait_for("Admission is registered");
    let first = front.certificate();
    let standby = front.replica(front.port, &election);
    until_in_force(app);
    assert_eq!(front.certificate(), first);
    assert!(records(&standby, "Issued a certificate").is_empty());

    let mut parameters = rcgen::CertificateParams::new([format!("hook.{}.svc", app.ns.name)]).unwrap();
    parameters.not_after = time::OffsetDateTime::now_utc() + time::Duration::days(3);
    let key = rcgen::KeyPair::generate().unwrap();
    let [old, key] =
        [parameters.self_signed(&key).unwrap().pem(), key.serialize_pem()].map(|pem| BASE64_STANDARD.encode(pem));
    app.ns.patch("secrets", "hook-understudy-tls", json!({"data": {"tls.crt": old, "tls.key": key}}));
    let mut newcomer = front.replica(free_port(), &election);
    newcomer.wait_for("Admission is registered");
    assert!(front.certificate() != old && front.certificate() != first);
    let bundle = &configuration_of(app, &newcomer).unwrap()["webhooks"][0]["clientConfig"]["caBundle"];
    assert_eq!(pem::parse_many(BASE64_STANDARD.decode(bundle.as_str().unwrap()).unwrap()).unwrap().len(), 2);
    // The standby has not seen the new certificate yet, and is still trusted.
    assert_eq!(try_spec(app, json!({})), None);

    drop(standby);
    let _restarted = front.replica(front.port, &election);
    until_in_force(app);
}

#[test]
fn a_kind_is_validated_once_its_crd_comes_and_missing_rights_are_named() {
    let app = app_with(RULES, "");
    app.project.write("watches.yaml", "- {group: $GROUP, version: v1, kind: Late, role: app, validate: rules}");
    let operator = app.start(&[]);
    let late = App { resource: app.ns.define("Late"), ..app };
    let bad = json!({"apiVersion": format!("{}/v1", late.ns.group), "kind": "Late", "metadata": {"name": "a"}, "spec": {"replicaCount": 9}});
    eventually("the new kind is validated", || {
        refusal(&late, "POST", "?dryRun=All", bad.clone()).is_some_and(|it| it.contains("too many"))
    });
    assert_eq!(operator.metric("understudy_admission_registered", &[]), 1.0);

    let kubeconfig = late.ns.kubeconfig_for(json!([]));
    let late = late.env("KUBECONFIG", kubeconfig);
    let mut powerless = late.start(&[]);
    powerless.wait_for("Cannot register admission");
    assert_mentions(&powerless.log(), &["validatingwebhookconfigurations", "forbidden"]);
    assert_eq!(powerless.metric("understudy_admission_registered", &[]), 0.0);
}
