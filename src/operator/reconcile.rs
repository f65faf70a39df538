//! One turn for one resource: prepare it, run its role, report, and say when it runs next.
//!
//! The finalizer is added before the first run, and lifted only after a finalizer's run has succeeded without asking
//! to be run again. Every step may be cut short by a crash: the next process's start-up run repeats it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::OwnedSemaphorePermit;

use super::annotations;
use super::conditions::{Phase, shows_run_in_progress};
use super::controller::Controller;
use super::history::{Policy, Success};
use super::inventory::{CompleteRun, Coverage, Pruning, Stage};
use super::requeue::{Next, Trigger};
use super::resource::{Key, Resource, cached, finalizers, generation, is_deleting, live, without_finalizer};
use super::run::{Ended, Run};
use super::task_log::milliseconds;
use super::trail::{Finished, Occasion};
use super::triggers::Job;
use super::verdict::{Outcome, Verdict, shorten};
use crate::cluster::{Error, Journal, ObjectRef};
use crate::executor::Recap;
use crate::modules::Worker;
use crate::secrets::Secrets;
use crate::value::Value;

/// How long the status of a run that changed something may wait for that of its follow-up, which replaces it.
const FOLLOW_UP: Duration = Duration::from_millis(100);

impl Controller {
    /// Returns `None` if there was nothing to run.
    pub async fn reconcile(&self, key: &Key, trigger: &Trigger, permit: OwnedSemaphorePermit) -> Option<Next> {
        let target = self.target(key)?;
        // One that cannot be read was logged when it changed.
        let object = cached(&self.shared.cluster, &target).ok()?;
        let known = self.resource(key).filter(|resource| object.as_ref().is_some_and(|object| resource.is(object)));
        if known.is_none() {
            self.forget(key);
        }
        let object = object?;
        let job = self.watch.job_for(&object, known.is_some());
        if job.is_none() && known.is_none() && !self.watch.selects(&object) {
            return None;
        }
        let is_inherited = *trigger != Trigger::Created || !object["status"].is_null();
        let resource = known.unwrap_or_else(|| Resource::new(target, &object, &self.inventories, is_inherited));
        self.resources.lock().insert(key.clone(), resource.clone());
        let Some(job) = job else {
            self.let_go(&resource, &object).await;
            return None;
        };
        resource.history.lock().begin(trigger);
        let worker = Arc::new(Worker::new(permit));
        Reconcile { controller: self, resource: &resource, job, trigger, worker, started: Instant::now() }
            .perform(object)
            .await
    }

    /// Drops all that is kept for the resource that was called `key`.
    pub fn forget(&self, key: &Key) {
        let Some(resource) = self.resources.lock().remove(key) else { return };
        self.shared.cluster.forget(&resource.owner);
        self.shared.archive.iter().for_each(|archive| archive.lock().forget(&resource.owner.uid));
        let folder = resource.work_dir(&self.shared);
        tokio::task::spawn_blocking(|| std::fs::remove_dir_all(folder));
        self.queue_chores(key.clone());
    }

    /// For a resource that exists but is not to run: it is no longer selected, or going without our finalizer.
    async fn let_go(&self, resource: &Resource, object: &Value) {
        let mut reporter = resource.reporter.lock().await;
        let is_ours = is_deleting(object) || reporter.phase.is_some();
        reporter.phase =
            (is_ours && shows_run_in_progress(&object["status"])).then(|| Phase::Abandoned(generation(object)));
        self.shared.cluster.forget(&resource.owner);
        self.queue_chores(Key::from(&resource.target));
    }
}

struct Reconcile<'a> {
    controller: &'a Controller,
    resource: &'a Resource,
    job: Job,
    trigger: &'a Trigger,
    worker: Arc<Worker>,
    started: Instant,
}

/// A run's end, before it is reported.
struct Conclusion {
    outcome: Outcome,
    next: Next,
    recap: Option<Recap>,
    journal: Journal,
    secrets: Arc<Secrets>,
    pruned: Vec<ObjectRef>,
}

