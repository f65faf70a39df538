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

/// Evaluates `'a' in {{ list }}` or `'{{ name }}' == 'a'` when the value is unsafe, as a resource's fields are here
/// but not upstream. Each `{{ }}` becomes a variable, so none of it is parsed as code.
fn holds_with_data(outer: &Context<'_>, source: &str) -> Result<bool, Error> {
    let (mut expression, mut data, mut quote, mut rest) = (String::new(), Map::new(), None, source);
    while let Some((code, tail)) = rest.split_once("{{") {
        let (tag, tail) = tail.split_once("}}").ok_or_else(refusal)?;
        copy_code(code, &mut quote, &mut expression);
        let name = format!("__data_{}", data.len());
        let value = match (outer.expand(&format!("{{{{{tag}}}}}").into())?, quote) {
            (_, Some(_)) if !outer.engine.settings().quoted_data_in_conditions => return Err(refusal()),
            (Value::Null, Some(_)) => "".into(),
            (Value::Str(text), None) => constant(&text).ok_or_else(refusal)?,
            (value, _) => value,
        };
        expression += &quote.map_or_else(|| format!(" {name} "), |quote| format!("{quote} ~ {name} ~ {quote}"));
        data.insert(name, value.into_unsafe());
        rest = tail;
    }
    copy_code(rest, &mut quote, &mut expression);
    let parsed = outer.engine.parse_expression(&expression.into()).map_err(|_| refusal())?;
    let mut context = Context::new(outer.engine, outer.host, outer.budget);
    context.overrides = Some(data);
    holds(&context, &Ok(parsed))
}

/// Puts each string literal in brackets, so that it stays one operand when data is joined into it.
fn copy_code(code: &str, quote: &mut Option<char>, expression: &mut String) {
    let mut is_escaped = false;
    for character in code.chars() {
        let opens = quote.is_none() && matches!(character, '\'' | '"');
        let closes = *quote == Some(character) && !is_escaped;
        expression.extend(opens.then_some('(').into_iter().chain([character]).chain(closes.then_some(')')));
        if opens || closes {
            *quote = opens.then_some(character);
        }
        is_escaped = character == '\\' && !is_escaped;
    }
}

/// What `text` would be as code, if that is a constant and not text.
fn constant(text: &str) -> Option<Value> {
    text.trim().parse().ok().map(Value::Bool).or_else(|| literal::parse(text).filter(|value| value.as_str().is_none()))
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
