//! Lists and watches that the server refuses, expires or serves oddly, and the drift that happens meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;

use super::interceptor::{Action, Interceptor, Seen};
use super::{config_map, scene};
use crate::operator::app::{App, WRITE_CONFIG, runs};
use crate::support::{Operator, eventually};

/// An operator that has made its ConfigMap, and will run again only for drift.
fn settled(tasks: &str, rule: impl FnMut(&Seen) -> Action + Send + 'static) -> (App, Operator, Interceptor) {
    let app = App::new(tasks, "requeueOnChange: false");
    let server = Interceptor::start(&app.ns.plane, rule);
    let app = app.env("KUBECONFIG", server.kubeconfig());
    let operator = app.launch(json!({}));
    eventually("the first run has finished", || !runs(&operator).is_empty());
    (app, operator, server)
}

fn drift_is_repaired(app: &App) {
    app.ns.patch("configmaps", "one", json!({"data": {"colour": "edited"}}));
    eventually("the edit is undone", || app.config()["colour"] == "red");
}

#[test]
fn a_refused_watch_keeps_its_position_and_heeds_retry_after() {
    let mut faults = [
        Action::Refuse { code: 429, retry_after: Some(2) },
        Action::WatchError(json!({"code": 429, "details": {"retryAfterSeconds": 2}})),
        Action::Refuse { code: 503, retry_after: None },
        Action::WatchError(json!({"code": 500})),
    ]
    .into_iter();
    let (app, _operator, server) = settled(WRITE_CONFIG, move |seen| match seen.watches("configmaps") {
        true => faults.next().unwrap_or(Action::Pass),
        false => Action::Pass,
    });
    drift_is_repaired(&app);
    let watches = eventually("the watch is back", || {
        Some(server.seen(|seen| seen.watches("configmaps"))).filter(|watches| watches.len() >= 5)
    });
    assert!(watches[..3].windows(2).all(|pair| pair[1].at - pair[0].at >= Duration::from_secs(2)));
    assert!(watches[..5].iter().all(|watch| watch.url == watches[0].url));
    assert_eq!(server.seen(|seen| seen.lists("configmaps") && seen.at > watches[0].at).len(), 0);
}

#[test]
fn a_list_waits_as_long_as_the_server_asks() {
    let (ns, project) = scene();
    let mut fault = Some(Action::Refuse { code: 429, retry_after: Some(6) });
    let server =
        Interceptor::start(&ns.plane, move |seen| fault.take_if(|_| seen.lists("secrets")).unwrap_or(Action::Pass));
    project.env("KUBECONFIG", server.kubeconfig()).tasks("- k8s_info: {kind: Secret, namespace: $NAMESPACE}").success();
    let lists = server.seen(|seen| seen.lists("secrets"));
    assert!(lists[1].at - lists[0].at >= Duration::from_secs(6));
}

#[test]
fn a_list_without_a_version_is_watched_and_not_repeated_and_reads_go_to_the_server() {
    let began = Instant::now();
    let (app, operator, server) = settled(WRITE_CONFIG, |seen| {
        if seen.lists("configmaps") || seen.lists("apps") { Action::ListedAt("") } else { Action::Pass }
    });
    drift_is_repaired(&app);
    let reads = || server.seen(|seen| seen.method == "GET" && seen.url.ends_with("/configmaps/one")).len();
    let before = reads();
    app.patch(json!({"spec": {"colour": "blue"}}));
    eventually("the edit of the resource has run", || app.config()["colour"] == "blue");
    assert!(reads() > before, "{}", operator.log());
    // A list that takes 5 s is sent a second time.
    let allowed = 1 + began.elapsed().as_secs() / 5;
    assert!(server.seen(|seen| seen.lists("configmaps")).len() as u64 <= allowed);
}

#[test]
fn a_list_whose_next_page_has_expired_starts_over() {
    let (ns, project) = scene();
    for name in ["a", "b", "c"] {
        ns.create("secrets", json!({"metadata": {"name": name}}));
    }
    let mut outsider = Some(ns.clone());
    let server = Interceptor::start(&ns.plane, move |seen| {
        if !seen.url.contains("continue=") {
            return Action::PassAs(seen.url.replace("limit=250", "limit=2"));
        }
        if let Some(ns) = outsider.take() {
            ns.delete("secrets", "a");
            ns.create("secrets", json!({"metadata": {"name": "aa"}}));
        }
        Action::Refuse { code: 410, retry_after: None }
    });
    let names = project.env("KUBECONFIG", server.kubeconfig()).eval(
        "- {k8s_info: {kind: Secret, namespace: $NAMESPACE}, register: found}",
        "found.resources | map(attribute='metadata.name') | list",
    );
    assert_eq!(names, json!(["aa", "b", "c"]));
}

