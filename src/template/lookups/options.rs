//! A lookup's terms and options. Some take options as `key=value` words inside a term as well as by keyword.

use crate::key_value;
use crate::template::{Error, LookupCall};
use crate::value::{Map, Value};

/// The terms, which must all be strings.
pub fn text_terms<'a>(call: &LookupCall<'a>) -> Result<Vec<&'a str>, Error> {
    let refusal = |term: &Value| Error::failed(format!("the lookup takes strings, not a {}", term.type_name()));
    call.terms.iter().map(|term| term.as_str().ok_or_else(|| refusal(term))).collect()
}

/// Null counts as not given.
pub struct Options(pub Map);

impl Options {
    pub fn of(call: &LookupCall<'_>) -> Result<Options, Error> {
        call.options.values().try_for_each(|value| call.defined(value).map(drop))?;
        Ok(Options(call.options.clone()))
    }

    /// Splits `term` into its own text and its `key=value` words, which must be `known` and outrank the keywords.
    pub fn with_term(call: &LookupCall<'_>, term: &str, known: &[&str]) -> Result<(String, Options), Error> {
        let Options(mut options) = Options::of(call)?;
        if !term.contains('=') {
            return Ok((term.to_owned(), Options(options)));
        }
        let parsed = key_value::parse(term).map_err(|error| Error::failed(error.to_string()))?;
        if let Some(unknown) = parsed.pairs.keys().find(|key| !known.iter().any(|name| **key == *name)) {
            return Err(Error::failed(format!("`{unknown}` is not an option; the options are {}", known.join(", "))));
        }
        options.update(&parsed.pairs);
        Ok((parsed.rest, Options(options)))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(Value::to_string)
    }

    pub fn text_or(&self, name: &str, default: &str) -> String {
        self.text(name).unwrap_or_else(|| default.to_owned())
    }

    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.get(name).map_or(default, |value| value.to_flag() == Some(true))
    }

    pub fn count(&self, name: &str, default: usize) -> Result<usize, Error> {
        let Some(text) = self.text(name) else { return Ok(default) };
        text.trim().parse().map_err(|_| Error::failed(format!("`{name}` must be a whole number, not `{text}`")))
    }
}
