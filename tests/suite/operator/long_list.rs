//! Start-up with more resources than one page of a list holds, through a proxy that holds the second page back.

use axum::body::Body;
use http::{Method, Response, Uri};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::app::{App, runs};
use super::faults::Upstream;
use crate::support::{eventually, runtime};

/// Passes on reads, which are all that an empty role without a status needs. Returns its URL.
fn proxy(upstream: Upstream, next_page: CancellationToken) -> String {
    let forward = move |uri: Uri| async move {
        if uri.query().is_some_and(|query| query.contains("continue=")) {
            next_page.cancelled().await;
        }
        let reply = upstream.request(Method::GET, &uri.to_string()).send().await.unwrap();
        Response::builder().status(reply.status()).body(Body::from_stream(reply.bytes_stream())).unwrap()
    };
    let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime().spawn(axum::serve(listener, axum::Router::new().fallback(axum::routing::get(forward))).into_future());
    url
}

#[test]
fn an_edit_runs_before_the_list_has_ended_and_a_deletion_is_not_lost() {
    let (app, next_page) = (App::new("[]", "manageStatus: false"), CancellationToken::new());
    (0..253).for_each(|number| drop(app.ns.create_custom("App", &format!("app-{number:03}"), json!({}))));
    let url = proxy(Upstream::to(&app.ns.plane), next_page.clone());
    let kubeconfig = app.ns.plane.kubeconfig_with(|config| config["clusters"][0]["cluster"]["server"] = url.into());
    let app = app.env("KUBECONFIG", kubeconfig);
    let operator = app.start(&[]);
    let runs_of = |name: &str| runs(&operator).iter().filter(|run| run["name"] == name).count();

    eventually("the first page has run", || runs(&operator).len() == 250);
    for name in ["app-000", "app-251", "app-252"] {
        app.ns.patch(&app.resource, name, json!({"spec": {"edited": true}}));
    }
    eventually("the edits have run", || ["app-000", "app-251", "app-252"].map(runs_of) == [2, 1, 1]);
    app.ns.delete(&app.resource, "app-252");

    next_page.cancel();
    eventually("the rest has run", || runs_of("app-250") == 1);
    eventually("the deleted one is forgotten", || !operator.metrics().contains("app-252"));
    assert_eq!(runs(&operator).len(), 254);
}
