//! PostgreSQL, through `pg_dump`, `pg_restore` and `psql`.
//!
//! A restore is all or nothing. Into a database that exists it is one transaction, which covers the checks and the
//! clearing too. One that does not exist is filled under a scratch name and then renamed.

use std::io::{self, Read, Write};
use std::process::Command;

use anyhow::{Result, anyhow};
use serde::Deserialize;

use super::database::{self, Address, Takeover};
use super::{Content, Source};
use crate::backup::codec::{self, BUFFER_BYTES};
use crate::backup::manifest::Origin;
use crate::backup::tool::{self, Session, Tool};

const OBJECTS: &str = include_str!("postgres_objects.sql");
/// Where a session goes to create a database.
const MAINTENANCE_DATABASE: &str = "postgres";
/// The options of `CREATE DATABASE` that a dump's origin records, after the server's version.
const ORIGIN: [&str; 4] = ["server", "encoding", "lc_collate", "lc_ctype"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Postgres {
    #[serde(flatten)]
    address: Address,
    ssl_mode: Option<String>,
    #[serde(default)]
    ownership: Ownership,
}

#[derive(Clone, Copy, Default, Deserialize)]
enum Ownership {
    #[default]
    Keep,
    Drop,
}

impl Ownership {
    fn flags(self) -> &'static [&'static str] {
        match self {
            Ownership::Keep => &[],
            Ownership::Drop => &["--no-owner", "--no-privileges"],
        }
    }
}

impl Source for Postgres {
    fn dump(&self, output: &mut dyn Write) -> Result<Origin> {
        let database = &self.address.database;
        Tool::pipe(self.command("pg_dump", database).args(["--format=custom", "--compress=0"]), output)?;
        let row = self.connect(database)?.row(
            "SELECT current_setting('server_version'), pg_encoding_to_char(encoding), datcollate, datctype \
             FROM pg_database WHERE datname = current_database()",
        )?;
        Ok(database::origin(database, &ORIGIN, row))
    }

    fn rehearse(&self, from: Content<'_>) -> Result<()> {
        // A database with subscriptions cannot be dropped.
        let flags = [Ownership::Drop.flags(), &["--no-subscriptions"]].concat();
        self.fill_scratch(self.connect(&self.address.database)?, from, &flags, |_| Ok(()))
    }

    fn inspect(&self, _: Content<'_>, overwrite: bool) -> Result<()> {
        match self.reach()? {
            Reached::Target(mut session) => self.take_over(&mut session, overwrite),
            Reached::ServerOnly(_) => Ok(()),
        }
    }

    fn restore(&self, from: Content<'_>, overwrite: bool) -> Result<()> {
        let flags = self.ownership.flags();
        match self.reach()? {
            Reached::Target(mut session) => {
                self.take_over(&mut session, overwrite)?;
                session.execute("BEGIN")?;
                if overwrite {
                    session.execute(&clearing())?;
                }
                load(session, from.bytes, flags)
            }
            Reached::ServerOnly(session) => self.fill_scratch(session, from, flags, |session| {
                let (scratch, target) = (self.address.scratch_name(), identifier(&self.address.database));
                session.execute(&format!("GRANT CONNECT ON DATABASE {scratch} TO PUBLIC"))?;
                session.execute(&format!("ALTER DATABASE {scratch} RENAME TO {target}"))
            }),
        }
    }
}

