//! `GET /explain?kind=&name=&namespace=`: the last runs of one resource, and what keeps it from `Ready`.

mod archive;
pub mod document;

use std::sync::Arc;

pub use archive::Archive;
use axum::extract::{Query, State};
use axum::routing::get;
use axum::{Json, Router};
use document::{Explanation, Readiness};
use http::StatusCode;
use serde::Deserialize;

use super::conditions::is_ours;
use super::controller::Controller;
use super::resource::{Key, cached, generation};
use crate::cluster::Kind;
use crate::value::Value;

pub const PATH: &str = "/explain";
/// The answer of a replica that does not reconcile the resource. Another may.
pub const ASK_ANOTHER: StatusCode = StatusCode::MISDIRECTED_REQUEST;

type Refusal = (StatusCode, String);

#[derive(Deserialize)]
struct Question {
    kind: String,
    name: String,
    /// It may be left out if only one resource has the name.
    namespace: Option<String>,
}

pub(super) fn routes(controllers: &[Arc<Controller>]) -> Router {
    Router::new().route(PATH, get(answer)).with_state(controllers.into())
}

/// Whether `given` names `kind` as `kubectl` would take it: `App`, `apps`, a short name, `app.example.com`.
pub fn is_called(kind: &Kind, given: &str) -> bool {
    let given = given.to_lowercase();
    let (name, qualifier) = given.split_once('.').unwrap_or((&given, kind.group()));
    let version = kind.api_version.rsplit('/').next().unwrap_or_default();
    let mut names =
        [&*kind.name, &kind.plural, &kind.singular].into_iter().chain(kind.short_names.iter().map(|it| &**it));
    names.any(|known| known.eq_ignore_ascii_case(name))
        && (qualifier == kind.group() || qualifier.split_once('.') == Some((version, kind.group())))
}

async fn answer(
    State(controllers): State<Arc<[Arc<Controller>]>>,
    Query(question): Query<Question>,
) -> Result<Json<Explanation>, Refusal> {
    if controllers.first().is_some_and(|controller| !(controller.shared.may_act)()) {
        return Err((ASK_ANOTHER, "this replica holds no lease, so it runs nothing: ask one that does".to_owned()));
    }
    let mut refusal = None;
    for controller in controllers.iter() {
        let Some(kind) = controller.kind().filter(|kind| is_called(kind, &question.kind)) else { continue };
        match controller.find(&kind, &question).and_then(|key| controller.explain(&key)) {
            Ok(explanation) => return Ok(Json(explanation)),
            Err(cause) => refusal = refusal.or(Some(cause)),
        }
    }
    Err(refusal.unwrap_or_else(|| {
        let name = |it: &Arc<Controller>| match it.kind() {
            Some(_) => it.watch.gvk.kind.clone(),
            None => format!("{} (its watch has not started)", it.watch.gvk.kind),
        };
        let watched = controllers.iter().map(name).collect::<Vec<_>>().join(", ");
        (StatusCode::NOT_FOUND, format!("`{}` is none of the operator's kinds: {watched}", question.kind))
    }))
}

impl Controller {
    fn find(&self, kind: &Kind, Question { name, namespace, .. }: &Question) -> Result<Key, Refusal> {
        let namespace = if kind.namespaced { namespace.as_deref() } else { Some("") };
        if let Some(namespace) = namespace {
            return Ok(Key { namespace: namespace.into(), name: name.as_str().into() });
        }
        let is_named = |key: &&Key| key.name.as_str() == name;
        let mut found: Vec<Key> = match self.shared.shards.is_sharded() {
            true => self.existing.lock().iter().filter(is_named).cloned().collect(),
            false => self.resources.lock().keys().filter(is_named).cloned().collect(),
        };
        if found.len() > 1 {
            let count = found.len();
            return Err((StatusCode::CONFLICT, format!("{count} namespaces have a {} `{name}`: name one", kind.name)));
        }
        found.pop().ok_or_else(|| (StatusCode::NOT_FOUND, format!("the operator has run no {} `{name}`", kind.name)))
    }

    fn explain(&self, key: &Key) -> Result<Explanation, Refusal> {
        let (shared, gvk) = (&self.shared, &self.watch.gvk);
        let object = self.target(key).and_then(|target| cached(&shared.cluster, &target).ok()?);
        let object = object.ok_or_else(|| {
            let place = if key.namespace.is_empty() { String::new() } else { format!(" in {}", key.namespace) };
            (StatusCode::NOT_FOUND, format!("the operator sees no {} `{}`{place}", gvk.kind, key.name))
        })?;
        if let Some(shard) = shared.shards.index_of(key).filter(|_| !shared.shards.holds(key)) {
            return Err((ASK_ANOTHER, format!("it is in shard {shard}, which this replica does not hold")));
        }
        let uid = object["metadata"]["uid"].as_str().unwrap_or_default();
        let mut runs = shared.archive.as_ref().map(|archive| archive.lock().describe(uid)).unwrap_or_default();
        let readiness = match self.watch.selects(&object) {
            true => readiness(&object, runs.last()),
            false => standing(None, "NotSelected", "Its labels do not match the watch's selector, so it does not run"),
        };
        let under_way = self.trails.lock().get(key).cloned();
        runs.extend(under_way.as_deref().map(archive::describe_under_way));
        Ok(Explanation {
            api_version: gvk.api_version(),
            kind: gvk.kind.clone(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            generation: generation(&object),
            readiness,
            runs,
            kept: self.resource(key).map(|resource| resource.describe_kept()).unwrap_or_default(),
        })
    }
}

fn standing(ready: Option<bool>, reason: &str, message: &str) -> Readiness {
    Readiness { ready, reason: reason.to_owned(), message: message.to_owned() }
}

fn readiness(object: &Value, last_run: Option<&document::Run>) -> Readiness {
    let Some(condition) = object["status"]["conditions"].items().find(|condition| condition["type"] == "Ready") else {
        return match last_run.map(|run| &run.error) {
            None => standing(Some(false), "NotRunYet", "No run has ended yet"),
            Some(Some(error)) => standing(Some(false), "RunFailed", error),
            Some(None) => {
                standing(None, "NoCondition", "The last run succeeded, but the status has no Ready condition")
            }
        };
    };
    if condition["observedGeneration"].as_i64().is_some_and(|observed| observed < generation(object)) {
        return standing(Some(false), "NotRunYet", "Its latest edit has not run yet");
    }
    let (ready, text) =
        (Some(condition["status"] == "True"), |field: &str| condition[field].as_str().unwrap_or_default());
    match is_ours(condition) {
        true => Readiness { ready, reason: text("reason").to_owned(), message: text("message").to_owned() },
        // Nobody has masked its text.
        false => standing(ready, "SetByRole", "The role sets the Ready condition itself: see the resource's status"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_answers_to_the_names_that_kubectl_takes() {
        let (api_version, name, plural) = ("shop.example.com/v1".into(), "App".into(), "apps".to_owned());
        let kind = Kind { api_version, name, plural, short_names: vec!["ap".to_owned()], ..Kind::default() };
        for given in ["App", "app", "APPS", "ap", "apps.shop.example.com", "App.v1.shop.example.com"] {
            assert!(is_called(&kind, given), "{given}");
        }
        for given in ["a", "apps.example.com", "apps.v2.shop.example.com"] {
            assert!(!is_called(&kind, given), "{given}");
        }
    }
}
