//! The operator's log, retold for a person.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anstyle::Style;

use super::screen::{BOLD, CYAN, DIM, GREEN, RED, YELLOW, detail, duration, row};
use super::{Happening, Record, diff};
use crate::cluster::LAST_APPLIED;
use crate::value::Value;

/// The reasons of conditions that only repeat how a run is going, or their own status.
const RUN_REASONS: [&str; 9] = [
    "SucceededAndHealthy",
    "Running",
    "RunInProgress",
    "Successful",
    "Failed",
    "RunFailed",
    "CannotRun",
    "RunMadeChanges",
    "NothingChanged",
];
/// What changes with every write, and says nothing about it.
const BOOKKEEPING: [&str; 3] = ["generation", "resourceVersion", "managedFields"];

/// Remembers what has been told, so that only news is added.
pub struct View {
    watches_file: PathBuf,
    /// The resource that the last lines were about.
    heading: String,
    resources: HashMap<String, Shown>,
    /// Several watches may share a role that does not load.
    load_errors: HashSet<String>,
}

#[derive(Default)]
struct Shown {
    tasks: HashSet<String>,
    /// Those that the operator keeps, and those that the role does.
    conditions: Vec<Value>,
    roles_conditions: Vec<Value>,
    /// The error of the last run, if it failed.
    error: String,
    /// The lines of a retry, kept back until it is known whether it fails as the last did.
    retry: Option<String>,
    has_failed_task: bool,
}

impl View {
    pub fn new(watches_file: &Path) -> View {
        let watches_file = watches_file.to_owned();
        View { watches_file, heading: String::new(), resources: HashMap::new(), load_errors: HashSet::new() }
    }

    /// The lines that `record` adds, which may be none.
    pub fn retell(&mut self, record: &Record) -> String {
        let tell = match record.happening() {
            Happening::RunStarted => Shown::run_started,
            Happening::TaskFinished => Shown::task_finished,
            Happening::RunFinished => Shown::run_finished,
            Happening::ConditionsChanged => Shown::conditions_changed,
            Happening::Pruned => |_: &mut Shown, record: &Record| row(YELLOW, "pruned", &record.object),
            Happening::Kept => |_: &mut Shown, record: &Record| {
                row(
                    CYAN,
                    "kept",
                    &format!(
                        "{} {DIM}no longer declared; `prune: true` on its task would delete it{DIM:#}",
                        record.object
                    ),
                )
            },
            Happening::LoadFailed => return self.load_failed(&record.error),
            Happening::WatchWaiting => return row(YELLOW, "waiting", &format!("{}: {}", record.gvk, record.cause)),
            _ => return other(record),
        };
        self.about(record, |shown| tell(shown, record))
    }

    /// The log has no word of the conditions that a role sets. `status` is the resource's after the run of `record`.
    pub fn roles_conditions(&mut self, record: &Record, status: &Value) -> String {
        self.about(record, |shown| {
            let own = status["conditions"].items().filter(|it| !crate::operator::is_own_condition(it));
            let before = std::mem::replace(&mut shown.roles_conditions, own.cloned().collect());
            condition_news(&before, &shown.roles_conditions)
        })
    }

    /// Something else has been printed, so the next lines need their heading again.
    pub fn interrupt(&mut self) {
        self.heading.clear();
    }

    /// A new operator starts, whose errors are news even if they are the old ones.
    pub fn restart(&mut self) {
        self.interrupt();
        self.load_errors.clear();
        self.resources.values_mut().for_each(|shown| (shown.error, shown.retry) = Default::default());
    }

    /// Puts a heading above the lines if they are about another resource than the last.
    fn about(&mut self, record: &Record, tell: impl FnOnce(&mut Shown) -> String) -> String {
        let subject = record.subject();
        let shown = self.resources.entry(subject.clone()).or_default();
        let lines = tell(shown);
        if let Some(held) = &mut shown.retry {
            held.push_str(&lines);
            return String::new();
        }
        if lines.is_empty() || self.heading == subject {
            return lines;
        }
        self.heading = subject;
        format!("\n{BOLD}{}{BOLD:#}\n{lines}", self.heading)
    }

    /// The log has the error in one line. `check` finds it again, with its source.
    fn load_failed(&mut self, error: &str) -> String {
        if !self.load_errors.insert(error.to_owned()) {
            return String::new();
        }
        self.interrupt();
        let project = std::env::current_dir().unwrap_or_default();
        let findings = tokio::task::block_in_place(|| crate::check::project(&project, &self.watches_file));
        match findings.sorted().into_iter().find(|finding| finding.diagnostic.to_string() == error) {
            Some(finding) => format!("{}\n", finding.diagnostic.render()),
            None => row(RED.bold(), "error", error),
        }
    }
}

impl Shown {
    fn run_started(&mut self, record: &Record) -> String {
        self.has_failed_task = false;
        self.retry = (record.trigger == "retry" && !self.error.is_empty()).then(String::new);
        row(BOLD, "run", &record.trigger)
    }

