//! Where the control plane's programs are: `$KUBEBUILDER_ASSETS`, then `PATH`, or an installation of our own
//! if those lack any. Programs that were installed together are preferred, since their versions fit each other.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::install;
use super::servers::Server;

pub const KUBECTL: &str = "kubectl";
pub const ALL: [&str; 4] = [Server::Etcd.program(), Server::Api.program(), Server::Controllers.program(), KUBECTL];

/// The folders to look in, in order.
#[derive(Clone)]
pub struct Programs {
    folders: Vec<PathBuf>,
}

impl Programs {
    /// Finds the programs, first installing them if any is missing.
    pub async fn obtain() -> Result<Programs> {
        let listed = |name| env::var_os(name).map_or_else(Vec::new, |list| env::split_paths(&list).collect());
        let assets: Vec<PathBuf> = listed("KUBEBUILDER_ASSETS");
        let mut programs = Programs { folders: [assets.clone(), listed("PATH")].concat() };
        let missing: Vec<&str> = ALL.into_iter().filter(|program| programs.path(program).is_err()).collect();
        let preferred = if missing.is_empty() {
            programs.path(Server::Api.program())?.with_file_name("")
        } else {
            install::once(&missing, &programs).await?
        };
        programs.folders.insert(assets.len(), preferred);
        Ok(programs)
    }

    /// False on macOS after a download: Kubernetes publishes no kube-controller-manager for it.
    pub fn has_controllers(&self) -> bool {
        self.path(Server::Controllers.program()).is_ok()
    }

    pub(super) fn path(&self, program: &str) -> Result<PathBuf> {
        let found = self.folders.iter().map(|folder| folder.join(program)).find(|path| is_executable(path));
        Ok(std::path::absolute(found.with_context(|| format!("{program} is not installed"))?)?)
    }
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
