//! One line of the operator's JSON log, as `docs/operator.md` describes it.

use std::time::Duration;

use serde::Deserialize;

use crate::value::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Empty for a line that is no JSON, such as an error at start-up. `msg` is then the line.
    pub level: String,
    logger: String,
    pub msg: String,
    pub gvk: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub trigger: String,
    pub task: String,
    pub place: String,
    pub status: String,
    pub changes: Vec<String>,
    pub diffs: Vec<Value>,
    pub message: String,
    pub outcome: String,
    pub next: String,
    pub resting: bool,
    pub ok: u64,
    pub changed: u64,
    duration_ms: f64,
    pub cause: String,
    pub change: String,
    pub object: String,
    pub error: String,
    pub conditions: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Happening {
    RunStarted,
    TaskFinished,
    /// Without a `RunStarted` before it if the run could not start.
    RunFinished,
    ConditionsChanged,
    WatchStarted,
    WatchWaiting,
    AdmissionRegistered,
    LoadFailed,
    Pruned,
    Kept,
    Other,
}

impl Record {
    pub fn parse(line: String) -> Record {
        serde_json::from_str(&line).unwrap_or_else(|_| Record { msg: line, ..Record::default() })
    }

    pub fn happening(&self) -> Happening {
        match (self.logger.as_str(), self.msg.as_str()) {
            ("reconciler", "Run started") => Happening::RunStarted,
            ("task", "Task finished") => Happening::TaskFinished,
            ("reconciler", "Run finished") => Happening::RunFinished,
            ("status", "Conditions changed") => Happening::ConditionsChanged,
            ("watches", "Watch started") => Happening::WatchStarted,
            (_, "Admission is registered") => Happening::AdmissionRegistered,
            ("watches", "Watch is waiting") => Happening::WatchWaiting,
            ("watches", "A role does not load") => Happening::LoadFailed,
            ("reconciler", "Pruned an object") => Happening::Pruned,
            ("reconciler", "Kept an object") => Happening::Kept,
            _ => Happening::Other,
        }
    }

    /// "WebApp default/hello", as an `ObjectRef` prints.
    pub fn subject(&self) -> String {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        format!("{} {}{separator}{}", self.kind, self.namespace, self.name)
    }

    pub fn api_version(&self) -> &str {
        self.gvk.split(',').next().unwrap_or_default().trim_start_matches('/')
    }

    /// Records about a watch have no `kind`.
    pub fn gvk_kind(&self) -> &str {
        self.gvk.rsplit('=').next().unwrap_or_default()
    }

    pub fn duration(&self) -> Duration {
        Duration::try_from_secs_f64(self.duration_ms / 1000.0).unwrap_or_default()
    }

    pub fn has_failed(&self) -> bool {
        self.outcome == "failed"
    }

    /// Whether this run changed something, so that another follows at once.
    pub fn is_unsettled(&self) -> bool {
        self.next == "run again to see the change settle"
    }
}
