//! Visits every task that a playbook can reach, in the order that they would run.

use std::collections::HashSet;

use super::flows::Flows;
use super::{Findings, Level, differences};
use crate::diagnostic::Diagnostic;
use crate::playbook::{Entry, Import, Include, Loader, Play, StepKind, Surroundings, Task, TaskAction, TaskList};
use crate::template;
use crate::value::{Map, Value};

pub(super) struct Walk<'a> {
    pub loader: &'a Loader,
    pub findings: &'a mut Findings,
    pub flows: Flows<'a>,
    /// A template names what led here, so no run may ever come.
    pub is_guess: bool,
    /// An include on the way has a `when`.
    pub is_conditional: bool,
    visited: HashSet<String>,
}

impl<'a> Walk<'a> {
    pub fn new(loader: &'a Loader, watch_vars: &'a Map, findings: &'a mut Findings) -> Walk<'a> {
        Walk {
            loader,
            findings,
            flows: Flows::new(watch_vars),
            is_guess: false,
            is_conditional: false,
            visited: HashSet::new(),
        }
    }

    pub fn would_fail(&mut self, code: &'static str, error: Diagnostic) {
        match self.is_guess {
            true => {
                self.findings.add(Level::Warning, code, error.with_note("this fails only if a run chooses this file"))
            }
            false => self.findings.add(Level::Error, code, error),
        }
    }

    /// What `load` gives, with every error that it met reported.
    pub fn loaded<T>(&mut self, load: impl FnOnce() -> Result<T, Diagnostic>) -> Option<T> {
        let (loaded, errors) = self.loader.collecting_errors(load);
        errors.into_iter().for_each(|error| self.would_fail("load", error));
        loaded.map_err(|error| self.would_fail("load", error)).ok()
    }

    pub fn is_first_visit(&mut self, what: &str) -> bool {
        let certainly = format!("certain {what}");
        !self.visited.contains(&certainly)
            && self.visited.insert(if self.is_guess { what.to_owned() } else { certainly })
    }

    pub fn entries(&mut self, entries: &[Entry]) {
        for entry in entries {
            match entry {
                Entry::Play(play) => self.play(play),
                Entry::Import(import) => self.import(import),
            }
        }
    }

    fn import(&mut self, import: &Import) {
        let unchecked = Diagnostic::at(&import.file.place, "this playbook is not checked, since a template names it");
        self.findings.add(Level::Warning, "unchecked", unchecked);
    }

    fn play(&mut self, play: &Play) {
        let hosts = play.hosts.value.raw();
        let patterns: Vec<&str> = hosts.items().chain([hosts]).filter_map(Value::as_str).collect();
        if template::is_template(hosts) {
            let doubt = Diagnostic::at(&play.hosts.place, "this play fails unless its `hosts` come out as localhost");
            self.findings.add(Level::Warning, "host", doubt);
        } else if !play.context.play.inventory.takes_in_localhost(&patterns.join(",")) {
            let message = format!("this play is for `{hosts}`, but plays run only on localhost");
            self.would_fail("host", Diagnostic::at(&play.hosts.place, message));
        }
        play.sections.iter().for_each(|section| self.list(section));
        self.handlers(&play.surroundings);
    }

    fn handlers(&mut self, surroundings: &Surroundings) {
        let outer = std::mem::replace(&mut self.is_conditional, true);
        surroundings.handlers.iter().for_each(|handler| self.list(&handler.0));
        self.is_conditional = outer;
    }

    fn list(&mut self, list: &TaskList) {
        for step in &list.steps {
            match &step.kind {
                StepKind::Task(task) => self.task(task),
                StepKind::Guarded(block) => differences::of_block(block, self.findings),
                StepKind::Role(_) => {}
            }
            step.kind.lists().into_iter().for_each(|inner| self.list(inner));
        }
    }

    fn task(&mut self, task: &Task) {
        self.findings.count_task(&task.place);
        self.templates(task);
        self.follow_values(task);
        match &task.action {
            TaskAction::Module(call) => {
                self.arguments(task, call);
                self.programs(task, call);
                differences::of_task(task, call, self.findings);
            }
            TaskAction::Include(include) => self.include(task, include),
            TaskAction::Meta(_) => {}
        }
    }

    fn include(&mut self, task: &Task, include: &Include) {
        let outer = (self.is_guess, self.is_conditional);
        let is_computed = template::is_template(include.arguments.value.raw());
        let candidates = self.loader.candidates(include);
        if candidates.is_empty() {
            let unchecked = Diagnostic::at(
                &include.arguments.place,
                "no file fits this template, so what it includes is not checked",
            );
            self.findings.add(Level::Warning, "unchecked", unchecked);
        }
        self.is_guess |= is_computed;
        self.is_conditional |= !task.context.when.is_empty();
        let loader = self.loader;
        for arguments in candidates {
            let Some(expansion) = self.loaded(|| loader.expand(include, &arguments)) else { continue };
            if self.is_first_visit(&format!("{} {}", expansion.name, arguments["tasks_from"])) {
                self.list(&expansion.tasks);
                self.handlers(&expansion.surroundings);
            }
        }
        (self.is_guess, self.is_conditional) = outer;
    }
}
