//! The results of cases, and how they are told on the screen.

use std::time::Duration;

use crate::cli::workbench::screen::{BOLD, DIM, GREEN, RED, duration, row};
use crate::diagnostic::{Diagnostic, Place};

/// How much of the operator's story is told for a case that failed.
const STORY_LINES: usize = 30;

/// One way in which the cluster is not as a case wants it.
pub struct Finding {
    pub diagnostic: Diagnostic,
    /// Lines to go below, such as a diff.
    pub detail: String,
    pub outlook: Outlook,
}

/// Whether waiting may mend a finding. Later is more decisive.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    Unknown,
    /// Something is known to be at work on it.
    Promising,
    Hopeless,
}

pub struct Verdict {
    pub name: String,
    pub place: Place,
    pub took: Duration,
    /// The parts that passed, or the one that failed.
    pub stages: Vec<String>,
    pub findings: Vec<Finding>,
    /// The operator's log, retold.
    pub story: String,
}

impl Finding {
    pub fn at(place: &Place, message: impl std::fmt::Display) -> Finding {
        Finding {
            diagnostic: Diagnostic::at(place, message.to_string()),
            detail: String::new(),
            outlook: Outlook::Unknown,
        }
    }

    pub fn with_help(self, help: &str) -> Finding {
        Finding { diagnostic: self.diagnostic.with_help(help.to_owned()), ..self }
    }

    pub fn with_outlook(self, outlook: Outlook) -> Finding {
        Finding { outlook, ..self }
    }
}

impl Verdict {
    pub fn has_passed(&self) -> bool {
        self.findings.is_empty()
    }

    pub fn file(&self) -> std::borrow::Cow<'_, str> {
        self.place.short_path().to_string_lossy()
    }

    /// Under its file's name, unless `previous` has given that.
    pub fn render(&self, previous: Option<&Verdict>) -> String {
        let is_same_file = previous.is_some_and(|previous| previous.file() == self.file());
        let heading = if is_same_file { String::new() } else { format!("\n{BOLD}{}{BOLD:#}\n", self.file()) };
        let (stages, took) = (self.stages.join(", "), duration(self.took));
        if self.has_passed() {
            return format!(
                "{heading}{}",
                row(GREEN.bold(), "passed", &format!("{} {DIM}({stages}) {took}{DIM:#}", self.name))
            );
        }
        let title = row(RED.bold(), "failed", &format!("{} {DIM}(at {stages}) {took}{DIM:#}", self.name));
        let lines: Vec<&str> = self.story.trim_matches('\n').lines().collect();
        let story = match lines.len() {
            0 => String::new(),
            count => format!(
                "{BOLD}What the operator did last:{BOLD:#}\n{}\n\n",
                lines[count.saturating_sub(STORY_LINES)..].join("\n")
            ),
        };
        format!("{heading}{title}\n{}{story}", self.explanation())
    }

    pub fn explanation(&self) -> String {
        self.findings.iter().map(|finding| format!("{}\n{}\n", finding.diagnostic.render(), finding.detail)).collect()
    }
}

pub fn summary(verdicts: &[Verdict], took: Duration) -> String {
    let failed: Vec<&Verdict> = verdicts.iter().filter(|verdict| !verdict.has_passed()).collect();
    let list: String =
        failed.iter().map(|it| row(RED.bold(), "failed", &format!("{} {DIM}{}{DIM:#}", it.name, it.place))).collect();
    let (style, passed) = (if failed.is_empty() { GREEN } else { RED }.bold(), verdicts.len() - failed.len());
    format!("\n{list}{style}{passed} passed, {} failed{style:#} in {}\n", failed.len(), duration(took))
}
