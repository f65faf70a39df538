//! A database as SQL, as it was at one instant.
//!
//! The server's own dump program writes the definitions. The rows are read here, since that program rounds floats, writes
//! a row as one statement however large, and cannot lock some tables while it reads the others from a snapshot.

use std::io::Write;

use anyhow::{Context, Result, ensure};

use super::client::{self, Client, identifier, literal};
use super::journal::Journal;
use super::rows::{self, Column};
use super::{Mysql, privileges, triggers};
use crate::backup::manifest::Origin;
use crate::backup::sources::{Dumped, PARTLY_RESTORED};
use crate::backup::tool::Tool;

/// Engines whose rows are kept elsewhere. Loading them would write to another table or server.
const ENGINES_WITHOUT_ROWS: [&str; 7] =
    ["MRG_MYISAM", "FEDERATED", "CONNECT", "SPIDER", "OQGRAPH", "SPHINX", "BLACKHOLE"];
const BEFORE_ROWS: &str = "
SET @understudy_mode = @@sql_mode, @understudy_zone = @@time_zone, @understudy_checks = @@foreign_key_checks;
SET NAMES utf8mb4;
SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', time_zone = '+00:00', foreign_key_checks = 0;
";
const AFTER_ROWS: &str =
    "SET sql_mode = @understudy_mode, time_zone = @understudy_zone, foreign_key_checks = @understudy_checks;\n\n";

#[derive(PartialEq)]
struct Table {
    name: String,
    is_in_snapshot: bool,
    is_versioned: bool,
}

pub fn dump(server: &Mysql, output: &mut dyn Write) -> Result<Dumped> {
    let (database, mut snapshot) = (&server.address.database, Client::connect(server)?);
    snapshot.execute(&format!("USE {}", identifier(database)))?;
    privileges::require_for_backup(&mut snapshot, database)?;
    ensure!(Journal::find(&mut snapshot, server)?.is_none(), "the database {database} {PARTLY_RESTORED}");
    triggers::require_creatable(&mut snapshot, database)?;
    let tables = tables_of(&mut snapshot, database)?;
    let (in_snapshot, others): (Vec<_>, Vec<_>) = tables.iter().partition(|table| table.is_in_snapshot);

    // The tables that have no snapshots stand still from before the snapshot until they have been read.
    let mut locker = if others.is_empty() { None } else { Some(lock(server, &others)?) };
    snapshot.execute(
        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT",
    )?;
    // Reading a table keeps its definition from changing until the transaction ends.
    for table in &in_snapshot {
        snapshot.execute(&format!("SELECT 1 FROM {} LIMIT 0", identifier(&table.name)))?;
    }
    definitions(server, &["--skip-triggers", "--routines"], output)?;
    // These go after the rows, which they would otherwise act on.
    let mut triggers_and_events = Vec::new();
    definitions(server, &["--no-create-info", "--triggers", "--events"], &mut triggers_and_events)?;
    ensure!(tables_of(&mut snapshot, database)? == tables, "a table was created or dropped while the backup began");

    output.write_all(BEFORE_ROWS.as_bytes())?;
    let mut count = 0;
    if let Some(mut locker) = locker.take() {
        count += write_tables(&mut locker, database, &others, output)?;
    }
    count += write_tables(&mut snapshot, database, &in_snapshot, output)?;
    output.write_all(AFTER_ROWS.as_bytes())?;
    output.write_all(&triggers_and_events)?;

    let origin = [
        ("database", database.clone()),
        ("server", snapshot.session.ask("SELECT version()")?),
        ("collation", snapshot.collation_of(database)?.context("the database is gone")?),
    ];
    Ok(Dumped { origin: Origin::from(origin.map(|(key, value)| (key.to_owned(), value))), is_empty: count == 0 })
}

fn tables_of(client: &mut Client, database: &str) -> Result<Vec<Table>> {
    let found = client.table(&format!(
        "SELECT table_name, upper(engine), table_type FROM information_schema.tables WHERE table_schema = {} \
         AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY CAST(table_name AS binary)",
        literal(database)
    ))?;
    let with_rows = found.into_iter().filter(|[_, engine, _]| !ENGINES_WITHOUT_ROWS.contains(&engine.as_str()));
    let table = |[name, engine, kind]: [String; 3]| Table {
        name,
        is_in_snapshot: engine == "INNODB",
        is_versioned: kind == "SYSTEM VERSIONED",
    };
    Ok(with_rows.map(table).collect())
}

