//! `k8s_status`: writes to an object's status subresource.

use std::sync::LazyLock;

use regex::Regex;

use crate::cluster::{Error, ObjectRef, Session, Verb, Write, digest};
use crate::modules::kubernetes::{connection, failure, target};
use crate::modules::{Args, Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, Value, map};

pub static MODULE: Module = Module {
    name: "operator_sdk.util.k8s_status",
    aliases: &[],
    summary: "Sets fields and conditions in an object's status.",
    params: &[PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: false,
    footprint: target::writing_named,
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    target::KIND.required(),
    target::API_VERSION,
    target::NAME.required(),
    target::NAMESPACE,
    Param::new("status", Type::Dict, "The fields to set."),
    Param::new("conditions", Type::List(&Type::Raw), "Conditions, merged into the present ones by type."),
    Param::new("replace", Type::Bool, "Replaces the whole status.").aliases(&["force"]).default("false"),
    Param::new("replace_lists", Type::Bool, "Writes a list even if the present one contains it.").default("false"),
];

/// The operator and other controllers write the same status.
const ATTEMPTS: usize = 8;

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let (args, session) = (&call.args, connection::session(call).await?);
    let status = wanted_status(args)?;
    let kind = session.kind(args.text("api_version"), args.text("kind"), true).await?;
    if !kind.has_subresource("status") {
        return Err(Failure::new(format!(
            "Resource {}.{} does not support the status subresource",
            kind.api_version, kind.name
        )));
    }
    let object = target::object(&kind, args);
    session.claim_conditions(&object, &status["conditions"]);
    let mut attempt = 1;
    let (changed, result) = loop {
        let live = read(&session, &object)
            .await
            .map_err(|error| api_failure("Failed to retrieve requested object".into(), &error))?;
        match update(&session, &object, live, &status, args).await {
            Err(error) if error.is_conflict() && attempt < ATTEMPTS => attempt += 1,
            done => break done.map_err(|error| api_failure(format!("Failed to replace status: {error}"), &error))?,
        }
    };
    Ok(map! { "changed" => changed, "result" => result }.into())
}

async fn read(session: &Session, object: &ObjectRef) -> Result<Value, Error> {
    // A resource that was recreated under the owner's name is not the one that this run is about.
    let owner = session.owner().filter(|owner| owner.is(object));
    let is_meant = |live: &Value| owner.is_none_or(|owner| live["metadata"]["uid"] == owner.uid.as_str());
    session.find(object).await?.filter(is_meant).ok_or_else(|| failure::not_found(object))
}

fn api_failure(msg: String, error: &Error) -> Failure {
    let (status, reason) = error.code().map(|code| (code.as_u16(), code.canonical_reason())).unzip();
    let details = map! { "status" => status, "reason" => reason.flatten(), "body" => error.to_string() };
    Failure::new(msg).with_result(map! { "error" => details })
}

/// Whether anything was written, and the object afterwards.
async fn update(
    session: &Session,
    object: &ObjectRef,
    live: Value,
    status: &Value,
    args: &Args,
) -> Result<(bool, Value), Error> {
    let (verb, status) = match args.flag("replace") {
        true => (Verb::Replace, Some(status.clone()).filter(|status| *status != live["status"])),
        false => (Verb::MergePatch, merge_patch(status, &live["status"], args.flag("replace_lists"))),
    };
    let Some(status) = status else { return Ok((false, live)) };
    // A schema may prune what we write, so that the status never comes to contain it.
    let intent = |at: &Value| digest((&verb, status.to_compact_json(), &at["metadata"]["resourceVersion"]));
    if session.is_settled(object, intent(&live)) {
        return Ok((false, live));
    }
    let mut body = match verb {
        Verb::Replace => live,
        _ => map! { "metadata" => map! { "resourceVersion" => &live["metadata"]["resourceVersion"] } }.into(),
    };
    body.set("status", &status);
    let written = session.write(Write::new(object, verb.clone(), body).subresource("status")).await?.object;
    session.settle(object, &written, intent(&written));
    Ok((true, written))
}

