//! `understudy play`: one run, with the output and exit codes of `ansible-playbook`.

mod console;

use std::path::PathBuf;
use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};

use self::console::Console;
use crate::diagnostic::Diagnostic;
use crate::executor::{self, Abort, Invocation, Options};
use crate::modules::Services;
use crate::playbook::Loader;
use crate::settings::Settings;

const TASK_FAILED: u8 = 2;
const NOT_FOUND: u8 = 1;
const MALFORMED: u8 = 4;
const INTERRUPTED: u8 = 99;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  understudy play site.yml -e size=3 --tags web
  understudy play site.yml -e @values.yml --check --diff")]
pub struct Arguments {
    /// A file of plays for localhost
    playbook: PathBuf,
    #[command(flatten)]
    invocation: Invocation,
    /// Start no task before the one ahead of it has ended
    #[arg(long)]
    serial: bool,
    /// Load the playbook, but do not run it
    #[arg(long)]
    syntax_check: bool,
}

pub async fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    super::print_warnings();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Leaving by return drops the run, which ends its child processes.
    let played = tokio::select! {
        played = play(arguments) => played,
        _ = interrupt.recv() => Ok(INTERRUPTED),
        _ = terminate.recv() => Ok(INTERRUPTED),
    };
    Ok(ExitCode::from(played.unwrap_or_else(|error| {
        anstream::eprintln!("{}", error.render());
        if error.not_found { NOT_FOUND } else { MALFORMED }
    })))
}

async fn play(arguments: Arguments) -> Result<u8, Diagnostic> {
    let mut settings = Settings::discover(std::env::current_dir().ok().as_deref())?;
    let (options, extra_vars) = arguments.invocation.apply(&mut settings)?;
    let options = Options { serial: arguments.serial, ..options };
    let playbook = Loader::new(settings, extra_vars.clone())?.playbook(&arguments.playbook)?;
    if arguments.syntax_check {
        return Ok(0);
    }
    let services = Services::standalone();
    let console = Console { secrets: &services.secrets, verbosity: options.verbosity };
    let report = executor::run(&playbook, extra_vars, &options, &services, &console).await;
    Ok(match report.abort {
        Some(Abort::NotFound) => NOT_FOUND,
        Some(Abort::Malformed) => MALFORMED,
        None => {
            console.recap(&report.recap);
            if report.failures.is_empty() { 0 } else { TASK_FAILED }
        }
    })
}
