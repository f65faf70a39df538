//! Running one case: with an operator of its own, through its steps, a second run and deletion.
//!
//! The second run is that of a restarted operator, which remembers nothing, so every write is really sent.

mod waiting;

use std::time::{Duration, Instant};

use futures::StreamExt;
use tokio_util::task::AbortOnDropHandle;

use super::case::{Action, Case, Step, Written};
use super::expectation::{Expectation, decoded, select};
use super::report::{Finding, Verdict};
use super::runs::Runs;
use crate::cli::workbench::{Launch, Manifest, Objects, Operator, Site, View};
use crate::cluster::{Error, ObjectRef, optional};
use crate::diagnostic::Place;
use crate::plane::simulate_node;
use crate::secrets::Secrets;
use crate::value::{Value, map};
use crate::wording::counted;
use waiting::Goal;

/// How long the operator gets to take up a write that may or may not call for a run.
const REACTION: Duration = Duration::from_millis(200);
/// The user's own setting would hide the cases' namespaces.
const NOT_INHERITED: [&str; 1] = ["WATCH_NAMESPACE"];

/// What all cases share.
pub struct Bench<'a> {
    pub site: &'a Site,
    pub launch: &'a Launch,
    pub definitions: &'a [Manifest],
    pub timeout: Option<Duration>,
}

/// Why a case failed.
struct Failure(Vec<Finding>);

impl From<Finding> for Failure {
    fn from(finding: Finding) -> Failure {
        Failure(vec![finding])
    }
}

/// Blames an error on a place in the case.
fn at<E: std::fmt::Display>(place: &Place) -> impl FnOnce(E) -> Failure {
    move |error| Finding::at(place, error).into()
}

struct Trial<'a> {
    bench: &'a Bench<'a>,
    case: &'a Case,
    objects: Objects,
    operator: Option<Operator>,
    runs: Runs,
    view: View,
    story: String,
    stages: Vec<String>,
    /// What the case has applied, to be removed after it.
    applied: Vec<ObjectRef>,
}

impl Bench<'_> {
    /// The error is the control plane's, not the case's.
    pub async fn run(&self, case: &Case) -> anyhow::Result<Verdict> {
        let began = Instant::now();
        let _node =
            self.site.plane().filter(|_| case.simulate).map(|plane| {
                AbortOnDropHandle::new(tokio::spawn(simulate_node(&plane.client()).for_each(|_| async {})))
            });
        let mut trial = Trial {
            bench: self,
            case,
            objects: Objects { namespace: case.namespace.clone(), ..self.site.objects.clone() },
            operator: None,
            runs: Runs::new(String::new(), String::new()),
            view: View::new(&self.launch.watches_file),
            story: String::new(),
            stages: Vec::new(),
            applied: Vec::new(),
        };
        let mut findings = trial.perform().await.err().map_or_else(Vec::new, |failure| failure.0);
        trial.stop_operator().await;
        if !findings.is_empty() {
            trial.stages.drain(..trial.stages.len().saturating_sub(1));
            trial.mask(&mut findings).await?;
        }
        trial.clean_up().await?;
        let Trial { stages, story, .. } = trial;
        Ok(Verdict {
            name: case.name.clone(),
            place: case.place.clone(),
            took: began.elapsed(),
            stages,
            findings,
            story,
        })
    }
}

impl<'a> Trial<'a> {
    async fn perform(&mut self) -> Result<(), Failure> {
        let case = self.case;
        self.stages.push("creation".into());
        let resource = self.set_up().await?;
        let created = self.apply(&case.resource).await;
        if !is_accepted(created, &case.expect, &case.resource.place)? {
            return Ok(());
        }
        self.wait(Goal::Settled { resource: &resource, after: Some(0), expect: &case.expect }).await?;
        for (index, step) in case.steps.iter().enumerate() {
            self.stages
                .push(step.name.as_ref().map_or_else(|| format!("step {}", index + 1), |name| format!("\"{name}\"")));
            self.step(step, &resource).await?;
        }
        if !case.steps.is_empty() {
            self.stages.truncate(1);
            self.stages.push(counted(case.steps.len(), "step", "steps"));
        }
        self.second_run(&resource, case.steps.last().map_or(&case.expect, |step| &step.expect)).await?;
        self.deletion(&resource).await
    }

