//! An explanation as a person reads it: the runs in order, and last of all the verdict.

use std::fmt::Write as _;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;

use crate::operator::explain::document::{Explanation, Readiness, Run, Task};
use crate::operator::period;
use crate::wording::{BOLD, DIM};

const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const RED: Style = AnsiColor::Red.on_default().bold();
/// Where a task's name begins.
const MARGIN: &str = "                    ";

/// Unless `all` is set, earlier runs list only the tasks that did something.
pub fn render(explanation: &Explanation, all: bool) -> String {
    let Explanation { kind, namespace, name, generation, readiness, runs, kept, .. } = explanation;
    let slash = if namespace.is_empty() { "" } else { "/" };
    let mut text =
        format!("{BOLD}{}{BOLD:#}, generation {generation}\n", printable(&format!("{kind} {namespace}{slash}{name}")));
    if runs.is_empty() {
        let _ = writeln!(text, "\n{DIM}This replica remembers no run of it.{DIM:#}");
    }
    for (index, run) in runs.iter().enumerate() {
        let is_last = index + 1 == runs.len();
        write_run(&mut text, run, all || is_last);
        if let Some(next) = run.next.as_ref().filter(|_| is_last) {
            let _ = writeln!(text, "  then: {}", printable(next));
        }
    }
    if !kept.is_empty() {
        let _ = writeln!(text, "\n{YELLOW}No longer declared, and kept:{YELLOW:#} {}", printable(&kept.join(", ")));
    }
    write_verdict(&mut text, readiness);
    text
}

fn write_run(text: &mut String, run: &Run, in_full: bool) {
    let (style, took) = (style_of(&run.outcome), time(run.duration_ms));
    let outcome = match run.outcome.as_str() {
        "running" => format!("under way for {took}"),
        "unchanged" => format!("changed nothing in {took}"),
        "changed" => format!("made changes in {took}"),
        "not-idempotent" => format!("made the same changes again in {took}"),
        "contested" => format!("is in a fight over a field, and took {took}"),
        other => format!("{} in {took}", printable(other)),
    };
    let what = if run.finalizer { "Finalizer" } else { "Run" };
    let (when, generation, trigger) = (age(&run.started), run.generation, printable(&run.trigger));
    let _ = writeln!(
        text,
        "\n{BOLD}{what}{BOLD:#} of generation {generation}, {when} ({trigger}): {style}{outcome}{style:#}"
    );
    if in_full && run.omitted_tasks > 0 {
        let _ = writeln!(text, "  {DIM}{} earlier tasks are not kept{DIM:#}", run.omitted_tasks);
    }
    let is_shown =
        |task: &&Task| in_full || !matches!(task.status.as_str(), "ok" | "skipped") || !task.changes.is_empty();
    run.tasks.iter().filter(is_shown).for_each(|task| write_task(text, task));
    for object in &run.pruned {
        let _ = writeln!(text, "  {YELLOW}pruned{YELLOW:#}            {}", printable(object));
    }
    let is_told = run.tasks.iter().any(|task| task.status == "failed" && task.error.is_some());
    for line in run.error.iter().filter(|_| !is_told).flat_map(|error| error.lines()) {
        let _ = writeln!(text, "  {RED}{}{RED:#}", printable(line));
    }
}

fn write_task(text: &mut String, task: &Task) {
    let (style, [status, name, place]) =
        (style_of(&task.status), [&task.status, &task.name, &task.place].map(|it| printable(it)));
    let _ = writeln!(text, "  {style}{status:<7}{style:#} {:>8}  {name}  {DIM}{place}{DIM:#}", time(task.duration_ms));
    for line in task.changes.iter().chain(&task.error).flat_map(|remark| remark.lines()) {
        let _ = writeln!(text, "{MARGIN}{style}{}{style:#}", printable(line));
    }
}

fn write_verdict(text: &mut String, Readiness { ready, reason, message }: &Readiness) {
    let (style, verdict) = match ready {
        Some(true) => (GREEN.bold(), "Ready"),
        Some(false) => (RED, "Not ready"),
        None => (YELLOW.bold(), "Readiness unknown"),
    };
    let message = message.lines().map(printable).collect::<Vec<_>>().join("\n  ");
    let _ = writeln!(text, "\n{style}{verdict}{style:#} ({}): {message}", printable(reason));
}

fn style_of(word: &str) -> Style {
    match word {
        "ok" | "unchanged" => GREEN,
        "failed" | "not-idempotent" | "contested" => RED,
        "skipped" => DIM,
        _ => YELLOW,
    }
}

fn time(milliseconds: f64) -> String {
    match milliseconds {
        ..10.0 => format!("{milliseconds:.2}ms"),
        _ => period::show(Duration::from_millis(milliseconds as u64)),
    }
}

fn age(time: &str) -> String {
    let Ok(time) = time.parse::<Timestamp>() else { return printable(time) };
    let seconds = Timestamp::now().duration_since(time).as_secs();
    if seconds < 1 {
        "just now".to_owned()
    } else {
        format!("{} ago", period::show(Duration::from_secs(seconds.unsigned_abs())))
    }
}

/// Text from a resource must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|character| if character.is_control() { ' ' } else { character }).collect()
}
