//! One run's use of the cluster. This file holds its state; `reading` and `writing` are what modules call,
//! `owning` is what they add to a write, and `journal` is what they leave behind.

mod journal;
mod owning;
mod reading;
mod stand_in;
mod writing;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use indexmap::IndexSet;
use parking_lot::Mutex;

pub use self::journal::{Access, Journal};
pub use self::stand_in::StandIn;
use super::cache::{Recipient, Store};
use super::proxy::Pass;
use super::{Cluster, Error, Filter, Kind, ObjectRef, Options, Owner, Query, ambient_config};
use crate::caveats::Caveats;
use crate::secrets::Secrets;
use crate::value::Value;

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
    /// Mark what is created, so that it can be pruned.
    pub prune: bool,
    /// Say so on the objects of other resources that the run declares.
    pub claims: bool,
    pub stand_in: Option<Arc<dyn StandIn>>,
}

#[derive(Default)]
struct Notes {
    journal: Journal,
    /// Where the role was told "there is none" on the cache's word alone.
    unconfirmed: IndexSet<Query>,
    stale: Option<Error>,
}

pub struct Session {
    this: Weak<Session>,
    cluster: OnceLock<Arc<Cluster>>,
    /// There is none under `play`, or on a task's own connection; then nothing is cached either.
    owner: Option<Owner>,
    recipient: Option<Recipient>,
    policy: Arc<Policy>,
    secrets: Arc<Secrets>,
    pub caveats: Arc<Caveats>,
    notes: Mutex<Notes>,
    one_offs: AtomicUsize,
    /// For a task's own connection, which may lead to the same cluster: the run's session.
    parent: OnceLock<Weak<Session>>,
    resends_dropped: AtomicBool,
    /// A child process may have seen a later world than the cache shows.
    outrun: AtomicBool,
    pass: Mutex<Option<Pass>>,
    /// The tasks' own connections, by a digest of their arguments.
    elsewhere: Mutex<HashMap<u64, Arc<Session>>>,
}

impl Session {
    /// For `play`: no owner and no cache. It connects when first used.
    pub fn standalone(secrets: Arc<Secrets>) -> Arc<Session> {
        Session::build(None, None, Arc::default(), secrets, Arc::default())
    }

    /// No owner and no cache, on a given connection.
    pub fn unowned(cluster: Arc<Cluster>, secrets: Arc<Secrets>) -> Arc<Session> {
        Session::build(Some(cluster), None, Arc::default(), secrets, Arc::default())
    }

    pub fn new(cluster: Arc<Cluster>, owner: Owner, policy: Arc<Policy>, secrets: Arc<Secrets>) -> Arc<Session> {
        Session::build(Some(cluster), Some(owner), policy, secrets, Arc::default())
    }

    fn build(
        cluster: Option<Arc<Cluster>>,
        owner: Option<Owner>,
        policy: Arc<Policy>,
        secrets: Arc<Secrets>,
        caveats: Arc<Caveats>,
    ) -> Arc<Session> {
        Arc::new_cyclic(|this| Session {
            this: this.clone(),
            recipient: cluster.as_ref().zip(owner.as_ref()).and_then(|(cluster, owner)| cluster.cache.recipient(owner)),
            cluster: cluster.map(OnceLock::from).unwrap_or_default(),
            owner,
            policy,
            secrets,
            caveats,
            notes: Mutex::default(),
            one_offs: AtomicUsize::new(0),
            parent: OnceLock::new(),
            resends_dropped: AtomicBool::new(false),
            outrun: AtomicBool::new(false),
            pass: Mutex::default(),
            elsewhere: Mutex::default(),
        })
    }

    pub fn owner(&self) -> Option<&Owner> {
        self.owner.as_ref()
    }

    pub async fn cluster(&self) -> Result<&Arc<Cluster>, Error> {
        if let Some(cluster) = self.cluster.get() {
            return Ok(cluster);
        }
        let cluster = Cluster::new(ambient_config().await?, Options::default())?;
        Ok(self.cluster.get_or_init(|| cluster))
    }

