//! Reading Python literals, as Ansible does with rendered text that looks like a list or mapping.

use crate::value::{List, Map, Value};

/// Python's own parser stops at the same depth.
const DEEPEST: usize = 200;

/// The value of a Python literal, in which JSON's `true`, `false` and `null` count too. Strings come out unmarked.
pub fn parse(text: &str) -> Option<Value> {
    read(text, true)
}

/// As [`parse`], without JSON's words.
pub fn parse_strict(text: &str) -> Option<Value> {
    read(text.trim_start_matches('\n'), false)
}

fn read(text: &str, json_words: bool) -> Option<Value> {
    let mut reader = Reader { rest: text.trim_start_matches([' ', '\t']), depth: 0, json_words };
    let value = reader.bare_tuple()?;
    let is_blank = |line: &str| matches!(line.trim_ascii_start().chars().next(), None | Some('#'));
    (reader.rest.split(['\n', '\r']).all(is_blank) && !text.contains('\0')).then_some(value)
}

/// The text between a string literal's quotes, with its escapes replaced. An unknown escape keeps its backslash.
pub fn unescape(body: &str) -> Option<String> {
    let mut out = String::with_capacity(body.len());
    let mut rest = body;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        out += plain;
        let letter = escaped.chars().next()?;
        let mut length = letter.len_utf8();
        match letter {
            '\n' => {}
            '\\' | '\'' | '"' => out.push(letter),
            '0'..='7' => {
                length = escaped.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
                out.push(code_point(&escaped[..length], 8)?);
            }
            'u' if let Some(joined) = surrogate_pair(escaped) => {
                length = r"ud83d\ude00".len();
                out.push(joined);
            }
            'x' | 'u' | 'U' => {
                length += [2, 4, 8]["xuU".find(letter)?];
                out.push(code_point(escaped.get(1..length)?, 16)?);
            }
            _ => match control_escape(letter) {
                Some(control) => out.push(control),
                None => out.extend(['\\', letter]),
            },
        }
        rest = &escaped[length..];
    }
    Some(out + rest)
}

/// The character that JSON writes as two escapes, such as `\ud83d\ude00`, given after the first backslash.
fn surrogate_pair(escaped: &str) -> Option<char> {
    let units = [escaped.get(1..5)?, escaped.get(5..11)?.strip_prefix("\\u")?]
        .map(|digits| u16::from_str_radix(digits, 16).unwrap_or(0));
    char::decode_utf16(units).next()?.ok().filter(|c| c.len_utf16() == 2)
}

/// The character that `\n`, `\t` and their like stand for.
pub(super) fn control_escape(letter: char) -> Option<char> {
    "abfnrtv".find(letter).map(|index| char::from(b"\x07\x08\x0c\n\r\t\x0b"[index]))
}

pub fn code_point(digits: &str, radix: u32) -> Option<char> {
    digits
        .chars()
        .try_fold(0u32, |sum, digit| sum.checked_mul(radix)?.checked_add(digit.to_digit(radix)?))?
        .try_into()
        .ok()
}

