//! The one-time installation of the control plane's programs into the user's cache.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Programs, conda, download};
use crate::diagnostic::Diagnostic;

const KUBERNETES: &str = "1.34";
/// Written last, so that an interrupted installation is started over.
const COMPLETE: &str = ".complete";

/// Returns the folder that holds the programs. Of several processes that call this, one installs and the rest wait.
pub async fn once(missing: &[&str], at_hand: &Programs) -> Result<PathBuf> {
    let prefix = cache_folder()?.join(format!("kubernetes-{KUBERNETES}"));
    let complete = prefix.join(COMPLETE);
    if !complete.exists() {
        let _lock = lock(&prefix.with_added_extension("lock")).await?;
        if !complete.exists() {
            let missing = missing.join(", ");
            anstream::eprintln!(
                "Not found: {missing}. Installing Kubernetes {KUBERNETES}, once, in {}",
                prefix.display()
            );
            install(&prefix, at_hand).await.map_err(|cause| advice(&missing, &cause))?;
            File::create(complete)?;
        }
    }
    Ok(prefix.join("bin"))
}

fn cache_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = cache.context("neither XDG_CACHE_HOME nor HOME is set")?.join("understudy");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

async fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    let mut announced = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the cache"),
            Err(TryLockError::WouldBlock) if announced => tokio::time::sleep(Duration::from_millis(200)).await,
            Err(TryLockError::WouldBlock) => {
                anstream::eprintln!("Waiting for another process to install the control plane");
                announced = true;
            }
        }
    }
}

async fn install(prefix: &Path, at_hand: &Programs) -> Result<()> {
    if let Some(manager) = conda::MANAGERS.iter().find_map(|name| at_hand.path(name).ok()) {
        clear(prefix)?;
        match from_conda_forge(&manager, prefix).await {
            Ok(()) => return Ok(()),
            Err(error) => anstream::eprintln!("{error:#}; downloading the Kubernetes project's releases instead"),
        }
    }
    clear(prefix)?;
    download::releases(&prefix.join("bin")).await
}

fn clear(prefix: &Path) -> std::io::Result<()> {
    if prefix.exists() { fs::remove_dir_all(prefix) } else { Ok(()) }
}

async fn from_conda_forge(manager: &Path, prefix: &Path) -> Result<()> {
    let [server, client] = ["server", "client"].map(|part| format!("kubernetes-{part}={KUBERNETES}"));
    let status = tokio::process::Command::from(conda::create(manager, prefix, &[&server, &client, "etcd"]))
        .stdout(std::io::stderr())
        .kill_on_drop(true)
        .status()
        .await?;
    ensure!(status.success(), "{} failed ({status})", manager.display());
    Ok(())
}

fn advice(missing: &str, cause: &anyhow::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot install the control plane: {cause:#}")).with_help(format!(
        "install micromamba, mamba or conda and run this again, or put {missing} (Kubernetes {KUBERNETES}) on PATH or in \
         the folder that KUBEBUILDER_ASSETS names"
    ))
}
