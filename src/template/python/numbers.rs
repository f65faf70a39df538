//! Python's `int()`, `float()` and `round()`.

use super::literal::without_underscores;
use super::text::strip;
use crate::value::Value;

/// `int(text, base)`. Base 0 takes the base from a prefix.
pub fn parse_int(text: &str, base: u32) -> Option<i128> {
    let text = strip(text, None).to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|_| base == 0 || base == radix)?;
        Some((digits.strip_prefix('_').unwrap_or(digits), radix))
    });
    let (digits, radix) = prefixed.unwrap_or((unsigned, if base == 0 { 10 } else { base }));
    let digits =
        without_underscores(digits).filter(|digits| (2..=36).contains(&radix) && !digits.starts_with(['+', '-']))?;
    i128::from_str_radix(&digits, radix).ok().map(|number| if text.starts_with('-') { -number } else { number })
}

/// `float(value)`.
pub fn to_float(value: &Value) -> Option<f64> {
    match value {
        Value::Str(text) => without_underscores(strip(text, None))?.parse().ok(),
        other => other.as_number(),
    }
}

/// `int(number)`, if it fits.
pub fn truncate(number: f64) -> Option<i128> {
    (number.abs() < i128::MAX as f64).then_some(number as i128)
}

/// `round(number, digits)`: the nearest such decimal to the float's exact value, and the even one on a tie.
pub fn round(number: f64, digits: i64) -> f64 {
    match usize::try_from(digits) {
        Ok(digits) => format!("{number:.*}", digits.min(400)).parse().unwrap_or(number),
        Err(_) => {
            let unit = 10f64.powi(digits.unsigned_abs().min(308) as i32);
            (number / unit).round_ties_even() * unit
        }
    }
}
