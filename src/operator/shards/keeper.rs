//! Holds a replica's leases, of three sorts:
//!
//! - `ID`, the lease of plain leader election, which all replicas with the same number of shards hold together. So a
//!   plain leader and replicas with another number wait for them, and they for those.
//! - `ID-replica-UUID`, by which the others know of this one. It bears on fairness, and on who is the last to leave.
//! - `ID-shard-K`, the right to work on one shard.
//!
//! The term lasts only as long as the common lease and every held shard's. To lose any ends the process, as it ends a
//! leader, so one fence serves for all runs, chores and child processes. A round starts from a fresh list, so it may
//! be cut short anywhere.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use http::StatusCode;
use prometheus::{Gauge, GaugeVec};
use tokio::time::{Instant, sleep, timeout};

use super::plan::plan;
use crate::cluster::{Error, Verb, optional};
use crate::operator::Shared;
use crate::operator::controller::Controller;
use crate::operator::lease::{self, Leases, Term, holder_of, log_failure, name_of};
use crate::value::{Value, map};

/// On the leases of replicas and shards. Its value is the name of the common lease.
const LABEL: &str = "understudy.dev/shards-of";

pub struct Keeper {
    shared: Arc<Shared>,
    controllers: Vec<Arc<Controller>>,
    leases: Leases,
    term: Arc<Term>,
    count: usize,
    /// When our last renewal of the common lease was sent; `None` until we have joined its holders.
    joined: Option<Instant>,
    /// The same for each shard that is ours.
    held: BTreeMap<usize, Instant>,
    /// Whom we last said that we wait for.
    waiting_for: String,
    gauges: Gauges,
}

struct Gauges {
    is_leader: Gauge,
    replicas: Gauge,
    held: GaugeVec,
}

/// What a list of the leases shows.
struct View {
    /// The lease of each shard, if it has one yet.
    shards: Vec<Option<Value>>,
    /// The identities of the live replicas.
    members: Vec<String>,
    /// Those of dead replicas, and of shards beyond the present number.
    litter: Vec<Value>,
}

impl Keeper {
    pub(in crate::operator) fn new(
        shared: &Arc<Shared>,
        controllers: &[Arc<Controller>],
        leases: Leases,
        term: Arc<Term>,
    ) -> Keeper {
        let (metrics, count) = (&shared.metrics, shared.shards.0.len());
        let gauges = Gauges {
            is_leader: metrics.leader_status(&leases.election.name),
            replicas: metrics.gauge("understudy_shard_replicas", "Replicas that share the shards", &[]),
            held: metrics.gauges("understudy_shard_held", "1 while this process holds the shard", &[], &["shard"]),
        };
        (0..count).for_each(|index| gauges.held.with_label_values(&[index.to_string()]).set(0.0));
        let (shared, controllers, (joined, held, waiting_for)) =
            (shared.clone(), controllers.to_vec(), Default::default());
        Keeper { shared, controllers, leases, term, count, joined, held, waiting_for, gauges }
    }

    /// Takes, renews and gives up shards for ever. A lease that is lost shows in the term.
    pub async fn keep(&mut self) {
        let election = self.leases.election.clone();
        loop {
            if let Ok(Err(error)) = timeout(election.patience(), self.round()).await {
                log_failure(&error);
            }
            sleep(election.retry_period()).await;
        }
    }

    /// Once the operator is stopping: hands on every idle shard, and the common lease if nobody else needs it.
    pub async fn leave(&mut self) {
        let election = self.leases.election.clone();
        let leaving = async {
            while self.try_to_leave().await.inspect_err(log_failure).is_err() {
                sleep(election.retry_period() / 10).await;
            }
        };
        if timeout(election.patience(), leaving).await.is_err() {
            tracing::warn!(target: "understudy::leaderelection", "The leases could not be released, and will expire");
        }
    }

    /// A replica shows itself and then renews the common lease before it takes a shard. So either the list shows it,
    /// or the release conflicts, or its renewal fails.
    async fn try_to_leave(&mut self) -> Result<(), Error> {
        self.round().await?;
        let common = self.leases.get(&self.leases.election.name).await?;
        let Some(common) = common.filter(|lease| self.joined.is_some() && holder_of(lease) == self.fleet()) else {
            return Ok(());
        };
        let view = self.view().await?;
        let is_last = view.members.is_empty() && self.holders(&view).iter().all(Option::is_none);
        if is_last { self.leases.release(common).await } else { Ok(()) }
    }

