//! What PostgreSQL and MySQL have in common here: an address, and the rules for taking a database over.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::HOW_TO_OVERWRITE;
use crate::backup::manifest::sha256;
use crate::backup::tool::Session;

/// How long the sessions of an application that was just stopped, or of the Job's last step, get to go away.
const DEPARTURE_TIMEOUT: Duration = Duration::from_secs(5);

/// The password is in the environment, where the database's programs look for it.
#[derive(Deserialize)]
pub struct Address {
    pub host: String,
    pub port: Option<u16>,
    pub user: String,
    pub database: String,
}

impl Address {
    /// The name of a temporary database or a lock. It is always the same for one database and purpose, so that what a
    /// killed Job leaves is removed by the next.
    pub fn derived_name(&self, purpose: &str) -> String {
        format!("understudy_{purpose}_{}", &sha256(self.database.as_bytes())[..16])
    }

    /// `query` gives 1 if the session got the lock that restores of this database share.
    pub fn lock(&self, session: &mut Session, query: &str) -> Result<()> {
        ensure!(comes_to_give(session, query, "1")?, "another restore is using the database {}", self.database);
        Ok(())
    }

    pub fn require_empty(&self, is_empty: bool, overwrite: bool) -> Result<()> {
        ensure!(is_empty || overwrite, "the database {} is not empty; {HOW_TO_OVERWRITE}", self.database);
        Ok(())
    }

    /// `query` counts the other sessions in the database.
    pub fn require_unused(&self, session: &mut Session, query: &str) -> Result<()> {
        let (database, advice) = (&self.database, "stop the application first, for instance with the `scale` hook");
        ensure!(
            comes_to_give(session, query, "0")?,
            "other sessions are connected to the database {database}; {advice}"
        );
        Ok(())
    }
}

/// Whether `query` gives `answer` within [`DEPARTURE_TIMEOUT`].
fn comes_to_give(session: &mut Session, query: &str, answer: &str) -> Result<bool> {
    let deadline = Instant::now() + DEPARTURE_TIMEOUT;
    while session.ask(query)? != answer {
        if Instant::now() > deadline {
            return Ok(false);
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok(true)
}
