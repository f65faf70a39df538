//! What PostgreSQL and MySQL have in common here: an address, and the rules for taking a database over.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::HOW_TO_OVERWRITE;
use crate::backup::manifest::{Origin, sha256};
use crate::backup::tool::Session;

/// How long the sessions of an application that was just stopped get to go away.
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
    /// Always the same for one database, so that what a killed Job leaves is removed by the next.
    pub fn scratch_name(&self) -> String {
        format!("understudy_scratch_{}", &sha256(self.database.as_bytes())[..16])
    }
}

/// The queries with which a restore takes a database for itself. Each gives a number.
pub struct Takeover {
    /// 1 if the session got the lock that restores share.
    pub lock: String,
    pub other_sessions: String,
    pub objects: String,
}

impl Takeover {
    pub fn carry_out(&self, session: &mut Session, database: &str, overwrite: bool) -> Result<()> {
        ensure!(session.ask(&self.lock)? == "1", "another restore is using the database {database}");
        let objects = session.ask(&self.objects)?;
        ensure!(overwrite || objects == "0", "the database {database} is not empty; {HOW_TO_OVERWRITE}");
        let deadline = Instant::now() + DEPARTURE_TIMEOUT;
        while session.ask(&self.other_sessions)? != "0" {
            let advice = "stop the application first, for instance with the `scale` hook";
            ensure!(Instant::now() < deadline, "other sessions are connected to the database {database}; {advice}");
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }
}

pub fn origin(database: &str, names: &[&str], row: Vec<String>) -> Origin {
    let columns = names.iter().map(|name| (*name).to_owned()).zip(row);
    columns.chain([("database".to_owned(), database.to_owned())]).collect()
}
