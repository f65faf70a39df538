//! `understudy dev`: a project's operator, restarted on every save, with its work shown as it happens.

mod saves;
mod session;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::workbench::{Launch, Manifests, Site, existing, screen};
use crate::diagnostic::Diagnostic;
use crate::plane::Interruption;
use saves::Saves;
use session::Session;

const EXAMPLES: &str = "\
Examples:
  understudy dev                               The project in this folder, with its samples
  understudy dev my-operator -f big.yaml       Another resource in place of the samples
  understudy dev --kubeconfig ~/.kube/config   On a cluster of yours";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// A manifest, or a folder of them, to apply in place of the project's samples
    #[arg(short = 'f', long = "apply", value_name = "PATH")]
    apply: Vec<PathBuf>,
    /// Use this file's current context in place of a throw-away control plane; samples are applied only with -f
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    launch: Launch,
}

impl Arguments {
    /// The project's CRDs, and the samples that are to be applied.
    fn manifests(&self) -> Result<Manifests, Diagnostic> {
        let mut manifests = Manifests::of_project()?;
        // A project's samples may well include a restore, which nobody wants by surprise in a real cluster.
        if !self.apply.is_empty() || self.kubeconfig.is_some() {
            manifests.samples.clear();
        }
        self.apply.iter().try_for_each(|path| manifests.add(path))?;
        Ok(manifests)
    }

    async fn site(&self, manifests: &Manifests) -> Result<Site> {
        match &self.kubeconfig {
            Some(kubeconfig) => Site::given(kubeconfig.clone(), &manifests.definitions).await,
            None => Site::throw_away(&manifests.definitions).await,
        }
    }
}

pub async fn execute(mut arguments: Arguments) -> Result<ExitCode> {
    for path in arguments.apply.iter_mut().chain(&mut arguments.kubeconfig) {
        *path = existing(path)?;
    }
    arguments.launch.enter(&arguments.dir)?;
    let saves = Saves::watch([&arguments.apply[..], &[existing(&arguments.launch.watches_file)?]].concat())?;
    let manifests = arguments.manifests()?;
    let mut interruption = Interruption::listen()?;
    let Some(site) = interruption.unless(arguments.site(&manifests)).await? else { return Ok(ExitCode::SUCCESS) };

    let stopped = if site.plane().is_some() { "the operator and the control plane" } else { "the operator" };
    let mut session = Session::new(arguments, site, manifests);
    let outcome = interruption.unless(session.follow(saves)).await;
    session.end().await;
    screen::print("\n");
    screen::step("Stopped", stopped);
    outcome.map(|_| ExitCode::SUCCESS)
}
