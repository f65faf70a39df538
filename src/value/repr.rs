//! Values as Python prints them. Manifests are built from this text, so each byte matters.

use std::fmt::{self, Display, Formatter, Write};

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::Value;

const MICROSECONDS_A_DAY: i128 = 86_400_000_000;

/// Python's `str()`, except that bytes are decoded, as Ansible does when it prints them.
impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Value::Str(text) => f.write_str(text),
            Value::Bytes(bytes) => f.write_str(&String::from_utf8_lossy(bytes)),
            Value::Date(date) => write!(f, "{date}"),
            Value::DateTime(time, offset) => f.write_str(&iso_format(*time, *offset, ' ')),
            Value::Duration(duration) => write_duration(f, *duration),
            Value::Object(object) => f.write_str(&object.text()),
            other => Repr(other).fmt(f),
        }
    }
}

impl Value {
    /// Python's `repr()`.
    pub fn repr(&self) -> String {
        Repr(self).to_string()
    }

    /// A duration as Python keeps it: days, which alone may be negative, seconds and microseconds.
    pub fn duration_parts(duration: SignedDuration) -> (i128, i128, i128) {
        let rest = duration.as_micros().rem_euclid(MICROSECONDS_A_DAY);
        (duration.as_micros().div_euclid(MICROSECONDS_A_DAY), rest / 1_000_000, rest % 1_000_000)
    }
}

struct Repr<'a>(&'a Value);

impl Display for Repr<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Null => f.write_str("None"),
            Value::Bool(flag) => f.write_str(if *flag { "True" } else { "False" }),
            Value::Int(number) => write!(f, "{number}"),
            Value::Float(number) => f.write_str(&float_repr(*number)),
            Value::Str(text) => write_quoted(f, text, is_printable),
            Value::Bytes(bytes) => {
                f.write_char('b')?;
                write_quoted(f, &bytes.iter().copied().map(char::from).collect::<String>(), |c| matches!(c, ' '..='~'))
            }
            Value::List(list) => write_joined(f, "[", list.iter().map(Repr), "]"),
            Value::Tuple(list) => write_joined(f, "(", list.iter().map(Repr), if list.len() == 1 { ",)" } else { ")" }),
            Value::Map(map) => {
                let entry = |(key, value)| fmt::from_fn(move |f| write!(f, "{}: {}", Repr(key), Repr(value)));
                write_joined(f, "{", map.iter().map(entry), "}")
            }
            Value::Date(date) => write!(f, "datetime.date({}, {}, {})", date.year(), date.month(), date.day()),
            Value::DateTime(time, offset) => write_time_repr(f, *time, *offset),
            Value::Duration(duration) => write_duration_repr(f, *duration),
            Value::Vault(_) => f.write_str("<encrypted>"),
            Value::Object(object) => f.write_str(&object.repr()),
        }
    }
}

fn write_joined(f: &mut Formatter<'_>, open: &str, items: impl Iterator<Item: Display>, close: &str) -> fmt::Result {
    f.write_str(open)?;
    for (index, item) in items.enumerate() {
        write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
    }
    f.write_str(close)
}

/// Python's `str.isprintable`, for one character.
pub fn is_printable(c: char) -> bool {
    // Rust's debug form escapes the same characters, and combining marks too unless they follow a letter.
    matches!(c, ' '..='~') || (!c.is_ascii() && format!("a{c}").escape_debug().count() == 2)
}

fn write_quoted(f: &mut Formatter<'_>, text: &str, is_plain: fn(char) -> bool) -> fmt::Result {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    f.write_char(quote)?;
    for c in text.chars() {
        match c {
            '\n' => f.write_str("\\n"),
            '\r' => f.write_str("\\r"),
            '\t' => f.write_str("\\t"),
            c if c == quote || c == '\\' => write!(f, "\\{c}"),
            c if is_plain(c) => f.write_char(c),
            '\0'..='\u{ff}' => write!(f, "\\x{:02x}", c as u32),
            '\u{100}'..='\u{ffff}' => write!(f, "\\u{:04x}", c as u32),
            c => write!(f, "\\U{:08x}", c as u32),
        }?;
    }
    f.write_char(quote)
}

/// Python's `repr()` of a float: `1.0`, `1e+16`, `1e-05`, `inf`.
pub fn float_repr(number: f64) -> String {
    // Rust's debug form has the same digits and changes to an exponent at the same sizes.
    let text = format!("{number:?}");
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text.to_lowercase(),
    }
}

/// Python's `datetime.isoformat`.
pub fn iso_format(time: DateTime, offset: Option<Offset>, separator: char) -> String {
    let mut text = format!("{}{separator}{}", time.date(), time.strftime("%H:%M:%S"));
    if time.subsec_nanosecond() >= 1000 {
        text += &format!(".{:06}", time.subsec_nanosecond() / 1000);
    }
    if let Some(seconds) = offset.map(Offset::seconds) {
        let minutes = seconds.abs() / 60;
        text += &format!("{}{:02}:{:02}", if seconds < 0 { '-' } else { '+' }, minutes / 60, minutes % 60);
    }
    text
}

fn write_time_repr(f: &mut Formatter<'_>, time: DateTime, offset: Option<Offset>) -> fmt::Result {
    write!(
        f,
        "datetime.datetime({}, {}, {}, {}, {}",
        time.year(),
        time.month(),
        time.day(),
        time.hour(),
        time.minute()
    )?;
    match (time.second(), time.subsec_nanosecond() / 1000) {
        (0, 0) => {}
        (second, 0) => write!(f, ", {second}")?,
        (second, microsecond) => write!(f, ", {second}, {microsecond}")?,
    }
    match offset.map(|offset| offset.duration_since(Offset::UTC)) {
        None => f.write_char(')'),
        Some(SignedDuration::ZERO) => f.write_str(", tzinfo=datetime.timezone.utc)"),
        Some(ahead) => write!(f, ", tzinfo=datetime.timezone({}))", Repr(&Value::Duration(ahead))),
    }
}

fn write_duration(f: &mut Formatter<'_>, duration: SignedDuration) -> fmt::Result {
    let (days, seconds, microseconds) = Value::duration_parts(duration);
    if days != 0 {
        write!(f, "{days} day{}, ", if days.abs() == 1 { "" } else { "s" })?;
    }
    write!(f, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    if microseconds == 0 { Ok(()) } else { write!(f, ".{microseconds:06}") }
}

fn write_duration_repr(f: &mut Formatter<'_>, duration: SignedDuration) -> fmt::Result {
    let (days, seconds, microseconds) = Value::duration_parts(duration);
    let parts = [("days", days), ("seconds", seconds), ("microseconds", microseconds)];
    let named = parts.into_iter().filter(|(_, count)| *count != 0).map(|(name, count)| format!("{name}={count}"));
    write_joined(f, "datetime.timedelta(", named, if duration.is_zero() { "0)" } else { ")" })
}
