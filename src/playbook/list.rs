//! A list of steps with its graph: what the executor schedules.

use std::sync::Arc;

use super::role::Role;
use super::task::{Task, TaskAction};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::graph::{self, Dag, Effects, Need, Vertex};
use crate::value::Text;

#[derive(Default)]
pub struct TaskList {
    pub steps: Vec<Step>,
    pub dag: Dag,
}

pub struct Step {
    pub kind: StepKind,
    pub label: Text,
    /// For a group, those of everything in it.
    pub effects: Arc<Effects>,
    /// What a `needs` may call it: first the blocks and imports around it, outermost first.
    pub names: Vec<Text>,
    pub(super) needs: Vec<Need>,
}

pub enum StepKind {
    Task(Box<Task>),
    Guarded(Box<Guarded>),
    Role(Box<RoleStep>),
}

/// A block with `rescue` or `always`.
pub struct Guarded {
    pub body: TaskList,
    pub rescue: TaskList,
    pub always: TaskList,
}

pub struct RoleStep {
    pub role: Arc<Role>,
    pub tasks: TaskList,
    /// Leave it out if the same role, with the same parameters, has run in this play.
    pub unless_run: bool,
}

impl Step {
    /// A step made of lists. It answers to the names of their tasks, and needs what they could not find among them.
    pub(super) fn group(kind: StepKind, label: Text, names: &[Text], needs: &[Need]) -> Step {
        let (mut effects, mut names, mut needs) = (Effects::default(), names.to_vec(), needs.to_vec());
        for list in kind.lists() {
            for step in &list.steps {
                effects.absorb(&step.effects);
                names.extend(step.names.iter().cloned());
            }
            needs.extend(list.outer_needs().cloned());
        }
        if matches!(kind, StepKind::Guarded(_)) {
            effects.writes.listed.extend(["ansible_failed_task", "ansible_failed_result"].map(Text::from));
            // Its sections run in order anyway, and a block cannot need itself.
            needs.retain(|need| !kind.lists().iter().any(|list| list.has(&need.name)));
        }
        Step { kind, label, effects: Arc::new(effects), names, needs }
    }

    fn vertex(&self) -> Vertex<'_> {
        let is_group = !matches!(&self.kind, StepKind::Task(task) if !matches!(task.action, TaskAction::Include(_)));
        Vertex { label: &self.label, names: &self.names, needs: &self.needs, effects: &self.effects, is_group }
    }
}

impl StepKind {
    pub fn lists(&self) -> Vec<&TaskList> {
        match self {
            StepKind::Task(_) => Vec::new(),
            StepKind::Guarded(block) => vec![&block.body, &block.rescue, &block.always],
            StepKind::Role(role) => vec![&role.tasks],
        }
    }
}

impl TaskList {
    pub(super) fn new(steps: Vec<Step>) -> Result<TaskList, Diagnostic> {
        let order = graph::order_by_needs(&steps.iter().map(Step::vertex).collect::<Vec<_>>())?;
        let mut written: Vec<_> = steps.into_iter().map(Some).collect();
        let steps: Vec<Step> = order.into_iter().filter_map(|index| written[index].take()).collect();
        let dag = Dag::new(&steps.iter().map(Step::vertex).collect::<Vec<_>>());
        Ok(TaskList { steps, dag })
    }

    /// A list that no other encloses, so every `needs` must be met within it.
    pub(super) fn outermost(steps: Vec<Step>) -> Result<TaskList, Diagnostic> {
        let list = TaskList::new(steps)?;
        let Some(need) = list.outer_needs().next().cloned() else { return Ok(list) };
        let help = did_you_mean(&need.name, list.steps.iter().flat_map(|step| &step.names))
            .unwrap_or_else(|| "`needs` does not reach into or out of an `include_*`; name the include itself".into());
        Err(Diagnostic::at(&need.place, format!("`needs` names `{}`, but no task is called that", need.name))
            .with_help(help))
    }

    fn has(&self, name: &Text) -> bool {
        self.steps.iter().any(|step| step.names.contains(name))
    }

    fn outer_needs(&self) -> impl Iterator<Item = &Need> {
        self.steps.iter().flat_map(|step| &step.needs).filter(|need| !self.has(&need.name))
    }
}
