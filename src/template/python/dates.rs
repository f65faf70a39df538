//! Python's `datetime`: attributes, `strftime` and `strptime`.

use jiff::ZonedDateTime;
use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};

use super::regex::{self, Anchor, Flags, Regex};
use crate::template::Error;
use crate::value::Value;

const MONTHS: &str = "january|february|march|april|may|june|july|august|september|october|november|december";

pub fn to_microseconds(time: DateTime) -> DateTime {
    time - jiff::SignedDuration::from_nanos((time.subsec_nanosecond() % 1000).into())
}

/// A date or time as a time, with its offset if it has one.
pub fn parts(value: &Value) -> Option<(DateTime, Option<Offset>)> {
    match value {
        Value::Date(date) => Some((date.to_datetime(Time::midnight()), None)),
        Value::DateTime(time, offset) => Some((*time, *offset)),
        _ => None,
    }
}

pub fn attribute(value: &Value, name: &str) -> Option<Value> {
    if let Value::Duration(duration) = value {
        let (days, seconds, microseconds) = Value::duration_parts(*duration);
        let fields = [("days", days), ("seconds", seconds), ("microseconds", microseconds)];
        return fields.into_iter().find(|(known, _)| *known == name).map(|(_, count)| count.into());
    }
    let (time, _) = parts(value)?;
    let field: i32 = match name {
        "year" => time.year().into(),
        "month" => time.month().into(),
        "day" => time.day().into(),
        _ if matches!(value, Value::Date(_)) => return None,
        "hour" => time.hour().into(),
        "minute" => time.minute().into(),
        "second" => time.second().into(),
        "microsecond" => time.subsec_nanosecond() / 1000,
        _ => return None,
    };
    Some(field.into())
}

/// The moment that a time names. Without an offset it is local.
pub fn zoned(time: DateTime, offset: Option<Offset>) -> Result<ZonedDateTime, Error> {
    time.to_zoned_datetime(offset.map_or_else(TimeZone::system, TimeZone::fixed))
        .map_err(|cause| Error::failed(cause.to_string()))
}

/// `datetime.strftime`.
pub fn format(time: DateTime, offset: Option<Offset>, layout: &str) -> Result<String, Error> {
    let zoned = zoned(time, offset)?;
    Ok(expand(layout, |directive| match (directive, offset) {
        ("%f", _) => Some(format!("{:06}", time.subsec_nanosecond() / 1000)),
        ("%z" | "%Z", None) => Some(String::new()),
        ("%Z", Some(offset)) if offset != Offset::UTC => Some(zoned.strftime("UTC%:z").to_string()),
        _ => c_directive(&zoned, directive),
    }))
}

/// `time.strftime`, which is C's.
pub fn format_zoned(zoned: &ZonedDateTime, layout: &str) -> String {
    expand(layout, |directive| c_directive(zoned, directive))
}

/// Replaces each `%` directive that `directive` knows, and keeps the others as they are.
fn expand(layout: &str, directive: impl Fn(&str) -> Option<String>) -> String {
    let (mut out, mut rest) = (String::new(), layout);
    while let Some(at) = rest.find('%') {
        let letter = rest[at + 1..].trim_start_matches(|c| "-_^#0123456789".contains(c));
        let end = rest.len() - letter.len() + letter.chars().next().map_or(0, char::len_utf8);
        out.extend([&rest[..at], directive(&rest[at..end]).as_deref().unwrap_or(&rest[at..end])]);
        rest = &rest[end..];
    }
    out + rest
}

fn c_directive(zoned: &ZonedDateTime, directive: &str) -> Option<String> {
    let layout = match directive {
        "%c" => "%a %b %e %H:%M:%S %Y",
        "%x" => "%m/%d/%y",
        "%X" => "%H:%M:%S",
        "%r" => "%I:%M:%S %p",
        "%y" => return Some(format!("{:02}", zoned.year().rem_euclid(100))),
        "%Y" => "%-Y",
        other if other.ends_with(|c| "%AaBbCDdeFGgHhIjklMmnPpRSsTtUuVWwYyZz".contains(c)) => other,
        _ => return None,
    };
    BrokenDownTime::from(zoned).to_string(layout).ok()
}

