//! PostgreSQL, through `pg_dump`, `pg_restore` and `psql`.
//!
//! This file connects and dumps. `restore` chooses how to restore, `archive` reads a dump through `pg_restore`, and
//! the other modules each restore one thing that `pg_restore` alone does not.

mod archive;
mod databases;
mod large_objects;
mod properties;
mod restore;
mod roles;

use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::database::Address;
use super::{Atomicity, Dumped, Ownership, PARTLY_RESTORED, Restore, Source};
use crate::backup::tool::{Session, Tool};

/// Undoes what a database's or a role's own settings, or a dump's script, may have set.
const SESSION_SETTINGS: &str = "SET client_min_messages = error; SET client_encoding = 'UTF8'; \
    SET search_path = pg_catalog; SET standard_conforming_strings = on; SET default_transaction_read_only = off; \
    SET statement_timeout = 0; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0; \
    DO $$ BEGIN PERFORM set_config(name, '0', false) FROM pg_settings \
                WHERE name IN ('idle_session_timeout', 'transaction_timeout'); END $$";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Postgres {
    #[serde(flatten)]
    address: Address,
    ssl_mode: Option<String>,
    #[serde(default)]
    ownership: Ownership,
}

impl Source for Postgres {
    fn dump(&self, output: &mut dyn Write) -> Result<Dumped> {
        let database = &self.address.database;
        let mut session = self.connect(database)?;
        require_matching_client(&mut session)?;
        ensure!(restore::unfinished_by(&mut session)?.is_none(), "the database {database} {PARTLY_RESTORED}");
        let has_rows =
            |session: &mut Session| Ok::<_, anyhow::Error>(run(session, include_str!("has_rows.sql"))? == "t");
        let had_rows = has_rows(&mut session)?;
        drop(session);
        Tool::pipe(self.command("pg_dump", database).args(["--format=custom", "--compress=0"]), output)?;
        let mut session = self.connect(database)?;
        let mut origin = databases::locale(&mut session)?;
        origin.insert("database".to_owned(), database.clone());
        origin.insert("server".to_owned(), session.ask("SHOW server_version")?);
        origin.insert(roles::ORIGIN_KEY.to_owned(), roles::named(&mut session)?);
        Ok(Dumped { origin, is_empty: !(had_rows && has_rows(&mut session)?) })
    }

    fn rehearse(&self, restore: &Restore<'_>) -> Result<bool> {
        restore::rehearse(self, restore).map(|()| true)
    }

    fn inspect(&self, restore: &Restore<'_>) -> Result<Atomicity> {
        restore::inspect(self, restore)
    }

    fn restore(&self, restore: &Restore<'_>) -> Result<()> {
        restore::restore(self, restore)
    }

    fn clean_up(&self, uid: &str) -> Result<()> {
        restore::clean_up(self, uid)
    }
}

impl Postgres {
    /// The address goes by the environment, where a database's name cannot be read as a connection string.
    fn command(&self, program: &str, database: &str) -> Command {
        let Address { host, port, user, .. } = &self.address;
        let mut command = Command::new(program);
        command.arg("--no-password").env("PGHOST", host).env("PGUSER", user).env("PGDATABASE", database);
        command.env("PGPORT", port.unwrap_or(5432).to_string()).env("PGAPPNAME", "understudy");
        command.env("PGCONNECT_TIMEOUT", "30").envs(self.ssl_mode.iter().map(|mode| ("PGSSLMODE", mode)));
        command
    }

    fn connect(&self, database: &str) -> Result<Session> {
        let mut psql = self.command("psql", database);
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]);
        // Terse errors leave out the row that caused them.
        psql.args(["--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"]).env("PGCLIENTENCODING", "UTF8");
        let mut session = Session::open(&mut psql)?;
        session.execute(SESSION_SETTINGS)?;
        Ok(session)
    }

    /// A session in another database than ours, from which ours can be created, renamed or dropped.
    fn connect_to_server(&self) -> Result<Session> {
        match self.address.database.as_str() {
            "postgres" => self.connect("template1"),
            _ => self.connect("postgres").or_else(|refusal| self.connect("template1").map_err(|_| refusal)),
        }
    }

    /// A session in our database, or `None` if that does not exist.
    fn connect_if_exists(&self) -> Result<Option<Session>> {
        let database = &self.address.database;
        self.connect(database).map(Some).or_else(|refusal| {
            match self.connect_to_server().and_then(|mut server| databases::exists(&mut server, database)) {
                Ok(false) => Ok(None),
                _ => Err(refusal),
            }
        })
    }
}

/// An older `pg_dump` refuses the server. A newer one writes an archive and SQL that the server's version cannot read.
fn require_matching_client(session: &mut Session) -> Result<()> {
    let mut printed = Vec::new();
    Tool::pipe(Command::new("pg_dump").arg("--version"), &mut printed)?;
    let printed = String::from_utf8_lossy(&printed);
    let client = printed.split(|letter: char| !letter.is_ascii_digit()).find_map(|number| number.parse::<u32>().ok());
    let (client, server) = (client.context("pg_dump does not say its version")?, major_version(session)?);
    ensure!(
        client == server,
        "the image has pg_dump {client} and the server is PostgreSQL {server}, so the dump might not restore there; \
         use the server's own image, such as postgres:{server}"
    );
    Ok(())
}

fn major_version(session: &mut Session) -> Result<u32> {
    Ok(session.ask("SHOW server_version_num")?.parse::<u32>()? / 10_000)
}

/// Runs a PL/pgSQL block, and returns what it left in the setting `understudy.result`. A block cannot return a value,
/// and a function would take the right to create one.
fn run(session: &mut Session, block: &str) -> Result<String> {
    session.execute(&format!("SET understudy.result = ''; DO {}", literal(block)))?;
    session.ask("SHOW understudy.result")
}

/// As [`run`], with `argument` in the setting `understudy.argument`.
fn run_with(session: &mut Session, block: &str, argument: &str) -> Result<String> {
    session.execute(&format!("SET understudy.argument = {}", literal(argument)))?;
    run(session, block)
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}
