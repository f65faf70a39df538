//! Visits every task that a run could reach, through whatever its includes could choose.

use super::builder::Surroundings;
use super::include::{Expansion, Include};
use super::list::{StepKind, TaskList};
use super::loader::Loader;
use super::play::{Entry, Playbook};
use super::task::{Task, TaskAction};
use crate::diagnostic::Diagnostic;
use crate::template::is_template;

/// A file is visited once for each way to it, and those multiply.
const MOST_VISITS: usize = 100_000;

/// A task, and the includes that led to it.
pub struct Route<'a> {
    pub task: &'a Task,
    pub outer: Option<&'a Route<'a>>,
}

impl<'a> Route<'a> {
    /// The task, then its includes, innermost first.
    pub fn tasks(&'a self) -> impl Iterator<Item = &'a Task> {
        std::iter::successors(Some(self), |route| route.outer).map(|route| route.task)
    }
}

pub enum Stop<'a> {
    Task(&'a Route<'a>),
    /// Tasks may come here that cannot be known before a run.
    Unknown(Diagnostic),
}

impl Playbook {
    pub fn tour(&self, visit: &mut dyn FnMut(Stop<'_>)) -> Result<(), Diagnostic> {
        let mut tour = Tour::new(&self.loader, visit);
        self.entries.iter().try_for_each(|entry| match entry {
            Entry::Play(play) => {
                play.sections.iter().try_for_each(|section| tour.list(section, None))?;
                tour.handlers(&play.surroundings, None)
            }
            Entry::Import(import) => {
                (tour.visit)(Stop::Unknown(Diagnostic::at(&import.file.place, "a template names this playbook")));
                Ok(())
            }
        })
    }
}

impl Loader {
    /// `task`, and what it includes.
    pub fn tour(&self, task: &Task, visit: &mut dyn FnMut(Stop<'_>)) -> Result<(), Diagnostic> {
        Tour::new(self, visit).task(task, None)
    }
}

struct Tour<'a> {
    loader: &'a Loader,
    visit: &'a mut dyn FnMut(Stop<'_>),
    /// The files and roles being included, to stop at one that includes itself.
    within: Vec<String>,
    visits: usize,
}

impl<'a> Tour<'a> {
    fn new(loader: &'a Loader, visit: &'a mut dyn FnMut(Stop<'_>)) -> Tour<'a> {
        Tour { loader, visit, within: Vec::new(), visits: 0 }
    }

    fn list(&mut self, list: &TaskList, outer: Option<&Route<'_>>) -> Result<(), Diagnostic> {
        list.steps.iter().try_for_each(|step| match &step.kind {
            StepKind::Task(task) => self.task(task, outer),
            group => group.lists().into_iter().try_for_each(|list| self.list(list, outer)),
        })
    }

    fn handlers(&mut self, surroundings: &Surroundings, outer: Option<&Route<'_>>) -> Result<(), Diagnostic> {
        surroundings.handlers.iter().try_for_each(|handler| self.list(&handler.0, outer))
    }

    fn task(&mut self, task: &Task, outer: Option<&Route<'_>>) -> Result<(), Diagnostic> {
        self.visits += 1;
        if self.visits > MOST_VISITS {
            let message = format!("with its includes, this comes to more than {MOST_VISITS} tasks");
            return Err(Diagnostic::at(&task.place, message));
        }
        let route = Route { task, outer };
        (self.visit)(Stop::Task(&route));
        if let TaskAction::Include(include) = &task.action { self.include(include, &route) } else { Ok(()) }
    }

    fn include(&mut self, include: &Include, route: &Route<'_>) -> Result<(), Diagnostic> {
        let mut has_fit = false;
        for arguments in self.loader.candidates(include) {
            let expansion = match self.loader.expand(include, &arguments) {
                Err(_) if is_template(include.arguments.value.raw()) => continue,
                loaded => loaded?,
            };
            let Expansion { tasks, surroundings, name } = &*expansion;
            let identity = format!("{name} {}", arguments["tasks_from"]);
            has_fit = true;
            if !self.within.contains(&identity) {
                self.within.push(identity);
                self.list(tasks, Some(route))?;
                self.handlers(surroundings, Some(route))?;
                self.within.pop();
            }
        }
        if !has_fit {
            (self.visit)(Stop::Unknown(Diagnostic::at(&include.arguments.place, "no file fits this include")));
        }
        Ok(())
    }
}
