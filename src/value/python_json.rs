//! JSON as Python's `json.dumps` writes it, byte for byte.

use std::fmt::Write;

use super::{Value, float_repr, iso_format, try_sort};
use crate::diagnostic::Diagnostic;

/// Indentation multiplies a deep value's size, so the text has a limit of its own.
const LONGEST_TEXT: usize = 256 << 20;

/// The keyword arguments of `json.dumps`, with its defaults.
#[derive(Clone, Debug)]
pub struct JsonOptions {
    /// One level of indentation. With `None` everything is on one line.
    pub indent: Option<String>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// What goes between items, and after a key.
    pub separators: Option<(String, String)>,
}

impl Default for JsonOptions {
    fn default() -> JsonOptions {
        JsonOptions { indent: None, sort_keys: false, ensure_ascii: true, separators: None }
    }
}

impl Value {
    /// Fails, as Python does, on keys that cannot be sorted and on values that JSON has no form for.
    pub fn to_json(&self, options: &JsonOptions) -> Result<String, Diagnostic> {
        let (comma, colon) = match &options.separators {
            Some((comma, colon)) => (comma.as_str(), colon.as_str()),
            None => (if options.indent.is_some() { "," } else { ", " }, ": "),
        };
        let mut writer = Writer { out: String::new(), options, comma, colon };
        writer.value(self, 0)?;
        Ok(writer.out)
    }
}

struct Writer<'a> {
    out: String,
    options: &'a JsonOptions,
    comma: &'a str,
    colon: &'a str,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, level: usize) -> Result<(), Diagnostic> {
        match value {
            Value::Str(text) => self.string(text),
            Value::Bytes(bytes) => self.string(&String::from_utf8_lossy(bytes)),
            Value::Date(date) => self.string(&date.to_string()),
            Value::DateTime(time, offset) => self.string(&iso_format(*time, *offset, 'T')),
            Value::List(list) | Value::Tuple(list) => {
                self.collection(['[', ']'], list.iter().map(|item| (None, item)), level)?;
            }
            Value::Map(map) => {
                let mut entries: Vec<_> = map.iter().collect();
                if self.options.sort_keys {
                    entries = try_sort(entries, |entry| entry.0)?;
                }
                self.collection(['{', '}'], entries.into_iter().map(|(key, value)| (Some(key), value)), level)?;
            }
            other => self.out += &bare_word(other)?,
        }
        Ok(())
    }

    fn collection<'v>(
        &mut self,
        [open, close]: [char; 2],
        entries: impl ExactSizeIterator<Item = (Option<&'v Value>, &'v Value)>,
        level: usize,
    ) -> Result<(), Diagnostic> {
        let is_empty = entries.len() == 0;
        self.out.push(open);
        for (index, (key, value)) in entries.enumerate() {
            self.out += if index == 0 { "" } else { self.comma };
            self.new_line(level + 1)?;
            if let Some(key) = key {
                match key {
                    Value::Str(text) => self.string(text),
                    other => self.string(&bare_word(other)?),
                }
                self.out += self.colon;
            }
            self.value(value, level + 1)?;
        }
        if !is_empty {
            self.new_line(level)?;
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, level: usize) -> Result<(), Diagnostic> {
        let indent = self.options.indent.as_deref();
        if self.out.len() + indent.map_or(0, str::len) * level > LONGEST_TEXT {
            return Err(Diagnostic::new(format!("the JSON would be longer than {} MiB", LONGEST_TEXT >> 20)));
        }
        if let Some(indent) = indent {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n(indent, level));
        }
        Ok(())
    }

    fn string(&mut self, text: &str) {
        self.out.push('"');
        for c in text.chars() {
            match c {
                '"' | '\\' => self.out.extend(['\\', c]),
                '\n' => self.out += "\\n",
                '\r' => self.out += "\\r",
                '\t' => self.out += "\\t",
                '\u{8}' => self.out += "\\b",
                '\u{c}' => self.out += "\\f",
                c if c < ' ' || (c > '~' && self.options.ensure_ascii) => {
                    for unit in c.encode_utf16(&mut [0; 2]) {
                        let _ = write!(self.out, "\\u{unit:04x}");
                    }
                }
                c => self.out.push(c),
            }
        }
        self.out.push('"');
    }
}

fn bare_word(value: &Value) -> Result<String, Diagnostic> {
    match value {
        Value::Null => Ok("null".into()),
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::Int(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(float_repr(*number).replace("inf", "Infinity").replace("nan", "NaN")),
        Value::Vault(reason) => Err(Diagnostic::new(reason.as_str())),
        other => Err(Diagnostic::new(format!("a '{}' cannot be written as JSON", other.type_name()))),
    }
}
