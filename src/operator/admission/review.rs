//! Answers an `AdmissionReview` by running the watch's `validate` role on the object.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Json, Router};
use futures::FutureExt;
use prometheus::IntCounterVec;
use serde_json::json;
use tokio::sync::Semaphore;

use super::configuration::{PATH, TIMEOUT};
use super::first_write;
use crate::cluster::{self, Cluster, Session};
use crate::executor::{self, Options, Report};
use crate::isolation;
use crate::modules::Services;
use crate::operator::controller::Controller;
use crate::operator::resource::is_deleting;
use crate::operator::task_log::{Detail, TaskLog, milliseconds};
use crate::operator::verdict::{Outcome, shorten};
use crate::operator::watches::{Gvk, Watch};
use crate::operator::{Shared, period, variables};
use crate::playbook::Playbook;
use crate::secrets::Secrets;
use crate::value::{Map, Value, map};

/// An object and its old version, each as large as the API server takes one, and their envelope.
const LARGEST_REVIEW: usize = 7 << 20;
const REVIEWS_AT_ONCE: usize = 32;
/// Taken off the API server's timeout, so that the user reads our explanation and not its.
const MARGIN: Duration = Duration::from_secs(2);

pub struct Reviewer {
    shared: Arc<Shared>,
    /// A connection that refuses every write, and caches nothing.
    cluster: Arc<Cluster>,
    roles: Vec<(Arc<Controller>, Arc<Playbook>)>,
    places: Semaphore,
    reviews: IntCounterVec,
}

struct Refusal {
    /// For the user.
    message: String,
    /// For the log, with task and place.
    detail: String,
}

impl Reviewer {
    /// A role that does not load, or is not read-only, is an error: it would refuse every resource.
    pub(super) fn routes(shared: &Arc<Shared>, validated: &[Arc<Controller>]) -> anyhow::Result<Router> {
        let mut roles = Vec::new();
        for controller in validated {
            let Some(role) = &controller.watch.validate else { continue };
            let mut vars = shared.config.extra_vars.clone();
            vars.update(&controller.watch.vars);
            let playbook = role.load_with(&role.loader(&shared.config.settings, vars)?, shared.scratch.path())?;
            first_write(&playbook)?;
            roles.push((controller.clone(), playbook));
        }
        let options = cluster::Options { fence: Some(Arc::new(|| false)), ..cluster::Options::default() };
        let help = "Objects that a validate role has judged";
        let reviewer = Reviewer {
            shared: shared.clone(),
            cluster: Cluster::new(shared.cluster.config().clone(), options)?,
            roles,
            places: Semaphore::new(REVIEWS_AT_ONCE),
            reviews: shared.metrics.counters("understudy_admission_reviews_total", help, &[], &["GVK", "result"]),
        };
        let routes = Router::new().route(PATH, post(answer)).layer(DefaultBodyLimit::max(LARGEST_REVIEW));
        Ok(routes.with_state(Arc::new(reviewer)))
    }

    async fn review(&self, request: &Value) -> Result<(), Refusal> {
        let is_about = |Gvk { group, version, kind }: &Gvk| {
            [("group", group), ("version", version), ("kind", kind)]
                .iter()
                .all(|(field, it)| request["kind"][*field] == it.as_str())
        };
        // During a rollout, we may be asked about a kind that only the other replicas validate.
        let role = self.roles.iter().find(|(it, _)| is_about(&it.watch.gvk) && needs_review(&it.watch, request));
        let Some((controller, playbook)) = role else { return Ok(()) };
        let (watch, began) = (&controller.watch, Instant::now());
        let verdict = self.run(watch, playbook, request).await;
        let result = if verdict.is_ok() { "allowed" } else { "refused" };
        self.reviews.with_label_values(&[watch.gvk.to_string().as_str(), result]).inc();
        tracing::info!(
            target: "understudy::admission",
            kind = watch.gvk.kind,
            namespace = request["namespace"].as_str(),
            name = request["name"].as_str(),
            operation = request["operation"].as_str(),
            allowed = verdict.is_ok(),
            duration_ms = milliseconds(began.elapsed()),
            message = verdict.as_ref().err().map(|refusal| refusal.detail.as_str()),
            "Admission reviewed"
        );
        verdict
    }

