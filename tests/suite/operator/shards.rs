//! `--shards`: replicas that join, leave, die, are paused, and disagree on the number.

use std::collections::HashMap;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::app::{A_WHILE, App, WAIT_FOR_GO, WRITE_CONFIG, assert_mentions, records, runs};
use crate::support::{Operator, condition, eventually, throughout};

const LEASES: &str = "coordination.k8s.io/v1/leases";
/// So that whatever changes hands was released, and did not expire.
const FOR_EVER: [&str; 2] = ["--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=5m"];

/// Leaves a ConfigMap that says which replica ran which spec. With `child`, a child process leaves one too.
const SIGN: &str = "
    - k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: \"{{ ansible_operator_meta.name }}-{{ colour }}-by-{{ lookup('env', 'REPLICA') }}\"
            namespace: $NAMESPACE
    ";
const CHILD: &str = "
    - shell: |
        touch ~/child-of-$REPLICA
        until test -e ~/paused || ! test -d ~; do sleep 0.1; done
        kubectl create configmap child-by-$REPLICA --namespace $NAMESPACE || true
      when: child | default(false)
    ";

fn start(app: &App, flags: &[&str], durations: [&str; 2]) -> Operator {
    let namespace = format!("--leader-election-namespace={}", app.ns.name);
    app.start(&[&["--leader-election-id=lock", &namespace, "--zap-time-encoding=nanos"], flags, &durations].concat())
}

fn held(operator: &Operator) -> usize {
    operator.metric("understudy_shard_held", &[]) as usize
}

fn create_many(app: &App, count: usize, spec: &Value) -> Vec<String> {
    let names: Vec<String> = (0..count).map(|index| format!("app{index}")).collect();
    names.iter().for_each(|name| drop(app.ns.create_custom("App", name, spec.clone())));
    names
}

fn all_are_ready(app: &App) -> bool {
    app.ns.list(&app.resource).iter().all(|resource| {
        let ready = condition(resource, "Ready");
        ready["status"] == "True" && ready["observedGeneration"] == resource["metadata"]["generation"]
    })
}

