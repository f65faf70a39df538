//! Where the control plane's programs are.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// The folders to look in, in order.
#[derive(Clone)]
pub struct Programs {
    folders: Vec<PathBuf>,
}

impl Programs {
    pub async fn obtain() -> Result<Programs> {
        let listed = ["KUBEBUILDER_ASSETS", "PATH"].into_iter().filter_map(env::var_os);
        Ok(Programs { folders: listed.flat_map(|list| env::split_paths(&list).collect::<Vec<_>>()).collect() })
    }

    pub fn path(&self, program: &str) -> Result<PathBuf> {
        let found = self.folders.iter().map(|folder| folder.join(program)).find(|path| path.is_file());
        Ok(std::path::absolute(found.with_context(|| format!("{program} is not installed"))?)?)
    }
}
