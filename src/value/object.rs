//! The template engine's own things, carried as values.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{List, Value};

pub trait Object: Any + Send + Sync {
    /// Python's name for the type.
    fn type_name(&self) -> &'static str;

    /// The values that it keeps, which count towards the limits on size and depth.
    fn contents(&self) -> Option<&List> {
        None
    }

    fn is_truthy(&self) -> bool {
        true
    }

    /// Python's `repr()`.
    fn repr(&self) -> String {
        format!("<{}>", self.type_name())
    }

    /// Python's `str()`.
    fn text(&self) -> String {
        self.repr()
    }
}

impl fmt::Debug for dyn Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.repr())
    }
}

impl Value {
    pub fn object(object: impl Object) -> Value {
        Value::Object(Arc::new(object))
    }

    pub fn as_object<T: Object>(&self) -> Option<&T> {
        if let Value::Object(object) = self { (object.as_ref() as &dyn Any).downcast_ref() } else { None }
    }
}