    /// Applies what is given, and starts the operator.
    async fn set_up(&mut self) -> Result<ObjectRef, Failure> {
        let Case { resource, given, namespace, place, .. } = self.case;
        let help = "its CRD must be in config/crd/bases/, deploy/crds/ or samples/, or in the case's `given`";
        let located = self.objects.locate(&resource.value).await;
        let target = located.map_err(|error| Finding::at(&resource.place, error).with_help(help))?;
        self.objects.ensure_namespace(namespace).await.map_err(at(place))?;
        for object in given {
            self.apply(object).await.map_err(at(&object.place))?;
        }
        self.runs = Runs::new(target.to_string(), target.kind.name.to_string());
        self.start_operator()?;
        self.wait(Goal::Watching).await?;
        if self.runs.has_admission {
            // The API server takes a moment to load a new webhook, and gives no sign when it has.
            tokio::time::sleep(REACTION).await;
        }
        Ok(target)
    }

    fn start_operator(&mut self) -> Result<(), Failure> {
        let operator = Operator::start(self.bench.site, self.bench.launch, &NOT_INHERITED);
        self.operator = Some(operator.map_err(at(&self.case.place))?);
        self.runs.restart();
        Ok(())
    }

    async fn stop_operator(&mut self) {
        if let Some(mut operator) = self.operator.take() {
            operator.stop().await;
        }
    }

    async fn apply(&mut self, object: &Written) -> Result<(), Error> {
        let target = self.objects.apply(&object.value).await?;
        self.applied.push(target.clone());
        self.objects.patch_status(&target, &object.value["status"]).await
    }

    async fn step(&mut self, step: &'a Step, resource: &ObjectRef) -> Result<(), Failure> {
        if let Action::Patch { target, .. } | Action::Delete(target) = &step.action {
            self.wait(Goal::Exists(target)).await?;
        }
        let before = self.generation(resource).await?;
        self.listen()?;
        let begun = self.runs.begun;
        let done = self.act(&step.action).await;
        is_accepted(done, &step.expect, &step.place)?;
        let now = self.generation(resource).await?;
        let must_run = now != before && !now.is_null();
        if !must_run {
            tokio::time::sleep(REACTION).await;
        }
        self.wait(Goal::Settled { resource, after: must_run.then_some(begun), expect: &step.expect }).await
    }

    async fn act(&mut self, action: &Action) -> Result<(), Error> {
        match action {
            Action::Apply(objects) => {
                for object in objects {
                    self.apply(object).await?;
                }
            }
            Action::Patch { target, patch } => {
                for object in select(&target.value, &self.objects).await? {
                    self.objects.patch(&object, patch).await?;
                }
            }
            Action::Delete(target) => {
                for object in select(&target.value, &self.objects).await? {
                    self.objects.delete(&object).await?;
                }
            }
        }
        Ok(())
    }

    /// Null if it is gone.
    async fn read(&self, object: &ObjectRef) -> Result<Value, Failure> {
        Ok(self.objects.get(object).await.map_err(at(&self.case.place))?.unwrap_or_default())
    }

    /// Null if it is gone or going.
    async fn generation(&self, resource: &ObjectRef) -> Result<Value, Failure> {
        let metadata = self.read(resource).await?["metadata"].clone();
        let is_there = metadata.is_truthy() && metadata["deletionTimestamp"].is_null();
        Ok(Some(metadata["generation"].as_i64().unwrap_or_default()).filter(|_| is_there).into())
    }

    async fn second_run(&mut self, resource: &ObjectRef, expect: &Expectation) -> Result<(), Failure> {
        if self.generation(resource).await?.is_null() {
            return Ok(());
        }
        self.stages.push("second run".into());
        self.stop_operator().await;
        self.start_operator()?;
        self.wait(Goal::Unchanged).await?;
        self.wait(Goal::Settled { resource, after: None, expect }).await
    }

