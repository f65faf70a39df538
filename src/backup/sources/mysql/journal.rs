//! The way back from a restore, kept in the target database so that it outlives a killed Job.
//!
//! The old tables and views are renamed. What would still be in the way of the new ones is dropped, once the journal has
//! its definition: triggers, routines, events, and constraints, whose names belong to the whole database.
//!
//! The journal is a table, and its name says how far the restore is. That name changes in the same `RENAME TABLE` as the
//! old tables', so the two always agree. Every step of undoing can be repeated.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Mysql;
use super::client::{Client, identifier, literal};
use super::objects::{Object, account, constraints_of, drop_table, enable, stored_programs_of, tables_of};
use super::privileges;
use crate::backup::report;

const PREFIX: &str = "understudy_restore_";
/// Keeps a `GRANT` from creating an account that was dropped meanwhile. MySQL 8 never does, and lacks the mode.
const CREATE_NO_USER: &str = "SET sql_mode = IF(version() LIKE '5.%' OR version() LIKE '%MariaDB%', \
    concat_ws(',', nullif(@@sql_mode, ''), 'NO_AUTO_CREATE_USER'), '')";

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The journal is being written, and nothing else has changed.
    Saving,
    /// The old tables have their names, and some of the saved objects may be missing.
    Clearing,
    /// The old tables are set aside, and all else is new.
    Loading,
    /// The new content is whole.
    Loaded,
    /// The old tables are being dropped.
    Releasing,
}

/// A row of the journal.
#[derive(Serialize, Deserialize)]
enum Record {
    /// `collation` is `None` if the database did not exist.
    Restore {
        uid: String,
        collation: Option<String>,
    },
    Table(Table),
    /// The statements that create it are in hexadecimal, as they are in the character set that they were written in.
    Dropped {
        object: Object,
        statements: Vec<String>,
    },
    /// A grant on a routine, which the server revokes when the routine is dropped.
    Grant {
        object: Object,
        statement: String,
    },
    /// There are routines, and the user may not read the grants on them.
    HiddenGrants,
    /// A new event that is disabled until the restore is complete, and the statements that create it enabled.
    Waiting {
        object: Object,
        statements: Vec<String>,
    },
}

#[derive(Serialize, Deserialize)]
struct Table {
    name: String,
    aside: String,
    is_view: bool,
}

pub struct Journal<'a> {
    pub client: &'a mut Client,
    server: &'a Mysql,
    database: &'a str,
    state: State,
}

/// Runs what may fail, in a session of its own. An error ends a session, and the journal's holds the lock.
struct Attempts<'a> {
    server: &'a Mysql,
    client: Option<Client>,
}

impl Attempts<'_> {
    fn run(&mut self, action: impl FnOnce(&mut Client) -> Result<()>) -> Result<()> {
        let mut client = self.client.take().map_or_else(|| Client::enter(self.server), Ok)?;
        action(&mut client)?;
        self.client = Some(client);
        Ok(())
    }
}

impl State {
    const ALL: [State; 5] = [State::Saving, State::Clearing, State::Loading, State::Loaded, State::Releasing];

    fn table(self) -> String {
        format!("{PREFIX}{}", ["saving", "clearing", "loading", "loaded", "releasing"][self as usize])
    }
}

