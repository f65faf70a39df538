//! From a folder to a tar archive, with attributes, links and holes.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Place;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::unistd::{Whence, lseek};
use tar::EntryType;

use super::Exclusions;
use super::attributes::Attributes;
use super::tar_format::{self, Entry};
use crate::backup::codec::BUFFER_BYTES;
use crate::backup::sources::Dumped;

/// The origin's key for how many files have holes, if any has.
pub const HOLES_KEY: &str = "filesWithHoles";
/// The system's limit on a path, less what unpacking in the staging folder adds.
const MAX_PATH_BYTES: usize = 4096 - 64;
const CHANGED: &str = "it changed while it was read; exclude it, or stop the application with a hook";

struct Packer<'a> {
    output: BufWriter<&'a mut dyn Write>,
    buffer: Vec<u8>,
    /// Where each file with several names was first stored, by device and inode.
    first_names: HashMap<(u64, u64), PathBuf>,
    stored: u64,
    skipped: u64,
    with_holes: u64,
    has_content: bool,
}

pub fn pack(folder: &Path, exclusions: &Exclusions, output: &mut dyn Write) -> Result<Dumped> {
    let name_of = |path: &Path| path.strip_prefix(folder).unwrap_or(path).to_owned();
    let mut packer = Packer {
        output: BufWriter::new(output),
        buffer: vec![0; BUFFER_BYTES],
        first_names: HashMap::new(),
        stored: 0,
        skipped: 0,
        with_holes: 0,
        has_content: false,
    };
    let entries = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| !exclusions.covers(&name_of(entry.path()))) {
        let (path, name) = entry.map(|entry| (entry.path().to_owned(), name_of(entry.path())))?;
        packer.add(&path, &name).with_context(|| format!("cannot back up {}", name.display()))?;
    }
    tar_format::write_end(&mut packer.output)?;
    packer.output.flush()?;
    let holes = (packer.with_holes > 0).then_some((HOLES_KEY, packer.with_holes));
    let counts = [("entries", packer.stored), ("skipped", packer.skipped)].into_iter().chain(holes);
    let origin = counts.map(|(name, count)| (name.to_owned(), count.to_string())).collect();
    Ok(Dumped { origin, is_empty: !packer.has_content })
}

impl Packer<'_> {
    fn add(&mut self, path: &Path, name: &Path) -> Result<()> {
        ensure!(path.as_os_str().len() <= MAX_PATH_BYTES, "its path is too long to be restored");
        let found = path.symlink_metadata()?;
        if !(found.is_dir() || found.is_symlink() || found.is_file()) {
            tracing::warn!("{} is a socket, pipe or device, and is left out", name.display());
            self.skipped += 1;
            return Ok(());
        }
        let (kind, link) = match self.earlier_name(&found, name) {
            Some(first) => (EntryType::Link, first),
            None if found.is_dir() => (EntryType::Directory, PathBuf::new()),
            None if found.is_symlink() => (EntryType::Symlink, fs::read_link(path)?),
            None => (EntryType::Regular, PathBuf::new()),
        };
        let attributes = Attributes::read(path, &found)?;
        let entry = Entry { name: name.to_owned(), kind, attributes, link, size: 0, extents: Vec::new() };
        self.stored += 1;
        if kind == EntryType::Regular { self.add_file(entry, path) } else { Ok(entry.write_header(&mut self.output)?) }
    }

    fn earlier_name(&mut self, file: &Metadata, name: &Path) -> Option<PathBuf> {
        if !file.is_file() || file.nlink() < 2 {
            return None;
        }
        match self.first_names.entry((file.dev(), file.ino())) {
            Place::Occupied(first) => Some(first.get().clone()),
            Place::Vacant(place) => {
                place.insert(name.to_owned());
                None
            }
        }
    }

    /// Stores the file up to the size that it has when it is opened.
    fn add_file(&mut self, entry: Entry, path: &Path) -> Result<()> {
        let file =
            OpenOptions::new().read(true).custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK).open(path)?;
        let before = file.metadata()?;
        ensure!(before.is_file(), CHANGED);
        let entry = Entry { size: before.len(), extents: extents(&file, &before)?, ..entry };
        entry.write_header(&mut self.output)?;
        let stored = copy_extents(&file, &entry.extents, &mut self.buffer, &mut self.output)?;
        tar_format::pad(&mut self.output, entry.stored_bytes())?;

        // A log has only grown. A database file may have grown too, but what was read of it is no longer what it holds.
        let version = |file: &Metadata| (file.len(), file.ctime(), file.ctime_nsec());
        if version(&file.metadata()?) != version(&before) {
            let is_same = extents(&file, &before)? == entry.extents
                && copy_extents(&file, &entry.extents, &mut self.buffer, &mut io::sink())? == stored;
            ensure!(is_same, CHANGED);
        }
        self.with_holes += u64::from(entry.has_holes());
        self.has_content |= entry.size > 0;
        Ok(())
    }
}

/// The parts of `file` that are not holes, up to the size in `found`.
fn extents(file: &File, found: &Metadata) -> Result<Vec<Range<u64>>> {
    let (size, mut extents) = (found.len(), Vec::new());
    let seek = |from: u64, whence| lseek(file, from.cast_signed(), whence).map(|to| to.cast_unsigned().min(size));
    let mut position = 0;
    while position < size {
        let extent = match seek(position, Whence::SeekData) {
            Ok(start) if start < size => start..seek(start, Whence::SeekHole).context(CHANGED)?,
            Ok(_) | Err(Errno::ENXIO) => break,
            // The file system does not tell.
            Err(_) => position..size,
        };
        position = extent.end;
        extents.push(extent);
    }
    Ok(extents)
}

/// Returns a checksum of what was copied.
fn copy_extents(file: &File, extents: &[Range<u64>], buffer: &mut [u8], output: &mut dyn Write) -> Result<u32> {
    let mut checksum = flate2::Crc::new();
    for extent in extents {
        for start in extent.clone().step_by(buffer.len()) {
            let length = usize::try_from(extent.end - start).map_or(buffer.len(), |left| left.min(buffer.len()));
            match file.read_exact_at(&mut buffer[..length], start) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => anyhow::bail!(CHANGED),
                read => read?,
            }
            checksum.update(&buffer[..length]);
            output.write_all(&buffer[..length])?;
        }
    }
    Ok(checksum.sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Calls its function once the first of a file's content arrives.
    struct Meanwhile<F: FnOnce()>(Option<F>);

    impl<F: FnOnce()> Write for Meanwhile<F> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.take().into_iter().for_each(|action| action());
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_file_may_grow_while_it_is_read_but_not_change() {
        const SIZE: u64 = 1 << 20;
        for (offsets, is_accepted) in [(&[SIZE][..], true), (&[SIZE, 0], false)] {
            let folder = tempfile::tempdir().unwrap();
            let file = File::create(folder.path().join("log")).unwrap();
            file.write_all_at(&vec![1; SIZE as usize], 0).unwrap();
            let write = || offsets.iter().for_each(|offset| file.write_all_at(b"new", *offset).unwrap());
            assert_eq!(pack(folder.path(), &Exclusions::default(), &mut Meanwhile(Some(write))).is_ok(), is_accepted);
        }
    }
}
