//! Why a task failed, with its place in the source.

use super::scope::Scope;
use crate::diagnostic::{Diagnostic, Place};
use crate::modules::Failure;
use crate::template::{self, ErrorKind};
use crate::value::{Map, map};

pub(super) struct Fault {
    pub error: Box<Diagnostic>,
    /// What may be said of it under `no_log`.
    pub kind: &'static str,
    /// What `register` stores.
    pub result: Map,
}

/// The lines that a fault is looked for in.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    pub first: &'a Place,
    pub last: u32,
}

impl<'a, T> From<&'a crate::playbook::Placed<T>> for Lines<'a> {
    fn from(placed: &'a crate::playbook::Placed<T>) -> Lines<'a> {
        Lines { first: &placed.place, last: placed.last_line }
    }
}

impl Lines<'_> {
    fn find(&self, word: Option<&str>) -> Place {
        word.and_then(|word| self.first.find(word, self.last)).unwrap_or_else(|| self.first.clone())
    }
}

impl Fault {
    pub fn new(error: Diagnostic, kind: &'static str) -> Fault {
        Fault { result: map! { "failed" => true, "msg" => &error.message }, error: Box::new(error), kind }
    }

    pub fn in_keyword(place: &Place, message: impl Into<String>) -> Fault {
        Fault::new(Diagnostic::at(place, message), "a keyword has a wrong value")
    }
}

impl Scope<'_, '_> {
    /// Points at the culprit: in a template file, in the definition of a lazy variable, or among `lines`.
    pub(super) fn template_fault(&self, error: template::Error, lines: Lines<'_>) -> Fault {
        let template::Error { kind, diagnostic, culprit, via, .. } = error;
        let mut diagnostic = *diagnostic;
        let defined = via.first().and_then(|name| self.context.written_vars().find_map(|vars| vars.definition(name)));
        let in_variable =
            defined.map(|node| Lines { first: &node.place, last: node.last_line }.find(culprit.as_deref()));
        let used_at = lines.find(via.last().or(culprit.as_ref()).map(|name| name.as_str()));
        diagnostic.notes.extend(via.iter().map(|name| format!("in the value of `{name}`")));
        match diagnostic.place.take().or(in_variable) {
            Some(elsewhere) => diagnostic = diagnostic.or_at(&elsewhere).with_note(format!("rendered for {used_at}")),
            None => diagnostic = diagnostic.or_at(&used_at),
        }
        let kind = match kind {
            ErrorKind::Undefined => "a variable is undefined",
            ErrorKind::Syntax => "a template has a syntax error",
            ErrorKind::Failed | ErrorKind::Blocked => "a template failed",
        };
        Fault::new(diagnostic, kind)
    }

    pub(super) fn module_fault(&self, failure: Failure, lines: Lines<'_>) -> Fault {
        let mut fault = match (failure.template_error, failure.argument) {
            (Some(error), _) => self.template_fault(*error, lines),
            (None, Some(argument)) => {
                let (name, help) = *argument;
                Fault::new(
                    Diagnostic::at(&lines.find(Some(&name)), failure.msg).with_help(help),
                    "an argument is wrong",
                )
            }
            (None, None) => Fault::new(Diagnostic::at(lines.first, failure.msg), "the module failed"),
        };
        fault.result.update(&failure.result);
        fault
    }
}
