//! The operator: watches, controllers, conditions, requeue, finalizers, leases and endpoints.
//!
//! A reconcile flows one way. `controller` hears an event and `triggers` judges it; `queue` orders the work;
//! `reconcile` takes a turn, in which `run` executes the role; `inventory` takes in what it did; `history` and
//! `conditions` decide what that means; `status` writes it down. This file starts and stops it all.

pub mod admission;
mod annotations;
mod chores;
mod conditions;
mod config;
mod controller;
mod endpoints;
mod events;
pub mod explain;
mod history;
mod inventory;
mod lease;
pub mod logging;
mod metrics;
pub mod period;
mod queue;
mod reconcile;
mod requeue;
mod resource;
mod run;
mod shards;
mod snake_case;
mod start_up;
mod status;
mod task_log;
mod traces;
mod trail;
mod triggers;
mod variables;
mod verdict;
pub mod watches;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
pub use conditions::is_ours as is_own_condition;
pub use config::Config;
use controller::Controller;
pub use endpoints::Endpoints;
use events::Events;
use explain::Archive;
pub use inventory::rules as pruning_rules;
use inventory::{Pruning, Scans, Stage};
use lease::{Candidate, Leases, Term};
pub use lease::{Election, KINDS_ANNOTATION, LEASE_LABEL};
use metrics::Metrics;
pub use metrics::{COMMIT, VERSION};
use shards::{Keeper, Shards};
use start_up::StartUp;
pub use task_log::Detail;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use traces::Traces;
pub use variables::for_run as variables_for_run;
use watches::Watch;

use crate::cluster::{self, Cluster, Owner};
use crate::secrets::Secrets;
use crate::supervisor;

/// How long runs that were cut short get to end their child processes and say so.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// False once a lease may be another's.
type MayAct = Arc<dyn Fn() -> bool + Send + Sync>;

/// What all controllers share.
struct Shared {
    config: Config,
    cluster: Arc<Cluster>,
    metrics: Metrics,
    events: Events,
    /// There is none without a metrics server to ask.
    archive: Option<parking_lot::Mutex<Archive>>,
    traces: Option<Traces>,
    may_act: MayAct,
    shards: Shards,
    /// The only folder that the operator itself writes in.
    scratch: tempfile::TempDir,
    /// Every turn under way.
    tasks: TaskTracker,
    scans: Scans,
    start_up: StartUp,
    /// Set when no more turns are to start.
    stopping: CancellationToken,
    /// Set when the runs under way are to end now.
    aborting: CancellationToken,
}

/// Runs until a signal comes. It is an error if runs had to be cut short, or the lease was lost.
pub async fn run(config: Config, watches: Vec<Watch>) -> anyhow::Result<()> {
    let mut signals = Signals([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]);
    supervisor::spawn("reaper", crate::process::reap_orphans());
    let term = Arc::<Term>::default();
    let shared = Arc::new(Shared::new(config, term.clone()).await?);
    let controllers = controllers(&shared, watches);
    endpoints::take_custom_metrics(shared.metrics.registry.clone()).await;
    let admission = admission::start(&shared, &controllers).await?;
    shared
        .config
        .endpoints
        .serve(&shared.cluster, scrape(&shared, &controllers), explain::routes(&controllers))
        .await?;

    let outcome = match shared.config.election.clone() {
        Some(election) => {
            let kinds = controllers.iter().map(|it| format!("{}/{}", it.watch.gvk.api_version(), it.watch.gvk.kind));
            let leases = Leases::new(shared.cluster.clone(), election, kinds.collect::<Vec<_>>().join(","));
            match shared.shards.is_sharded() {
                true => share(&shared, &controllers, &mut signals, leases, term).await,
                false => lead(&shared, &controllers, &mut signals, leases, term).await,
            }
        }
        None => operate(&shared, &controllers, &mut signals).await,
    };
    if let Some(registration) = admission {
        registration.end().await;
    }
    if let Some(traces) = &shared.traces {
        tokio::task::block_in_place(|| traces.flush());
    }
    let _ = std::fs::remove_dir_all(shared.scratch.path());
    outcome
}

impl Shared {
    async fn new(config: Config, term: Arc<Term>) -> anyhow::Result<Shared> {
        let (metrics, tasks, is_elected) = (Metrics::new(), TaskTracker::new(), config.election.is_some());
        let may_act = Arc::new(move || !is_elected || term.holds());
        let cluster = Cluster::connect(cluster::Options {
            namespaces: config.namespaces.clone(),
            proxy_port: config.proxy_port,
            on_request: Some(metrics.request_hook()),
            fence: Some(may_act.clone()),
        })
        .await?;
        let scratch = tempfile::TempDir::with_prefix("understudy-");
        Ok(Shared {
            events: Events::new(cluster.clone(), tasks.clone()),
            scratch: scratch.context("cannot make a scratch folder; TMPDIR must name a writable one")?,
            archive: config.endpoints.metrics.is_some().then(Default::default),
            traces: Traces::from_environment(),
            shards: Shards::new(config.election.as_ref().and_then(|election| election.shards)),
            config,
            cluster,
            metrics,
            may_act,
            tasks,
            scans: Scans::default(),
            start_up: StartUp::default(),
            stopping: CancellationToken::new(),
            aborting: CancellationToken::new(),
        })
    }

