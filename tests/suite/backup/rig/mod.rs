//! What the backup tests stand on: real servers, a faulty link to them, and two ways to run a backup.
//!
//! A [`Site`] is a namespace with a node and the operator. A [`Job`] runs the steps that a Job would, with no cluster.

mod database;
mod files;
mod job;
mod link;
mod servers;
mod site;

pub use crate::support::programs::{program, run};
pub use database::Database;
pub use files::{digest, fill, flip_a_byte, noise, snapshot};
pub use job::{Job, overwriting};
pub use link::{Fault, Link};
pub use servers::{S3_SECRET, s3_port};
pub use site::{BACKUPS, RESTORES, SCHEDULES, Site, install_crds};

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// An age key pair, made by `age-keygen`.
pub struct Key {
    pub identity: String,
    pub recipient: String,
}

impl Key {
    pub fn new() -> Key {
        let identity = run(&mut program("age-keygen"));
        let recipient = identity.lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap().to_owned();
        Key { identity, recipient }
    }
}

/// `base`, with `patch` merged into it.
pub fn with(mut base: serde_json::Value, patch: serde_json::Value) -> serde_json::Value {
    json_patch::merge(&mut base, &patch);
    base
}

pub fn unique(prefix: &str) -> String {
    format!("{prefix}{:08x}", rand::random::<u32>())
}
