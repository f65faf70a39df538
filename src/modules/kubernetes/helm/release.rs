//! `helm` and `helm_info`: a release.

use super::{CHART, CHART_REF, CONNECTION, Helm, plugin, switch, update_repositories};
use crate::cluster::{ObjectRef, digest, optional};
use crate::modules::kubernetes::k8s::apply::overlay;
use crate::modules::{Call, Change, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.helm",
    aliases: &["community.kubernetes.helm"],
    summary: "Installs, upgrades or uninstalls a Helm release.",
    params: &[RELEASE, PARAMS, CHART, CONNECTION],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: super::footprint,
    run: |call| Box::pin(run(call)),
};

pub static INFO: Module = Module {
    name: "kubernetes.core.helm_info",
    aliases: &["community.kubernetes.helm_info"],
    summary: "Describes a Helm release.",
    params: &[RELEASE, INFO_PARAMS, CONNECTION],
    run: |call| Box::pin(info(call)),
    ..MODULE
};

const RELEASE: &[Param] = &[
    Param::new("release_name", Type::Str, "The release's name.").aliases(&["name"]).required(),
    Param::new("release_namespace", Type::Str, "Its namespace.").aliases(&["namespace"]).required(),
];

const PARAMS: &[Param] = &[
    CHART_REF,
    Param::new("release_state", Type::Str, "Whether it should exist.")
        .aliases(&["state"])
        .choices(&["present", "absent"])
        .default("present"),
    Param::new("purge", Type::Bool, "Removes the history too when uninstalling.").default("true"),
    Param::new("reset_values", Type::Bool, "Starts an upgrade from the chart's own values.").default("true"),
    Param::new("reuse_values", Type::Bool, "Starts an upgrade from the release's values."),
    Param::new("timeout", Type::Str, "The longest that any step may take, such as `5m`."),
    Param::new("wait_timeout", Type::Str, "An older name for `timeout`."),
    Param::new("history_max", Type::Int, "The most revisions to keep."),
    Param::new("post_renderer", Type::Str, "A program that edits the manifests."),
    switch("reset_then_reuse_values", "Starts from the chart's values, then adds the release's."),
    switch("wait", "Waits until the release's objects are ready."),
    switch("atomic", "Undoes a change that fails."),
    switch("force", "Upgrades even if nothing differs, replacing objects."),
    switch("replace", "Takes over the name of an uninstalled release."),
    switch("create_namespace", "Creates the namespace if it is missing."),
    switch("skip_crds", "Leaves out the chart's CRDs."),
    switch("insecure_skip_tls_verify", "Does not verify the repository's certificate.")
        .aliases(&["skip_tls_certs_check"]),
];

const STATES: &[&str] = &["deployed", "failed", "pending", "superseded", "uninstalled", "uninstalling"];
const INFO_PARAMS: &[Param] = &[
    Param::new("release_state", Type::List(&Type::Str), "The states to look in, or `all`.").default("deployed,failed"),
    switch("get_all_values", "Includes the chart's defaults in `values`."),
];

const NO_DIFF_PLUGIN: &str = "The default idempotency check can fail to report changes in certain cases. \
    Install helm diff >= 3.4.1 for better results.";

fn about_release<'a>(call: &'a Call<'a>, words: &str) -> Helm<'a> {
    Helm::new(call, words).flags(&[("release_namespace", "--namespace")])
}

/// The release's line of `helm list`, with its values. `None` unless it is in one of `states`.
async fn status(call: &Call<'_>, states: &[&str]) -> Result<Option<Value>, Failure> {
    let filter = format!("--filter=^{}$", regex::escape(call.args.text("release_name")));
    let list = about_release(call, "list --output=json").word(filter);
    let list = states.iter().fold(list, |list, state| list.word(format!("--{state}")));
    let Some(mut release) = list.ask().await?.items().next().cloned() else { return Ok(None) };
    let values = about_release(call, "get values --output=json").flags(&[("get_all_values", "--all")]);
    let values = values.operands(&["release_name"]).ask().await?;
    release.set("values", values.as_map().cloned().unwrap_or_default());
    Ok(Some(release))
}

