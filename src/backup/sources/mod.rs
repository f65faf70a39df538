//! What can be backed up and restored. Each kind is one [`Source`].

mod command;
mod database;
mod files;
mod mysql;
mod objects;
mod postgres;

use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::manifest::{Kind, Origin};
pub use files::HOLES_KEY;

const HOW_TO_OVERWRITE: &str = "set `overwrite: true` to replace what it holds";
const PARTLY_RESTORED: &str = "holds a restore that did not finish; restore it again first";

/// A source of a backup, and a target of a restore.
///
/// A restore either takes effect at one instant, or sets the old content aside and keeps a journal in the target. With
/// a journal it can be undone, even by another process, until [`Source::clean_up`] has run.
pub trait Source {
    /// Writes all of its content, or fails.
    fn dump(&self, output: &mut dyn Write) -> Result<Dumped>;

    /// Restores to a scratch place by the same code as [`Source::restore`]. Returns false if this kind has no such place.
    fn rehearse(&self, restore: &Restore<'_>) -> Result<bool>;

    /// Fails if a restore would be refused now. Changes nothing.
    fn inspect(&self, restore: &Restore<'_>) -> Result<Atomicity>;

    /// Inspects again, this time keeping other restores out. If it fails, it puts back what it has changed.
    fn restore(&self, restore: &Restore<'_>) -> Result<()>;

    /// Whether the restore with this uid has put its content in place, and still has the old content.
    fn can_undo(&self, _uid: &str) -> Result<bool> {
        Ok(false)
    }

    /// Puts the old content back, if [`Source::can_undo`].
    fn undo(&self) -> Result<()> {
        Ok(())
    }

    /// Undoes a restore that stopped midway, and deletes the old content of one that finished.
    fn clean_up(&self, _uid: &str) -> Result<()> {
        Ok(())
    }
}

pub struct Dumped {
    pub origin: Origin,
    /// No row, or no file with content. Retention does not let such a part replace the last one with data.
    pub is_empty: bool,
}

#[derive(PartialEq)]
pub enum Atomicity {
    /// The server rolls everything back if the Job is killed.
    Transaction,
    /// A killed Job leaves something to clean up.
    Staged,
}

/// One part, and what is asked of its restore.
pub struct Restore<'a> {
    /// Starts reading the decoded part. A reader fails at its end if the part is damaged, so a target reads to the end
    /// before it commits.
    pub open: &'a dyn Fn() -> Result<Box<dyn Read>>,
    pub origin: &'a Origin,
    pub overwrite: bool,
    /// Of the resource that the Job works for.
    pub uid: &'a str,
    pub work_folder: &'a Path,
}

/// Whether what is restored gets the owners that the backup records.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Ownership {
    #[default]
    Keep,
    Drop,
}

/// The `source` of a Backup or the `target` of a Restore, with claims replaced by where they are mounted.
#[derive(Default, Deserialize)]
pub struct Sources {
    postgres: Option<postgres::Postgres>,
    mysql: Option<mysql::Mysql>,
    files: Option<files::Files>,
    command: Option<command::Program>,
    objects: Option<objects::Objects>,
}

impl Sources {
    pub fn get(&self, kind: Kind) -> Result<&dyn Source> {
        let source: Option<&dyn Source> = match kind {
            Kind::Postgres => self.postgres.as_ref().map(|source| source as _),
            Kind::Mysql => self.mysql.as_ref().map(|source| source as _),
            Kind::Files => self.files.as_ref().map(|source| source as _),
            Kind::Command => self.command.as_ref().map(|source| source as _),
            Kind::Objects => self.objects.as_ref().map(|source| source as _),
        };
        source.with_context(|| format!("the plan has no {kind}"))
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(|kind| self.get(*kind).is_ok())
    }

    pub fn allow_storing_unencrypted(&self) -> Result<()> {
        self.objects.as_ref().map_or(Ok(()), objects::Objects::allow_storing_unencrypted)
    }

    /// The variables that hold credentials, whatever they are called.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        self.command.iter().flat_map(command::Program::secret_variables)
    }
}

/// Checks what can be known of a part's content without a database or a cluster.
pub fn validate(kind: Kind, content: &mut dyn Read) -> Result<()> {
    match kind {
        Kind::Postgres | Kind::Mysql | Kind::Command => Ok(()),
        Kind::Files => files::validate(content),
        Kind::Objects => objects::parse(content).map(drop),
    }
}

/// Returns `outcome`. If that is a failure, `undo` runs first, and the error says so if that fails too.
fn or_undo(outcome: Result<()>, undo: impl FnOnce() -> Result<()>) -> Result<()> {
    outcome.map_err(|error| match undo() {
        Ok(()) => error,
        Err(cause) => anyhow::anyhow!("{error:#}; undoing it failed too: {cause:#}"),
    })
}