fn names(app: &App, resource: &str) -> Vec<String> {
    app.ns.list(resource).iter().map(|it| it["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

fn now() -> i64 {
    jiff::Timestamp::now().as_nanosecond().try_into().unwrap()
}

/// The resources whose runs are under way.
fn under_way(operator: &Operator) -> Vec<String> {
    let (started, finished) = (records(operator, "Run started"), runs(operator));
    let open = started.iter().filter(|start| finished.iter().all(|end| end["job"] != start["job"]));
    open.map(|start| start["name"].as_str().unwrap().to_owned()).collect()
}

/// Each replica comes with the time at which it was stopped, which is where its runs end at the latest.
fn assert_no_runs_overlap(replicas: &[(&Operator, i64)]) {
    let mut spans: HashMap<String, Vec<(i64, i64)>> = HashMap::new();
    for (operator, stopped) in replicas {
        let (started, finished) = (records(operator, "Run started"), runs(operator));
        for start in started {
            let end = finished.iter().find(|end| end["job"] == start["job"]).and_then(|end| end["ts"].as_i64());
            let span = (start["ts"].as_i64().unwrap(), end.unwrap_or(i64::MAX).min(*stopped));
            assert!(span.0 < *stopped, "a run began after its replica was stopped: {start}");
            spans.entry(start["name"].to_string()).or_default().push(span);
        }
    }
    for (name, mut spans) in spans {
        spans.sort();
        assert!(spans.windows(2).all(|pair| pair[0].1 <= pair[1].0), "runs of {name} overlap: {spans:?}");
    }
}

#[test]
fn of_three_replicas_one_is_killed_and_one_paused_past_its_lease() {
    let mut app = App::new(&[CHILD, WAIT_FOR_GO, WRITE_CONFIG, SIGN].concat(), "");
    let mut replicas = Vec::new();
    for name in ["killed", "paused", "survivor"] {
        let scratch = app.project.root().to_owned();
        app = app.env("REPLICA", name).env("TMPDIR", scratch);
        replicas.push(start(
            &app,
            &["--shards=6"],
            ["--leader-elect-lease-duration=15s", "--leader-elect-renew-deadline=14s"],
        ));
    }
    let all = create_many(&app, 18, &json!({"colour": "red", "waits": false}));
    let [killed, paused, survivor] = &mut replicas[..] else { unreachable!() };
    eventually("each has two shards", || [&*killed, paused, survivor].map(held) == [2, 2, 2]);
    assert_eq!(survivor.metric("understudy_shard_replicas", &[]), 3.0);
    eventually("all rest", || {
        all_are_ready(&app) && [&*killed, paused, survivor].iter().all(|it| under_way(it).is_empty())
    });

    let edit = |name: &str, spec: Value| drop(app.ns.patch(&app.resource, name, json!({"spec": spec})));
    all.iter().for_each(|name| edit(name, json!({"colour": "green"})));
    eventually("all are green", || all_are_ready(&app));
    let signed = names(&app, "configmaps");
    let with_child = signed.iter().find_map(|name| name.strip_suffix("-green-by-paused")).unwrap();
    all.iter().for_each(|name| edit(name, json!({"colour": "blue", "waits": true, "child": name == with_child})));
    eventually("every run is under way", || {
        let counts = [&*killed, paused, survivor].map(|it| under_way(it).len());
        counts.iter().sum::<usize>() == all.len()
            && !counts.contains(&0)
            && app.project.path("child-of-paused").exists()
    });

    killed.signal(Signal::SIGKILL);
    paused.signal(Signal::SIGSTOP);
    let stopped = now();
    eventually("the survivor has every shard", || held(survivor) == 6);
    app.project.write("paused", "");
    app.signal_go();
    eventually("all converge", || all_are_ready(&app));
    // Its runs find what they waited for, and its child's request is at the proxy's door.
    paused.signal(Signal::SIGCONT);
    assert_eq!(paused.wait().code(), Some(1));
    assert_mentions(&paused.log(), &["the lease was lost"]);

    let late: Vec<String> =
        names(&app, "configmaps").into_iter().filter(|it| it.contains("-blue-") || it.starts_with("child")).collect();
    assert!(late.len() == all.len() + 1 && late.iter().all(|name| name.ends_with("-by-survivor")), "{late:?}");
    assert!(all_are_ready(&app), "the paused replica wrote a status");
    assert!(all.iter().all(|name| app.ns.get("configmaps", name).unwrap()["data"]["colour"] == "blue"));
    assert_no_runs_overlap(&[(killed, stopped), (paused, stopped), (survivor, i64::MAX)]);
    eventually("the leases of the dead are gone", || names(&app, LEASES).len() == 1 + 6 + 1);
}

#[test]
fn a_shard_changes_hands_only_once_its_runs_have_ended_and_with_what_they_hold() {
    let hold = "
    - k8s:
        hold: true
        definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ ansible_operator_meta.name }}', namespace: $NAMESPACE}}
      when: lookup('env', 'REPLICA') == 'first'
    ";
    let app = App::new(&[WAIT_FOR_GO, hold].concat(), "");
    let rules = json!([
        {"apiGroups": [app.ns.group], "resources": ["apps", "apps/status"], "verbs": ["get", "list", "watch", "update"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "watch", "create", "patch"]},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "list", "create", "update", "patch", "delete"]},
    ]);
    let kubeconfig = app.ns.kubeconfig_for(rules);
    let app = app.env("KUBECONFIG", kubeconfig).env("REPLICA", "first");
    let all = create_many(&app, 16, &json!({}));
    let mut first = start(&app, &["--shards=2"], FOR_EVER);
    eventually("every run is under way", || under_way(&first).len() == all.len());

    let app = app.env("REPLICA", "second");
    let second = start(&app, &["--shards=2"], FOR_EVER);
    eventually("the first knows of the second", || first.metric("understudy_shard_replicas", &[]) == 2.0);
    throughout("the busy shards stay", A_WHILE, || held(&first) == 2 && held(&second) == 0);
    app.signal_go();
    eventually("each has one", || held(&first) == 1 && held(&second) == 1 && all_are_ready(&app));

    first.signal(Signal::SIGTERM);
    assert!(first.wait().success());
    all.iter().for_each(|name| app.ns.delete(&app.resource, name));
    eventually("the second lifts the holds of the first", || {
        let finalizers =
            |name: &String| app.ns.get("configmaps", name).unwrap_or_default()["metadata"]["finalizers"].clone();
        all.iter().all(|name| finalizers(name).is_null())
    });
    assert_no_runs_overlap(&[(&first, i64::MAX), (&second, i64::MAX)]);
    assert!(!first.log().contains("Cannot read or write the lease"));
}

#[test]
fn a_rollout_between_a_leader_and_different_numbers_of_shards_mixes_none() {
    let app = App::new("[]", "");
    app.create(json!({}));
    let mut old = start(&app, &["--leader-elect"], FOR_EVER);
    old.wait_for("Run finished");
    for (flag, leases) in [("--shards=3", 1 + 3 + 1), ("--shards=2", 1 + 2 + 1), ("--leader-elect", 1 + 2)] {
        let mut new = start(&app, &[flag], FOR_EVER);
        new.wait_for("Waiting for the lease");
        throughout("the newcomer waits", A_WHILE / 3, || new.metric("leader_election_master_status", &[]) == 0.0);
        let stopped = now();
        old.signal(Signal::SIGTERM);
        assert!(old.wait().success());
        new.wait_for("Run finished");
        assert!(records(&new, "Run started")[0]["ts"].as_i64().unwrap() > stopped);
        eventually("no lease is left over", || names(&app, LEASES).len() == leases);
        old = new;
    }
}

#[test]
fn a_replica_ends_when_the_common_lease_or_a_shard_is_found_to_be_anothers() {
    let apps = ["lock", "lock-shard-1"].map(|lease| (App::new("[]", ""), lease));
    let mut operators = apps.each_ref().map(|(app, _)| start(app, &["--shards=2"], FOR_EVER));
    for ((app, lease), operator) in apps.iter().zip(&operators) {
        eventually("it has both shards", || held(operator) == 2);
        app.ns.patch(LEASES, lease, json!({"spec": {"holderIdentity": "another"}}));
    }
    for operator in &mut operators {
        assert_eq!(operator.wait().code(), Some(1));
        assert_mentions(&operator.log(), &["the lease was lost"]);
    }
}