/// The length of a string literal's body, which ends at the first `quote` that no backslash escapes.
pub fn body_length(text: &str, quote: &str) -> Option<usize> {
    let mut at = 0;
    while !text.as_bytes().get(at..)?.starts_with(quote.as_bytes()) {
        at += if *text.as_bytes().get(at)? == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

/// `digits` without the single underscores that Python allows between them.
pub fn without_underscores(digits: &str) -> Option<String> {
    let is_digit = |c: char| c.is_ascii_hexdigit();
    let between = |(at, _)| digits[..at].ends_with(is_digit) && digits[at + 1..].starts_with(is_digit);
    digits.match_indices('_').all(between).then(|| digits.replace('_', ""))
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    json_words: bool,
}

impl Reader<'_> {
    /// Line breaks and comments are blank only inside brackets.
    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\x0c']);
            self.rest = match self.rest.as_bytes() {
                [b'\\', b'\n', ..] => &self.rest[2..],
                [b'\n' | b'\r', ..] if self.depth > 0 => &self.rest[1..],
                [b'#', ..] if self.depth > 0 => self.rest.trim_start_matches(|c| !matches!(c, '\n' | '\r')),
                _ => return,
            };
        }
    }

    fn take(&mut self, symbol: char) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn bare_tuple(&mut self) -> Option<Value> {
        let first = self.value()?;
        if !self.take(',') {
            return Some(first);
        }
        let mut items = List::from_iter([first]);
        loop {
            self.skip_blanks();
            if matches!(self.rest.chars().next(), None | Some(')' | '\n' | '\r' | '#')) {
                break;
            }
            items.push(self.value()?);
            if !self.take(',') {
                break;
            }
        }
        Some(Value::Tuple(items))
    }

    fn value(&mut self) -> Option<Value> {
        self.skip_blanks();
        match self.rest.chars().next()? {
            open @ ('[' | '{' | '(') => {
                self.rest = &self.rest[1..];
                self.depth += 1;
                let value = if self.depth > DEEPEST { None } else { self.bracketed(open) };
                self.depth -= 1;
                value
            }
            sign @ ('-' | '+') => {
                self.take(sign);
                self.skip_blanks();
                match self.number()? {
                    Value::Int(number) if sign == '-' => Some(Value::Int(-number)),
                    Value::Float(number) if sign == '-' => Some(Value::Float(-number)),
                    number => Some(number),
                }
            }
            '0'..='9' | '.' => self.number(),
            _ if self.string_prefix().is_some() => self.strings(),
            _ => self.word(),
        }
    }

    fn bracketed(&mut self, open: char) -> Option<Value> {
        match open {
            '[' => self.separated(']', Self::value).map(Value::from),
            '{' => {
                let entries = self.separated('}', |reader| {
                    let key = reader.value().filter(is_hashable)?;
                    Some((key, reader.take(':').then(|| reader.value())??))
                })?;
                Some(Map::from_iter(entries).into())
            }
            _ if self.take(')') => Some(Value::Tuple(List::new())),
            _ => self.bare_tuple().filter(|_| self.take(')')),
        }
    }

    fn separated<T>(&mut self, close: char, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(item(self)?);
            if !self.take(',') {
                return self.take(close).then_some(items);
            }
        }
        Some(items)
    }

    fn word(&mut self) -> Option<Value> {
        let length = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(length);
        self.rest = rest;
        match word {
            "true" | "false" | "null" if !self.json_words => None,
            "True" | "true" => Some(true.into()),
            "False" | "false" => Some(false.into()),
            "None" | "null" => Some(Value::Null),
            _ => None,
        }
    }

    fn number(&mut self) -> Option<Value> {
        let mut previous = b' ';
        let continues = |byte: &u8| {
            let after_exponent = matches!(std::mem::replace(&mut previous, *byte), b'e' | b'E');
            byte.is_ascii_alphanumeric()
                || matches!(byte, b'.' | b'_')
                || (after_exponent && matches!(byte, b'+' | b'-'))
        };
        let (word, rest) = self.rest.split_at(self.rest.bytes().take_while(continues).count());
        self.rest = rest;
        let word = without_underscores(word)?.to_ascii_lowercase();
        let integer = |digits: &str, radix| i128::from_str_radix(digits, radix).ok().map(Value::Int);
        match word.as_bytes() {
            [b'0', b'x', ..] => integer(&word[2..], 16),
            [b'0', b'o', ..] => integer(&word[2..], 8),
            [b'0', b'b', ..] => integer(&word[2..], 2),
            [b'0'..=b'9' | b'.', ..] if word.contains(['.', 'e']) => word.parse().ok().map(Value::Float),
            [b'0', ..] => integer(&word, 10).filter(|number| !number.is_truthy()),
            _ => integer(&word, 10),
        }
    }

    fn string_prefix(&self) -> Option<String> {
        let length = self.rest.bytes().take(3).position(|byte| matches!(byte, b'\'' | b'"'))?;
        Some(self.rest[..length].to_ascii_lowercase()).filter(|p| matches!(&**p, "" | "u" | "r" | "b" | "br" | "rb"))
    }

    /// One string, or several side by side.
    fn strings(&mut self) -> Option<Value> {
        let is_bytes = self.string_prefix()?.contains('b');
        let mut text = String::new();
        while let Some(prefix) = self.string_prefix() {
            let quoted = &self.rest[prefix.len()..];
            let quote = &quoted[..if quoted.starts_with("'''") || quoted.starts_with("\"\"\"") { 3 } else { 1 }];
            let (body, rest) = quoted[quote.len()..].split_at(body_length(&quoted[quote.len()..], quote)?);
            let breaks_line = body.match_indices(['\n', '\r']).any(|(at, _)| !body[..at].ends_with('\\'));
            if (quote.len() == 1 && breaks_line) || prefix.contains('b') != is_bytes || (is_bytes && !body.is_ascii()) {
                return None;
            }
            text += &if prefix.contains('r') { body.into() } else { unescape(body)? };
            self.rest = &rest[quote.len()..];
            self.skip_blanks();
        }
        if is_bytes {
            text.chars().map(|c| u8::try_from(c).ok()).collect::<Option<_>>().map(Value::Bytes)
        } else {
            Some(text.into())
        }
    }
}

/// Whether Python allows `value` as a key or in a set.
pub fn is_hashable(value: &Value) -> bool {
    match value {
        Value::List(_) | Value::Map(_) => false,
        Value::Tuple(items) => items.iter().all(is_hashable),
        _ => true,
    }
}
