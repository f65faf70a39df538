//! A task's arguments, compiled when the task is loaded.

use std::sync::Arc;

use super::syntax::Parsed;
use super::{Engine, Error, Host, Mentions, is_template, unsealed};
use crate::value::{Map, Text, Value};

/// A value whose template strings, at any depth, are compiled. A syntax error waits until it is rendered.
#[derive(Clone)]
pub struct Compiled {
    raw: Value,
    /// In the order in which they are written.
    templates: Arc<[Parsed]>,
}

impl Engine {
    pub fn compile(&self, value: &Value) -> Compiled {
        let mut templates = Vec::new();
        self.collect_templates(value, &mut templates);
        Compiled { raw: value.clone(), templates: templates.into() }
    }

    fn collect_templates(&self, value: &Value, found: &mut Vec<Parsed>) {
        match value {
            _ if !is_template(value) => {}
            Value::Str(text) => found.push(self.parse(text)),
            _ => value
                .items()
                .chain(value.as_map().into_iter().flat_map(Map::values))
                .for_each(|item| self.collect_templates(item, found)),
        }
    }

    /// Renders as Ansible renders a task's argument. `omit` stays in the result.
    pub fn render(&self, compiled: &Compiled, host: &dyn Host) -> Result<Value, Error> {
        let mut templates = compiled.templates.iter().cloned();
        let mut next = |text: &Text| templates.next().unwrap_or_else(|| self.parse(text));
        self.request(host, |context| context.expand_with(&compiled.raw, &mut next).and_then(unsealed))
    }
}

impl Compiled {
    /// The value as it was written.
    pub fn raw(&self) -> &Value {
        &self.raw
    }

    pub fn mentions(&self) -> Mentions {
        let each = self.templates.iter().flatten().map(|template| &template.mentions);
        each.fold(Mentions::default(), Mentions::merged).without_repeats()
    }

    pub fn syntax_error(&self) -> Option<&Error> {
        self.templates.iter().find_map(|parsed| parsed.as_ref().err())
    }
}
