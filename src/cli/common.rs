//! What the commands that look at a project or a cluster share.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::cluster::{Error, ambient_config};
use crate::project::Project;

#[derive(clap::Args)]
pub struct WatchesFile {
    /// Which role or playbook reconciles which kind, relative to the project's folder
    #[arg(long, default_value = "watches.yaml", value_name = "FILE")]
    watches_file: PathBuf,
}

impl WatchesFile {
    /// Makes `dir` the working directory, and returns the file's path from there.
    pub fn within(&self, dir: &Path) -> anyhow::Result<PathBuf> {
        // From where the user stands, `DIR/watches.yaml` is as natural a name as `watches.yaml`.
        let outside = std::path::absolute(&self.watches_file)?;
        std::env::set_current_dir(dir).with_context(|| format!("cannot enter {}", dir.display()))?;
        let is_outside = !self.watches_file.exists() && outside.starts_with(std::env::current_dir()?);
        Ok(if is_outside { outside } else { self.watches_file.clone() })
    }

    pub fn project(&self, dir: &Path) -> anyhow::Result<Project> {
        let file = self.within(dir)?;
        Ok(Project::load(&std::env::current_dir()?, &file)?)
    }
}

/// What `--kubeconfig` and `--context` name. With neither, it is the operator's own way to its cluster.
pub async fn connection(kubeconfig: Option<&Path>, context: Option<String>) -> Result<kube::Config, Error> {
    let file = match (kubeconfig, &context) {
        (None, None) => return ambient_config().await,
        (None, Some(_)) => Kubeconfig::read(),
        (Some(path), _) => Kubeconfig::read_from(path),
    };
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    kube::Config::from_custom_kubeconfig(file.map_err(Error::config)?, &options).await.map_err(Error::config)
}

/// Writes to standard output, with colours only where they are wanted. The reader may be `head`, and leave early.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
