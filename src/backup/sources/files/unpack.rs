//! From a tar archive to a folder, and to nowhere else.
//!
//! An entry must lie in a folder that the archive itself has made, and is never written over an earlier one. So no
//! path leads through a symbolic link, whatever the link points to.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tar::EntryType;

use super::NOT_DATA;
use super::attributes::Attributes;
use super::tar_format::{self, Entry};
use crate::backup::codec::BUFFER_BYTES;
use crate::backup::sources::Ownership;

/// The archive's folders. They get their modes, ACLs and times last, since filling and moving them would spoil those.
#[derive(Default)]
pub struct Folders(BTreeMap<PathBuf, Attributes>);

#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    Write,
    /// Files are created and get their attributes, but stay empty.
    Discard,
}

/// Checks every entry, and writes nothing.
pub fn validate(archive: &mut dyn Read) -> Result<()> {
    walk(archive, |_, _| Ok(())).map(drop)
}

/// `into` is an empty folder.
pub fn unpack(archive: &mut dyn Read, into: &Path, ownership: Ownership, contents: Contents) -> Result<Folders> {
    walk(archive, |entry, content| {
        let path = into.join(&entry.name);
        match entry.kind {
            EntryType::Link => return Ok(fs::hard_link(into.join(&entry.link), path)?),
            EntryType::Directory => {
                DirBuilder::new().mode(0o700).create(&path)?;
                return entry.attributes.set_owner(&path, ownership);
            }
            EntryType::Symlink => std::os::unix::fs::symlink(&entry.link, &path)?,
            _ => {
                let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
                if contents == Contents::Write {
                    for extent in &entry.extents {
                        file.seek(SeekFrom::Start(extent.start))?;
                        crate::backup::tool::copy(&mut content.take(extent.end - extent.start), &mut file)?;
                    }
                    file.set_len(entry.size)?;
                }
            }
        }
        entry.attributes.apply(&path, ownership)
    })
}

/// `visit` gets each entry that is safe to unpack, and its stored bytes.
fn walk(input: &mut dyn Read, mut visit: impl FnMut(&Entry, &mut dyn Read) -> Result<()>) -> Result<Folders> {
    let (mut input, mut folders) = (BufReader::with_capacity(BUFFER_BYTES, input), Folders::default());
    while let Some(entry) = Entry::read_header(&mut input)? {
        let mut content = input.by_ref().take(entry.stored_bytes());
        let visited = folders.admit(&entry).and_then(|()| visit(&entry, &mut content));
        visited.with_context(|| format!("cannot restore {}", entry.name.display()))?;
        io::copy(&mut content, &mut io::sink())?;
        ensure!(content.limit() == 0, "the archive ends early");
        tar_format::skip_padding(&mut input, entry.stored_bytes())?;
    }
    Ok(folders)
}

impl Folders {
    fn admit(&mut self, Entry { name, kind, link, attributes, .. }: &Entry) -> Result<()> {
        ensure!(self.contain(name), "its path leads outside the archive's own folders");
        ensure!(!NOT_DATA.iter().any(|other| name == Path::new(other)), "its name is reserved");
        match kind {
            EntryType::Regular | EntryType::Symlink => {}
            EntryType::Link => ensure!(self.contain(link), "it is a hard link to outside the archive's own folders"),
            EntryType::Directory => drop(self.0.insert(name.clone(), attributes.clone())),
            other => bail!("it is of the type {other:?}, which a backup never holds"),
        }
        Ok(())
    }

    fn contain(&self, name: &Path) -> bool {
        name.components().all(|part| matches!(part, Component::Normal(_)))
            && name.parent().is_some_and(|parent| parent.as_os_str().is_empty() || self.0.contains_key(parent))
    }

    /// Gives the folders, now under `root`, their attributes: the innermost first, while it can still be reached.
    pub fn apply_attributes(&self, root: &Path, ownership: Ownership) -> Result<()> {
        for (name, attributes) in self.0.iter().rev() {
            attributes
                .apply(&root.join(name), ownership)
                .with_context(|| format!("cannot restore {}", name.display()))?;
        }
        Ok(())
    }
}