    /// A task that had nothing to do is shown the first time only.
    fn task_finished(&mut self, record: &Record) -> String {
        // Not by its line, which moves as the file is edited.
        let file = record.place.rsplit_once(':').map_or("", |(file, _)| file);
        let is_new = self.tasks.insert(format!("{file}:{}", record.task));
        let has_failed = record.status == "failed";
        self.has_failed_task |= has_failed;
        let (style, aside) = match record.status.as_str() {
            "ok" if !is_new && record.message.is_empty() => return String::new(),
            "ok" => (GREEN, duration(record.duration())),
            "changed" => (YELLOW, duration(record.duration())),
            "failed" => (RED.bold(), record.place.clone()),
            _ => (CYAN, record.place.clone()),
        };
        // A retry that gets somewhere is no repeat.
        let mut lines = self.retry.take_if(|_| !record.changes.is_empty()).unwrap_or_default();
        lines.push_str(&row(style, &record.status, &format!("{} {DIM}{aside}{DIM:#}", record.task)));
        lines.push_str(&record.changes_made());
        lines.push_str(&detail(if has_failed { RED } else { DIM }, &record.message));
        lines
    }

    fn run_finished(&mut self, record: &Record) -> String {
        let held = self.retry.take();
        let has_failed_task = std::mem::take(&mut self.has_failed_task);
        let is_repeat = std::mem::replace(&mut self.error, record.error.clone()) == record.error && record.has_failed();
        let next = format!("{DIM}next: {}{DIM:#}", record.next);
        if is_repeat && record.trigger == "retry" && (held.is_some() || !has_failed_task) {
            return row(RED, "failed", &format!("again, in the same way {next}"));
        }
        let style = if record.has_failed() { RED.bold() } else { GREEN.bold() };
        let counts = format!("{} ok, {} changed in {}", record.ok, record.changed, duration(record.duration()));
        let cause = detail(RED, if has_failed_task { "" } else { &record.error });
        [held.unwrap_or_default(), row(style, &record.outcome, &format!("{counts} {next}")), cause].concat()
    }

    fn conditions_changed(&mut self, record: &Record) -> String {
        let before = std::mem::replace(&mut self.conditions, record.conditions.clone());
        condition_news(&before, &self.conditions)
    }
}

impl Record {
    /// The objects that a task wrote, and how they and its files differ now.
    pub fn changes_made(&self) -> String {
        let diffs: String = self.diffs.iter().map(task_diff).collect();
        // The diff says more than the list of fields.
        let brief = |change: &str| {
            detail(YELLOW, change.split_once(": ").filter(|_| !diffs.is_empty()).map_or(change, |(object, _)| object))
        };
        self.changes.iter().map(|change| brief(change)).chain([diffs.clone()]).collect()
    }
}

/// One `diff` of a task's result. That of a new object would be the whole object, and is left out.
fn task_diff(diff: &Value) -> String {
    if diff["before"].as_map().is_some_and(|before| before.is_empty()) && !diff["after"]["kind"].is_null() {
        return String::new();
    }
    let [before, after] = ["before", "after"].map(|side| without_bookkeeping(diff[side].clone()));
    diff::render(diff["after_header"].as_str().unwrap_or_default(), &before, &after)
}

fn without_bookkeeping(mut side: Value) -> Value {
    let Some(object) = side.as_map_mut() else { return side };
    object.remove("status");
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_map_mut) {
        BOOKKEEPING.iter().for_each(|field| drop(metadata.remove(field)));
        if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_map_mut) {
            annotations.remove(LAST_APPLIED);
        }
    }
    side
}

/// One row for the conditions that changed, and under it each new message that the run's own rows do not give.
fn condition_news(before: &[Value], now: &[Value]) -> String {
    let is_flipped =
        |new: &&Value| !before.iter().any(|old| old["type"] == new["type"] && old["status"] == new["status"]);
    let mut told: HashSet<String> = before.iter().map(|old| old["message"].to_string()).collect();
    let explained: Vec<&Value> = now
        .iter()
        .filter(|new| !RUN_REASONS.iter().any(|reason| new["reason"] == *reason))
        .filter(|new| new["message"].is_truthy() && told.insert(new["message"].to_string()))
        .collect();
    let in_the_row = |new: &&Value| is_flipped(new) || explained.contains(new);
    let statuses: Vec<String> = now.iter().filter(in_the_row).map(condition_summary).collect();
    let heading = (!statuses.is_empty()).then(|| row(DIM, "conditions", &statuses.join(" ")));
    let messages = explained.iter().map(|new| detail(DIM, &format!("{}: {}", new["type"], new["message"])));
    heading.into_iter().chain(messages).collect()
}

fn condition_summary(condition: &Value) -> String {
    let (kind, status) = (condition["type"].to_string(), condition["status"].to_string());
    let style = match (kind.as_str(), status.as_str()) {
        ("Ready" | "Successful" | "Converged", "True") => GREEN,
        ("Failure" | "Stalled", "True") => RED.bold(),
        _ => Style::new(),
    };
    format!("{style}{kind}={status}{style:#}")
}

fn other(record: &Record) -> String {
    let style = match record.level.as_str() {
        "" => return format!("{}\n", record.msg),
        "info" | "debug" => return String::new(),
        "error" => RED,
        _ => YELLOW,
    };
    [row(style, &record.level, &record.msg), detail(style, &record.error), detail(style, &record.change)].concat()
}
