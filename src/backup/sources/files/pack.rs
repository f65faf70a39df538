//! From a folder to a tar archive, with modes, owners, times and links.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, Metadata, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tar::{Builder, EntryType, Header};

use super::NOT_DATA;
use crate::backup::manifest::Origin;

struct Packer<'a> {
    archive: Builder<&'a mut dyn Write>,
    /// Where each file with several names was first stored, by device and inode.
    first_names: HashMap<(u64, u64), PathBuf>,
    stored: u64,
    skipped: u64,
}

pub fn pack(folder: &Path, exclude: &[glob::Pattern], output: &mut dyn Write) -> Result<Origin> {
    ensure!(folder.is_dir(), "the claim has no such folder");
    let name_of = |path: &Path| path.strip_prefix(folder).unwrap_or(path).to_owned();
    let is_wanted = |name: &Path| {
        !NOT_DATA.iter().any(|other| name == Path::new(other)) && !exclude.iter().any(|glob| glob.matches_path(name))
    };
    let mut packer = Packer { archive: Builder::new(output), first_names: HashMap::new(), stored: 0, skipped: 0 };
    let entries = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| is_wanted(&name_of(entry.path()))) {
        let (path, name) = entry.map(|entry| (entry.path().to_owned(), name_of(entry.path())))?;
        packer.add(&path, &name).with_context(|| format!("cannot back up {}", name.display()))?;
    }
    packer.archive.finish()?;
    let counts = [("entries", packer.stored), ("skipped", packer.skipped)];
    Ok(counts.into_iter().map(|(name, count)| (name.to_owned(), count.to_string())).collect())
}

impl Packer<'_> {
    fn add(&mut self, path: &Path, name: &Path) -> Result<()> {
        let found = path.symlink_metadata()?;
        let mut header = Header::new_gnu();
        header.set_metadata(&found);
        if found.is_dir() {
            self.archive.append_data(&mut header, name, io::empty())?;
        } else if found.is_symlink() {
            self.archive.append_link(&mut header, name, fs::read_link(path)?)?;
        } else if !found.is_file() {
            tracing::warn!("{} is a socket, pipe or device, and is left out", name.display());
            self.skipped += 1;
            return Ok(());
        } else if let Some(first) = self.earlier_name(&found, name) {
            header.set_entry_type(EntryType::Link);
            header.set_size(0);
            self.archive.append_link(&mut header, name, first)?;
        } else {
            self.add_file(&mut header, path, name, &found)?;
        }
        self.stored += 1;
        Ok(())
    }

    fn earlier_name(&mut self, file: &Metadata, name: &Path) -> Option<PathBuf> {
        if file.nlink() < 2 {
            return None;
        }
        match self.first_names.entry((file.dev(), file.ino())) {
            Entry::Occupied(first) => Some(first.get().clone()),
            Entry::Vacant(place) => {
                place.insert(name.to_owned());
                None
            }
        }
    }

    fn add_file(&mut self, header: &mut Header, path: &Path, name: &Path, before: &Metadata) -> Result<()> {
        let file = OpenOptions::new().read(true).custom_flags(nix::libc::O_NOFOLLOW).open(path)?;
        let mut content = (&file).take(before.len());
        self.archive.append_data(header, name, &mut content)?;
        let version = |file: &Metadata| (file.ino(), file.len(), file.mtime(), file.mtime_nsec());
        let is_whole = content.limit() == 0 && version(&file.metadata()?) == version(before);
        ensure!(is_whole, "it changed while it was read; exclude it, or stop the application with a hook");
        Ok(())
    }
}
