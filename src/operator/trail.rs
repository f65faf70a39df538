//! What a run's tasks did, noted as they finish, for `explain` and for traces. Nothing in it is masked yet.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::controller::Controller;
use super::requeue::{Next, Trigger};
use super::resource::{Key, Resource};
use super::triggers::Job;
use super::verdict::{Outcome, describe_write, truncate};
use crate::cluster::ObjectRef;
use crate::executor::{Status, TaskName, TaskReport};
use crate::modules::Change;
use crate::secrets::Secrets;
use crate::value::Text;

/// Of a longer run, the last are kept, since that is where it fails.
const MOST_STEPS: usize = 10_000;
const MOST_CHANGES: usize = 20;
const LONGEST_NAME: usize = 256;
const LONGEST_REMARK: usize = 1024;

/// What is known of a run from its start.
#[derive(Clone)]
pub struct Occasion {
    pub trigger: Trigger,
    pub job: Job,
    pub generation: i64,
    pub began: Instant,
}

pub struct Trail {
    pub occasion: Occasion,
    pub secrets: Arc<Secrets>,
    pub steps: Mutex<Steps>,
}

#[derive(Default)]
pub struct Steps {
    pub kept: VecDeque<Step>,
    pub dropped: usize,
}

pub struct Step {
    pub task: TaskName,
    pub action: Text,
    pub status: Status,
    pub duration: Duration,
    pub ended: Instant,
    changes: Vec<Change>,
    more_changes: usize,
    error: Option<String>,
}

/// A run that has ended, or could not begin.
pub struct Finished<'a> {
    pub occasion: Occasion,
    pub outcome: &'a Outcome,
    pub next: Next,
    pub secrets: &'a Secrets,
    pub pruned: &'a [ObjectRef],
}

impl Trail {
    pub fn note(&self, report: &TaskReport) {
        let mut steps = self.steps.lock();
        if steps.kept.len() == MOST_STEPS {
            steps.kept.pop_front();
            steps.dropped += 1;
        }
        steps.kept.push_back(Step {
            task: report.task.clone(),
            action: report.action.clone(),
            status: report.status,
            duration: report.duration,
            ended: report.ended,
            changes: report.changes.iter().take(MOST_CHANGES).cloned().collect(),
            more_changes: report.changes.len().saturating_sub(MOST_CHANGES),
            error: report.error.as_ref().map(|error| error.message.clone()),
        });
    }
}

impl Occasion {
    pub fn started(&self) -> Timestamp {
        Timestamp::now() - self.began.elapsed()
    }

    /// The name of an object may be made from a secret.
    pub fn masked(&self, secrets: &Secrets) -> Occasion {
        let Trigger::Object(name) = &self.trigger else { return self.clone() };
        Occasion { trigger: Trigger::Object(secrets.mask(name).into_owned()), ..*self }
    }
}

/// Its text, masked.
impl Step {
    pub fn name(&self, secrets: &Secrets) -> String {
        truncate(self.task.masked(secrets).into_owned(), LONGEST_NAME)
    }

    pub fn changes(&self, secrets: &Secrets) -> Vec<String> {
        let listed = self.changes.iter().map(|change| truncate(describe_write(change, secrets), LONGEST_REMARK));
        listed.chain((self.more_changes > 0).then(|| format!("and {} more", self.more_changes))).collect()
    }

    pub fn error(&self, secrets: &Secrets) -> Option<String> {
        self.error.as_ref().map(|error| truncate(secrets.mask(error).into_owned(), LONGEST_REMARK))
    }
}

pub fn status_word(status: Status) -> &'static str {
    match status {
        Status::Ok => "ok",
        Status::Changed => "changed",
        Status::Skipped => "skipped",
        Status::Failed => "failed",
        Status::Ignored => "ignored",
        Status::Rescued => "rescued",
    }
}

impl Outcome {
    pub fn word(&self) -> &'static str {
        match self {
            Outcome::Unchanged => "unchanged",
            Outcome::Changed(_) | Outcome::Unchecked(_) => "changed",
            Outcome::Contested(_) => "contested",
            Outcome::Repeating(_) => "not-idempotent",
            Outcome::Failed(_) | Outcome::CannotRun(_) => "failed",
        }
    }
}

impl Controller {
    /// `None` if nobody could ever look at it.
    pub fn begin_trail(&self, resource: &Resource, occasion: &Occasion, secrets: &Arc<Secrets>) -> Option<Arc<Trail>> {
        (self.shared.archive.is_some() || self.shared.traces.is_some()).then(|| {
            let trail = Trail { occasion: occasion.clone(), secrets: secrets.clone(), steps: Mutex::default() };
            let trail = Arc::new(trail);
            self.trails.lock().insert(Key::from(&resource.target), trail.clone());
            trail
        })
    }

    /// Files a run for `explain`, and sends its spans. Only now are all its secrets known.
    pub fn end_trail(&self, resource: &Resource, run: &Finished<'_>) {
        let trail = self.trails.lock().remove(&Key::from(&resource.target));
        let steps = trail.map(|trail| std::mem::take(&mut *trail.steps.lock())).unwrap_or_default();
        if let Some(traces) = &self.shared.traces {
            traces.send(&resource.owner, run, &steps);
        }
        if let Some(archive) = &self.shared.archive {
            archive.lock().file(&resource.owner.uid, run, &steps);
        }
    }
}
