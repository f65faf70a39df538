//! The log: one line on stderr for each record, as JSON or as text, in the shape that zap gives upstream's.
//!
//! A record carries the fields of the spans around it. A field named `x.json` holds JSON text, and appears as `x`.

use std::fmt;
use std::io::Write as _;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber, span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

/// In bytes, so that few records need their buffers to grow.
const USUAL_LINE: usize = 400;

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
        let (metadata, mut own) = (event.metadata(), Fields::default());
        event.record(&mut own);
        let (level, logger) = (metadata.level().as_str().to_ascii_lowercase(), metadata.target().split("::").nth(1));
        let mut line = Vec::with_capacity(own.members.len() + USUAL_LINE);
        match self.encoder {
            Encoder::Json => {
                add_member(&mut line, "level", &level);
                add_member(&mut line, "ts", &self.now());
                add_member(&mut line, "logger", &logger);
                add_member(&mut line, "msg", &own.message);
            }
            Encoder::Console => {
                for column in [self.now(), level.into(), logger.into(), own.message.into()] {
                    line.extend(column.to_string().trim_matches('"').bytes().chain([b'\t']));
                }
            }
        }
        let object = if self.encoder == Encoder::Json { 0 } else { line.len() };
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            span.extensions().get::<Fields>().inspect(|fields| line.extend_from_slice(&fields.members));
        }
        line.extend_from_slice(&own.members);
        // The object opens in the place of its first member's comma.
        match line.get_mut(object) {
            Some(comma) => *comma = b'{',
            None => line.push(b'{'),
        }
        line.extend_from_slice(b"}\n");
        // There is nowhere left to report that the log cannot be written.
        let _ = std::io::stderr().write_all(&line);
    }
}

/// Written as they come, since a record is made for every task of every run.
#[derive(Default)]
struct Fields {
    message: String,
    /// `,"name":value` for each.
    members: Vec<u8>,
}

fn add_member(members: &mut Vec<u8>, name: &str, value: &(impl Serialize + ?Sized)) {
    members.reserve(USUAL_LINE / 2);
    // Names are written in our source, and need no escapes.
    [",\"", name, "\":"].iter().for_each(|part| members.extend_from_slice(part.as_bytes()));
    serde_json::to_writer(members, value).expect("text and numbers have a JSON form");
}

impl Visit for Fields {
    fn record_bool(&mut self, field: &Field, value: bool) {
        add_member(&mut self.members, field.name(), &value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        add_member(&mut self.members, field.name(), &value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        add_member(&mut self.members, field.name(), &value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        add_member(&mut self.members, field.name(), &value);
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        let json_name = field.name().strip_suffix(".json");
        match json_name.zip(json_name.and_then(|_| serde_json::from_str::<&RawValue>(value).ok())) {
            Some((name, json)) => add_member(&mut self.members, name, json),
            None => add_member(&mut self.members, json_name.unwrap_or(field.name()), value),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            name => add_member(&mut self.members, name, &format_args!("{value:?}")),
        }
    }
}
