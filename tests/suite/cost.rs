//! Guards on the cost of runs, by counts of requests and allocations. `benches/` measures time and memory.

use std::path::Path;

use serde_json::json;

use crate::operator::app::{App, rests_after, runs};
use crate::support::{Operator, Plane, eventually, plane};

/// About a quarter over what it takes today.
#[cfg(debug_assertions)]
const ALLOCATIONS_OF_AN_IDLE_RUN: f64 = 3800.0;

/// The role of the benchmarks, for the kind `App`.
fn typical(plane: &Plane, fields: &str) -> App {
    let (app, role) =
        (App::on(plane, "", fields, |_| {}), Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/typical/roles/site"));
    for file in ["tasks/main.yml", "defaults/main.yml", "templates/deployment.yml.j2"] {
        let text = std::fs::read_to_string(role.join(file)).unwrap();
        let text = text.replace("benches.example.com", "$GROUP").replace("kind: Site", "kind: App");
        app.project.write(&format!("roles/app/{file}"), &text);
    }
    app
}

/// Since the first `skipped` requests. Lists start watches, and do not depend on the number of resources.
fn requests(app: &App, skipped: usize) -> Vec<String> {
    let all = app.ns.requests().into_iter().skip(skipped);
    all.filter(|request| request.verb != "list")
        .map(|request| format!("{} {}", request.verb, request.resource))
        .collect()
}

#[test]
fn a_new_resource_costs_its_writes_and_a_restart_costs_none() {
    // Without controllers, whose progress would add writes of the status.
    let app = typical(&Plane::private(), "");
    let operator = app.launch(json!({}));
    rests_after(&operator, 2);
    let (of_status, others): (Vec<_>, Vec<_>) = requests(&app, 0).into_iter().partition(|it| it.ends_with("/status"));
    assert_eq!(
        others,
        ["secrets", "serviceaccounts", "configmaps", "services", "deployments"].map(|it| format!("create {it}"))
    );
    // Ours at the start, the role's, ours at the end; and one more if a busy machine delays the follow-up run.
    assert!(matches!(of_status.len(), 3 | 4), "{of_status:?}");

    drop(operator);
    let before = app.ns.requests().len();
    rests_after(&app.start(&[]), 1);
    assert_eq!(requests(&app, before), [""; 0]);
}

#[cfg(debug_assertions)]
fn allocations_per_run(operator: &Operator, count: usize) -> f64 {
    let after_runs = |total: usize| {
        eventually("more runs have finished", || runs(operator).len() >= total);
        (operator.metric("debug_allocations", &[]), runs(operator).len())
    };
    let (early, first) = after_runs(3);
    let (late, last) = after_runs(first + count);
    assert!(late > early, "allocations are counted");
    (late - early) / (last - first) as f64
}

#[test]
#[cfg(debug_assertions)]
fn an_idle_run_keeps_to_its_budget_of_allocations() {
    let app = typical(&plane(), "reconcilePeriod: 10ms");
    let allocations = allocations_per_run(&app.launch(json!({})), 60);
    assert!(allocations < ALLOCATIONS_OF_AN_IDLE_RUN, "{allocations} allocations a run");
}

#[test]
#[cfg(debug_assertions)]
fn a_loop_that_accumulates_allocates_in_proportion_to_its_length() {
    let tasks = "
        - set_fact: {names: \"{{ names | default([]) + ['name-' ~ item] }}\"}
          loop: '{{ range(count) | list }}'
        ";
    let [short, long] = [100, 1000].map(|count| {
        let app = App::new(tasks, "reconcilePeriod: 200ms");
        allocations_per_run(&app.launch(json!({"count": count})), 10)
    });
    assert!(long < 15.0 * short, "{long} allocations against {short}");
}