    /// A session without owner or cache on another connection. `config` is awaited once per run for each `key`.
    pub async fn elsewhere(
        &self,
        key: u64,
        config: impl Future<Output = Result<kube::Config, Error>>,
    ) -> Result<Arc<Session>, Error> {
        if let Some(stand_in) = self.stand_in() {
            return Err(stand_in.refuse_connection());
        }
        if let Some(known) = self.elsewhere.lock().get(&key) {
            return Ok(known.clone());
        }
        let options = Options { fence: self.cluster.get().and_then(|ours| ours.fence.clone()), ..Options::default() };
        let session = Session::build(
            Some(Cluster::new(config.await?, options)?),
            None,
            Arc::default(),
            self.secrets.clone(),
            self.caveats.clone(),
        );
        session.parent.get_or_init(|| self.this.clone());
        self.elsewhere.lock().insert(key, session.clone());
        Ok(session)
    }

    /// Ends the run: its proxy token and kubeconfig go. If it ran to its end (`complete`), so does the interest in
    /// whatever only earlier runs touched.
    pub fn finish(&self, complete: bool) -> Journal {
        self.pass.lock().take();
        if let Some((cluster, owner)) = self.cluster.get().zip(self.owner()).filter(|_| complete) {
            cluster.cache.sweep(owner);
        }
        let notes = std::mem::take(&mut *self.notes.lock());
        let mut journal = notes.journal;
        journal.stale = notes.stale.is_some();
        journal
    }

    /// The variables that send a child process through the proxy. Nothing for a standalone session.
    pub fn child_environment(&self) -> std::io::Result<Vec<(String, String)>> {
        let Some(cluster) = self.cluster.get().filter(|_| self.owner.is_some()) else { return Ok(Vec::new()) };
        let mut slot = self.pass.lock();
        let pass = match &mut *slot {
            Some(pass) => pass,
            None => slot.insert(cluster.proxy.admit(self.this.clone(), &self.secrets)?),
        };
        let path = pass.kubeconfig().to_string_lossy();
        Ok(["KUBECONFIG", "K8S_AUTH_KUBECONFIG"].map(|name| (name.to_owned(), path.to_string())).into())
    }

    /// Whether `path` is the kubeconfig that this run gives its child processes.
    pub fn is_own_kubeconfig(&self, path: &str) -> bool {
        self.pass.lock().as_ref().is_some_and(|pass| pass.kubeconfig() == std::path::Path::new(path))
    }

    /// The store for these objects, if this run may use one. Using it watches them as dependents.
    pub(super) fn store(&self, kind: &Arc<Kind>, namespace: &str) -> Option<Arc<Store>> {
        let (owner, policy) = (self.owner()?, &self.policy);
        let is_this = |(api_version, name): &(String, String)| *api_version == *kind.api_version && *name == *kind.name;
        if policy.blacklist.iter().any(is_this) || policy.stand_in.is_some() {
            return None;
        }
        let store = self.cluster.get()?.cache.store(kind, namespace)?;
        let in_reach = kind.namespaced || owner.namespace.is_empty() || policy.watch_cluster_scoped;
        if policy.inject_owner && policy.watch_dependents && in_reach {
            self.recipient.iter().for_each(|recipient| store.watch_dependents(recipient));
        }
        Some(store)
    }

    fn trusts_cache(&self) -> bool {
        !self.policy.live_reads && !self.outrun.load(Ordering::Relaxed)
    }

    /// Reads go to the server for the rest of the run.
    pub(super) fn distrust_cache(&self) {
        self.outrun.store(true, Ordering::Relaxed);
    }

    fn is_owner(&self, object: &ObjectRef) -> bool {
        self.owner().is_some_and(|owner| owner.is(object))
    }

    /// If `object` is a Secret, has its values masked from now on.
    pub fn learn_secrets(&self, kind: &Kind, object: &Value) {
        if kind.is("", "Secret") {
            Secrets::values_of(object).for_each(|value| self.secrets.add(&value));
        }
    }

    /// As [`Session::learn_secrets`], for all that `query` found.
    pub(super) fn learn_secrets_found<'a>(&self, query: &Query, found: impl IntoIterator<Item = &'a Value>) {
        match query.filter {
            Filter::Selectors { .. } if query.kind.is("", "Secret") => {
                found.into_iter().flat_map(Secrets::values_of).for_each(|value| self.secrets.add_listed(&value));
            }
            _ => found.into_iter().for_each(|object| self.learn_secrets(&query.kind, object)),
        }
    }

    pub(super) fn may_prune(&self) -> bool {
        self.policy.prune
    }
}
