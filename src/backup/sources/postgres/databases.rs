//! Creating and dropping whole databases, and the locale that only their creation can set.

use anyhow::Result;

use super::{Postgres, literal, major_version, run};
use crate::backup::manifest::Origin;
use crate::backup::tool::Session;

/// The options of `CREATE DATABASE` that a dump's origin records.
const LOCALE_OPTIONS: [&str; 7] =
    ["encoding", "lc_collate", "lc_ctype", "locale_provider", "icu_locale", "builtin_locale", "icu_rules"];

/// Drops the current database's subscriptions, and leaves their slots on the publisher alone.
pub const DROP_SUBSCRIPTIONS: &str = "DECLARE name name; BEGIN \
    FOR name IN SELECT subname FROM pg_subscription JOIN pg_database ON pg_database.oid = subdbid \
                WHERE datname = current_database() AND pg_has_role(subowner, 'USAGE') LOOP \
      EXECUTE format('ALTER SUBSCRIPTION %I DISABLE', name); \
      EXECUTE format('ALTER SUBSCRIPTION %I SET (slot_name = NONE)', name); \
      EXECUTE format('DROP SUBSCRIPTION %I', name); \
    END LOOP; END";

/// The [`LOCALE_OPTIONS`] of the session's database. The row is read as JSON, since its columns differ by version.
pub fn locale(session: &mut Session) -> Result<Origin> {
    Ok(serde_json::from_str(&session.ask(
        "SELECT jsonb_strip_nulls(jsonb_build_object( \
           'encoding', pg_encoding_to_char(encoding), 'lc_collate', datcollate, 'lc_ctype', datctype, \
           'locale_provider', provider, provider || '_locale', coalesce(fields->>'datlocale', fields->>'daticulocale'), \
           'icu_rules', fields->>'daticurules')) \
         FROM pg_database, to_jsonb(pg_database) AS fields, LATERAL ( \
           SELECT CASE fields->>'datlocprovider' WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END \
         ) AS named (provider) WHERE datname = current_database()",
    )?)?)
}

pub fn has_locale_of(session: &mut Session, origin: &Origin) -> Result<bool> {
    let own = locale(session)?;
    Ok(LOCALE_OPTIONS.iter().all(|option| origin.get(*option).is_none_or(|value| own.get(*option) == Some(value))))
}

pub fn exists(server: &mut Session, name: &str) -> Result<bool> {
    Ok(server.ask(&format!("SELECT count(*) FROM pg_database WHERE datname = {}", literal(name)))? == "1")
}

/// Creates a database that only its owner may enter, with the locale of `origin` and the tablespace of `sibling`.
/// `name` needs no quoting.
pub fn create(server: &mut Session, name: &str, origin: &Origin, sibling: &str) -> Result<()> {
    // Older servers have only libc, and no option to say so.
    let has_providers = major_version(server)? >= 15;
    let option = |option: &&str| {
        let value = origin.get(*option).filter(|value| has_providers || *value != "libc")?;
        Some(format!(" {option} {}", literal(value)))
    };
    let options: String = LOCALE_OPTIONS.iter().filter_map(option).collect();
    let tablespace = server.ask(&format!(
        "SELECT concat((SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_database JOIN pg_tablespace AS space \
           ON space.oid = dattablespace WHERE datname = {} AND spcname <> 'pg_default'))",
        literal(sibling)
    ))?;
    server.execute(&format!("CREATE DATABASE {name} TEMPLATE template0{options}{tablespace}"))?;
    server.execute(&format!("REVOKE CONNECT ON DATABASE {name} FROM PUBLIC"))
}

/// Drops a database of ours if it exists. `name` needs no quoting.
pub fn drop_if_exists(postgres: &Postgres, server: &mut Session, name: &str) -> Result<()> {
    if !exists(server, name)? {
        return Ok(());
    }
    let subscriptions = format!(
        "SELECT count(subname) FROM pg_subscription JOIN pg_database ON pg_database.oid = subdbid WHERE datname = '{name}'"
    );
    if server.ask(&subscriptions)? != "0" {
        run(&mut postgres.connect(name)?, DROP_SUBSCRIPTIONS)?;
    }
    if server.ask(&format!("SELECT datistemplate FROM pg_database WHERE datname = '{name}'"))? == "t" {
        server.execute(&format!("ALTER DATABASE {name} IS_TEMPLATE false"))?;
    }
    // FORCE would fail an ordinary owner on an autovacuum worker, which a plain DROP sends away by itself.
    server.ask(&format!(
        "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = '{name}' \
         AND pg_has_role(usesysid, 'USAGE')"
    ))?;
    server.execute(&format!("DROP DATABASE {name}"))
}
