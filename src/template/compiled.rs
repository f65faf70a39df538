//! A task's arguments and conditions, compiled when the task is loaded.

use std::sync::Arc;

use super::eval::{Context, Conversion};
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

/// One `when`, `until`, `changed_when`, `failed_when` or `that`.
#[derive(Clone)]
pub struct Condition {
    raw: Value,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Constant(bool),
    /// A template that prints something only if the expression holds.
    Expression(Parsed),
    /// It has `{{ }}` in it, so rendering it gives the expression.
    Templated(Parsed),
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

    pub fn compile_condition(&self, value: &Value) -> Condition {
        let form = match value {
            Value::Str(text) if text.is_template() => Form::Templated(self.parse(text)),
            Value::Str(text) if !text.is_empty() => Form::Expression(self.parse_expression(text)),
            Value::Str(_) | Value::Null => Form::Constant(true),
            other => Form::Constant(other.is_truthy()),
        };
        Condition { raw: value.clone(), form }
    }

    fn parse_expression(&self, text: &Text) -> Parsed {
        if text.is_unsafe() {
            let mut error = Error::failed("the condition is marked as unsafe, and cannot be evaluated");
            error.diagnostic.help =
                Some("it holds text from outside the project: name the variable without `{{ }}`".into());
            return Err(error);
        }
        self.parse(&format!("{{% if {text} %}}1{{% endif %}}").into())
    }

    pub fn test(&self, condition: &Condition, host: &dyn Host) -> Result<bool, Error> {
        let holds = |context: &Context<'_>, parsed: &Parsed| {
            Ok(context.render(parsed.as_ref().map_err(Error::clone)?, Conversion::Never)?.is_truthy())
        };
        self.request(host, |context| match &condition.form {
            Form::Constant(holds) => Ok(*holds),
            Form::Expression(parsed) => holds(context, parsed),
            Form::Templated(parsed) => match context.render(&parsed.clone()?, context.conversion())? {
                Value::Str(text) if !text.is_empty() => holds(context, &self.parse_expression(&text)),
                other => Ok(other.is_truthy()),
            },
        })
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

impl Condition {
    pub fn raw(&self) -> &Value {
        &self.raw
    }

    pub fn mentions(&self) -> Mentions {
        match &self.form {
            Form::Expression(Ok(template)) => template.mentions.clone(),
            Form::Templated(Ok(template)) => Mentions { any_variable: true, ..template.mentions.clone() },
            _ => Mentions::default(),
        }
    }

    pub fn syntax_error(&self) -> Option<&Error> {
        match &self.form {
            Form::Constant(_) => None,
            Form::Expression(parsed) | Form::Templated(parsed) => parsed.as_ref().err(),
        }
    }
}
