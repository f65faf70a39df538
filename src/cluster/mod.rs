//! The Kubernetes API: discovery, the watch-fed cache, writes, ownership and the proxy for child processes.

mod error;
mod event;
pub mod health;
mod kind;
mod request;
mod selector;

use std::sync::Arc;

pub use error::{Error, optional};
pub use event::{Cause, Event, Snapshot};
pub use kind::{Filter, Kind, ObjectRef, Query, group_of};
pub use request::{Request, Verb, Write};
pub use selector::Selector;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::secrets::Secrets;
use crate::value::{Text, Value};

/// Told the method, the host and the status code (`None` if no answer came) of every request.
pub type RequestHook = Arc<dyn Fn(&http::Method, &str, Option<http::StatusCode>) + Send + Sync>;

#[derive(Default)]
pub struct Options {
    /// Empty means all.
    pub namespaces: Vec<String>,
    /// The proxy binds it when a child process first needs it, and takes a free one if it is 0 or in use.
    pub proxy_port: u16,
    pub on_request: Option<RequestHook>,
    /// Asked before each attempt at a write of a run, or through [`Cluster::write`]. False refuses it.
    pub fence: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

/// The process's connection to one cluster.
pub struct Cluster;

impl Cluster {
    /// Reads `$KUBECONFIG`, else the Pod's service account, else `~/.kube/config`. Sends nothing.
    pub async fn connect(_options: Options) -> Result<Arc<Cluster>, Error> {
        todo!()
    }

    /// For typed calls. It has no deadline and no retries.
    pub fn client(&self) -> &kube::Client {
        todo!()
    }

    /// Sends `request` past the cache, with a deadline and a few retries where they are safe.
    pub async fn send(&self, _request: Request) -> Result<Value, Error> {
        todo!()
    }

    /// Finds a kind by its name, plural, singular or short name.
    pub async fn kind(&self, _api_version: &str, _name: &str) -> Result<Arc<Kind>, Error> {
        todo!()
    }

    /// Every kind that is served now, at its group's preferred version.
    pub async fn preferred_kinds(&self) -> Result<Vec<Arc<Kind>>, Error> {
        todo!()
    }

    /// Starts watching a primary kind. Call it for every such kind before the first run.
    pub fn watch_primary(self: &Arc<Self>, _api_version: &str, _kind: &str) -> UnboundedReceiver<Event> {
        todo!()
    }

    /// The cache's copy, if it has one, however old.
    pub fn peek(&self, _object: &ObjectRef) -> Option<Snapshot> {
        todo!()
    }

    /// From the cache if it has the answer, else from the server. Starts no watch.
    pub async fn get(&self, _object: &ObjectRef) -> Result<Option<Value>, Error> {
        todo!()
    }

    /// From the server, whose answer also brings the cache up to date. Lists are paged. Starts no watch.
    pub async fn fetch(&self, _query: &Query) -> Result<Vec<Value>, Error> {
        todo!()
    }

    /// A cached read for health. `owner` gets `Cause::Health` events for the query until it is forgotten, or a
    /// whole run passes without the query being asked again.
    pub async fn observe(&self, _owner: &Owner, _query: &Query) -> Result<Vec<Value>, Error> {
        todo!()
    }

    /// A write of our own: the cache shows it at once, and it causes no run through a dependent watch.
    pub async fn write(&self, _write: &Write) -> Result<Value, Error> {
        todo!()
    }

    /// Drops all that is kept for the resource of this kind, namespace and name.
    pub fn forget(&self, _owner: &Owner) {
        todo!()
    }
}

/// The resource that a run is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub api_version: Text,
    pub kind: Text,
    /// Empty if it is cluster-scoped.
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
}

impl Owner {
    pub fn of(_resource: &Value) -> Owner {
        todo!()
    }
}

/// Called before an object is written with marks. Returns the `{labels, annotations}` to merge into its metadata.
pub type Marker = Arc<dyn Fn(&Owner, &ObjectRef) -> Value + Send + Sync>;

/// The finalizer that `hold: true` adds.
pub const HOLD_FINALIZER: &str = "understudy.dev/hold";

/// How a watch's runs treat the cluster.
#[derive(Clone, Default)]
pub struct Policy {
    pub inject_owner: bool,
    pub watch_dependents: bool,
    pub watch_cluster_scoped: bool,
    /// `apiVersion` and kind of what is neither cached nor watched.
    pub blacklist: Vec<(String, String)>,
    pub follow_reads: bool,
    /// Ask the server for everything, as a finalizer's run should: it gets no second chance.
    pub live_reads: bool,
    /// Marks what is put under `hold: true`, so that it can be found again.
    pub marker: Option<Marker>,
    /// Mark whatever a module creates, too.
    pub mark_created: bool,
}

/// What a run did to the cluster. Each list is in order of first use, without repeats.
#[derive(Debug, Default)]
pub struct Journal {
    /// What it applied, created or patched (even if nothing had to be sent) and did not then delete.
    pub declared: Vec<ObjectRef>,
    pub created: Vec<ObjectRef>,
    /// What it left under `hold: true`.
    pub held: Vec<ObjectRef>,
    /// What it read by name, found or not.
    pub read: Vec<ObjectRef>,
    /// The types of the conditions that it set on its owner.
    pub conditions: Vec<Text>,
    /// It was stopped for acting on a stale read, which is no fault of the role's: run it again at once.
    pub stale: bool,
}

/// One run's use of the cluster: its owner, what it read and what it applied.
pub struct Session;

impl Session {
    /// For `play`: no owner and no cache. It connects when first used.
    pub fn standalone() -> Arc<Session> {
        Arc::new(Session)
    }

    pub fn new(_cluster: Arc<Cluster>, _owner: Owner, _policy: Arc<Policy>, _secrets: Arc<Secrets>) -> Arc<Session> {
        todo!()
    }

    /// Ends the run: its proxy token and kubeconfig go. If it ran to its end (`complete`), so does the interest in
    /// whatever only earlier runs touched.
    pub fn finish(&self, _complete: bool) -> Journal {
        todo!()
    }

    /// The variables that send a child process through the proxy. Nothing for a standalone session.
    pub fn child_environment(&self) -> std::io::Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }
}
