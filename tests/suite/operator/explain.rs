//! `understudy explain`, by URL and through the cluster.

use serde_json::{Value, json};

use super::app::{App, WAIT_FOR_GO, WRITE_CONFIG, assert_mentions, runs};
use crate::support::{Node, Operator, Outcome, eventually};

const LEASES: &str = "coordination.k8s.io/v1/leases";

/// Prints a password before anything shows that it is one.
pub const LEAKY: &str = "
    - set_fact: {phrase: \"{{ lookup('env', 'PHRASE') }}\"}
    - name: Choose {{ phrase }}
      debug: {msg: chosen}
    - name: Store it
      k8s:
        definition:
          apiVersion: v1
          kind: Secret
          metadata: {name: login, namespace: $NAMESPACE}
          stringData: {password: '{{ phrase }}'}
    - name: Never
      fail:
      when: false
    - name: Log in
      fail: {msg: 'refused {{ phrase }}'}
    ";

fn explain(app: &App, operator: &Operator, arguments: &[&str]) -> Outcome {
    let url = format!("--url=127.0.0.1:{}", operator.metrics_port);
    app.project.run(&[&["explain", &url], arguments].concat())
}

fn document(app: &App, operator: &Operator, is_awaited: impl Fn(&Value) -> bool) -> Value {
    eventually("the explanation", || {
        serde_json::from_str(&explain(app, operator, &["apps", "one", "--format=json"]).stdout).ok().filter(&is_awaited)
    })
}

#[test]
fn it_tells_why_each_run_was_what_it_changed_and_what_is_not_ready() {
    let claim = "
    - name: Claim a disk
      k8s:
        definition:
          apiVersion: v1
          kind: PersistentVolumeClaim
          metadata: {name: data, namespace: $NAMESPACE}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    ";
    let app = App::new(&[WRITE_CONFIG, WAIT_FOR_GO, claim].concat(), "");
    let operator = app.launch(json!({}));
    let waiting = document(&app, &operator, |it| it["runs"][0]["tasks"][0].is_object());
    assert_eq!([&waiting["runs"][0]["outcome"], &waiting["readiness"]["reason"]], ["running", "RunInProgress"]);
    app.signal_go();
    document(&app, &operator, |it| it["runs"][1]["outcome"] == "unchanged");
    app.patch(json!({"spec": {"colour": "blue"}}));

    let found = document(&app, &operator, |it| it["runs"][3]["outcome"] == "unchanged");
    let edit = &found["runs"][2];
    assert_eq!((&edit["trigger"], &edit["generation"]), (&json!("spec edited"), &json!(2)));
    let task = &edit["tasks"][0];
    assert_eq!(
        [&task["name"], &task["status"], &task["place"]],
        ["Write the config", "changed", "roles/app/tasks/main.yml:1"]
    );
    assert_eq!(task["changes"], json!([format!("updated ConfigMap {}/one: data.colour", app.ns.name)]));
    assert!(task["durationMs"].as_f64().unwrap() > 0.0);

    let text = explain(&app, &operator, &["App", "one", "-n", &app.ns.name]).success().stdout;
    assert_mentions(&text, &["(spec edited): made changes", "data.colour", "then: rest until an event"]);
    assert_mentions(text.lines().last().unwrap(), &["Not ready (ObjectProgressing)", "PersistentVolumeClaim"]);
    assert_eq!(text.matches("Wait for the signal").count(), 1, "{text}");
    assert_eq!(explain(&app, &operator, &["App", "one", "--all"]).stdout.matches("Wait for the signal").count(), 4);

    explain(&app, &operator, &["Ap", "one"]).failure("`Ap` is none of the operator's kinds: App");
    explain(&app, &operator, &["App", "one", "-n", "other"]).failure("sees no App `one` in other");
    app.delete();
    app.create(json!({"waits": false}));
    document(&app, &operator, |it| {
        it["generation"] == 1 && it["runs"][0]["trigger"] != "start-up" && it["runs"][0].is_object()
    });
}

#[test]
fn secrets_are_masked_and_a_failure_is_told_without_a_status() {
    let app = App::new(LEAKY, "manageStatus: false").env("PHRASE", "tr0ub4dor");
    let operator = app.launch(json!({}));
    eventually("two runs", || runs(&operator).len() >= 2);
    let found =
        document(&app, &operator, |it| it["runs"].as_array().unwrap().iter().all(|run| run["outcome"] == "failed"));
    assert!(!found.to_string().contains("tr0ub4dor"), "{found}");
    let text = explain(&app, &operator, &["app", "one", "--all"]).success().stdout;
    assert_mentions(&text, &["Choose ********", "skipped", "refused ********", "Not ready (RunFailed)"]);
}

#[test]
fn a_run_under_way_shows_no_name_that_may_yet_prove_secret() {
    let tasks = LEAKY.replace("\n    - name: Store it", &format!("{WAIT_FOR_GO}- name: Store it"));
    let app = App::new(&tasks, "").env("PHRASE", "tr0ub4dor");
    let operator = app.launch(json!({}));
    let found = document(&app, &operator, |it| it["runs"][0]["tasks"][1].is_object());
    assert!(!found.to_string().contains("tr0ub4dor"), "{found}");
}

#[test]
fn it_finds_the_replica_by_its_lease_and_needs_the_right_to_read_metrics() {
    let app = App::new(WRITE_CONFIG, "");
    let (kind, ns) = (format!("apps.{}", app.ns.group), app.ns.name.as_str());
    let explain = |more: &[&str]| app.project.run(&[&["explain", &kind, "one", "-n", ns], more].concat());
    explain(&[]).failure("found no Lease").says("--url");

    app.create(json!({}));
    let namespace = format!("--leader-election-namespace={ns}");
    let flags =
        ["--metrics-secure", "--metrics-require-rbac", "--leader-elect", "--leader-election-id=lock", &namespace];
    let leader = app.start(&flags);
    app.until("Ready", "True");
    let standby = app.start(&flags);
    // A holder is named after its host, so each replica's Pod needs a copy of the lease.
    let (node, lease) = (Node::start(&app.ns), app.ns.get(LEASES, "lock").unwrap());
    for (pod, operator) in [("replica-1", &standby), ("replica-2", &leader)] {
        let arguments = ["--metrics-secure".to_owned(), format!("--metrics-bind-address=:{}", operator.metrics_port)];
        node.run_pod(pod, json!([{"name": "manager", "image": "none", "command": ["true"], "args": arguments}]));
        let metadata = json!({"name": pod, "labels": lease["metadata"]["labels"], "annotations": lease["metadata"]["annotations"]});
        app.ns.create(LEASES, json!({"metadata": metadata, "spec": {"holderIdentity": format!("{pod}_0")}}));
    }

    let token_of = |kubeconfig| {
        let config: Value = serde_json::from_slice(&std::fs::read(kubeconfig).unwrap()).unwrap();
        format!("--token={}", config["users"][0]["user"]["token"].as_str().unwrap())
    };
    let token = token_of(app.ns.plane.operator_kubeconfig());
    explain(&[]).failure("wants a valid token");
    explain(&[&token_of(app.ns.kubeconfig_for(json!([])))]).failure("may not get /metrics");
    explain(&[&token]).success().says("Write the config").says("Ready (SucceededAndHealthy)");
    explain(&[&token, &format!("--operator={ns}/replica-1")]).failure("this replica holds no lease");

    let url = format!("--url=https://127.0.0.1:{}/metrics", leader.metrics_port);
    explain(&[&token, &url]).failure("--insecure-skip-tls-verify");
    explain(&[&token, &url, "--insecure-skip-tls-verify"]).success();
}
