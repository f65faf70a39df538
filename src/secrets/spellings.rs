//! The forms in which a value may be printed: base64, JSON, Python's `repr`, a URL, a shell word, single lines.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::{SHORTEST, SHORTEST_INSIDE_A_WORD};

/// A shorter line of a longer value is probably its syntax.
const SHORTEST_LINE: usize = 16;

pub fn of(value: &[u8]) -> Vec<String> {
    const IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    const IN_PATHS: &AsciiSet = &IN_URLS.remove(b'/');
    let mut spellings = vec![BASE64_STANDARD.encode(value)];
    if value.trim_ascii().len() < SHORTEST {
        return spellings;
    }
    spellings
        .extend((0..3).map(|skipped| inside_base64(value, skipped)).filter(|run| run.len() >= SHORTEST_INSIDE_A_WORD));
    let text = String::from_utf8_lossy(value.trim_ascii());
    let json = json_escaped(&text);
    spellings.extend(text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE).map(str::to_owned));
    spellings.extend(embedded_passwords(&text).map(str::to_owned));
    spellings.extend([
        percent_encode(value, IN_URLS).to_string(),
        percent_encode(value, IN_PATHS).to_string(),
        // Python's `repr`, and YAML's single quotes.
        json.replace("\\\"", "\"").replace('\'', "\\'"),
        text.replace('\'', "''"),
        // Within a shell's single quotes, and as Jinja's `tojson` writes it.
        text.replace('\'', r#"'"'"'"#),
        html_safe(&ascii_escaped(&json)),
        ascii_escaped(&json),
        json_escaped(&json),
        json,
        text.into_owned(),
    ]);
    spellings
}

/// What `value` looks like within the base64 of a longer text, when its first `skipped` bytes share a group with
/// what comes before.
fn inside_base64(value: &[u8], skipped: usize) -> String {
    let rest = &value[skipped..];
    BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3])
}

fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn html_safe(json: &str) -> String {
    json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026").replace('\'', "\\u0027")
}

/// The passwords within a connection string or a command line: `scheme://user:password@host`, `password=...`.
pub fn embedded_passwords(text: &str) -> impl Iterator<Item = &str> {
    let in_urls = text.split("://").skip(1).filter_map(|rest| {
        let (user, rest) = rest.split(|c: char| c == '"' || c.is_whitespace()).next()?.split_once(':')?;
        Some(rest.rsplit_once('@').filter(|_| !user.contains('/'))?.0)
    });
    let assigned = text.match_indices('=').filter_map(|(at, _)| {
        let ends_in = |word: &&str| {
            at.checked_sub(word.len())
                .and_then(|start| text.get(start..at))
                .is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        ["password", "passwd", "pwd", "token"].into_iter().find(ends_in)?;
        text[at + 1..].trim_start_matches(['"', '\'']).split(|c: char| c.is_whitespace() || "&;\"'".contains(c)).next()
    });
    in_urls.chain(assigned)
}

fn ascii_escaped(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    if text.is_ascii() { text.to_owned() } else { text.encode_utf16().map(escape).collect() }
}