/// `None` if `present` already says all that `wanted` does.
fn merge_patch(wanted: &Value, present: &Value, exact_lists: bool) -> Option<Value> {
    let mut patch = wanted.clone();
    if wanted["conditions"].is_truthy() {
        patch.set("conditions", merge_conditions(&present["conditions"], &wanted["conditions"]));
    }
    let is_there = |(key, value): (&Value, &Value)| {
        contains(&present[&key.to_string()], value, exact_lists && *key != "conditions")
    };
    let is_contained = patch.as_map()?.iter().all(is_there);
    (!is_contained).then_some(patch)
}

fn merge_conditions(present: &Value, wanted: &Value) -> Vec<Value> {
    let mut merged: Vec<Value> = present.items().cloned().collect();
    for new in wanted.items() {
        let mut fields = new.as_map().into_iter().flat_map(Map::iter).filter(|(key, _)| **key != "lastTransitionTime");
        match merged.iter_mut().find(|old| old["type"] == new["type"]) {
            Some(old) if fields.any(|(key, value)| old[&key.to_string()] != *value) => *old = new.clone(),
            Some(_) => {}
            None => merged.push(new.clone()),
        }
    }
    merged
}

fn contains(present: &Value, wanted: &Value, exact_lists: bool) -> bool {
    match (present, wanted) {
        (Value::Map(_), Value::Map(wanted)) => {
            wanted.iter().all(|(key, value)| contains(&present[&key.to_string()], value, exact_lists))
        }
        (Value::List(present), Value::List(wanted)) if !exact_lists => {
            let present: indexmap::IndexSet<&Value> = present.iter().collect();
            wanted.iter().all(|item| present.contains(item))
        }
        _ => present == wanted,
    }
}

fn wanted_status(args: &Args) -> Result<Value, Failure> {
    let mut status = Value::from(args.map("status").cloned().unwrap_or_default());
    let conditions: Vec<Value> =
        args.items("conditions").map(checked_condition).collect::<Result<_, _>>().map_err(|error| {
            Failure::new("The specified conditions failed to validate").with_result(map! { "error" => error })
        })?;
    if !conditions.is_empty() {
        if status["conditions"].is_truthy() {
            return Err(Failure::new("You cannot specify conditions in both the `status` and `conditions` parameters"));
        }
        status.set("conditions", conditions);
    }
    Ok(status)
}

fn checked_condition(given: &Value) -> Result<Value, String> {
    const FIELDS: [&str; 6] = ["type", "status", "reason", "message", "lastHeartbeatTime", "lastTransitionTime"];
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$").expect("valid")
    });

    let fields = given.as_map().ok_or("`conditions` must be a list of objects")?;
    if let Some(unknown) = fields.keys().find(|key| !FIELDS.iter().any(|field| *key == field)) {
        return Err(format!(
            "{unknown} is not a valid field for a condition, accepted fields are {}",
            FIELDS.join(", ")
        ));
    }
    let mut condition: Map = fields.iter().filter(|(_, value)| !value.is_null()).collect();
    if let Some(missing) = FIELDS[..2].iter().find(|field| !condition.contains_key(field)) {
        return Err(format!("Condition '{missing}' must be set"));
    }
    let status = condition["status"].to_string();
    if !matches!(status.as_str(), "True" | "False" | "Unknown") {
        return Err(format!("Condition 'status' must be one of [\"True\", \"False\", \"Unknown\"], not {status}"));
    }
    condition.insert("status", status);
    if condition
        .get("reason")
        .is_some_and(|reason| !reason.to_string().chars().all(|letter| letter.is_ascii_alphabetic()))
    {
        return Err("Condition 'reason' must be a single, CamelCase word".into());
    }
    match FIELDS[4..].iter().find(|field| condition[field].as_str().is_some_and(|time| !TIME.is_match(time))) {
        Some(field) => Err(format!("'{field}' must be an RFC3339 compliant datetime string")),
        None => Ok(condition.into()),
    }
}
