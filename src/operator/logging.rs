//! The log: one line on stderr for each record, as JSON or as text, in the shape that zap gives upstream's.
//!
//! A record carries the fields of the spans around it. A field named `x.json` holds JSON text, and appears as `x`.

use std::fmt::{self, Write as _};
use std::io::Write as _;

use jiff::Timestamp;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber, span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Encoder {
    Json,
    Console,
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum TimeEncoding {
    Epoch,
    Millis,
    #[value(alias = "nano")]
    Nanos,
    Iso8601,
    Rfc3339,
    Rfc3339Nano,
}

pub struct Log {
    pub encoder: Encoder,
    pub time: TimeEncoding,
    pub level: LevelFilter,
}

impl Log {
    /// Makes this the process's log, also for panics.
    pub fn install(self) -> anyhow::Result<()> {
        // Libraries stay silent: they would print requests, which nobody has masked.
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), self.level);
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(self).with(ours))?;
        // A panic's message may quote a secret. Whoever catches it can mask it.
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(target: "understudy::cmd", place = panic.location().map(tracing::field::display), "Panic");
        }));
        Ok(())
    }

    fn now(&self) -> Value {
        let now = Timestamp::now();
        match self.time {
            TimeEncoding::Epoch => now.as_duration().as_secs_f64().into(),
            TimeEncoding::Millis => now.as_duration().as_millis_f64().into(),
            TimeEncoding::Nanos => i64::try_from(now.as_nanosecond()).unwrap_or(i64::MAX).into(),
            TimeEncoding::Iso8601 => format!("{now:.3}").into(),
            TimeEncoding::Rfc3339 => format!("{now:.0}").into(),
            TimeEncoding::Rfc3339Nano => now.to_string().into(),
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Log {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let metadata = event.metadata();
        let mut record = Fields::default();
        record.set("level", metadata.level().as_str().to_ascii_lowercase());
        record.set("ts", self.now());
        record.set("logger", metadata.target().split("::").nth(1));
        record.set("msg", "");
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            record.0.extend(span.extensions().get::<Fields>().into_iter().flat_map(|fields| fields.0.clone()));
        }
        event.record(&mut record);
        let mut line = match self.encoder {
            Encoder::Json => serde_json::to_string(&record.0).unwrap_or_default(),
            Encoder::Console => record.into_text(),
        };
        line.push('\n');
        // There is nowhere left to report that the log cannot be written.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }

    fn into_text(mut self) -> String {
        let mut line = String::new();
        for value in ["ts", "level", "logger", "msg"].iter().filter_map(|name| self.0.shift_remove(*name)) {
            let _ = write!(line, "{}\t", value.to_string().trim_matches('"'));
        }
        format!("{line}{}", Value::from(self.0))
    }
}

impl Visit for Fields {
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name().strip_suffix(".json") {
            Some(name) => self.set(name, serde_json::from_str(value).unwrap_or_else(|_| Value::from(value))),
            None => self.set(field.name(), value),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(if field.name() == "message" { "msg" } else { field.name() }, format!("{value:?}"));
    }
}
