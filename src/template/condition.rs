//! Conditions: expressions written without `{{ }}`, or, against Ansible's advice, with them.

use super::eval::{Context, Conversion};
use super::python::literal;
use super::syntax::Parsed;
use super::{Engine, Error, Host, Mentions};
use crate::value::{Map, Text, Value};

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
        if text.is_unsafe() { Err(refusal()) } else { self.parse(&format!("{{% if {text} %}}1{{% endif %}}").into()) }
    }

    pub fn test(&self, condition: &Condition, host: &dyn Host) -> Result<bool, Error> {
        self.request(host, |context| match &condition.form {
            Form::Constant(holds) => Ok(*holds),
            Form::Expression(parsed) => holds(context, parsed),
            Form::Templated(parsed) => match context.render(&parsed.clone()?, context.conversion())? {
                Value::Str(text) if text.is_empty() => Ok(false),
                Value::Str(text) if text.is_unsafe() => holds_with_data(context, &condition.raw.to_string()),
                Value::Str(text) => holds(context, &self.parse_expression(&text)),
                other => Ok(other.is_truthy()),
            },
        })
    }
}

fn holds(context: &Context<'_>, expression: &Parsed) -> Result<bool, Error> {
    Ok(context.render(expression.as_ref().map_err(Error::clone)?, Conversion::Never)?.is_truthy())
}

/// Evaluates `'a' in {{ list }}` when the list is unsafe, as a resource's fields are here but not upstream.
/// Each `{{ }}` becomes a variable, so none of it is parsed as code. That works for anything but text.
fn holds_with_data(outer: &Context<'_>, source: &str) -> Result<bool, Error> {
    let (mut expression, mut data, mut rest) = (String::new(), Map::new(), source);
    while let Some((code, tail)) = rest.split_once("{{") {
        let (tag, tail) = tail.split_once("}}").ok_or_else(refusal)?;
        let value = match outer.expand(&format!("{{{{{tag}}}}}").into())? {
            Value::Str(text) => literal::parse(&text).filter(|value| value.as_str().is_none()).ok_or_else(refusal)?,
            other => other,
        };
        let name = format!("__data_{}", data.len());
        expression += &format!("{code} {name} ");
        data.insert(name, value.into_unsafe());
        rest = tail;
    }
    let parsed = outer.engine.parse_expression(&(expression + rest).into()).map_err(|_| refusal())?;
    // A name that is not mentioned stood between quotes.
    let is_mentioned = |name: &Value| parsed.mentions.variables.iter().any(|known| *name == known.as_str());
    if !data.keys().all(is_mentioned) {
        return Err(refusal());
    }
    let mut context = Context::new(outer.engine, outer.host, outer.budget);
    context.overrides = Some(data);
    holds(&context, &Ok(parsed))
}

fn refusal() -> Error {
    let mut error = Error::failed("the condition is marked as unsafe, and cannot be evaluated");
    error.diagnostic.help = Some("it holds text from outside the project: name the variable without `{{ }}`".into());
    error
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
