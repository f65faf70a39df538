//! Reading a backup. Nothing here yields the end of a part unless every stored byte of it matched the manifest.

use std::collections::BTreeSet;
use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};

use super::codec::{self, Fingerprint, Identities, Observer};
use super::manifest::{self, Kind, MANIFEST, Manifest, Part, SUMS};
use super::sources;
use super::store::Store;

pub struct Stored {
    store: Store,
    pub manifest: Manifest,
    pub checksum: String,
}

impl Stored {
    pub fn open(store: Store) -> Result<Stored> {
        Stored::find(store.clone())?.with_context(|| format!("{store} holds no finished backup: it has no {MANIFEST}"))
    }

    /// `None` if there is no manifest.
    pub fn find(store: Store) -> Result<Option<Stored>> {
        let Some(text) = store.read_small(MANIFEST)? else { return Ok(None) };
        let manifest = Manifest::parse(&text)?;
        let sums = store.read_small(SUMS)?.with_context(|| format!("the backup is damaged: {SUMS} is missing"))?;
        ensure!(sums == manifest.sums(&text), "the backup is damaged: {MANIFEST} and {SUMS} disagree");
        Ok(Some(Stored { store, manifest, checksum: manifest::checksum(&text) }))
    }

    pub fn part(&self, kind: Kind) -> Result<&Part> {
        let part = self.manifest.parts.iter().find(|part| part.kind == kind);
        part.with_context(|| format!("the backup has no {kind} part"))
    }

    /// Needs no key.
    pub fn verify_checksum(&self, part: &Part) -> Result<()> {
        codec::drain(&mut Checked::open(&self.store, part)?)?;
        Ok(())
    }

    /// Decrypts and decompresses all of a part, and checks that it is safe to restore.
    pub fn verify_content(&self, part: &Part, identities: &Identities) -> Result<()> {
        let outcome = self.content(part, identities).and_then(|mut content| {
            sources::validate(part.kind, &mut content)?;
            Ok(codec::drain(&mut content)?)
        });
        // Damage upsets a decoder before the checksum is reached, and the checksum says it more plainly.
        outcome.map(drop).or_else(|error| self.verify_checksum(part).and(Err(error)))
    }

    pub fn content(&self, part: &Part, identities: &Identities) -> Result<Box<dyn Read>> {
        codec::decode(Checked::open(&self.store, part)?, self.manifest.is_encrypted().then_some(identities))
    }
}

/// The folders at or below `store` that hold a backup or a piece of one, by their relative paths.
pub fn folders_with_backups(store: &Store) -> Result<BTreeSet<String>> {
    let folder_of = |path: String| {
        let (folder, file) = path.rsplit_once('/').unwrap_or(("", &path));
        manifest::is_backup_file(file).then(|| folder.to_owned())
    };
    Ok(store.files()?.into_iter().filter_map(folder_of).collect())
}

/// A part's stored bytes. The last of them are handed out only if the whole matches the manifest.
pub struct Checked {
    stored: Box<dyn Read>,
    seen: Fingerprint,
    file: String,
    size: u64,
    sha256: String,
}

impl Checked {
    pub fn open(store: &Store, Part { file, size, sha256, .. }: &Part) -> Result<Checked> {
        match store.size(file)? {
            None => bail!("the backup is damaged: {file} is missing"),
            Some(found) => ensure!(found == *size, "the backup is damaged: {file} has {found} bytes, not {size}"),
        }
        let stored = Box::new(store.download(file, *size));
        Ok(Checked { stored, seen: Fingerprint::default(), file: file.clone(), size: *size, sha256: sha256.clone() })
    }
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stored.read(buffer)?;
        self.seen.observe(&buffer[..count]);
        let is_at_end = self.seen.size >= self.size || (count == 0 && !buffer.is_empty());
        if is_at_end && self.seen.sha256() != self.sha256 {
            return Err(io::Error::other(format!("the backup is damaged: {} does not match its checksum", self.file)));
        }
        Ok(count)
    }
}