async fn info(call: &Call<'_>) -> Result<Outcome, Failure> {
    let asked = call.args.strings("release_state");
    if let Some(unknown) = asked.iter().find(|state| **state != "all" && !STATES.contains(state)) {
        return Err(Failure::new(format!("release_state must be all or some of {}, not {unknown}", STATES.join(", "))));
    }
    let mut result = map! { "changed" => false };
    if let Some(mut release) = status(call, if asked.contains(&"all") { STATES } else { &asked }).await? {
        for part in ["manifest", "hooks", "notes"] {
            let text = about_release(call, "get").word(part).operands(&["release_name"]).run().await?.stdout;
            let documents = crate::yaml::parse_all(&text).ok().filter(|_| part != "notes");
            release.set(
                part,
                documents.map_or(text.into(), |all| all.into_iter().filter(Value::is_truthy).collect::<Value>()),
            );
        }
        result.insert("status", release);
    }
    Ok(result.into())
}

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    call.args.at_most_one_of(&["timeout", "wait_timeout"])?;
    update_repositories(call).await?;
    let (result, verb) =
        if call.args.text("release_state") == "absent" { uninstall(call).await? } else { install(call).await? };
    let object = format!("Helm release {}/{}", call.args.text("release_namespace"), call.args.text("release_name"));
    let values = digest([&result["status"]["chart"], &result["status"]["values"]]);
    let change = result["changed"].is_truthy().then(|| Change { object, verb, fields: Vec::new(), values });
    if !result["status"].is_null() && !call.check_mode {
        declare_objects(call).await?;
    }
    Ok(Outcome { result, changes: change.into_iter().collect(), ..Outcome::default() })
}

/// Declares the release's objects, which Helm does not touch while the release stays as it is.
async fn declare_objects(call: &Call<'_>) -> Result<(), Failure> {
    let session = &call.services.cluster;
    let own_kubeconfig = call.args.get("kubeconfig").or(call.environment.get("K8S_AUTH_KUBECONFIG"));
    let is_elsewhere =
        own_kubeconfig.is_some_and(|given| !given.as_str().is_some_and(|it| session.is_own_kubeconfig(it)));
    if session.owner().is_none() || is_elsewhere || call.args.get("host").is_some() {
        return Ok(());
    }
    let manifest = about_release(call, "get manifest").operands(&["release_name"]).run().await?.stdout;
    let documents = crate::yaml::parse_all(&manifest);
    let documents = documents.map_err(|error| Failure::new(format!("cannot read the release's manifest: {error}")))?;
    for document in documents.into_iter().flat_map(crate::yaml::unlisted) {
        let Some((api_version, kind)) = document["apiVersion"].as_str().zip(document["kind"].as_str()) else {
            continue;
        };
        let Some(kind) = optional(session.kind(api_version, kind, false).await)? else { continue };
        let metadata = &document["metadata"];
        let namespace = metadata["namespace"].as_str().unwrap_or(call.args.text("release_namespace"));
        metadata["name"].as_str().iter().for_each(|name| session.expect(&ObjectRef::new(&kind, namespace, name)));
    }
    Ok(())
}

const PACE: &[(&str, &str)] =
    &[("wait", "--wait"), ("timeout", "--timeout"), ("wait_timeout", "--timeout"), ("disable_hook", "--no-hooks")];

async fn uninstall(call: &Call<'_>) -> Result<(Map, &'static str), Failure> {
    let purge = call.args.flag("purge");
    let exists = status(call, STATES).await?.is_some_and(|release| purge || release["status"] != "uninstalled");
    let helm = about_release(call, if purge { "uninstall" } else { "uninstall --keep-history" });
    let helm = helm.flags(PACE).operands(&["release_name"]);
    let mut result = if exists { helm.act().await? } else { helm.not_run() }.result(exists);
    result.insert("status", Value::Null);
    Ok((result, "deleted"))
}

