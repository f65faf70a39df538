//! Leader election: one process at a time holds the one lease.

use std::sync::Arc;

use tokio::time::{Instant, sleep, timeout};

use super::{Leases, RETRY_PERIOD, Term, holder_of, log_failure};
use crate::cluster::Error;
use crate::value::Value;

pub struct Candidate {
    leases: Leases,
    term: Arc<Term>,
    /// The lease as our last write left it.
    held: Option<Value>,
}

impl Candidate {
    pub fn new(leases: Leases, term: Arc<Term>) -> Candidate {
        Candidate { leases, term, held: None }
    }

    /// Ends once this process is the leader.
    pub async fn acquire(&mut self) {
        let election = self.leases.election.clone();
        let lease = format!("{}/{}", election.namespace, election.name);
        tracing::info!(target: "understudy::leaderelection", lease, "Waiting for the lease");
        while !matches!(timeout(election.renew_deadline, self.attempt()).await, Ok(Some(true))) {
            sleep(election.retry_period().mul_f64(1.0 + rand::random::<f64>() / 5.0)).await;
        }
        let identity = &self.leases.identity;
        tracing::info!(target: "understudy::leaderelection", lease, identity, "Acquired the lease");
    }

    /// Renews the lease, and ends if it is found to be another's.
    pub async fn keep(&mut self) {
        loop {
            sleep(self.leases.election.retry_period()).await;
            if timeout(self.leases.election.patience(), self.attempt()).await == Ok(Some(false)) {
                return;
            }
        }
    }

    pub async fn release(&self) {
        self.term.revoke();
        let handing_on = async {
            match self.leases.get(&self.leases.election.name).await? {
                Some(lease) if holder_of(&lease) == self.leases.identity => self.leases.release(lease).await,
                _ => Ok(()),
            }
        };
        if !matches!(timeout(RETRY_PERIOD, handing_on).await, Ok(Ok(()))) {
            tracing::warn!(target: "understudy::leaderelection", "The lease could not be released, and will expire");
        }
    }

    /// Whether the lease is ours, if that could be found out.
    async fn attempt(&mut self) -> Option<bool> {
        self.take_or_renew().await.inspect_err(log_failure).ok()
    }

    async fn take_or_renew(&mut self) -> Result<bool, Error> {
        let leases = &mut self.leases;
        let current = match self.held.take() {
            Some(lease) => Some(lease),
            None => leases.get(&leases.election.name).await?,
        };
        if current.as_ref().and_then(|lease| leases.live_holder(lease)).is_some_and(|holder| holder != leases.identity)
        {
            return Ok(false);
        }
        let (sent, claim) = (Instant::now(), leases.claim(&leases.election.name, current.as_ref(), &leases.identity));
        self.held = Some(leases.store(claim).await?);
        self.term.set(Some(sent + leases.election.renew_deadline));
        Ok(true)
    }
}
