//! Writing a backup: its parts one by one, each read back, and then the manifest that makes them a backup.

use std::io::Write;

use anyhow::{Context, Result, ensure};

use super::codec::{self, Fingerprint, Observed, Recipients};
use super::manifest::{self, Kind, MANIFEST, Manifest, Part, SUMS};
use super::sources::Dumped;
use super::store::Store;
use super::stored::Checked;

/// Stores what `dump` writes. If it fails, no file appears.
pub fn write_part(
    store: &Store,
    kind: Kind,
    recipients: &Recipients,
    dump: impl FnOnce(&mut dyn Write) -> Result<Dumped>,
) -> Result<Part> {
    let (file, started_at) = (kind.stored_file(!recipients.is_empty()), manifest::now());
    refuse_to_replace(store, &file)?;
    let mut stored = Observed::new(store.upload(&file)?, Fingerprint::default());
    let (Dumped { origin, is_empty: empty }, content_size) = codec::encode(&mut stored, recipients, dump)?;
    stored.output.finish()?;
    let (size, sha256) = (stored.observer.size, stored.observer.sha256());
    let part = Part { kind, file, size, sha256, content_size, rehearsed: false, empty, origin, started_at };
    let read_back = || anyhow::Ok(codec::drain(&mut Checked::open(store, &part)?)?);
    read_back().context("what was stored does not read back")?;
    Ok(part)
}

/// Returns the backup's checksum.
pub fn commit(store: &Store, manifest: &Manifest) -> Result<String> {
    refuse_to_replace(store, MANIFEST)?;
    for part in &manifest.parts {
        ensure!(store.size(&part.file)? == Some(part.size), "{} changed after it was stored", part.file);
    }
    let text = serde_json::to_string_pretty(manifest)? + "\n";
    store.write_small(SUMS, manifest.sums(text.as_bytes()).as_bytes())?;
    store.write_small(MANIFEST, text.as_bytes())?;
    Ok(manifest::checksum(text.as_bytes()))
}

fn refuse_to_replace(store: &Store, file: &str) -> Result<()> {
    for file in [MANIFEST, file] {
        ensure!(store.size(file)?.is_none(), "{store} already holds {file}, and a backup is never written over");
    }
    Ok(())
}
