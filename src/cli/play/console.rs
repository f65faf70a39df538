//! A run's events as `ansible-playbook` prints them, with our errors.

use std::fmt::Write as _;
use std::io::Write as _;

use anstyle::{AnsiColor, Style};

use crate::executor::{Event, Observer, Recap, Status, TaskReport};
use crate::secrets::Secrets;
use crate::value::{Map, Value};
use crate::yaml;

const WIDTH: usize = 80;

pub struct Console<'a> {
    pub secrets: &'a Secrets,
    pub verbosity: u8,
}

impl Observer for Console<'_> {
    fn event(&self, event: Event<'_>) {
        match event {
            Event::Play { name } => self.print(&banner(&format!("PLAY [{name}]"))),
            Event::Task(report) => self.print(&self.task(report)),
        }
    }
}

impl Console<'_> {
    pub fn recap(&self, recap: &Recap) {
        let Recap { ok, changed, failed, skipped, rescued, ignored } = recap;
        let counts = format!(
            "ok={ok:<4} changed={changed:<4} unreachable=0    failed={failed:<4} skipped={skipped:<4} rescued={rescued:<4} ignored={ignored}"
        );
        self.print(&format!("{}{:<26} : {counts}\n", banner("PLAY RECAP"), "localhost"));
    }

    fn print(&self, text: &str) {
        // A reader that has gone away is no reason to stop a run halfway.
        let _ = anstream::stdout().write_all(self.secrets.mask(text).as_bytes());
    }

    fn task(&self, report: &TaskReport) -> String {
        let role = report.task.role.as_ref().map_or(String::new(), |role| format!("{role} : "));
        let title = if report.is_handler { "RUNNING HANDLER" } else { "TASK" };
        let mut text = banner(&format!("{title} [{role}{}]", report.task.name));
        for (label, status, result) in &report.items {
            text += &self.outcome(report, *status, &format!(" => (item={label})"), result);
        }
        if report.items.is_empty() {
            text += &self.outcome(report, report.status, "", &report.result);
        }
        if let Some(error) = &report.error {
            let _ = writeln!(text, "{}", error.render());
        }
        if report.status == Status::Ignored {
            text += "...ignoring\n";
        }
        text
    }

    fn outcome(&self, report: &TaskReport, status: Status, item: &str, result: &Map) -> String {
        let (word, colour) = match status {
            Status::Ok => ("ok", AnsiColor::Green),
            Status::Changed => ("changed", AnsiColor::Yellow),
            Status::Skipped => ("skipping", AnsiColor::Cyan),
            Status::Failed | Status::Ignored | Status::Rescued => ("failed", AnsiColor::Red),
        };
        let mut text = String::new();
        for warning in result["warnings"].items() {
            let _ = writeln!(text, "[WARNING]: {warning}");
        }
        result["diff"].items().chain([&result["diff"]]).for_each(|diff| text += &unified(diff));
        let shown = match status {
            _ if self.verbosity > 0 => Some(result.clone()),
            Status::Ok | Status::Changed => {
                report.shows_result.then(|| without(result, &["changed", "failed", "item", "ansible_loop_var"]))
            }
            Status::Skipped => None,
            _ => Some(without(result, &["failed", "stdout_lines", "stderr_lines"])).filter(|rest| rest.len() > 2),
        };
        let details = shown
            .and_then(|shown| serde_json::to_string_pretty(&Value::from(shown)).ok())
            .map_or(String::new(), |json| format!(" => {json}"));
        let style = Style::new().fg_color(Some(colour.into()));
        let _ = writeln!(text, "{style}{word}: [localhost]{item}{details}{style:#}");
        text
    }
}

fn banner(title: &str) -> String {
    format!("\n{title} {}\n", "*".repeat(WIDTH.saturating_sub(title.chars().count() + 1).max(3)))
}

fn without(result: &Map, keys: &[&str]) -> Map {
    result.iter().filter(|(key, _)| !keys.iter().any(|hidden| *key == hidden)).collect()
}

/// A result's `diff`: `before` and `after`, each text or a mapping.
fn unified(diff: &Value) -> String {
    let side = |name: &str| match &diff[name] {
        Value::Null => String::new(),
        Value::Str(text) => text.to_string(),
        other => yaml::dump(other, &yaml::DumpOptions { default_flow_style: Some(false), ..Default::default() })
            .unwrap_or_default(),
    };
    let header = |name: &str| {
        diff[format!("{name}_header").as_str()].as_str().map_or(name.to_owned(), |path| format!("{name}: {path}"))
    };
    similar::TextDiff::from_lines(&side("before"), &side("after"))
        .unified_diff()
        .header(&header("before"), &header("after"))
        .to_string()
}
