//! Leader election on a Lease, by client-go's protocol, so that a Go operator can share it during a rollout.
//!
//! No clock but our own is trusted: another's lease has expired when we have seen it unchanged for its duration. Ours
//! holds for the renew deadline from when the last successful renewal was *sent*, which is shorter than anybody
//! waits. So a leader that was paused finds, before it writes again, that it is no longer one.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::cluster::{Cluster, Error, ObjectRef, Request, Verb, Write, optional};
use crate::value::{Value, map};

const RETRY_PERIOD: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Election {
    pub name: String,
    pub namespace: String,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
}

/// Until when this process may act as the leader.
#[derive(Default)]
pub struct Term(Mutex<Option<Instant>>);

impl Term {
    pub fn holds(&self) -> bool {
        self.0.lock().is_some_and(|end| Instant::now() < end)
    }
}

pub struct Candidate {
    cluster: Arc<Cluster>,
    election: Election,
    identity: String,
    term: Arc<Term>,
    /// The last record seen, and when it was first seen.
    observed: Option<(Value, Instant)>,
    /// The lease as our last write left it.
    held: Option<Value>,
}

impl Candidate {
    pub fn new(cluster: Arc<Cluster>, election: Election, term: Arc<Term>) -> Candidate {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let identity = format!("{}_{}", host.to_string_lossy(), uuid::Uuid::new_v4());
        Candidate { cluster, election, identity, term, observed: None, held: None }
    }

    /// Ends once this process is the leader.
    pub async fn acquire(&mut self) {
        let lease = format!("{}/{}", self.election.namespace, self.election.name);
        tracing::info!(target: "understudy::leaderelection", lease, "Waiting for the lease");
        while !matches!(timeout(self.election.renew_deadline, self.attempt()).await, Ok(Some(true))) {
            sleep(self.retry_period().mul_f64(1.0 + rand::random::<f64>() / 5.0)).await;
        }
        tracing::info!(target: "understudy::leaderelection", lease, identity = self.identity, "Acquired the lease");
    }

    /// Renews the lease, and ends once it is lost.
    pub async fn keep(&mut self) {
        loop {
            let Some(end) = *self.term.0.lock() else { return };
            let renewal = async {
                sleep(self.retry_period()).await;
                // Short enough that one hung request leaves time for another.
                timeout(self.election.renew_deadline / 2, self.attempt()).await
            };
            if matches!(timeout_at(end, renewal).await, Err(_) | Ok(Ok(Some(false)))) || Instant::now() >= end {
                *self.term.0.lock() = None;
            }
        }
    }

    /// Hands the lease on, so that a successor need not wait for it to expire.
    pub async fn release(&mut self) {
        *self.term.0.lock() = None;
        let handing_on = async {
            let target = self.target().await?;
            let mut lease = self.cluster.send(Request::get(target.path()?)).await?;
            if self.is_holder(&lease) {
                lease.map_at("spec").set("holderIdentity", "");
                lease.map_at("spec").set("leaseDurationSeconds", 1);
                self.cluster.send(Write::new(&target, Verb::Replace, lease).request()?).await?;
            }
            Ok::<_, Error>(())
        };
        if !matches!(timeout(RETRY_PERIOD, handing_on).await, Ok(Ok(()))) {
            tracing::warn!(target: "understudy::leaderelection", "The lease could not be released, and will expire");
        }
    }

    fn retry_period(&self) -> Duration {
        RETRY_PERIOD.min(self.election.renew_deadline / 5)
    }

    fn is_holder(&self, lease: &Value) -> bool {
        lease["spec"]["holderIdentity"] == self.identity.as_str()
    }

    async fn target(&self) -> Result<ObjectRef, Error> {
        let kind = self.cluster.kind("coordination.k8s.io/v1", "Lease").await?;
        Ok(ObjectRef::new(&kind, &self.election.namespace, &self.election.name))
    }

    /// Whether the lease is ours, if that could be found out.
    async fn attempt(&mut self) -> Option<bool> {
        match self.take_or_renew().await {
            Ok(is_ours) => return Some(is_ours),
            Err(error) if error.is_conflict() => {}
            Err(error) => {
                tracing::warn!(target: "understudy::leaderelection", %error, "Cannot read or write the lease")
            }
        }
        None
    }

    async fn take_or_renew(&mut self) -> Result<bool, Error> {
        let target = self.target().await?;
        let current = match self.held.take() {
            Some(lease) => Some(lease),
            None => optional(self.cluster.send(Request::get(target.path()?)).await)?,
        };
        if current.as_ref().is_some_and(|lease| self.is_anothers(lease)) {
            return Ok(false);
        }
        let verb = if current.is_some() { Verb::Replace } else { Verb::Create };
        let (sent, claim) = (Instant::now(), self.claim(current));
        self.held = Some(self.cluster.send(Write::new(&target, verb, claim).request()?).await?);
        *self.term.0.lock() = Some(sent + self.election.renew_deadline);
        Ok(true)
    }

    fn is_anothers(&mut self, lease: &Value) -> bool {
        let record = &lease["spec"];
        self.observed.take_if(|(seen, _)| seen != record);
        let (_, since) = self.observed.get_or_insert_with(|| (record.clone(), Instant::now()));
        let duration = Duration::from_secs(record["leaseDurationSeconds"].as_i64().unwrap_or(0).unsigned_abs());
        since.elapsed() < duration && record["holderIdentity"].is_truthy() && !self.is_holder(lease)
    }

    fn claim(&self, current: Option<Value>) -> Value {
        let now = format!("{:.6}", Timestamp::now());
        let transitions =
            current.as_ref().map_or(0, |lease| lease["spec"]["leaseTransitions"].as_i64().unwrap_or(0) + 1);
        let mut lease = current.unwrap_or_else(|| map! { "metadata" => map! { "name" => &self.election.name } }.into());
        let is_renewal = self.is_holder(&lease);
        let spec = lease.map_at("spec");
        if !is_renewal {
            spec.set("holderIdentity", &self.identity);
            spec.set("acquireTime", &now);
            spec.set("leaseTransitions", transitions);
        }
        spec.set("leaseDurationSeconds", self.election.lease_duration.as_secs_f64().ceil() as i64);
        spec.set("renewTime", now);
        lease
    }
}
