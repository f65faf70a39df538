//! Collecting what a template prints, and deciding what value that is.

use std::fmt::Write;

use crate::template::python::literal;
use crate::template::{Error, limits};
use crate::value::{Content, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    /// The output is text.
    Never,
    /// Ansible's default: text that reads as a list, a mapping or a boolean becomes one.
    Collections,
    /// `jinja2_native`: a lone value is kept, and text that reads as any literal becomes it.
    Native,
}

#[derive(Default)]
pub enum Output {
    #[default]
    Nothing,
    /// Not yet printed, since it may never need to be.
    Lone(Value),
    Text(String),
}

impl Output {
    pub fn push(&mut self, value: Value) -> Result<(), Error> {
        match self {
            Output::Nothing => *self = Output::Lone(value),
            Output::Lone(first) => {
                *self = Output::Text(first.to_string());
                self.push(value)?;
            }
            Output::Text(text) => {
                let _ = write!(text, "{value}");
                limits::check_text(text.len())?;
            }
        }
        Ok(())
    }

    pub fn finish(self, conversion: Conversion) -> Value {
        match (self, conversion) {
            (Output::Nothing, Conversion::Native) => Value::Null,
            (Output::Nothing, _) => "".into(),
            (Output::Lone(Value::Str(text)), _) if text.is_verbatim() => text.into(),
            (Output::Lone(Value::Str(text)), _) => convert(&text, conversion).unwrap_or(text.into()),
            // Binary data has no text, and must reach `b64encode` or a file unharmed.
            (Output::Lone(Value::Bytes(bytes)), _) if str::from_utf8(&bytes).is_err() => Value::Bytes(bytes),
            (Output::Lone(value), Conversion::Native) if !matches!(value, Value::Object(_)) => value,
            // Printing these and reading them back would give the same value.
            (Output::Lone(value @ (Value::Bool(_) | Value::List(_) | Value::Map(_))), Conversion::Collections)
                if !value.holds(Content::Opaque) =>
            {
                value
            }
            (Output::Lone(value), _) => Output::Text(value.to_string()).finish(conversion),
            (Output::Text(text), _) => convert(&text, conversion).unwrap_or_else(|| text.into()),
        }
    }
}

fn convert(text: &str, conversion: Conversion) -> Option<Value> {
    match conversion {
        Conversion::Collections if text.starts_with(['[', '{']) || matches!(text, "True" | "False") => {
            literal::parse(text)
        }
        Conversion::Native if !text.starts_with([' ', '\t']) => match literal::parse_strict(text)? {
            Value::Str(inner) => text.chars().next().map(|quote| format!("{quote}{inner}{quote}").into()),
            value => Some(value),
        },
        _ => None,
    }
}
