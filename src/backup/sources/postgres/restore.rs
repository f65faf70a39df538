//! The three ways of restoring a PostgreSQL database, and the choice between them.
//!
//! One transaction is the simplest and needs no right but to own the database. But it holds a lock on everything that it
//! drops or creates, a server has only some thousands of those, and it cannot change a database's locale.

use anyhow::{Context, Result, ensure};

use super::archive::Archive;
use super::{Postgres, databases, identifier, large_objects, literal, properties, roles, run, run_with};
use crate::backup::report;
use crate::backup::sources::{Atomicity, Ownership, Restore, or_undo};
use crate::backup::tool::Session;

const OBJECTS: &str = include_str!("objects.sql");
/// Marks a database that is being filled by [`Method::Statements`]. Its comment is the restore's uid.
const UNFINISHED_SCHEMA: &str = "understudy_unfinished_restore";
const LOCK: &str = "hashtext('understudy restore')";
/// Another user's `backend_type` is hidden, but only the server's own workers have no user.
const OTHER_SESSIONS: &str = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() \
    AND pid <> pg_backend_pid() AND usename IS NOT NULL AND coalesce(backend_type, 'client backend') = 'client backend'";
/// Those that name a table and are not the user's.
const OTHERS_PUBLICATIONS: &str = "SELECT string_agg(to_json(pubname)::text, ', ') FROM pg_publication \
    WHERE oid IN (SELECT prpubid FROM pg_publication_rel) AND NOT pg_has_role(pubowner, 'USAGE')";
/// An upper estimate: a table with its data is two entries, and locks itself, its TOAST table and that one's index.
const LOCKS_PER_ENTRY: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// Clear and fill the target in one transaction.
    Transaction { is_short_of_locks: bool },
    /// Fill an empty target statement by statement. Emptying it again undoes that.
    Statements,
    /// Fill a new database, and then give it the target's name.
    NewDatabase,
}

/// A target that exists, locked against other restores.
struct Target {
    session: Session,
    is_empty: bool,
    method: Method,
}

struct Restorer<'a> {
    postgres: &'a Postgres,
    restore: &'a Restore<'a>,
    archive: Archive<'a>,
}

pub fn inspect(postgres: &Postgres, restore: &Restore<'_>) -> Result<Atomicity> {
    let method = Restorer::new(postgres, restore)?.take_over()?.map(|target| target.method);
    Ok(if matches!(method, Some(Method::Transaction { .. })) { Atomicity::Transaction } else { Atomicity::Staged })
}

pub fn restore(postgres: &Postgres, restore: &Restore<'_>) -> Result<()> {
    let restorer = Restorer::new(postgres, restore)?;
    match restorer.take_over()? {
        Some(target @ Target { method: Method::Transaction { is_short_of_locks }, .. }) => {
            restorer.in_transaction(target, is_short_of_locks)
        }
        Some(target @ Target { method: Method::Statements, .. }) => restorer.by_statements(target),
        target => restorer.as_new_database(target),
    }
}

pub fn rehearse(postgres: &Postgres, restore: &Restore<'_>) -> Result<()> {
    let connect = || postgres.connect_to_server().or_else(|_| postgres.connect(&postgres.address.database));
    let (scratch, mut server) = (postgres.address.derived_name("scratch"), connect()?);
    server.ask(&format!("SELECT pg_advisory_lock(hashtext('{scratch}'))"))?;
    let filled = Restorer::new(postgres, restore)?.fill_new(&mut server, &scratch);
    filled.and(databases::drop_if_exists(postgres, &mut server, &scratch))
}

/// Removes what the restore with this uid left when it was killed.
pub fn clean_up(postgres: &Postgres, uid: &str) -> Result<()> {
    if let Some(mut session) = postgres.connect_if_exists()?
        && unfinished_by(&mut session)?.as_deref() == Some(uid)
    {
        // The killed restore's session lasts until its statement ends.
        session.ask(&format!("SELECT pg_advisory_lock({LOCK})"))?;
        if unfinished_by(&mut session)?.as_deref() == Some(uid) {
            drop_objects(&mut session, "is_data", true)?;
            session.execute(&format!("DROP SCHEMA {UNFINISHED_SCHEMA}"))?;
        }
    }
    // A user who cannot get there has made no database.
    let Ok(mut server) = postgres.connect_to_server() else { return Ok(()) };
    server.ask(&format!("SELECT pg_advisory_lock(hashtext('{}'))", postgres.address.derived_name("new")))?;
    let mut leftovers = ["new", "old"].into_iter().map(|purpose| postgres.address.derived_name(purpose));
    leftovers.try_for_each(|name| databases::drop_if_exists(postgres, &mut server, &name))
}

/// The uid of the restore that has filled the database only in part, if there is one.
pub fn unfinished_by(session: &mut Session) -> Result<Option<String>> {
    let query = format!("SELECT obj_description(to_regnamespace('{UNFINISHED_SCHEMA}'), 'pg_namespace')");
    Ok(Some(session.ask(&query)?).filter(|uid| !uid.is_empty()))
}

