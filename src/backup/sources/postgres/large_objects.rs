//! Replacing more large objects in one transaction than the server has locks for.
//!
//! Unlinking a large object or setting its owner takes a lock until the transaction ends. Emptying and filling it takes
//! none. So those that the dump has too are reused, and the rest are unlinked once the transaction has committed.

use std::collections::BTreeMap;

use anyhow::Result;

use super::archive::Archive;
use super::{run, run_with};
use crate::backup::tool::Session;

/// The entries that create large objects. Those that fill them start with `BLOBS`.
pub const CREATING_ENTRIES: [&str; 1] = ["BLOB "];
const BATCH: usize = 500;

/// How many large objects the dump has. Since PostgreSQL 17 one entry may stand for a thousand.
pub fn count(archive: &Archive<'_>) -> Result<usize> {
    Ok(owners(archive)?.len())
}

/// The dump's large objects, each with its quoted owner unless ownership is dropped.
fn owners(archive: &Archive<'_>) -> Result<BTreeMap<u32, Option<String>>> {
    let mut owners = BTreeMap::new();
    if !archive.entries.iter().any(|entry| entry.is(&CREATING_ENTRIES)) {
        return Ok(owners);
    }
    for line in String::from_utf8_lossy(&archive.script_of(&CREATING_ENTRIES, &[])?).lines() {
        let between = |start: &str, end: &str| line.strip_prefix(start)?.strip_suffix(end);
        if let Some(oid) = between("SELECT pg_catalog.lo_create('", "');") {
            owners.insert(oid.parse()?, None);
        } else if let Some((oid, owner)) =
            between("ALTER LARGE OBJECT ", ";").and_then(|it| it.split_once(" OWNER TO "))
        {
            owners.insert(oid.parse()?, Some(owner.to_owned()));
        }
    }
    Ok(owners)
}

/// Makes each large object of the dump exist, empty and with its owner. Returns the oids of the database's others.
pub fn prepare(session: &mut Session, archive: &Archive<'_>) -> Result<Vec<u32>> {
    let owners = owners(archive)?;
    run_with(session, include_str!("reuse_large_objects.sql"), &serde_json::to_string(&owners)?)?;
    let all = session.ask("SELECT to_jsonb(ARRAY(SELECT oid::bigint FROM pg_largeobject_metadata))")?;
    Ok(serde_json::from_str::<Vec<u32>>(&all)?.into_iter().filter(|oid| !owners.contains_key(oid)).collect())
}

/// `session` is in no transaction.
pub fn unlink(session: &mut Session, oids: &[u32]) -> Result<()> {
    let block = |batch| format!("BEGIN PERFORM lo_unlink(oid::oid) FROM unnest(ARRAY{batch:?}) AS oid; END");
    oids.chunks(BATCH).try_for_each(|batch| run(session, &block(batch)).map(drop))
}
