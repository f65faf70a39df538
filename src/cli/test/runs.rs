//! What the operator's log says of the runs of a case's resource.

use std::time::{Duration, Instant};

use super::report::Finding;
use crate::cli::workbench::screen::{YELLOW, row};
use crate::cli::workbench::{Happening, Record};
use crate::diagnostic::Place;

pub struct Runs {
    /// The resource, as [`Record::subject`] names it.
    subject: String,
    kind: String,
    pub is_watched: bool,
    pub has_admission: bool,
    /// Whether this process of the operator has got as far as its watches. Until then, silence says nothing.
    has_started: bool,
    /// How many have started, or failed to.
    pub begun: usize,
    /// The tasks so far that changed something, while a run is in progress.
    current: Option<Run>,
    pub last: Option<Run>,
    /// When the operator last did something other than repeat itself.
    last_news: Instant,
}

#[derive(Default)]
pub struct Run {
    changed_tasks: Vec<Record>,
    pub end: Record,
}

impl Runs {
    pub fn new(subject: String, kind: String) -> Runs {
        let last_news = Instant::now();
        Runs {
            subject,
            kind,
            is_watched: false,
            has_admission: false,
            has_started: false,
            begun: 0,
            current: None,
            last: None,
            last_news,
        }
    }

    pub fn hear(&mut self, record: Record) {
        match record.happening() {
            _ if record.name.is_empty() => {
                self.is_watched |= record.happening() == Happening::WatchStarted && record.gvk_kind() == self.kind;
                self.has_started |= matches!(record.happening(), Happening::WatchStarted | Happening::WatchWaiting);
                self.has_admission |= record.happening() == Happening::AdmissionRegistered;
                self.last_news = Instant::now();
            }
            _ if record.subject() != self.subject => {
                // The resource may be waiting for this other one.
                self.last_news = if record.changes.is_empty() { self.last_news } else { Instant::now() };
            }
            Happening::RunStarted => (self.begun, self.current) = (self.begun + 1, Some(Run::default())),
            // A write under `changed_when: false` is "ok", and no change to the operator.
            Happening::TaskFinished
                if record.status == "changed" || (record.status != "ok" && !record.changes.is_empty()) =>
            {
                self.current.get_or_insert_default().changed_tasks.push(record);
            }
            Happening::RunFinished => {
                self.begun += usize::from(self.current.is_none());
                let run = Run { end: record, ..self.current.take().unwrap_or_default() };
                if self.last.as_ref().is_none_or(|last| !run.end.has_failed() || last.end.error != run.end.error) {
                    self.last_news = Instant::now();
                }
                self.last = Some(run);
            }
            _ => {}
        }
    }

    /// The operator was stopped, perhaps in the middle of a run.
    pub fn restart(&mut self) {
        (self.current, self.last, self.has_started, self.last_news) = (None, None, false, Instant::now());
    }

    pub fn is_running(&self) -> bool {
        self.current.is_some()
    }

    pub fn is_silent_for(&self, long: Duration) -> bool {
        self.has_started && self.last_news.elapsed() > long && !self.is_busy()
    }

    /// Whether a run is in progress, or another is due for a reason other than failure.
    pub fn is_busy(&self) -> bool {
        self.is_running() || self.last.as_ref().is_some_and(|last| !last.end.resting && !last.end.has_failed())
    }
}

impl Run {
    /// What the run changed, by the operator's own measure: a write that altered an object, or a `changed_when`.
    pub fn changes(&self, place: &Place) -> Option<Finding> {
        let has_writes = self.changed_tasks.iter().any(|task| !task.changes.is_empty());
        let culprits = self.changed_tasks.iter().filter(|task| !has_writes || !task.changes.is_empty());
        let tell =
            |task: &Record| [row(YELLOW, "changed", &format!("{} ({})", task.task, task.place)), task.changes_made()];
        (has_writes || self.end.is_unsettled()).then(|| Finding {
            detail: culprits.flat_map(tell).collect(),
            ..Finding::at(place, "a second run changed something")
        })
    }
}
