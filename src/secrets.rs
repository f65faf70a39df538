//! The secret values that a run has seen, so that whatever it prints can be masked.
//!
//! Remembering a value is cheap. Its other spellings (base64, JSON, Python's `repr`, a URL, single lines) are worked
//! out only when there is text to mask.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

pub const MASK: &str = "********";
/// Hiding every `1` or `app` would make messages unreadable, and their positions would give the value away.
const SHORTEST: usize = 4;
/// A shorter value is hidden only where it stands as a word of its own.
const SHORTEST_INSIDE_A_WORD: usize = 8;
/// A shorter line of a longer value is probably its syntax.
const SHORTEST_LINE: usize = 16;
/// Only this much of a spelling goes into the automaton, which would otherwise be many times a large value's size.
const HEAD: usize = 24;

#[derive(Default)]
pub struct Secrets {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    values: BTreeSet<Box<[u8]>>,
    finder: Option<Arc<Finder>>,
}

impl Secrets {
    /// Remembers a plain (not base64-encoded) value.
    pub fn add(&self, value: &[u8]) {
        let mut state = self.state.lock();
        if !value.is_empty() && !state.values.contains(value) {
            state.values.insert(value.into());
            state.finder = None;
        }
    }

    /// `text` with every remembered value hidden.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let finder = {
            let State { values, finder } = &mut *self.state.lock();
            if values.is_empty() || text.len() < SHORTEST {
                return text.into();
            }
            finder.get_or_insert_with(|| Arc::new(Finder::new(values))).clone()
        };
        let mut found = finder.find(text);
        if found.is_empty() {
            return text.into();
        }
        found.sort_by_key(|range| range.start);
        let (mut masked, mut copied) = (String::new(), 0);
        for range in found {
            if range.start > copied || masked.is_empty() {
                masked.extend([&text[copied..range.start], MASK]);
            }
            copied = copied.max(range.end);
        }
        (masked + &text[copied..]).into()
    }

    /// Frees all but the values, for a long wait.
    pub fn shrink(&self) {
        self.state.lock().finder = None;
    }
}

struct Finder {
    heads: AhoCorasick,
    /// For each head, the spellings that begin with it.
    spellings: Vec<BTreeSet<String>>,
}

impl Finder {
    fn new(values: &BTreeSet<Box<[u8]>>) -> Finder {
        let mut by_head: BTreeMap<Vec<u8>, BTreeSet<String>> = BTreeMap::new();
        for spelling in values.iter().flat_map(|value| spellings(value)).filter(|text| text.len() >= SHORTEST) {
            by_head.entry(spelling.bytes().take(HEAD).collect()).or_default().insert(spelling);
        }
        let heads = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(by_head.keys());
        Finder {
            heads: heads.expect("memory runs out before state ids do"),
            spellings: by_head.into_values().collect(),
        }
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let candidates = self.heads.find_overlapping_iter(text).flat_map(|head| {
            let (start, spellings) = (head.start(), &self.spellings[head.pattern().as_usize()]);
            spellings
                .iter()
                .filter(move |whole| text[start..].starts_with(*whole))
                .map(move |whole| start..start + whole.len())
        });
        candidates.filter(|range| range.len() >= SHORTEST_INSIDE_A_WORD || stands_alone(text, range)).collect()
    }
}

fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    let before = &text[..range.start];
    let starts_word = !before.ends_with(char::is_alphanumeric) || before.ends_with("\\n") || before.ends_with("\\t");
    starts_word && !text[range.end..].starts_with(char::is_alphanumeric)
}

fn spellings(value: &[u8]) -> Vec<String> {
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
    spellings.extend([
        percent_encode(value, IN_URLS).to_string(),
        percent_encode(value, IN_PATHS).to_string(),
        // Python's `repr`, and YAML's single quotes.
        json.replace("\\\"", "\"").replace('\'', "\\'"),
        text.replace('\'', "''"),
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

fn ascii_escaped(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    if text.is_ascii() { text.to_owned() } else { text.encode_utf16().map(escape).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(values: &[&str], text: &str) -> String {
        let secrets = Secrets::default();
        values.iter().for_each(|value| secrets.add(value.as_bytes()));
        secrets.mask(text).into_owned()
    }

    #[test]
    fn every_spelling_is_hidden() {
        let value = "pä\"ss/w'rd\\1";
        let spellings = [
            value,
            &BASE64_STANDARD.encode(value),
            r#"pä\"ss/w'rd\\1"#,
            r#"p\u00e4\"ss/w'rd\\1"#,
            r#"pä"ss/w\'rd\\1"#,
            "p%C3%A4%22ss/w%27rd%5C1",
        ];
        for spelling in spellings {
            assert_eq!(masked(&[value], &format!("<{spelling}>")), "<********>", "{spelling}");
        }
    }

    #[test]
    fn a_value_is_hidden_at_any_offset_of_a_longer_base64_text() {
        for user in ["a:", "ab:", "abc:"] {
            let encoded = BASE64_STANDARD.encode(format!("{user}correct-horse-battery"));
            assert!(masked(&["correct-horse-battery"], &encoded).replace(MASK, "").len() <= 12, "{user}");
        }
    }

    #[test]
    fn lines_are_hidden_when_indented() {
        let key = "first line of the key\nsecond line of the key\n";
        assert_eq!(
            masked(&[key], "key: |\n  first line of the key\n  second line of the key"),
            "key: |\n  ********\n  ********"
        );
    }

    #[test]
    fn overlapping_values_leave_nothing_between_them() {
        assert_eq!(masked(&["abcdefghij", "ghijklmnop"], "abcdefghijklmnop!"), "********!");
    }

    #[test]
    fn short_values_do_not_eat_other_words() {
        assert_eq!(masked(&["1", "post", " "], "1 post to postgres: MQ=="), "1 ******** to postgres: ********");
    }
}
