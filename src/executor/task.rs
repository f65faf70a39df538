//! One task from start to end: its conditions, its loop and its action.

use std::time::{Duration, Instant};

use super::fault::{Fault, Lines};
use super::ledger::{Need, Position};
use super::scheduler::Ending;
use super::scope::Scope;
use super::state::{Retirement, Written};
use super::{Flow, Frame, Run, Status};
use crate::graph::Footprint;
use crate::isolation::{self, Interrupted};
use crate::modules::Change;
use crate::playbook::{Meta, Task, TaskAction};
use crate::template::Host;
use crate::value::{Map, Text, Value, map};

/// The outcome of a task, or of one item of its loop.
#[derive(Default)]
pub(super) struct Done {
    pub result: Map,
    /// Why it failed, and what may be said of that under `no_log`.
    pub error: Option<(Box<crate::diagnostic::Diagnostic>, &'static str)>,
    pub written: Written,
    pub changes: Vec<Change>,
    /// Its own `changed_when` held.
    pub declared_changed: bool,
    /// See [`crate::modules::Outcome::is_opaque`].
    pub is_opaque: bool,
    pub requeue_after: Option<Duration>,
    pub is_hidden: bool,
    /// It failed before its module could answer, which leaves the remaining items untried.
    pub ends_loop: bool,
    /// For a loop: each item's label, status and result.
    pub items: Vec<(Value, Status, Map)>,
    /// For an include: the arguments and the loop variables of each inclusion.
    pub inclusions: Vec<(Map, Map)>,
}

impl Done {
    pub fn skipped(reason: &str, more: Map) -> Done {
        let mut result = map! { "changed" => false, "skipped" => true, "skip_reason" => reason };
        result.update(&more);
        Done { result, ..Done::default() }
    }

    pub fn status(&self) -> Status {
        match &self.result {
            _ if self.error.is_some() => Status::Failed,
            result if result["skipped"].is_truthy() => Status::Skipped,
            result if result["changed"].is_truthy() => Status::Changed,
            _ => Status::Ok,
        }
    }

    pub fn fail(&mut self, fault: Fault) {
        self.result.update(&fault.result);
        self.error = Some((fault.error, fault.kind));
    }
}

impl From<Fault> for Done {
    fn from(fault: Fault) -> Done {
        Done { result: fault.result, error: Some((fault.error, fault.kind)), ..Done::default() }
    }
}

pub(super) struct TaskRun<'a, 'r> {
    pub task: &'a Task,
    pub scope: Scope<'a, 'r>,
    pub name: Text,
    pub began: Instant,
}

impl Run<'_> {
    pub(super) async fn task(&self, task: &Task, frame: &Frame, position: &Position) -> Ending {
        let (began, scope) = (Instant::now(), Scope::new(self, &task.context, frame, position));
        let is_import = matches!(&task.action, TaskAction::Include(include) if include.is_import);
        if !(frame.is_handler || is_import || scope.is_selected().await) {
            return (Flow::Continue, Retirement::default());
        }
        let name = scope.name_of(task).await;
        let run = TaskRun { task, scope, name, began };
        // Boxed apart, so that a plain task does not pay for the size of the others.
        match &task.action {
            TaskAction::Module(_) => run.conclude(run.all_items().await).await,
            TaskAction::Include(include) => Box::pin(run.include(include)).await,
            TaskAction::Meta(meta) => Box::pin(run.meta(*meta)).await,
        }
    }
}

impl Scope<'_, '_> {
    /// A name that does not render is shown as it is written.
    pub(super) async fn name_of(&self, task: &Task) -> Text {
        let Some(name) = task.name.as_ref().filter(|name| crate::template::is_template(name.raw())) else {
            return task.label.clone();
        };
        let rendered = self.templating(|engine, host| engine.render(name, host)).await;
        rendered.map_or_else(|_| task.label.clone(), |name| name.to_string().into())
    }
}

impl TaskRun<'_, '_> {
    pub fn lines(&self) -> Lines<'_> {
        Lines { first: &self.task.place, last: self.task.last_line }
    }

    pub async fn all_items(&self) -> Done {
        match &self.task.repeat {
            _ if self.scope.is_abandoned() => Done::default(),
            Some(repeat) => Box::pin(self.repeat(repeat)).await,
            None => self.item().await,
        }
    }

    pub async fn item(&self) -> Done {
        if isolation::check() == Err(Interrupted::Run) {
            // The run is about to be dropped, and not even a `rescue` is to start.
            std::future::pending::<()>().await;
        }
        // A wrong value is reported where the module is called.
        let timeout = self.scope.seconds(&self.task.context.keywords.timeout).await.ok().flatten();
        *self.scope.timeout.lock() = timeout.filter(|limit| !limit.is_zero());
        self.foresight().inspect(|foresight| foresight.begin_item());
        let done = self.unless_skipped().await.unwrap_or_else(|fault| Done { ends_loop: true, ..fault.into() });
        let is_hidden =
            self.scope.flag(&self.task.context.keywords.no_log).await.map_or(true, |flag| flag == Some(true));
        self.unless_left_out(Done { is_hidden, ..done })
    }

    async fn unless_skipped(&self) -> Result<Done, Fault> {
        if let Some(skipped) = self.skipped().await? {
            return Ok(skipped);
        }
        match &self.task.action {
            TaskAction::Module(call) => self.call(call).await,
            TaskAction::Include(include) => self.inclusion(include).await,
            TaskAction::Meta(_) => Ok(Done::default()),
        }
    }

    pub async fn skipped(&self) -> Result<Option<Done>, Fault> {
        let unmet = self.scope.first_false(&self.task.context.when).await?;
        Ok(unmet.map(|condition| {
            Done::skipped("Conditional result was False", map! { "false_condition" => condition.raw() })
        }))
    }

    pub async fn wait_for(&self, need: Need) -> Result<(), Fault> {
        self.scope.wait_for(&need).await.map_err(|error| self.scope.template_fault(error, self.lines()))
    }

    /// `meta` is neither reported nor counted, unless it goes wrong.
    async fn meta(&self, meta: Meta) -> Ending {
        let Scope { run, frame, position, .. } = self.scope;
        let mut done = self.all_items().await;
        if done.status() == Status::Skipped || meta == Meta::Nothing {
            return (Flow::Continue, Retirement::default());
        }
        if meta == Meta::FlushHandlers && frame.is_handler {
            done.fail(Fault::in_keyword(&self.task.place, "a handler cannot flush handlers"));
        }
        if done.error.is_some() || self.wait_for(Need::World(Footprint::unknown())).await.is_err() {
            return self.conclude(done).await;
        }
        if matches!(meta, Meta::EndRole | Meta::EndPlay) {
            self.scope.caveats().note_incomplete();
        }
        let flow = match meta {
            Meta::FlushHandlers => run.flush_handlers(frame, position).await,
            Meta::EndRole => Flow::EndRole,
            Meta::EndPlay => Flow::EndPlay,
            Meta::ClearFacts => {
                run.ledger.lock().state.clear_facts();
                Flow::Continue
            }
            Meta::Nothing => Flow::Continue,
        };
        (flow, Retirement::default())
    }
}
