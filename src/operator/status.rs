//! Keeps a resource's status in step with its runs and with the health of what they applied.

use std::sync::Arc;

use http::StatusCode;
use jiff::Timestamp;

use super::conditions::{self, Dialect, Phase, Standing};
use super::controller::Controller;
use super::events::Announced;
use super::resource::{Key, Resource, generation};
use super::verdict::{Verdict, shorten};
use crate::cluster::health::{self, Health, Trouble};
use crate::cluster::{Cluster, Error, Journal, ObjectRef, Owner, Query};
use crate::secrets::Secrets;
use crate::value::{Text, Value};

/// The fields of `status` that we write.
const OURS: [&str; 2] = ["conditions", "observedGeneration"];

#[derive(Default)]
pub struct Reporter {
    /// `None` until this process runs the resource, and once it has let go of it.
    pub phase: Option<Phase>,
    /// What the last run applied, as far as it has a health.
    applied: Vec<ObjectRef>,
    roles_own: Vec<Text>,
    secrets: Option<Arc<Secrets>>,
    dialect: Dialect,
    /// The generation at which the API server took no status in any dialect.
    refused_at: Option<i64>,
    /// Kept only if the CRD's schema dropped part of our last write.
    pruned: Option<Box<Pruned>>,
    announced: Announced,
}

struct Pruned {
    sent: Value,
    stored: Value,
}

impl Reporter {
    /// Whether the status shows that `object`'s generation has begun to run.
    pub fn has_started(&self, object: &Value) -> bool {
        let started = match self.dialect {
            // It has no field to say so in.
            Dialect::Upstream => self.phase.as_ref().map(Phase::generation),
            _ => conditions::started_generation(&self.as_sent(&object["status"])),
        };
        started == Some(generation(object))
    }

    pub fn record(&mut self, verdict: Verdict, journal: Journal, secrets: Arc<Secrets>, own: &ObjectRef) {
        self.phase = Some(Phase::Finished(verdict));
        self.roles_own = conditions::claimed_by_role(&self.roles_own, &journal.conditions);
        self.applied =
            journal.declared.into_iter().filter(|object| health::applies_to(&object.kind) && object != own).collect();
        self.applied.shrink_to_fit();
        self.secrets = Some(secrets).filter(|_| !self.applied.is_empty());
    }

    /// `status` with what the schema dropped put back, or we would write it again for ever.
    fn as_sent(&self, status: &Value) -> Value {
        let mut status = status.clone();
        for field in OURS {
            if let Some(pruned) =
                self.pruned.as_ref().filter(|it| it.stored[field] == status[field] && !it.sent[field].is_null())
            {
                status.set(field, &pruned.sent[field]);
            }
        }
        status
    }

