//! `k8s_rollback`: returns Deployments and DaemonSets to their previous revision.

use super::failure::{failed, unreadable};
use super::{compare, connection, target};
use crate::cluster::{ObjectRef, Query, Selector, Session, Verb, Write};
use crate::graph::Objects;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param};
use crate::value::{Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s_rollback",
    aliases: &["community.kubernetes.k8s_rollback"],
    summary: "Rolls Deployments or DaemonSets back by one revision.",
    params: &[PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |known| {
        let mut footprint = target::writing_named(known);
        let history = |kind| Objects { name: None, ..target::named_of_kind(known, kind) };
        footprint.reads.extend(["ReplicaSet", "ControllerRevision"].map(history));
        footprint
    },
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    target::KIND.required(),
    target::API_VERSION,
    target::NAME,
    target::NAMESPACE,
    target::LABEL_SELECTORS,
    target::FIELD_SELECTORS,
];

const REVISION: &str = "deployment.kubernetes.io/revision";

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let (args, session) = (&call.args, connection::session(call).await?);
    let kind = session.kind(args.text("api_version"), args.text("kind"), true).await?;
    if !kind.is("apps", "Deployment") && !kind.is("apps", "DaemonSet") {
        return Err(Failure::new(format!("Cannot perform rollback on resource of kind {}", kind.name)));
    }
    let (mut entries, mut changes) = (Vec::new(), Vec::new());
    for live in session.find_all(&target::query(&target::object(&kind, args), args)).await.map_err(unreadable)? {
        let object = ObjectRef::of(&kind, &live);
        let Some((verb, body)) = way_back(&session, &object, &live).await? else {
            let warning = format!("No rollout history found for resource {}/{}", kind.name, object.name);
            entries.push(map! { "changed" => false, "warnings" => vec![warning] });
            continue;
        };
        session.caveats.note_unrepeatable("rolled a workload back");
        let written = session.write(Write::new(&object, verb, &body).dry_run(call.check_mode)).await;
        let after = written.map_err(|error| failed("Failed to patch object", &error))?.object;
        changes.extend(compare::updated(&object, &live, &after));
        entries.push(map! { "changed" => true, "method" => "patch", "body" => body, "resources" => after });
    }
    let result =
        map! { "changed" => entries.iter().any(|entry| entry["changed"].is_truthy()), "rollback_info" => entries };
    Ok(Outcome { result, changes, ..Outcome::default() })
}

/// The patch that restores the previous revision, if there is one.
async fn way_back(session: &Session, object: &ObjectRef, live: &Value) -> Result<Option<(Verb, Value)>, Failure> {
    let is_deployment = object.kind.is("apps", "Deployment");
    let kind = session.kind("apps/v1", if is_deployment { "ReplicaSet" } else { "ControllerRevision" }, true).await?;
    let selector = Selector::from_spec(&live["spec"]["selector"]).map_err(Failure::new)?;
    let mut history =
        session.find_all(&Query::matching(&kind, &object.namespace, &selector)).await.map_err(unreadable)?;
    // Selectors may overlap, and another workload's past is not ours.
    history
        .retain(|past| past["metadata"]["ownerReferences"].items().all(|owner| owner["name"] == object.name.as_str()));
    if !is_deployment {
        history.sort_by_key(|past| past["revision"].as_i64());
        return Ok(history.iter().nth_back(1).map(|past| (Verb::StrategicPatch, past["data"].clone())));
    }
    let revision = |of: &Value| of["metadata"]["annotations"][REVISION].as_str()?.parse::<i64>().ok();
    let Some(wanted) = revision(live).map(|current| current.saturating_sub(1)) else { return Ok(None) };
    Ok(history.iter().find(|past| revision(past) == Some(wanted)).map(|past| {
        let mut template = past["spec"]["template"].clone();
        template.map_at("metadata").map_at("labels").as_map_mut().map(|labels| labels.remove("pod-template-hash"));
        let replace = |path, value: Value| map! { "op" => "replace", "path" => path, "value" => value };
        let annotations = map! { REVISION => wanted.to_string() };
        (
            Verb::JsonPatch,
            vec![replace("/spec/template", template), replace("/metadata/annotations", annotations.into())].into(),
        )
    }))
}
