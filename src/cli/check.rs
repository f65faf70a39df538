//! `understudy check`.

use std::fmt::Write as _;
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::common::{WatchesFile, print};
use crate::check::{self, Finding, Findings, Level};
use crate::wording::counted;

#[derive(clap::Args)]
#[command(after_help = "\
It exits with 1 if a run would fail.

Examples:
  understudy check
  understudy check ../kiali-operator --watches-file watches-k8s.yaml
  understudy check --format json")]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    watches_file: WatchesFile,
    /// How to print the findings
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
    let file = watches_file.within(dir)?;
    let findings = check::project(&std::env::current_dir()?, &file);
    let report = match format {
        Format::Text => text(&findings),
        Format::Json => format!("{:#}", document(&findings)),
    };
    print(&format!("{report}\n"))?;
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
