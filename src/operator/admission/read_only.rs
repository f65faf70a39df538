//! Finds, at load, a task of a `validate` role that may write. What only a run can know, the executor refuses then.

use std::collections::HashSet;

use crate::diagnostic::Diagnostic;
use crate::playbook::{Entry, Include, Loader, Playbook, StepKind, Surroundings, TaskAction, TaskList};
use crate::template;

/// The error points at the first task that is not read-only.
pub fn first_write(playbook: &Playbook) -> Result<(), Diagnostic> {
    let mut walk = Walk { loader: &playbook.loader, visited: HashSet::new() };
    for entry in &playbook.entries {
        if let Entry::Play(play) = entry {
            play.sections.iter().try_for_each(|section| walk.list(section))?;
            walk.handlers(&play.surroundings)?;
        }
    }
    Ok(())
}

struct Walk<'a> {
    loader: &'a Loader,
    visited: HashSet<String>,
}

impl Walk<'_> {
    fn handlers(&mut self, surroundings: &Surroundings) -> Result<(), Diagnostic> {
        surroundings.handlers.iter().try_for_each(|handler| self.list(&handler.0))
    }

    fn list(&mut self, list: &TaskList) -> Result<(), Diagnostic> {
        for step in &list.steps {
            step.kind.lists().into_iter().try_for_each(|inner| self.list(inner))?;
            let StepKind::Task(task) = &step.kind else { continue };
            let cause = match &task.action {
                TaskAction::Module(call) => match call.written() {
                    written
                        if call.action.footprint(&written.clone().unwrap_or_default(), false).has_side_effects() =>
                    {
                        format!("`{}` may write", task.action_name)
                    }
                    Some(_) if step.effects.footprint.has_side_effects() => {
                        "this task has `async`, or a lookup that may write".to_owned()
                    }
                    _ => continue,
                },
                TaskAction::Include(include) => {
                    self.include(include)?;
                    continue;
                }
                TaskAction::Meta(_) => continue,
            };
            let help = "use modules such as assert, fail, set_fact and k8s_info".to_owned();
            return Err(Diagnostic::at(&task.place, format!("a `validate` role must be read-only, and {cause}"))
                .with_help(help));
        }
        Ok(())
    }

    /// A file that a template names may never be chosen, and one that does not load fails the run that comes to it.
    fn include(&mut self, include: &Include) -> Result<(), Diagnostic> {
        if template::is_template(include.arguments.value.raw()) {
            return Ok(());
        }
        for arguments in self.loader.candidates(include) {
            if let Ok(expansion) = self.loader.expand(include, &arguments)
                && self.visited.insert(format!("{} {}", expansion.name, arguments["tasks_from"]))
            {
                self.list(&expansion.tasks)?;
                self.handlers(&expansion.surroundings)?;
            }
        }
        Ok(())
    }
}
