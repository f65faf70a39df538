//! The `key=value` form of arguments. Words end at spaces, except inside quotes and template markers.

use std::ops::Range;

use crate::value::Map;

#[derive(Debug, thiserror::Error)]
#[error("the arguments have an unbalanced quote or template marker")]
pub struct Unbalanced;

#[derive(Debug)]
pub struct Parsed {
    pub pairs: Map,
    /// The text without those pairs, its spacing kept.
    pub rest: String,
}

pub fn parse(text: &str) -> Result<Parsed, Unbalanced> {
    parse_keys(text, |_| true)
}

/// Takes out only the pairs whose key is `wanted`: in a command line, any other `a=b` is part of the command.
pub fn parse_keys(text: &str, wanted: impl Fn(&str) -> bool) -> Result<Parsed, Unbalanced> {
    let text = &join_continued_lines(text)?;
    let (mut pairs, mut rest, mut copied) = (Map::new(), String::new(), 0);
    for span in words(text)? {
        let Some((key, value)) = text[span.clone()].split_once('=') else { continue };
        if !key.is_empty() && !key.ends_with('\\') && !opens_around_equals(key) && wanted(key) {
            pairs.insert(key, unquote(&decode_escapes(value)));
            let before = &text[copied..span.start];
            rest.push_str(before.strip_suffix(' ').unwrap_or(before));
            copied = span.end;
        }
    }
    rest.push_str(&text[copied..]);
    if !pairs.is_empty() {
        rest = rest.trim().to_owned();
    }
    Ok(Parsed { pairs, rest })
}

/// A backslash that is a word by itself is dropped, and so is the break at the end of its line.
fn join_continued_lines(text: &str) -> Result<String, Unbalanced> {
    let (mut joined, mut copied, mut continued) = (String::new(), 0, false);
    for span in words(text)? {
        let gap = &text[copied..span.start];
        copied = span.end;
        match gap.split_once('\n').filter(|_| continued) {
            Some((before, after)) => {
                joined.extend([before, if after.is_empty() { " " } else { after }]);
                continued = false;
            }
            None => joined.push_str(gap),
        }
        if &text[span.clone()] == "\\" {
            joined.truncate(joined.strip_suffix(' ').unwrap_or(&joined).len());
            continued = true;
        } else {
            joined.push_str(&text[span]);
        }
    }
    Ok(joined + &text[copied..])
}

/// Whether the `=` after `key` is inside a template, as in `{{ f(a=1) }}`.
fn opens_around_equals(key: &str) -> bool {
    MARKERS.iter().any(|(open, close)| key.matches(open).count() > key.matches(close).count())
}

const MARKERS: [(&str, &str); 3] = [("{{", "}}"), ("{%", "%}"), ("{#", "#}")];

fn words(text: &str) -> Result<Vec<Range<usize>>, Unbalanced> {
    let (mut words, mut start, mut offset) = (Vec::new(), None, 0);
    let (mut quote, mut depths) = (None, [0usize; MARKERS.len()]);
    for piece in text.split([' ', '\n']) {
        quote = quote_after(piece, quote);
        for (depth, (open, close)) in depths.iter_mut().zip(MARKERS) {
            *depth = (*depth + piece.matches(open).count()).saturating_sub(piece.matches(close).count());
        }
        if !piece.is_empty() {
            start.get_or_insert(offset);
        }
        offset += piece.len() + 1;
        if quote.is_none() && depths.iter().all(|depth| *depth == 0) {
            words.extend(start.take().map(|start| start..offset - 1));
        }
    }
    if start.is_some() { Err(Unbalanced) } else { Ok(words) }
}

fn quote_after(piece: &str, mut open: Option<char>) -> Option<char> {
    let mut previous = None;
    for character in piece.chars() {
        if matches!(character, '"' | '\'') && previous != Some('\\') {
            open = match open {
                None => Some(character),
                Some(quote) => (quote != character).then_some(quote),
            };
        }
        previous = Some(character);
    }
    open
}

fn unquote(value: &str) -> &str {
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.ends_with('\\'));
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

fn decode_escapes(value: &str) -> String {
    let (mut decoded, mut rest) = (String::new(), value);
    while let Some((before, after)) = rest.split_once('\\') {
        let (character, length) = escape(after).unwrap_or(('\\', 0));
        decoded.push_str(before);
        decoded.push(character);
        rest = &after[length..];
    }
    decoded + rest
}

/// The character that the text after a backslash stands for, and how many bytes say so.
fn escape(text: &str) -> Option<(char, usize)> {
    let hex = |digits: usize| {
        let code = text.get(1..=digits).filter(|code| code.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        Some((char::from_u32(u32::from_str_radix(code, 16).ok()?)?, digits + 1))
    };
    let character = match text.chars().next()? {
        'x' => return hex(2),
        'u' => return hex(4),
        'U' => return hex(8),
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        same @ ('\\' | '\'' | '"') => same,
        _ => return None,
    };
    Some((character, 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::map;

    #[test]
    fn quotes_and_templates_hold_a_value_together() {
        let parsed = parse(r#"a=1 b="x  y" c={{ l | join(" ") }} d='tab\there' free"#).unwrap();
        let pairs = map! { "a" => "1", "b" => "x  y", "c" => r#"{{ l | join(" ") }}"#, "d" => "tab\there" };
        assert_eq!((parsed.pairs, parsed.rest.as_str()), (pairs, "free"));
    }

    #[test]
    fn a_command_keeps_its_spacing_and_its_own_assignments() {
        let parsed = parse_keys("A=1  env\n  sort chdir=/tmp -r\n", |key| key == "chdir").unwrap();
        assert_eq!((parsed.pairs, parsed.rest.as_str()), (map! { "chdir" => "/tmp" }, "A=1  env\n  sort -r"));
    }

    #[test]
    fn a_lone_backslash_continues_the_line() {
        let parsed = parse_keys("echo a \\\n  b 'c \\\n  d' e\\\n  f\necho g \\ h\necho i\n", |_| false).unwrap();
        assert_eq!(parsed.rest, "echo a  b 'c \\\n  d' e\\\n  f\necho g h echo i\n");
    }

    #[test]
    fn an_equals_sign_inside_a_template_makes_no_pair() {
        assert_eq!(parse("{{ dict(a=1) }}").unwrap().rest, "{{ dict(a=1) }}");
    }

    #[test]
    fn what_is_left_open_is_refused() {
        for text in ["echo it's", "a={{ b", "{% if"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
