//! Runs statements.

use std::sync::Arc;

use super::Conversion;
use super::objects::{Loop, Namespace};
use super::output::Output;
use super::scope::Scope;
use crate::template::Error;
use crate::template::syntax::tree::{Body, Expr, For, Stmt, Target};
use crate::value::{List, Value};

/// How a body ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Finished,
    Break,
    Continue,
}

impl Scope<'_> {
    pub fn run(&self, body: &Body, output: &mut Output) -> Result<Flow, Error> {
        self.render.spend(1 + body.len())?;
        for statement in body.iter() {
            let flow = self.statement(statement, output)?;
            if flow != Flow::Finished {
                return Ok(flow);
            }
        }
        Ok(Flow::Finished)
    }

    fn statement(&self, statement: &Stmt, output: &mut Output) -> Result<Flow, Error> {
        let done = match statement {
            Stmt::Break => return Ok(Flow::Break),
            Stmt::Continue => return Ok(Flow::Continue),
            Stmt::If(branches, otherwise) => return self.branch(branches, otherwise, output),
            Stmt::With(pairs, body) => return self.with(pairs, body, output),
            Stmt::Text(_) | Stmt::Print(_) | Stmt::Block(_) if self.has_parent() => Ok(()),
            Stmt::Text(text) => output.push(text.clone().into()),
            Stmt::Print(expr) => self.eval_noting_volatility(expr, |value| self.print(value, output)),
            Stmt::Do(expr) => self.eval_with(expr, |_| Ok(())),
            Stmt::For(each) => self.eval_with(&each.items, |items| self.for_loop(each, items, 0, output)),
            Stmt::Set(target, value) => self.eval_noting_volatility(value, |value| self.assign(target, value)),
            Stmt::Macro(definition) => {
                self.set(&definition.name, Value::object(self.closure(definition.clone())));
                Ok(())
            }
            Stmt::Block(name) => self.block(name, output),
            Stmt::Extends(name) => self.eval_with(name, |name| self.extend(&name)),
            Stmt::Include { name, ignore_missing, with_context } => {
                self.eval_with(name, |name| self.include(&name, *ignore_missing, *with_context, output))
            }
            Stmt::Import { name, binding, with_context } => {
                self.eval_with(name, |name| self.import(&name, binding, *with_context))
            }
        };
        done.map(|()| Flow::Finished)
    }

    /// As [`Scope::eval_with`]. If the value is random or timed, the run is told, to know it again in an object's name.
    fn eval_noting_volatility(
        &self,
        expr: &Expr,
        consume: impl FnOnce(Value) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let caveats = self.render.context.host.caveats();
        let reads = caveats.volatile_reads();
        self.eval_with(expr, |value| {
            if caveats.volatile_reads() != reads && matches!(value, Value::Str(_) | Value::Int(_) | Value::Float(_)) {
                caveats.note_volatile_text(&value.to_string());
            }
            consume(value)
        })
    }

    fn print(&self, value: Value, output: &mut Output) -> Result<(), Error> {
        match self.render.data(value)? {
            Value::Null if self.render.conversion != Conversion::Native => output.push("".into()),
            value => output.push(value),
        }
    }

    fn branch(&self, branches: &[(Expr, Body)], otherwise: &Body, output: &mut Output) -> Result<Flow, Error> {
        for (test, body) in branches {
            if self.holds(test)? {
                return self.run(body, output);
            }
        }
        self.run(otherwise, output)
    }

    fn with(&self, pairs: &[(Target, Expr)], body: &Body, output: &mut Output) -> Result<Flow, Error> {
        self.nested(|inner| {
            pairs.iter().try_for_each(|(target, value)| self.eval_with(value, |value| inner.assign(target, value)))?;
            inner.run(body, output)
        })
    }

    pub fn for_loop(&self, each: &Arc<For>, items: Value, depth: usize, output: &mut Output) -> Result<(), Error> {
        let items = self.selected(each, self.render.iterate(items)?)?;
        if items.is_empty() {
            return self.nested(|scope| scope.run(&each.otherwise, output)).map(drop);
        }
        let recursion = each.recursive.then(|| self.closure(each.clone()));
        let (name, last_seen) = ("loop".into(), Arc::default());
        for (index, item) in items.iter().enumerate() {
            let state = Loop {
                items: items.clone(),
                index,
                depth,
                recursion: recursion.clone(),
                last_seen: Arc::clone(&last_seen),
            };
            let flow = self.nested(|scope| {
                scope.assign(&each.target, item.clone())?;
                scope.set(&name, Value::object(state));
                scope.run(&each.body, output)
            })?;
            if flow == Flow::Break {
                break;
            }
        }
        Ok(())
    }

    /// The items that pass the loop's `if`.
    fn selected(&self, each: &For, items: List) -> Result<List, Error> {
        let Some(filter) = &each.filter else { return Ok(items) };
        let passes = |item: &Value| {
            self.nested(|scope| scope.assign(&each.target, item.clone()).and_then(|()| scope.holds(filter)))
        };
        items.iter().filter_map(|item| passes(item).map(|passes| passes.then_some(item)).transpose()).collect()
    }

    fn assign(&self, target: &Target, value: Value) -> Result<(), Error> {
        match target {
            Target::Name(name) => self.set(name, value),
            Target::Field(owner, name) => {
                let Some(&Namespace(frame)) = self.eval(owner)?.as_object() else {
                    return Err(Error::failed(format!("cannot set `.{name}` on anything but a `namespace()`")));
                };
                let frames = &mut *self.render.frames.borrow_mut();
                frames.set(frames.find(frame)?, name, value);
            }
            Target::Unpack(targets) => {
                let items = self.render.iterate(self.render.latest(value))?;
                if items.len() != targets.len() {
                    return Err(Error::failed(format!(
                        "expected {} values to unpack, got {}",
                        targets.len(),
                        items.len()
                    )));
                }
                targets.iter().zip(items.iter()).try_for_each(|(target, item)| self.assign(target, item.clone()))?;
            }
        }
        Ok(())
    }
}
