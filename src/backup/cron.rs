//! The filter `understudy.backup.cron`, which tells a schedule's role what is due.
//!
//! `'0 3 * * *' | understudy.backup.cron('Europe/Oslo', AFTER, NOW)` gives `{count, latest, next}`: how many times
//! fall after AFTER and up to NOW, the latest of them or none, and the first after NOW. All times are RFC 3339.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::template::{Builtin, Engine, Error, Host, PluginKind, Reference};
use crate::value::{Map, Value, map};

/// `count` stops here, so that a long outage costs nothing.
const MOST_COUNTED: usize = 1000;

const CRON: Builtin<()> = Builtin::new(
    "understudy.backup.cron(time_zone, after, now)",
    "The `count` of a cron schedule's times between two instants, the `latest` of them, and the `next`.",
    (),
);

pub fn register_plugins(engine: &Engine) {
    engine.register(PluginKind::Filter, CRON.name(), Arc::new(filter));
}

pub fn plugin_reference(kind: PluginKind) -> Option<Reference> {
    (kind == PluginKind::Filter).then(|| CRON.reference())
}

fn filter(_host: &dyn Host, arguments: &[Value], _options: &Map) -> Result<Value, Error> {
    let texts: Vec<&str> = arguments.iter().map_while(Value::as_str).collect();
    times(&texts).map_err(|error| Error::failed(format!("{error:#}")))
}

fn times(arguments: &[&str]) -> Result<Value> {
    let &[schedule, zone, after, now] = arguments else {
        bail!("cron takes a schedule, a time zone and two times, all as text");
    };
    // As in Vixie cron, `0 2,14 * * *` runs twice on the day that the clocks change, like on any other.
    // Kubernetes' CronJob takes `0/6` for `0-59/6`, which croner calls sloppy.
    let parser = CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    let cron = parser.parse(schedule).with_context(|| format!("{schedule:?} is not a cron schedule"))?;
    let zone = TimeZone::get(zone).ok().with_context(|| format!("there is no time zone {zone:?}"))?;
    let (after, now) = (after.parse::<Timestamp>()?, now.parse::<Timestamp>()?.to_zoned_datetime(zone));
    let next = cron.find_next_occurrence(&now, false).ok().with_context(|| format!("{schedule:?} is never due"))?;
    let earlier = cron.iter_before(next.clone()).map(|time| time.timestamp());
    let due: Vec<Timestamp> = earlier.take_while(|time| *time > after).take(MOST_COUNTED).collect();
    let latest = due.first().map(ToString::to_string);
    Ok(map! { "count" => due.len(), "latest" => latest, "next" => next.timestamp().to_string() }.into())
}
