//! Filters for sizes and times.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Filter;
use crate::template::call::Call;
use crate::template::python::{dates, numbers};
use crate::template::{Error, Outside};
use crate::value::Value;

/// Each unit is 1024 times the one before.
const UNITS: &str = "BKMGTPEZY";
const UNIT_NAMES: [&str; 9] = ["", "kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta"];

pub const FILTERS: &[Filter] = &[
    Filter::new("filesizeformat(binary=False)", "Bytes as `1.5 MB`, or as `1.5 MiB`.", file_size),
    Filter::new("human_readable(isbits=False, unit=None)", "Bytes as `1.50 KB`, in steps of 1024.", readable),
    Filter::new("human_to_bytes(default_unit=None, isbits=False)", "The reverse of `human_readable`.", to_bytes),
    Filter::new("to_datetime(format='%Y-%m-%d %H:%M:%S')", "The time that text names.", |call| {
        dates::parse(call.input_str()?, call.str("format")?)
    }),
    Filter::new(
        "strftime(second=None, utc=False)",
        "The input as a format for the time now, or at `second`.",
        format_time,
    ),
];

fn size_of_unit(power: usize) -> f64 {
    1024f64.powi(power as i32)
}

fn file_size(call: &Call<'_>) -> Result<Value, Error> {
    let bytes = numbers::to_float(&call.input).ok_or_else(|| call.refusal("needs a number"))?;
    let base: f64 = if call.flag("binary") { 1024.0 } else { 1000.0 };
    let power = (0..8).find(|power| bytes < base.powi(power + 1)).unwrap_or(8);
    let (scaled, letter) = (bytes / base.powi(power), &UNITS[power as usize..][..1]);
    Ok(Value::from(match power {
        0 if bytes == 1.0 => "1 Byte".into(),
        0 => format!("{} Bytes", bytes as i128),
        _ if call.flag("binary") => format!("{scaled:.1} {letter}iB"),
        _ => format!("{scaled:.1} {}B", letter.replace('K', "k")),
    }))
}

fn readable(call: &Call<'_>) -> Result<Value, Error> {
    let size = call.input_number()?;
    let power = match call.optional_str("unit")? {
        Some(unit) => unit.to_uppercase().parse::<char>().ok().and_then(|letter| UNITS.find(letter)),
        None => (0..UNITS.len()).rfind(|power| size >= size_of_unit(*power)),
    };
    let (short, long) = if call.flag("isbits") { ("b", "bits") } else { ("B", "Bytes") };
    Ok(Value::from(match power {
        None | Some(0) => format!("{size:.2} {long}"),
        Some(power) => format!("{:.2} {}{short}", size / size_of_unit(power), &UNITS[power..=power]),
    }))
}

fn to_bytes(call: &Call<'_>) -> Result<Value, Error> {
    let text = call.text();
    let invalid = || call.refusal(format_args!("cannot read the size {}", call.input.repr()));
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let number: f64 = digits.parse().ok().filter(|_| !digits.ends_with('.')).ok_or_else(invalid)?;
    let unit = Some(unit.trim()).filter(|unit| !unit.is_empty()).or(call.optional_str("default_unit")?).unwrap_or("B");
    let power = unit.chars().next().and_then(|letter| UNITS.find(letter.to_ascii_uppercase())).ok_or_else(invalid)?;
    let (short, long) = if call.flag("isbits") { ("b", "bit") } else { ("B", "byte") };
    let is_spelt_out = unit.eq_ignore_ascii_case(&format!("{}{long}", UNIT_NAMES[power]));
    if unit.len() > 1 && !is_spelt_out && (power == 0 || unit != format!("{}{short}", &UNITS[power..=power])) {
        return Err(invalid());
    }
    numbers::truncate((number * size_of_unit(power)).round_ties_even()).map(Value::Int).ok_or_else(invalid)
}

fn format_time(call: &Call<'_>) -> Result<Value, Error> {
    let moment = match call.optional("second") {
        Some(second) => {
            dates::moment(numbers::to_float(second).ok_or_else(|| call.refusal("needs a number of seconds"))?.floor())?
        }
        None => call.render.context.before(Outside::Clock).map(|()| Timestamp::now())?,
    };
    let zone = if call.flag("utc") { TimeZone::UTC } else { TimeZone::system() };
    Ok(dates::format_zoned(&moment.to_zoned_datetime(zone), call.input_str()?).into())
}
