//! Keeps a resource's status in step with its runs and with the health of what they applied.

use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;

use super::conditions::{self, Dialect, Phase, Standing};
use super::controller::Controller;
use super::events::Announced;
use super::inventory::Stage;
use super::resource::{Key, Resource, generation};
use super::verdict::{Verdict, shorten};
use crate::cluster::health::{Health, Trouble};
use crate::cluster::{Error, Journal};
use crate::value::{Text, Value};

/// The fields of `status` that we write.
const OURS: [&str; 2] = ["conditions", "observedGeneration"];
/// How soon a status that waits for the scan is looked at again.
const SCAN_POLL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Reporter {
    /// `None` until this process runs the resource, and once it has let go of it.
    pub phase: Option<Phase>,
    roles_own: Vec<Text>,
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
    /// Whether the status shows that `object`'s generation has begun to run. Where it has no field to say so in, a
    /// restart alone is no reason to doubt it.
    pub fn has_started(&self, object: &Value, is_start_up: bool) -> bool {
        let status = self.as_sent(&object["status"]);
        match (conditions::started_generation(&status), &self.phase) {
            (Some(0), None) if is_start_up => true,
            (Some(0), Some(phase)) => phase.generation() == generation(object),
            (started, _) => started == Some(generation(object)),
        }
    }

    pub fn record(&mut self, verdict: Verdict, journal: &Journal) {
        self.phase = Some(Phase::Finished(verdict));
        self.roles_own =
            conditions::claimed_by_role(&self.roles_own, &Vec::from_iter(journal.conditions.iter().cloned()));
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
        *resource.review_at.lock() = None;
        let health = match phase.verdict() {
            Some(_) if is_managed => health(controller, resource, phase.generation()).await?,
            _ => Ok(()),
        };
        if is_managed
            && phase.verdict().is_some_and(|it| it.outcome.error().is_none())
            && is_premature(controller, resource, &phase, &health)
        {
            *resource.review_at.lock() = Timestamp::now().checked_add(SCAN_POLL).ok();
            return Ok(());
        }
        let written = is_managed && self.write_in_any_dialect(controller, resource, &phase, &health).await?;
        let headline = self.standing(&phase, &health, controller).headline();
        if phase.verdict().is_some() && (written || (!is_managed && headline.is_alarming())) {
            controller.shared.events.announce(&resource.owner, &headline, &mut self.announced);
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
            let dialect = if conditions::has_another_controller(object) { Dialect::Upstream } else { standing.dialect };
            sent = Standing { dialect, ..standing }.revise(&self.as_sent(&object["status"])).filter(|_| !is_overtaken);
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
}

/// Whether `health` differs from the last process's word only perhaps for want of an object that the scan will find.
fn is_premature(controller: &Controller, resource: &Resource, phase: &Phase, health: &Health) -> bool {
    let is_said_already = |trouble: &Trouble| {
        let object = resource.current(&controller.shared.cluster).ok().flatten().unwrap_or_default();
        crate::cluster::health::condition(&object, "Ready")["message"] == trouble.message.as_str()
    };
    resource.troubled_at_start == Some(phase.generation())
        && !controller.shared.scans.has_reached(Stage::Finished)
        && !health.as_ref().is_err_and(is_said_already)
}

/// Of the resource's inventory, masked.
async fn health(controller: &Controller, resource: &Resource, generation: i64) -> Result<Health, Error> {
    let is_present = |declared_at: Option<i64>| declared_at.or(resource.troubled_at_start) == Some(generation);
    let Err(trouble) = resource.inventory.health(&controller.shared.cluster, is_present).await? else {
        return Ok(Ok(()));
    };
    *resource.review_at.lock() = trouble.fails_at;
    Ok(Err(Trouble { message: shorten(resource.mask(&trouble.message)), ..trouble }))
}

fn log_conditions(status: &Value) {
    let brief =
        |condition: &Value| ["type", "status", "reason", "message"].map(|field| (field, condition[field].clone()));
    let ours = status["conditions"].items().filter(|condition| conditions::is_ours(condition));
    let conditions: Value = ours.map(|condition| crate::value::Map::from_iter(brief(condition))).collect();
    tracing::info!(target: "understudy::status", { conditions.json = conditions.to_compact_json() }, "Conditions changed");
}
