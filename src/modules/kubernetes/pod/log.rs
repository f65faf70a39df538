//! `k8s_log`: reads a Pod's log.

use super::Captured;
use crate::cluster::{ObjectRef, Query, Request, Selector, Session};
use crate::graph::Objects;
use crate::modules::kubernetes::failure::{existing, failed, unreadable};
use crate::modules::kubernetes::{connection, target};
use crate::modules::{Args, Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s_log",
    aliases: &["community.kubernetes.k8s_log"],
    summary: "Reads the log of a Pod, or of a workload's first Pod.",
    params: &[PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    // Any earlier write may be the reason for a line.
    footprint: |known| target::reading(known, vec![Objects::default()]),
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    target::KIND.default("Pod"),
    target::API_VERSION,
    target::NAME,
    target::NAMESPACE,
    target::LABEL_SELECTORS,
    Param::new("container", Type::Str, "One of the Pod's containers."),
    Param::new("all_containers", Type::Bool, "Joins the logs of all containers."),
    Param::new("since_seconds", Type::Str, "Only lines of the last so many seconds."),
    Param::new("tail_lines", Type::Int, "Only the last so many lines."),
    Param::new("previous", Type::Bool, "The log of the container's previous start.").default("false"),
];

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let args = &call.args;
    args.at_most_one_of(&["container", "all_containers"])?;
    let session = connection::session(call).await?;
    let source = source(&session, args).await?;
    session.touch(&source);
    let containers = if args.flag("all_containers") {
        let pod = existing(&session, &source).await.map_err(unreadable)?;
        pod["status"]["containerStatuses"].items().map(|status| status["name"].to_string()).collect()
    } else {
        vec![args.text("container").to_owned()]
    };
    let mut log = Captured::default();
    for container in containers {
        let request = Request::get(format!("{}/log", source.path()?))
            .query("container", &container)
            .query("sinceSeconds", args.text("since_seconds"))
            .query("tailLines", &args.get("tail_lines").map(Value::to_string).unwrap_or_default())
            .query("previous", if args.flag("previous") { "true" } else { "" });
        let download = session.cluster().await?.download(request, &mut log).await;
        download.map_err(|error| failed(&format!("Unable to retrieve the log of {source}"), &error))?;
    }
    let log = log.text();
    Ok(map! { "changed" => false, "log_lines" => log.split('\n').collect::<Value>(), "log" => log }.into())
}

/// The object whose log is meant.
async fn source(session: &Session, args: &Args) -> Result<ObjectRef, Failure> {
    let named = target::object(&session.kind(args.text("api_version"), args.text("kind"), true).await?, args);
    let selectors = args.strings("label_selectors").join(",");
    let labels = match (named.name.is_empty(), selectors.is_empty()) {
        (false, false) => return Err(Failure::new("Only one of name or label_selectors can be provided")),
        (true, true) => return Err(Failure::new("one of the following is required: name, label_selectors")),
        (true, false) => selectors,
        (false, true) if named.kind.has_subresource("log") => return Ok(named),
        (false, true) => pod_selector(&existing(session, &named).await.map_err(unreadable)?)?.to_string(),
    };
    let pods = session.kind("v1", "Pod", true).await?;
    let found =
        session.find_all(&Query::selecting(&pods, args.text("namespace"), &labels, "")).await.map_err(unreadable)?;
    let none = || Failure::new(format!("No pods in namespace {} matched selector {labels}", args.text("namespace")));
    found.first().map(|pod| ObjectRef::of(&pods, pod)).ok_or_else(none)
}

/// A Service or a ReplicationController has plain labels where others have a `LabelSelector`.
fn pod_selector(workload: &Value) -> Result<Selector, Failure> {
    let selector = &workload["spec"]["selector"];
    if !selector.is_truthy() {
        return Err(Failure::new(format!("{} has neither a log nor a Pod selector", workload["kind"])));
    }
    let is_plain = selector.get("matchLabels").or(selector.get("matchExpressions")).is_none();
    Selector::from_spec(&if is_plain { map! { "matchLabels" => selector }.into() } else { selector.clone() })
        .map_err(Failure::new)
}
