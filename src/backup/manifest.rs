//! The stored format: the names of a backup's files, and what its manifest says.
//!
//! Every later release must read what this writes. Fields may be added, since readers ignore those that they do not
//! know. Any other change, a new [`Kind`] included, needs a new format number. A backup gets the lowest number that
//! can describe it, so that older releases read all that they can.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::sources::HOLES_KEY;

const LATEST_FORMAT: u32 = 2;
/// Written last: a folder without it is not a backup.
pub const MANIFEST: &str = "manifest.json";
/// Covers the manifest too, and is what `sha256sum -c` reads.
pub const SUMS: &str = "SHA256SUMS";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub format: u32,
    pub written_by: String,
    pub backup: Identity,
    pub started_at: String,
    pub finished_at: String,
    /// The public keys to which every part is encrypted; none if the parts are not.
    pub recipients: Vec<String>,
    pub parts: Vec<Part>,
}

/// The resource for which a backup was taken.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub kind: Kind,
    pub file: String,
    /// Of the bytes as stored, like `sha256`.
    pub size: u64,
    pub sha256: String,
    /// Before compression.
    pub content_size: u64,
    /// Whether it was restored on trial when it was taken.
    pub rehearsed: bool,
    /// Whether it holds no row, or no file with content.
    #[serde(default)]
    pub empty: bool,
    pub origin: Origin,
    pub started_at: String,
}

/// What a source says of itself, such as a database's name and encoding.
pub type Origin = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Postgres,
    Mysql,
    Files,
    Command,
    Objects,
}

impl Part {
    /// Format 2 added the kind `command`, and files with holes.
    pub fn format(&self) -> u32 {
        if self.kind == Kind::Command || self.origin.contains_key(HOLES_KEY) { 2 } else { 1 }
    }
}

impl Kind {
    pub const ALL: [Kind; 5] = [Kind::Postgres, Kind::Mysql, Kind::Files, Kind::Command, Kind::Objects];

    /// The name of a part once it is decrypted and decompressed.
    pub fn content_file(self) -> &'static str {
        match self {
            Kind::Postgres => "postgres.dump",
            Kind::Mysql => "mysql.sql",
            Kind::Files => "files.tar",
            Kind::Command => "command.out",
            Kind::Objects => "objects.json",
        }
    }

    pub fn stored_file(self, encrypted: bool) -> String {
        format!("{}.zst{}", self.content_file(), if encrypted { ".age" } else { "" })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.content_file().split('.').next().unwrap_or_default())
    }
}

impl Manifest {
    pub fn parse(text: &[u8]) -> Result<Manifest> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let damaged = || format!("{MANIFEST} is damaged");
        let Version { format } = serde_json::from_slice(text).with_context(damaged)?;
        let is_known = (1..=LATEST_FORMAT).contains(&format);
        ensure!(is_known, "the backup is in format {format}, and this release reads formats 1 to {LATEST_FORMAT}");
        let manifest: Manifest = serde_json::from_slice(text).with_context(damaged)?;
        for Part { kind, file, .. } in &manifest.parts {
            ensure!(*file == kind.stored_file(manifest.is_encrypted()), "{}: it names the file {file:?}", damaged());
        }
        Ok(manifest)
    }

    pub fn is_encrypted(&self) -> bool {
        !self.recipients.is_empty()
    }

    pub fn size(&self) -> u64 {
        self.parts.iter().map(|part| part.size).fold(0, u64::saturating_add)
    }

    /// The content of [`SUMS`], given the manifest's own text.
    pub fn sums(&self, text: &[u8]) -> String {
        let parts: String = self.parts.iter().map(|part| format!("{}  {}\n", part.sha256, part.file)).collect();
        format!("{parts}{}  {MANIFEST}\n", sha256(text))
    }
}

/// A whole backup's checksum is that of its manifest, which holds those of the parts.
pub fn checksum(manifest_text: &[u8]) -> String {
    format!("sha256:{}", sha256(manifest_text))
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Whether a backup may hold a file of this name.
pub fn is_backup_file(name: &str) -> bool {
    let is_part = |kind: &Kind| name == kind.stored_file(false) || name == kind.stored_file(true);
    name == MANIFEST || name == SUMS || Kind::ALL.iter().any(is_part)
}

pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
