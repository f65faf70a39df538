//! The data path of the backup operator. What runs when is decided by the roles in `roles/`.
//!
//! A *source* (`sources/`) turns a database, a folder or some objects into a stream, and back. `codec` compresses and
//! encrypts that stream, and `store` keeps it. `draft` writes a backup and `stored` reads one, both by the rules of
//! `manifest`. `job` strings these into the steps that a Job's containers run: start reading there.
//!
//! All of it blocks, and so runs on a thread of its own.

mod codec;
mod cron;
mod draft;
mod job;
mod manifest;
mod report;
mod shipped;
mod sources;
mod store;
mod stored;
mod tool;

pub use codec::Identities;
pub use cron::{plugin_reference, register_plugins};
pub use job::{Step, run_step};
pub use manifest::{Kind, Manifest};
pub use shipped::shipped_role;
pub use store::Store;
pub use stored::{Stored, folders_with_backups};

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(future)
}
