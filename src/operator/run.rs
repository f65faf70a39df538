//! One run of a role or playbook for one resource, in a task of its own, within its time.

use std::path::PathBuf;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::conditions::Phase;
use super::controller::Controller;
use super::inventory::{Coverage, Stage};
use super::requeue::Trigger;
use super::resource::{Key, Resource};
use super::task_log::{Detail, TaskLog};
use super::trail::Occasion;
use super::triggers::Job;
use super::verdict::shorten;
use super::watches::{Content, Watch};
use super::{MayAct, Shared, annotations, period, variables};
use crate::caveats::Caveats;
use crate::cluster::{Journal, Policy, Session};
use crate::diagnostic::Diagnostic;
use crate::executor::{self, Options, Report};
use crate::isolation;
use crate::modules::{Services, Worker};
use crate::playbook::Playbook;
use crate::secrets::Secrets;
use crate::value::{Map, Value};

/// How often a long run's log and status are brought up to date.
const TICK: Duration = Duration::from_secs(1);
/// How long a run may go on once its resource is gone. A role that deletes its own resource gets to finish.
const GRACE: Duration = Duration::from_secs(5);
/// How long output may wait for the Secrets of earlier processes' runs to be found.
const SECRETS_TIMEOUT: Duration = Duration::from_secs(30);
const SHUTTING_DOWN: &str = "the operator is shutting down";

type Loaded = Result<Arc<Playbook>, Diagnostic>;

/// What a watch runs, loaded once.
pub struct Program {
    main: Loaded,
    finalizer: Option<Loaded>,
    verbosity: u8,
    cached: Arc<Policy>,
    /// For a run that must not act on a stale read.
    live: Arc<Policy>,
}

pub struct Ended {
    /// The error says why it was cut short.
    pub report: Result<Report, String>,
    pub journal: Journal,
    pub secrets: Arc<Secrets>,
    pub caveats: Arc<Caveats>,
    pub coverage: Coverage,
}

impl Program {
    pub fn load(shared: &Shared, watch: &Watch) -> Program {
        let load = |content: Result<&Content, &Diagnostic>, more_vars: &Map| {
            let mut vars = shared.config.extra_vars.clone();
            vars.update(&watch.vars);
            vars.update(more_vars);
            let loaded = content
                .map_err(Clone::clone)
                .and_then(|it| it.load_with(&it.loader(&shared.config.settings, vars)?, shared.scratch.path()));
            loaded.inspect_err(|error| tracing::error!(target: "understudy::watches", gvk = %watch.gvk, %error, "A role does not load"))
        };
        let policy = Policy {
            inject_owner: shared.config.inject_owner,
            watch_dependents: shared.config.inject_owner && watch.watch_dependent_resources,
            watch_cluster_scoped: watch.watch_cluster_scoped_resources,
            blacklist: watch.blacklist.iter().map(|gvk| (gvk.api_version(), gvk.kind.clone())).collect(),
            follow_reads: watch.follow_reads,
            live_reads: false,
            prune: watch.prune,
            claims: !shared.config.options.check,
            stand_in: None,
        };
        Program {
            main: load(Ok(&watch.content), &Map::new()),
            finalizer: watch.finalizer.as_ref().and_then(|it| Some(load(it.content.as_ref()?.as_ref(), &it.vars))),
            verbosity: shared.config.verbosity_for(&watch.gvk),
            live: Arc::new(Policy { live_reads: true, ..policy.clone() }),
            cached: Arc::new(policy),
        }
    }

    pub fn playbook(&self, job: Job) -> &Loaded {
        self.finalizer.as_ref().filter(|_| job == Job::Finalizer).unwrap_or(&self.main)
    }
}

pub struct Run<'a> {
    pub controller: &'a Controller,
    pub resource: &'a Resource,
    pub occasion: Occasion,
    pub playbook: &'a Arc<Playbook>,
    pub worker: &'a Arc<Worker>,
}

