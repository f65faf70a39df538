//! `k8s_info`: reads objects, perhaps once they are ready.

use http::StatusCode;

use super::failure::unreadable;
use super::hidden::{self, Hidden};
use super::wait::{self, Waiter};
use super::{connection, target};
use crate::cluster::{Error, ObjectRef, Query};
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param};
use crate::value::{Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s_info",
    aliases: &[
        "community.kubernetes.k8s_info",
        "k8s_facts",
        "community.kubernetes.k8s_facts",
        "kubernetes.core.k8s_facts",
    ],
    summary: "Reads Kubernetes objects by name or by selectors.",
    params: &[PARAMS, wait::PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |known| target::reading(known, vec![target::named(known)]),
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    target::KIND.required(),
    target::API_VERSION,
    target::NAME,
    target::NAMESPACE,
    target::LABEL_SELECTORS,
    target::FIELD_SELECTORS,
    hidden::PARAM,
];

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let (args, session) = (&call.args, connection::session(call).await?);
    let result = |api_found, resources: Vec<Value>| map! { "changed" => false, "api_found" => api_found, "resources" => resources };
    let kind = match session.kind(args.text("api_version"), args.text("kind"), false).await {
        Err(Error::UnknownKind { api_version, kind }) => {
            let mut result = result(false, Vec::new());
            result.insert(
                "msg",
                format!("Failed to find API for resource with apiVersion \"{api_version}\" and kind \"{kind}\""),
            );
            return Ok(result.into());
        }
        found => found?,
    };
    let query = target::query(&target::object(&kind, args), args);
    let changes = session.changes(&query);
    let mut resources = match session.read(&query).await {
        Err(error) if error.code() == Some(StatusCode::BAD_REQUEST) => {
            session.caveats.note_incomplete();
            return Ok(result(true, Vec::new()).into());
        }
        read => read.map_err(unreadable)?,
    };
    if let Some(waiter) = Waiter::if_asked(call, &session) {
        if resources.is_empty() {
            waiter.until(&query, |found| !found.is_empty()).await?;
            resources = session.read(&query).await.map_err(unreadable)?;
        }
        wait_for_each(&waiter, &query, &mut resources).await?;
    }
    let hidden = Hidden::from_args(args);
    let result = result(true, resources.into_iter().map(|resource| hidden.prune(resource)).collect());
    Ok(Outcome { result, outdated: Some(Box::pin(async move { changes.next().await })), ..Outcome::default() })
}

async fn wait_for_each(waiter: &Waiter<'_>, query: &Query, resources: &mut [Value]) -> Result<(), Failure> {
    for resource in resources {
        let mut waited = waiter.until_ready(&ObjectRef::of(&query.kind, resource)).await?;
        let (kind, seconds) = (&query.kind.name, waited.seconds);
        *resource = waited.objects.pop().filter(|_| waited.in_time).ok_or_else(|| {
            waited.failure(&format!(
                "Failed to gather information about {kind}(s) even after waiting for {seconds} seconds"
            ))
        })?;
    }
    Ok(())
}
