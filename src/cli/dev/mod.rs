//! `understudy dev`: a project's operator on a throw-away control plane, with its work shown as it happens.

mod manifests;
mod operator;
mod view;

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::StreamExt;

use crate::diagnostic::Diagnostic;
use crate::plane::{Interruption, Options, Plane, Programs, simulate_node};
use manifests::Manifests;
use operator::Operator;
use view::View;

/// How long the screen must be still before the way to use kubectl is added, so that it does not scroll away.
const LULL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The watches file, relative to the project's folder
    #[arg(long, value_name = "FILE", default_value = "watches.yaml")]
    watches_file: PathBuf,
    /// A manifest, or a folder of them, to apply in place of the project's samples
    #[arg(short = 'f', long = "apply", value_name = "PATH")]
    apply: Vec<PathBuf>,
    /// More flags for `understudy run`
    #[arg(last = true, value_name = "FLAGS")]
    operator_flags: Vec<String>,
}

pub async fn execute(arguments: Arguments) -> Result<ExitCode> {
    require_watches(&arguments.dir.join(&arguments.watches_file))?;
    let manifests = Manifests::find(&arguments.dir, &arguments.apply)?;
    let mut interruption = Interruption::listen()?;
    let Some(mut plane) = interruption.unless(start_plane(&manifests)).await? else { return Ok(ExitCode::SUCCESS) };

    let mut operator = Operator::start(&plane, &arguments)?;
    view::step("Started", "the operator");
    let outcome = interruption.unless(follow(&mut plane, &mut operator, &manifests)).await;
    operator.stop().await;
    drop(plane);
    view::farewell();
    outcome.map(|_| ExitCode::SUCCESS)
}

fn require_watches(file: &Path) -> Result<(), Diagnostic> {
    if file.is_file() {
        return Ok(());
    }
    let help = "name the project's folder, as in `understudy dev path/to/operator`, or its file with --watches-file";
    Err(Diagnostic::new(format!("there is no {}", file.display())).with_help(help.to_owned()))
}

async fn start_plane(manifests: &Manifests) -> Result<Plane> {
    let programs = Programs::obtain().await?;
    let options = Options { controllers: programs.has_controllers(), ..Options::default() };
    view::step("Starting", "a throw-away control plane on 127.0.0.1");
    let began = Instant::now();
    let plane = Plane::start(&programs, &options).await?;
    view::plane_is_ready(began.elapsed(), options.controllers);
    for definition in &manifests.definitions {
        view::step("Installed", &definition.apply(&plane.client()).await?);
    }
    Ok(plane)
}

/// Applies the samples, then shows what happens until something ends.
async fn follow(plane: &mut Plane, operator: &mut Operator, manifests: &Manifests) -> Result<()> {
    for sample in &manifests.samples {
        match sample.apply(&plane.client()).await {
            Ok(object) => view::step("Applied", &object),
            Err(refusal) => view::warn(&refusal),
        }
    }
    let mut view = View::default();
    let mut simulation = pin!(simulate_node(&plane.client()));
    let mut invitation = Some(view::invitation(plane, manifests));
    loop {
        tokio::select! {
            line = operator.next_line() => match line? {
                Some(line) => view.log_line(&line),
                None => bail!("the operator ended"),
            },
            Some(simulated) = simulation.next() => view.simulated(&simulated),
            () = tokio::time::sleep(LULL) => {
                plane.check_servers()?;
                invitation.take().inspect(|text| view.aside(text));
            }
        }
    }
}