    /// Does `work` while `renewing` keeps `term` alive. If it lapses, the runs are ended and this is an error.
    async fn during<T>(
        &self,
        term: &Term,
        renewing: impl Future<Output = ()>,
        work: impl Future<Output = T>,
    ) -> anyhow::Result<T> {
        tokio::select! {
            biased;
            () = term.lapsed() => {}
            () = renewing => term.revoke(),
            outcome = work => return Ok(outcome),
        }
        self.abort_runs().await;
        bail!("the lease was lost")
    }

    /// Waits until every object is known, and every resource has had its chance to declare one that it shares. False
    /// if the operator is stopping instead.
    async fn wait_until_safe_to_delete(&self) -> bool {
        let waiting = async {
            self.scans.reached(Stage::Finished).await;
            self.start_up.runs.wait().await;
        };
        self.stopping.run_until_cancelled(waiting).await.is_some()
    }

    /// Tells of each deletion, and of each object that is kept, in the log and in an Event.
    fn report_pruning(&self, owner: &Owner, Pruning { deleted, kept }: &Pruning, secrets: &Secrets) {
        let [deleted, kept] = [deleted, kept]
            .map(|objects| objects.iter().map(|it| secrets.mask(&it.to_string()).into_owned()).collect::<Vec<_>>());
        deleted.iter().for_each(|object| tracing::info!(target: "understudy::reconciler", object, "Pruned an object"));
        kept.iter().for_each(|object| tracing::info!(target: "understudy::reconciler", object, "Kept an object"));
        self.events.list(owner, "Pruned", "Deleted, as no longer declared", &deleted);
        self.events.list(owner, "NotPruned", "No longer declared, but kept as data or by `prune: false`", &kept);
    }

    async fn abort_runs(&self) {
        self.stopping.cancel();
        self.aborting.cancel();
        self.tasks.close();
        let _ = timeout(LAST_WORDS, self.tasks.wait()).await;
    }
}

/// A controller is named as upstream names it, with its group too if that name is taken.
fn controllers(shared: &Arc<Shared>, watches: Vec<Watch>) -> Vec<Arc<Controller>> {
    let mut names = std::collections::HashSet::new();
    let controller = |watch: Watch| {
        let watches::Gvk { group, version, kind } = &watch.gvk;
        let mut name = format!("{kind}-{version}-controller").to_lowercase();
        while !names.insert(name.clone()) {
            name = format!("{group}-{name}");
        }
        Controller::new(shared, watch, &name)
    };
    watches.into_iter().map(controller).collect()
}

fn scrape(shared: &Arc<Shared>, controllers: &[Arc<Controller>]) -> endpoints::Scrape {
    let (registry, controllers) = (shared.metrics.registry.clone(), parking_lot::Mutex::new(controllers.to_vec()));
    Arc::new(move || {
        // Locked, so that two scrapes do not mix their views of a queue.
        let controllers = controllers.lock();
        controllers.iter().for_each(|controller| controller.metrics.record_load(&controller.runs.load()));
        let mut page = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap_or_default();
        page.push_str("# HELP resource_created_at_seconds When a resource was created\n");
        page.push_str("# TYPE resource_created_at_seconds gauge\n");
        controllers.iter().for_each(|controller| controller.write_creation_times(&mut page));
        page
    })
}

async fn lead(
    shared: &Arc<Shared>,
    controllers: &[Arc<Controller>],
    signals: &mut Signals,
    leases: Leases,
    term: Arc<Term>,
) -> anyhow::Result<()> {
    let is_leader = shared.metrics.leader_status(&leases.election.name);
    let mut candidate = Candidate::new(leases, term.clone());
    tokio::select! {
        () = candidate.acquire() => is_leader.set(1.0),
        () = signals.next() => return Ok(()),
    }
    let outcome = shared.during(&term, candidate.keep(), operate(shared, controllers, signals)).await?;
    if shared.tasks.is_empty() {
        candidate.release().await;
    }
    outcome
}

async fn share(
    shared: &Arc<Shared>,
    controllers: &[Arc<Controller>],
    signals: &mut Signals,
    leases: Leases,
    term: Arc<Term>,
) -> anyhow::Result<()> {
    let mut keeper = Keeper::new(shared, controllers, leases, term.clone());
    let outcome = shared.during(&term, keeper.keep(), operate(shared, controllers, signals)).await?;
    keeper.leave().await;
    outcome
}

async fn operate(shared: &Arc<Shared>, controllers: &[Arc<Controller>], signals: &mut Signals) -> anyhow::Result<()> {
    if !shared.shards.is_sharded() {
        shared.scans.ask();
    }
    // Every watch is declared before any run starts.
    let work: Vec<_> = controllers.iter().map(Controller::start).collect();
    work.into_iter().for_each(|work| drop(supervisor::spawn("controller", work)));
    supervisor::spawn("scan", inventory::scan(shared.clone(), controllers.to_vec()));

    signals.next().await;
    tracing::info!(target: "understudy::cmd", "Stopping: waiting for the runs under way");
    shared.stopping.cancel();
    shared.tasks.close();
    let cause = tokio::select! {
        biased;
        () = shared.tasks.wait() => return Ok(()),
        () = tokio::time::sleep(shared.config.shutdown_timeout) => "--graceful-shutdown-timeout passed",
        () = signals.next() => "a second signal came",
    };
    shared.abort_runs().await;
    bail!("runs were cut short: {cause}")
}

struct Signals([Signal; 2]);

impl Signals {
    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