    async fn run(&self, watch: &Watch, playbook: &Arc<Playbook>, request: &Value) -> Result<(), Refusal> {
        let secrets = Arc::new(Secrets::of_resource(&request["object"]));
        secrets.add_resource(&request["oldObject"]);
        let cluster = Session::unowned(self.cluster.clone(), secrets.clone());
        let services = Services { cluster, secrets: secrets.clone(), worker: Arc::default(), metrics: None };
        // Tags and check mode, given for the watch's role, must not leave out a check.
        let options = Options { read_only: true, strategy: watch.strategy, ..Options::default() };
        let (playbook, variables) = (playbook.clone(), self.variables(watch, request));
        let log = Arc::new(TaskLog::new(Detail::Nothing, secrets.clone(), None));
        let observer = log.clone();
        let work = async move { executor::run(&playbook, variables, &options, &services, &*observer).await };
        let in_its_turn = async {
            let _place = self.places.acquire().await;
            AssertUnwindSafe(isolation::run(work, Default::default())).catch_unwind().await.ok().flatten()
        };
        let message = match tokio::time::timeout(TIMEOUT - MARGIN, in_its_turn).await {
            Ok(Some(report)) => return judge(&report, &secrets),
            Ok(None) => format!("Validation crashed {}, which is a bug in the operator", log.progress()),
            Err(_) => {
                format!("Validation took over {}, and was ended {}", period::show(TIMEOUT - MARGIN), log.progress())
            }
        };
        Err(Refusal { detail: message.clone(), message })
    }

    fn variables(&self, watch: &Watch, request: &Value) -> Map {
        let mut variables = self.shared.config.extra_vars.clone();
        variables.update(&variables::for_run(watch, &request["object"], false).values);
        let admission = map! {
            "operation" => &request["operation"],
            "old_object" => &request["oldObject"],
            "user" => &request["userInfo"],
            "dry_run" => request["dryRun"].is_truthy(),
        };
        variables.insert("ansible_operator_admission", admission);
        variables
    }
}

async fn answer(State(reviewer): State<Arc<Reviewer>>, Json(review): Json<Value>) -> Json<serde_json::Value> {
    let request = &review["request"];
    let verdict = reviewer.review(request).await;
    let mut response = json!({"uid": request["uid"].as_str(), "allowed": verdict.is_ok()});
    if let Err(Refusal { message, .. }) = verdict {
        response["status"] = invalid(request, &message);
    }
    Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

/// As the API server's own validation answers. Without the details, `kubectl` buries the message under its patch.
fn invalid(request: &Value, message: &str) -> serde_json::Value {
    let field = if request["object"]["spec"].is_null() { "object" } else { "spec" };
    let cause = json!({"reason": "FieldValueInvalid", "field": field, "message": message});
    let details =
        json!({"kind": request["kind"]["kind"].as_str(), "name": request["name"].as_str(), "causes": [cause]});
    json!({"code": 422, "reason": "Invalid", "message": message, "details": details})
}

fn judge(report: &Report, secrets: &Secrets) -> Result<(), Refusal> {
    let outcome = Outcome::of_failure(report, secrets);
    let Some(detail) = outcome.as_ref().and_then(Outcome::error) else { return Ok(()) };
    let messages: Vec<_> = report.failures.iter().map(|failure| secrets.mask(&failure.error.message)).collect();
    Err(Refusal { message: shorten(messages.join("; ")), detail: detail.to_owned() })
}

/// Only what is new to the watch's role is judged. So a resource that was bad before there was a rule against it can
/// still be labelled, get its status, lose its finalizers and go. `configuration` tells the API server the same.
fn needs_review(watch: &Watch, request: &Value) -> bool {
    let (object, old) = (&request["object"], &request["oldObject"]);
    let is_new = old.is_null() || !watch.selects(old) || content(object) != content(old);
    is_new && !object.is_null() && watch.selects(object) && (old.is_null() || !is_deleting(old))
}

fn content(object: &Value) -> Map {
    let mut content = object.as_map().cloned().unwrap_or_default();
    content.remove("metadata");
    content.remove("status");
    content
}
