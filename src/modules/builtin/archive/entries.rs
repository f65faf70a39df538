//! Reading tar and zip files as one kind of thing.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::modules::Failure;
use crate::modules::builtin::files::Attempt;

/// The system's own limit on a path.
const MAX_LINK: u64 = 4096;

/// What may stand between two entries of a tar file.
const MAX_HEADERS: u64 = 1 << 20;

pub enum Kind {
    File,
    Folder,
    Symlink(PathBuf),
    /// Another name for an earlier entry.
    HardLink(PathBuf),
}

pub struct Entry<'a> {
    pub name: PathBuf,
    pub kind: Kind,
    pub mode: Option<u32>,
    /// In seconds since 1970.
    pub modified: Option<u64>,
    pub size: u64,
    pub content: &'a mut dyn Read,
}

type Visit<'v> = &'v mut dyn FnMut(Entry<'_>) -> Result<(), Failure>;

/// Visits each entry. The content tells the format, not the name; returns what Ansible calls that format.
pub fn for_each(archive: &Path, visit: Visit<'_>) -> Result<&'static str, Failure> {
    let mut file = BufReader::new(File::open(archive).attempt("read", archive)?);
    let (handler, tar): (_, Box<dyn Read>) = match file.fill_buf().attempt("read", archive)? {
        [b'P', b'K', 3 | 5, 4 | 6, ..] => return zip_entries(file, archive, visit).map(|()| "ZipArchive"),
        [0x1f, 0x8b, ..] => ("TgzArchive", Box::new(flate2::bufread::MultiGzDecoder::new(file))),
        [b'B', b'Z', b'h', ..] => ("TarBzipArchive", Box::new(bzip2::bufread::MultiBzDecoder::new(file))),
        [0xfd, b'7', b'z', ..] => ("TarXzArchive", Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(file))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            ("TarZstdArchive", Box::new(zstd::Decoder::with_buffer(file).attempt("read", archive)?))
        }
        head if head.len() >= 512 => ("TarArchive", Box::new(file)),
        _ => return Err("it is no tar or zip file").attempt("unpack", archive),
    };
    let allowance = Cell::new(MAX_HEADERS);
    for entry in
        tar::Archive::new(Rationed { source: tar, allowance: &allowance }).entries().attempt("unpack", archive)?
    {
        let mut entry = entry.attempt("unpack", archive)?;
        allowance.set(entry.size().saturating_add(MAX_HEADERS));
        if !entry.header().entry_type().is_pax_global_extensions() {
            visit(tar_entry(&mut entry).attempt("unpack", archive)?)?;
        }
    }
    Ok(handler)
}

/// The `tar` crate reads a long name into memory whole, however long it claims to be.
struct Rationed<'a> {
    source: Box<dyn Read>,
    allowance: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("an entry's headers are over the limit of 1 MiB"))?);
        Ok(length)
    }
}

fn tar_entry<'a>(entry: &'a mut tar::Entry<'_, impl Read>) -> io::Result<Entry<'a>> {
    use tar::EntryType::{Continuous, Directory, GNUSparse, Link, Regular, Symlink};
    let (name, target) = (entry.path()?.into_owned(), entry.link_name()?.unwrap_or_default().into_owned());
    let kind = match entry.header().entry_type() {
        Regular | Continuous | GNUSparse => Kind::File,
        Directory => Kind::Folder,
        Symlink => Kind::Symlink(target),
        Link => Kind::HardLink(target),
        _ => return Err(io::Error::other(format!("{} is no file, folder or link", name.display()))),
    };
    let (mode, modified) = (entry.header().mode().ok(), entry.header().mtime().ok());
    Ok(Entry { name, kind, mode, modified, size: entry.size(), content: entry })
}

fn zip_entries(file: BufReader<File>, archive: &Path, visit: Visit<'_>) -> Result<(), Failure> {
    let mut zip = zip::ZipArchive::new(file).attempt("unpack", archive)?;
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index).attempt("unpack", archive)?;
        let name = PathBuf::from(&*entry.name().attempt("unpack", archive)?);
        let kind = if entry.is_symlink() {
            Kind::Symlink(io::read_to_string((&mut entry).take(MAX_LINK)).attempt("unpack", archive)?.into())
        } else if entry.is_dir() {
            Kind::Folder
        } else {
            Kind::File
        };
        let mode = entry.unix_mode().filter(|mode| mode & 0o777 != 0);
        visit(Entry { name, kind, mode, modified: None, size: entry.size(), content: &mut entry })?;
    }
    Ok(())
}
