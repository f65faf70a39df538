//! From a tar archive to a folder, and to nowhere else.
//!
//! An entry must lie in a folder that the archive itself has made, and is never written over an earlier one. So no
//! path leads through a symbolic link, whatever the link points to.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use tar::{Archive, Entry, EntryType, Header};

use super::NOT_DATA;

/// The archive's folders. Their modes and times are set last, since filling and moving them would spoil both.
#[derive(Default)]
pub struct Folders {
    names: HashSet<PathBuf>,
    attributes: Vec<(PathBuf, Attributes)>,
}

struct Attributes {
    mode: u32,
    owner: (u32, u32),
    modified: SystemTime,
}

/// Checks every entry, and writes nothing.
pub fn validate(archive: &mut dyn Read) -> Result<()> {
    walk(archive, |_, _| Ok(())).map(drop)
}

/// `into` is an empty folder.
pub fn unpack(archive: &mut dyn Read, into: &Path) -> Result<Folders> {
    walk(archive, |entry, name| {
        let path = into.join(name);
        match entry.header().entry_type() {
            EntryType::Directory => fs::create_dir(path)?,
            EntryType::Link => fs::hard_link(into.join(entry.link_name()?.unwrap_or_default()), path)?,
            _ => drop(entry.unpack(path)?),
        }
        Ok(())
    })
}

fn walk(
    input: &mut dyn Read,
    mut visit: impl FnMut(&mut Entry<'_, &mut dyn Read>, &Path) -> Result<()>,
) -> Result<Folders> {
    let mut archive = Archive::new(input);
    archive.set_overwrite(false);
    archive.set_preserve_permissions(true);
    archive.set_preserve_ownerships(may_set_owners());
    let mut folders = Folders::default();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let visited = folders.admit(&entry, &name).and_then(|()| visit(&mut entry, &name));
        visited.with_context(|| format!("cannot restore {}", name.display()))?;
    }
    Ok(folders)
}

impl Folders {
    fn admit(&mut self, entry: &Entry<'_, &mut dyn Read>, name: &Path) -> Result<()> {
        ensure!(self.contain(name), "its path leads outside the archive's own folders");
        ensure!(!NOT_DATA.iter().any(|other| name == Path::new(other)), "its name is reserved");
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Symlink => {}
            EntryType::Link => {
                let is_inside = entry.link_name()?.is_some_and(|first| self.contain(&first));
                ensure!(is_inside, "it is a hard link to outside the archive's own folders");
            }
            EntryType::Directory => {
                self.names.insert(name.to_owned());
                self.attributes.push((name.to_owned(), Attributes::of(entry.header())?));
            }
            other => bail!("it is of the type {other:?}, which a backup never holds"),
        }
        Ok(())
    }

    fn contain(&self, name: &Path) -> bool {
        name.components().all(|part| matches!(part, Component::Normal(_)))
            && name.parent().is_some_and(|parent| parent.as_os_str().is_empty() || self.names.contains(parent))
    }

    /// Gives the folders, now under `root`, their attributes: the innermost first, while it can still be reached.
    pub fn settle(&self, root: &Path) -> Result<()> {
        for (name, attributes) in self.attributes.iter().rev() {
            attributes.put_on(&root.join(name)).with_context(|| format!("cannot restore {}", name.display()))?;
        }
        Ok(())
    }
}

impl Attributes {
    fn of(header: &Header) -> Result<Attributes> {
        let modified = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(header.mtime()?));
        Ok(Attributes {
            mode: header.mode()?,
            owner: (header.uid()?.try_into()?, header.gid()?.try_into()?),
            modified: modified.unwrap_or(SystemTime::UNIX_EPOCH),
        })
    }

    fn put_on(&self, path: &Path) -> Result<()> {
        let folder = File::open(path)?;
        folder.set_modified(self.modified)?;
        if may_set_owners() {
            std::os::unix::fs::fchown(&folder, Some(self.owner.0), Some(self.owner.1))?;
        }
        Ok(folder.set_permissions(fs::Permissions::from_mode(self.mode))?)
    }
}

fn may_set_owners() -> bool {
    nix::unistd::geteuid().is_root()
}
