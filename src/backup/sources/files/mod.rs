//! A folder, as a tar archive.
//!
//! A restore unpacks beside what is there. Only when the whole archive has proved sound does `swap` move the old entries
//! aside and the new ones in. The old ones are deleted last.

mod attributes;
mod pack;
mod swap;
mod tar_format;
mod unpack;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Atomicity, Dumped, HOW_TO_OVERWRITE, Ownership, PARTLY_RESTORED, Restore, Source, or_undo};
use crate::backup::codec;
use crate::backup::manifest::{MANIFEST, Manifest, Origin, SUMS};
pub use pack::HOLES_KEY;
use swap::Swap;
use unpack::Contents;
pub use unpack::validate;

/// The folder, in the target, that holds a restore's new entries, old entries and journal.
const STAGING: &str = ".understudy-restore";
/// Names at the top of a volume that are not the application's.
const NOT_DATA: [&str; 2] = ["lost+found", STAGING];
/// The origin's keys for the patterns that were left out and for the top folder's attributes, both as JSON.
const EXCLUDE_KEY: &str = "exclude";
const TOP_KEY: &str = "top";

#[derive(Deserialize)]
pub struct Files {
    folder: PathBuf,
    /// Of a target: what the Backup's spec says, for a manifest that is too old to.
    #[serde(default)]
    exclude: Vec<String>,
    #[serde(default)]
    ownership: Ownership,
}

/// Which entries, by their paths from the top folder, are no part of a backup.
#[derive(Default)]
struct Exclusions {
    patterns: Vec<glob::Pattern>,
    /// Of a target: the folders of the backups that are stored in it.
    backups: BTreeSet<PathBuf>,
}

impl Source for Files {
    fn dump(&self, output: &mut dyn Write) -> Result<Dumped> {
        ensure!(self.folder.is_dir(), "the claim has no such folder");
        ensure!(!Swap::at(&self.folder).is_unfinished(), "the claim {PARTLY_RESTORED}");
        let mut dumped = pack::pack(&self.folder, &Exclusions::parse(&self.exclude)?, output)?;
        let top = attributes::Attributes::read(&self.folder, &self.folder.metadata()?)?;
        dumped.origin.insert(TOP_KEY.to_owned(), serde_json::to_string(&top)?);
        dumped.origin.insert(EXCLUDE_KEY.to_owned(), serde_json::to_string(&self.exclude)?);
        Ok(dumped)
    }

    /// The files stay empty, as the work folder has no room for a volume's content.
    fn rehearse(&self, restore: &Restore<'_>) -> Result<bool> {
        let trial = Files { folder: restore.work_folder.join("trial"), exclude: Vec::new(), ownership: self.ownership };
        let restored = trial.replace(restore, Contents::Discard);
        restored.and(swap::remove(&trial.folder)).map(|()| true)
    }

    fn inspect(&self, restore: &Restore<'_>) -> Result<Atomicity> {
        if self.folder.exists() {
            self.take_over(restore.overwrite)?;
        }
        Ok(Atomicity::Staged)
    }

    fn restore(&self, restore: &Restore<'_>) -> Result<()> {
        self.replace(restore, Contents::Write)
    }

    fn can_undo(&self, uid: &str) -> Result<bool> {
        let _lock = self.wait_for_lock();
        Swap::at(&self.folder).is_finished_by(uid)
    }

    fn undo(&self) -> Result<()> {
        let _lock = self.wait_for_lock();
        Swap::at(&self.folder).undo()
    }

    fn clean_up(&self, _: &str) -> Result<()> {
        let _lock = self.wait_for_lock();
        Swap::at(&self.folder).clean_up()
    }
}

impl Files {
    /// Returns a lock that keeps other restores out.
    fn take_over(&self, overwrite: bool) -> Result<File> {
        let lock = File::open(&self.folder).context("cannot open the claim")?;
        // A file system without locks is no reason to refuse: the roles let one restore run at a time as well.
        ensure!(!matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)), "another restore is using the claim");
        let is_data = |name: &PathBuf| !Exclusions::default().covers(name);
        let is_empty = !Swap::at(&self.folder).is_unfinished() && !names_in(&self.folder)?.iter().any(is_data);
        ensure!(overwrite || is_empty, "the claim is not empty; {HOW_TO_OVERWRITE}");
        ensure!(!is_stored_backup(&self.folder), "the folder is a stored backup");
        nix::unistd::access(&self.folder, nix::unistd::AccessFlags::W_OK).context("cannot write to the claim")?;
        Ok(lock)
    }

    /// `None` if there is no folder, or its file system has no locks.
    fn wait_for_lock(&self) -> Option<File> {
        File::open(&self.folder).ok().filter(|folder| folder.lock().is_ok())
    }

    fn replace(&self, restore: &Restore<'_>, contents: Contents) -> Result<()> {
        let existed = self.folder.exists();
        fs::create_dir_all(&self.folder).context("cannot make the folder")?;
        let (_lock, swap) = (self.take_over(restore.overwrite)?, Swap::at(&self.folder));
        swap.clean_up()?;
        let replace = || {
            let mut archive = (restore.open)()?;
            let folders = unpack::unpack(&mut archive, &swap.prepare()?, self.ownership, contents)?;
            codec::drain(&mut archive)?;
            let exclude: Vec<String> = recorded(restore.origin, EXCLUDE_KEY)?.unwrap_or_else(|| self.exclude.clone());
            let top = recorded(restore.origin, TOP_KEY)?.filter(|_| contents == Contents::Write);
            swap.carry_out(restore.uid, Exclusions::parse(&exclude)?, &folders, top, self.ownership)
        };
        or_undo(replace(), || {
            swap.clean_up()?;
            Ok(if existed { Ok(()) } else { fs::remove_dir(&self.folder) }?)
        })
    }
}

impl Exclusions {
    fn parse(patterns: &[String]) -> Result<Exclusions> {
        let parse = |text: &String| glob::Pattern::new(text).with_context(|| format!("cannot exclude {text:?}"));
        Ok(Exclusions { patterns: patterns.iter().map(parse).collect::<Result<_>>()?, ..Exclusions::default() })
    }

    fn covers(&self, name: &Path) -> bool {
        NOT_DATA.iter().any(|other| name == Path::new(other))
            || self.backups.contains(name)
            || self.patterns.iter().any(|pattern| pattern.matches(&name.to_string_lossy()))
    }
}

fn recorded<T: serde::de::DeserializeOwned>(origin: &Origin, key: &str) -> Result<Option<T>> {
    origin
        .get(key)
        .map(|text| serde_json::from_str(text).with_context(|| format!("the manifest's {key} is damaged")))
        .transpose()
}

fn is_stored_backup(folder: &Path) -> bool {
    let manifest = folder.join(MANIFEST);
    folder.join(SUMS).is_file()
        && manifest.is_file()
        && fs::read(manifest).is_ok_and(|text| Manifest::parse(&text).is_ok())
}

fn names_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into())).collect()
}