enum Reached {
    Target(Session),
    /// The target database does not exist.
    ServerOnly(Session),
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
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--field-separator=\t"]);
        // Terse errors leave out the row that caused them.
        psql.args(["--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"]).env("PGCLIENTENCODING", "UTF8");
        let mut session = Session::open(&mut psql)?;
        session.execute("SET client_min_messages = error; SET statement_timeout = 0; SET search_path = pg_catalog")?;
        Ok(session)
    }

    fn reach(&self) -> Result<Reached> {
        let database = &self.address.database;
        self.connect(database).map(Reached::Target).or_else(|refusal| {
            let Ok(mut server) = self.connect(MAINTENANCE_DATABASE) else { return Err(refusal) };
            let count =
                server.ask(&format!("SELECT count(*) FROM pg_database WHERE datname = {}", literal(database)))?;
            if count == "0" { Ok(Reached::ServerOnly(server)) } else { Err(refusal) }
        })
    }

    fn take_over(&self, session: &mut Session, overwrite: bool) -> Result<()> {
        let takeover = Takeover {
            lock: "SELECT pg_try_advisory_lock(hashtext('understudy restore'))::int".to_owned(),
            // Another user's `backend_type` is hidden, but only the server's own workers have no user.
            other_sessions: "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() \
                 AND pid <> pg_backend_pid() AND usename IS NOT NULL \
                 AND coalesce(backend_type, 'client backend') = 'client backend'"
                .to_owned(),
            objects: format!("SELECT count(*) FROM ({OBJECTS}) AS objects WHERE type <> 'extension'"),
        };
        takeover.carry_out(session, &self.address.database, overwrite)
    }

    /// Restores into a new database, calls `then` if that went well, and drops the database if it is still there.
    fn fill_scratch(
        &self,
        mut server: Session,
        from: Content<'_>,
        flags: &[&str],
        then: impl FnOnce(&mut Session) -> Result<()>,
    ) -> Result<()> {
        let scratch = self.address.scratch_name();
        let drop_scratch = format!("DROP DATABASE IF EXISTS {scratch} WITH (FORCE)");
        let option = |name: &&str| Some(format!(" {name} {}", literal(from.origin.get(*name)?)));
        let options: String = ORIGIN[1..].iter().filter_map(option).collect();
        server.ask(&format!("SELECT pg_advisory_lock(hashtext('{scratch}'))"))?;
        server.execute(&drop_scratch)?;
        server.execute(&format!("CREATE DATABASE {scratch} TEMPLATE template0{options}"))?;
        server.execute(&format!("REVOKE CONNECT ON DATABASE {scratch} FROM PUBLIC"))?;
        let filled = self.connect(&scratch).and_then(|session| load(session, from.bytes, flags));
        filled.and_then(|()| then(&mut server)).and(server.execute(&drop_scratch))
    }
}

fn clearing() -> String {
    format!(
        "DO $$ DECLARE object record; BEGIN FOR object IN {OBJECTS} LOOP \
           IF object.type = 'large object' THEN PERFORM lo_unlink(object.identity::oid); \
           ELSE EXECUTE format('DROP %s IF EXISTS %s CASCADE', object.type, object.identity); END IF; \
         END LOOP; END $$"
    )
}

/// Runs the dump's script in `session`. The end of the script, which holds its `COMMIT`, is passed on only once the
/// whole dump has been read and found sound. If anything ends sooner, the server rolls back.
fn load(session: Session, dump: &mut dyn Read, flags: &[&str]) -> Result<()> {
    let mut command = Command::new("pg_restore");
    let (mut converter, mut input, script) =
        Tool::start(command.args(["--single-transaction", "--file=-"]).args(flags))?;
    session.conclude(|psql| {
        writeln!(psql, "\\o /dev/null")?;
        let (fed, ending) = std::thread::scope(|threads| {
            let relay = threads.spawn(|| copy_all_but_the_end(script, psql));
            let fed = tool::copy(dump, &mut input);
            drop(input);
            (fed, relay.join())
        });
        let ending = ending.map_err(|_| anyhow!("the relay to psql crashed"))??;
        // A broken pipe is pg_restore's to explain.
        fed.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(0) } else { Err(error) })?;
        converter.wait()?;
        codec::drain(dump)?;
        Ok(psql.write_all(&ending)?)
    })
}

/// Returns the end: at least [`BUFFER_BYTES`], or all that there was.
fn copy_all_but_the_end(mut input: impl Read, output: &mut dyn Write) -> io::Result<Vec<u8>> {
    let mut held = Vec::new();
    while input.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut held)? > 0 {
        let free = held.len().saturating_sub(BUFFER_BYTES);
        output.write_all(&held[..free])?;
        held.drain(..free);
    }
    Ok(held)
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}
