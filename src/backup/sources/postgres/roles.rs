//! The roles that a database names. They belong to the server, so `pg_dump` leaves them out.

use anyhow::Result;

use super::{identifier, run_with};
use crate::backup::manifest::Origin;
use crate::backup::report;
use crate::backup::tool::Session;

pub const ORIGIN_KEY: &str = "roles";

/// The roles as JSON, without passwords.
pub fn named(session: &mut Session) -> Result<String> {
    session.ask(include_str!("named_roles.sql"))
}

/// Creates those of the origin's roles that the server lacks, if the user may. Returns their names.
pub fn create_missing(session: &mut Session, origin: &Origin) -> Result<Vec<String>> {
    let Some(roles) = origin.get(ORIGIN_KEY) else { return Ok(Vec::new()) };
    let created: Vec<String> = serde_json::from_str(&run_with(session, include_str!("create_roles.sql"), roles)?)?;
    if !created.is_empty() {
        report::warn(format!("these roles were created without passwords: {}", created.join(", ")));
    }
    Ok(created)
}

pub fn drop_all(session: &mut Session, names: &[String]) -> Result<()> {
    names.iter().try_for_each(|name| session.execute(&format!("DROP ROLE IF EXISTS {}", identifier(name))))
}
