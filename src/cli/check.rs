//! `understudy check`.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::json;

use crate::check::{self, Finding, Findings, Level};

#[derive(clap::Args)]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Relative to the project's folder
    #[arg(long, default_value = "watches.yaml", value_name = "FILE")]
    watches_file: PathBuf,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn execute(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    super::print_warnings();
    let Arguments { dir, watches_file, format } = arguments;
    // From where the user stands, `DIR/watches.yaml` is as natural a name as `watches.yaml`.
    let outside = std::path::absolute(watches_file)?;
    std::env::set_current_dir(dir).with_context(|| format!("cannot enter {}", dir.display()))?;
    let project = std::env::current_dir()?;
    let is_outside = !watches_file.exists() && outside.starts_with(&project);
    let findings = check::project(&project, if is_outside { &outside } else { watches_file });
    let report = match format {
        Format::Text => text(&findings),
        Format::Json => format!("{:#}", document(&findings)),
    };
    writeln!(anstream::stdout(), "{report}")?;
    Ok(if findings.count(Level::Error) == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn text(findings: &Findings) -> String {
    let mut text = String::new();
    for group in findings.sorted().chunk_by(|one, next| one.level == next.level && one.level >= Level::Needs) {
        let _ = match group[0].level {
            Level::Error => writeln!(text, "{}\n", group[0].diagnostic.render()),
            Level::Warning => writeln!(text, "{}\n", group[0].diagnostic.render_as(annotate_snippets::Level::WARNING)),
            Level::Needs => writeln!(text, "The image needs:\n{}", list(group)),
            Level::Differs => writeln!(text, "Different from ansible-operator:\n{}", list(group)),
        };
    }
    text + verdict(findings).as_str()
}

fn list(group: &[&Finding]) -> String {
    let line = |finding: &&Finding| match finding.repeats {
        0 => format!("  {}\n", finding.diagnostic),
        more => format!("  {} [and {more} more]\n", finding.diagnostic),
    };
    group.iter().map(line).collect()
}

fn verdict(findings: &Findings) -> String {
    let counted = |count: usize, one: &str, many: &str| format!("{count} {}", if count == 1 { one } else { many });
    let needs =
        |code| findings.sorted().iter().filter(|finding| finding.level == Level::Needs && finding.code == code).count();
    let errors = findings.count(Level::Error);
    format!(
        "{}: {}, {}; {}, {}; needs {} and {}.",
        if errors == 0 { "Ready to run" } else { "Would fail" },
        counted(findings.watches, "watch", "watches"),
        counted(findings.tasks(), "task", "tasks"),
        counted(errors, "error", "errors"),
        counted(findings.count(Level::Warning), "warning", "warnings"),
        if needs("python") == 0 { "no Python" } else { "Python" },
        counted(needs("program"), "program", "programs"),
    )
}

fn document(findings: &Findings) -> serde_json::Value {
    let entry = |Finding { level, code, diagnostic, repeats }: &Finding| {
        let place = diagnostic.place.as_ref();
        json!({
            "level": level,
            "code": code,
            "message": diagnostic.message,
            "file": place.map(|place| place.short_path().to_string_lossy()),
            "line": place.map(|place| place.line),
            "column": place.map(|place| place.column),
            "help": diagnostic.help,
            "notes": diagnostic.notes,
            "places": repeats + 1,
        })
    };
    json!({
        "ok": findings.count(Level::Error) == 0,
        "watches": findings.watches,
        "tasks": findings.tasks(),
        "findings": findings.sorted().into_iter().map(entry).collect::<Vec<_>>(),
        "verdict": verdict(findings),
    })
}
