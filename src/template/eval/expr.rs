//! Evaluates expressions.

use std::ops::Range;

use super::output::Output;
use super::scope::Scope;
use super::undefined::{Undefined, is_undefined, require};
use crate::secrets::Redact;
use crate::template::Error;
use crate::template::call::Arguments;
use crate::template::python::{arithmetic, sequence};
use crate::template::syntax::tree::{Argument, Body, Comparison, Expr, ExprKind, Operator};
use crate::value::{List, Map, Text, Value};

impl Scope<'_> {
    /// The result may be undefined, or hold something that is.
    pub fn eval(&self, expr: &Expr) -> Result<Value, Error> {
        let value = self.render.spend(1).and_then(|()| self.dispatch(expr));
        value.map(|value| self.render.latest(value)).map_err(|error| self.locate(error, expr.at))
    }

    pub fn eval_with<T>(&self, expr: &Expr, consume: impl FnOnce(Value) -> Result<T, Error>) -> Result<T, Error> {
        consume(self.eval(expr)?).map_err(|error| self.locate(error, expr.at))
    }

    pub fn holds(&self, expr: &Expr) -> Result<bool, Error> {
        self.eval_with(expr, |value| Ok(require(&value)?.is_truthy()))
    }

    // Each arm is one call, which keeps this frame small: it is on the stack once for every level of nesting.
    fn dispatch(&self, expr: &Expr) -> Result<Value, Error> {
        match &expr.kind {
            ExprKind::Constant(value) => Ok(value.clone()),
            ExprKind::QuotedTemplate(text) => Ok(self.quoted_template(text)),
            ExprKind::Variable(name) => self.get(name, expr.at),
            ExprKind::List(items) => self.sequence(items, Value::List),
            ExprKind::Tuple(items) => self.sequence(items, Value::Tuple),
            ExprKind::Map(entries) => self.mapping(entries),
            ExprKind::Attribute(base, name, path) => self.attribute(base, name, expr.at, path),
            ExprKind::Item(pair, path) => self.item(pair, expr.at, path),
            ExprKind::Slice(parts) => self.slice(parts),
            ExprKind::Not(operand) => self.holds(operand).map(|holds| Value::Bool(!holds)),
            ExprKind::Negate(operand) => self.eval_with(operand, |value| arithmetic::negate(require(&value)?)),
            ExprKind::And(pair) => self.short_circuit(pair, false),
            ExprKind::Or(pair) => self.short_circuit(pair, true),
            ExprKind::Arithmetic(operator, pair) => self.arithmetic(*operator, pair),
            ExprKind::Compare(first, links) => self.compare(first, links),
            ExprKind::If(pair, otherwise) => self.choose(pair, otherwise.as_deref()),
            ExprKind::Filter(name, input, arguments) => {
                self.apply(input, arguments, |input, arguments| self.render.filter(name, input, arguments))
            }
            ExprKind::Test(name, input, arguments) => self
                .apply(input, arguments, |input, arguments| self.render.test(name, input, arguments).map(Value::Bool)),
            ExprKind::Call(callee, arguments) => {
                self.apply(callee, arguments, |callee, arguments| self.render.call(&callee, arguments))
            }
            ExprKind::Captured(body) => self.nested(|scope| scope.capture(body)),
            ExprKind::Caller(definition) => Ok(Value::object(self.closure(definition.clone()))),
        }
    }

    /// What `body` prints, converted as a whole template's output is.
    pub fn capture(&self, body: &Body) -> Result<Value, Error> {
        let mut output = Output::default();
        self.run(body, &mut output)?;
        self.render.built(output.finish(self.render.conversion))
    }

    fn quoted_template(&self, text: &Text) -> Value {
        self.render.quoted_templates.borrow_mut().insert(text.clone());
        text.clone().into()
    }

    fn sequence(&self, items: &[Expr], kind: fn(List) -> Value) -> Result<Value, Error> {
        self.render.built(kind(items.iter().map(|item| self.eval(item)).collect::<Result<_, _>>()?))
    }

    fn mapping(&self, entries: &[(Expr, Expr)]) -> Result<Value, Error> {
        let entry = |(key, value): &(Expr, Expr)| Ok((self.eval_with(key, sequence::key)?, self.eval(value)?));
        self.render.built(entries.iter().map(entry).collect::<Result<Map, Error>>()?.into())
    }

    fn attribute(&self, base: &Expr, name: &Text, at: u32, path: &Range<u32>) -> Result<Value, Error> {
        let (base, name) = (self.eval(base)?, Value::Str(name.clone()));
        let found = self.render.find_attribute(&base, &name)?;
        Ok(found.unwrap_or_else(|| Undefined::member(&base, &name, Some(self.origin(at, path.clone())))))
    }

    fn item(&self, [base, key]: &[Expr; 2], at: u32, path: &Range<u32>) -> Result<Value, Error> {
        let (base, key) = (self.eval(base)?, self.eval(key)?);
        let found = self.render.find_item(&base, &key)?;
        Ok(found.unwrap_or_else(|| Undefined::member(&base, &key, Some(self.origin(at, path.clone())))))
    }

    fn slice(&self, [value, start, stop, step]: &[Expr; 4]) -> Result<Value, Error> {
        let value = self.eval(value)?;
        let bound = |bound| self.eval_with(bound, |bound| sequence::optional_index(require(&bound)?));
        let (start, stop, step) = (bound(start)?, bound(stop)?, bound(step)?);
        if is_undefined(&value) {
            return Ok(value);
        }
        let slice = sequence::slice(&value, start, stop, step)?;
        if let Value::Str(_) = value {
            let again = |redact: &Redact<'_>| sequence::slice(&redact(&value), start, stop, step).ok();
            self.render.context.host.secrets().add_derived(&[&value], &slice, again);
        }
        self.render.built(slice)
    }

    fn short_circuit(&self, [left, right]: &[Expr; 2], stops_at: bool) -> Result<Value, Error> {
        let left = self.eval(left)?;
        if require(&left)?.is_truthy() == stops_at { Ok(left) } else { self.eval(right) }
    }

    fn arithmetic(&self, operator: Operator, [left, right]: &[Expr; 2]) -> Result<Value, Error> {
        let (mut left, mut right) = (self.eval(left)?, self.eval(right)?);
        if matches!(operator, Operator::Concatenate | Operator::Remainder) {
            (left, right) = (self.render.plain(left)?, self.render.plain(right)?);
        }
        self.render.built(arithmetic::apply(operator, require(&left)?, require(&right)?)?)
    }

    fn compare(&self, first: &Expr, links: &[(Comparison, Expr)]) -> Result<Value, Error> {
        let mut left = self.eval(first)?;
        for (comparison, right) in links {
            let right = self.eval(right)?;
            if !self.render.compare(*comparison, &left, &right)? {
                return Ok(false.into());
            }
            left = right;
        }
        Ok(true.into())
    }

    fn choose(&self, [test, chosen]: &[Expr; 2], otherwise: Option<&Expr>) -> Result<Value, Error> {
        if self.holds(test)? { self.eval(chosen) } else { otherwise.map_or(Ok(Undefined::no_else()), |e| self.eval(e)) }
    }

    fn apply(
        &self,
        subject: &Expr,
        arguments: &[Argument],
        apply: impl FnOnce(Value, Arguments) -> Result<Value, Error>,
    ) -> Result<Value, Error> {
        apply(self.eval(subject)?, self.arguments(arguments)?)
    }

    fn arguments(&self, arguments: &[Argument]) -> Result<Arguments, Error> {
        let mut evaluated = Arguments::default();
        for argument in arguments {
            match argument {
                Argument::Positional(value) => evaluated.positional.push(self.eval(value)?),
                Argument::Named(name, value) => evaluated.named.push((name.clone(), self.eval(value)?)),
                Argument::Spread(values) => {
                    evaluated.positional.extend(self.eval_with(values, |values| self.render.iterate(values))?.to_vec());
                }
                Argument::SpreadNamed(values) => {
                    evaluated.spread_named(&self.eval_with(values, |values| self.render.opened(values))?)?;
                }
            }
        }
        Ok(evaluated)
    }
}
