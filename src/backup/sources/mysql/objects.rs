//! The tables, constraints and stored programs of a database: listing them, reading their definitions and dropping them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::client::{Client, identifier, literal};
use super::lexer::{Lexer, Mode, Token};
use super::privileges::Program;

/// A trigger, routine, event or constraint.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub kind: String,
    pub name: String,
    /// Of a constraint.
    pub table: Option<String>,
}

impl Object {
    /// Routines' names have no case.
    pub fn is_routine(&self, other: &Object) -> bool {
        self.kind == other.kind && self.name.to_lowercase() == other.name.to_lowercase()
    }

    /// MariaDB knows packages only in its Oracle mode.
    pub fn in_its_mode(&self, statement: &str) -> String {
        let mode = if self.kind.starts_with("PACKAGE") { "ORACLE" } else { "" };
        format!("SET sql_mode = '{mode}'; {statement}; SET sql_mode = ''")
    }

    pub fn drop(&self, client: &mut Client) -> Result<()> {
        let (kind, name) = (&self.kind, identifier(&self.name));
        match &self.table {
            Some(table) => client.execute(&format!("ALTER TABLE {} DROP {kind} {name}", identifier(table))),
            None => client.execute(&self.in_its_mode(&format!("DROP {kind} IF EXISTS {name}"))),
        }
    }

    /// The statements that create it as it is.
    pub fn definition(&self, client: &mut Client) -> Result<Vec<Vec<u8>>> {
        let name = identifier(&self.name);
        if let Some(table) = self.table.as_deref().map(identifier) {
            let shown = client.raw_rows(&format!("SHOW CREATE TABLE {table}"))?.concat().pop().unwrap_or_default();
            let clause = constraint_in(&shown, &self.name).context("its table's definition lacks it")?;
            let add = [format!("ALTER TABLE {table} ADD ").as_bytes(), clause].concat();
            // Adding a foreign key builds anew the index that the server once made for it, unless that has been renamed.
            let rename = format!("RENAME INDEX {name} TO {name}");
            let keep_index = format!("ALTER TABLE {table} /*M!100502 {rename} */ /*!50700 {rename} */").into_bytes();
            let has_index =
                client.rows(&format!("SHOW INDEX FROM {table}"))?.iter().any(|row| row.get(2) == Some(&self.name));
            return Ok(if has_index { vec![keep_index, add] } else { vec![add] });
        }
        let mut row = client.raw_rows(&self.in_its_mode(&format!("SHOW CREATE {} {name}", self.kind)))?.concat();
        let time_zone = if self.kind == "EVENT" && row.len() > 2 { row.remove(2) } else { b"+00:00".to_vec() };
        let [_, mode, create, charset, collation, database_collation, ..] = &row[..] else { bail!("it is gone") };
        ensure!(create != b"NULL", "the user may not read its definition");
        let text = |bytes: &[u8]| format!("'{}'", String::from_utf8_lossy(bytes));
        let settings = format!(
            "SET sql_mode = {}, time_zone = {}, character_set_client = {}, collation_connection = {}",
            text(mode),
            text(&time_zone),
            text(charset),
            text(collation)
        );
        Ok(vec![format!("ALTER DATABASE COLLATE {}", text(database_collation)).into(), settings.into(), create.clone()])
    }
}

/// Changes the `CREATE EVENT` of a disabled event. `None` if it is not one.
pub fn enable(create: &mut Vec<u8>) -> Option<()> {
    let status = Lexer::new(create, Mode::default()).skip_while(|token| !token.is("PRESERVE")).nth(1)?;
    let span = status.is("DISABLE").then_some(status.span)?;
    create.splice(span, *b"ENABLE");
    Some(())
}

/// Quoted. A role of MariaDB's has no host.
pub fn account(user: &str, host: &str) -> String {
    if host.is_empty() { identifier(user) } else { format!("{}@{}", identifier(user), identifier(host)) }
}