impl Run<'_> {
    /// A run that was stopped for acting on a stale read is no failure: it is done again with live reads.
    pub async fn perform(&self, object: &Value) -> Ended {
        let program = &self.controller.program;
        if self.occasion.job == Job::Main {
            let ended = self.attempt(object, &program.cached).await;
            if !ended.journal.stale {
                return ended;
            }
            tracing::info!(target: "understudy::reconciler", "The cache was behind; starting over without it");
        }
        self.attempt(object, &program.live).await
    }

    async fn attempt(&self, object: &Value, policy: &Arc<Policy>) -> Ended {
        let shared = &self.controller.shared;
        let secrets = Arc::new(Secrets::of_resource(object));
        let session =
            Session::new(shared.cluster.clone(), self.resource.owner.clone(), policy.clone(), secrets.clone());
        if !matches!(self.occasion.trigger, Trigger::Settle | Trigger::Object(_) | Trigger::StartUp { .. }) {
            session.resend_dropped_fields();
        }
        self.learn_cached_secrets(&session);
        let metrics = Some(shared.metrics.registry.clone());
        let services =
            Services { cluster: session.clone(), secrets: secrets.clone(), worker: self.worker.clone(), metrics };
        let (options, detail) = self.options(object);
        let trail = self.controller.begin_trail(self.resource, &self.occasion, &secrets);
        let log = Arc::new(TaskLog::new(detail, secrets.clone(), trail));

        let (playbook, variables, observer) = (self.playbook.clone(), self.variables(object), log.clone());
        let is_finalizer = self.occasion.job == Job::Finalizer;
        let work = async move {
            // What a finalizer makes, such as a last backup, is meant to outlast the resource.
            let _one_off = is_finalizer.then(|| services.cluster.one_off());
            executor::run(&playbook, variables, &options, &services, &*observer).await
        };
        let (work, cancel) = (while_allowed(shared.may_act.clone(), Box::pin(work)), CancellationToken::new());
        let task = tokio::spawn(isolation::run(work.in_current_span(), cancel.clone()));
        let report = self.supervise(task, &cancel, &log, &secrets).await;
        // It stays only if the role left files in it.
        let _ = std::fs::remove_dir(self.resource.work_dir(shared));
        let coverage = match report.as_ref().is_ok_and(|report| report.failures.is_empty()) {
            true if session.caveats.is_complete() => Coverage::Complete,
            true => Coverage::Partial,
            false => Coverage::Failed,
        };
        let journal = session.finish(coverage != Coverage::Failed);
        let starts_work =
            journal.objects.iter().any(|(object, usage)| usage.is_created && object.kind.runs_to_an_end());
        if starts_work && self.occasion.trigger == Trigger::Settle {
            session.caveats.note_unrepeatable("was a follow-up itself, and started a Job or a Pod");
        }
        self.resource.inventory.record(&journal, self.occasion.generation, coverage);
        if journal
            .objects
            .iter()
            .any(|(object, usage)| object.name.is_empty() && usage.ties.is_some_and(|it| it.is_held))
        {
            // The server may have named and stored an object whose reply never came.
            shared.scans.ask();
        }
        if log.has_output() || coverage != Coverage::Complete {
            let learning = tokio::time::timeout(SECRETS_TIMEOUT, self.learn_stored_secrets(&session, &journal));
            shared.aborting.run_until_cancelled(learning).await;
        }
        log.flush();
        Ended { report, journal, secrets, caveats: session.caveats.clone(), coverage }
    }

    /// What earlier runs stored is secret in this one too, even if it skips the task that stores it.
    fn learn_cached_secrets(&self, session: &Session) {
        for object in self.resource.inventory.secrets() {
            let cached = self.controller.shared.cluster.peek(&object).and_then(|snapshot| snapshot.value().ok());
            cached.iter().for_each(|secret| session.learn_secrets(&object.kind, secret));
        }
    }

    /// Before a run's output is shown: the Secrets that the cache did not have, as after a restart.
    async fn learn_stored_secrets(&self, session: &Session, journal: &Journal) {
        let shared = &self.controller.shared;
        if self.resource.is_inherited && !shared.scans.has_reached(Stage::CoreListed) {
            self.worker.idle(shared.scans.reached(Stage::CoreListed)).await;
        }
        for object in self.resource.inventory.secrets().into_iter().filter(|it| !journal.objects.contains_key(it)) {
            let found = shared.cluster.observe(&self.resource.owner, &(&object).into()).await;
            found.iter().flatten().for_each(|secret| session.learn_secrets(&object.kind, secret));
        }
    }

    fn options(&self, object: &Value) -> (Options, Detail) {
        let Controller { shared, watch, program, .. } = self.controller;
        let (mut options, annotated) = (shared.config.options.clone(), annotations::verbosity(object));
        options.verbosity = options.verbosity.saturating_add(annotated.unwrap_or(program.verbosity));
        options.strategy = watch.strategy;
        let content = if self.occasion.job == Job::Finalizer { watch.contents().last() } else { Some(&watch.content) };
        // A playbook runs in its own folder.
        let is_role = matches!(content, Some(Content::Role(_)));
        options.work_dir = is_role.then(|| self.resource.work_dir(shared));
        let asks_for_results = annotated.is_some_and(|level| level > 0) && shared.config.task_detail != Detail::Nothing;
        (options, if asks_for_results { Detail::Everything } else { shared.config.task_detail })
    }

    fn variables(&self, object: &Value) -> Map {
        let given = variables::for_run(&self.controller.watch, object, self.occasion.job == Job::Finalizer);
        if !given.withheld.is_empty() {
            tracing::warn!(target: "understudy::reconciler", keys = given.withheld.join(", "), "A spec cannot set `ansible_*` variables");
        }
        let mut variables = self.controller.shared.config.extra_vars.clone();
        variables.update(&given.values);
        variables
    }

    /// Returns only once `task` has ended, so that two runs of a resource never overlap.
    async fn supervise(
        &self,
        mut task: JoinHandle<Option<Report>>,
        cancel: &CancellationToken,
        log: &TaskLog,
        secrets: &Secrets,
    ) -> Result<Report, String> {
        let (ended, cause) = tokio::select! {
            ended = &mut task => (Some(ended), SHUTTING_DOWN.to_owned()),
            cause = self.reason_to_stop() => (None, cause),
            never = self.keep_up_to_date(log) => match never {},
        };
        cancel.cancel();
        let ended = match ended {
            Some(ended) => ended,
            None => task.await,
        };
        let report = ended.map_err(|panic| self.describe_panic(panic, log, secrets))?;
        report.ok_or_else(|| format!("The run was ended {}: {cause}", log.progress()))
    }

    async fn reason_to_stop(&self) -> String {
        let limit = self.controller.watch.timeout;
        let orphaned = async {
            self.resource.gone.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            () = tokio::time::sleep(limit.unwrap_or_default()), if limit.is_some() => {
                format!("it took longer than its timeout of {}", period::show(limit.unwrap_or_default()))
            }
            () = orphaned => "its resource is gone".to_owned(),
            () = self.controller.shared.aborting.cancelled() => SHUTTING_DOWN.to_owned(),
        }
    }

    /// A repeat run shows in `Running` only once it has changed something and lasted, as most do neither.
    async fn keep_up_to_date(&self, log: &TaskLog) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(TICK).await;
            log.flush_due();
            if log.has_changes()
                && let Ok(mut reporter) = self.resource.reporter.try_lock()
                && let Some(Phase::Finished(verdict)) = reporter.phase.clone()
            {
                reporter.phase = Some(Phase::Repeating(verdict));
                self.controller.queue_chores(Key::from(&self.resource.target));
            }
        }
    }

    fn describe_panic(&self, error: JoinError, log: &TaskLog, secrets: &Secrets) -> String {
        self.controller.metrics.panics.inc();
        shorten(format!(
            "The run crashed {}, which is a bug in the operator: {}",
            log.progress(),
            secrets.mask(&error.to_string())
        ))
    }
}

impl Resource {
    /// Where a role's commands run.
    pub fn work_dir(&self, shared: &Shared) -> PathBuf {
        shared.scratch.path().join(self.owner.uid.replace(['/', '.'], "_"))
    }
}

/// Freezes `work` once the lease may be another's. A process that was paused thus starts no further command or
/// request in the moment between waking and ending its runs.
fn while_allowed<F: Future + Unpin>(may_act: MayAct, mut work: F) -> impl Future<Output = F::Output> {
    std::future::poll_fn(move |context| if may_act() { work.poll_unpin(context) } else { Poll::Pending })
}
