//! What a finished run means for its resource: a report, boiled down and masked.

use jiff::Timestamp;

use crate::executor::{Recap, Report, TaskChange, TaskFailure, TaskName};
use crate::secrets::Secrets;

/// Far below what the API server allows, since status is copied to every watcher.
const LONGEST_MESSAGE: usize = 2048;

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub generation: i64,
    pub outcome: Outcome,
    /// It was a finalizer's run.
    pub finalizing: bool,
    /// `None` if no run could start.
    pub recap: Option<Recap>,
    pub completion: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Unchanged,
    Changed(String),
    /// It changed something, and is not followed up since that might repeat an effect.
    Unchecked(String),
    /// Somebody else keeps undoing a change.
    Contested(String),
    /// It made the same change as the runs before it.
    Repeating(String),
    Failed(String),
    /// Trying again cannot help until somebody mends the role or the resource.
    CannotRun(String),
}

impl Outcome {
    /// `None` if the run succeeded.
    pub fn of_failure(report: &Report, secrets: &Secrets) -> Option<Outcome> {
        let messages: Vec<String> = report.failures.iter().map(|failure| describe_failure(failure, secrets)).collect();
        let hopeless = report.failures.iter().any(|failure| failure.does_not_load);
        let outcome = if hopeless { Outcome::CannotRun } else { Outcome::Failed };
        (!messages.is_empty()).then(|| outcome(shorten(messages.join("\n"))))
    }

    pub fn error(&self) -> Option<&str> {
        if let Outcome::Failed(message) | Outcome::CannotRun(message) = self { Some(message) } else { None }
    }
}

pub fn describe_task(task: &TaskName, secrets: &Secrets) -> String {
    format!("\"{}\" ({})", task.masked(secrets), task.place)
}

fn describe_failure(TaskFailure { task, error, .. }: &TaskFailure, secrets: &Secrets) -> String {
    let elsewhere = error.place.as_ref().map(ToString::to_string).filter(|place| *place != task.place.to_string());
    let at = elsewhere.map(|place| format!(" at {place}")).unwrap_or_default();
    let help = error.help.as_ref().map(|help| format!(" ({})", secrets.mask(help))).unwrap_or_default();
    format!("Task {} failed{at}: {}{help}", describe_task(task, secrets), secrets.mask(&error.message))
}

pub fn describe_change(TaskChange { task, change }: &TaskChange, secrets: &Secrets) -> String {
    let what = change.as_ref().map_or_else(|| "reported a change".to_owned(), |change| describe_write(change, secrets));
    format!("Task {} {what}", describe_task(task, secrets))
}

/// "updated Secret shop/tls: data.tls.key".
pub fn describe_write(change: &crate::modules::Change, secrets: &Secrets) -> String {
    let colon = if change.fields.is_empty() { "" } else { ": " };
    secrets.mask(&format!("{} {}{colon}{}", change.verb, change.object, change.fields.join(", "))).into_owned()
}

/// Mask first: half of a secret is no longer recognised.
pub fn shorten(message: String) -> String {
    truncate(message, LONGEST_MESSAGE)
}

pub fn truncate(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes - "...".len()));
        text.push_str("...");
    }
    text
}
