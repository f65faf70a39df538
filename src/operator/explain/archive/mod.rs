//! The last runs of every resource, masked and packed, under one ceiling for the whole process.
//!
//! A task that did nothing takes 16 bytes, since all runs share what names it. At the ceiling the oldest runs go, and
//! a resource's latest run only when no other sort is left.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use super::document;
use crate::executor::{Status, TaskName};
use crate::operator::requeue::{Next, Trigger};
use crate::operator::task_log::milliseconds;
use crate::operator::trail::{Finished, Occasion, Step, Steps, Trail, status_word};
use crate::operator::triggers::Job;
use crate::secrets::Secrets;
use crate::value::Text;

const CEILING: usize = 16 << 20;
const RUNS_EACH: usize = 8;
/// Of one run, the last are kept.
const MOST_TASKS: usize = 1000;
/// About what the allocator and the indexes add to each run and each label.
const OVERHEAD: usize = 128;

#[derive(Default)]
pub struct Archive {
    /// In the order in which they are to go: by whether each is its resource's latest, then by serial number.
    runs: BTreeMap<(bool, u64), Box<Run>>,
    /// By uid, oldest first.
    serials: HashMap<Text, Vec<u64>>,
    labels: HashSet<Arc<Label>, foldhash::fast::RandomState>,
    serial: u64,
    bytes: usize,
}

struct Run {
    uid: Text,
    occasion: Occasion,
    took: Duration,
    outcome: &'static str,
    error: Option<String>,
    next: Next,
    omitted: usize,
    tasks: Box<[Task]>,
    /// By position in `tasks`.
    remarks: Box<[(usize, Remark)]>,
    pruned: Box<[String]>,
}

struct Task {
    label: Arc<Label>,
    seconds: f32,
    status: Status,
}

enum Remark {
    Change(String),
    Error(String),
}

struct Label {
    task: TaskName,
    action: Text,
    /// The name stands in the role's file as it is, so it is nobody's secret and need not be masked again.
    is_literal: bool,
}

impl Label {
    fn of(step: &Step, name: Text) -> Label {
        let task = TaskName { name, role: step.task.role.clone(), place: step.task.place.clone() };
        Label { task, action: step.action.clone(), is_literal: false }
    }

    fn identity(&self) -> (u32, &Text, &std::ffi::OsStr) {
        (self.task.place.line, &self.task.name, self.task.place.source.path.as_os_str())
    }

    fn bytes(&self) -> usize {
        size_of::<Label>() + self.task.name.len() + self.action.len() + OVERHEAD
    }

    fn describe(&self, status: Status, duration: Duration) -> document::Task {
        document::Task {
            name: self.task.name.to_string(),
            role: self.task.role.as_ref().map(Text::to_string),
            place: self.task.place.to_string(),
            action: self.action.to_string(),
            status: status_word(status).to_owned(),
            duration_ms: milliseconds(duration),
            changes: Vec::new(),
            error: None,
        }
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Label) -> bool {
        self.identity() == other.identity() && self.action == other.action
    }
}

impl Eq for Label {}

impl Hash for Label {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Archive {
    pub fn file(&mut self, uid: &Text, run: &Finished<'_>, steps: &Steps) {
        let (omitted, kept) = last_of(steps);
        let remarks = kept.clone().enumerate().flat_map(|(position, step)| {
            let changes = step.changes(run.secrets).into_iter().map(Remark::Change);
            changes.chain(step.error(run.secrets).map(Remark::Error)).map(move |remark| (position, remark))
        });
        let task = |step: &Step| Task {
            label: self.label(step, run.secrets),
            seconds: step.duration.as_secs_f32(),
            status: step.status,
        };
        let run = Run {
            uid: uid.clone(),
            occasion: run.occasion.masked(run.secrets),
            took: run.occasion.began.elapsed(),
            outcome: run.outcome.word(),
            error: run.outcome.error().map(str::to_owned),
            next: run.next,
            omitted,
            remarks: remarks.take(MOST_TASKS).collect(),
            pruned: run.pruned.iter().take(MOST_TASKS).map(|it| run.secrets.mask(&it.to_string()).into()).collect(),
            tasks: kept.map(task).collect(),
        };
        self.insert(run);
    }

    pub fn forget(&mut self, uid: &str) {
        for serial in self.serials.get(uid).cloned().unwrap_or_default() {
            self.remove(serial);
        }
    }

    pub fn describe(&self, uid: &str) -> Vec<document::Run> {
        let find = |serial: &u64| self.runs.get(&(false, *serial)).or_else(|| self.runs.get(&(true, *serial)));
        self.serials.get(uid).into_iter().flatten().filter_map(find).map(|run| run.describe()).collect()
    }

