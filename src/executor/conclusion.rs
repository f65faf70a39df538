//! From a task's outcome to what it leaves behind and how the play goes on.

use super::scheduler::Ending;
use super::state::{Retirement, Written};
use super::task::{Done, TaskRun};
use super::{Abort, Flow, Status, TaskChange, TaskName, TaskReport};
use crate::diagnostic::Diagnostic;
use crate::modules::control::{ASSERT, DEBUG};
use crate::playbook::TaskAction;
use crate::qualified::short_name;
use crate::value::{Map, Value, map};

const CENSORED: &str = "the output has been hidden due to the fact that 'no_log: true' was specified for this result";

impl TaskRun<'_, '_> {
    pub(super) async fn conclude(&self, mut done: Done) -> Ending {
        if let Some(foresight) = self.foresight() {
            done = self.end_foreseen(foresight, done);
        }
        let mut notified = Vec::new();
        if done.status() == Status::Changed {
            match self.notified_handlers().await {
                Ok(handlers) => notified = handlers,
                Err(fault) if fault.error.not_found => return self.abort(fault.into(), Abort::NotFound),
                Err(fault) => done.fail(fault),
            }
        }
        let is_ignored = done.error.is_some()
            && matches!(self.scope.flag(&self.task.context.keywords.ignore_errors).await, Ok(Some(true)));
        let (flow, retirement) = if is_ignored { self.ending(done, Status::Ignored) } else { self.unforgiven(done) };
        (flow, Retirement { notified, ..retirement })
    }

    /// As [`TaskRun::conclude`], for an outcome that `ignore_errors` does not cover.
    pub(super) fn unforgiven(&self, done: Done) -> Ending {
        match done.status() {
            Status::Failed if self.scope.frame.is_rescuable => self.ending(done, Status::Rescued),
            status => self.ending(done, status),
        }
    }

    pub(super) fn abort(&self, done: Done, abort: Abort) -> Ending {
        match self.ending(done, Status::Failed) {
            (Flow::Failed, retirement) => {
                (Flow::Abort, Retirement { abort: Some(abort), does_not_load: true, ..retirement })
            }
            abandoned => abandoned,
        }
    }

    fn ending(&self, mut done: Done, status: Status) -> Ending {
        if self.scope.is_abandoned() {
            let reason = self.scope.frame.abandoned.as_deref().unwrap_or("It depends on a task that did not succeed");
            let report =
                self.report(Done { changes: done.changes, ..Done::skipped(reason, Map::new()) }, Status::Skipped);
            return (Flow::Abandoned, Retirement { report: Some(report), count: 1, ..Retirement::default() });
        }
        if matches!(status, Status::Failed | Status::Ignored | Status::Rescued) {
            self.scope.run.services.cluster.caveats.note_incomplete();
        }
        let retirement = Retirement {
            count: 1,
            written: self.written(&mut done, status),
            evidence: self.evidence(&done),
            requeue_after: done.requeue_after,
            role: self.task.context.role.as_ref().map(|role| role.identity.clone()),
            report: Some(self.report(done, status)),
            ..Retirement::default()
        };
        (if matches!(status, Status::Failed | Status::Rescued) { Flow::Failed } else { Flow::Continue }, retirement)
    }

    /// A task that fails sets no facts, but its result is registered all the same.
    fn written(&self, done: &mut Done, status: Status) -> Written {
        let mut written = if done.error.is_some() { Written::default() } else { std::mem::take(&mut done.written) };
        let result = || Value::from(done.result.clone()).into_unsafe();
        if let Some(name) = &self.task.register {
            written.facts.insert(name.clone(), result());
        }
        if status == Status::Rescued {
            let arguments = if let TaskAction::Module(call) = &self.task.action { call.written() } else { None };
            let task = map! {
                "name" => self.task.name.as_ref().map_or("", |_| &self.name),
                "action" => self.task.action_name.clone(),
                "args" => arguments.unwrap_or_default(),
                "register" => self.task.register.clone(),
                "tags" => self.task.context.tags.clone(),
            };
            written.facts.update(
                &map! { "ansible_failed_task" => Value::from(task).into_unsafe(), "ansible_failed_result" => result() },
            );
        }
        written
    }

    /// `changed_when: false` is the author's word that a write is no reason to run again.
    fn evidence(&self, done: &Done) -> Vec<TaskChange> {
        let is_disowned = !self.task.changed_when.is_empty() && !done.declared_changed;
        let writes = done.changes.iter().filter(|_| !is_disowned).cloned().map(Some);
        let declared = (done.declared_changed && done.changes.is_empty()).then_some(None);
        writes.chain(declared).map(|change| TaskChange { task: self.task_name(), change }).collect()
    }

    fn task_name(&self) -> TaskName {
        let role = self.task.context.role.as_ref().map(|role| role.name.clone());
        TaskName { name: self.name.clone(), role, place: self.task.place.clone() }
    }

    fn report(&self, done: Done, status: Status) -> Box<TaskReport> {
        let Done { mut result, error, changes, is_hidden, mut items, .. } = done;
        let error = error.map(|(error, kind)| match is_hidden {
            true => Diagnostic::new(format!("{kind}; `no_log` hides the details"))
                .with_note(format!("at {}", self.task.place)),
            false => *error,
        });
        if is_hidden {
            result = censored(&result);
            items = items.into_iter().map(|(_, status, result)| (Value::Null, status, censored(&result))).collect();
        }
        let shows_result = match &self.task.action {
            TaskAction::Module(call) if call.action.is(&ASSERT) => {
                call.written().is_some_and(|arguments| !arguments["quiet"].is_truthy())
            }
            TaskAction::Module(call) => call.action.is(&DEBUG),
            _ => false,
        };
        Box::new(TaskReport {
            task: self.task_name(),
            action: short_name(&self.task.action_name).into(),
            is_handler: self.scope.frame.is_handler,
            status,
            result,
            items,
            shows_result: shows_result && !is_hidden,
            error: error.map(|error| self.task.context.trace(error)),
            changes,
            duration: self.began.elapsed().saturating_sub(*self.scope.held_back.lock()),
            ended: std::time::Instant::now(),
        })
    }
}

fn censored(result: &Map) -> Map {
    map! { "censored" => CENSORED, "changed" => result["changed"].is_truthy() }
}
