//! Typed reading of one mapping of `watches.yaml`. Names match in any case, and null counts as not given.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::diagnostic::{Diagnostic, Place, did_you_mean};
use crate::operator::period;
use crate::value::{Map, Value};
use crate::yaml::{Node, NodeKind};

pub struct Fields<'a> {
    node: &'a Node,
    pairs: &'a [(Node, Node)],
    what: &'static str,
    asked: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    pub fn of(node: &'a Node, what: &'static str) -> Result<Fields<'a>, Diagnostic> {
        Ok(Fields { node, pairs: mapping(node, what)?, what, asked: Vec::new() })
    }

    fn find(&self, name: &str) -> Option<&'a Node> {
        let (_, value) = self.pairs.iter().rfind(|(key, _)| is_called(key, name))?;
        Some(value).filter(|value| !value.is_null())
    }

    pub fn get(&mut self, name: &'static str) -> Option<&'a Node> {
        self.asked.push(name);
        self.find(name)
    }

    pub fn place_of(&self, name: &str) -> &'a Place {
        &self.find(name).unwrap_or(self.node).place
    }

    pub fn wrong(&self, name: &str, message: String) -> Diagnostic {
        Diagnostic::at(self.place_of(name), message)
    }

    /// An error for an absent field, which points out a misspelling of it.
    pub fn missing(&self, name: &str, message: &str) -> Diagnostic {
        let misspelt = self.unknown_keys().find(|key| did_you_mean(&key.to_value().to_string(), [name]).is_some());
        let help = misspelt.map(|_| format!("did you mean `{name}`?"));
        Diagnostic::at(&misspelt.unwrap_or(self.node).place, message).with_help(help)
    }

    /// An empty string counts as not given.
    pub fn text(&mut self, name: &'static str) -> Result<Option<String>, Diagnostic> {
        let given = self.get(name).map(|node| text(node, &format!("`{name}`"))).transpose()?;
        Ok(given.filter(|text| !text.is_empty()))
    }

    pub fn required_text(&mut self, name: &'static str) -> Result<String, Diagnostic> {
        self.text(name)?.ok_or_else(|| self.missing(name, &format!("{} needs a `{name}`", self.what)))
    }

    pub fn flag(&mut self, name: &'static str, default: bool) -> Result<bool, Diagnostic> {
        Ok(self.optional_flag(name)?.unwrap_or(default))
    }

    pub fn optional_flag(&mut self, name: &'static str) -> Result<Option<bool>, Diagnostic> {
        let read = |node: &Node| {
            node.to_value().to_flag().ok_or_else(|| mismatch(node, &format!("`{name}`"), "true or false"))
        };
        self.get(name).map(read).transpose()
    }

    pub fn integer(&mut self, name: &'static str) -> Result<Option<i64>, Diagnostic> {
        let read =
            |node: &Node| node.to_value().as_i64().ok_or_else(|| mismatch(node, &format!("`{name}`"), "an integer"));
        self.get(name).map(read).transpose()
    }

    /// Zero counts as not given.
    pub fn duration(&mut self, name: &'static str) -> Result<Option<Duration>, Diagnostic> {
        let parsed = self.text(name)?.as_deref().map(period::parse).transpose();
        Ok(parsed.map_err(|cause| self.wrong(name, format!("`{name}`: {cause}")))?.filter(|length| !length.is_zero()))
    }

    pub fn choice<T: Copy>(&mut self, name: &'static str, choices: &[(&str, T)]) -> Result<Option<T>, Diagnostic> {
        let Some(given) = self.text(name)? else { return Ok(None) };
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        let chosen = choices.iter().find(|(choice, _)| *choice == given).ok_or_else(|| {
            let message = format!("`{name}` must be one of {}, not `{given}`", names.join(", "));
            self.wrong(name, message).with_help(did_you_mean(&given, &names))
        })?;
        Ok(Some(chosen.1))
    }

    pub fn list(&mut self, name: &'static str) -> Result<&'a [Node], Diagnostic> {
        self.get(name).map_or(Ok(&[]), |node| list(node, &format!("`{name}`")))
    }

    pub fn mapping(&mut self, name: &'static str) -> Result<&'a [(Node, Node)], Diagnostic> {
        self.get(name).map_or(Ok(&[]), |node| mapping(node, &format!("`{name}`")))
    }

    pub fn variables(&mut self, name: &'static str) -> Result<Map, Diagnostic> {
        self.mapping(name).map(mapping_through_json)
    }

    fn unknown_keys(&self) -> impl Iterator<Item = &'a Node> {
        self.pairs.iter().map(|(key, _)| key).filter(|key| !self.asked.iter().any(|name| is_called(key, name)))
    }

    /// For files of our own.
    pub fn refuse_unknown(self) -> Result<(), Diagnostic> {
        let Some(key) = self.unknown_keys().next() else { return Ok(()) };
        let name = key.to_value().to_string();
        let help =
            did_you_mean(&name, &self.asked).unwrap_or_else(|| format!("the fields are {}", self.asked.join(", ")));
        Err(Diagnostic::at(&key.place, format!("`{name}` is no field of {}", self.what)).with_help(help))
    }

    /// Upstream ignores unknown fields, so a file that has one must still load.
    pub fn warn_of_unknown(self, warnings: &mut Vec<Diagnostic>) {
        warnings.extend(self.unknown_keys().map(|key| {
            let name = key.to_value().to_string();
            Diagnostic::at(&key.place, format!("`{name}` is no field of {} and is ignored", self.what))
                .with_help(did_you_mean(&name, &self.asked))
        }));
    }
}