impl<'a> Restorer<'a> {
    fn new(postgres: &'a Postgres, restore: &'a Restore<'a>) -> Result<Restorer<'a>> {
        Ok(Restorer { postgres, restore, archive: Archive::open(restore, postgres.ownership)? })
    }

    /// `None` if the target does not exist, and can be created.
    fn take_over(&self) -> Result<Option<Target>> {
        let address = &self.postgres.address;
        let Some(mut session) = self.postgres.connect_if_exists()? else {
            let may_create = may_create_databases(&mut self.postgres.connect_to_server()?)?;
            ensure!(
                may_create,
                "the database {} does not exist, and {} may not create it",
                address.database,
                address.user
            );
            return Ok(None);
        };
        address.lock(&mut session, &format!("SELECT pg_try_advisory_lock({LOCK})::int"))?;
        let is_empty =
            session.ask(&format!("SELECT EXISTS (SELECT FROM ({OBJECTS}) AS objects WHERE is_data)"))? == "f";
        address.require_empty(is_empty, self.restore.overwrite)?;
        address.require_unused(&mut session, OTHER_SESSIONS)?;
        let publications = session.ask(OTHERS_PUBLICATIONS)?;
        ensure!(
            publications.is_empty(),
            "replacing the tables would take them out of the publication {publications}, to which {} may not add them \
             again; restore as its owner, or drop it first",
            address.user
        );
        let method = self.choose(&mut session, is_empty)?;
        Ok(Some(Target { session, is_empty, method }))
    }

    fn choose(&self, session: &mut Session, is_empty: bool) -> Result<Method> {
        let spare_locks = session.ask(
            "SELECT current_setting('max_locks_per_transaction')::int * current_setting('max_connections')::int \
               - (SELECT count(*) FROM (SELECT DISTINCT classid, objid FROM pg_depend WHERE objid >= 16384) AS objects) \
               - (SELECT count(*) FROM pg_largeobject_metadata)",
        )?;
        let needed_locks = self.archive.entries.len() * LOCKS_PER_ENTRY + large_objects::count(&self.archive)?;
        let is_short_of_locks = spare_locks.parse::<i64>()? < i64::try_from(needed_locks)?;
        let has_other_locale = !databases::has_locale_of(session, self.restore.origin)?;
        // A new database would lack an administrator's extensions.
        let owns_all = "SELECT pg_has_role(datdba, 'USAGE') AND NOT EXISTS (SELECT FROM pg_extension \
            WHERE extname <> 'plpgsql' AND NOT pg_has_role(extowner, 'USAGE')) FROM pg_database WHERE datname = current_database()";
        let may_replace = self.restore.overwrite && may_create_databases(session)? && session.ask(owns_all)? == "t";
        if may_replace && (is_short_of_locks || has_other_locale) {
            return Ok(Method::NewDatabase);
        }
        if has_other_locale {
            report::warn("the database keeps its encoding and locale, which differ from the backup's".to_owned());
        }
        let has_nothing_to_lose = is_empty || unfinished_by(session)?.is_some();
        Ok(if is_short_of_locks && has_nothing_to_lose {
            Method::Statements
        } else {
            Method::Transaction { is_short_of_locks }
        })
    }

    fn in_transaction(&self, Target { mut session, is_empty, .. }: Target, is_short_of_locks: bool) -> Result<()> {
        let mut replace = || {
            session.execute(&format!("BEGIN; DROP SCHEMA IF EXISTS {UNFINISHED_SCHEMA}"))?;
            // Where there is data, a role that is missing was dropped on purpose.
            if is_empty {
                self.create_roles(&mut session)?;
            }
            if self.restore.overwrite {
                drop_objects(&mut session, if is_short_of_locks { "type <> 'large object'" } else { "true" }, false)?;
            }
            self.reset_schemas(&mut session)?;
            let (mut entries, mut surplus) = (self.archive.entries_for(&mut session)?, Vec::new());
            if is_short_of_locks {
                surplus = large_objects::prepare(&mut session, &self.archive)?;
                entries.retain(|entry| !entry.is(&large_objects::CREATING_ENTRIES));
            }
            properties::apply(&mut session, &self.archive, self.postgres.ownership, self.restore.overwrite)?;
            self.archive.load(&mut session, &entries, true)?;
            Ok(surplus)
        };
        let surplus =
            replace().map_err(|error: anyhow::Error| match error.to_string().contains("out of shared memory") {
                true => error.context(
                    "the database has too many tables to replace in one transaction: \
                 restore as a user who may create databases, or into an empty database",
                ),
                false => error,
            })?;
        let unlinked = large_objects::unlink(&mut session, &surplus);
        report::warn_of(unlinked.context("large objects that the backup lacks are still there"));
        Ok(())
    }

    fn by_statements(&self, Target { mut session, .. }: Target) -> Result<()> {
        let created = self.create_roles(&mut session)?;
        // It takes the session, whose lock must be gone before the undoing begins.
        let fill = |mut session: Session| {
            session.execute(&format!(
                "BEGIN; CREATE SCHEMA IF NOT EXISTS {UNFINISHED_SCHEMA}; COMMENT ON SCHEMA {UNFINISHED_SCHEMA} IS {}; COMMIT",
                literal(self.restore.uid)
            ))?;
            if self.restore.overwrite {
                drop_objects(&mut session, "true", true)?;
            }
            self.reset_schemas(&mut session)?;
            self.load_statements(&mut session)?;
            session.execute(&format!("BEGIN; DROP SCHEMA {UNFINISHED_SCHEMA}"))?;
            properties::apply(&mut session, &self.archive, self.postgres.ownership, self.restore.overwrite)?;
            session.execute("COMMIT")
        };
        or_undo(fill(session), || {
            clean_up(self.postgres, self.restore.uid)?;
            roles::drop_all(&mut self.postgres.connect(&self.postgres.address.database)?, &created)
        })
    }

    fn as_new_database(&self, target: Option<Target>) -> Result<()> {
        let (postgres, address) = (self.postgres, &self.postgres.address);
        let (name, new, old) =
            (identifier(&address.database), address.derived_name("new"), address.derived_name("old"));
        let lock = format!("SELECT pg_try_advisory_lock(hashtext('{new}'))::int");
        let mut server = postgres.connect_to_server()?;
        address.lock(&mut server, &lock)?;
        databases::drop_if_exists(postgres, &mut server, &old)?;
        let has_data = target.as_ref().is_some_and(|target| !target.is_empty);
        let created = if has_data { Vec::new() } else { self.create_roles(&mut server)? };
        let swapped = self.fill_new(&mut server, &new).and_then(|()| {
            // Our own session in the target ends here. The server refuses to rename a database that has any other.
            let set_aside = target.map(|_| format!("ALTER DATABASE {name} RENAME TO {old};")).unwrap_or_default();
            server.execute(&format!("BEGIN; {set_aside} ALTER DATABASE {new} RENAME TO {name}; COMMIT"))
        });
        if swapped.is_ok() {
            let dropped = databases::drop_if_exists(postgres, &mut server, &old);
            report::warn_of(dropped.with_context(|| format!("the old database is still there, as {old}")));
        }
        drop(server);
        or_undo(swapped, || {
            clean_up(postgres, self.restore.uid)?;
            roles::drop_all(&mut postgres.connect_to_server()?, &created)
        })
    }

    /// Creates the database `name` and restores into it.
    fn fill_new(&self, server: &mut Session, name: &str) -> Result<()> {
        databases::drop_if_exists(self.postgres, server, name)?;
        databases::create(server, name, self.restore.origin, &self.postgres.address.database)?;
        let mut session = self.postgres.connect(name)?;
        self.load_statements(&mut session)?;
        session.execute(&format!("GRANT CONNECT ON DATABASE {name} TO PUBLIC"))?;
        properties::apply(&mut session, &self.archive, self.postgres.ownership, false)
    }

    fn load_statements(&self, session: &mut Session) -> Result<()> {
        let entries = self.archive.entries_for(session)?;
        // The commit that ends the restore waits for the disk on behalf of all these.
        session.execute("SET synchronous_commit = off")?;
        self.archive.load(session, &entries, false)?;
        session.execute("RESET synchronous_commit")
    }

    fn create_roles(&self, session: &mut Session) -> Result<Vec<String>> {
        match self.postgres.ownership {
            Ownership::Keep => roles::create_missing(session, self.restore.origin),
            Ownership::Drop => Ok(Vec::new()),
        }
    }

    /// Removes what dropping the objects leaves, and sees that `public` exists.
    fn reset_schemas(&self, session: &mut Session) -> Result<()> {
        if self.restore.overwrite {
            run(session, databases::DROP_SUBSCRIPTIONS)?;
            run(session, include_str!("reset_privileges.sql"))?;
        }
        run_with(session, include_str!("public_schema.sql"), &self.restore.overwrite.to_string()).map(drop)
    }
}

fn may_create_databases(session: &mut Session) -> Result<bool> {
    Ok(session.ask("SELECT rolsuper OR rolcreatedb FROM pg_roles WHERE rolname = current_user")? == "t")
}

/// Drops the rows of `objects.sql` that meet `condition`. With `commit_each`, the session is in no transaction.
fn drop_objects(session: &mut Session, condition: &str, commit_each: bool) -> Result<()> {
    let commit = if commit_each { "SET LOCAL synchronous_commit = off; COMMIT;" } else { "" };
    let block = format!(
        "DECLARE object record; BEGIN FOR object IN SELECT * FROM ({OBJECTS}) AS objects WHERE {condition} LOOP \
           IF object.type = 'large object' THEN PERFORM lo_unlink(object.identity::oid); \
           ELSE EXECUTE format('DROP %s IF EXISTS %s CASCADE', object.type, object.identity); END IF; {commit} \
         END LOOP; END"
    );
    run(session, &block).map(drop)
}
