//! JSON as events, so that it is loaded with positions as YAML is.
//!
//! JSON is not quite YAML 1.1: `1e3` is a number, `\ud83d\ude00` is one character, and a key may be of any length.

use serde::de::IgnoredAny;

use super::event::{Collection, Event, Events, Fault, Kind, Position, Span};
use super::scalar::FLOAT_TAG;

pub struct Tokens<'text> {
    /// `None` once the document's end has been reported.
    rest: Option<&'text str>,
    at: Position,
    string: String,
}

impl<'text> Tokens<'text> {
    /// `None` unless `text` is valid JSON, which leaves no grammar to check here.
    pub fn new(text: &'text str) -> Option<Tokens<'text>> {
        serde_json::from_str::<IgnoredAny>(text).ok()?;
        Some(Tokens { rest: Some(text), at: Position::START, string: String::new() })
    }
}

fn is_separator(c: char) -> bool {
    c.is_ascii_whitespace() || matches!(c, ',' | ':')
}

impl Events for Tokens<'_> {
    fn next(&mut self) -> Result<Option<Event<'_>>, Fault> {
        let Some(text) = self.rest else { return Ok(None) };
        let rest = text.trim_start_matches(is_separator);
        let start = self.at.after(&text[..text.len() - rest.len()]);
        let mut tag = None;
        let (kind, length) = match rest.bytes().next() {
            None => (Kind::DocumentEnd, 0),
            Some(b'[') => (Kind::Open(Collection::Sequence), 1),
            Some(b'{') => (Kind::Open(Collection::Mapping), 1),
            Some(b']' | b'}') => (Kind::Close, 1),
            Some(b'"') => {
                let mut strings = serde_json::Deserializer::from_str(rest).into_iter();
                let string = strings.next().and_then(Result::ok);
                self.string = string.ok_or_else(|| start.fault("the string holds half of a surrogate pair"))?;
                (Kind::Scalar { text: &self.string, plain: false }, strings.byte_offset())
            }
            Some(first) => {
                let text = rest.split(|c| is_separator(c) || matches!(c, ']' | '}')).next().unwrap_or(rest);
                tag = (!first.is_ascii_alphabetic() && text.contains(['.', 'e', 'E'])).then_some(FLOAT_TAG);
                (Kind::Scalar { text, plain: true }, text.len())
            }
        };
        self.at = start.after(&rest[..length]);
        self.rest = (length > 0).then(|| &rest[length..]);
        Ok(Some(Event { kind, anchor: None, tag, span: Span { start, last_line: start.line } }))
    }
}