fn is_called(key: &Node, name: &str) -> bool {
    key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name))
}

pub fn list<'a>(node: &'a Node, what: &str) -> Result<&'a [Node], Diagnostic> {
    node.as_sequence().or(node.is_null().then_some(&[])).ok_or_else(|| mismatch(node, what, "a list"))
}

fn mapping<'a>(node: &'a Node, what: &str) -> Result<&'a [(Node, Node)], Diagnostic> {
    node.as_mapping().ok_or_else(|| mismatch(node, what, "a mapping"))
}

/// Numbers and booleans need no quotes, as upstream.
pub fn text(node: &Node, what: &str) -> Result<String, Diagnostic> {
    match &node.kind {
        NodeKind::Scalar(Value::Null) => Ok(String::new()),
        NodeKind::Scalar(Value::Bool(flag)) => Ok(flag.to_string()),
        NodeKind::Scalar(value) => Ok(value.to_string()),
        _ => Err(mismatch(node, what, "text")),
    }
}

fn mismatch(node: &Node, what: &str, expected: &str) -> Diagnostic {
    let found = match &node.kind {
        NodeKind::Scalar(value) => format!("`{value}`"),
        NodeKind::Sequence(_) => "a list".to_owned(),
        NodeKind::Mapping(_) => "a mapping".to_owned(),
    };
    Diagnostic::at(&node.place, format!("{what} must be {expected}, not {found}"))
}

/// Upstream hands `vars` to Ansible as JSON: keys are sorted text, dates are text, and `1.0` is `1`.
fn through_json(node: &Node) -> Value {
    match &node.kind {
        NodeKind::Scalar(Value::Float(number)) if number.fract() == 0.0 && number.abs() < 1e21 => {
            Value::Int(*number as i128)
        }
        NodeKind::Scalar(date @ (Value::Date(_) | Value::DateTime(..))) => date.to_string().into(),
        NodeKind::Scalar(value) => value.clone(),
        NodeKind::Sequence(items) => items.iter().map(through_json).collect(),
        NodeKind::Mapping(pairs) => mapping_through_json(pairs).into(),
    }
}

fn mapping_through_json(pairs: &[(Node, Node)]) -> Map {
    let entries = pairs.iter().map(|(key, value)| (text(key, "a key").unwrap_or_default(), through_json(value)));
    entries.collect::<BTreeMap<_, _>>().into_iter().collect()
}
