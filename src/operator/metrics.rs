//! The metrics of `ansible-operator` and controller-runtime, under their names, and a few of our own.

use std::sync::Arc;
use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{
    DEFAULT_BUCKETS, Gauge, GaugeVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts, Registry,
};

use super::queue::Load;
use super::requeue::Next;
use super::watches::Gvk;
use crate::cluster::{ObjectRef, RequestHook};
use crate::value::Value;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Set `UNDERSTUDY_COMMIT` when building to record it.
pub const COMMIT: &str = match option_env!("UNDERSTUDY_COMMIT") {
    Some(commit) => commit,
    None => "unknown",
};

const RUN_BUCKETS: &[f64] = &[
    0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.25, 1.5,
    1.75, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 15.0, 20.0, 25.0, 30.0, 40.0, 50.0, 60.0,
];
const QUEUE_BUCKETS: &[f64] = &[1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0];

type Labels<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone)]
pub struct Metrics {
    pub registry: Registry,
}

impl Metrics {
    pub fn new() -> Metrics {
        // The default registry has the `process_*` series.
        let metrics = Metrics { registry: prometheus::default_registry().clone() };
        let build = [("commit", COMMIT), ("version", VERSION)];
        metrics.gauge("ansible_operator_build_info", "The version of the operator", &build).set(1.0);
        metrics
    }

    pub fn request_hook(&self) -> RequestHook {
        let requests =
            self.counters("rest_client_requests_total", "Requests to the API server", &[], &["code", "method", "host"]);
        Arc::new(move |method, host, code| {
            let code = code.as_ref().map_or("<error>", http::StatusCode::as_str);
            requests.with_label_values(&[code, method.as_str(), host]).inc();
        })
    }

    pub fn leader_status(&self, lease: &str) -> Gauge {
        self.gauge("leader_election_master_status", "1 while this process holds the lease", &[("name", lease)])
    }

    fn add<C: Collector + Clone + 'static>(&self, made: prometheus::Result<C>) -> C {
        let registered =
            made.and_then(|collector| self.registry.register(Box::new(collector.clone())).map(|()| collector));
        registered.expect("names are valid, and each watch has labels of its own")
    }

    pub fn gauge(&self, name: &str, help: &str, fixed: Labels<'_>) -> Gauge {
        self.add(Gauge::with_opts(options(name, help, fixed)))
    }

    pub fn gauges(&self, name: &str, help: &str, fixed: Labels<'_>, varying: &[&str]) -> GaugeVec {
        self.add(GaugeVec::new(options(name, help, fixed), varying))
    }

    fn counter(&self, name: &str, help: &str, fixed: Labels<'_>) -> IntCounter {
        self.add(IntCounter::with_opts(options(name, help, fixed)))
    }

    pub fn counters(&self, name: &str, help: &str, fixed: Labels<'_>, varying: &[&str]) -> IntCounterVec {
        self.add(IntCounterVec::new(options(name, help, fixed), varying))
    }

    fn histogram(&self, name: &str, help: &str, fixed: Labels<'_>, buckets: &[f64]) -> Histogram {
        self.add(Histogram::with_opts(HistogramOpts::from(options(name, help, fixed)).buckets(buckets.to_vec())))
    }
}

