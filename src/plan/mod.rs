//! What one run would do to the cluster, found by running the role with nothing written.
//!
//! The run is a real one, with two stand-ins. `stage` takes its writes: it has the server try each as a dry run, and
//! shows the result to later reads. `doubts` keeps it from whatever has other effects, and follows what depends on
//! that. Behind both, the connection refuses all but reads and dry runs, and the process can start no child.

mod diff;
mod doubts;
mod merge;
mod report;
mod stage;

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use futures::StreamExt;

use self::doubts::Doubts;
use self::stage::Stage;
use crate::cluster::marks::UID_LABEL;
use crate::cluster::{self, Cluster, Journal, Kind, ObjectRef, Owner, Policy, Query, Session, StandIn, Verb, Write};
use crate::executor::{self, Event, Observer, Options, Report};
use crate::modules::Services;
use crate::operator::pruning_rules::{self, Judgement};
use crate::operator::variables_for_run;
use crate::operator::watches::{Content, Watch};
use crate::project::Project;
use crate::secrets::Secrets;
use crate::value::Value;

const LISTS_AT_ONCE: usize = 8;

pub struct Plan {
    cluster: Arc<Cluster>,
    stage: Arc<Stage>,
    doubts: Arc<Doubts>,
    pub secrets: Arc<Secrets>,
    runs: Vec<Run>,
}

/// What is left to say of one resource's run, beside what is on the stage.
struct Run {
    resource: ObjectRef,
    report: Report,
    declared: Vec<ObjectRef>,
    /// Each with whether that is certain.
    pruned: Vec<(ObjectRef, bool)>,
}

impl Plan {
    /// From here on, this process can start no child.
    pub fn new(config: kube::Config) -> anyhow::Result<Plan> {
        crate::process::forbid_children();
        let cluster = Cluster::new(config, cluster::Options::default())?;
        cluster.allow_only_dry_runs();
        let (doubts, secrets) = (Arc::<Doubts>::default(), Arc::<Secrets>::default());
        let stage = Arc::new(Stage::new(cluster.clone(), doubts.clone()));
        Ok(Plan { cluster, stage, doubts, secrets, runs: Vec::new() })
    }

    /// Takes `documents` as applied, and runs each that `project` watches.
    pub async fn make(&mut self, project: &Project, documents: Vec<Value>) -> anyhow::Result<()> {
        let mut resources = Vec::new();
        for document in documents {
            let (target, object) = self.apply(document).await?;
            resources.extend(watch_of(project, &object).map(|watch| (watch, target, object)));
        }
        let watched =
            project.watches.entries.iter().map(|Watch { gvk, .. }| format!("{} of {}", gvk.kind, gvk.api_version()));
        ensure!(
            !resources.is_empty(),
            "no watch selects anything in the file; the project watches {}",
            watched.collect::<Vec<_>>().join(", ")
        );
        for (watch, target, object) in resources {
            ensure!(object["metadata"]["deletionTimestamp"].is_null(), "{target} is being deleted");
            let run = self.run(project, watch, target, &object).await?;
            self.runs.push(run);
        }
        Ok(())
    }

    pub fn would_fail(&self) -> bool {
        self.runs.iter().any(|run| !run.report.failures.is_empty())
    }

    /// As `kubectl apply` would.
    async fn apply(&self, mut document: Value) -> anyhow::Result<(ObjectRef, Value)> {
        let fields = [&document["apiVersion"], &document["kind"], &document["metadata"]["name"]];
        let [Some(api_version), Some(kind), Some(_)] = fields.map(Value::as_str) else {
            bail!("each document needs an apiVersion, a kind and a metadata.name");
        };
        let session = self.session(Owner::of(&Value::Null), Policy::default());
        let kind = match session.kind(api_version, kind, true).await {
            Err(error) if error.is_not_found() => {
                bail!("the cluster has no {kind} of {api_version}: apply its CRD, or put that first in the file")
            }
            found => found?,
        };
        if kind.namespaced && !document["metadata"]["namespace"].is_truthy() {
            document.map_at("metadata").set("namespace", &self.cluster.config().default_namespace);
        }
        let target = ObjectRef::of(&kind, &document);
        let write = match session.find(&target).await.with_context(|| format!("cannot read {target}"))? {
            Some(live) => Write::new(&target, Verb::Replace, merge::applied(&live, &document)),
            None => Write::new(&target, Verb::Create, document),
        };
        let written = session.write(write).await.with_context(|| format!("cannot apply {target}"))?;
        written.warnings.iter().for_each(|warning| tracing::warn!("{target}: {}", self.secrets.mask(warning)));
        Ok((target, written.object))
    }

