//! Entries of a GNU tar archive, with extended attributes in PAX headers as GNU tar writes them.
//!
//! The `tar` crate encodes the header blocks. Its own reader and writer are not used: they normalise names and link
//! targets, lose an attribute whose value holds a line break, and cannot store a file at a size of our choosing.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use percent_encoding::{percent_decode, percent_encode_byte};
use tar::{EntryType, GnuExtSparseHeader, GnuSparseHeader, Header};

use super::attributes::Attributes;

const BLOCK_BYTES: u64 = 512;
const XATTR_PREFIX: &str = "SCHILY.xattr.";
/// The most that is read into memory for one entry's name or attributes.
const MAX_EXTENSION_BYTES: u64 = 16 << 20;

pub struct Entry {
    pub name: PathBuf,
    /// `Regular` also for a file with holes.
    pub kind: EntryType,
    pub attributes: Attributes,
    /// What a link points to.
    pub link: PathBuf,
    pub size: u64,
    /// The parts of a file that are not holes. Their bytes follow the header.
    pub extents: Vec<Range<u64>>,
}

impl Entry {
    pub fn stored_bytes(&self) -> u64 {
        self.extents.iter().map(|extent| extent.end - extent.start).sum()
    }

    pub fn has_holes(&self) -> bool {
        self.stored_bytes() != self.size
    }

    /// Writes the headers. The caller then writes the extents, and calls [`pad`].
    pub fn write_header(&self, output: &mut dyn Write) -> io::Result<()> {
        let Attributes { mode, uid, gid, modified, extended } = &self.attributes;
        if !extended.is_empty() {
            let records: Vec<u8> = extended.iter().flat_map(|(name, value)| pax_record(name, value)).collect();
            write_extension(output, Header::new_ustar(), EntryType::XHeader, &records)?;
        }
        let mut header = Header::new_gnu();
        let fields = header.as_old_mut();
        for (field, path, long_kind) in [
            (&mut fields.name, &self.name, EntryType::GNULongName),
            (&mut fields.linkname, &self.link, EntryType::GNULongLink),
        ] {
            let bytes = path.as_os_str().as_bytes();
            if bytes.len() >= field.len() {
                write_extension(output, Header::new_gnu(), long_kind, &[bytes, b"\0"].concat())?;
            }
            field.iter_mut().zip(bytes).for_each(|(place, byte)| *place = *byte);
        }
        header.set_entry_type(if self.has_holes() { EntryType::GNUSparse } else { self.kind });
        header.set_mode(*mode);
        header.set_uid((*uid).into());
        header.set_gid((*gid).into());
        header.set_size(self.stored_bytes());
        match u64::try_from(*modified) {
            Ok(modified) => header.set_mtime(modified),
            // GNU tar's form for a time before 1970: two's complement, in all 12 bytes.
            Err(_) => header.as_old_mut().mtime.copy_from_slice(&i128::from(*modified).to_be_bytes()[4..]),
        }

        // An empty last extent tells where a file ends that ends in a hole.
        let mut map = self.extents.iter().cloned().chain(std::iter::once(self.size..self.size)).peekable();
        let mut fill = |places: &mut [GnuSparseHeader]| {
            for (place, extent) in places.iter_mut().zip(&mut map) {
                place.set_offset(extent.start);
                place.set_length(extent.end - extent.start);
            }
            map.peek().is_some()
        };
        let mut is_extended = false;
        if let Some(gnu) = header.as_gnu_mut().filter(|_| self.has_holes()) {
            gnu.set_real_size(self.size);
            is_extended = fill(&mut gnu.sparse);
            gnu.set_is_extended(is_extended);
        }
        header.set_cksum();
        output.write_all(header.as_bytes())?;
        while is_extended {
            let mut block = GnuExtSparseHeader::new();
            is_extended = fill(&mut block.sparse);
            block.set_is_extended(is_extended);
            output.write_all(block.as_bytes())?;
        }
        Ok(())
    }

