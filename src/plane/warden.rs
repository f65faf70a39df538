//! Clean-up that does not depend on this process living to do it.
//!
//! Two small shells wait on a chain of pipes that starts here. When our end closes, by a drop or by `kill -9`, the first
//! kills its process group, which every server has joined. Its death wakes the second, which removes the folder.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

const KILL_GROUP: &str = "read -r _; kill -s KILL 0";
/// A dying server may still add a file, hence the second try.
const REMOVE_FOLDER: &str = r#"read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;

/// Owns a private scratch folder and a process group.
pub struct Warden {
    folder: PathBuf,
    killer: Child,
    sweeper: Child,
}

impl Warden {
    pub const FOLDER_PREFIX: &str = "understudy-plane-";

    pub fn post() -> Result<Warden> {
        let folder = tempfile::Builder::new()
            .prefix(Warden::FOLDER_PREFIX)
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot make a scratch folder")?;
        let (death_notice, life_sign) = std::io::pipe()?;
        let killer = shell(KILL_GROUP).stdin(Stdio::piped()).stdout(life_sign).spawn().context("cannot run sh")?;
        let sweeper = shell(REMOVE_FOLDER).arg(folder.path()).stdin(death_notice).spawn().context("cannot run sh")?;
        Ok(Warden { folder: folder.keep(), killer, sweeper })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn enlist(&self, command: &mut Command) {
        command.process_group(self.killer.id().cast_signed());
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        // `wait` closes the killer's input first, which sets it off. Nothing can be done here about a failure.
        let _ = self.killer.wait();
        let _ = self.sweeper.wait();
    }
}

/// In a group of its own, out of reach of the terminal's Ctrl-C.
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "understudy-warden"]).env_clear().process_group(0);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
}
