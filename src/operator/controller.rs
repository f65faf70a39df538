//! The controller of one watch: it turns events into turns of two queues, and hands those to tasks.
//!
//! `runs` holds the resources whose role is to run; each turn needs a worker. `chores` holds those that need no role:
//! health to report, or held objects to release. Both may have a turn for one resource at once.

use std::collections::{HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tracing::{Instrument, Span};

use super::Shared;
use super::conditions::shows_run_in_progress;
use super::inventory::{Deletion, Inventories};
use super::metrics::WatchMetrics;
use super::queue::{Queue, Turn};
use super::requeue::{Next, Trigger};
use super::resource::{Key, Resource, has_finalizer, is_deleting};
use super::run::Program;
use super::shards::Entry;
use super::trail::Trail;
use super::watches::Watch;
use crate::cluster::{Cause, Error, Event, Kind, ObjectRef, Owner, Snapshot};
use crate::supervisor;
use crate::value::{Text, Value};

/// What `kubectl delete --cascade=orphan` puts on an object.
const ORPHAN_FINALIZER: &str = "orphan";
const CHORES_AT_ONCE: usize = 16;
/// How soon a turn that could not begin is offered again.
const POSTPONEMENT: Duration = Duration::from_secs(1);
const AFTER_A_PANIC: Duration = Duration::from_secs(60);

pub struct Controller {
    pub shared: Arc<Shared>,
    pub watch: Watch,
    pub program: Program,
    pub metrics: WatchMetrics,
    pub inventories: Inventories,
    pub runs: Queue<Key>,
    chores: Queue<Key>,
    /// For each resource whose chores are failing, how often in a row.
    pub failed_chores: Mutex<HashMap<Key, u32>>,
    workers: usize,
    /// Known once the watch has seen anything.
    kind: Mutex<Option<Arc<Kind>>>,
    /// Changed only in a resource's own turn of `runs`.
    pub resources: Mutex<HashMap<Key, Arc<Resource>>>,
    /// Of the runs under way.
    pub trails: Mutex<HashMap<Key, Arc<Trail>>>,
    /// Under `--shards`, every resource that there is, whoever holds it.
    pub existing: Mutex<HashSet<Key>>,
}

/// How the watch stands in each namespace.
#[derive(Default)]
struct Streams {
    listed: HashSet<Text>,
    waiting: HashMap<Text, &'static str>,
}

impl Controller {
    /// `name` labels its metrics.
    pub fn new(shared: &Arc<Shared>, watch: Watch, name: &str) -> Arc<Controller> {
        let workers = shared.config.workers_for(&watch.gvk);
        Arc::new(Controller {
            shared: shared.clone(),
            program: Program::load(shared, &watch),
            metrics: WatchMetrics::new(&shared.metrics, &watch.gvk, name, workers),
            watch,
            inventories: Inventories::default(),
            runs: Queue::default(),
            chores: Queue::default(),
            failed_chores: Mutex::default(),
            workers,
            kind: Mutex::default(),
            resources: Mutex::default(),
            trails: Mutex::default(),
            existing: Mutex::default(),
        })
    }

    /// Starts the watch, and returns the work that never ends.
    pub fn start(self: &Arc<Self>) -> impl Future<Output = ()> + use<> {
        let mut events = self.shared.cluster.watch_primary(&self.watch.gvk.api_version(), &self.watch.gvk.kind);
        let this = self.clone();
        self.shared.start_up.lists.add(&self.watch.gvk);
        async move {
            supervisor::spawn("runs", this.clone().dispatch(|it| &it.runs, this.workers, Controller::run_turn));
            supervisor::spawn("status", this.clone().dispatch(|it| &it.chores, CHORES_AT_ONCE, Controller::chore_turn));
            let mut streams = Streams::default();
            while let Some(event) = events.recv().await {
                this.hear(event, &mut streams);
            }
        }
    }

    /// Queues the first run of a resource that was there before this process, or before it held the shard.
    pub fn queue_first_run(&self, key: Key, object: &Value) {
        self.shared.start_up.runs.add((&self.watch.gvk, &key));
        self.runs.push(key, self.watch.trigger_at_start(object));
    }

    pub fn note_run_ended(&self, key: &Key) {
        self.shared.start_up.runs.remove((&self.watch.gvk, key));
    }

    pub fn queue_chores(&self, key: Key) {
        self.chores.push(key, Trigger::Period);
    }

    pub fn queue_chores_after(&self, delay: Duration, key: Key) {
        self.chores.push_after(delay, key, Trigger::Period);
    }

    pub fn resource(&self, key: &Key) -> Option<Arc<Resource>> {
        self.resources.lock().get(key).cloned()
    }

    pub fn kind(&self) -> Option<Arc<Kind>> {
        self.kind.lock().clone()
    }

    pub fn target(&self, key: &Key) -> Option<ObjectRef> {
        Some(ObjectRef { kind: self.kind()?, namespace: key.namespace.clone(), name: key.name.clone() })
    }

    fn hear(&self, event: Event, streams: &mut Streams) {
        match event {
            Event::Watching { kind, namespace } => {
                tracing::info!(target: "understudy::watches", gvk = %self.watch.gvk, %namespace, "Watch started");
                *self.kind.lock() = Some(kind);
                // The wait for the kind itself is under no namespace.
                streams.waiting.retain(|waiting, _| *waiting != namespace && !waiting.is_empty());
                streams.listed.insert(namespace);
                self.record_waiting(streams);
            }
            Event::Waiting { namespace, error } => {
                let (label, cause) = waiting_cause(&error);
                tracing::warn!(target: "understudy::watches", gvk = %self.watch.gvk, %namespace, cause, "Watch is waiting");
                streams.waiting.insert(namespace, label);
                self.record_waiting(streams);
            }
            Event::Primary { object, old, new, own } => {
                *self.kind.lock() = Some(object.kind.clone());
                let is_initial = !streams.listed.contains("") && !streams.listed.contains(&object.namespace);
                if let Err(error) = self.resource_changed(Key::from(&object), old, new, is_initial, own) {
                    tracing::error!(target: "understudy::watches", %object, %error, "A resource cannot be read");
                }
            }
            Event::Dependent { namespace, name, object, cause, last_seen } => {
                let key = Key { namespace, name };
                self.resource(&key).inspect(|resource| {
                    resource.inventory.note_change(&object, last_seen.as_ref(), self.watch.watch_dependent_resources)
                });
                // The run may have to wait, and `Ready` must not.
                self.queue_chores(key.clone());
                if cause != Cause::Health {
                    self.runs.push(key, Trigger::Object(object.to_string()));
                }
            }
        }
    }

    fn record_waiting(&self, streams: &Streams) {
        let is_settled =
            |namespace: &str| streams.listed.contains(namespace) || streams.waiting.contains_key(namespace);
        let namespaces = &self.shared.config.namespaces;
        if is_settled("") || !namespaces.is_empty() && namespaces.iter().all(|namespace| is_settled(namespace)) {
            self.shared.start_up.lists.remove(&self.watch.gvk);
        }
        for cause in ["crd", "rights", "error"] {
            let is_waiting = streams.waiting.values().any(|label| *label == cause);
            self.metrics.waiting.with_label_values(&[cause]).set(is_waiting.into());
        }
    }

    fn resource_changed(
        &self,
        key: Key,
        old: Option<Snapshot>,
        new: Option<Snapshot>,
        is_initial: bool,
        own: bool,
    ) -> Result<(), Error> {
        if self.shared.shards.is_sharded() {
            // Noted before we ask whose it is, so that a shard that comes in between finds it.
            let _ = if new.is_some() {
                self.existing.lock().insert(key.clone())
            } else {
                self.existing.lock().remove(&key)
            };
            if !self.shared.shards.holds(&key) {
                return Ok(());
            }
        }
        let Some(new) = new.map(|new| new.value()).transpose()? else {
            old.map(|old| old.value()).transpose()?.inspect(|old| self.note_deletion(old));
            self.resource(&key).inspect(|resource| resource.gone.cancel());
            self.queue_chores(key.clone());
            self.runs.push(key, Trigger::Deleted);
            return Ok(());
        };
        if is_deleting(&new) && (!is_initial || has_finalizer(&new, ORPHAN_FINALIZER)) {
            self.note_deletion(&new);
        }
        if own && !is_deleting(&new) {
            return Ok(());
        }
        let known = self.resource(&key);
        known.as_ref().filter(|resource| !resource.is(&new)).inspect(|replaced| replaced.gone.cancel());
        let is_ours = known.is_some() || self.watch.job_for(&new, false).is_some();
        let trigger = match old.and_then(|old| old.value().ok()).filter(|old| is_same_resource(old, &new)) {
            Some(old) => self.watch.trigger_for_edit(&old, &new),
            None if is_initial && is_ours => {
                self.queue_first_run(key, &new);
                return Ok(());
            }
            None => Some(Trigger::Created),
        };
        // A write that we gave up on may land late, and say that a run is in progress.
        if trigger == Some(Trigger::Deleted) || (known.is_some() && shows_run_in_progress(&new["status"])) {
            self.queue_chores(key.clone());
        }
        if let Some(trigger) = trigger.filter(|_| is_ours) {
            self.runs.push(key, trigger);
        }
        Ok(())
    }

    /// Noted as the event comes, since the finalizer that tells of an orphaning deletion is gone in a moment.
    fn note_deletion(&self, object: &Value) {
        let deletion = if has_finalizer(object, ORPHAN_FINALIZER) { Deletion::Orphaning } else { Deletion::Cascading };
        self.inventories.of(&Owner::of(object)).note_deletion(deletion);
    }

    /// Gives each turn of a queue its own task, as permits allow. A turn is chosen only once there is a permit, so
    /// that the most urgent one gets it.
    async fn dispatch<F: Future<Output = Option<(Duration, Trigger)>> + Send + 'static>(
        self: Arc<Self>,
        queue: fn(&Controller) -> &Queue<Key>,
        permits: usize,
        take_turn: fn(Arc<Controller>, Turn<Key>, OwnedSemaphorePermit) -> F,
    ) {
        let permits = Arc::new(Semaphore::new(permits));
        let next_permit = || async {
            queue(&self).ready().await;
            permits.clone().acquire_owned().await
        };
        while let Some(Ok(permit)) = self.shared.stopping.run_until_cancelled(next_permit()).await {
            let Some(turn) = queue(&self).pop() else { continue };
            let pass = match self.shared.shards.enter(&turn.key) {
                Entry::Granted(_) if !(self.shared.may_act)() => return,
                Entry::Granted(pass) => pass,
                refused => {
                    queue(&self)
                        .finish(turn.key, matches!(refused, Entry::Later).then_some((POSTPONEMENT, turn.trigger)));
                    continue;
                }
            };
            let (this, key) = (self.clone(), turn.key.clone());
            let work = AssertUnwindSafe(take_turn(self.clone(), turn, permit)).catch_unwind();
            self.shared.tasks.spawn(async move {
                let timer = work.await.unwrap_or_else(|_| {
                    this.metrics.panics.inc();
                    this.trails.lock().remove(&key);
                    Some((AFTER_A_PANIC, Trigger::Retry))
                });
                queue(&this).finish(key, timer);
                drop(pass);
            });
        }
    }

    async fn run_turn(self: Arc<Self>, turn: Turn<Key>, permit: OwnedSemaphorePermit) -> Option<(Duration, Trigger)> {
        if let Err(error) = self.catch_up(&turn).await {
            let _inside = self.span(&turn.key, None).entered();
            tracing::warn!(target: "understudy::reconciler", %error, "Cannot read a resource that was taken over yet");
            return Some((POSTPONEMENT * 5, turn.trigger));
        }
        let postponement =
            self.resource(&turn.key).and_then(|it| it.history.lock().postponement(&turn.trigger, Instant::now()));
        if let Some(delay) = postponement {
            return Some((delay, turn.trigger));
        }
        let (started, job) = (Instant::now(), rand::random::<u64>() >> 1);
        let next = self.reconcile(&turn.key, &turn.trigger, permit).instrument(self.span(&turn.key, Some(job))).await;
        if !self.runs.is_due(&turn.key) || next.is_some() {
            self.note_run_ended(&turn.key);
        }
        let next: Next = next?;
        self.metrics.record_reconcile(next, turn.waited, started.elapsed());
        next.timer()
    }

    async fn chore_turn(
        self: Arc<Self>,
        turn: Turn<Key>,
        _permit: OwnedSemaphorePermit,
    ) -> Option<(Duration, Trigger)> {
        let retry = self.do_chores(&turn.key).instrument(self.span(&turn.key, None)).await?;
        Some((retry, Trigger::Retry))
    }

    /// At the highest level, so that it tags records whatever the log level.
    fn span(&self, key: &Key, job: Option<u64>) -> Span {
        let (gvk, job) = (&self.watch.gvk, job.map(tracing::field::display));
        tracing::error_span!("resource", %gvk, kind = gvk.kind, namespace = %key.namespace, name = %key.name, job)
    }

    /// Appends a line of `resource_created_at_seconds` for each resource. As text, since a registry would keep and
    /// sort five labels for each.
    pub fn write_creation_times(&self, page: &mut String) {
        let resources = self.resources.lock();
        page.reserve(resources.values().next().map_or(0, |one| one.creation_metric.len() * resources.len()));
        page.extend(resources.values().map(|resource| &*resource.creation_metric));
    }
}

fn is_same_resource(one: &Value, other: &Value) -> bool {
    one["metadata"]["uid"] == other["metadata"]["uid"]
}

/// The metric's label, and the log's explanation.
fn waiting_cause(error: &Error) -> (&'static str, String) {
    match error {
        _ if error.is_not_found() => ("crd", "its CRD is not installed".to_owned()),
        _ if error.is_forbidden() => ("rights", format!("the operator lacks the rights: {error}")),
        _ => ("error", error.to_string()),
    }
}
