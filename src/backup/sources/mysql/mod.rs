//! MySQL and MariaDB, through whichever of their clients the image has.
//!
//! `dump` writes SQL, and `load` runs it in one database. These servers cannot roll back changes to a schema, so a
//! restore first proves the load in a scratch database if the user may create one, and then sets the old tables aside
//! under a `journal` from which they can be put back.

mod client;
mod dump;
mod journal;
mod lexer;
mod load;
mod objects;
mod privileges;
mod rows;
mod script;
mod triggers;

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::database::Address;
use super::{Atomicity, Dumped, Restore, Source, or_undo};
use crate::backup::report;
use client::{Client, identifier, literal};
use journal::Journal;

/// How long to wait for another backup's trial, or for the server to end a killed restore's statement.
const LOCK_WAIT_SECONDS: u32 = 86_400;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mysql {
    #[serde(flatten)]
    address: Address,
    #[serde(default)]
    tls_options: Vec<String>,
}

impl Source for Mysql {
    fn dump(&self, output: &mut dyn Write) -> Result<Dumped> {
        dump::dump(self, output)
    }

    fn rehearse(&self, restore: &Restore<'_>) -> Result<bool> {
        let scratch = self.address.derived_name("scratch");
        self.load_on_trial(self.create_scratch(&scratch)?, &scratch, restore).map(|()| true)
    }

    fn inspect(&self, restore: &Restore<'_>) -> Result<Atomicity> {
        self.take_over(restore.overwrite).map(|_| Atomicity::Staged)
    }

    fn restore(&self, restore: &Restore<'_>) -> Result<()> {
        let (database, (client, is_empty)) = (&self.address.database, self.take_over(restore.overwrite)?);
        // It takes the session, whose lock must be gone before the undoing begins.
        let replace = |mut client: Client| {
            if !is_empty {
                self.prove(&mut client, restore).context("nothing was changed")?;
            }
            let mut journal = Journal::begin(&mut client, self, restore.uid)?;
            let enabled_events = load::load(journal.client, database, restore)?;
            journal.finish(enabled_events)
        };
        or_undo(replace(client), || self.clean_up(restore.uid)).map_err(report::with_warnings)
    }

    fn can_undo(&self, uid: &str) -> Result<bool> {
        let mut client = self.connect_after_restore()?;
        Journal::find(&mut client, self)?.map_or(Ok(false), |mut journal| journal.is_finished_by(uid))
    }

    fn undo(&self) -> Result<()> {
        Journal::find(&mut self.connect_after_restore()?, self)?.map_or(Ok(()), Journal::undo)
    }

    fn clean_up(&self, _: &str) -> Result<()> {
        let (mut client, trial) = (self.connect_after_restore()?, self.address.derived_name("new"));
        if client.collation_of(&trial)?.is_some() {
            client.execute(&format!("DROP DATABASE {trial}"))?;
        }
        Journal::find(&mut client, self)?.map_or(Ok(()), Journal::clean_up)
    }
}

impl Mysql {
    fn lock_query(&self, seconds: u32) -> String {
        format!("SELECT get_lock('{}_restore', {seconds})", self.address.derived_name("scratch"))
    }

    fn connect_after_restore(&self) -> Result<Client> {
        let mut client = Client::connect(self)?;
        self.address.lock(&mut client.session, &self.lock_query(LOCK_WAIT_SECONDS))?;
        Ok(client)
    }

    /// Returns a session that keeps other restores out, and whether the database is empty or absent.
    fn take_over(&self, overwrite: bool) -> Result<(Client, bool)> {
        let (mut client, database) = (Client::connect(self)?, &self.address.database);
        let name = literal(database);
        let count =
            |table, column| format!("(SELECT count(*) FROM information_schema.{table} WHERE {column} = {name})");
        let objects = [("tables", "table_schema"), ("routines", "routine_schema"), ("events", "event_schema")];
        let objects = format!("SELECT {}", objects.map(|(table, column)| count(table, column)).join(" + "));
        self.address.lock(&mut client.session, &self.lock_query(0))?;
        let is_empty = client.session.ask(&objects)? == "0";
        self.address.require_empty(is_empty, overwrite)?;
        self.address.require_unused(&mut client.session, &format!("SELECT {}", count("processlist", "db")))?;
        privileges::require_for_restore(&mut client, database, is_empty)?;
        objects::require_no_outside_references(&mut client, database)?;
        triggers::require_creatable(&mut client, database)?;
        Ok((client, is_empty))
    }

    /// Fails if the dump would not load, as far as that can be known, or if the old content could not be put back.
    fn prove(&self, client: &mut Client, restore: &Restore<'_>) -> Result<()> {
        let (database, trial) = (&self.address.database, self.address.derived_name("new"));
        let mut programs: BTreeSet<_> = objects::programs_of(client, database)?;
        if privileges::may_create_database(client, &trial)? {
            self.load_on_trial(self.create_scratch(&trial)?, &trial, restore).context("the dump does not load")?;
        } else {
            programs.extend(load::check(database, restore)?);
        }
        privileges::require_definers(self, database, &programs)
    }

    /// Returns a session that has the new database to itself. `name` needs no quoting.
    fn create_scratch(&self, name: &str) -> Result<Client> {
        let mut client = Client::connect(self)?;
        let locked = client.session.ask(&format!("SELECT get_lock('{name}', {LOCK_WAIT_SECONDS})"))?;
        ensure!(locked == "1", "another Job is using the database {name}");
        client.execute(&format!("DROP DATABASE IF EXISTS {name}; CREATE DATABASE {name}"))?;
        Ok(client)
    }

    /// `guard` comes from [`Mysql::create_scratch`]. The load has its own session, as an error ends one.
    fn load_on_trial(&self, mut guard: Client, name: &str, restore: &Restore<'_>) -> Result<()> {
        let loaded = load::load(&mut Client::connect(self)?, name, restore);
        loaded.and(guard.execute(&format!("DROP DATABASE {}", identifier(name))))
    }
}
