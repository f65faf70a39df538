//! `osdk_metric`: a role's own metrics, on the operator's endpoint.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::core::{Collector, Desc};
use prometheus::proto::{MetricFamily, MetricType};
use prometheus::{CounterVec, GaugeVec, HistogramOpts, HistogramVec, Opts, Registry};

use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, Value, map};

pub static MODULE: Module = Module {
    name: "operator_sdk.util.osdk_metric",
    aliases: &[],
    summary: "Updates a metric on the operator's metrics endpoint.",
    params: &[PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: false,
    // Counting must not be done ahead, for a task that might then not be reached.
    footprint: |_| Footprint::writing_files(),
    run: |call| Box::pin(run(call)),
};

const OWN_ADDRESS: &str = "http://localhost:5050/metrics";
const TYPES: [&str; 4] = ["counter", "gauge", "histogram", "summary"];
/// Names may come from resources, and a metric is never dropped.
const MOST_METRICS: usize = 10_000;

const INCREMENT: Param = Param::new("increment", Type::Bool, "Adds one.");
const ADD: Param = Param::new("add", Type::Float, "Adds this.");
const OBSERVE: &[Param] = &[Param::new("observe", Type::Float, "Records this value.")];
const GAUGE: &[Param] = &[
    INCREMENT,
    Param::new("decrement", Type::Bool, "Subtracts one."),
    ADD,
    Param::new("subtract", Type::Float, "Subtracts this."),
    Param::new("set", Type::Float, "Sets it to this."),
    Param::new("set_to_current_time", Type::Bool, "Sets it to the seconds since 1970."),
];
const PARAMS: &[Param] = &[
    Param::new("name", Type::Str, "The metric's name.").required(),
    Param::new("description", Type::Str, "Its help text.").required(),
    Param::new("address", Type::Str, "Where to post it, if not to this operator.").default(OWN_ADDRESS),
    Param::new("labels", Type::Dict, "The labels of the series. A metric always has the same label names."),
    Param::new("state", Type::Str, "`absent` removes the series.").choices(&["present", "absent"]),
    Param::new("counter", Type::Options(&[INCREMENT, ADD]), "Makes it a counter."),
    Param::new("gauge", Type::Options(GAUGE), "Makes it a gauge."),
    Param::new("histogram", Type::Options(OBSERVE), "Makes it a histogram."),
    Param::new("summary", Type::Options(OBSERVE), "Makes it a summary."),
];

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let mut body = call.args.all().clone();
    body.remove("address");
    let gauge = &body["gauge"];
    if gauge.is_null() || ["increment", "decrement", "add", "subtract"].iter().any(|step| gauge[step].is_truthy()) {
        call.scope.caveats().note_unrepeatable("added to a metric");
    }
    let recorded = match (call.args.text("address"), &call.services.metrics) {
        (OWN_ADDRESS, Some(registry)) => record_metric(registry, &body.into()).map_err(|message| (400, message)),
        (OWN_ADDRESS, None) => return Err(Failure::new("there is no operator to keep the metric: give an address")),
        (address, _) => {
            post(address, body).await.map_err(|error| Failure::new(format!("cannot post the metric: {error:#}")))?
        }
    };
    recorded.map_err(|(code, message)| Failure::new(message).with_result(map! { "status_code" => code }))?;
    Ok(map! { "changed" => true }.into())
}

async fn post(address: &str, body: Map) -> anyhow::Result<Result<(), (u16, String)>> {
    let client = reqwest::Client::builder().timeout(Duration::from_secs(30)).build()?;
    let request = client.post(address).header("content-type", "application/json");
    let response = request.body(Value::from(body).to_compact_json()).send().await?;
    Ok(if response.status().is_success() { Ok(()) } else { Err((response.status().as_u16(), response.text().await?)) })
}

#[derive(Clone)]
enum Metric {
    Counter(CounterVec),
    Gauge(GaugeVec),
    Histogram(HistogramVec),
    Summary(Summary),
}

type Labels<'a> = HashMap<&'a str, &'a str>;