    fn session(&self, owner: Owner, policy: Policy) -> Arc<Session> {
        let policy = Policy { stand_in: Some(self.stage.clone()), ..policy };
        Session::new(self.cluster.clone(), owner, Arc::new(policy), self.secrets.clone())
    }

    async fn run(&self, project: &Project, watch: &Watch, resource: ObjectRef, object: &Value) -> anyhow::Result<Run> {
        self.secrets.add_resource(object);
        let (owner, policy) =
            (Owner::of(object), Policy { inject_owner: true, prune: watch.prune, ..Policy::default() });
        let session = self.session(owner.clone(), policy);
        let services = Services { cluster: session.clone(), secrets: self.secrets.clone(), ..Services::standalone() };
        // A role runs in an empty folder of its own.
        let scratch = matches!(watch.content, Content::Role(_)).then(tempfile::tempdir).transpose()?;
        let options = Options {
            serial: true,
            strategy: watch.strategy,
            work_dir: scratch.as_ref().map(|folder| folder.path().to_owned()),
            foresight: Some(self.doubts.clone()),
            ..Options::default()
        };
        let playbook = project.playbook(watch, &watch.content)?;
        self.doubts.begin_run();
        let variables = variables_for_run(watch, object, false).values;
        let report = executor::run(&playbook, variables, &options, &services, &Unobserved).await;

        let journal = session.finish(false);
        let is_whole = report.failures.is_empty() && session.caveats.is_complete();
        let pruned = match watch.prune && is_whole && self.stage.exists_already(&resource) {
            true => self.pruned(&owner, &journal).await.context("cannot tell what would be pruned")?,
            false => Vec::new(),
        };
        Ok(Run { resource, report, declared: journal.declared().cloned().collect(), pruned })
    }

    /// What the operator would delete after a run with this `journal`.
    async fn pruned(&self, owner: &Owner, journal: &Journal) -> Result<Vec<(ObjectRef, bool)>, cluster::Error> {
        let kinds =
            self.cluster.preferred_kinds().await?.into_iter().filter(|kind| kind.is_stored() && !kind.is_event());
        let lists: Vec<_> = kinds.map(|kind| self.prunable(kind, owner, journal)).collect();
        let found: Vec<_> = futures::stream::iter(lists).buffered(LISTS_AT_ONCE).collect().await;
        let (readable, forbidden): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|found| !found.as_ref().is_err_and(cluster::Error::is_forbidden));
        if !forbidden.is_empty() {
            tracing::warn!("{} kinds may not be listed, so what would be pruned of them is not shown", forbidden.len());
        }
        let objects = readable.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
        Ok(objects.map(|object| (object.clone(), !self.doubts.may_be_wanted(&object))).collect())
    }

    async fn prunable(
        &self,
        kind: Arc<Kind>,
        owner: &Owner,
        journal: &Journal,
    ) -> Result<Vec<ObjectRef>, cluster::Error> {
        let query = |namespace: &str| Query::selecting(&kind, namespace, &format!("{UID_LABEL}={}", owner.uid), "");
        let found = match self.stage.find(&query("")).await {
            Err(error) if error.is_forbidden() => self.stage.find(&query(&owner.namespace)).await?,
            found => found?,
        };
        let mut prunable = Vec::new();
        for (target, object) in found.iter().map(|object| (ObjectRef::of(&kind, object), object)).collect::<Vec<_>>() {
            if pruning_rules::after_run(&target, object, owner, journal) == Judgement::Delete
                && !pruning_rules::is_declared_elsewhere(&self.cluster, object).await?
            {
                prunable.push(target);
            }
        }
        Ok(prunable)
    }
}

fn watch_of<'a>(project: &'a Project, object: &Value) -> Option<&'a Watch> {
    project.watches.entries.iter().find(|Watch { gvk, selector, .. }| {
        object["apiVersion"] == gvk.api_version().as_str()
            && object["kind"] == gvk.kind.as_str()
            && selector.matches(&object["metadata"]["labels"])
    })
}

struct Unobserved;

impl Observer for Unobserved {
    fn event(&self, _: Event<'_>) {}
}
