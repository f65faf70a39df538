//! The state of one template's render: its frames, its view of the variables, its edits, and its taint.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::edits::Edits;
use super::output::Output;
use super::scope::{Frames, Scope};
use super::undefined::{Origin, Undefined, require};
use super::{Context, Conversion, Variables, functions};
use crate::template::syntax::tree::Template;
use crate::template::{Error, ErrorKind, limits};
use crate::value::{Content, Map, OMIT, Text, Value, map};

pub struct Render<'a> {
    pub context: &'a Context<'a>,
    pub(super) conversion: Conversion,
    pub(super) frames: RefCell<Frames>,
    pub(super) edits: RefCell<Edits>,
    /// Each variable is read once, so that it is the same object throughout.
    variables: RefCell<HashMap<Text, Value>>,
    /// Values are shared between variables, which a template that can tell must not see.
    pub(super) sees_identity: Cell<bool>,
    tainted: Cell<bool>,
    /// The string literals seen so far that are templates themselves.
    pub(super) quoted_templates: RefCell<HashSet<Text>>,
}

impl<'a> Render<'a> {
    pub fn new(context: &'a Context<'a>, conversion: Conversion, sees_identity: bool) -> Render<'a> {
        Render {
            context,
            conversion,
            frames: RefCell::default(),
            edits: RefCell::default(),
            variables: RefCell::default(),
            sees_identity: sees_identity.into(),
            tainted: false.into(),
            quoted_templates: RefCell::default(),
        }
    }

    pub(super) fn run(&self, template: &Arc<Template>) -> Result<Value, Error> {
        let mut output = Output::default();
        Scope::root(self, template).run_template(&mut output)?;
        let value = match output.finish(self.conversion) {
            Value::Str(text) => restore_final_newlines(text, template).into(),
            other => other,
        };
        Ok(if self.tainted.get() { value.into_unsafe() } else { value })
    }

    pub fn spend(&self, steps: usize) -> Result<(), Error> {
        self.context.budget.spend(steps)
    }

    /// Pays for reading or building `value`.
    pub fn spend_on(&self, value: &Value) -> Result<(), Error> {
        self.spend(match value {
            Value::Str(text) => text.len() / 256,
            Value::List(list) | Value::Tuple(list) => list.len() / 64,
            Value::Map(map) => map.len() / 64,
            _ => 0,
        })
    }

    /// Pays for a new value, and holds it to the limits.
    pub fn built(&self, value: Value) -> Result<Value, Error> {
        self.spend_on(&value)?;
        limits::check_value(value)
    }

    pub fn sees_identity(&self) -> bool {
        self.sees_identity.get()
    }

    /// From now on, whatever this render gives is data that is never evaluated.
    pub fn taint(&self) {
        self.tainted.set(true);
    }

    /// Takes in a value from outside the template.
    pub fn admit(&self, value: Value) -> Value {
        if value.holds(Content::UnsafeText) {
            self.taint();
        }
        if self.sees_identity.get() { value.unshared() } else { value }
    }

    /// Prepares a value for a lookup or plugin, which may render it. Filters do not pass the unsafe mark on,
    /// so after any taint only the template's own string literals can be trusted.
    pub fn outgoing(&self, value: Value) -> Value {
        let each = |item: &Value| self.outgoing(item.clone());
        match &value {
            _ if !self.tainted.get() => value,
            Value::Str(text) if self.quoted_templates.borrow().contains(text) => value,
            Value::List(list) if value.holds(Content::Template) => list.iter().map(each).collect(),
            Value::Map(map) if value.holds(Content::Template) => {
                Value::Map(map.iter().map(|(k, v)| (each(k), each(v))).collect())
            }
            _ => value.into_unsafe(),
        }
    }

    pub(super) fn variable(&self, name: &Text, origin: impl Fn() -> Origin) -> Result<Value, Error> {
        if let Some(value) = self.variables.borrow().get(name) {
            return Ok(value.clone());
        }
        let found = match name.as_str() {
            "omit" => Ok(Some(OMIT.into())),
            "vars" => Ok(Some(Value::object(Variables::All))),
            "hostvars" => {
                let host = self.context.raw_variable("inventory_hostname")?.unwrap_or_else(|| "localhost".into());
                Ok(Some(map! { host => Value::object(Variables::OfHost) }.into()))
            }
            _ => self.context.variable(name),
        };
        match found {
            Ok(Some(value)) => {
                let value = self.admit(value);
                self.variables.borrow_mut().insert(name.clone(), value.clone());
                Ok(value)
            }
            Ok(None) => Ok(functions::global(name).unwrap_or_else(|| Undefined::variable(name, Some(origin())))),
            Err(error) if error.kind == ErrorKind::Undefined => Ok(Undefined::from_error(error, Some(origin()))),
            Err(error) => Err(error),
        }
    }

    /// One entry of `vars` or `hostvars.localhost`.
    pub(super) fn variable_in(&self, variables: Variables, name: &Value) -> Result<Option<Value>, Error> {
        let Value::Str(name) = name else { return Ok(None) };
        let value = match variables {
            Variables::All => self.context.raw_variable(name)?,
            Variables::OfHost => match self.context.host.host_variable(name)? {
                Some(raw) => Some(match self.context.expand_variable(&format!("hostvars.{name}").into(), &raw) {
                    Err(error) if error.kind == ErrorKind::Undefined => raw,
                    rendered => rendered?,
                }),
                None => None,
            },
        };
        Ok(value.map(|value| self.admit(value)))
    }

    /// `value` as a plain mapping if it is `vars` or a host's variables. It must be defined.
    pub fn opened(&self, value: Value) -> Result<Value, Error> {
        let names = match require(&value)?.as_object::<Variables>() {
            Some(Variables::All) => self.context.host.variable_names()?,
            Some(Variables::OfHost) => self.context.host.host_variable_names()?,
            None => return Ok(value),
        };
        let entries = names.into_iter().map(Value::Str).map(|name| Ok((name.clone(), self.item(&value, &name)?)));
        entries.collect::<Result<Map, Error>>().map(Value::Map)
    }

    /// `value` as plain data: edits are applied, and nothing in it is undefined.
    pub fn plain(&self, value: Value) -> Result<Value, Error> {
        let value = self.with_edits(value)?;
        if matches!(value, Value::Str(_)) { Ok(value) } else { self.opened_throughout(value) }
    }

    fn opened_throughout(&self, value: Value) -> Result<Value, Error> {
        if !value.holds(Content::Opaque) {
            return Ok(value);
        }
        let open = |item: &Value| self.opened_throughout(item.clone());
        match self.opened(value)? {
            Value::List(list) => list.iter().map(open).collect(),
            Value::Tuple(list) => list.iter().map(open).collect::<Result<_, _>>().map(Value::Tuple),
            Value::Map(map) => map.iter().map(|(k, v)| Ok((k, open(v)?))).collect::<Result<Map, _>>().map(Value::Map),
            other => Ok(other),
        }
    }
}

/// The output ends in at least as many newlines as the source did.
fn restore_final_newlines(text: Text, template: &Template) -> Text {
    match template.final_newlines.saturating_sub(text.len() - text.trim_end_matches('\n').len()) {
        0 => text,
        missing => format!("{text}{}", template.newline.repeat(missing)).into(),
    }
}
