//! Python's replacement templates: `\1`, `\g<name>` and `\n`.

use super::{Match, Regex};
use crate::template::Error;
use crate::template::python::literal::{code_point, control_escape};

/// Pieces of text, each followed by a group if it has one.
pub struct Replacement(Vec<(String, Option<usize>)>);

impl Replacement {
    pub fn new(template: &str, regex: &Regex) -> Result<Replacement, Error> {
        let invalid = |what: String| Error::failed(format!("{what} in the replacement `{template}`"));
        let (mut pieces, mut text, mut rest) = (Vec::new(), String::new(), template);
        while let Some((plain, escaped)) = rest.split_once('\\') {
            text += plain;
            let (escape, length) = read_escape(escaped).ok_or_else(|| invalid("a bad escape".into()))?;
            match escape {
                Escape::Character(c) => text.push(c),
                Escape::Unknown(c) => text.extend(['\\', c]),
                Escape::Group(name) => {
                    let index = regex.group_index(name).ok_or_else(|| invalid(format!("no group `{name}`, named")))?;
                    pieces.push((std::mem::take(&mut text), Some(index)));
                }
            }
            rest = &escaped[length..];
        }
        pieces.push((text + rest, None));
        Ok(Replacement(pieces))
    }

    /// Python's `match.expand`, in pieces to be joined.
    pub fn pieces<'a>(&'a self, found: &'a Match<'_>) -> impl Iterator<Item = &'a str> {
        self.0.iter().flat_map(|(text, group)| [text, group.and_then(|group| found.group(group)).unwrap_or_default()])
    }
}

enum Escape<'a> {
    Character(char),
    Unknown(char),
    Group(&'a str),
}

/// The escape that `text` starts with, after its backslash, and its length.
fn read_escape(text: &str) -> Option<(Escape<'_>, usize)> {
    let octal = text.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
    Some(match text.chars().next()? {
        'g' => {
            let (name, _) = text.strip_prefix("g<")?.split_once('>')?;
            (Escape::Group(name), name.len() + 3)
        }
        first if first == '0' || octal == 3 => (Escape::Character(code_point(&text[..octal], 8)?), octal),
        '1'..='9' => {
            let digits = text.bytes().take(2).take_while(u8::is_ascii_digit).count();
            (Escape::Group(&text[..digits]), digits)
        }
        '\\' => (Escape::Character('\\'), 1),
        letter if letter.is_ascii_alphabetic() => (Escape::Character(control_escape(letter)?), 1),
        other => (Escape::Unknown(other), other.len_utf8()),
    })
}
