//! What a resource's recent runs have done, and what follows from that: a follow-up run, a retry, a pause or rest.
//!
//! Pure. A follow-up run is ours and not the user's, so it starts only where it can do no harm, and only while the
//! changes lead somewhere.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::requeue::{Next, Trigger, back_off};
use super::verdict::{Outcome, describe_change, shorten};
use crate::caveats::Caveats;
use crate::cluster::{ObjectRef, digest};
use crate::executor::{Report, TaskChange};
use crate::secrets::Secrets;

/// A task that changes something in this many runs in a row, without progress, will never stop.
const MAX_RUNS_OF_ONE_TASK: u32 = 3;
/// Tasks that take turns at undoing each other never repeat, so runs in a row are bounded too.
const MAX_RUNS_OF_ANY_TASK: u32 = 10;
/// Even progress ends here.
const MAX_RUNS_WITH_PROGRESS: u32 = 50;
/// Each follow-up after the first few waits this much longer than the one before.
const FOLLOW_UP_STEP: Duration = Duration::from_millis(100);
/// Making the same repair this often, each within [`FIGHT_WINDOW`] of the last, is a fight.
const REPAIRS_IN_A_FIGHT: u32 = 5;
/// So is changing the same fields this often, whatever to.
const ANSWERS_IN_A_FIGHT: u32 = 50;
const FIGHT_WINDOW: Duration = Duration::from_secs(120);
const MAX_FIGHT_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Policy {
    pub period: Option<Duration>,
    /// `requeueOnChange`, if the watch gives it.
    pub requeue_on_change: Option<bool>,
    pub finalizing: bool,
}

/// A run that has succeeded.
pub struct Success<'a> {
    pub report: &'a Report,
    pub caveats: &'a Caveats,
    pub pruned: &'a [ObjectRef],
    /// The first change that a child process made to an object.
    pub proxied_change: Option<&'a str>,
    pub secrets: &'a Secrets,
}

#[derive(Default)]
pub struct History {
    failures: u32,
    streak: Streak,
    /// The object whose change started the run under way.
    changed_object: Option<String>,
    /// By a digest of the change that repaired an object.
    repairs: HashMap<u64, Repair>,
    /// When the last run asked for the next.
    next_due: Option<Instant>,
}

/// The runs in a row that have changed something, since the last outside event.
#[derive(Default)]
struct Streak {
    runs: u32,
    /// For each task that changed something in the last run, in how many runs in a row it has.
    tasks: HashMap<TaskId, u32>,
    /// A digest of each run's changes.
    states: HashSet<u64>,
}

struct Repair {
    object: String,
    /// Masked.
    description: String,
    count: u32,
    /// The count from which it is a fight.
    limit: u32,
    at: Instant,
}

type TaskId = (PathBuf, u32, u32);

fn task_id(change: &TaskChange) -> TaskId {
    let place = &change.task.place;
    (place.source.path.clone(), place.line, place.column)
}

impl History {
    /// How long a run for `trigger` is to be put off, since it would only be the next blow in a fight.
    pub fn postponement(&self, trigger: &Trigger, now: Instant) -> Option<Duration> {
        let Trigger::Object(object) = trigger else { return None };
        let pause = |repair: &Repair| back_off(repair.count + 1 - repair.limit, 0.0).min(MAX_FIGHT_PAUSE);
        let end = self.fights(now).filter(|repair| repair.object == *object).map(|it| it.at + pause(it)).max()?;
        self.next_due.map_or(end, |due| due.min(end)).checked_duration_since(now).filter(|left| !left.is_zero())
    }

    /// An outside event explains the next change, and an edit may have mended a failure or ended a fight.
    pub fn begin(&mut self, trigger: &Trigger) {
        self.changed_object = None;
        match trigger {
            Trigger::Created | Trigger::Edited(_) | Trigger::Deleted => *self = History::default(),
            Trigger::Object(object) => (self.streak, self.changed_object) = (Streak::default(), Some(object.clone())),
            _ => {}
        }
    }

    pub fn failed(&mut self, jitter: f64, now: Instant) -> Next {
        (self.failures, self.streak) = (self.failures.saturating_add(1), Streak::default());
        self.schedule(Next::Retry(back_off(self.failures, jitter)), now)
    }

    pub fn succeeded(&mut self, run: &Success<'_>, policy: Policy, now: Instant) -> (Outcome, Next) {
        self.failures = 0;
        self.count_repairs(run, now);
        let outcome = self.judge(run, policy, now);
        let may_follow_up = policy.requeue_on_change.unwrap_or(run.caveats.unrepeatable().is_none());
        let next = match (run.report.requeue_after, &outcome) {
            // An unfinished finalizer must run again, but not without pause.
            (Some(Duration::ZERO), _) if policy.finalizing => Next::Requested(Duration::from_secs(5)),
            (Some(Duration::ZERO), _) => Next::Rest(None),
            (Some(delay), _) => Next::Requested(delay),
            _ if policy.finalizing => Next::Rest(None),
            (_, Outcome::Changed(_)) if may_follow_up => {
                Next::Settle(FOLLOW_UP_STEP * self.streak.runs.saturating_sub(MAX_RUNS_OF_ONE_TASK))
            }
            // Should the other side give up, only another run could say so.
            (_, Outcome::Contested(_)) if may_follow_up && policy.period.is_none_or(|period| period > FIGHT_WINDOW) => {
                Next::Settle(FIGHT_WINDOW)
            }
            _ => Next::Rest(policy.period),
        };
        (outcome, self.schedule(next, now))
    }

