//! OpenTelemetry: a span for each run and each of its tasks, made from the run's trail once that can be masked.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{bail, ensure};
use opentelemetry::trace::{Span, SpanBuilder, Status as SpanStatus, TraceContextExt, TracerProvider};
use opentelemetry::{Array, Context, KeyValue, Value};
use opentelemetry_otlp::{Protocol, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{
    BatchConfigBuilder, BatchSpanProcessor, SdkTracer, SdkTracerProvider, SpanData, SpanExporter,
};

use super::VERSION;
use super::trail::{Finished, Step, Steps, status_word};
use super::triggers::Job;
use crate::cluster::Owner;
use crate::executor::Status;
use crate::secrets::Secrets;

/// A run's spans all come at once, and the usual 2,048 would not hold those of a long one.
const QUEUE: usize = 16_384;
const LAST_EXPORT: Duration = Duration::from_secs(5);

pub struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

/// Empty counts as not set.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The protocol to export by, or `None` if traces are not asked for.
fn chosen_protocol(variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<Option<Protocol>> {
    let lowered = |name: &str| variable(name).map(|value| value.to_lowercase());
    let setting = |name: &str| {
        let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")];
        names.into_iter().find_map(|name| Some((lowered(&name)?, name)))
    };
    let exporters = lowered("OTEL_TRACES_EXPORTER").or_else(|| setting("ENDPOINT").map(|_| "otlp".to_owned()));
    let is_disabled = lowered("OTEL_SDK_DISABLED").as_deref() == Some("true");
    let Some(exporters) = exporters.filter(|exporters| exporters != "none" && !is_disabled) else { return Ok(None) };
    ensure!(
        exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
        "OTEL_TRACES_EXPORTER is `{exporters}`, and the only exporter is `otlp`"
    );
    match setting("PROTOCOL").as_ref().map(|(protocol, name)| (protocol.as_str(), name)) {
        None | Some(("http/protobuf", _)) => Ok(Some(Protocol::HttpBinary)),
        Some(("http/json", _)) => Ok(Some(Protocol::HttpJson)),
        Some((protocol, name)) => bail!(
            "{name} is `{protocol}`, which is not supported: use `http/protobuf` or `http/json`, \
             which a collector takes on port 4318"
        ),
    }
}

impl Traces {
    /// A setting that cannot be met is logged, and is no reason not to reconcile: it is often a whole cluster's.
    pub fn from_environment() -> Option<Traces> {
        let traces = chosen_protocol(variable).and_then(|protocol| protocol.map(Traces::new).transpose());
        traces.unwrap_or_else(|error| {
            tracing::error!(target: "understudy::traces", error = format!("{error:#}"), "Traces are off");
            None
        })
    }

    fn new(protocol: Protocol) -> anyhow::Result<Traces> {
        let otlp = opentelemetry_otlp::SpanExporter::builder().with_http().with_protocol(protocol).build()?;
        let mut batches = BatchConfigBuilder::default();
        if variable("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
            batches = batches.with_max_queue_size(QUEUE);
        }
        let exporter = Exporter { otlp, is_failing: AtomicBool::new(false) };
        let processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build();
        let provider = SdkTracerProvider::builder().with_span_processor(processor).with_resource(service()).build();
        tracing::info!(target: "understudy::traces", "Sending traces");
        Ok(Traces { tracer: provider.tracer(env!("CARGO_PKG_NAME")), provider })
    }

    /// Blocks until what is queued has been sent.
    pub fn flush(&self) {
        if let Err(error) = self.provider.shutdown_with_timeout(LAST_EXPORT) {
            tracing::warn!(target: "understudy::traces", %error, "The last spans could not be sent");
        }
    }

    pub fn send(&self, owner: &Owner, run: &Finished<'_>, steps: &Steps) {
        let (now, wall) = (Instant::now(), SystemTime::now());
        let time = |instant: Instant| wall - (now - instant);
        let verb = if run.occasion.job == Job::Finalizer { "finalize" } else { "reconcile" };
        let root = SpanBuilder::from_name(format!("{verb} {}", owner.kind)).with_start_time(time(run.occasion.began));
        let mut root = root.start_with_context(&self.tracer, &Context::new());
        if !root.is_recording() {
            return;
        }
        root.set_attributes(run_attributes(owner, run, steps));
        if let Some(error) = run.outcome.error() {
            root.set_status(SpanStatus::error(error.to_owned()));
        }
        let parent = Context::new().with_span(root);
        for step in &steps.kept {
            let span =
                SpanBuilder::from_name(step.name(run.secrets)).with_attributes(task_attributes(step, run.secrets));
            let mut span =
                span.with_start_time(time(step.ended) - step.duration).start_with_context(&self.tracer, &parent);
            if step.status == Status::Failed {
                span.set_status(SpanStatus::error(step.error(run.secrets).unwrap_or_default()));
            }
            span.end_with_timestamp(time(step.ended));
        }
        parent.span().end_with_timestamp(wall);
    }
}

/// What the environment says of this service, and our name and version where it says nothing.
fn service() -> Resource {
    let given = Resource::builder().build();
    let defaults = [("service.name", env!("CARGO_PKG_NAME")), ("service.version", VERSION)];
    let is_unsaid =
        |key: &'static str| given.get(&key.into()).is_none_or(|it| it.as_str().starts_with("unknown_service"));
    let defaults = defaults.into_iter().filter(|(key, _)| is_unsaid(key)).map(|(key, value)| KeyValue::new(key, value));
    Resource::builder().with_attributes(defaults).build()
}

fn run_attributes(owner: &Owner, run: &Finished<'_>, steps: &Steps) -> Vec<KeyValue> {
    let mut attributes = vec![
        KeyValue::new("understudy.resource.api_version", owner.api_version.to_string()),
        KeyValue::new("understudy.resource.kind", owner.kind.to_string()),
        KeyValue::new("understudy.resource.namespace", owner.namespace.to_string()),
        KeyValue::new("understudy.resource.name", owner.name.to_string()),
        KeyValue::new("understudy.resource.generation", run.occasion.generation),
        KeyValue::new("understudy.run.trigger", run.occasion.masked(run.secrets).trigger.to_string()),
        KeyValue::new("understudy.run.outcome", run.outcome.word()),
        KeyValue::new("understudy.run.next", run.next.to_string()),
    ];
    attributes.extend((steps.dropped > 0).then(|| KeyValue::new("understudy.run.omitted_tasks", steps.dropped as i64)));
    attributes
}

fn task_attributes(step: &Step, secrets: &Secrets) -> Vec<KeyValue> {
    let mut attributes = vec![
        KeyValue::new("understudy.task.action", step.action.to_string()),
        KeyValue::new("understudy.task.status", status_word(step.status)),
        KeyValue::new("code.file.path", step.task.place.source.path.display().to_string()),
        KeyValue::new("code.line.number", i64::from(step.task.place.line)),
    ];
    attributes.extend(step.task.role.iter().map(|role| KeyValue::new("understudy.task.role", role.to_string())));
    let changes: Vec<_> = step.changes(secrets).into_iter().map(Into::into).collect();
    if !changes.is_empty() {
        attributes.push(KeyValue::new("understudy.task.changes", Value::Array(Array::String(changes))));
    }
    attributes
}

/// Logs the first of a row of failures, of which the SDK would say nothing.
#[derive(Debug)]
struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.otlp.export(batch).await;
        if let (false, Err(error)) = (self.is_failing.swap(sent.is_err(), Ordering::Relaxed), &sent) {
            tracing::warn!(target: "understudy::traces", %error, "The collector takes no spans; they are dropped");
        }
        sent
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(environment: &str) -> Result<Option<Protocol>, String> {
        let pairs: Vec<_> = environment.split(' ').filter_map(|pair| pair.split_once('=')).collect();
        let variable =
            |name: &str| pairs.iter().find(|(key, _)| name == format!("OTEL_{key}")).map(|it| it.1.to_owned());
        chosen_protocol(variable).map_err(|error| error.to_string())
    }

    #[test]
    fn the_usual_variables_turn_traces_on_and_off() {
        for off in ["", "SERVICE_NAME=a", "EXPORTER_OTLP_PROTOCOL=grpc", "TRACES_EXPORTER=otlp SDK_DISABLED=TRUE"] {
            assert_eq!(chosen(off), Ok(None), "{off}");
        }
        assert_eq!(chosen("EXPORTER_OTLP_ENDPOINT=a TRACES_EXPORTER=none"), Ok(None));
        for on in ["EXPORTER_OTLP_ENDPOINT=a", "EXPORTER_OTLP_TRACES_ENDPOINT=a", "TRACES_EXPORTER=console,otlp"] {
            assert_eq!(chosen(on), Ok(Some(Protocol::HttpBinary)), "{on}");
        }
        let overridden = "TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/json";
        assert_eq!(chosen(overridden), Ok(Some(Protocol::HttpJson)));
        assert!(chosen("TRACES_EXPORTER=zipkin").unwrap_err().contains("the only exporter is `otlp`"));
    }
}