    fn label(&mut self, step: &Step, secrets: &Secrets) -> Arc<Label> {
        if let Some(known) = self.labels.get(&Label::of(step, step.task.name.clone())).filter(|it| it.is_literal) {
            return known.clone();
        }
        let label = Label::of(step, step.name(secrets).into());
        self.labels.get(&label).cloned().unwrap_or_else(|| {
            let is_literal = label.task.is_literal();
            let label = Arc::new(Label { is_literal, ..label });
            self.bytes += label.bytes();
            self.labels.insert(label.clone());
            label
        })
    }

    fn insert(&mut self, run: Run) {
        self.serial += 1;
        let serials = self.serials.entry(run.uid.clone()).or_default();
        if let Some(((_, serial), former)) = serials.last().and_then(|last| self.runs.remove_entry(&(true, *last))) {
            self.runs.insert((false, serial), former);
        }
        let displaced = (serials.len() == RUNS_EACH).then(|| serials.remove(0));
        serials.push(self.serial);
        self.bytes += run.bytes();
        self.runs.insert((true, self.serial), Box::new(run));
        displaced.into_iter().for_each(|serial| self.remove(serial));
        while let Some(&(_, serial)) = self.runs.keys().next().filter(|_| self.bytes > CEILING) {
            self.remove(serial);
        }
    }

    fn remove(&mut self, serial: u64) {
        let Some(run) = self.runs.remove(&(false, serial)).or_else(|| self.runs.remove(&(true, serial))) else {
            return;
        };
        self.bytes -= run.bytes();
        if let Some(serials) = self.serials.get_mut(&run.uid) {
            serials.retain(|other| *other != serial);
            if serials.is_empty() {
                self.serials.remove(&run.uid);
            }
        }
        for Task { label, .. } in run.tasks {
            // This task and the set are its last users.
            if Arc::strong_count(&label) == 2 && self.labels.remove(&label) {
                self.bytes -= label.bytes();
            }
        }
    }
}

impl Run {
    fn bytes(&self) -> usize {
        let remarks = self.remarks.iter().map(|(_, Remark::Change(text) | Remark::Error(text))| text);
        let trigger = if let Trigger::Object(name) = &self.occasion.trigger { Some(name) } else { None };
        let text: usize = remarks.chain(&self.pruned).chain(&self.error).chain(trigger).map(String::capacity).sum();
        size_of::<Run>() + size_of_val(&*self.tasks) + size_of_val(&*self.remarks) + text + OVERHEAD
    }

    fn describe(&self) -> document::Run {
        let describe = |task: &Task| task.label.describe(task.status, Duration::from_secs_f32(task.seconds));
        let mut tasks: Vec<_> = self.tasks.iter().map(describe).collect();
        for (position, remark) in &self.remarks {
            match remark {
                Remark::Change(text) => tasks[*position].changes.push(text.clone()),
                Remark::Error(text) => tasks[*position].error = Some(text.clone()),
            }
        }
        document::Run {
            duration_ms: milliseconds(self.took),
            outcome: self.outcome.to_owned(),
            error: self.error.clone(),
            next: Some(self.next.to_string()),
            pruned: self.pruned.to_vec(),
            ..describe_begun(&self.occasion, self.omitted, tasks)
        }
    }
}

/// How many steps are left out, and the rest.
fn last_of(steps: &Steps) -> (usize, impl Iterator<Item = &Step> + Clone) {
    let skipped = steps.kept.len().saturating_sub(MOST_TASKS);
    (steps.dropped + skipped, steps.kept.range(skipped..))
}

/// Errors and rendered names are left out until the run ends: a later task may yet show that one quotes a secret.
pub fn describe_under_way(Trail { occasion, secrets, steps }: &Trail) -> document::Run {
    let steps = steps.lock();
    let (omitted, kept) = last_of(&steps);
    let name = |step: &Step| match step.task.is_literal() {
        true => step.name(secrets),
        false => step.action.to_string(),
    };
    let describe = |step: &Step| document::Task {
        changes: step.changes(secrets),
        ..Label::of(step, name(step).into()).describe(step.status, step.duration)
    };
    describe_begun(&occasion.masked(secrets), omitted, kept.map(describe).collect())
}

fn describe_begun(occasion: &Occasion, omitted_tasks: usize, tasks: Vec<document::Task>) -> document::Run {
    document::Run {
        trigger: occasion.trigger.to_string(),
        generation: occasion.generation,
        finalizer: occasion.job == Job::Finalizer,
        started: format!("{:.3}", occasion.started()),
        duration_ms: milliseconds(occasion.began.elapsed()),
        outcome: "running".to_owned(),
        error: None,
        next: None,
        pruned: Vec::new(),
        omitted_tasks,
        tasks,
    }
}

#[cfg(test)]
mod tests;
