//! What a module hands back.

use std::time::Duration;

use futures::future::BoxFuture;

use crate::isolation::Interrupted;
use crate::template;
use crate::value::Map;

/// Evidence that a write altered an object. Only such changes make the operator run again.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// "Secret shop/tls".
    pub object: String,
    /// "created", "updated" or "deleted".
    pub verb: &'static str,
    /// The paths that differ, such as `data.tls.key`. Never their values.
    pub fields: Vec<String>,
    /// A digest of those paths' new values, which tells a repeated change from a further one.
    pub values: u64,
}

#[derive(Default)]
pub struct Outcome {
    /// What `register` stores: `changed` and the module's own keys. `ansible_facts` become variables, and
    /// `warnings` and `diff` are shown. A non-zero `rc` fails the task.
    pub result: Map,
    pub changes: Vec<Change>,
    pub requeue_after: Option<Duration>,
    /// Ends when a second call might give another result, so that `until` need not sleep out its delay.
    pub outdated: Option<BoxFuture<'static, ()>>,
    /// It ran a program whose effects, and the sources of whose output, we cannot see.
    pub is_opaque: bool,
}

impl Outcome {
    /// The outcome of running a program.
    pub fn opaque(result: Map) -> Outcome {
        Outcome { result, is_opaque: true, ..Outcome::default() }
    }
}

impl From<Map> for Outcome {
    fn from(result: Map) -> Outcome {
        Outcome { result, ..Outcome::default() }
    }
}

/// Why a task failed. The executor adds the task's name and place.
#[derive(Debug, Default)]
pub struct Failure {
    pub msg: String,
    /// More keys for `register`.
    pub result: Map,
    /// What was altered before it failed.
    pub changes: Vec<Change>,
    pub template_error: Option<Box<template::Error>>,
    /// The argument at fault, to be marked in the source, and advice on it.
    pub argument: Option<Box<(String, Option<String>)>>,
}

impl Failure {
    pub fn new(msg: impl Into<String>) -> Failure {
        Failure { msg: msg.into(), ..Failure::default() }
    }

    pub fn in_argument(self, name: &str, help: Option<String>) -> Failure {
        Failure { argument: Some(Box::new((name.to_owned(), help))), ..self }
    }

    /// What `register` stores.
    pub fn into_result(self) -> Map {
        let mut result = crate::value::map! { "failed" => true, "msg" => self.msg };
        result.update(&self.result);
        result
    }

    pub fn with_result(mut self, more: Map) -> Failure {
        self.result.update(&more);
        self
    }
}

impl From<template::Error> for Failure {
    fn from(error: template::Error) -> Failure {
        Failure { msg: error.diagnostic.message.clone(), template_error: Some(Box::new(error)), ..Failure::default() }
    }
}

impl From<Interrupted> for Failure {
    fn from(cause: Interrupted) -> Failure {
        Failure::new(cause.to_string())
    }
}
