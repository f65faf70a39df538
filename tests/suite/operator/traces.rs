//! OpenTelemetry spans, as a collector on loopback receives them.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::HeaderMap;
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::app::{App, assert_mentions, records};
use super::explain::LEAKY;
use crate::support::{eventually, free_port, runtime};

struct Collector {
    url: String,
    exports: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
}

impl Collector {
    fn start() -> Collector {
        let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let collector =
            Collector { url: format!("http://{}", listener.local_addr().unwrap()), exports: Arc::default() };
        let exports = collector.exports.clone();
        let take = move |headers: HeaderMap, body: Bytes| async move { exports.lock().push((headers, body)) };
        let routes = axum::Router::new().route("/v1/traces", axum::routing::post(take));
        runtime().spawn(async { axum::serve(listener, routes).await });
        collector
    }

    /// Runs `app` once and stops it. Nothing is due to be sent before it ends.
    fn spans_of(&self, app: App) -> Vec<Value> {
        let app = app.env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url).env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
        let app = app.env("OTEL_BSP_SCHEDULE_DELAY", "3600000");
        let mut operator = app.launch(json!({}));
        operator.wait_for("Run finished");
        operator.signal(Signal::SIGTERM);
        assert!(operator.wait().success());
        let export: Value = serde_json::from_slice(&self.exports.lock()[0].1).unwrap();
        assert_eq!(attribute(&export["resourceSpans"][0]["resource"], "service.name"), "understudy");
        export["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()
    }
}

fn attribute<'a>(span: &'a Value, key: &str) -> &'a Value {
    &span["attributes"].as_array().unwrap().iter().find(|it| it["key"] == key).unwrap()["value"]["stringValue"]
}

fn times(span: &Value) -> [u64; 2] {
    ["startTimeUnixNano", "endTimeUnixNano"].map(|field| span[field].as_str().unwrap().parse().unwrap())
}

#[test]
fn a_run_and_its_tasks_are_masked_spans_that_are_flushed_at_exit() {
    let spans = Collector::start().spans_of(App::new(LEAKY, "").env("PHRASE", "tr0ub4dor"));
    assert!(!json!(spans).to_string().contains("tr0ub4dor"));
    let run = spans.iter().find(|span| span["name"] == "reconcile App").unwrap();
    let said = ["resource.name", "run.trigger", "run.outcome"].map(|key| attribute(run, &format!("understudy.{key}")));
    assert_eq!(said, ["one", "start-up", "failed"]);

    let tasks: Vec<&Value> = spans.iter().filter(|span| span["parentSpanId"] == run["spanId"]).collect();
    let outcomes: Vec<_> =
        tasks.iter().map(|task| [&task["name"], attribute(task, "understudy.task.status")]).collect();
    let expected = [
        ["set_fact", "ok"],
        ["Choose ********", "ok"],
        ["Store it", "changed"],
        ["Never", "skipped"],
        ["Log in", "failed"],
    ];
    assert_eq!(outcomes, expected);
    assert_eq!((&tasks[4]["status"]["message"], &run["status"]["code"]), (&json!("refused ********"), &json!(2)));
    assert!(tasks.iter().all(|task| [times(run)[0], times(task)[0], times(task)[1], times(run)[1]].is_sorted()));
}

#[test]
fn a_task_that_overtakes_another_has_its_own_times() {
    let spans = Collector::start().spans_of(App::new("- pause: {seconds: 1}\n- debug:", "strategy: graph"));
    let [pause, debug] = ["pause", "debug"].map(|name| times(spans.iter().find(|span| span["name"] == name).unwrap()));
    assert!(debug[1] < pause[1] && pause[1] - pause[0] >= 1_000_000_000);
}

#[test]
fn protobuf_is_the_default_and_the_usual_settings_apply() {
    let collector = Collector::start();
    let app = App::new("[]", "").env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{}/v1/traces", collector.url));
    let app = app.env("OTEL_SERVICE_NAME", "shop-operator").env("OTEL_EXPORTER_OTLP_HEADERS", "tenant=shop");
    let app = app.env("OTEL_BSP_SCHEDULE_DELAY", "50");
    let _operator = app.launch(json!({}));
    let (headers, body) = eventually("an export", || collector.exports.lock().pop());
    assert_eq!([&headers["content-type"], &headers["tenant"]], ["application/x-protobuf", "shop"]);
    assert_mentions(&String::from_utf8_lossy(&body), &["shop-operator", "reconcile App"]);
}

#[test]
fn a_protocol_that_we_lack_or_a_collector_that_is_down_is_logged_and_stops_no_run() {
    let app = App::new("[]", "").env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://127.0.0.1:{}", free_port()));
    let app = app.env("OTEL_BSP_SCHEDULE_DELAY", "50");
    app.launch(json!({})).wait_for("The collector takes no spans");

    let app = app.env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
    let mut operator = app.start(&[]);
    operator.wait_for("Run finished");
    let error = records(&operator, "Traces are off")[0]["error"].to_string();
    assert_mentions(&error, &["OTEL_EXPORTER_OTLP_PROTOCOL is `grpc`", "http/protobuf", "4318"]);
}
