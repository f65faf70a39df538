//! From YAML lists of tasks and blocks to steps.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::arguments::WrittenAction;
use super::context::Context;
use super::keywords::{BELOW_PLAY, BLOCK_ONLY, COMMON, Keywords, list_of};
use super::list::{Guarded, Step, StepKind, TaskList};
use super::loader::Loader;
use super::role::Role;
use super::task::{Meta, Task, TaskAction, own_action};
use crate::diagnostic::Diagnostic;
use crate::value::Text;
use crate::yaml::Node;

/// How many tasks one play or include may come to. Imports multiply, so few lines could otherwise fill the memory.
const MOST_TASKS: usize = 100_000;

/// A handler, as a list of that one task.
pub struct Handler(pub TaskList);

impl Handler {
    pub fn task(&self) -> Option<&Task> {
        if let StepKind::Task(task) = &self.0.steps.first()?.kind { Some(task) } else { None }
    }
}

/// What roles add to the play around them.
#[derive(Default)]
pub struct Surroundings {
    /// Their defaults and variables are visible to every task.
    pub exposed: Vec<Arc<Role>>,
    pub handlers: Vec<Arc<Handler>>,
}

/// Compiles one play, or one include.
pub(super) struct Builder<'a> {
    pub loader: &'a Loader,
    pub surroundings: Surroundings,
    /// The identities of the roles met so far; `None` in an include, which cannot know what came before it.
    pub roles_seen: Option<HashSet<Text>>,
    items: usize,
}

impl<'a> Builder<'a> {
    pub fn for_play(loader: &'a Loader) -> Builder<'a> {
        Builder { roles_seen: Some(HashSet::new()), ..Builder::for_include(loader) }
    }

    pub fn for_include(loader: &'a Loader) -> Builder<'a> {
        Builder { loader, surroundings: Surroundings::default(), roles_seen: None, items: 0 }
    }

    pub fn file(&mut self, path: &Path, context: &Context) -> Result<Vec<Step>, Diagnostic> {
        let node = self.loader.node(path).map_err(|error| context.trace(error))?;
        self.steps(Some(&node), &context.in_file(path))
    }

    pub fn steps(&mut self, list: Option<&Node>, context: &Context) -> Result<Vec<Step>, Diagnostic> {
        let mut steps = Vec::new();
        for item in list_of(list, "tasks").map_err(|error| context.trace(error))? {
            self.count(item)?;
            let built = self.item(item, context).map_err(|error| context.trace(error.or_at(&item.place)));
            steps.extend(self.loader.tolerate(built)?);
        }
        Ok(steps)
    }

    pub fn count(&mut self, item: &Node) -> Result<(), Diagnostic> {
        self.items += 1;
        if self.items > MOST_TASKS {
            return Err(Diagnostic::at(
                &item.place,
                format!("with its imports, this comes to more than {MOST_TASKS} tasks"),
            ));
        }
        Ok(())
    }

    pub fn add_handlers(&mut self, steps: Vec<Step>) -> Result<(), Diagnostic> {
        for step in steps {
            match step.kind {
                StepKind::Task(_) => {
                    self.surroundings.handlers.push(Arc::new(Handler(TaskList::outermost(vec![step])?)))
                }
                // As in Ansible, only the body of a block counts among handlers.
                StepKind::Guarded(block) => self.add_handlers(block.body.steps)?,
                StepKind::Role(role) => self.add_handlers(role.tasks.steps)?,
            }
        }
        Ok(())
    }

    fn item(&mut self, item: &Node, outer: &Context) -> Result<Vec<Step>, Diagnostic> {
        let keywords = Keywords::of(item, "a task")?;
        if BLOCK_ONLY.iter().any(|section| item.get(section).is_some()) {
            return self.block(keywords, outer);
        }
        let loader = self.loader;
        let context = loader.inherit(outer, keywords, |_| true)?;
        let written = WrittenAction::find(keywords, |name| loader.is_action(name, &context))?;
        let action = match own_action(&written.name) {
            None => TaskAction::Module(loader.module_call(&written, &context)?),
            Some("meta") => TaskAction::Meta(Meta::parse(&written, &context)?),
            Some(include) => return self.include(include, keywords, &written, outer, context),
        };
        Ok(vec![loader.step(loader.task(keywords, &written, action, context)?)])
    }

    fn block(&mut self, block: Keywords<'_>, outer: &Context) -> Result<Vec<Step>, Diagnostic> {
        block.only(&[COMMON, BELOW_PLAY, BLOCK_ONLY], "a block")?;
        if block.node.get("block").is_none() {
            return Err(Diagnostic::new("`rescue` and `always` need a `block` beside them"));
        }
        let mut context = self.loader.inherit(outer, block, |_| true)?;
        context.group_names.extend(block.name());
        if block.get("rescue").is_none() && block.get("always").is_none() {
            return self.steps(block.get("block"), &context);
        }
        let inner = context.in_own_list();
        let mut section = |name| TaskList::new(self.steps(block.get(name), &inner)?);
        let guarded = Guarded { body: section("block")?, rescue: section("rescue")?, always: section("always")? };
        let label = block.name().unwrap_or_else(|| "block".into());
        Ok(vec![Step::group(StepKind::Guarded(Box::new(guarded)), label, &context.group_names, &context.needs)])
    }
}

impl Loader {
    pub(super) fn step(&self, mut task: Task) -> Step {
        let effects = Arc::new(self.work_out_effects(&mut task));
        let own_name = task.name.is_some().then(|| task.label.clone());
        let names = task.context.group_names.iter().cloned().chain(own_name).collect();
        Step {
            label: task.label.clone(),
            effects,
            names,
            needs: task.context.needs.clone(),
            kind: StepKind::Task(Box::new(task)),
        }
    }
}
