//! Rewrites a Python pattern for `fancy_regex`, where the two read the same text differently.

use fancy_regex::{Error, ParseError};

use super::Variant;
use crate::template::python::literal::{code_point, control_escape};

pub(super) fn translate(pattern: &str, variant: Variant) -> Result<String, Error> {
    let mut translator = Translator { rest: pattern, out: String::new(), verbose: false, ascii: !variant.unicode };
    while let Some(c) = translator.next() {
        let position = pattern.len() - translator.rest.len() - c.len_utf8();
        translator
            .element(c, variant)
            .map_err(|cause| Error::ParseError(position, ParseError::GeneralParseError(cause)))?;
    }
    Ok(translator.out)
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    verbose: bool,
    ascii: bool,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn element(&mut self, first: char, variant: Variant) -> Result<(), String> {
        match first {
            '\\' => self.escape(false)?,
            '[' => self.class()?,
            '(' => self.group()?,
            '{' => self.repeat_or_brace(),
            '$' if variant.final_newline => self.out += r"(?:$|(?=\n\z))",
            '#' if self.verbose => self.rest = self.rest.trim_start_matches(|c| c != '\n'),
            c if self.verbose && c.is_ascii_whitespace() => {}
            ']' | '}' => self.literal(first),
            c => self.out.push(c),
        }
        Ok(())
    }

    fn literal(&mut self, c: char) {
        if c.is_alphanumeric() { self.out.push(c) } else { self.out += &format!(r"\x{{{:x}}}", c as u32) }
    }

    fn numbered_character(&mut self, length: usize, radix: u32) -> Result<(), String> {
        let c = self.rest.get(..length).and_then(|digits| code_point(digits, radix)).ok_or("incomplete escape")?;
        self.rest = &self.rest[length..];
        self.literal(c);
        Ok(())
    }

    fn escape(&mut self, in_class: bool) -> Result<(), String> {
        let octal = self.rest.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
        if octal == 3 || (octal > 0 && (in_class || self.rest.starts_with('0'))) {
            return self.numbered_character(octal, 8);
        }
        match self.next().ok_or("it ends in a backslash")? {
            'x' => self.numbered_character(2, 16)?,
            'u' => self.numbered_character(4, 16)?,
            'U' => self.numbered_character(8, 16)?,
            letter @ ('d' | 's' | 'w' | 'D' | 'S' | 'W') if self.ascii => {
                let members = match letter.to_ascii_lowercase() {
                    'd' => "0-9",
                    's' => r"\x{20}\t-\r",
                    _ => "0-9A-Za-z_",
                };
                self.out += &format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" });
            }
            letter @ ('d' | 's' | 'w' | 'D' | 'S' | 'W') => self.out.extend(['\\', letter]),
            'Z' if !in_class => self.out += r"\z",
            letter @ ('A' | 'b' | 'B' | '1'..='9') if !in_class => self.out.extend(['\\', letter]),
            letter if letter.is_ascii_alphanumeric() => {
                self.literal(control_escape(letter).ok_or_else(|| format!("bad escape \\{letter}"))?);
            }
            other => self.literal(other),
        }
        Ok(())
    }

    /// In Python's classes `[`, `&&`, `~~` and a first `]` are plain characters.
    fn class(&mut self) -> Result<(), String> {
        self.out.push('[');
        if self.rest.starts_with('^') {
            self.out.extend(self.rest.chars().next());
            self.next();
        }
        loop {
            self.class_member()?;
            if self.rest.starts_with('-') && !self.rest.starts_with("-]") {
                self.next();
                self.out.push('-');
                self.class_member()?;
            }
            if self.rest.starts_with(']') {
                self.next();
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_member(&mut self) -> Result<(), String> {
        match self.next().ok_or("unterminated character set")? {
            '\\' => self.escape(true)?,
            c => self.literal(c),
        }
        Ok(())
    }

    fn group(&mut self) -> Result<(), String> {
        let Some(extension) = self.rest.strip_prefix('?') else {
            self.out.push('(');
            return Ok(());
        };
        if extension.starts_with('#') {
            self.rest = extension.split_once(')').ok_or("unterminated comment")?.1;
            return Ok(());
        }
        if let Some((name, rest)) = extension.strip_prefix('(').and_then(|condition| condition.split_once(')')) {
            self.out += &if name.parse::<usize>().is_ok() { format!("(?({name})") } else { format!("(?(<{name}>)") };
            self.rest = rest;
            return Ok(());
        }
        if extension.starts_with('<') && !extension[1..].starts_with(['=', '!']) {
            return Err("a named group is written (?P<name>...)".into());
        }
        let (flags, rest) = extension.split_at(extension.find(|c| !"aimsux".contains(c)).unwrap_or(extension.len()));
        self.rest = rest;
        let is_global = !flags.is_empty() && rest.starts_with(')');
        self.ascii |= flags.contains('a');
        self.verbose |= is_global && flags.contains('x');
        let kept: String = flags.matches(|c| "ims".contains(c) || (c == 'x' && !is_global)).collect();
        if is_global && kept.is_empty() {
            self.next();
        } else {
            self.out += &format!("(?{kept}");
        }
        Ok(())
    }

    /// A brace that does not hold a count is a plain character.
    fn repeat_or_brace(&mut self) {
        let length = self.rest.find(|c: char| !c.is_ascii_digit() && c != ',').unwrap_or(self.rest.len());
        let (count, rest) = self.rest.split_at(length);
        match rest.strip_prefix('}') {
            Some(rest) if !count.is_empty() && count.matches(',').count() <= 1 => {
                self.out += &format!("{{{}{count}}}", if count.starts_with(',') { "0" } else { "" });
                self.rest = rest;
            }
            _ => self.literal('{'),
        }
    }
}
