//! `k8s_scale`: sets the number of replicas.

use super::failure::{existing, failed, unreadable};
use super::wait::{self, Waiter};
use super::{compare, connection, definitions, target};
use crate::cluster::{ObjectRef, Session, Verb, Write};
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s_scale",
    aliases: &["community.kubernetes.k8s_scale"],
    summary: "Scales a Deployment, StatefulSet, ReplicaSet or Job.",
    params: &[PARAMS, definitions::PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |known| {
        let footprint = definitions::footprint(known);
        crate::graph::Footprint { waits: footprint.waits || known.given("wait").is_none(), ..footprint }
    },
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    target::KIND,
    target::API_VERSION,
    target::NAME,
    target::NAMESPACE,
    target::LABEL_SELECTORS,
    Param::new("replicas", Type::Int, "How many there should be.").required(),
    Param::new("current_replicas", Type::Int, "Scale only if there are this many now."),
    Param::new("resource_version", Type::Str, "Scale only if the object is at this version."),
    Param::new("continue_on_error", Type::Bool, "Records an object's error and goes on to the next.").default("false"),
    wait::WAIT.default("true"),
    wait::TIMEOUT.default("20"),
    wait::SLEEP,
];

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let session = connection::session(call).await?;
    let definition = definitions::load(call).await?.into_iter().next().unwrap_or_default();
    let kind = session.kind(&definition["apiVersion"].to_string(), &definition["kind"].to_string(), true).await?;
    let named = ObjectRef::of(&kind, &definition);
    let objects = match named.name.is_empty() {
        true => session.find_all(&target::query(&named, &call.args)).await.map_err(unreadable)?,
        false => vec![existing(&session, &named).await.map_err(unreadable)?],
    };
    let (mut results, mut changes) = (Vec::new(), Vec::new());
    for live in &objects {
        match scale(call, &session, &ObjectRef::of(&kind, live), live).await {
            Ok(outcome) => {
                changes.extend(outcome.changes);
                results.push(outcome.result);
            }
            Err(failure) => {
                changes.extend(failure.changes);
                if objects.len() == 1 || !call.args.flag("continue_on_error") {
                    return Err(Failure { changes, ..Failure::new(failure.msg).with_result(failure.result) });
                }
                session.caveats.note_incomplete();
                results.push(map! { "changed" => false, "error" => failure.msg, "failed" => true });
            }
        }
    }
    let result = match <[Map; 1]>::try_from(results) {
        Ok([only]) => only,
        Err(results) => {
            map! { "changed" => results.iter().any(|one| one["changed"].is_truthy()), "results" => results }
        }
    };
    Ok(Outcome { result, changes, ..Outcome::default() })
}

async fn scale(call: &Call<'_>, session: &Session, object: &ObjectRef, live: &Value) -> Result<Outcome, Failure> {
    let is_job = object.kind.is("batch", "Job");
    let field = if is_job { "parallelism" } else { "replicas" };
    let (count, wanted) = (&live["spec"][field], &call.args.all()["replicas"]);
    let described = format!("object kind={} name={} namespace={}.", object.kind.name, object.name, object.namespace);
    if count.is_null() {
        return Err(Failure::new(format!("Failed to retrieve the available count for {described}")));
    }
    let guards = [("resource_version", &live["metadata"]["resourceVersion"]), ("current_replicas", count)];
    let mismatch = guards.into_iter().find_map(|(name, actual)| {
        let expected = call.args.get(name).filter(|expected| *expected != actual)?;
        Some(format!("{} {expected} does not match with actual {actual} for {described}", name.replace('_', " ")))
    });

    let mut after = live.clone();
    let mut seconds = 0;
    if mismatch.is_none() && count != wanted {
        after.map_at("spec").set(field, wanted);
        if !call.check_mode {
            let write = Write::new(object, Verb::MergePatch, map! { "spec" => map! { field => wanted } });
            let write = if is_job { write } else { write.subresource("scale") };
            session.write(write).await.map_err(|error| failed("Scale request failed", &error))?;
            after = existing(session, object).await.map_err(unreadable)?;
        }
        if let Some(waiter) = Waiter::if_asked(call, session).filter(|_| !call.check_mode && !is_job) {
            let mut waited = waiter.until_ready(object).await?;
            (after, seconds) = (waited.objects.pop().unwrap_or(after), waited.seconds);
            if !waited.in_time {
                let changes = compare::updated(object, live, &after).into_iter().collect();
                let result = map! { "result" => after, "duration" => seconds };
                return Err(Failure { changes, ..Failure::new("Resource scaling timed out").with_result(result) });
            }
        }
    }
    let mut outcome = compare::patched(call, object, live, after);
    if let Some(warning) = mismatch {
        outcome.result.update(&map! { "result" => Map::new(), "warning" => warning });
    }
    if call.args.flag("wait") {
        outcome.result.insert("duration", seconds);
    }
    Ok(outcome)
}