    async fn round(&mut self) -> Result<(), Error> {
        let is_leaving = self.shared.stopping.is_cancelled();
        if self.joined.is_none() && (is_leaving || !self.join().await?) {
            return Ok(());
        }
        self.show_presence(!is_leaving).await?;
        if !self.renew_common().await? {
            if !self.held.is_empty() {
                self.term.revoke();
            }
            self.show_presence(false).await?;
            self.joined = None;
            return Ok(());
        }
        let mut view = self.view().await?;
        self.renew_shards(&mut view).await;
        self.rebalance(&view, is_leaving).await?;
        self.tidy(&view.litter).await
    }

    /// The holder of the common lease.
    fn fleet(&self) -> String {
        format!("understudy-shards-{}", self.count)
    }

    fn shard_name(&self, index: usize) -> String {
        format!("{}-shard-{index}", self.leases.election.name)
    }

    fn replica_name(&self, identity: &str) -> String {
        format!("{}-replica-{}", self.leases.election.name, identity.rsplit('_').next().unwrap_or_default())
    }

    fn claim(&self, name: &str, current: Option<&Value>) -> Value {
        let mut lease = self.leases.claim(name, current, &self.leases.identity);
        lease.map_at("metadata").map_at("labels").set(LABEL, &self.leases.election.name);
        lease
    }

    async fn join(&mut self) -> Result<bool, Error> {
        let (name, fleet) = (self.leases.election.name.clone(), self.fleet());
        let current = self.leases.get(&name).await?;
        let holder = current.as_ref().and_then(|lease| self.leases.live_holder(lease));
        if let Some(holder) = holder.filter(|holder| *holder != fleet) {
            if std::mem::replace(&mut self.waiting_for, holder.to_owned()) != holder {
                let cause = "a leader has it, or replicas with another number of shards";
                tracing::info!(target: "understudy::leaderelection", lease = name, holder, cause, "Waiting for the lease");
            }
            return Ok(false);
        }
        let (sent, mut claim) = (Instant::now(), self.leases.claim(&name, current.as_ref(), &fleet));
        if let Some(current) = current.as_ref().filter(|_| holder.is_some()) {
            // Those who are there already may count on a longer one.
            let longest = [current, &claim].map(|lease| lease["spec"]["leaseDurationSeconds"].as_i64());
            claim.map_at("spec").set("leaseDurationSeconds", longest.into_iter().flatten().max());
        }
        self.leases.store(claim).await?;
        self.joined = Some(sent);
        let (identity, shards) = (&self.leases.identity, self.count);
        tracing::info!(target: "understudy::leaderelection", lease = name, identity, shards, "Joined the replicas");
        Ok(true)
    }

    async fn show_presence(&self, is_present: bool) -> Result<(), Error> {
        let name = self.replica_name(&self.leases.identity);
        if !is_present {
            return optional(self.leases.send(&name, Verb::Delete, Value::Null).await).map(drop);
        }
        let apply = Verb::Apply { manager: env!("CARGO_PKG_NAME").to_owned(), force: true };
        self.leases.send(&name, apply, self.claim(&name, None)).await.map(drop)
    }

