//! Why a resource runs, and when it runs next. `history` decides that, and `queue` carries it out.

use std::fmt;
use std::time::Duration;

use super::period;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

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
    /// A follow-up run, to see a change settle.
    Settle(Duration),
    Requested(Duration),
    /// Until an event, or the period if there is one.
    Rest(Option<Duration>),
}

impl Next {
    /// The delay before the next run, and its trigger.
    pub fn timer(self) -> Option<(Duration, Trigger)> {
        match self {
            Next::Retry(delay) => Some((delay, Trigger::Retry)),
            Next::Settle(delay) => Some((delay, Trigger::Settle)),
            Next::Requested(delay) => Some((delay, Trigger::Requested)),
            Next::Rest(period) => period.map(|period| (period, Trigger::Period)),
        }
    }
}

impl fmt::Display for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Next::Retry(delay) => write!(f, "retry in {}", period::show(*delay)),
            Next::Settle(_) => f.write_str("run again to see the change settle"),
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
