//! `k8s_taint`: adds or removes a Node's taints.

use super::read_node;
use crate::cluster::{Verb, Write};
use crate::modules::kubernetes::failure::failed;
use crate::modules::kubernetes::{compare, connection, target};
use crate::modules::{Args, Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s_taint",
    aliases: &[],
    summary: "Adds or removes a Node's taints.",
    params: &[PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |known| target::writing(known, vec![target::named_of_kind(known, "Node")]),
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    target::NAME.required(),
    Param::new("state", Type::Str, "Whether the Node should have them.")
        .choices(&["present", "absent"])
        .default("present"),
    Param::new("taints", Type::List(&Type::Dict), "Each has a `key`, an `effect` and perhaps a `value`.").required(),
    Param::new("replace", Type::Bool, "Removes all other taints.").default("false"),
];

/// The node controller writes taints too.
const ATTEMPTS: usize = 4;

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let session = connection::session(call).await?;
    let mut attempt = 1;
    loop {
        let (node, live) = read_node(call, &session).await?;
        let present: Vec<Value> = live["spec"]["taints"].items().cloned().collect();
        let wanted = wanted_taints(&present, &call.args);
        if wanted == present {
            return Ok(compare::patched(call, &node, &live, live.clone()));
        }
        let version = map! { "resourceVersion" => &live["metadata"]["resourceVersion"] };
        let patch = map! { "metadata" => version, "spec" => map! { "taints" => wanted } };
        match session.write(Write::new(&node, Verb::MergePatch, patch).dry_run(call.check_mode)).await {
            Ok(written) => return Ok(compare::patched(call, &node, &live, written.object)),
            Err(error) if error.is_conflict() && attempt < ATTEMPTS => attempt += 1,
            Err(error) => return Err(failed(&format!("Failed to patch node '{}'", node.name), &error)),
        }
    }
}

/// A taint is known by its key and effect; one given without an effect means all of that key.
fn wanted_taints(present: &[Value], args: &Args) -> Vec<Value> {
    let means = |given: &Value, taint: &Value| {
        given["key"] == taint["key"] && (given["effect"].is_null() || given["effect"] == taint["effect"])
    };
    let is_given = |taint: &Value| args.items("taints").any(|given| means(given, taint));
    let mut taints = present.to_vec();
    if args.text("state") == "absent" {
        taints.retain(|taint| !is_given(taint));
        return taints;
    }
    taints.retain(|taint| is_given(taint) || !args.flag("replace"));
    for given in args.items("taints") {
        match taints.iter_mut().find(|taint| means(given, taint)) {
            Some(taint)
                if taint["value"].as_str().unwrap_or_default() == given["value"].as_str().unwrap_or_default() => {}
            Some(taint) => taint.set("value", &given["value"]),
            None => taints.push(given.clone()),
        }
    }
    taints
}