    /// False if it has gone to another. A patch, since replacements by many replicas would conflict.
    async fn renew_common(&mut self) -> Result<bool, Error> {
        let patch = vec![
            map! { "op" => "test", "path" => "/spec/holderIdentity", "value" => self.fleet() },
            map! { "op" => "add", "path" => "/spec/renewTime", "value" => lease::now() },
        ];
        let sent = Instant::now();
        match self.leases.send(&self.leases.election.name, Verb::JsonPatch, patch).await {
            Ok(_) => self.joined = Some(sent),
            Err(error) if matches!(error.code(), Some(StatusCode::UNPROCESSABLE_ENTITY | StatusCode::NOT_FOUND)) => {
                return Ok(false);
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    async fn view(&mut self) -> Result<View, Error> {
        let mut view = View { shards: vec![None; self.count], members: Vec::new(), litter: Vec::new() };
        for lease in self.leases.list(&format!("{LABEL}={}", self.leases.election.name)).await? {
            let name = name_of(&lease);
            let index = name.rsplit('-').next().and_then(|index| index.parse().ok());
            let index = index.filter(|index| *index < self.count && self.shard_name(*index) == name);
            match (index, self.leases.live_holder(&lease)) {
                (Some(index), _) => view.shards[index] = Some(lease),
                (None, Some(holder)) if self.replica_name(holder) == name => view.members.push(holder.to_owned()),
                (None, Some(_)) => {}
                (None, None) => view.litter.push(lease),
            }
        }
        self.gauges.replicas.set(view.members.len() as f64);
        Ok(view)
    }

    fn holders<'a>(&mut self, view: &'a View) -> Vec<Option<&'a str>> {
        view.shards.iter().map(|lease| self.leases.live_holder(lease.as_ref()?)).collect()
    }

    fn names_us(&self, view: &View, index: usize) -> bool {
        view.shards[index].as_ref().is_some_and(|lease| holder_of(lease) == self.leases.identity)
    }

    async fn renew_shards(&mut self, view: &mut View) {
        let held: Vec<usize> = self.held.keys().copied().collect();
        if !held.iter().all(|index| self.names_us(view, *index)) {
            return self.term.revoke();
        }
        for (index, lease) in self.claim_shards(&held, view).await {
            view.shards[index] = Some(lease);
        }
    }

    /// Takes or renews the leases of `shards`, and returns those for which that worked.
    async fn claim_shards(&mut self, shards: &[usize], view: &View) -> Vec<(usize, Value)> {
        let sent = Instant::now();
        let claim =
            |index: &usize| self.leases.store(self.claim(&self.shard_name(*index), view.shards[*index].as_ref()));
        let replies = shards.iter().zip(join_all(shards.iter().map(claim)).await);
        let claimed: Vec<_> =
            replies.filter_map(|(index, reply)| Some((*index, reply.inspect_err(log_failure).ok()?))).collect();
        self.held.extend(claimed.iter().map(|(index, _)| (*index, sent)));
        self.set_term();
        claimed
    }

    fn set_term(&self) {
        let oldest = self.held.values().min().zip(self.joined).map(|(shard, common)| common.min(*shard));
        self.term.set(oldest.map(|sent| sent + self.leases.election.renew_deadline));
        self.gauges.is_leader.set(oldest.is_some().into());
    }

    async fn rebalance(&mut self, view: &View, is_leaving: bool) -> Result<(), Error> {
        let members: Vec<&str> = view.members.iter().map(String::as_str).filter(|_| !is_leaving).collect();
        let plan = plan(&self.holders(view), &members, &self.leases.identity);
        // A lease names us without being held if we gave up on a write that landed. It goes back with the surplus.
        let is_stray =
            |keeper: &Keeper, index: &usize| keeper.names_us(view, *index) && !keeper.held.contains_key(index);
        let strays = (0..self.count).filter(|index| is_stray(self, index)).count();
        self.shed(plan.surplus.saturating_sub(strays));
        let unheld =
            (0..self.count).filter(|index| is_stray(self, index)).filter_map(|index| view.shards[index].clone());
        let releases: Vec<_> = unheld.map(|lease| self.leases.release(lease)).collect();
        join_all(releases).await.into_iter().try_for_each(|released| released)?;

        let wanted: Vec<usize> = plan.take.into_iter().filter(|index| !self.held.contains_key(index)).collect();
        let taken = self.claim_shards(&wanted, view).await;
        self.take_up(taken.into_iter().map(|(index, _)| index).collect());
        Ok(())
    }

    fn shed(&mut self, count: usize) {
        let gone = self.shared.shards.shed(count, self.leases.election.lease_duration);
        if gone.is_empty() {
            return;
        }
        for shard in gone {
            self.held.remove(&shard);
            self.gauges.held.with_label_values(&[shard.to_string()]).set(0.0);
            tracing::info!(target: "understudy::leaderelection", shard, "Gave up a shard");
        }
        self.set_term();
        self.controllers.iter().for_each(|controller| controller.put_down());
    }

    fn take_up(&self, shards: Vec<usize>) {
        if shards.is_empty() {
            return;
        }
        for &shard in &shards {
            self.shared.shards.open(shard);
            self.gauges.held.with_label_values(&[shard.to_string()]).set(1.0);
            tracing::info!(target: "understudy::leaderelection", shard, "Took a shard");
        }
        self.shared.scans.ask();
        // It reads every resource of the shards, which must not delay a renewal.
        let controllers = self.controllers.clone();
        tokio::task::spawn_blocking(move || controllers.iter().for_each(|controller| controller.take_up(&shards)));
    }

    async fn tidy(&self, litter: &[Value]) -> Result<(), Error> {
        for lease in litter {
            let options =
                map! { "preconditions" => map! { "resourceVersion" => &lease["metadata"]["resourceVersion"] } };
            optional(self.leases.send(name_of(lease), Verb::Delete, options).await)?;
        }
        Ok(())
    }
}