/// `datetime.strptime`.
pub fn parse(text: &str, layout: &str) -> Result<Value, Error> {
    let (mut pattern, mut letters, mut characters) = (String::new(), Vec::new(), layout.chars());
    while let Some(c) = characters.next() {
        match c {
            '%' => {
                let letter = characters.next().unwrap_or(' ');
                let field = field_pattern(letter)
                    .ok_or_else(|| Error::failed(format!("`%{letter}` cannot be used to read a date")))?;
                pattern += &format!("({field})");
                letters.push(letter);
            }
            c if c.is_whitespace() => pattern += if pattern.ends_with(r"\s+") { "" } else { r"\s+" },
            c => pattern += &regex::escape(&c.to_string()),
        }
    }
    let found = Regex::new(&pattern, Flags { ignore_case: true, ..Flags::default() })?.find(text, Anchor::Start)?;
    let time = found
        .filter(|found| found.range().end == text.len())
        .and_then(|found| assemble(|letter| found.group(letters.iter().position(|known| *known == letter)? + 1)));
    time.ok_or_else(|| Error::failed(format!("the time '{text}' does not match the format '{layout}'")))
}

fn field_pattern(letter: char) -> Option<&'static str> {
    Some(match letter {
        'Y' => "[0-9]{4}",
        'y' => "[0-9]{2}",
        'm' | 'I' => "1[0-2]|0?[1-9]",
        'd' => "3[01]|[12][0-9]|[0 ]?[1-9]",
        'j' => "[0-9]{1,3}",
        'H' => "2[0-3]|[01]?[0-9]",
        'M' | 'S' => "[0-5]?[0-9]",
        'f' => "[0-9]{1,6}",
        'p' => "[ap]m",
        'b' => "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec",
        'B' => MONTHS,
        'a' => "mon|tue|wed|thu|fri|sat|sun",
        'A' => "(?:mon|tues|wednes|thurs|fri|satur|sun)day",
        'z' => "[+-][0-9]{2}:?[0-5][0-9]|Z",
        'Z' => "utc|gmt",
        '%' => "%",
        _ => return None,
    })
}

fn assemble<'t>(field: impl Fn(char) -> Option<&'t str>) -> Option<Value> {
    let number = |letter| field(letter)?.trim().parse::<i16>().ok();
    let small = |letter, default| number(letter).map_or(default, |number| number as i8);
    let year = number('Y').or(number('y').map(|year| year + if year < 69 { 2000 } else { 1900 })).unwrap_or(1900);
    let named_month =
        field('b').or(field('B')).and_then(|name| MONTHS.split('|').position(|m| m.starts_with(&name.to_lowercase())));
    let afternoon = if field('p').is_some_and(|half| half.eq_ignore_ascii_case("pm")) { 12 } else { 0 };
    let nanoseconds = field('f').map_or(Some(0), |digits| format!("{digits:0<9}").parse().ok())?;
    let (month, hour) = (small('m', named_month.unwrap_or(0) as i8 + 1), small('H', small('I', 0) % 12 + afternoon));
    let mut time = DateTime::new(year, month, small('d', 1), hour, small('M', 0), small('S', 0), nanoseconds).ok()?;
    if let Some(day) = number('j') {
        time = time.with().day_of_year(day).build().ok()?;
    }
    let offset = field('z').map(|offset| offset.replace(':', "").parse::<i32>().unwrap_or(0));
    let offset = offset.map(|clock| Offset::from_seconds(clock / 100 * 3600 + clock % 100 * 60)).transpose().ok()?;
    Some(Value::DateTime(time, offset))
}

/// The moment that is `seconds` after the epoch.
pub fn moment(seconds: f64) -> Result<jiff::Timestamp, Error> {
    let moment = jiff::Timestamp::from_microsecond((seconds * 1e6).round_ties_even() as i64).ok();
    moment
        .filter(|_| seconds.is_finite())
        .ok_or_else(|| Error::failed(format!("{seconds} seconds is out of range for a time")))
}