/// Returns a session that holds read locks on `tables`.
fn lock(server: &Mysql, tables: &[&Table]) -> Result<Client> {
    let locks: Vec<String> = tables.iter().map(|table| format!("{} READ", identifier(&table.name))).collect();
    let mut client = Client::connect(server)?;
    let locked =
        client.execute(&format!("USE {}; LOCK TABLES {}", identifier(&server.address.database), locks.join(", ")));
    locked.context("cannot lock the tables that are not InnoDB, which would be inconsistent with the rest")?;
    Ok(client)
}

fn definitions(server: &Mysql, flags: &[&str], output: &mut dyn Write) -> Result<()> {
    let mut dump = client::command(server, "mariadb-dump", "mysqldump");
    if dump.get_program() == "mysqldump" {
        // Otherwise the dump would set the whole server's replication state, and analyze tables that are still empty.
        dump.args(["--loose-set-gtid-purged=OFF", "--loose-column-statistics=0"]);
    }
    dump.args(["--no-data", "--skip-lock-tables", "--no-tablespaces"]).args(flags);
    Tool::pipe(dump.args(["--", &server.address.database]), output).map(drop)
}

/// Returns how many rows they have.
fn write_tables(client: &mut Client, database: &str, tables: &[&Table], output: &mut dyn Write) -> Result<u64> {
    let mut write = |table: &&Table| {
        write_table(client, database, table, output).with_context(|| format!("cannot back up the table {}", table.name))
    };
    tables.iter().map(&mut write).sum()
}

fn write_table(client: &mut Client, database: &str, table: &Table, output: &mut dyn Write) -> Result<u64> {
    let described: Vec<[String; 4]> = client.table(&format!(
        "SELECT column_name, data_type, coalesce(character_set_name, ''), coalesce(generation_expression, '') \
         FROM information_schema.columns WHERE table_schema = {} AND table_name = {name} \
         AND CAST(table_name AS binary) = CAST({name} AS binary) ORDER BY ordinal_position",
        literal(database),
        name = literal(&table.name)
    ))?;
    let column = |[name, kind, charset, _]: &[String; 4]| Column::new(name, kind, charset);
    let generated_as = |expression: &'static str| described.iter().filter(move |[.., found]| found == expression);
    let (name, mut columns): (_, Vec<Column>) = (identifier(&table.name), generated_as("").map(column).collect());
    if !table.is_versioned {
        return rows::write(client, &name, &columns, "", output);
    }

    let period = |expression, implicit: &str| {
        generated_as(expression).next().map_or_else(|| Column::new(implicit, "timestamp", ""), column)
    };
    let (start, end) = (period("ROW START", "row_start"), period("ROW END", "row_end"));
    // Current rows end at the greatest timestamp, which differs by version. So they get theirs from the server.
    let current_end = client.session.ask(&format!("SELECT max({}) FROM {name}", end.name))?;
    let history = format!("FOR SYSTEM_TIME ALL WHERE CAST({} AS char) <> {}", end.name, literal(&current_end));
    let is_by_time = generated_as("ROW START").all(|[_, kind, ..]| kind == "timestamp");
    if !is_by_time || client.rows("SHOW VARIABLES LIKE 'system_versioning_insert_history'")?.is_empty() {
        ensure!(
            client.rows(&format!("SELECT 1 FROM {name} {history} LIMIT 1"))?.is_empty(),
            "its history could not be restored: that takes MariaDB 10.11 or later, and versioning by time"
        );
        return rows::write(client, &name, &columns, "", output);
    }
    writeln!(output, "SET system_versioning_insert_history = 1;")?;
    columns.push(start);
    let current = rows::write(client, &name, &columns, "", output)?;
    columns.push(end);
    let past = rows::write(client, &name, &columns, &history, output)?;
    writeln!(output, "SET system_versioning_insert_history = 0;")?;
    Ok(current + past)
}
