//! `k8s_json_patch`: applies RFC 6902 operations to an object.

use super::failure::{existing, failed_with_code};
use super::wait::{self, Waiter};
use super::{compare, connection, target};
use crate::cluster::{Verb, Write};
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s_json_patch",
    aliases: &["community.kubernetes.k8s_json_patch"],
    summary: "Applies a JSON patch to an object.",
    params: &[PARAMS, wait::PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: target::writing_named,
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    target::KIND.required(),
    target::API_VERSION,
    target::NAME.required(),
    target::NAMESPACE,
    Param::new("patch", Type::List(&Type::Dict), "The operations, each with `op` and `path`.").required(),
];

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let (args, session) = (&call.args, connection::session(call).await?);
    let object = target::object(&session.kind(args.text("api_version"), args.text("kind"), true).await?, args);
    let patch = &args.all()["patch"];
    patch.items().for_each(|operation| session.learn_secrets(&object.kind, &as_definition(operation)));
    let what = format!("{} {}", object.kind.name, object.name);
    let before = existing(&session, &object).await.map_err(|error| failed_with_code(&what, &error))?;

    let intent = crate::cluster::digest((Verb::JsonPatch, patch.to_compact_json()));
    let mut after = before.clone();
    if !session.is_settled(&object, intent) {
        let written = session.write(Write::new(&object, Verb::JsonPatch, patch).dry_run(call.check_mode)).await;
        after = written.map_err(|error| failed_with_code("Failed to patch existing object", &error))?.object;
    }
    // Unlike other patches, one that changed something may well change something again.
    if after == before {
        session.settle(&object, &after, intent);
    } else if !call.check_mode && !is_idempotent(patch, &after) {
        session.caveats.note_unrepeatable("sent a JSON patch that would change its object again");
    }
    let Some(waiter) = Waiter::if_asked(call, &session).filter(|_| !call.check_mode) else {
        return Ok(compare::patched(call, &object, &before, after));
    };
    let mut waited = waiter.until_ready(&object).await?;
    let mut outcome = compare::patched(call, &object, &before, waited.objects.pop().unwrap_or(after));
    outcome.result.insert("duration", waited.seconds);
    match waited.in_time {
        true => Ok(outcome),
        false => Err(Failure {
            changes: outcome.changes,
            ..waited.failure("Resource update timed out").with_result(outcome.result)
        }),
    }
}

/// Whether `patch` applies to its own `result`, and leaves it as it is.
fn is_idempotent(patch: &Value, result: &Value) -> bool {
    let again = || {
        let (patch, once) = (serde_json::to_value(patch).ok()?, serde_json::to_value(result).ok()?);
        let mut twice = once.clone();
        ::json_patch::patch(&mut twice, &serde_json::from_value::<::json_patch::Patch>(patch).ok()?).ok()?;
        Some(twice == once)
    };
    again() == Some(true)
}

/// The fragment of an object that an operation's path and value spell, down to two levels.
fn as_definition(operation: &Value) -> Value {
    let steps = operation["path"].as_str().unwrap_or_default().split('/').skip(1).take(2).collect::<Vec<_>>();
    steps.into_iter().rev().fold(operation["value"].clone(), |inner, step| map! { step => inner }.into())
}