/// The clause `CONSTRAINT name ...` of a `CREATE TABLE`.
fn constraint_in<'a>(create: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let tokens: Vec<Token<'_>> = Lexer::new(create, Mode::default()).collect();
    let start =
        tokens.windows(2).position(|pair| pair[0].is("CONSTRAINT") && pair[1].name().as_deref() == Some(name))?;
    let mut depth = 0;
    let end = tokens[start..].iter().find(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth < 0 || (depth == 0 && token.is(","))
    })?;
    Some(&create[tokens[start].span.start..end.span.start])
}

pub fn drop_table(client: &mut Client, name: &str, is_view: bool) -> Result<()> {
    client.execute(&format!("DROP {} IF EXISTS {}", if is_view { "VIEW" } else { "TABLE" }, identifier(name)))
}

/// The names of tables, sequences and views, and whether each is a view.
pub fn tables_of(client: &mut Client, database: &str) -> Result<Vec<(String, bool)>> {
    let query = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema =";
    Ok(client
        .table(&format!("{query} {}", literal(database)))?
        .into_iter()
        .map(|[name, kind]| (name, kind == "VIEW"))
        .collect())
}

/// The constraints whose names belong to the database, other than those that the server renames with their table.
pub fn constraints_of(client: &mut Client, database: &str) -> Result<Vec<Object>> {
    let found = client.table(&format!(
        "SELECT constraint_type, constraint_name, table_name FROM information_schema.table_constraints \
         WHERE constraint_schema = {0} AND table_schema = {0} \
         AND (constraint_type = 'FOREIGN KEY' OR (constraint_type = 'CHECK' AND version() NOT LIKE '%MariaDB%'))",
        literal(database)
    ))?;
    let is_generated = |[kind, name, table]: &[String; 3]| {
        name.starts_with(&format!("{table}_{}_", if kind == "CHECK" { "chk" } else { "ibfk" }))
    };
    let named = found.into_iter().filter(|row| !is_generated(row));
    Ok(named.map(|[kind, name, table]| Object { kind, name, table: Some(table) }).collect())
}

/// The kind, name and definer of each routine, trigger and event, in an order in which they can be created.
fn stored_program_rows(client: &mut Client, database: &str) -> Result<Vec<[String; 3]>> {
    let queries = [
        ("routine_type, routine_name", "routines WHERE routine_schema", "routine_type"),
        ("'TRIGGER', trigger_name", "triggers WHERE trigger_schema", "action_order"),
        ("'EVENT', event_name", "events WHERE event_schema", "event_name"),
    ];
    let name = literal(database);
    let query = |(columns, rows, order)| {
        format!("SELECT {columns}, definer FROM information_schema.{rows} = {name} ORDER BY {order}")
    };
    client.table(&queries.map(query).join("; "))
}

pub fn stored_programs_of(client: &mut Client, database: &str) -> Result<Vec<Object>> {
    Ok(stored_program_rows(client, database)?
        .into_iter()
        .map(|[kind, name, _]| Object { kind, name, table: None })
        .collect())
}

/// What undoing a restore of the database would have to create.
pub fn programs_of(client: &mut Client, database: &str) -> Result<BTreeSet<Program>> {
    let program = |[kind, _, definer]: [String; 3]| {
        let (user, host) = definer.rsplit_once('@').unwrap_or((&definer, ""));
        Program { kind, definer: account(user, host) }
    };
    Ok(stored_program_rows(client, database)?.into_iter().map(program).collect())
}

/// A foreign key follows its parent table when that is set aside, and would be left pointing at nothing.
pub fn require_no_outside_references(client: &mut Client, database: &str) -> Result<()> {
    let found = client.table(&format!(
        "SELECT constraint_schema, table_name FROM information_schema.referential_constraints \
         WHERE unique_constraint_schema = {0} AND constraint_schema <> {0} AND referenced_table_name IN \
           (SELECT table_name FROM information_schema.tables WHERE table_schema = {0}) LIMIT 1",
        literal(database)
    ))?;
    match found.first() {
        Some([other, table]) => {
            bail!("the table {other}.{table} has a foreign key into the database {database}; drop that first")
        }
        None => Ok(()),
    }
}