impl<'a> Journal<'a> {
    /// The journal that the database holds, if any.
    pub fn find(client: &'a mut Client, server: &'a Mysql) -> Result<Option<Journal<'a>>> {
        let database = &server.address.database;
        let tables = tables_of(client, database)?;
        let state = State::ALL.into_iter().find(|state| tables.iter().any(|(name, _)| *name == state.table()));
        let Some(state) = state else { return Ok(None) };
        client.execute(&format!("USE {}", identifier(database)))?;
        Ok(Some(Journal { client, server, database, state }))
    }

    /// Creates the database if need be, and sets all that it holds aside.
    pub fn begin(client: &'a mut Client, server: &'a Mysql, uid: &str) -> Result<Journal<'a>> {
        let database = &server.address.database;
        let inherited = Journal::find(client, server)?.map(Journal::give_way).transpose()?.unwrap_or_default();
        privileges::relax_checks(client)?;
        let (name, collation) = (identifier(database), client.collation_of(database)?);
        client.execute(&format!("CREATE DATABASE IF NOT EXISTS {name}; USE {name}"))?;
        let mut records = vec![Record::Restore { uid: uid.to_owned(), collation }];
        for (index, (name, is_view)) in tables_of(client, database)?.into_iter().enumerate() {
            records.push(Record::Table(Table { name, aside: format!("{PREFIX}old_{index}"), is_view }));
        }
        for object in [constraints_of(client, database)?, stored_programs_of(client, database)?].into_iter().flatten() {
            let statements = object.definition(client).with_context(|| format!("cannot save {}", object.name))?;
            records.push(Record::Dropped { object, statements: statements.iter().map(hex::encode).collect() });
        }
        records.extend(grants_of(client, server)?);

        let mut journal = Journal { client, server, database, state: State::Saving };
        let table = journal.state.table();
        journal.client.execute(&format!("CREATE TABLE {table} (id int PRIMARY KEY, record longblob) ENGINE=InnoDB"))?;
        journal.append(records.iter().chain(&inherited))?;
        journal.advance(State::Clearing, [])?;
        // Triggers are created in the order in which they fire, so those that are missing must be the last.
        for record in records.iter().rev() {
            if let Record::Dropped { object, .. } = record {
                object.drop(journal.client)?;
            }
        }
        journal.advance(State::Loading, tables_in(&records).map(|table| (&table.name, &table.aside)))?;
        Ok(journal)
    }

    /// `events` are those to enable when the restore is complete.
    pub fn finish(&mut self, events: Vec<String>) -> Result<()> {
        let collation = self.client.collation_of(self.database)?.context("the database is gone")?;
        for name in events {
            let object = Object { kind: "EVENT".to_owned(), name, table: None };
            let mut statements = object.definition(self.client)?;
            statements.last_mut().and_then(enable).with_context(|| format!("cannot enable {}", object.name))?;
            statements.push(format!("ALTER DATABASE COLLATE {}", identifier(&collation)).into());
            self.append([&Record::Waiting { object, statements: statements.iter().map(hex::encode).collect() }])?;
        }
        self.give_grants()?;
        self.advance(State::Loaded, [])
    }

    pub fn is_finished_by(&mut self, restore: &str) -> Result<bool> {
        let is_ours = |record: &Record| matches!(record, Record::Restore { uid, .. } if uid == restore);
        Ok(self.state == State::Loaded && self.records()?.iter().any(is_ours))
    }

    /// Drops the old content if the new is whole, and otherwise puts the old back.
    pub fn clean_up(mut self) -> Result<()> {
        if !matches!(self.state, State::Loaded | State::Releasing) {
            return self.undo();
        }
        self.advance(State::Releasing, [])?;
        let (records, mut attempts) = (self.records()?, self.attempts());
        for record in &records {
            // `ALTER EVENT` would give it this session's user and character set.
            if let Record::Waiting { object, statements } = record {
                let created = attempts.run(|client| object.drop(client).and_then(|()| create(client, statements)));
                report::warn_of(created.with_context(|| format!("cannot enable the event {}", object.name)));
            }
        }
        for table in tables_in(&records) {
            drop_table(self.client, &table.aside, table.is_view)?;
        }
        drop_table(self.client, &self.state.table(), false)
    }

    /// Puts back all that it can. If that is not everything, the journal stays.
    pub fn undo(mut self) -> Result<()> {
        let (failures, table) = (self.put_back()?, self.state.table());
        let failures: Vec<String> = failures.iter().map(|(_, error)| format!("{error:#}")).collect();
        ensure!(
            failures.is_empty(),
            "{}; all else is back: restore again, or drop the table {table} to do without",
            failures.join("; ")
        );
        if matches!(self.records()?.first(), Some(Record::Restore { collation: None, .. })) {
            return self.client.execute(&format!("DROP DATABASE {}", identifier(self.database)));
        }
        drop_table(self.client, &table, false)
    }

    /// Cleans up for a later restore. Returns what cannot be put back, which that restore's journal takes over.
    fn give_way(mut self) -> Result<Vec<Record>> {
        if matches!(self.state, State::Loaded | State::Releasing) {
            return self.clean_up().map(|()| Vec::new());
        }
        let missing: Vec<Record> = self.put_back()?.into_iter().map(|(record, _)| record).collect();
        if missing.is_empty() { self.undo() } else { drop_table(self.client, &self.state.table(), false) }?;
        Ok(missing)
    }

    /// Returns the objects that it cannot create, and why.
    fn put_back(&mut self) -> Result<Vec<(Record, anyhow::Error)>> {
        let records = self.records()?;
        match self.state {
            State::Releasing => bail!("the old tables are already being dropped"),
            State::Saving | State::Clearing => {}
            State::Loading | State::Loaded => {
                self.advance(State::Loading, [])?;
                stored_programs_of(self.client, self.database)?.iter().try_for_each(|new| new.drop(self.client))?;
                for (name, is_view) in tables_of(self.client, self.database)? {
                    if !name.starts_with(PREFIX) {
                        drop_table(self.client, &name, is_view)?;
                    }
                }
                self.advance(State::Clearing, tables_in(&records).map(|table| (&table.aside, &table.name)))?;
            }
        }
        let present = [constraints_of(self.client, self.database)?, stored_programs_of(self.client, self.database)?];
        let (mut attempts, mut failures, mut old_collation) = (self.attempts(), Vec::new(), None);
        for record in records {
            match &record {
                Record::Restore { collation, .. } => old_collation.clone_from(collation),
                Record::Dropped { object, statements } if !present.iter().any(|objects| objects.contains(object)) => {
                    let created = attempts.run(|client| {
                        privileges::relax_checks(client)?;
                        create(client, statements)
                    });
                    let name = format!("{} {}", object.kind.to_lowercase(), object.name);
                    failures.extend(
                        created.err().map(|error| (record, error.context(format!("cannot put back the {name}")))),
                    );
                }
                _ => {}
            }
        }
        if let Some(collation) = old_collation {
            self.client.execute(&format!("ALTER DATABASE COLLATE {}", identifier(&collation)))?;
        }
        if self.state != State::Saving {
            self.give_grants()?;
        }
        Ok(failures)
    }

    /// Gives the saved grants on the routines that exist, and warns of those that it cannot.
    fn give_grants(&mut self) -> Result<()> {
        let (present, mut attempts) = (stored_programs_of(self.client, self.database)?, self.attempts());
        for record in self.records()? {
            match record {
                Record::Grant { object, statement } if present.iter().any(|found| found.is_routine(&object)) => {
                    let guarded = object.in_its_mode(&format!("{CREATE_NO_USER}; {statement}"));
                    let given = attempts.run(|client| client.execute(&guarded));
                    report::warn_of(given.with_context(|| format!("a grant is lost: {statement}")));
                }
                Record::HiddenGrants => report::warn(format!(
                    "any grants on single routines of {} are lost, as the user may not read mysql.procs_priv",
                    self.database
                )),
                _ => {}
            }
        }
        Ok(())
    }

    fn attempts(&self) -> Attempts<'a> {
        Attempts { server: self.server, client: None }
    }

    fn append<'r>(&mut self, records: impl IntoIterator<Item = &'r Record>) -> Result<()> {
        let table = self.state.table();
        let count: usize = self.client.session.ask(&format!("SELECT count(*) FROM {table}"))?.parse()?;
        for (id, record) in (count..).zip(records) {
            let record = literal(&serde_json::to_string(record)?);
            self.client.execute(&format!("INSERT INTO {table} VALUES ({id}, {record})"))?;
        }
        Ok(())
    }

    fn records(&mut self) -> Result<Vec<Record>> {
        let rows = self.client.table(&format!("SELECT record FROM {} ORDER BY id", self.state.table()))?;
        rows.iter().map(|[record]| serde_json::from_str(record).context("the restore's journal is damaged")).collect()
    }

    /// Goes to `state` and renames these tables, all at once.
    fn advance<'n>(&mut self, state: State, tables: impl IntoIterator<Item = (&'n String, &'n String)>) -> Result<()> {
        if state != self.state {
            let rename = |(from, to): (&String, &String)| format!(", {} TO {}", identifier(from), identifier(to));
            let renames: String = tables.into_iter().map(rename).collect();
            self.client.execute(&format!("RENAME TABLE {} TO {}{renames}", self.state.table(), state.table()))?;
            self.state = state;
        }
        Ok(())
    }
}

