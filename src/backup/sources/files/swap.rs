//! Exchanging a folder's entries for those that were unpacked beside them, in a way that can be undone.
//!
//! The exchange is a list of renames, which is written to a journal before the first. The journal's name says how far
//! the restore is, so that another process can undo it or finish it. What the backup excluded is never moved, nor is a
//! stored backup that the archive lacks, nor the folders that lead to either.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{AccessFlags, access, geteuid};
use serde::{Deserialize, Serialize};

use super::attributes::{self, Attributes, set_mode};
use super::unpack::Folders;
use super::{Exclusions, STAGING, is_stored_backup, names_in};
use crate::backup::report;
use crate::backup::sources::Ownership;

/// The journal's names: while the renames are under way, when all are done, and once the old entries are being deleted.
const SWAPPING: &str = "swapping.json";
const SWAPPED: &str = "swapped.json";
const RELEASING: &str = "releasing.json";

pub struct Swap<'a> {
    root: &'a Path,
    staging: PathBuf,
}

/// Paths are from the root. They are `OsString`s, which JSON can hold whatever their bytes.
#[derive(Default, Serialize, Deserialize)]
struct Journal {
    uid: String,
    renames: Vec<(OsString, OsString)>,
    /// The folders that stay, with the attributes that they had.
    kept: Vec<(OsString, Attributes)>,
    /// What the root gets at the very end, as its mode may forbid all the rest.
    top: Option<Attributes>,
    ownership: Ownership,
}

