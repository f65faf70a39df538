//! MySQL and MariaDB, through whichever of their clients the image has.
//!
//! They cannot roll back changes to a schema, so a restore that fails midway leaves the target partly loaded.

use std::io::Write;
use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::database::{self, Address, Takeover};
use super::{Content, Source};
use crate::backup::manifest::Origin;
use crate::backup::tool::{self, Session, Tool};

const DUMP_FLAGS: [&str; 6] =
    ["--single-transaction", "--routines", "--events", "--triggers", "--hex-blob", "--no-tablespaces"];
/// `--binary-mode` also turns off the client's own commands, such as the one that runs a shell.
const CLIENT_FLAGS: [&str; 6] =
    ["--batch", "--skip-column-names", "--unbuffered", "--skip-reconnect", "--binary-mode", "--connect-timeout=30"];
const SCRATCH_WAIT_SECONDS: u32 = 86_400;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mysql {
    #[serde(flatten)]
    address: Address,
    #[serde(default)]
    tls_options: Vec<String>,
}

impl Source for Mysql {
    fn dump(&self, output: &mut dyn Write) -> Result<Origin> {
        let database = &self.address.database;
        let mut dump = self.command("mariadb-dump", "mysqldump");
        if dump.get_program() == "mysqldump" {
            // Otherwise the dump would set the whole server's replication state.
            dump.arg("--loose-set-gtid-purged=OFF");
        }
        Tool::pipe(dump.args(DUMP_FLAGS).args(["--", database]), output)?;
        let row = self.connect()?.row(&format!("SELECT version(), {}", collation_of(database)))?;
        Ok(database::origin(database, &["server", "collation"], row))
    }

    fn rehearse(&self, from: Content<'_>) -> Result<()> {
        let (scratch, mut server) = (self.address.scratch_name(), self.connect()?);
        let locked = server.ask(&format!("SELECT get_lock('{scratch}', {SCRATCH_WAIT_SECONDS})"))?;
        ensure!(locked == "1", "another backup is using the database {scratch}");
        let loaded = self.connect().and_then(|session| load(session, &scratch, from));
        loaded.and(server.execute(&format!("DROP DATABASE IF EXISTS {scratch}")))
    }

    fn inspect(&self, _: Content<'_>, overwrite: bool) -> Result<()> {
        self.take_over(overwrite).map(drop)
    }

    fn restore(&self, from: Content<'_>, overwrite: bool) -> Result<()> {
        load(self.take_over(overwrite)?, &self.address.database, from)
    }
}

impl Mysql {
    fn command(&self, mariadb: &str, mysql: &str) -> Command {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_mariadb = std::env::split_paths(&path).any(|folder| folder.join(mariadb).exists());
        let Address { host, port, user, .. } = &self.address;
        let mut command = Command::new(if is_mariadb { mariadb } else { mysql });
        command.args(["--no-defaults", "--protocol=tcp", "--default-character-set=utf8mb4", "--max-allowed-packet=1G"]);
        command.args([format!("--host={host}"), format!("--port={}", port.unwrap_or(3306)), format!("--user={user}")]);
        command.args(&self.tls_options);
        command
    }

    fn connect(&self) -> Result<Session> {
        // MariaDB's client would print the failed statement, data and all.
        let quiet = "--loose-skip-print-query-on-error";
        let mut client = self.command("mariadb", "mysql");
        let is_mariadb = client.get_program() == "mariadb";
        Session::open(client.args(CLIENT_FLAGS).args(is_mariadb.then_some(quiet)))
    }

    fn take_over(&self, overwrite: bool) -> Result<Session> {
        let name = literal(&self.address.database);
        let count =
            |table, column| format!("(SELECT count(*) FROM information_schema.{table} WHERE {column} = {name})");
        let objects = [("tables", "table_schema"), ("routines", "routine_schema"), ("events", "event_schema")];
        let takeover = Takeover {
            lock: format!("SELECT get_lock('{}_restore', 0)", self.address.scratch_name()),
            other_sessions: format!("SELECT {}", count("processlist", "db")),
            objects: format!("SELECT {}", objects.map(|(table, column)| count(table, column)).join(" + ")),
        };
        let mut session = self.connect()?;
        takeover.carry_out(&mut session, &self.address.database, overwrite)?;
        Ok(session)
    }
}

/// Makes `database` anew and runs the dump in it. It keeps its collation, or gets the source's if it did not exist.
fn load(mut session: Session, database: &str, from: Content<'_>) -> Result<()> {
    let present = session.ask(&format!("SELECT coalesce({}, '')", collation_of(database)))?;
    let collation = Some(&present).filter(|present| !present.is_empty()).or(from.origin.get("collation"));
    let options = collation.map(|name| format!("COLLATE {}", identifier(name))).unwrap_or_default();
    let name = identifier(database);
    session.execute(&format!("DROP DATABASE IF EXISTS {name};\nCREATE DATABASE {name} {options};\nUSE {name}"))?;
    session.conclude(|client| Ok(tool::copy(from.bytes, client).map(drop)?))
}

fn collation_of(database: &str) -> String {
    format!(
        "(SELECT default_collation_name FROM information_schema.schemata WHERE schema_name = {})",
        literal(database)
    )
}

fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// In hexadecimal, which means the same in every `sql_mode`.
fn literal(text: &str) -> String {
    format!("_utf8mb4 x'{}'", hex::encode(text))
}
