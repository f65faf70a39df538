//! Durations as Go writes them: `90s`, `1h30m`, `1.5h`.

use std::time::Duration;

/// Go's own limit, about 292 years. It also keeps every deadline representable.
const LONGEST: Duration = Duration::from_nanos(i64::MAX as u64);

/// Reads a Go duration. A negative one is zero, which is what it means wherever one is accepted.
pub fn parse(text: &str) -> Result<Duration, String> {
    let invalid = |cause: &dyn std::fmt::Display| format!("`{text}` is not a duration such as 90s or 1h30m: {cause}");
    if !text.contains(|c: char| c.is_ascii_digit()) {
        return Err(invalid(&"it has no number"));
    }
    let parsed: kube::core::Duration = text.parse().map_err(|cause| invalid(&cause))?;
    match Duration::from(parsed) {
        length if length > LONGEST => Err(invalid(&"it is too long")),
        _ if parsed.is_negative() => Ok(Duration::ZERO),
        length => Ok(length),
    }
}

/// `length` for a message: `250ms`, `1.6s`, `1m 30s`.
pub fn show(length: Duration) -> String {
    let millis = i64::try_from(length.as_millis()).unwrap_or(i64::MAX);
    match millis {
        1000..60_000 => format!("{}s", (millis / 100) as f64 / 10.0),
        ..1000 => format!("{millis}ms"),
        _ => format!("{:#}", jiff::SignedDuration::from_secs(millis / 1000)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_go_durations() {
        for (text, millis) in [("0", 0), ("90s", 90_000), ("1h30m", 5_400_000), ("1.5h", 5_400_000), ("-1s", 0)] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn refuses_what_go_refuses() {
        for text in ["", "-", "5", "1d", "s", "1 s", "9999999h"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
