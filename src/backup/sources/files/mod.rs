//! A folder, as a tar archive.
//!
//! A restore unpacks beside what is there and swaps the two only when the whole archive has proved sound.

mod pack;
mod unpack;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Content, HOW_TO_OVERWRITE, Source};
use crate::backup::codec;
use crate::backup::manifest::Origin;
pub use unpack::validate;

const STAGING: &str = ".understudy-restore";
/// Names at the top of a volume that are not the application's.
const NOT_DATA: [&str; 2] = ["lost+found", STAGING];

#[derive(Deserialize)]
pub struct Files {
    folder: PathBuf,
    #[serde(default)]
    exclude: Vec<String>,
}

impl Source for Files {
    fn dump(&self, output: &mut dyn Write) -> Result<Origin> {
        let pattern = |text: &String| glob::Pattern::new(text).with_context(|| format!("cannot exclude {text:?}"));
        pack::pack(&self.folder, &self.exclude.iter().map(pattern).collect::<Result<Vec<_>>>()?, output)
    }

    fn rehearse(&self, from: Content<'_>) -> Result<()> {
        validate(from.bytes)
    }

    fn inspect(&self, _: Content<'_>, overwrite: bool) -> Result<()> {
        if !self.folder.exists() {
            return Ok(());
        }
        let _lock = self.take_over(overwrite)?;
        nix::unistd::access(&self.folder, nix::unistd::AccessFlags::W_OK).context("cannot write to the claim")
    }

    fn restore(&self, from: Content<'_>, overwrite: bool) -> Result<()> {
        fs::create_dir_all(&self.folder).context("cannot make the folder")?;
        let _lock = self.take_over(overwrite)?;
        let staging = self.folder.join(STAGING);
        remove(&staging)?;
        fs::create_dir(&staging).context("cannot write to the claim")?;
        let restored = self.replace(&staging, from);
        restored.and(remove(&staging))
    }
}

impl Files {
    fn take_over(&self, overwrite: bool) -> Result<File> {
        let lock = File::open(&self.folder).context("cannot open the claim")?;
        // A file system without locks is no reason to refuse: the roles let one restore run at a time as well.
        ensure!(!matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)), "another restore is using the claim");
        ensure!(overwrite || data_in(&self.folder)?.is_empty(), "the claim is not empty; {HOW_TO_OVERWRITE}");
        Ok(lock)
    }

    fn replace(&self, staging: &Path, from: Content<'_>) -> Result<()> {
        let folders = unpack::unpack(from.bytes, staging)?;
        codec::drain(from.bytes)?;
        let volume = File::open(&self.folder)?;
        flush(&volume)?;
        data_in(&self.folder)?.iter().try_for_each(|name| remove(&self.folder.join(name)))?;
        for name in data_in(staging)? {
            let moved = fs::rename(staging.join(&name), self.folder.join(&name));
            moved.with_context(|| format!("cannot move {} into place", name.display()))?;
        }
        folders.settle(&self.folder)?;
        Ok(flush(&volume)?)
    }
}

fn data_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let mut names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !NOT_DATA.iter().any(|other| name == other));
    Ok(names)
}

/// Removes whatever is at `path`, read-only folders included, and follows no link.
fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => {
            for entry in walkdir::WalkDir::new(path).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
                // If this is refused and was needed, the removal says so.
                let _ = fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o700));
            }
            fs::remove_dir_all(path)
        }
        _ => fs::remove_file(path),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

/// Waits until what was written to the volume is on its disk.
fn flush(volume: &File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    nix::unistd::syncfs(volume)?;
    volume.sync_all()
}
