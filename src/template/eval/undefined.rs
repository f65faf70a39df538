//! The undefined value: it passes through attributes and items, and fails when it is used.

use std::ops::Range;
use std::sync::Arc;

use crate::diagnostic::{Source, did_you_mean};
use crate::template::syntax::tree::locate;
use crate::template::{Error, ErrorKind};
use crate::value::{List, Object, Text, Value};

/// Most are only ever tested, so the error is not built until one is used.
pub struct Undefined {
    cause: Cause,
    origin: Option<Origin>,
}

enum Cause {
    Variable(Text),
    /// A value, and the key that it lacks.
    Member(List),
    Error(Error),
    /// The result of an inline `if` without `else`, which acts as empty text and never fails.
    NoElse,
}

pub(super) struct Origin {
    pub source: Arc<Source>,
    pub at: u32,
    pub path: Range<u32>,
}

impl Undefined {
    pub(super) fn variable(name: &Text, origin: Option<Origin>) -> Value {
        Value::object(Undefined { cause: Cause::Variable(name.clone()), origin })
    }

    pub(super) fn member(parent: &Value, key: &Value, origin: Option<Origin>) -> Value {
        Value::object(Undefined { cause: Cause::Member(List::from_iter([parent, key])), origin })
    }

    pub(super) fn from_error(error: Error, origin: Option<Origin>) -> Value {
        Value::object(Undefined { cause: Cause::Error(error), origin })
    }

    pub(super) fn no_else() -> Value {
        Value::object(Undefined { cause: Cause::NoElse, origin: None })
    }

    pub fn because(message: impl Into<String>) -> Value {
        Undefined::from_error(Error::new(ErrorKind::Undefined, message), None)
    }

    /// What using it gives, unless it is the harmless kind.
    pub fn error(&self) -> Option<Error> {
        let error = match &self.cause {
            Cause::NoElse => return None,
            Cause::Variable(name) => Error::undefined_variable(name),
            Cause::Member(pair) => self.member_error(&pair[0], &pair[1]),
            Cause::Error(error) => error.clone(),
        };
        Some(match &self.origin {
            Some(origin) => locate(error, &origin.source, origin.at),
            None => error,
        })
    }

    fn member_error(&self, parent: &Value, key: &Value) -> Error {
        let owner = if parent.is_null() { "None".into() } else { format!("{} object", parent.type_name()) };
        // Roles search for Ansible's wording, so it is kept.
        let lack = match key {
            Value::Str(_) => format!("'{owner}' has no attribute {}", key.repr()),
            _ => format!("{owner} has no element {}", key.repr()),
        };
        let path = self.origin.as_ref().and_then(|o| o.source.text.get(o.path.start as usize..o.path.end as usize));
        let mut error = Error::new(
            ErrorKind::Undefined,
            match path {
                None | Some("") => lack,
                Some(path) => format!("`{path}` is undefined: {lack}"),
            },
        );
        if let Value::Str(name) = key {
            let keys = parent.as_map().into_iter().flat_map(|map| map.keys()).filter_map(Value::as_str);
            error.diagnostic.help = did_you_mean(name, keys);
            error.culprit = Some(name.clone());
        }
        error
    }
}

impl Object for Undefined {
    fn type_name(&self) -> &'static str {
        if matches!(self.cause, Cause::NoElse) { "Undefined" } else { "AnsibleUndefined" }
    }

    fn contents(&self) -> Option<&List> {
        if let Cause::Member(pair) = &self.cause { Some(pair) } else { None }
    }

    fn is_truthy(&self) -> bool {
        false
    }

    fn repr(&self) -> String {
        self.type_name().into()
    }

    fn text(&self) -> String {
        String::new()
    }
}

pub fn is_undefined(value: &Value) -> bool {
    value.as_object::<Undefined>().is_some()
}

/// `value`, unless it is undefined or a sealed vault. What it holds is not looked at.
pub fn require(value: &Value) -> Result<&Value, Error> {
    match value {
        Value::Vault(reason) => Err(Error::failed(reason.as_str())),
        other => other.as_object::<Undefined>().and_then(Undefined::error).map_or(Ok(value), Err),
    }
}