impl<'a> Swap<'a> {
    pub fn at(root: &'a Path) -> Swap<'a> {
        Swap { root, staging: root.join(STAGING) }
    }

    pub fn is_unfinished(&self) -> bool {
        self.staging.join(SWAPPING).exists()
    }

    pub fn is_finished_by(&self, uid: &str) -> Result<bool> {
        Ok(self.read(SWAPPED)?.is_some_and(|journal| journal.uid == uid))
    }

    /// Returns an empty folder for the new entries.
    pub fn prepare(&self) -> Result<PathBuf> {
        fs::create_dir(&self.staging).context("cannot write to the claim")?;
        attributes::remove_acls(&self.staging);
        // Others may see that there is a journal, so that a backup by another user can tell.
        set_mode(&self.staging, 0o711)?;
        ["old", "new"].iter().try_for_each(|name| DirBuilder::new().mode(0o700).create(self.staging.join(name)))?;
        Ok(self.staging.join("new"))
    }

    pub fn carry_out(
        &self,
        uid: &str,
        mut exclusions: Exclusions,
        folders: &Folders,
        top: Option<Attributes>,
        ownership: Ownership,
    ) -> Result<()> {
        let mut journal = Journal { uid: uid.to_owned(), top, ownership, ..Journal::default() };
        let kept = self.survey(&mut exclusions)?;
        self.plan(Path::new(""), &exclusions, &kept, &mut journal)?;
        if let Some(first) = exclusions.backups.first() {
            report::warn(format!("the backups that are stored in the target, such as {}, were kept", first.display()));
        }
        let draft = self.staging.join("draft.json");
        fs::write(&draft, serde_json::to_vec(&journal)?)?;
        self.advance("draft.json", SWAPPING)?;
        journal.renames.iter().try_for_each(|(from, to)| self.rename(from, to))?;
        folders.apply_attributes(self.root, ownership)?;
        self.advance(SWAPPING, SWAPPED)
    }

    /// Puts the old entries back, unless their deletion has begun.
    pub fn undo(&self) -> Result<()> {
        if self.staging.join(SWAPPED).exists() {
            self.advance(SWAPPED, SWAPPING)?;
        }
        self.clean_up()
    }

    /// Undoes an exchange that is unfinished, and completes one that is finished. Then nothing of ours is left.
    pub fn clean_up(&self) -> Result<()> {
        if let Some(journal) = self.read(SWAPPING)? {
            self.reverse(&journal)?;
            self.advance(SWAPPING, "undone.json")?;
        } else if self.staging.join(SWAPPED).exists() {
            self.advance(SWAPPED, RELEASING)?;
        }
        let finished = self.read(RELEASING)?;
        remove(&self.staging.join("old"))?;
        remove(&self.staging)?;
        if let Some(Journal { top: Some(top), ownership, .. }) = finished {
            self.set_top(&top, ownership)?;
        }
        Ok(())
    }

    /// Adds the stored backups to `exclusions`, and returns the folders that lead to something excluded. Fails if the old
    /// entries could not be deleted in the end.
    fn survey(&self, exclusions: &mut Exclusions) -> Result<BTreeSet<PathBuf>> {
        let (mut kept, mut entries) = (BTreeSet::new(), walkdir::WalkDir::new(self.root).min_depth(1).into_iter());
        while let Some(entry) = entries.next() {
            let entry = entry.context("cannot read what is to be replaced")?;
            let (name, is_folder) = (entry.path().strip_prefix(self.root)?, entry.file_type().is_dir());
            if is_folder && is_stored_backup(entry.path()) && !is_stored_backup(&self.staging.join("new").join(name)) {
                exclusions.backups.insert(name.to_owned());
            }
            if exclusions.covers(name) {
                kept.extend(name.ancestors().skip(1).map(Path::to_owned));
                if is_folder {
                    entries.skip_current_dir();
                }
            } else if is_folder {
                let owner = entry.metadata()?.uid();
                let may_empty = owner == geteuid().as_raw() || access(entry.path(), AccessFlags::W_OK).is_ok();
                ensure!(may_empty, "cannot replace {}, whose owner is {owner}: run the Job as user 0", name.display());
            }
        }
        Ok(kept)
    }

    /// Adds the renames that exchange the entries of `folder`, which stays.
    fn plan(
        &self,
        folder: &Path,
        exclusions: &Exclusions,
        kept: &BTreeSet<PathBuf>,
        journal: &mut Journal,
    ) -> Result<()> {
        let staged = |name: &Path| Path::new(STAGING).join("new").join(name);
        for name in names_in(&self.root.join(folder))?.iter().map(|name| folder.join(name)) {
            if kept.contains(&name) {
                let path = self.root.join(&name);
                let is_free = self.root.join(staged(&name)).symlink_metadata().ok().is_none_or(|new| new.is_dir());
                ensure!(is_free, "{} holds excluded files, and is no folder in the backup", name.display());
                journal.kept.push((name.clone().into(), Attributes::read(&path, &path.metadata()?)?));
                self.plan(&name, exclusions, kept, journal)?;
            } else if !exclusions.covers(&name) {
                let aside = Path::new(STAGING).join("old").join(journal.renames.len().to_string());
                journal.renames.push((name.into(), aside.into()));
            }
        }
        let new = self.root.join(staged(folder));
        for name in if new.exists() { names_in(&new)? } else { Vec::new() }.iter().map(|name| folder.join(name)) {
            if !kept.contains(&name) && !exclusions.backups.contains(&name) {
                journal.renames.push((staged(&name).into(), name.into()));
            }
        }
        Ok(())
    }

    /// Each rename that was made has left its target there and its source free, so this can be repeated.
    fn reverse(&self, journal: &Journal) -> Result<()> {
        let exists = |name: &OsString| self.root.join(name).symlink_metadata().is_ok();
        let put_back_attributes = || {
            for (name, attributes) in &journal.kept {
                // A folder whose attributes the user may not set has not had them changed either.
                let _ = attributes.apply(&self.root.join(name), Ownership::Keep);
            }
        };
        // Once for the modes, which the renames may need, and again for the times, which they spoil.
        put_back_attributes();
        for (from, to) in journal.renames.iter().rev() {
            // An application that still runs may have made a new entry where an old one belongs.
            if Path::new(to).starts_with(STAGING) && exists(to) && exists(from) {
                self.rename(from, &Path::new(to).with_extension("displaced").into())?;
            }
            if exists(to) && !exists(from) {
                self.rename(to, from)?;
            }
        }
        put_back_attributes();
        Ok(())
    }

    /// Moving a folder takes the right to write to it, which its owner can give itself for the moment.
    fn rename(&self, from: &OsString, to: &OsString) -> Result<()> {
        let (source, target) = (self.root.join(from), self.root.join(to));
        let rename = || {
            let found = source.symlink_metadata()?;
            if !found.is_dir() || access(&source, AccessFlags::W_OK).is_ok() {
                return fs::rename(&source, &target);
            }
            set_mode(&source, found.mode() | 0o200)?;
            let renamed = fs::rename(&source, &target);
            set_mode(if renamed.is_ok() { &target } else { &source }, found.mode()).and(renamed)
        };
        rename().with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
    }

    /// The top of a volume mostly belongs to whoever provisioned it, and then only user 0 can change it.
    fn set_top(&self, top: &Attributes, ownership: Ownership) -> Result<()> {
        let present = Attributes::read(self.root, &self.root.metadata()?)?;
        let has_owner = ownership == Ownership::Drop || (present.uid, present.gid) == (top.uid, top.gid);
        let is_as_wanted = has_owner && present.mode == top.mode && present.extended == top.extended;
        if top.apply(self.root, ownership).is_err() && !is_as_wanted {
            // What can be set without the owner still is.
            let _ = top.apply(self.root, Ownership::Drop);
            let Attributes { uid, gid, mode, .. } = top;
            report::warn(format!("the Job's user may not give the top folder its owner {uid}:{gid} and mode {mode:o}"));
        }
        Ok(())
    }

    /// Renames the journal, once all that was written before is on the disk.
    fn advance(&self, from: &str, to: &str) -> Result<()> {
        let staging = File::open(&self.staging)?;
        #[cfg(target_os = "linux")]
        nix::unistd::syncfs(&staging)?;
        fs::rename(self.staging.join(from), self.staging.join(to))?;
        Ok(staging.sync_all()?)
    }

    fn read(&self, name: &str) -> Result<Option<Journal>> {
        match fs::read(self.staging.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            text => Ok(Some(serde_json::from_slice(&text?).context("the restore's journal is damaged")?)),
        }
    }
}

/// Removes the folder at `path` if there is one, read-only folders included, and follows no link.
pub fn remove(path: &Path) -> Result<()> {
    fn make_writable(folder: &Path) {
        // If this is refused and was needed, the removal says so.
        let _ = set_mode(folder, 0o700);
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .for_each(|entry| make_writable(&entry.path()));
    }
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_writable(path);
            fs::remove_dir_all(path)
        }
        removed => removed,
    }
    .with_context(|| format!("cannot remove {}", path.display()))
}