    async fn deletion(&mut self, resource: &ObjectRef) -> Result<(), Failure> {
        let case = self.case;
        self.stages.push("deletion".into());
        let uid = self.read(resource).await?["metadata"]["uid"].clone();
        let dependents = self.dependents(resource, &uid).await.map_err(at(&case.place))?;
        self.objects.delete(resource).await.map_err(at(&case.place))?;
        self.wait(Goal::Gone(std::slice::from_ref(resource))).await?;
        self.wait(Goal::Gone(&dependents)).await?;
        self.wait(Goal::Objects(&case.after_deletion)).await
    }

    /// The objects that have no other owner than `uid`, and that a garbage collector will therefore remove.
    async fn dependents(&self, resource: &ObjectRef, uid: &Value) -> Result<Vec<ObjectRef>, Error> {
        let mut dependents = Vec::new();
        if !self.bench.site.plane().is_some_and(|plane| plane.has_controllers()) {
            return Ok(dependents);
        }
        for kind in self.objects.cluster.preferred_kinds().await? {
            if !kind.is_stored() || kind.is_event() || (resource.kind.namespaced && !kind.namespaced) {
                continue;
            }
            for object in self.objects.list(&kind, &resource.namespace).await? {
                let owners = &object["metadata"]["ownerReferences"];
                if owners.is_truthy() && owners.items().all(|owner| owner["uid"] == *uid) {
                    dependents.push(ObjectRef::of(&kind, &object));
                }
            }
        }
        Ok(dependents)
    }

    /// A role may have copied a Secret's value into any object, or into the status.
    async fn mask(&self, findings: &mut [Finding]) -> Result<(), Error> {
        let secrets = Secrets::default();
        for secret in self.objects.list(&self.objects.kind("v1", "Secret").await?, "").await? {
            decoded(&secret["data"]).values().filter_map(Value::as_str).for_each(|value| secrets.add(value.as_bytes()));
        }
        for Finding { diagnostic, detail, .. } in findings {
            for text in [detail, &mut diagnostic.message].into_iter().chain(&mut diagnostic.notes) {
                *text = secrets.mask(text).into_owned();
            }
        }
        Ok(())
    }

    /// Leaves nothing that the next case's operator would run, even if this one's finalizers never finish.
    async fn clean_up(&mut self) -> Result<(), Error> {
        let mut leftovers = std::mem::take(&mut self.applied);
        for definition in self.bench.definitions {
            let spec = &definition.object["spec"];
            let Some(version) = spec["versions"].items().find(|version| version["served"].is_truthy()) else {
                continue;
            };
            let api_version = format!("{}/{}", spec["group"], version["name"]);
            let kind = self.objects.kind(&api_version, &spec["names"]["kind"].to_string()).await?;
            leftovers.extend(self.objects.list(&kind, "").await?.iter().map(|object| ObjectRef::of(&kind, object)));
        }
        let release = Value::from(map! { "metadata" => map! { "finalizers" => Value::Null } });
        // A namespace takes seconds to go, and the next case may give it again.
        leftovers.retain(|object| !object.kind.is("", "Namespace"));
        for object in leftovers {
            optional(self.objects.patch(&object, &release).await)?;
            self.objects.delete(&object).await?;
        }
        Ok(())
    }
}

/// Whether a write went through. It is a failure unless that is what was expected.
fn is_accepted(outcome: Result<(), Error>, expect: &Expectation, place: &Place) -> Result<bool, Failure> {
    match (outcome, &expect.refused) {
        (Ok(()), None) => Ok(true),
        (Ok(()), Some(wanted)) => Err(Finding::at(&wanted.place, "it was not refused").into()),
        (Err(error), None) => Err(Finding::at(place, format!("it was refused: {error}")).into()),
        (Err(error), Some(wanted)) if error.to_string().contains(&wanted.value.to_string()) => Ok(false),
        (Err(error), Some(wanted)) => {
            Err(Finding::at(&wanted.place, format!("it was refused for another reason: {error}")).into())
        }
    }
}