/// Runs the statements of a [`Record`].
fn create(client: &mut Client, statements: &[String]) -> Result<()> {
    statements.iter().try_for_each(|statement| client.send(&hex::decode(statement)?))?;
    client.reset()
}

/// The records of the grants on the database's routines.
fn grants_of(client: &mut Client, server: &Mysql) -> Result<Vec<Record>> {
    let database = &server.address.database;
    if stored_programs_of(client, database)?.iter().all(|object| ["TRIGGER", "EVENT"].contains(&&*object.kind)) {
        return Ok(Vec::new());
    }
    let query = format!(
        "SELECT routine_type, upper(proc_priv), host, user, CONVERT(user USING latin1), routine_name, \
         CONVERT(routine_name USING latin1) FROM mysql.procs_priv \
         WHERE proc_priv <> '' AND (db = {0} OR hex(CONVERT(db USING latin1)) = hex({0}))",
        literal(database)
    );
    let Ok(found) = Client::connect(server)?.table(&query) else { return Ok(vec![Record::HiddenGrants]) };
    // MariaDB stores these names as if their UTF-8 bytes were Latin-1.
    let repaired = |stored: String, bytes: String| if bytes.contains(['?', '\u{fffd}']) { stored } else { bytes };
    let grant = |[kind, rights, host, user, user_bytes, name, name_bytes]: [String; 7]| {
        let (name, grantee) = (repaired(name, name_bytes), account(&repaired(user, user_bytes), &host));
        let rights = rights.replace("GRANT", "GRANT OPTION");
        let statement = format!("GRANT {rights} ON {kind} {} TO {grantee}", identifier(&name));
        Record::Grant { object: Object { kind, name, table: None }, statement }
    };
    Ok(found.into_iter().map(grant).collect())
}

fn tables_in(records: &[Record]) -> impl Iterator<Item = &Table> {
    records.iter().filter_map(|record| if let Record::Table(table) = record { Some(table) } else { None })
}
