//! One log record for each task of a run.
//!
//! A task may print a value that only a later task puts into a Secret. So a record with output is held back, with all
//! after it, until the run ends or it has waited for [`HOLD`], and is masked only then.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::trail::{Trail, status_word};
use super::verdict::{describe_task, describe_write};
use crate::diagnostic::Diagnostic;
use crate::executor::{Event, Observer, Status, TaskName, TaskReport};
use crate::modules::Change;
use crate::secrets::Secrets;
use crate::value::{Map, Text, Value};

const HOLD: Duration = Duration::from_secs(5);

/// Later is more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Nothing,
    /// Every task that was not skipped, with its error or `debug` output.
    Tasks,
    /// Every task, with its whole result.
    Everything,
}

pub struct TaskLog {
    detail: Detail,
    secrets: Arc<Secrets>,
    trail: Option<Arc<Trail>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    held: VecDeque<Record>,
    last_task: Option<TaskName>,
    has_changes: bool,
}

struct Record {
    at: Instant,
    task: TaskName,
    action: Text,
    status: Status,
    duration: Duration,
    changes: Vec<Change>,
    error: Option<Diagnostic>,
    /// What `debug` shows, for each item of a loop.
    shown: Vec<Map>,
    result: Option<Map>,
    /// There are none without `--diff`.
    diffs: Vec<Value>,
}

impl Observer for TaskLog {
    fn event(&self, event: Event<'_>) {
        let Event::Task(report) = event else { return };
        self.trail.iter().for_each(|trail| trail.note(report));
        let mut state = self.state.lock();
        state.last_task = Some(report.task.clone());
        state.has_changes |= !report.changes.is_empty();
        if self.detail >= if report.status == Status::Skipped { Detail::Everything } else { Detail::Tasks } {
            state.held.push_back(Record::of(report, self.detail));
            drop(state);
            self.flush_due();
        }
    }
}

impl TaskLog {
    pub fn new(detail: Detail, secrets: Arc<Secrets>, trail: Option<Arc<Trail>>) -> TaskLog {
        TaskLog { detail, secrets, trail, state: Mutex::default() }
    }

    pub fn flush_due(&self) {
        self.flush_while(|record| !record.has_output() || record.at.elapsed() >= HOLD);
    }

    pub fn flush(&self) {
        self.flush_while(|_| true);
    }

    fn flush_while(&self, is_due: impl Fn(&Record) -> bool) {
        let mut state = self.state.lock();
        while let Some(record) = state.held.pop_front_if(|record| is_due(record)) {
            record.write(&self.secrets);
        }
    }

    /// Whether a record is being held back, to be masked.
    pub fn has_output(&self) -> bool {
        !self.state.lock().held.is_empty()
    }

    pub fn has_changes(&self) -> bool {
        self.state.lock().has_changes
    }

    /// How far the run has come, for the message of one that is cut short.
    pub fn progress(&self) -> String {
        match &self.state.lock().last_task {
            Some(task) => format!("after task {}", describe_task(task, &self.secrets)),
            None => "in its first task".to_owned(),
        }
    }
}

impl Record {
    fn of(report: &TaskReport, detail: Detail) -> Record {
        let items =
            report.items.iter().filter(|(_, status, _)| *status != Status::Skipped).map(|(_, _, result)| result);
        let results = items.chain(report.items.is_empty().then_some(&report.result));
        Record {
            at: Instant::now(),
            task: report.task.clone(),
            action: report.action.clone(),
            status: report.status,
            duration: report.duration,
            changes: report.changes.clone(),
            error: report.error.clone(),
            shown: results.filter(|_| report.shows_result && report.status != Status::Skipped).cloned().collect(),
            result: (detail == Detail::Everything).then(|| report.result.clone()),
            diffs: if report.status == Status::Changed { diffs_of(report) } else { Vec::new() },
        }
    }

    fn has_output(&self) -> bool {
        self.error.is_some() || !self.shown.is_empty() || self.result.is_some() || !self.diffs.is_empty()
    }

    fn message(&self, secrets: &Secrets) -> Option<String> {
        if let Some(error) = &self.error {
            return Some(secrets.mask(&error.to_string()).into_owned());
        }
        let show = |result: &Map| match masked(result.get("msg").unwrap_or(&result.clone().into()), secrets) {
            Value::Str(text) => text.to_string(),
            other => other.to_compact_json(),
        };
        (!self.shown.is_empty()).then(|| self.shown.iter().map(show).collect::<Vec<_>>().join("\n"))
    }

    fn write(self, secrets: &Secrets) {
        let changes: Value = self.changes.iter().map(|change| describe_write(change, secrets)).collect();
        let diffs: Value = self.diffs.iter().map(|diff| masked(diff, secrets)).collect();
        macro_rules! record {
            ($level:ident) => {
                tracing::$level!(
                    target: "understudy::task",
                    task = &*self.task.masked(secrets),
                    role = self.task.role.as_deref(),
                    place = %self.task.place,
                    action = self.action.as_str(),
                    status = status_word(self.status),
                    duration_ms = milliseconds(self.duration),
                    changes.json = changes.is_truthy().then(|| changes.to_compact_json()),
                    diffs.json = diffs.is_truthy().then(|| diffs.to_compact_json()),
                    message = self.message(secrets),
                    result.json = self.result.clone().map(|result| masked(&result.into(), secrets).to_compact_json()),
                    "Task finished"
                )
            };
        }
        if self.status == Status::Failed { record!(error) } else { record!(info) }
    }
}

/// Those of the task, of each item of its loop, and of each object of a `k8s` task that has several.
fn diffs_of(report: &TaskReport) -> Vec<Value> {
    let results = std::iter::once(&report.result).chain(report.items.iter().map(|(_, _, result)| result));
    let given = results.flat_map(|result| {
        std::iter::once(&result["diff"]).chain(result["result"]["results"].items().map(|object| &object["diff"]))
    });
    let each = given.flat_map(|diff| diff.items().chain([diff]));
    each.filter(|diff| diff.as_map().is_some_and(|diff| !diff.is_empty())).cloned().collect()
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

/// Masks each string by itself, so that the result is still JSON. A Secret's data is hidden however short it is.
fn masked(value: &Value, secrets: &Secrets) -> Value {
    match value {
        Value::Null | Value::Bool(_) => value.clone(),
        Value::Str(text) => secrets.mask(text).as_ref().into(),
        Value::List(items) | Value::Tuple(items) => items.iter().map(|item| masked(item, secrets)).collect(),
        Value::Map(pairs) => {
            let hidden = |data: &Map| data.keys().map(|key| (key, crate::secrets::MASK)).collect::<Map>().into();
            let mask_pair = |(key, item): (&Value, &Value)| match item.as_map() {
                Some(data) if pairs["kind"] == "Secret" && (*key == "data" || *key == "stringData") => {
                    (key.clone(), hidden(data))
                }
                _ => (masked(key, secrets), masked(item, secrets)),
            };
            pairs.iter().map(mask_pair).collect::<Map>().into()
        }
        other => match secrets.mask(&other.to_compact_json()) {
            std::borrow::Cow::Borrowed(_) => other.clone(),
            std::borrow::Cow::Owned(hidden) => hidden.into(),
        },
    }
}
