//! What retired tasks have left behind: variables, notified handlers and the report.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::ZonedDateTime;

use super::{Abort, Event, Observer, Report, Status, TaskChange, TaskFailure, TaskReport};
use crate::modules::control::gather_facts;
use crate::playbook::{Handler, Surroundings};
use crate::settings::Settings;
use crate::value::{Map, Text};
use crate::variables::overlay;

/// The variables that tasks set, by their place in the order of precedence.
#[derive(Clone, Default)]
pub struct Written {
    /// By `set_fact` and `register`.
    pub facts: Map,
    /// By `include_vars`.
    pub included: Map,
    /// The `ansible_facts` of other modules.
    pub gathered: Map,
}

impl Written {
    pub fn is_facts_only(&self) -> bool {
        self.included.is_empty() && self.gathered.is_empty()
    }

    pub fn update(&mut self, later: &Written) {
        self.facts.update(&later.facts);
        self.included.update(&later.included);
        self.gathered.update(&later.gathered);
    }
}

/// All that a step leaves behind. None of it takes effect before the steps ahead have retired.
#[derive(Default)]
pub struct Retirement {
    pub report: Option<Box<TaskReport>>,
    /// How often it counts in the recap: an include counts once for each item.
    pub count: u32,
    pub written: Written,
    /// Indexes into the play's handlers.
    pub notified: Vec<usize>,
    pub evidence: Vec<TaskChange>,
    pub requeue_after: Option<Duration>,
    /// The identity of the role that it is part of.
    pub role: Option<Text>,
    pub does_not_load: bool,
    pub abort: Option<Abort>,
}

/// What lasts for one play.
#[derive(Default)]
pub struct PlayState {
    pub name: Text,
    /// From `vars_files`.
    pub file_vars: Map,
    pub exposed_defaults: Map,
    pub exposed_vars: Map,
    pub role_names: Vec<Text>,
    pub roles_run: HashSet<Text>,
    pub handlers: Vec<Arc<Handler>>,
    pub notified: BTreeSet<usize>,
}

pub struct State<'a> {
    pub variables: Written,
    pub play: PlayState,
    pub report: Report,
    /// When a play asked for facts, and those facts if one has been read since.
    machine_facts: Option<(ZonedDateTime, OnceLock<Map>)>,
    settings: Arc<Settings>,
    observer: &'a dyn Observer,
}

impl<'a> State<'a> {
    pub fn new(settings: Arc<Settings>, observer: &'a dyn Observer) -> State<'a> {
        State {
            variables: Written::default(),
            play: PlayState::default(),
            report: Report::default(),
            machine_facts: None,
            settings,
            observer,
        }
    }

    pub fn retire(&mut self, retirement: Retirement) {
        let Retirement { report, count, written, notified, evidence, requeue_after, role, does_not_load, abort } =
            retirement;
        self.variables.facts.update(&written.facts);
        overlay(&mut self.variables.included, &written.included, &self.settings);
        self.variables.gathered.update(&written.gathered);
        self.play.notified.extend(notified);
        self.report.changes.extend(evidence);
        self.report.requeue_after = self.report.requeue_after.or(requeue_after);
        self.report.abort = self.report.abort.or(abort);
        let Some(task) = report else { return };
        if task.status != Status::Skipped {
            self.play.roles_run.extend(role);
        }
        self.count(&task, count);
        if let (Status::Failed, Some(error)) = (task.status, &task.error) {
            self.report.failures.push(TaskFailure { task: task.task.clone(), error: error.clone(), does_not_load });
        }
        self.observer.event(Event::Task(&task));
    }

    fn count(&mut self, task: &TaskReport, count: u32) {
        let recap = &mut self.report.recap;
        match task.status {
            Status::Skipped => recap.skipped += count,
            Status::Failed => recap.failed += count,
            Status::Rescued => recap.rescued += count,
            Status::Ok | Status::Changed | Status::Ignored => {
                recap.ok += count;
                recap.changed += count * u32::from(task.result["changed"].is_truthy());
                recap.ignored += count * u32::from(task.status == Status::Ignored);
            }
        }
    }

    pub fn surround(&mut self, surroundings: &Surroundings) {
        let play = &mut self.play;
        for role in &surroundings.exposed {
            overlay(&mut play.exposed_defaults, &role.exposed_defaults, &self.settings);
            overlay(&mut play.exposed_vars, &role.exposed_vars, &self.settings);
            if !play.role_names.contains(&role.name) {
                play.role_names.push(role.name.clone());
            }
        }
        for handler in &surroundings.handlers {
            if !play.handlers.iter().any(|known| Arc::ptr_eq(known, handler)) {
                play.handlers.push(handler.clone());
            }
        }
    }

    /// Few roles read facts, so only the time is taken now.
    pub fn promise_facts(&mut self) {
        self.machine_facts = Some((ZonedDateTime::now(), OnceLock::new()));
    }

    pub fn machine_facts(&self) -> Option<&Map> {
        self.machine_facts.as_ref().map(|(time, facts)| facts.get_or_init(|| gather_facts(&["all"], time)))
    }

    pub fn clear_facts(&mut self) {
        self.machine_facts = None;
        self.variables.gathered = Map::new();
    }
}
