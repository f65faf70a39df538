//! The methods of dates, times and durations.

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use super::Method;
use crate::template::Error;
use crate::template::call::Call;
use crate::template::python::{dates, sequence};
use crate::value::{Value, iso_format};

pub const OF_DATES: &[Method] = &[
    Method::bare("strftime(format)", |call| {
        let (time, offset) = parts(call)?;
        dates::format(time, offset, call.str("format")?).map(Value::from)
    }),
    Method::bare("isoformat(sep='T', timespec='auto')", iso),
    Method::bare("ctime()", |call| dates::format(parts(call)?.0, None, "%c").map(Value::from)),
    Method::bare("weekday()", |call| Ok(i32::from(parts(call)?.0.weekday().to_monday_zero_offset()).into())),
    Method::bare("isoweekday()", |call| Ok(i32::from(parts(call)?.0.weekday().to_monday_one_offset()).into())),
    Method::bare("isocalendar()", |call| {
        let date = parts(call)?.0.iso_week_date();
        Ok(sequence::tuple::<i32>([
            date.year().into(),
            date.week().into(),
            date.weekday().to_monday_one_offset().into(),
        ]))
    }),
    Method::bare(
        "replace(year=None, month=None, day=None, hour=None, minute=None, second=None, microsecond=None, tzinfo=None)",
        replace,
    ),
];

pub const OF_TIMES: &[Method] = &[
    Method::bare("timestamp()", |call| {
        let (time, offset) = parts(call)?;
        Ok((dates::zoned(time, offset)?.timestamp().as_microsecond() as f64 / 1e6).into())
    }),
    Method::bare("date()", |call| Ok(Value::Date(parts(call)?.0.date()))),
    Method::bare("astimezone()", |call| {
        let (time, offset) = parts(call)?;
        let local = dates::zoned(time, offset)?.with_time_zone(TimeZone::system());
        Ok(Value::DateTime(local.datetime(), Some(local.offset())))
    }),
    Method::bare("utcoffset()", |call| {
        Ok(parts(call)?.1.map(|ahead| Value::Duration(ahead.duration_since(Offset::UTC))).into())
    }),
    Method::bare("strptime(text, format, /)", |call| dates::parse(call.str("text")?, call.str("format")?)),
    Method::bare("fromtimestamp(timestamp)", |call| from_timestamp(call, TimeZone::system())),
    Method::bare("utcfromtimestamp(timestamp)", |call| from_timestamp(call, TimeZone::UTC)),
];

pub const OF_DURATIONS: &[Method] = &[Method::bare("total_seconds()", |call| match call.input {
    Value::Duration(duration) => Ok((duration.as_micros() as f64 / 1e6).into()),
    _ => Err(call.refusal("needs a duration")),
})];

fn parts(call: &Call<'_>) -> Result<(DateTime, Option<Offset>), Error> {
    dates::parts(&call.input).ok_or_else(|| call.refusal("needs a date"))
}

fn from_timestamp(call: &Call<'_>, zone: TimeZone) -> Result<Value, Error> {
    Ok(Value::DateTime(zone.to_datetime(dates::moment(call.number("timestamp")?)?), None))
}

fn iso(call: &Call<'_>) -> Result<Value, Error> {
    let Value::DateTime(time, offset) = call.input else { return Ok(call.text().into()) };
    let separator: char = call.str("sep")?.parse().map_err(|_| call.refusal("needs one character as `sep`"))?;
    let (full, bare) = (iso_format(time, offset, separator), iso_format(time, None, separator));
    let clock = match call.str("timespec")? {
        "auto" => return Ok(full.into()),
        "hours" => "%H",
        "minutes" => "%H:%M",
        "seconds" => "%T",
        "milliseconds" => "%T%.3f",
        "microseconds" => "%T%.6f",
        other => return Err(call.refusal(format_args!("has no timespec `{other}`"))),
    };
    Ok(format!("{}{separator}{}{}", time.date(), time.strftime(clock), &full[bare.len()..]).into())
}

fn replace(call: &Call<'_>) -> Result<Value, Error> {
    let (old, offset) = parts(call)?;
    let out_of_range = || call.refusal("got a field out of range");
    let field = |name: &str| {
        let kept = dates::attribute(&Value::DateTime(old, None), name).unwrap_or_default();
        sequence::index(call.optional(name).unwrap_or(&kept))
    };
    let small = |name| field(name)?.try_into().map_err(|_| out_of_range());
    let year = field("year")?.try_into().map_err(|_| out_of_range())?;
    let nanosecond = field("microsecond")?.saturating_mul(1000).try_into().map_err(|_| out_of_range())?;
    let new = DateTime::new(
        year,
        small("month")?,
        small("day")?,
        small("hour")?,
        small("minute")?,
        small("second")?,
        nanosecond,
    )
    .map_err(|_| out_of_range())?;
    Ok(match call.input {
        Value::Date(_) => Value::Date(new.date()),
        _ => Value::DateTime(new, offset.filter(|_| call.given("tzinfo").is_none())),
    })
}
