//! Leases, by client-go's protocol, so that a Go operator can share one during a rollout.
//!
//! No clock but our own is trusted: another's lease has expired when we have seen it unchanged for its duration. Ours
//! holds for the renew deadline from when the last successful renewal was *sent*, which is shorter than anybody
//! waits. So a holder that was paused finds, before it writes again, that it is no longer one.

mod candidate;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use candidate::Candidate;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::cluster::{Cluster, Error, Kind, ObjectRef, Request, Verb, Write, optional};
use crate::value::{Value, map};

const RETRY_PERIOD: Duration = Duration::from_secs(2);
const API_VERSION: &str = "coordination.k8s.io/v1";

/// The label, and its value, by which `explain` finds our leases.
pub const LEASE_LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "understudy");
/// The annotation that lists what the holder watches: `example.com/v1/App,v1/Secret`.
pub const KINDS_ANNOTATION: &str = "understudy.dev/kinds";

#[derive(Clone)]
pub struct Election {
    pub name: String,
    pub namespace: String,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    /// `None` elects one leader.
    pub shards: Option<usize>,
}

impl Election {
    pub(super) fn retry_period(&self) -> Duration {
        RETRY_PERIOD.min(self.renew_deadline / 5)
    }

    /// Short enough that one hung request leaves time for another.
    pub(super) fn patience(&self) -> Duration {
        self.renew_deadline / 2
    }
}

/// Until when this process may act; `None` while it holds nothing. Once it has lapsed, nothing revives it.
#[derive(Default)]
pub struct Term(watch::Sender<Option<Instant>>);

impl Term {
    pub fn holds(&self) -> bool {
        self.0.borrow().is_some_and(|end| Instant::now() < end)
    }

    pub fn set(&self, new_end: Option<Instant>) {
        self.0.send_modify(|end| {
            if end.is_none_or(|end| Instant::now() < end) {
                *end = new_end;
            }
        });
    }

    pub fn revoke(&self) {
        self.set(Some(Instant::now()));
    }

    pub async fn lapsed(&self) {
        let mut ends = self.0.subscribe();
        loop {
            let end = *ends.borrow_and_update();
            match end {
                Some(end) if end <= Instant::now() => return,
                Some(end) => drop(timeout_at(end, ends.changed()).await),
                None => drop(ends.changed().await),
            }
        }
    }
}

/// This process's dealings with the leases of one namespace. They go past the fence, which they exist to keep open.
pub struct Leases {
    cluster: Arc<Cluster>,
    pub election: Election,
    /// `HOST_UUID`.
    pub identity: String,
    kinds: String,
    /// By name: the last record seen, and when it was first seen.
    observed: HashMap<String, (Value, Instant)>,
}

impl Leases {
    /// `kinds` is the value of [`KINDS_ANNOTATION`].
    pub fn new(cluster: Arc<Cluster>, election: Election, kinds: String) -> Leases {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let identity = format!("{}_{}", host.to_string_lossy(), uuid::Uuid::new_v4());
        Leases { cluster, election, identity, kinds, observed: HashMap::new() }
    }

    async fn kind(&self) -> Result<Arc<Kind>, Error> {
        self.cluster.kind(API_VERSION, "Lease").await
    }

    pub async fn get(&self, name: &str) -> Result<Option<Value>, Error> {
        let target = ObjectRef::new(&self.kind().await?, &self.election.namespace, name);
        optional(self.cluster.send(Request::get(target.path()?)).await)
    }

    /// Also forgets what was observed of the leases that have gone.
    pub async fn list(&mut self, selector: &str) -> Result<Vec<Value>, Error> {
        let request = Request::get(self.kind().await?.path(&self.election.namespace)?).query("labelSelector", selector);
        let leases: Vec<Value> = self.cluster.send(request).await?["items"].items().cloned().collect();
        self.observed.retain(|name, _| leases.iter().any(|lease| name_of(lease) == name));
        Ok(leases)
    }

    pub async fn send(&self, name: &str, verb: Verb, body: impl Into<Value>) -> Result<Value, Error> {
        let target = ObjectRef::new(&self.kind().await?, &self.election.namespace, name);
        self.cluster.send(Write::new(&target, verb, body).request()?).await
    }

    /// Creates `lease`, or replaces the version that it was made from.
    pub async fn store(&self, lease: Value) -> Result<Value, Error> {
        let verb = if lease["metadata"]["resourceVersion"].is_null() { Verb::Create } else { Verb::Replace };
        self.send(name_of(&lease), verb, lease.clone()).await
    }

    /// Hands `lease` on, so that a successor need not wait for it to expire.
    pub async fn release(&self, mut lease: Value) -> Result<(), Error> {
        lease.map_at("spec").set("holderIdentity", "");
        lease.map_at("spec").set("leaseDurationSeconds", 1);
        self.store(lease).await.map(drop)
    }

    /// Who holds `lease`, unless it is free or has expired.
    pub fn live_holder<'a>(&mut self, lease: &'a Value) -> Option<&'a str> {
        let (record, now) = (&lease["spec"], Instant::now());
        let (seen, since) = self.observed.entry(name_of(lease).to_owned()).or_insert_with(|| (record.clone(), now));
        if seen != record {
            (*seen, *since) = (record.clone(), now);
        }
        let duration = Duration::from_secs(record["leaseDurationSeconds"].as_i64().unwrap_or(0).unsigned_abs());
        Some(holder_of(lease)).filter(|holder| !holder.is_empty() && since.elapsed() < duration)
    }

    /// The lease called `name`, taken or renewed by `holder`.
    pub fn claim(&self, name: &str, current: Option<&Value>, holder: &str) -> Value {
        let transitions = current.map_or(0, |lease| lease["spec"]["leaseTransitions"].as_i64().unwrap_or(0) + 1);
        let mut lease = current.cloned().unwrap_or_else(|| map! { "metadata" => map! { "name" => name } }.into());
        let is_renewal = holder_of(&lease) == holder;
        lease.set("apiVersion", API_VERSION);
        lease.set("kind", "Lease");
        lease.map_at("metadata").map_at("labels").set(LEASE_LABEL.0, LEASE_LABEL.1);
        lease.map_at("metadata").map_at("annotations").set(KINDS_ANNOTATION, &self.kinds);
        let spec = lease.map_at("spec");
        if !is_renewal {
            spec.set("holderIdentity", holder);
            spec.set("acquireTime", now());
            spec.set("leaseTransitions", transitions);
        }
        spec.set("leaseDurationSeconds", self.election.lease_duration.as_secs_f64().ceil() as i64);
        spec.set("renewTime", now());
        lease
    }
}

pub fn name_of(lease: &Value) -> &str {
    lease["metadata"]["name"].as_str().unwrap_or_default()
}

/// Empty if it is free.
pub fn holder_of(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

pub fn now() -> String {
    format!("{:.6}", Timestamp::now())
}

/// Losing a race is part of the protocol.
pub fn log_failure(error: &Error) {
    if !error.is_conflict() {
        tracing::warn!(target: "understudy::leaderelection", %error, "Cannot read or write the lease");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_renewal_that_comes_too_late_revives_nothing() {
        let (term, start, second) = (Term::default(), Instant::now(), Duration::from_secs(1));
        term.set(Some(start + second));
        term.set(Some(start + second * 2));
        term.lapsed().await;
        assert_eq!(start.elapsed(), second * 2);
        term.set(None);
        term.set(Some(start + second * 60));
        assert!(!term.holds());
    }
}