    /// Reads the headers of the next entry, if there is one. The caller then reads the extents, and calls [`skip_padding`].
    pub fn read_header(input: &mut dyn Read) -> Result<Option<Entry>> {
        let (mut name, mut link, mut extended, mut header) = (None, None, Vec::new(), Header::new_old());
        loop {
            input.read_exact(header.as_mut_bytes()).context("the archive ends early")?;
            if header.as_bytes().iter().all(|byte| *byte == 0) {
                return Ok(None);
            }
            let mut extension = || read_extension(input, header.entry_size()?);
            let without_end = |bytes: Vec<u8>| bytes.strip_suffix(b"\0").map(<[u8]>::to_vec).or(Some(bytes));
            match header.entry_type() {
                EntryType::GNULongName => name = without_end(extension()?),
                EntryType::GNULongLink => link = without_end(extension()?),
                EntryType::XHeader => {
                    extended = parse_pax(&extension()?).context("the archive has a damaged PAX header")?
                }
                _ => break,
            }
        }
        let path = |bytes: Vec<u8>| PathBuf::from(OsString::from_vec(bytes));
        let (uid, gid, size) = (header.uid()?.try_into()?, header.gid()?.try_into()?, header.entry_size()?);
        let mut entry = Entry {
            name: path(name.unwrap_or_else(|| header.path_bytes().into_owned())),
            kind: header.entry_type(),
            attributes: Attributes {
                mode: header.mode()? & 0o7777,
                uid,
                gid,
                modified: header.mtime()?.cast_signed(),
                extended,
            },
            link: path(link.or_else(|| header.link_name_bytes().map(Into::into)).unwrap_or_default()),
            size,
            extents: std::iter::once(0..size).collect(),
        };
        if let Some(gnu) = header.as_gnu().filter(|_| entry.kind == EntryType::GNUSparse) {
            (entry.kind, entry.size, entry.extents) = (EntryType::Regular, gnu.real_size()?, extents_in(&gnu.sparse)?);
            let (mut is_extended, mut block) = (gnu.is_extended(), GnuExtSparseHeader::new());
            while is_extended {
                input.read_exact(block.as_mut_bytes())?;
                entry.extents.extend(extents_in(&block.sparse)?);
                is_extended = block.is_extended();
            }
            let is_in_order = entry.extents.windows(2).all(|pair| pair[0].end <= pair[1].start);
            ensure!(is_in_order && entry.stored_bytes() == size, "the archive has a damaged map of holes");
        }
        Ok(Some(entry))
    }
}

/// Fills the block that `size` bytes of content end in.
pub fn pad(output: &mut dyn Write, size: u64) -> io::Result<()> {
    output.write_all(&[0; BLOCK_BYTES as usize][..padding(size)])
}

pub fn skip_padding(input: &mut dyn Read, size: u64) -> io::Result<()> {
    input.read_exact(&mut [0; BLOCK_BYTES as usize][..padding(size)])
}

pub fn write_end(output: &mut dyn Write) -> io::Result<()> {
    output.write_all(&[0; 2 * BLOCK_BYTES as usize])
}

fn padding(size: u64) -> usize {
    (size.wrapping_neg() % BLOCK_BYTES) as usize
}

fn extents_in(places: &[GnuSparseHeader]) -> io::Result<Vec<Range<u64>>> {
    let extent = |place: &GnuSparseHeader| Ok(place.offset()?..place.offset()?.saturating_add(place.length()?));
    places.iter().filter(|place| !place.is_empty()).map(extent).collect()
}

fn write_extension(output: &mut dyn Write, mut header: Header, kind: EntryType, content: &[u8]) -> io::Result<()> {
    const NAME: &[u8] = b"././@LongLink";
    header.as_old_mut().name[..NAME.len()].copy_from_slice(NAME);
    header.set_entry_type(kind);
    header.set_mode(0o644);
    header.set_size(content.len() as u64);
    header.set_cksum();
    output.write_all(header.as_bytes())?;
    output.write_all(content)?;
    pad(output, content.len() as u64)
}

fn read_extension(input: &mut dyn Read, size: u64) -> Result<Vec<u8>> {
    ensure!(size <= MAX_EXTENSION_BYTES, "the archive has a header of {size} bytes");
    let mut content = vec![0; usize::try_from(size)?];
    input.read_exact(&mut content)?;
    skip_padding(input, size)?;
    Ok(content)
}

/// `LENGTH KEY=VALUE` and a line break, where the length counts its own digits too.
fn pax_record(name: &[u8], value: &[u8]) -> Vec<u8> {
    let mut key = format!(" {XATTR_PREFIX}").into_bytes();
    // GNU tar decodes only these two.
    name.iter().for_each(|byte| match byte {
        b'=' | b'%' => key.extend(percent_encode_byte(*byte).bytes()),
        _ => key.push(*byte),
    });
    let rest = [&key, &b"="[..], value, b"\n"].concat();
    let digits = |number: usize| number.to_string().len();
    [(rest.len() + digits(rest.len() + digits(rest.len()))).to_string().into_bytes(), rest].concat()
}

/// The extended attributes among the records.
fn parse_pax(mut records: &[u8]) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut extended = Vec::new();
    while !records.is_empty() {
        let space = records.iter().position(|byte| *byte == b' ')?;
        let (record, rest) = records.split_at_checked(str::from_utf8(&records[..space]).ok()?.parse().ok()?)?;
        if let Some(pair) = record.get(space + 1..)?.strip_suffix(b"\n")?.strip_prefix(XATTR_PREFIX.as_bytes()) {
            let equals = pair.iter().position(|byte| *byte == b'=')?;
            extended.push((percent_decode(&pair[..equals]).collect(), pair[equals + 1..].to_vec()));
        }
        records = rest;
    }
    Some(extended)
}