#[test]
fn the_cache_is_filled_though_every_next_page_expires() {
    let app = App::new(WRITE_CONFIG, "requeueOnChange: false");
    for name in ["a", "b"] {
        app.ns.create("configmaps", config_map(name, json!({})));
    }
    let server = Interceptor::start(&app.ns.plane, |seen| match seen.url.contains("continue=") {
        true => Action::Refuse { code: 410, retry_after: None },
        false => Action::PassAs(seen.url.replace("limit=250", "limit=1")),
    });
    let app = app.env("KUBECONFIG", server.kubeconfig());
    let _operator = app.launch(json!({}));
    app.until("Successful", "True");
    drift_is_repaired(&app);
}

#[test]
fn drift_while_the_watch_was_forbidden_is_repaired_once_it_is_allowed() {
    let edit = |app: &App| drop(app.ns.patch("configmaps", "one", json!({"data": {"colour": "edited"}})));
    let drifts: [fn(&App); 2] = [edit, |app| app.ns.delete("configmaps", "one")];
    for drift in drifts {
        let allowed = Arc::new(AtomicBool::new(false));
        let is_allowed = allowed.clone();
        let (app, _operator, _server) = settled(WRITE_CONFIG, move |seen| {
            match (seen.lists("configmaps") || seen.watches("configmaps")) && !is_allowed.load(Ordering::SeqCst) {
                true => Action::Refuse { code: 403, retry_after: None },
                false => Action::Pass,
            }
        });
        drift(&app);
        allowed.store(true, Ordering::SeqCst);
        eventually("the drift is repaired", || app.config()["colour"] == "red");
    }
}

#[test]
fn a_server_that_comes_back_behind_our_position_is_listed_again() {
    let (mut cut, mut is_restored) = (Some(Action::Reset), false);
    let (app, _operator, _server) = settled(WRITE_CONFIG, move |seen| {
        is_restored |= cut.is_none() && seen.lists("configmaps") && seen.url.ends_with("limit=250");
        if seen.watches("configmaps") && !is_restored {
            // A restored server takes a watch from its future without complaint, and sends nothing.
            let silent = format!("{}&labelSelector=absent", seen.url);
            return cut.take().unwrap_or(Action::PassAs(silent));
        }
        if seen.url.ends_with("/configmaps?limit=1") { Action::ListedAt("1") } else { Action::Pass }
    });
    drift_is_repaired(&app);
}

#[test]
fn a_dependent_that_went_with_its_crd_is_made_again_when_the_crd_is_back() {
    let tasks = "
        - {k8s_info: {api_version: $GROUP/v1, kind: Part, name: one, namespace: $NAMESPACE}, register: part}
        - {k8s: {api_version: $GROUP/v1, kind: Part, name: one, namespace: $NAMESPACE}, when: part.api_found}
        - {k8s: {kind: ConfigMap, name: one, namespace: $NAMESPACE, definition: {data: {found: 'is {{ part.api_found }}'}}}}
        ";
    let app = App::new(tasks, "requeueOnChange: false");
    let parts = app.ns.define("Part");
    let operator = app.launch(json!({}));
    eventually("the part is made", || app.config()["found"] == "is True");

    let crd = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/parts.{}", app.ns.group);
    app.ns.plane.delete(&crd);
    let is_missed = |line: &str| line.contains("Cannot watch this kind") && line.contains("404 Not Found");
    eventually("the CRD is gone", || app.ns.plane.get(&crd).is_none() && operator.log().lines().any(is_missed));
    let mut nudges = 0..;
    eventually("the role does without it", || {
        app.config()["found"] == "is False" || {
            app.patch(json!({"spec": {"nudge": nudges.next()}}));
            false
        }
    });

    app.ns.define("Part");
    eventually("the part is back", || app.ns.plane.request("GET", &app.ns.path(&parts, "one"), None).0 == 200);
}
