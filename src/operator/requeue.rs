//! Why a resource runs, and when it runs next. Pure decisions; `queue` carries them out.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::period;
use crate::executor::{Report, TaskChange};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// A task that changes something in this many runs in a row will never stop.
const REPEATS_OF_ONE_TASK: u32 = 3;
/// Tasks that take turns at undoing each other never repeat, so runs in a row are bounded too.
const REPEATS_OF_ANY_TASK: u32 = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Trigger {
    Created,
    /// What was edited: "spec", "annotations", "labels" or "object".
    Edited(&'static str),
    Deleted,
    /// Somebody else changed or deleted this object, which the role made or read.
    Object(String),
    /// It was there when its watch began. `unobserved` if it was created or edited since its last run.
    StartUp {
        unobserved: bool,
    },
    Settle,
    Retry,
    Requested,
    Period,
}

/// Earlier goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// A follow-up is cheap, as a rule, and going at once saves its resource a write of the status in between.
    FollowUp,
    Event,
    Unfinished,
    Routine,
}

impl Trigger {
    pub fn priority(&self) -> Priority {
        match self {
            Trigger::Settle => Priority::FollowUp,
            Trigger::Created | Trigger::Edited(_) | Trigger::Deleted | Trigger::Object(_) => Priority::Event,
            Trigger::StartUp { unobserved: true } => Priority::Unfinished,
            Trigger::StartUp { .. } | Trigger::Retry | Trigger::Requested | Trigger::Period => Priority::Routine,
        }
    }

    /// The trigger of one run that answers both: the resource's own event, else an object's, else the more urgent.
    pub fn merge(self, later: Trigger) -> Trigger {
        std::cmp::min_by_key(self, later, |trigger| {
            (trigger.priority() != Priority::Event, matches!(trigger, Trigger::Object(_)), trigger.priority())
        })
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Trigger::Created => f.write_str("created"),
            Trigger::Edited(part) => write!(f, "{part} edited"),
            Trigger::Deleted => f.write_str("deleted"),
            Trigger::Object(name) => write!(f, "{name} changed"),
            Trigger::StartUp { .. } => f.write_str("start-up"),
            Trigger::Settle => f.write_str("the last run changed something"),
            Trigger::Retry => f.write_str("retry"),
            Trigger::Requested => f.write_str("requeue_after"),
            Trigger::Period => f.write_str("reconcile period"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Retry(Duration),
    Settle,
    Requested(Duration),
    /// Until an event, or the period if there is one.
    Rest(Option<Duration>),
}

impl Next {
    /// The delay before the next run, and its trigger.
    pub fn timer(self) -> Option<(Duration, Trigger)> {
        match self {
            Next::Retry(delay) => Some((delay, Trigger::Retry)),
            Next::Settle => Some((Duration::ZERO, Trigger::Settle)),
            Next::Requested(delay) => Some((delay, Trigger::Requested)),
            Next::Rest(period) => period.map(|period| (period, Trigger::Period)),
        }
    }
}

impl fmt::Display for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Next::Retry(delay) => write!(f, "retry in {}", period::show(*delay)),
            Next::Settle => f.write_str("run again to see the change settle"),
            Next::Requested(delay) => write!(f, "run again in {}, as the role asked", period::show(*delay)),
            Next::Rest(Some(period)) => write!(f, "rest until an event, or for {}", period::show(*period)),
            Next::Rest(None) => f.write_str("rest until an event"),
        }
    }
}

/// The delay after `failures` in a row. `jitter`, from 0 to 1, takes off up to a fifth.
pub fn back_off(failures: u32, jitter: f64) -> Duration {
    let doubled = FIRST_RETRY.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
    doubled.min(LONGEST_RETRY).mul_f64(1.0 - jitter / 5.0)
}

#[derive(Clone, Copy)]
pub struct Policy {
    pub period: Option<Duration>,
    pub requeue_on_change: bool,
    pub finalizing: bool,
}

pub struct Decision<'a> {
    pub next: Next,
    /// The change that keeps coming back, if the role is in a loop.
    pub repeating: Option<&'a TaskChange>,
}

/// What a resource's runs since the last outside event have done.
#[derive(Default)]
pub struct History {
    failures: u32,
    changing_runs: u32,
    /// For each task that changed something in the last run, in how many runs in a row it has.
    streaks: HashMap<TaskId, u32>,
}

type TaskId = (PathBuf, u32, u32);

fn task_id(change: &TaskChange) -> TaskId {
    let place = &change.task.place;
    (place.source.path.clone(), place.line, place.column)
}