/// Applies the body of an `osdk_metric` request, registering the metric at its first use.
pub fn record_metric(registry: &Registry, body: &Value) -> Result<(), String> {
    // A registry does not hand its metrics back, and a process has one registry.
    static METRICS: Mutex<BTreeMap<String, Metric>> = Mutex::new(BTreeMap::new());

    let [kind] = TYPES.into_iter().filter(|kind| !body[kind].is_null()).collect::<Vec<_>>()[..] else {
        return Err(format!("a metric must have exactly one of {}", TYPES.join(", ")));
    };
    let name = body["name"].as_str().unwrap_or_default();
    let labels = body["labels"].as_map().into_iter().flat_map(Map::iter);
    let labels: Vec<_> = labels.map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let labels: Labels<'_> = labels.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let mut metrics = METRICS.lock();
    if body["state"] == "absent" {
        metrics.get(name).inspect(|metric| remove(metric, &labels));
        return Ok(());
    }
    let is_full = metrics.len() >= MOST_METRICS;
    let metric = match metrics.entry(name.to_owned()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(_) if is_full => return Err(format!("roles may make at most {MOST_METRICS} metrics")),
        Entry::Vacant(free) => {
            let help = body["description"].as_str().filter(|help| !help.is_empty()).unwrap_or(name);
            free.insert(
                register(registry, kind, name, help, &labels)
                    .map_err(|error| format!("cannot register {name}: {error}"))?,
            )
        }
    };
    update(metric, &labels, kind, &body[kind]).map_err(|problem| format!("{name} {problem}"))
}

fn register(
    registry: &Registry,
    kind: &str,
    name: &str,
    help: &str,
    labels: &Labels<'_>,
) -> prometheus::Result<Metric> {
    fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
        registry.register(Box::new(collector.clone())).map(|()| collector)
    }
    let names: Vec<&str> = labels.keys().copied().collect();
    let histogram = || HistogramVec::new(HistogramOpts::new(name, help), &names);
    Ok(match kind {
        "counter" => Metric::Counter(registered(registry, CounterVec::new(Opts::new(name, help), &names)?)?),
        "gauge" => Metric::Gauge(registered(registry, GaugeVec::new(Opts::new(name, help), &names)?)?),
        "histogram" => Metric::Histogram(registered(registry, histogram()?)?),
        _ => Metric::Summary(registered(registry, Summary(histogram()?))?),
    })
}

fn remove(metric: &Metric, labels: &Labels<'_>) {
    // This fails only if there is no such series.
    let _ = match metric {
        Metric::Counter(counters) => counters.remove(labels),
        Metric::Gauge(gauges) => gauges.remove(labels),
        Metric::Histogram(histograms) | Metric::Summary(Summary(histograms)) => histograms.remove(labels),
    };
}

/// Only the first operation that is true or not zero counts; but a gauge can be set to zero.
fn update(metric: &Metric, labels: &Labels<'_>, kind: &str, operation: &Value) -> Result<(), &'static str> {
    let amount = |name: &str| operation[name].as_number().filter(|amount| *amount != 0.0);
    let less = |name: &str| amount(name).map(|amount| -amount);
    let other_labels = |_| "already exists with other labels";
    match (metric, kind) {
        (Metric::Counter(counter), "counter") => match amount("increment").or(amount("add")).unwrap_or(0.0) {
            step if step >= 0.0 => counter.get_metric_with(labels).map_err(other_labels)?.inc_by(step),
            _ => return Err("is a counter, and cannot go down"),
        },
        (Metric::Gauge(gauge), "gauge") => {
            let gauge = gauge.get_metric_with(labels).map_err(other_labels)?;
            let step = amount("increment").or(less("decrement")).or(amount("add")).or(less("subtract"));
            let now = amount("set_to_current_time").map(|_| jiff::Timestamp::now().as_duration().as_secs_f64());
            match (step, amount("set").or(now).or(operation["set"].as_number())) {
                (Some(step), _) => gauge.add(step),
                (None, Some(level)) => gauge.set(level),
                (None, None) => {}
            }
        }
        (Metric::Histogram(histogram) | Metric::Summary(Summary(histogram)), "histogram" | "summary") => {
            histogram.get_metric_with(labels).map_err(other_labels)?.observe(amount("observe").unwrap_or(0.0));
        }
        _ => return Err("already exists as another type of metric"),
    }
    Ok(())
}

/// A summary without quantiles is a histogram's sum and count.
#[derive(Clone)]
struct Summary(HistogramVec);

impl Collector for Summary {
    fn desc(&self) -> Vec<&Desc> {
        self.0.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let mut families = self.0.collect();
        for family in &mut families {
            family.set_field_type(MetricType::SUMMARY);
            for metric in family.mut_metric() {
                let mut summary = prometheus::proto::Summary::default();
                summary.set_sample_count(metric.get_histogram().get_sample_count());
                summary.set_sample_sum(metric.get_histogram().get_sample_sum());
                metric.set_summary(summary);
            }
        }
        families
    }
}
