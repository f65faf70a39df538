//! What a run tells: events in the written order while it lasts, and a report at its end.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use crate::diagnostic::{Diagnostic, Place};
use crate::modules::Change;
use crate::secrets::Secrets;
use crate::value::{Map, Text, Value};

/// Hears of a run as its tasks retire. Text in events is not masked: pass what is printed through `Secrets::mask`.
pub trait Observer: Sync {
    fn event(&self, event: Event<'_>);
}

pub enum Event<'a> {
    Play { name: &'a str },
    Task(&'a TaskReport),
}

#[derive(Clone, Debug)]
pub struct TaskName {
    /// The task's name, else its module's.
    pub name: Text,
    pub role: Option<Text>,
    pub place: Place,
}

impl TaskName {
    /// Whether the name stands in the role's file as it is, and so is nobody's secret.
    pub fn is_literal(&self) -> bool {
        self.place.source.text.contains(self.name.as_str())
    }

    /// The name, fit to be shown.
    pub fn masked(&self, secrets: &Secrets) -> Cow<'_, str> {
        match secrets.mask(&self.name) {
            Cow::Owned(masked) if !self.is_literal() => masked.into(),
            _ => self.name.as_str().into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    Changed,
    Skipped,
    Failed,
    /// Failed under `ignore_errors`.
    Ignored,
    /// Failed in a block that has a `rescue`.
    Rescued,
}

/// A finished task. Under `no_log`, `result`, `items` and `error` are already censored.
pub struct TaskReport {
    pub task: TaskName,
    /// The module's short name.
    pub action: Text,
    pub is_handler: bool,
    pub status: Status,
    pub result: Map,
    /// For a loop: each item's label, status and result.
    pub items: Vec<(Value, Status, Map)>,
    /// Whether the result is meant to be read at any verbosity, as `debug`'s is.
    pub shows_result: bool,
    pub error: Option<Diagnostic>,
    pub changes: Vec<Change>,
    pub duration: Duration,
    /// It may retire much later.
    pub ended: Instant,
}

/// The counts of Ansible's `PLAY RECAP`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recap {
    pub ok: u32,
    pub changed: u32,
    pub failed: u32,
    pub skipped: u32,
    pub rescued: u32,
    pub ignored: u32,
}

#[derive(Clone, Debug)]
pub struct TaskFailure {
    pub task: TaskName,
    pub error: Diagnostic,
    /// A file that the task includes does not load, so trying again cannot help.
    pub does_not_load: bool,
}

/// A change with evidence: a write that altered an object, or a `changed_when` that held (no `change`).
#[derive(Clone, Debug)]
pub struct TaskChange {
    pub task: TaskName,
    pub change: Option<Change>,
}

#[derive(Debug, Default)]
pub struct Report {
    pub recap: Recap,
    /// Those that were neither ignored nor rescued. The run succeeded if there are none.
    pub failures: Vec<TaskFailure>,
    pub changes: Vec<TaskChange>,
    /// What the first `requeue_after` task asked for.
    pub requeue_after: Option<Duration>,
    /// Set if the last failure is one at which Ansible stops with no recap.
    pub abort: Option<Abort>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abort {
    /// An included file does not parse.
    Malformed,
    /// A handler or an imported file is not there.
    NotFound,
}
