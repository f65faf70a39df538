//! What `dev` prints: its own steps, and the operator's JSON log retold for a person.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::time::Duration;

use annotate_snippets::Level;
use anstyle::{AnsiColor, Style};
use serde::Deserialize;

use super::Manifests;
use crate::diagnostic::Diagnostic;
use crate::plane::{Plane, Simulated};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const RED: Style = AnsiColor::Red.on_default().bold();
const CYAN: Style = AnsiColor::Cyan.on_default();

/// The reasons of conditions that only repeat how a run is going.
const RUN_REASONS: [&str; 5] = ["Running", "RunInProgress", "Successful", "Failed", "RunFailed"];

pub fn step(verb: &str, text: &str) {
    row(GREEN.bold(), verb, text);
}

pub fn warn(diagnostic: &Diagnostic) {
    print(&diagnostic.render_as(Level::WARNING));
}

pub fn plane_is_ready(took: Duration, controllers: bool) {
    let servers =
        if controllers { "etcd, kube-apiserver and kube-controller-manager" } else { "etcd and kube-apiserver" };
    step("Started", &format!("{servers} {DIM}in {:.1} s{DIM:#}", took.as_secs_f64()));
    let caveat = if controllers {
        "there is no node: Pods are marked ready, and nothing runs in them"
    } else {
        "there is no kube-controller-manager: workloads make no Pods, and nothing is garbage-collected"
    };
    row(CYAN.bold(), "Note", caveat);
}

pub fn invitation(plane: &Plane, manifests: &Manifests) -> String {
    let quoted = |path: &std::path::Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    let kinds = [manifests.plurals(), vec!["all"]].concat().join(",");
    format!(
        "To look around or change something, in another terminal:\n\n  \
         {BOLD}export KUBECONFIG={}\n  export PATH=\"$PATH\":{}\n  kubectl get {kinds}{BOLD:#}\n\n\
         Ctrl-C ends everything and leaves nothing behind.",
        quoted(&plane.kubeconfig()),
        quoted(&plane.bin()),
    )
}

pub fn farewell() {
    print("");
    step("Stopped", "the operator and the control plane");
}

/// The fields of a log line that are shown.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    level: String,
    logger: String,
    msg: String,
    kind: String,
    namespace: String,
    name: String,
    gvk: String,
    trigger: String,
    task: String,
    place: String,
    status: String,
    changes: Vec<String>,
    message: String,
    outcome: String,
    next: String,
    ok: u64,
    changed: u64,
    duration_ms: f64,
    cause: String,
    error: String,
    conditions: Vec<Condition>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: String,
    message: String,
}

/// Remembers what is on the screen, so that only news is added.
#[derive(Default)]
pub struct View {
    /// The resource that the last lines were about.
    heading: String,
    resources: HashMap<String, Shown>,
}

#[derive(Default)]
struct Shown {
    tasks: HashSet<String>,
    conditions: Vec<Condition>,
}

impl View {
    pub fn log_line(&mut self, line: &str) {
        let Ok(record) = serde_json::from_str::<Record>(line) else { return print(line) };
        match (record.logger.as_str(), record.msg.as_str()) {
            ("reconciler", "Run started") => {
                self.turn_to(&record);
                row(BOLD, "run", &record.trigger);
            }
            ("reconciler", "Run finished") => self.run_finished(&record),
            ("task", "Task finished") => self.task_finished(&record),
            ("status", "Conditions changed") => self.conditions_changed(record),
            ("watches", "Watch is waiting") => row(YELLOW, "waiting", &format!("{}: {}", record.gvk, record.cause)),
            _ if matches!(record.level.as_str(), "info" | "debug") => {}
            _ => {
                let style = if record.level == "error" { RED } else { YELLOW };
                row(style, &record.level, &record.msg);
                detail(style, &record.error);
            }
        }
    }

    pub fn simulated(&self, simulated: &Simulated) {
        row(CYAN, "simulated", &format!("{} is {}", simulated.object, simulated.state));
    }

    pub fn aside(&mut self, text: &str) {
        print(&format!("\n{text}"));
        self.heading.clear();
    }

    /// Prints a heading if the record is about another resource than the last.
    fn turn_to(&mut self, record: &Record) -> &mut Shown {
        let separator = if record.namespace.is_empty() { "" } else { "/" };
        let heading = format!("{} {}{separator}{}", record.kind, record.namespace, record.name);
        if self.heading != heading {
            print(&format!("\n{BOLD}{heading}{BOLD:#}"));
            self.heading.clone_from(&heading);
        }
        self.resources.entry(heading).or_default()
    }

    /// A task that had nothing to do is shown the first time only.
    fn task_finished(&mut self, record: &Record) {
        let is_new = self.turn_to(record).tasks.insert(record.place.clone());
        if !is_new && record.status == "ok" && record.message.is_empty() {
            return;
        }
        let (style, aside) = match record.status.as_str() {
            "ok" => (GREEN, duration(record.duration_ms)),
            "changed" => (YELLOW, duration(record.duration_ms)),
            "failed" => (RED, record.place.clone()),
            _ => (CYAN, record.place.clone()),
        };
        row(style, &record.status, &format!("{} {DIM}{aside}{DIM:#}", record.task));
        record.changes.iter().for_each(|change| detail(YELLOW, change));
        detail(if record.status == "failed" { RED } else { DIM }, &record.message);
    }

    fn run_finished(&mut self, record: &Record) {
        self.turn_to(record);
        let style = if record.outcome == "failed" { RED } else { GREEN.bold() };
        let counts = format!("{} ok, {} changed in {}", record.ok, record.changed, duration(record.duration_ms));
        row(style, &record.outcome, &format!("{counts} {DIM}next: {}{DIM:#}", record.next));
    }

    /// One row for the statuses that changed, and under it each new message that the run's own rows do not give.
    fn conditions_changed(&mut self, record: Record) {
        let before = std::mem::replace(&mut self.turn_to(&record).conditions, record.conditions.clone());
        let flipped = |now: &&Condition| !before.iter().any(|old| (&old.kind, &old.status) == (&now.kind, &now.status));
        let statuses: Vec<String> = record.conditions.iter().filter(flipped).map(Condition::summary).collect();
        if !statuses.is_empty() {
            row(DIM, "conditions", &statuses.join(" "));
        }
        let mut told: HashSet<&str> = before.iter().map(|old| old.message.as_str()).collect();
        for condition in record.conditions.iter().filter(|now| !RUN_REASONS.contains(&now.reason.as_str())) {
            if !condition.message.is_empty() && told.insert(&condition.message) {
                detail(DIM, &format!("{}: {}", condition.kind, condition.message));
            }
        }
    }
}

impl Condition {
    fn summary(&self) -> String {
        let style = match (self.kind.as_str(), self.status.as_str()) {
            ("Ready" | "Successful" | "Converged", "True") => GREEN,
            ("Failure" | "Stalled", "True") => RED,
            _ => Style::new(),
        };
        format!("{style}{}={}{style:#}", self.kind, self.status)
    }
}

fn duration(milliseconds: f64) -> String {
    if milliseconds < 1000.0 { format!("{milliseconds:.0} ms") } else { format!("{:.1} s", milliseconds / 1000.0) }
}

fn row(style: Style, label: &str, text: &str) {
    print(&format!("{style}{label:>11}{style:#} {text}"));
}

fn detail(style: Style, text: &str) {
    text.lines().for_each(|line| row(style, "", &format!("  {style}{line}{style:#}")));
}

fn print(line: &str) {
    // A closed terminal or pipe must not keep the clean-up from running.
    let _ = writeln!(anstream::stdout(), "{line}");
}
