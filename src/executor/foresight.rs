//! Where `plan` steps into a run, to leave out the tasks that it cannot foresee. Such a run is serial.

use super::fault::Fault;
use super::ledger::Need;
use super::scope::Scope;
use super::task::{Done, TaskRun};
use crate::modules::{Action, Args, Call};
use crate::playbook::{Loader, Task};
use crate::template::Error;
use crate::value::Map;

/// Each question is about the one task, or item of a loop, that is under way. Once an answer has been no, the item is
/// left out, whatever became of the error.
pub trait Foresight: Send + Sync {
    fn begin_item(&self);

    fn may_read(&self, variable: &str) -> bool;

    /// Whether a template may run a command, a plugin, or anything else with effects.
    fn may_cause_effects(&self) -> bool;

    /// The arguments to call the module with, if it may be called.
    fn arguments(&self, task: &Task, action: &Action, given: &Args) -> Option<Map>;

    /// The task would wait, and try again.
    fn would_retry(&self);

    /// Returns whether the item is left out.
    fn end_item(&self, task: &Task, loader: &Loader, ending: ItemEnding<'_>) -> bool;

    /// The task has set these facts, and its `register`.
    fn end_task(&self, task: &Task, facts: &Map);
}

pub struct ItemEnding<'a> {
    pub has_failed: bool,
    pub is_hidden: bool,
    pub result: &'a Map,
}

const LEFT_OUT: &str = "It cannot be foreseen";

impl Scope<'_, '_> {
    pub(super) fn ask_foresight(&self, foresight: &dyn Foresight, need: &Need) -> Result<(), Error> {
        let is_allowed = match need {
            Need::Variable(name) => foresight.may_read(name),
            Need::World(footprint) if footprint.has_side_effects() => foresight.may_cause_effects(),
            _ => true,
        };
        if is_allowed { Ok(()) } else { Err(Error::failed(LEFT_OUT)) }
    }
}

impl TaskRun<'_, '_> {
    pub(super) fn foresight(&self) -> Option<&dyn Foresight> {
        self.scope.run.options.foresight.as_deref()
    }

    /// Calls the module at most once.
    pub(super) async fn foresee(
        &self,
        foresight: &dyn Foresight,
        action: &Action,
        call: Call<'_>,
    ) -> Result<Done, Fault> {
        let Some(arguments) = foresight.arguments(self.task, action, &call.args) else { return Ok(left_out()) };
        let call = Call { args: Args::new(arguments), ..call };
        let (done, _) = self.attempt(action, &call, self.task.may_retry().then_some(1)).await?;
        if !self.task.until.is_empty() && !self.scope.all_hold(&self.task.until).await? {
            foresight.would_retry();
        }
        Ok(done)
    }

    pub(super) fn unless_left_out(&self, done: Done) -> Done {
        let ending = ItemEnding { has_failed: done.error.is_some(), is_hidden: done.is_hidden, result: &done.result };
        let is_left_out = self.foresight().is_some_and(|it| it.end_item(self.task, self.scope.run.loader, ending));
        if is_left_out { left_out() } else { done }
    }

    /// A task can also fail outside its items: in its `loop`, or in the name of an import.
    pub(super) fn end_foreseen(&self, foresight: &dyn Foresight, done: Done) -> Done {
        let done = if done.error.is_some() { self.unless_left_out(done) } else { done };
        foresight.end_task(self.task, &done.written.facts);
        done
    }
}

fn left_out() -> Done {
    Done::skipped(LEFT_OUT, Map::new())
}
