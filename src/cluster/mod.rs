//! The Kubernetes API: discovery, the watch-fed cache, writes, ownership and the proxy for child processes.
//!
//! The operator holds one [`Cluster`]; each run uses it through a [`Session`]. `docs/kubernetes.md` has the guarantees.

mod cache;
mod connection;
mod credentials;
mod discovery;
mod dry_runs;
mod error;
mod event;
mod exec;
pub mod health;
mod kind;
mod lessons;
pub mod marks;
mod metadata;
mod ownership;
mod pool;
mod proxy;
mod request;
mod selector;
mod session;
mod transport;

pub use cache::digest;
pub use connection::{Cluster, Options, Written, ambient_config};
pub use discovery::Group;
pub use error::{Error, optional};
pub use event::{Cause, Event, Snapshot};
pub use exec::{Exec, Exit};
pub use kind::{Filter, Kind, ObjectRef, Query, group_of};
pub use ownership::Owner;
pub use request::{Request, Verb, Write};
pub use selector::Selector;
pub use session::{Access, Journal, Policy, Session, StandIn};
pub use transport::RequestHook;

/// The annotation in which a client-side apply records itself.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
