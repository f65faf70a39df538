//! The JSON that `/explain` serves and `understudy explain` reads. All of its text is masked.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub api_version: String,
    pub kind: String,
    /// Empty if it is cluster-scoped.
    pub namespace: String,
    pub name: String,
    pub generation: i64,
    pub readiness: Readiness,
    /// Oldest first. The last may be under way.
    pub runs: Vec<Run>,
    /// What the role no longer declares, and `prune` keeps since it is data or is protected.
    #[serde(default)]
    pub kept: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Readiness {
    /// `None` if nothing says.
    pub ready: Option<bool>,
    pub reason: String,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub trigger: String,
    pub generation: i64,
    pub finalizer: bool,
    /// RFC 3339.
    pub started: String,
    pub duration_ms: f64,
    /// `running`, `unchanged`, `changed`, `contested`, `not-idempotent` or `failed`.
    pub outcome: String,
    pub error: Option<String>,
    pub next: Option<String>,
    /// How many came before the first of `tasks`.
    pub omitted_tasks: usize,
    pub tasks: Vec<Task>,
    /// What was deleted after it.
    #[serde(default)]
    pub pruned: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub name: String,
    pub role: Option<String>,
    pub place: String,
    pub action: String,
    pub status: String,
    pub duration_ms: f64,
    pub changes: Vec<String>,
    pub error: Option<String>,
}
