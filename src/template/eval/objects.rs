//! The things besides data that a template can hold.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;

use super::scope::FrameRef;
use crate::template::builtin::Entry;
use crate::template::call::Function;
use crate::template::syntax::tree::{self, Body, For, Template};
use crate::value::{List, Object, Value};

macro_rules! object {
    ($type:ty, $name:literal $(, $contents:ident)?) => {
        impl Object for $type {
            fn type_name(&self) -> &'static str {
                $name
            }

            $(fn contents(&self) -> Option<&List> {
                Some(&self.$contents)
            })?
        }
    };
}

/// A global function, or a method with the value that it was taken from.
pub struct Native {
    pub entry: &'static Entry<Function>,
    pub receiver: List,
}
object!(Native, "builtin_function_or_method", receiver);

/// A piece of a template, with the names that it sees.
#[derive(Clone)]
pub struct Closure<T> {
    pub code: T,
    pub template: Arc<Template>,
    pub frame: FrameRef,
}

pub type Macro = Closure<Arc<tree::Macro>>;
object!(Macro, "Macro");

/// `super`: the definitions of a block that are still to come, nearest first.
pub type Super = Closure<Vec<(Arc<Template>, Body)>>;
object!(Super, "BlockReference");

pub struct Loop {
    pub items: List,
    pub index: usize,
    pub depth: usize,
    pub recursion: Option<Closure<Arc<For>>>,
    /// The `repr` of what `loop.changed` was last given.
    pub last_seen: Arc<Mutex<Option<String>>>,
}
object!(Loop, "LoopContext", items);

/// Its attributes are the names of a frame.
pub struct Namespace(pub FrameRef);
object!(Namespace, "Namespace");

pub struct Cycler {
    pub items: List,
    pub position: AtomicUsize,
}
object!(Cycler, "Cycler", items);

pub struct Joiner {
    pub separator: String,
    pub calls: AtomicUsize,
}
object!(Joiner, "Joiner");

/// A mapping of variables, read one at a time so that a task waits only for those it names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variables {
    /// `vars`, whose values are not rendered.
    All,
    /// `hostvars.localhost`.
    OfHost,
}
object!(Variables, "dict");

/// What `keys()`, `values()` and `items()` give: it can be looped over, but not indexed.
pub struct View {
    pub kind: &'static str,
    pub items: List,
}

impl View {
    /// `value`, as a list if it is a view. Ansible does this to what is printed, and to what a filter gives.
    pub fn unrolled(value: Value) -> Value {
        value.as_object::<View>().map(|view| view.items.clone().into()).unwrap_or(value)
    }
}

impl Object for View {
    fn type_name(&self) -> &'static str {
        self.kind
    }

    fn contents(&self) -> Option<&List> {
        Some(&self.items)
    }

    fn is_truthy(&self) -> bool {
        !self.items.is_empty()
    }

    fn repr(&self) -> String {
        format!("{}({})", self.kind, Value::List(self.items.clone()))
    }
}

pub fn is_callable(value: &Value) -> bool {
    value.as_object::<Native>().is_some()
        || value.as_object::<Macro>().is_some()
        || value.as_object::<Super>().is_some()
        || value.as_object::<Loop>().is_some()
        || value.as_object::<Joiner>().is_some()
}
