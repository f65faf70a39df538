//! The scalar types of YAML 1.1 as PyYAML has them: `yes` is true, `0644` is octal, `1:30` is 90, `1e3` is text.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use regex::Regex;

use crate::value::Value;

/// What `!!` stands for.
pub const STANDARD: &str = "tag:yaml.org,2002:";
pub const FLOAT_TAG: &str = "tag:yaml.org,2002:float";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    Binary,
    Str,
}

impl Type {
    const ALL: [Type; 7] = [Type::Null, Type::Bool, Type::Int, Type::Float, Type::Timestamp, Type::Binary, Type::Str];

    /// Its tag, less the `!!`.
    pub fn name(self) -> &'static str {
        match self {
            Type::Null => "null",
            Type::Bool => "bool",
            Type::Int => "int",
            Type::Float => "float",
            Type::Timestamp => "timestamp",
            Type::Binary => "binary",
            Type::Str => "str",
        }
    }

    pub fn of_tag(tag: &str) -> Option<Type> {
        let name = tag.strip_prefix(STANDARD)?;
        Type::ALL.into_iter().find(|kind| kind.name() == name).or((name == "python/unicode").then_some(Type::Str))
    }

    /// The type of `text` when it is written without quotes.
    pub fn of_plain(text: &str) -> Type {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Type::Null,
            "yes" | "Yes" | "YES" | "no" | "No" | "NO" | "on" | "On" | "ON" | "off" | "Off" | "OFF" => Type::Bool,
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Type::Bool,
            ".nan" | ".NaN" | ".NAN" => Type::Float,
            _ if !matches!(text.as_bytes()[0], b'0'..=b'9' | b'-' | b'+' | b'.') => Type::Str,
            _ if is_int(text) => Type::Int,
            _ if is_float(text) => Type::Float,
            _ if is_timestamp(text) => Type::Timestamp,
            _ => Type::Str,
        }
    }

    /// `None` if `text` is no value of this type.
    pub fn read(self, text: &str) -> Option<Value> {
        match self {
            Type::Str => Some(text.into()),
            Type::Null => Some(Value::Null),
            Type::Bool => {
                let is_one_of = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
                let truth = is_one_of(["yes", "true", "on"]);
                (truth || is_one_of(["no", "false", "off"])).then_some(truth.into())
            }
            // Past 128 bits the digits are kept as text, which at least prints the same.
            Type::Int => read_int(text).map(Value::Int).or_else(|| is_int(text).then(|| text.into())),
            Type::Float => read_float(text).map(Value::Float),
            Type::Timestamp => read_timestamp(text),
            Type::Binary => {
                let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok()?;
                Some(Value::Bytes(bytes.into()))
            }
        }
    }
}

fn without_sign(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

fn all_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

/// Decimal digits, then any number of `:59`.
fn is_whole_part(text: &str) -> bool {
    let mut parts = text.split(':');
    text.starts_with(|c: char| c.is_ascii_digit())
        && parts.next().is_some_and(|first| all_digits(first, 10))
        && parts.all(|part| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
}

fn split_radix(text: &str) -> (&str, u32) {
    match text.as_bytes() {
        [b'0', b'b', _, ..] => (&text[2..], 2),
        [b'0', b'x', _, ..] => (&text[2..], 16),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    }
}

fn is_int(text: &str) -> bool {
    match split_radix(without_sign(text)) {
        (digits, 10) => is_whole_part(digits),
        (digits, radix) => all_digits(digits, radix),
    }
}

fn read_int(text: &str) -> Option<i128> {
    let (digits, radix) = split_radix(without_sign(text.trim()));
    let size = digits.split(':').try_fold(0_i128, |total, part| {
        total.checked_mul(60)?.checked_add(i128::from_str_radix(&part.replace('_', ""), radix).ok()?)
    })?;
    if text.starts_with('-') { size.checked_neg() } else { Some(size) }
}

fn is_float(text: &str) -> bool {
    let Some((whole, rest)) = without_sign(text).split_once('.') else { return false };
    if whole.is_empty() && matches!(rest, "inf" | "Inf" | "INF") {
        return true;
    }
    let is_exponent =
        |text: &str| matches!(text.as_bytes(), [b'-' | b'+', _, ..] if text[1..].bytes().all(|b| b.is_ascii_digit()));
    let is_fraction = match rest.split_once(['e', 'E']) {
        Some((fraction, exponent)) => all_digits(fraction, 10) && is_exponent(exponent) && !whole.contains(':'),
        None => all_digits(rest, 10),
    };
    let starts_with_point = text.starts_with('.') && rest.starts_with(|c: char| c.is_ascii_digit());
    is_fraction && (starts_with_point || is_whole_part(whole))
}

fn read_float(text: &str) -> Option<f64> {
    let size = match without_sign(text.trim()).replace('_', "").to_ascii_lowercase().as_str() {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        digits => digits.split(':').try_fold(0.0, |total, part| Some(total * 60.0 + part.parse::<f64>().ok()?))?,
    };
    Some(if text.starts_with('-') { -size } else { size })
}

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"(\d{4})-(\d\d?)-(\d\d?)";
    let time = r"(\d\d?):(\d\d):(\d\d)(?:\.(\d*))?";
    let zone = r"(Z|[-+](\d\d?)(?::(\d\d))?)";
    Regex::new(&format!(r"(?-u)^{date}(?:(?:[Tt]|[ \t]+){time}(?:[ \t]*{zone})?)?$")).expect("the pattern is valid")
});

fn is_timestamp(text: &str) -> bool {
    text.as_bytes().get(4) == Some(&b'-') && text.len() >= "2000-01-01".len() && TIMESTAMP.is_match(text)
}

fn read_timestamp(text: &str) -> Option<Value> {
    let parts = TIMESTAMP.captures(text)?;
    let part = |index| parts.get(index).map(|found| found.as_str());
    let small = |index| part(index).and_then(|digits| digits.parse::<i8>().ok());
    let date = Date::new(part(1)?.parse().ok().filter(|year| *year > 0)?, small(2)?, small(3)?).ok()?;
    let Some(hour) = small(4) else { return Some(Value::Date(date)) };
    let microseconds: i32 = format!("{:0<6.6}", part(7).unwrap_or_default()).parse().ok()?;
    let time = Time::new(hour, small(5)?, small(6)?, microseconds * 1000).ok()?;
    let seconds = i32::from(small(9).unwrap_or(0)) * 3600 + i32::from(small(10).unwrap_or(0)) * 60;
    let offset = part(8).map(|zone| Offset::from_seconds(if zone.starts_with('-') { -seconds } else { seconds }));
    Some(Value::DateTime(date.to_datetime(time), offset.transpose().ok()?))
}