/// One resource's `resource_created_at_seconds`.
pub fn creation_line(ObjectRef { kind, namespace, name }: &ObjectRef, object: &Value) -> String {
    let created = object["metadata"]["creationTimestamp"].as_str().and_then(|time| time.parse().ok());
    let (group, version) = kind.api_version.split_once('/').unwrap_or(("", &kind.api_version));
    let (kind, name) = (&kind.name, name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let labels = format!(r#"group="{group}",kind="{kind}",name="{name}",namespace="{namespace}",version="{version}""#);
    format!("resource_created_at_seconds{{{labels}}} {}\n", created.map_or(0, jiff::Timestamp::as_second))
}

fn options(name: &str, help: &str, fixed: Labels<'_>) -> Opts {
    fixed.iter().fold(Opts::new(name, help), |options, (label, value)| options.const_label(*label, *value))
}

/// The series of one watch.
pub struct WatchMetrics {
    /// By `cause`.
    pub waiting: GaugeVec,
    pub panics: IntCounter,
    pub loops: IntCounter,
    results: GaugeVec,
    run_seconds: Histogram,
    reconciles: IntCounterVec,
    errors: IntCounter,
    reconcile_seconds: Histogram,
    active: Gauge,
    depth: Gauge,
    adds: IntCounter,
    retries: IntCounter,
    queue_seconds: Histogram,
    work_seconds: Histogram,
    unfinished_seconds: Gauge,
    longest_seconds: Gauge,
}

impl WatchMetrics {
    pub fn new(metrics: &Metrics, gvk: &Gvk, controller: &str, workers: usize) -> WatchMetrics {
        let gvk = gvk.to_string();
        let (kind, queue) = (&[("GVK", gvk.as_str())], &[("controller", controller), ("name", controller)]);
        let controller = &queue[..1];
        metrics.gauge("controller_runtime_max_concurrent_reconciles", "Workers", controller).set(workers as f64);
        metrics.counter(
            "controller_runtime_terminal_reconcile_errors_total",
            "Errors that are not retried",
            controller,
        );
        let watch = WatchMetrics {
            waiting: metrics.gauges("understudy_watch_waiting", "1 while a watch cannot start", kind, &["cause"]),
            loops: metrics.counter("understudy_not_idempotent_total", "Runs that repeated a change", kind),
            results: metrics.gauges("ansible_operator_reconcile_result", "Runs by result", kind, &["result"]),
            run_seconds: metrics.histogram("ansible_operator_reconciles", "Seconds a run took", kind, DEFAULT_BUCKETS),
            reconciles: metrics.counters("controller_runtime_reconcile_total", "Reconciles", controller, &["result"]),
            errors: metrics.counter("controller_runtime_reconcile_errors_total", "Failed reconciles", controller),
            panics: metrics.counter("controller_runtime_reconcile_panics_total", "Panics in reconciles", controller),
            reconcile_seconds: metrics.histogram(
                "controller_runtime_reconcile_time_seconds",
                "Seconds a reconcile took",
                controller,
                RUN_BUCKETS,
            ),
            active: metrics.gauge(
                "controller_runtime_active_workers",
                "Reconciles under way, waiting or not",
                controller,
            ),
            depth: metrics.gauge(
                "workqueue_depth",
                "Resources that wait for a worker",
                &[queue[0], queue[1], ("priority", "")],
            ),
            adds: metrics.counter("workqueue_adds_total", "Resources queued", queue),
            retries: metrics.counter("workqueue_retries_total", "Retries scheduled", queue),
            queue_seconds: metrics.histogram(
                "workqueue_queue_duration_seconds",
                "Seconds spent queued",
                queue,
                QUEUE_BUCKETS,
            ),
            work_seconds: metrics.histogram(
                "workqueue_work_duration_seconds",
                "Seconds spent at work",
                queue,
                QUEUE_BUCKETS,
            ),
            unfinished_seconds: metrics.gauge("workqueue_unfinished_work_seconds", "Age of all work under way", queue),
            longest_seconds: metrics.gauge(
                "workqueue_longest_running_processor_seconds",
                "Age of the oldest work",
                queue,
            ),
        };
        for result in ["success", "error", "requeue", "requeue_after"] {
            watch.reconciles.with_label_values(&[result]);
        }
        watch
    }

    pub fn record_run(&self, succeeded: bool, took: Duration) {
        self.results.with_label_values(&[if succeeded { "succeeded" } else { "failed" }]).inc();
        self.run_seconds.observe(took.as_secs_f64());
    }

    pub fn record_reconcile(&self, next: Next, queued: Duration, took: Duration) {
        let result = match next {
            Next::Retry(_) => "error",
            Next::Settle(_) => "requeue",
            Next::Requested(_) | Next::Rest(Some(_)) => "requeue_after",
            Next::Rest(None) => "success",
        };
        self.reconciles.with_label_values(&[result]).inc();
        if let Next::Retry(_) = next {
            self.errors.inc();
            self.retries.inc();
        }
        self.queue_seconds.observe(queued.as_secs_f64());
        self.work_seconds.observe(took.as_secs_f64());
        self.reconcile_seconds.observe(took.as_secs_f64());
    }

    pub fn record_load(&self, load: &Load) {
        self.depth.set(load.waiting as f64);
        self.active.set(load.active.len() as f64);
        self.adds.inc_by(load.added.saturating_sub(self.adds.get()));
        self.unfinished_seconds.set(load.active.iter().sum::<Duration>().as_secs_f64());
        self.longest_seconds.set(load.active.iter().max().map_or(0.0, Duration::as_secs_f64));
    }
}
