//! What can be backed up and restored. Each kind is one [`Source`].

mod database;
mod files;
mod mysql;
mod objects;
mod postgres;

use std::io::{Read, Write};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::manifest::{Kind, Origin};

const HOW_TO_OVERWRITE: &str = "set `overwrite: true` to replace what it holds";

pub trait Source {
    /// Writes all of its content, or fails.
    fn dump(&self, output: &mut dyn Write) -> Result<Origin>;

    /// Restores on trial, touching nothing that is in use.
    fn rehearse(&self, from: Content<'_>) -> Result<()>;

    /// Fails if a restore would be refused now. Changes nothing.
    fn inspect(&self, from: Content<'_>, overwrite: bool) -> Result<()>;

    /// Inspects again, this time keeping other restores out until it is done.
    fn restore(&self, from: Content<'_>, overwrite: bool) -> Result<()>;
}

/// A part, decoded. `bytes` fails at its end if the part is damaged, so a source reads to the end before it commits.
pub struct Content<'a> {
    pub bytes: &'a mut dyn Read,
    pub origin: &'a Origin,
}

/// The `source` of a Backup or the `target` of a Restore, with claims replaced by where they are mounted.
#[derive(Default, Deserialize)]
pub struct Sources {
    postgres: Option<postgres::Postgres>,
    mysql: Option<mysql::Mysql>,
    files: Option<files::Files>,
    objects: Option<objects::Objects>,
}

impl Sources {
    pub fn get(&self, kind: Kind) -> Result<&dyn Source> {
        let source: Option<&dyn Source> = match kind {
            Kind::Postgres => self.postgres.as_ref().map(|source| source as _),
            Kind::Mysql => self.mysql.as_ref().map(|source| source as _),
            Kind::Files => self.files.as_ref().map(|source| source as _),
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
}

/// Checks what can be known of a part's content without a database or a cluster.
pub fn validate(kind: Kind, content: &mut dyn Read) -> Result<()> {
    match kind {
        Kind::Postgres | Kind::Mysql => Ok(()),
        Kind::Files => files::validate(content),
        Kind::Objects => objects::parse(content).map(drop),
    }
}
