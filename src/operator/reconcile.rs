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
use super::requeue::{Next, Policy, Trigger};
use super::resource::{Key, Resource, cached, finalizers, generation, is_deleting, with_finalizer, without_finalizer};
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
        let resource = known.unwrap_or_else(|| Resource::new(target, &object));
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
}

impl Reconcile<'_> {
    async fn perform(&self, object: Value) -> Option<Next> {
        let planned = generation(&object);
        let mut conclusion = self.conclude(object).await.unwrap_or_else(|outcome| Some(self.not_run(outcome)))?;
        let is_finalized = self.job == Job::Finalizer && conclusion.next == Next::Rest(None);
        // Status is for those who will still see the resource, so the last finalizer goes without it.
        let current = || self.resource.current(&self.controller.shared.cluster).ok().flatten();
        if !is_finalized || current().is_some_and(|object| finalizers(&object).count() > 1) {
            self.report(planned, &mut conclusion).await;
        }
        if is_finalized && let Err(error) = self.edit_finalizer(without_finalizer).await {
            conclusion = self.not_run(Outcome::Failed(shorten(format!("Cannot remove the finalizer: {error}"))));
            self.report(planned, &mut conclusion).await;
        }
        // The role edited its own resource, which no event will tell us, and status must reach that generation.
        let has_moved_on = || current().is_some_and(|object| generation(&object) != planned);
        if self.job == Job::Main && matches!(conclusion.outcome, Outcome::Changed(_)) && has_moved_on() {
            conclusion.next = Next::Settle;
        }
        self.log(&conclusion);
        let Conclusion { outcome, next, secrets, .. } = &conclusion;
        let run = Finished { occasion: self.occasion(planned), outcome, next: *next, secrets };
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
        Ok(Some(self.judge(ended, period).await))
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
        if !self.controller.watch.has_finalizer_on(object) {
            self.edit_finalizer(with_finalizer).await?;
        }
        let mut reporter = self.resource.reporter.lock().await;
        let is_edit_without_generation =
            generation(object) == 0 && matches!(self.trigger, Trigger::Edited(_) | Trigger::Deleted);
        if !reporter.has_started(object) || is_edit_without_generation {
            reporter.phase = Some(Phase::Started(generation(object)));
            reporter.publish(self.controller, self.resource).await?;
        }
        self.resource.current(&self.controller.shared.cluster)
    }

    async fn edit_finalizer(&self, edit: fn(&Value, &str) -> Option<Value>) -> Result<(), Error> {
        let Some(finalizer) = &self.controller.watch.finalizer else { return Ok(()) };
        self.resource
            .edit(&self.controller.shared.cluster, None, |object| edit(object, &finalizer.name))
            .await
            .map(drop)
    }

    async fn judge(&self, Ended { report, journal, secrets }: Ended, period: Option<Duration>) -> Conclusion {
        let recap = Some(report.as_ref().map_or(Recap { failed: 1, ..Recap::default() }, |report| report.recap));
        let succeeded = match report {
            Err(cause) => Err(Outcome::Failed(cause)),
            Ok(report) if !report.failures.is_empty() => Err(Outcome::of(&report, None, &secrets)),
            Ok(report) => match self.prune(&report.recap, &journal).await {
                Ok(pruned) => Ok((report, pruned)),
                Err(error) => {
                    Err(Outcome::Failed(shorten(secrets.mask(&format!("Cannot prune: {error}")).into_owned())))
                }
            },
        };
        let mut history = self.resource.history.lock();
        let (outcome, next) = match succeeded {
            Err(outcome) => (outcome, history.failed(rand::random())),
            Ok((report, pruned)) => {
                let (requeue_on_change, finalizing) =
                    (self.controller.watch.requeue_on_change, self.job == Job::Finalizer);
                let decision =
                    history.succeeded(&report, pruned.is_some(), Policy { period, requeue_on_change, finalizing });
                match (Outcome::of(&report, decision.repeating, &secrets), pruned) {
                    (Outcome::Unchanged, Some(object)) => (Outcome::Changed(format!("Pruned {object}")), decision.next),
                    (outcome, _) => (outcome, decision.next),
                }
            }
        };
        Conclusion { outcome, next, recap, journal, secrets }
    }

    async fn prune(&self, recap: &Recap, journal: &Journal) -> Result<Option<ObjectRef>, Error> {
        let Controller { watch, shared, marks, .. } = self.controller;
        // A failure that was excused may be why an object went undeclared.
        let is_whole = recap.ignored + recap.rescued == 0;
        if !watch.prune || !is_whole || self.job == Job::Finalizer || shared.config.options.check {
            return Ok(None);
        }
        shared.sweeps.finished().await;
        marks.prune(&shared.cluster, &self.resource.owner, journal).await
    }

    fn not_run(&self, outcome: Outcome) -> Conclusion {
        let next = self.resource.history.lock().failed(rand::random());
        Conclusion { outcome, next, recap: None, journal: Journal::default(), secrets: Arc::default() }
    }

    /// A status that cannot be written now becomes a chore: it is no reason to run the role again.
    async fn report(&self, generation: i64, conclusion: &mut Conclusion) {
        let (outcome, finalizing) = (conclusion.outcome.clone(), self.job == Job::Finalizer);
        let verdict =
            Verdict { generation, outcome, finalizing, recap: conclusion.recap, completion: Timestamp::now() };
        let mut reporter = self.resource.reporter.lock().await;
        reporter.record(
            verdict,
            std::mem::take(&mut conclusion.journal),
            conclusion.secrets.clone(),
            &self.resource.target,
        );
        let key = Key::from(&self.resource.target);
        if conclusion.next == Next::Settle && !self.controller.shared.stopping.is_cancelled() {
            self.controller.queue_chores_after(FOLLOW_UP, key);
        } else if reporter.publish(self.controller, self.resource).await.is_err() || finalizing {
            // A finalizer's run may have put more under `hold`.
            self.controller.queue_chores(key);
        }
    }

    fn log(&self, Conclusion { outcome, next, recap, .. }: &Conclusion) {
        let (metrics, took, error) = (&self.controller.metrics, self.started.elapsed(), outcome.error());
        metrics.record_run(error.is_none(), took);
        if let Outcome::Repeating(change) = outcome {
            metrics.loops.inc();
            tracing::warn!(target: "understudy::reconciler", change, "The role is not idempotent");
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