async fn install(call: &Call<'_>) -> Result<(Map, &'static str), Failure> {
    if call.args.get("chart_ref").is_none() {
        return Err(Failure::new("release_state is present but all of the following are missing: chart_ref"));
    }
    let before = status(call, &STATES[..2]).await?;
    let (changed, warning) = match &before {
        Some(_) if call.args.flag("force") => {
            call.scope.caveats().note_unrepeatable("forced a Helm upgrade");
            (true, None)
        }
        Some(_) if plugin::installed(call).await?.iter().any(|plugin| plugin["name"] == "diff") => {
            (diff_plugin_objects(call).await?, None)
        }
        Some(release) => (differs(call, release).await?, Some(NO_DIFF_PLUGIN)),
        None => (true, None),
    };
    let helm = deployment(call, before.is_none() && call.args.flag("replace"))?;
    let mut result = if changed { helm.act().await? } else { helm.not_run() }.result(changed);
    let verb = if before.is_some() { "updated" } else { "created" };
    result.insert("status", if changed && !call.check_mode { status(call, &STATES[..2]).await? } else { before });
    result.update(&warning.map(|warning| map! { "warnings" => vec![warning] }).unwrap_or_default());
    Ok((result, verb))
}

const VALUE_POLICY: &[(&str, &str)] = &[
    ("reset_values", "--reset-values"),
    ("reuse_values", "--reuse-values"),
    ("reset_then_reuse_values", "--reset-then-reuse-values"),
];

fn deployment<'a>(call: &'a Call<'a>, replace: bool) -> Result<Helm<'a>, Failure> {
    let helm = match replace {
        true => about_release(call, "install --replace"),
        false => {
            about_release(call, "upgrade --install").flags(VALUE_POLICY).flags(&[("history_max", "--history-max")])
        }
    };
    let helm = helm.chart_source().flags(PACE).flags(&[
        ("atomic", "--atomic"),
        ("force", "--force"),
        ("create_namespace", "--create-namespace"),
        ("skip_crds", "--skip-crds"),
        ("dependency_update", "--dependency-update"),
        ("post_renderer", "--post-renderer"),
        ("insecure_skip_tls_verify", "--insecure-skip-tls-verify"),
    ]);
    Ok(helm.values()?.operands(&["release_name", "chart_ref"]))
}

async fn diff_plugin_objects(call: &Call<'_>) -> Result<bool, Failure> {
    let diff = about_release(call, "diff upgrade")
        .chart_source()
        .flags(VALUE_POLICY)
        .flags(&[("post_renderer", "--post-renderer")]);
    Ok(!diff.values()?.operands(&["release_name", "chart_ref"]).run().await?.stdout.trim().is_empty())
}

/// Whether the chart or the values are not those of `release`.
async fn differs(call: &Call<'_>, release: &Value) -> Result<bool, Failure> {
    let show = Helm::new(call, "show chart")
        .chart_source()
        .flags(&[("insecure_skip_tls_verify", "--insecure-skip-tls-verify")]);
    let chart = show.operands(&["chart_ref"]).ask().await?;
    let app_version = chart.get("appVersion").map(Value::to_string).unwrap_or_default();
    if release["chart"] != format!("{}-{}", chart["name"], chart["version"]).as_str()
        || release["app_version"] != app_version.as_str()
    {
        return Ok(true);
    }
    let values = match given_values(call) {
        Some(values) => values,
        None => values_by_dry_run(call).await?,
    };
    Ok(release["values"] != values)
}

/// The task's values, merged. `None` if only Helm can tell: it alone reads a URL, and the syntax of `--set`.
fn given_values(call: &Call<'_>) -> Option<Value> {
    let mut values = Value::from(Map::new());
    for file in call.args.strings("values_files") {
        let more = crate::yaml::parse(&std::fs::read_to_string(call.path(file)).ok()?).ok()?;
        values = overlay(&values, &more.as_map().cloned().unwrap_or_default().into());
    }
    values = overlay(&values, &call.args.map("release_values").cloned().unwrap_or_default().into());
    call.args.items("set_values").next().is_none().then_some(values)
}

async fn values_by_dry_run(call: &Call<'_>) -> Result<Value, Failure> {
    let ran = deployment(call, false)?.word("--dry-run").word("--output=json").run().await?;
    // Pulling a chart prints lines of its own first.
    let release = ran.stdout.lines().rev().find_map(|line| serde_json::from_str::<Value>(line).ok());
    let release = release.ok_or_else(|| Failure::new(format!("cannot read the output of {}", ran.command)))?;
    Ok(release["config"].as_map().cloned().unwrap_or_default().into())
}
