//! The layout of what `init`, `dev` and `test` print: a label on the right of a margin, then text.

use std::io::Write;
use std::time::Duration;

use annotate_snippets::Level;
use anstyle::{AnsiColor, Style};

use crate::diagnostic::Diagnostic;
pub use crate::wording::{BOLD, DIM};

pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn step(verb: &str, text: &str) {
    print(&row(GREEN.bold(), verb, text));
}

pub fn note(text: &str) {
    print(&row(CYAN.bold(), "Note", text));
}

pub fn warn(diagnostic: &Diagnostic) {
    print(&format!("{}\n", diagnostic.render_as(Level::WARNING)));
}

pub fn row(style: Style, label: &str, text: &str) -> String {
    format!("{style}{label:>11}{style:#} {text}\n")
}

/// Lines that belong to the row above. They may come from the cluster, so they get no say over the terminal.
pub fn detail(style: Style, text: &str) -> String {
    let printable = |line: &str| line.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}");
    text.lines().map(|line| format!("{:14}{style}{}{style:#}\n", "", printable(line))).collect()
}

pub fn duration(length: Duration) -> String {
    match length.as_millis() {
        milliseconds @ ..1000 => format!("{milliseconds} ms"),
        _ => format!("{:.1} s", length.as_secs_f64()),
    }
}

pub fn print(text: &str) {
    // A closed terminal or pipe must not keep the clean-up from running.
    let _ = anstream::stdout().write_all(text.as_bytes());
}