    fn schedule(&mut self, next: Next, now: Instant) -> Next {
        self.next_due = next.timer().and_then(|(delay, _)| now.checked_add(delay));
        next
    }

    fn judge(&mut self, run: &Success<'_>, policy: Policy, now: Instant) -> Outcome {
        let repeated = self.streak.extend(run);
        if let Some(fight) = self.fights(now).max_by_key(|repair| repair.at) {
            return Outcome::Contested(shorten(format!("Somebody else keeps undoing this: {}", fight.description)));
        }
        if let Some(message) = repeated {
            return Outcome::Repeating(shorten(message));
        }
        let effect = run.caveats.unrepeatable().filter(|_| policy.requeue_on_change != Some(true));
        let proxied = || effect.and(run.proxied_change).map(|it| format!("A command {}", run.secrets.mask(it)));
        match (first_change(run).or_else(proxied), effect) {
            (None, _) => Outcome::Unchanged,
            (Some(change), None) => Outcome::Changed(shorten(change)),
            (Some(change), Some(effect)) => {
                Outcome::Unchecked(shorten(format!("{change}. No run has checked that, since this one {effect}")))
            }
        }
    }

    fn count_repairs(&mut self, run: &Success<'_>, now: Instant) {
        self.repairs.retain(|_, repair| now.duration_since(repair.at) < FIGHT_WINDOW);
        let Some(object) = &self.changed_object else { return };
        let mut counted = HashSet::new();
        for task in &run.report.changes {
            let Some(change) = task.change.as_ref().filter(|change| change.object == *object) else { continue };
            // Two roles that each write the time never make the same change twice.
            let any_value = if run.caveats.volatile_reads() > 0 { REPAIRS_IN_A_FIGHT } else { ANSWERS_IN_A_FIGHT };
            for (values, limit) in [(Some(change.values), REPAIRS_IN_A_FIGHT), (None, any_value)] {
                let id = digest((object, change.verb, &change.fields, values));
                let count = self.repairs.get(&id).map_or(0, |repair| repair.count) + u32::from(counted.insert(id));
                let description = describe_change(task, run.secrets);
                self.repairs.insert(id, Repair { object: object.clone(), description, count, limit, at: now });
            }
        }
    }

    fn fights(&self, now: Instant) -> impl Iterator<Item = &Repair> {
        self.repairs.values().filter(move |it| it.count >= it.limit && now.duration_since(it.at) < FIGHT_WINDOW)
    }
}

/// Having pruned is a change too, but no task's.
fn first_change(run: &Success<'_>) -> Option<String> {
    let pruned = || run.pruned.first().map(|object| run.secrets.mask(&format!("Pruned {object}")).into_owned());
    run.report.changes.first().map(|change| describe_change(change, run.secrets)).or_else(pruned)
}

impl Streak {
    /// Counts `run` in. If the role is in a loop, says what keeps happening.
    fn extend(&mut self, run: &Success<'_>) -> Option<String> {
        let changes = &run.report.changes;
        if changes.is_empty() && run.pruned.is_empty() {
            *self = Streak::default();
            return None;
        }
        let lengthened = |id| {
            let runs = self.tasks.get(&id).map_or(1, |runs| runs.saturating_add(1));
            (id, runs)
        };
        self.tasks = changes.iter().map(task_id).map(lengthened).collect();
        self.runs = self.runs.saturating_add(1);
        // A `changed_when` alone shows no state, and a random or timed one is new without being progress.
        let writes: Option<Vec<_>> =
            changes.iter().map(|it| it.change.as_ref().map(|it| (&it.object, it.verb, it.values))).collect();
        let state = writes.filter(|_| run.caveats.volatile_reads() == 0).map(|writes| digest((writes, run.pruned)));
        if self.runs < MAX_RUNS_WITH_PROGRESS && state.is_some_and(|state| self.states.insert(state)) {
            return None;
        }
        match changes.iter().find(|change| self.tasks[&task_id(change)] >= MAX_RUNS_OF_ONE_TASK) {
            Some(change) => Some(format!("On every run: {}", describe_change(change, run.secrets))),
            None if self.runs >= MAX_RUNS_OF_ANY_TASK => {
                Some(format!("Each of {} runs in a row changed something. The last: {}", self.runs, first_change(run)?))
            }
            None => None,
        }
    }
}

#[cfg(test)]
mod tests;