impl Reconcile<'_> {
    async fn perform(&self, object: Value) -> Option<Next> {
        let planned = generation(&object);
        let mut conclusion = self.conclude(object).await.unwrap_or_else(|outcome| Some(self.not_run(outcome)))?;
        let is_finalized = self.job == Job::Finalizer && conclusion.next == Next::Rest(None);
        // Status is for those who will still see the resource, so the last finalizer goes without it.
        let current = || self.resource.current(&self.controller.shared.cluster).ok().flatten();
        if !is_finalized || current().is_some_and(|object| finalizers(&object).count() > 1) {
            self.report(planned, &conclusion).await;
        }
        if is_finalized && let Err(error) = self.remove_finalizer().await {
            conclusion = self.not_run(Outcome::Failed(shorten(format!("Cannot remove the finalizer: {error}"))));
            self.report(planned, &conclusion).await;
        }
        // The role edited its own resource, which no event will tell us, and status must reach that generation.
        let has_moved_on = || current().is_some_and(|object| generation(&object) != planned);
        let is_changed = matches!(conclusion.outcome, Outcome::Changed(_) | Outcome::Unchecked(_));
        if self.job == Job::Main && is_changed && !matches!(conclusion.next, Next::Settle(_)) && has_moved_on() {
            conclusion.next = Next::Settle(Duration::ZERO);
        }
        self.log(&conclusion);
        let Conclusion { outcome, next, secrets, pruned, .. } = &conclusion;
        let run = Finished { occasion: self.occasion(planned), outcome, next: *next, secrets, pruned };
        self.controller.end_trail(self.resource, &run);
        Some(conclusion.next)
    }

    fn occasion(&self, generation: i64) -> Occasion {
        Occasion { trigger: self.trigger.clone(), job: self.job, generation, began: self.started }
    }

    /// `Ok(None)` if the resource changed or went before the run began, and the error if no run could begin.
    async fn conclude(&self, object: Value) -> Result<Option<Conclusion>, Outcome> {
        let controller = self.controller;
        let period = self.period(&object).map_err(|cause| Outcome::CannotRun(shorten(cause)))?;
        let playbook = controller.program.playbook(self.job).as_ref();
        let playbook =
            playbook.map_err(|error| Outcome::CannotRun(shorten(format!("The role does not load: {error}"))))?;
        // A finalizer runs with the rest of such a resource, which must not be undeletable.
        if let Some(field) = too_deep(&object).filter(|_| self.job == Job::Main) {
            return Err(Outcome::CannotRun(format!("The resource's `{field}` is nested more than 128 levels deep")));
        }
        let prepared = self.prepare(&object).await;
        let Some(latest) =
            prepared.map_err(|error| Outcome::Failed(shorten(format!("Cannot update the resource: {error}"))))?
        else {
            return Ok(None);
        };
        if generation(&latest) != generation(&object) || is_deleting(&latest) != is_deleting(&object) {
            controller.runs.push(Key::from(&self.resource.target), self.trigger.clone());
            return Ok(None);
        }

        tracing::info!(target: "understudy::reconciler", trigger = %self.trigger, "Run started");
        let occasion = self.occasion(generation(&latest));
        let run = Run { controller, resource: self.resource, occasion, playbook, worker: &self.worker };
        let ended = run.perform(&latest).await;
        Ok(Some(self.judge(ended, generation(&latest), period).await))
    }

    /// A bad annotation must not make a resource undeletable.
    fn period(&self, object: &Value) -> Result<Option<Duration>, String> {
        if self.job == Job::Finalizer {
            return Ok(None);
        }
        let Controller { watch, shared, .. } = self.controller;
        let period =
            annotations::reconcile_period(object)?.or(watch.reconcile_period).unwrap_or(shared.config.reconcile_period);
        Ok(Some(period).filter(|period| !period.is_zero()))
    }

    /// Adds the finalizer and, for a new generation, says that it runs. Returns the resource as that leaves it.
    async fn prepare(&self, object: &Value) -> Result<Option<Value>, Error> {
        let Controller { watch, shared, .. } = self.controller;
        if watch.with_finalizer_on(object).is_some() {
            self.resource.edit(&shared.cluster, None, |object| watch.with_finalizer_on(object)).await?;
        }
        let mut reporter = self.resource.reporter.lock().await;
        let is_edit_without_generation =
            generation(object) == 0 && matches!(self.trigger, Trigger::Edited(_) | Trigger::Deleted);
        if !reporter.has_started(object, matches!(self.trigger, Trigger::StartUp { .. })) || is_edit_without_generation
        {
            reporter.phase = Some(Phase::Started(generation(object)));
            reporter.publish(self.controller, self.resource).await?;
        }
        self.resource.current(&self.controller.shared.cluster)
    }

    async fn remove_finalizer(&self) -> Result<(), Error> {
        let Controller { watch, shared, .. } = self.controller;
        let Some(finalizer) = &watch.finalizer else { return Ok(()) };
        self.resource.edit(&shared.cluster, None, |object| without_finalizer(object, &finalizer.name)).await.map(drop)
    }

    async fn judge(&self, ended: Ended, generation: i64, period: Option<Duration>) -> Conclusion {
        let Controller { watch, shared, .. } = self.controller;
        self.controller.note_run_ended(&Key::from(&self.resource.target));
        let mut pruning = Pruning::default();
        let upkeep = self.update_inventory(&ended, generation, &mut pruning).await;
        let Ended { report, journal, secrets, caveats, .. } = ended;
        shared.report_pruning(&self.resource.owner, &pruning, &secrets);
        *self.resource.secrets.lock() = Some(secrets.retained()).filter(|kept| !kept.is_empty()).map(Box::new);

        let recap = Some(report.as_ref().map_or(Recap { failed: 1, ..Recap::default() }, |report| report.recap));
        let succeeded = report.map_err(Outcome::Failed).and_then(|report| {
            Outcome::of_failure(&report, &secrets).map_or(Ok(()), Err)?;
            upkeep.map_err(|error| Outcome::Failed(shorten(secrets.mask(&format!("Cannot prune: {error}")).into())))?;
            Ok(report)
        });
        let (mut history, now) = (self.resource.history.lock(), Instant::now());
        let (outcome, next) = match &succeeded {
            Err(outcome) => (outcome.clone(), history.failed(rand::random(), now)),
            Ok(report) => {
                let proxied_change = journal.proxied_change.as_deref();
                let run =
                    Success { report, caveats: &caveats, pruned: &pruning.deleted, proxied_change, secrets: &secrets };
                let finalizing = self.job == Job::Finalizer;
                history.succeeded(&run, Policy { period, requeue_on_change: watch.requeue_on_change, finalizing }, now)
            }
        };
        Conclusion { outcome, next, recap, journal, secrets, pruned: pruning.deleted }
    }

    /// Brings the objects' marks up to date and, after a complete run, prunes.
    async fn update_inventory(&self, ended: &Ended, planned: i64, pruning: &mut Pruning) -> Result<(), Error> {
        let (Controller { watch, shared, .. }, resource) = (self.controller, self.resource);
        if shared.config.options.check {
            return Ok(());
        }
        if resource.is_inherited && watch.prune {
            shared.stopping.run_until_cancelled(shared.scans.reached(Stage::Finished)).await;
        }
        resource.inventory.update_marks(&shared.cluster, &ended.journal).await?;
        let key = Key::from(&resource.target);
        match ended.coverage {
            _ if self.job == Job::Finalizer => return Ok(()),
            Coverage::Failed => return Ok(()),
            Coverage::Partial => {
                self.tell_of_undeclared(&ended.secrets);
                return Ok(());
            }
            Coverage::Complete if self.controller.inventories.named(&key).len() > 1 => {
                self.controller.queue_chores(key)
            }
            Coverage::Complete => {}
        }
        if !resource.inventory.has_undeclared(watch.prune) {
            return Ok(());
        }
        let is_safe = self.worker.idle(shared.wait_until_safe_to_delete()).await;
        // A later spec may want the very object that this one does not.
        let latest = live(&shared.cluster, &resource.target).await?;
        if is_safe && latest.is_some_and(|it| resource.is(&it) && generation(&it) == planned && !is_deleting(&it)) {
            let run = CompleteRun {
                journal: &ended.journal,
                generation: planned,
                troubled_at_start: resource.troubled_at_start,
                may_delete: watch.prune,
                inventories: &self.controller.inventories,
            };
            resource.inventory.prune(&shared.cluster, &run, pruning).await?;
        }
        Ok(())
    }

    /// After an edit, says why `prune` has done nothing. Otherwise a role that always excuses a failure would never
    /// prune, and nobody would know.
    fn tell_of_undeclared(&self, secrets: &Secrets) {
        if self.controller.watch.prune && matches!(self.trigger, Trigger::Edited(_)) {
            let objects: Vec<String> =
                self.resource.inventory.undeclared().iter().map(|it| secrets.mask(&it.to_string()).into()).collect();
            let heading = "Not pruned, since the run ended early, left tasks out or excused a failure";
            objects.first().inspect(
                |object| tracing::warn!(target: "understudy::reconciler", object, count = objects.len(), "{heading}"),
            );
            self.controller.shared.events.list(
                &self.resource.owner,
                "NotPruned",
                heading,
                &objects[..objects.len().min(10)],
            );
        }
    }

    fn not_run(&self, outcome: Outcome) -> Conclusion {
        let next = self.resource.history.lock().failed(rand::random(), Instant::now());
        Conclusion {
            outcome,
            next,
            recap: None,
            journal: Journal::default(),
            secrets: Arc::default(),
            pruned: Vec::new(),
        }
    }

    /// A status that cannot be written now becomes a chore: it is no reason to run the role again.
    async fn report(&self, generation: i64, conclusion: &Conclusion) {
        let (outcome, finalizing) = (conclusion.outcome.clone(), self.job == Job::Finalizer);
        let verdict =
            Verdict { generation, outcome, finalizing, recap: conclusion.recap, completion: Timestamp::now() };
        let mut reporter = self.resource.reporter.lock().await;
        reporter.record(verdict, &conclusion.journal);
        let key = Key::from(&self.resource.target);
        if conclusion.next == Next::Settle(Duration::ZERO) && !self.controller.shared.stopping.is_cancelled() {
            return self.controller.queue_chores_after(FOLLOW_UP, key);
        }
        let is_published = reporter.publish(self.controller, self.resource).await.is_ok();
        // A finalizer's run may have put more under `hold`.
        if !is_published || finalizing || self.resource.review_at.lock().is_some() {
            self.controller.queue_chores(key);
        }
    }

    fn log(&self, Conclusion { outcome, next, recap, .. }: &Conclusion) {
        let (metrics, took, error) = (&self.controller.metrics, self.started.elapsed(), outcome.error());
        metrics.record_run(error.is_none(), took);
        if let Outcome::Repeating(change) = outcome {
            metrics.loops.inc();
            tracing::warn!(target: "understudy::reconciler", change, "The role is not idempotent");
        } else if let Outcome::Contested(change) = outcome {
            tracing::warn!(target: "understudy::reconciler", change, "A field is contested");
        }
        let Recap { ok, changed, skipped, failed: failures, .. } = recap.unwrap_or_default();
        macro_rules! record {
            ($level:ident, $outcome:literal) => {
                tracing::$level!(
                    target: "understudy::reconciler",
                    trigger = %self.trigger,
                    outcome = $outcome,
                    %next,
                    resting = matches!(next, Next::Rest(_)),
                    duration_ms = milliseconds(took),
                    ok, changed, skipped, failures, error,
                    "Run finished"
                )
            };
        }
        if error.is_some() { record!(error, "failed") } else { record!(info, "succeeded") }
    }
}

/// The field that holds more nesting than we can read, if one that a role is given does.
fn too_deep(object: &Value) -> Option<&Value> {
    let fields = object.as_map()?.iter().filter(|(name, _)| **name != "metadata" && **name != "status");
    fields.filter(|(_, value)| value.is_too_deep()).map(|(name, _)| name).next()
}
