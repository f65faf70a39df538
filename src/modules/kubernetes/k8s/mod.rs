//! `k8s`: makes objects match their definitions. `object` handles one definition, and `write` its requests.

pub mod apply;
mod object;
mod vacuous;
mod validate;
mod write;

use super::{connection, definitions, failure, hidden, target, wait};
use crate::cluster::Session;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s",
    aliases: &["community.kubernetes.k8s"],
    summary: "Creates, patches, applies or deletes Kubernetes objects.",
    params: &[PARAMS, METHOD_PARAMS, definitions::PARAMS, wait::PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: definitions::footprint,
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    Param::new("state", Type::Str, "`patched` never creates.")
        .choices(&["present", "absent", "patched"])
        .default("present"),
    Param::new(
        "template",
        Type::Raw,
        "A template of YAML documents: a path, a mapping of `path` and options, or a list.",
    ),
    target::KIND,
    target::API_VERSION,
    target::NAME,
    target::NAMESPACE,
    target::LABEL_SELECTORS,
    hidden::PARAM,
    Param::new("generate_name", Type::Str, "A prefix from which the server makes a name."),
    Param::new("server_side_apply", Type::Options(SERVER_SIDE), "With `apply`, lets the server merge."),
    Param::new("append_hash", Type::Bool, "Names a ConfigMap or Secret after its content.").default("false"),
    Param::new("delete_all", Type::Bool, "With `absent` and no name, deletes every object of the kind.")
        .aliases(&["all"])
        .default("false"),
    Param::new("delete_options", Type::Options(DELETE_OPTIONS), "How to delete."),
    Param::new("continue_on_error", Type::Bool, "Records an object's error and goes on to the next.").default("false"),
    Param::new(
        "validate",
        Type::Options(validate::PARAMS),
        "Checks each definition against the server's schema first.",
    ),
    Param::new("owned", Type::Bool, "False creates the object without an owner, so that it outlives the resource.")
        .default("true"),
    Param::new("hold", Type::Bool, "True keeps the object from going until this is false or its owner goes."),
    Param::new(
        "prune",
        Type::Bool,
        "Under a watch's `prune`: false protects the object, true lets data be pruned too.",
    ),
];

pub const METHOD_PARAMS: &[Param] = &[
    Param::new("force", Type::Bool, "Replaces an existing object instead of patching it.").default("false"),
    Param::new("apply", Type::Bool, "Also removes what an earlier apply set and this one does not.").default("false"),
    Param::new("merge_type", Type::List(&Type::Str), "The kinds of patch to try, in order.")
        .choices(&["merge", "strategic-merge"]),
];

const SERVER_SIDE: &[Param] = &[
    Param::new("field_manager", Type::Str, "Who owns the applied fields.").required(),
    Param::new("force_conflicts", Type::Bool, "Takes fields over from other managers.").default("false"),
];

const DELETE_OPTIONS: &[Param] = &[
    Param::new("propagationPolicy", Type::Str, "What becomes of dependents.").choices(&[
        "Foreground",
        "Background",
        "Orphan",
    ]),
    Param::new("gracePeriodSeconds", Type::Int, "How long the object has to stop."),
    Param::new("preconditions", Type::Options(PRECONDITIONS), "What the object must still be."),
];

const PRECONDITIONS: &[Param] =
    &[Param::new("uid", Type::Str, "Its uid."), Param::new("resourceVersion", Type::Str, "Its version.")];

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let args = &call.args;
    args.at_most_one_of(&["name", "generate_name"])?;
    let session = connection::session(call).await?;
    let has_target = ["name", "resource_definition", "src", "template"].iter().any(|name| args.get(name).is_some());
    let definitions = if args.flag("delete_all") && args.text("state") == "absent" && !has_target {
        all_of_kind(call, &session).await?
    } else {
        definitions::load(call).await?
    };
    converge(call, &session, definitions).await
}

async fn all_of_kind(call: &Call<'_>, session: &Session) -> Result<Vec<Value>, Failure> {
    let args = &call.args;
    let kind =
        args.str("kind").ok_or_else(|| Failure::new("'kind' option is required to specify the resource type."))?;
    let kind = session.kind(args.text("api_version"), kind, false).await?;
    session.find_all(&target::query(&target::object(&kind, args), args)).await.map_err(failure::unreadable)
}

/// Brings each definition to the task's `state`, in order.
pub async fn converge(call: &Call<'_>, session: &Session, definitions: Vec<Value>) -> Result<Outcome, Failure> {
    if call.args.flag("apply") && call.args.get("merge_type").is_some() {
        return Err(Failure::new("parameters are mutually exclusive: merge_type|apply"));
    }
    let (mut results, mut changes) = (Vec::new(), Vec::new());
    for definition in definitions {
        match object::converge(call, session, definition, &mut changes).await {
            Ok(result) => results.push(result),
            Err(failure) if call.args.flag("continue_on_error") => {
                session.caveats.note_incomplete();
                results.push(error_entry(failure));
            }
            Err(failure) => return Err(Failure { changes, ..failure }),
        }
    }
    let result = match <[Map; 1]>::try_from(results) {
        Ok([only]) => only,
        Err(results) => map! {
            "changed" => results.iter().any(|result| result["changed"].is_truthy()),
            "result" => map! { "results" => results },
        },
    };
    Ok(Outcome { result, changes, ..Outcome::default() })
}

fn error_entry(Failure { msg, mut result, .. }: Failure) -> Map {
    let mut error = map! { "msg" => msg };
    if let Some(reason) = result.remove("reason") {
        error.insert("reason", reason);
    }
    let mut entry = map! { "changed" => false, "result" => Map::new(), "error" => error };
    entry.update(&result);
    entry
}