    fn standing<'a>(&'a self, phase: &'a Phase, health: &'a Health, controller: &Controller) -> Standing<'a> {
        let legacy_running = controller.shared.config.legacy_running_condition;
        Standing {
            phase,
            health,
            roles_own: &self.roles_own,
            legacy_running,
            dialect: self.dialect,
            now: Timestamp::now(),
        }
    }

    /// Writes the status if it is out of date, and tells of a transition in an Event.
    pub async fn publish(&mut self, controller: &Controller, resource: &Resource) -> Result<(), Error> {
        let Some(phase) = self.phase.clone() else { return Ok(()) };
        let is_managed = controller.watch.manage_status && self.refused_at != Some(phase.generation());
        let health = match phase.verdict() {
            Some(_) if is_managed => self.health(&controller.shared.cluster, &resource.owner).await?,
            _ => Ok(()),
        };
        let written = is_managed && self.write_in_any_dialect(controller, resource, &phase, &health).await?;
        let headline = self.standing(&phase, &health, controller).headline();
        if phase.verdict().is_some() && (written || (!is_managed && headline.is_alarming())) {
            controller.shared.events.announce(&resource.owner, &headline, &mut self.announced);
        }
        if let Some(secrets) = &self.secrets {
            secrets.shrink();
        }
        Ok(())
    }

    async fn write_in_any_dialect(
        &mut self,
        controller: &Controller,
        resource: &Resource,
        phase: &Phase,
        health: &Health,
    ) -> Result<bool, Error> {
        loop {
            let error = match self.write(controller, resource, phase, health).await {
                Err(error)
                    if matches!(error.code(), Some(StatusCode::UNPROCESSABLE_ENTITY | StatusCode::NOT_FOUND)) =>
                {
                    error
                }
                other => return other,
            };
            let Some(plainer) = self.dialect.plainer().filter(|_| !error.is_not_found()) else {
                let help = "give the CRD a status subresource that allows conditions, or set manageStatus: false";
                tracing::warn!(target: "understudy::status", %error, help, "The resource takes no status; going on without");
                (self.dialect, self.refused_at) = (Dialect::default(), Some(phase.generation()));
                return Ok(false);
            };
            tracing::debug!(target: "understudy::status", %error, "The schema rejects the status; trying a plainer one");
            self.dialect = plainer;
        }
    }

    /// Returns whether there was anything to write.
    async fn write(
        &mut self,
        controller: &Controller,
        resource: &Resource,
        phase: &Phase,
        health: &Health,
    ) -> Result<bool, Error> {
        let (standing, key) = (self.standing(phase, health, controller), Key::from(&resource.target));
        let (mut sent, mut attempted) = (None, false);
        let revise = |object: &Value| {
            // Word of an older spec would only mislead those who wait for the run that is about to start.
            let is_overtaken = generation(object) != phase.generation() && controller.runs.is_due(&key);
            sent = standing.revise(&self.as_sent(&object["status"])).filter(|_| !is_overtaken);
            let mut object = object.clone();
            object.set("status", sent.clone()?);
            attempted = true;
            Some(object)
        };
        let Some(object) = resource.edit(&controller.shared.cluster, Some("status"), revise).await? else {
            return Ok(false);
        };
        if let Some(sent) = sent {
            log_conditions(&sent);
            let stored = object["status"].clone();
            self.pruned =
                OURS.iter().any(|field| sent[field] != stored[field]).then(|| Box::new(Pruned { sent, stored }));
        }
        Ok(attempted)
    }

    /// The worst trouble among the applied objects, and of equals the first.
    async fn health(&self, cluster: &Cluster, owner: &Owner) -> Result<Health, Error> {
        let mut troubles = Vec::new();
        for object in &self.applied {
            troubles.extend(health_of(cluster, owner, object).await?.err().map(|trouble| (object, trouble)));
        }
        let Some((object, trouble)) = troubles.iter().rev().max_by_key(|(_, trouble)| trouble.severity) else {
            return Ok(Ok(()));
        };
        let others = if troubles.len() > 1 { format!(" (and {} more)", troubles.len() - 1) } else { String::new() };
        let message =
            self.secrets.as_ref().map_or(trouble.message.as_str().into(), |secrets| secrets.mask(&trouble.message));
        Ok(Err(Trouble { severity: trouble.severity, message: shorten(format!("{object}: {message}{others}")) }))
    }
}

async fn health_of(cluster: &Cluster, owner: &Owner, target: &ObjectRef) -> Result<Health, Error> {
    let found = match cluster.observe(owner, &Query::from(target)).await {
        Err(error) if error.is_forbidden() => return Ok(Err(Trouble::progressing("the operator may not read it"))),
        other => crate::cluster::optional(other)?.and_then(|mut found| found.pop()),
    };
    let Some(object) = found else { return Ok(Err(Trouble::progressing("it does not exist"))) };
    let Err(trouble) = health::of(&target.kind, &object) else { return Ok(Ok(())) };
    let Some(selector) = health::pod_selector(&target.kind, &object) else { return Ok(Err(trouble)) };
    let pods = Query::matching(&cluster.kind("v1", "Pod").await?, &target.namespace, &selector);
    // Pods only add a reason, so the right to list them is not required.
    let pods = cluster
        .observe(owner, &pods)
        .await
        .or_else(|error| if error.is_forbidden() { Ok(Vec::new()) } else { Err(error) })?;
    Ok(Err(health::with_pods(trouble, &pods)))
}

fn log_conditions(status: &Value) {
    let brief =
        |condition: &Value| ["type", "status", "reason", "message"].map(|field| (field, condition[field].clone()));
    let ours = status["conditions"].items().filter(|condition| conditions::is_ours(condition));
    let conditions: Value = ours.map(|condition| crate::value::Map::from_iter(brief(condition))).collect();
    tracing::info!(target: "understudy::status", { conditions.json = conditions.to_compact_json() }, "Conditions changed");
}