impl History {
    /// An outside event explains the next change, and an edit may have mended a failure.
    pub fn begin(&mut self, trigger: &Trigger) {
        match trigger {
            Trigger::Created | Trigger::Edited(_) | Trigger::Deleted => *self = History::default(),
            Trigger::Object(_) => *self = History { failures: self.failures, ..History::default() },
            _ => {}
        }
    }

    pub fn failed(&mut self, jitter: f64) -> Next {
        *self = History { failures: self.failures.saturating_add(1), ..History::default() };
        Next::Retry(back_off(self.failures, jitter))
    }

    /// Having `pruned` is a change too, but no task's.
    pub fn succeeded<'a>(&mut self, report: &'a Report, pruned: bool, policy: Policy) -> Decision<'a> {
        let (repeating, changed) = (self.count_changes(&report.changes), pruned || !report.changes.is_empty());
        let next = match report.requeue_after {
            // An unfinished finalizer must run again, but not without pause.
            Some(Duration::ZERO) if policy.finalizing => Next::Requested(Duration::from_secs(5)),
            Some(Duration::ZERO) => Next::Rest(None),
            Some(delay) => Next::Requested(delay),
            None if policy.finalizing => Next::Rest(None),
            None if policy.requeue_on_change && changed && repeating.is_none() => Next::Settle,
            None => Next::Rest(policy.period),
        };
        Decision { next, repeating }
    }

    fn count_changes<'a>(&mut self, changes: &'a [TaskChange]) -> Option<&'a TaskChange> {
        let lengthened = |id| {
            let streak = self.streaks.get(&id).map_or(1, |streak| streak.saturating_add(1));
            (id, streak)
        };
        *self = History {
            failures: 0,
            changing_runs: if changes.is_empty() { 0 } else { self.changing_runs.saturating_add(1) },
            streaks: changes.iter().map(task_id).map(lengthened).collect(),
        };
        let repeating = changes.iter().find(|change| self.streaks[&task_id(change)] >= REPEATS_OF_ONE_TASK);
        repeating.or(changes.first().filter(|_| self.changing_runs >= REPEATS_OF_ANY_TASK))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::{Place, Source};
    use crate::executor::TaskName;

    const PERIOD: Option<Duration> = Some(Duration::from_secs(60));
    const POLICY: Policy = Policy { period: PERIOD, requeue_on_change: true, finalizing: false };

    fn changed_at(line: u32) -> Report {
        let place = Place { source: Source::new("main.yml", ""), line, column: 1 };
        let task = TaskName { name: "task".into(), role: None, place };
        Report { changes: vec![TaskChange { task, change: None }], ..Report::default() }
    }

    fn runs_until_rest(history: &mut History, line_of_run: impl Fn(u32) -> u32) -> u32 {
        (1..100)
            .find(|run| history.succeeded(&changed_at(line_of_run(*run)), false, POLICY).next != Next::Settle)
            .unwrap()
    }

    #[test]
    fn a_repeating_task_is_damped_until_an_outside_event() {
        let mut history = History::default();
        assert_eq!(runs_until_rest(&mut history, |_| 1), 3);
        history.begin(&Trigger::Period);
        assert_eq!(runs_until_rest(&mut history, |_| 1), 1);
        history.begin(&Trigger::Edited("spec"));
        assert_eq!(runs_until_rest(&mut history, |_| 1), 3);
    }

    #[test]
    fn tasks_that_take_turns_are_damped_too() {
        assert_eq!(runs_until_rest(&mut History::default(), |run| run % 2), 10);
    }

    #[test]
    fn retries_double_to_five_minutes_and_an_edit_resets_them() {
        let mut history = History::default();
        let delays: Vec<Next> = (0..100).map(|_| history.failed(0.0)).collect();
        assert_eq!(delays[..2], [Next::Retry(FIRST_RETRY), Next::Retry(FIRST_RETRY * 2)]);
        assert_eq!(delays[99], Next::Retry(LONGEST_RETRY));
        history.begin(&Trigger::Edited("spec"));
        assert_eq!(history.failed(1.0), Next::Retry(Duration::from_millis(200)));
    }

    #[test]
    fn a_request_outranks_a_change_and_the_period() {
        let delay = Duration::from_secs(600);
        let report = Report { requeue_after: Some(delay), ..changed_at(1) };
        assert_eq!(History::default().succeeded(&report, false, POLICY).next, Next::Requested(delay));
    }

    #[test]
    fn a_change_is_not_checked_when_the_watch_says_so() {
        let policy = Policy { requeue_on_change: false, ..POLICY };
        assert_eq!(History::default().succeeded(&changed_at(1), false, policy).next, Next::Rest(PERIOD));
    }
}
