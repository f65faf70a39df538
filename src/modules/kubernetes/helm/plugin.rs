//! `helm_plugin` and `helm_plugin_info`.

use super::{CONNECTION, Helm};
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.helm_plugin",
    aliases: &["community.kubernetes.helm_plugin"],
    summary: "Installs, updates or removes a Helm plugin.",
    params: &[PARAMS, CONNECTION],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: super::footprint,
    run: |call| Box::pin(run(call)),
};

pub static INFO: Module = Module {
    name: "kubernetes.core.helm_plugin_info",
    aliases: &["community.kubernetes.helm_plugin_info"],
    summary: "Lists Helm's plugins.",
    params: &[&[NAME], CONNECTION],
    run: |call| Box::pin(info(call)),
    ..MODULE
};

const NAME: Param = Param::new("plugin_name", Type::Str, "An installed plugin's name.");
const PARAMS: &[Param] = &[
    NAME,
    Param::new("state", Type::Str, "`latest` updates it.").choices(&["present", "absent", "latest"]).default("present"),
    Param::new("plugin_path", Type::Str, "The path or URL to install from."),
    Param::new("plugin_version", Type::Str, "The version to install."),
];

/// Each has a `name`, a `version` and, in Helm 3, a `description`.
pub async fn installed(call: &Call<'_>) -> Result<Vec<Map>, Failure> {
    let table = Helm::new(call, "plugin list").run().await?.stdout;
    let mut rows = table.lines().map(|line| line.split('\t').map(str::trim));
    let columns: Vec<String> = rows.next().into_iter().flatten().map(str::to_lowercase).collect();
    Ok(rows.map(|cells| columns.iter().zip(cells).collect()).collect())
}

async fn info(call: &Call<'_>) -> Result<Outcome, Failure> {
    let mut plugins = installed(call).await?;
    plugins.retain(|plugin| call.args.str("plugin_name").is_none_or(|name| plugin["name"] == name));
    Ok(map! { "changed" => false, "plugin_list" => plugins }.into())
}

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let state = call.args.text("state");
    let unchanged = |msg: &str| Ok(map! { "changed" => false, "msg" => msg }.into());
    let subject = if state == "present" { "plugin_path" } else { "plugin_name" };
    let name = call
        .args
        .str(subject)
        .ok_or_else(|| Failure::new(format!("state is {state} but all of the following are missing: {subject}")))?;
    let helm = match state {
        "present" => Helm::new(call, "plugin install").flags(&[("plugin_version", "--version")]),
        _ if !installed(call).await?.iter().any(|plugin| plugin["name"] == name) => {
            return unchanged("Plugin not found");
        }
        "absent" => Helm::new(call, "plugin uninstall"),
        _ => Helm::new(call, "plugin update"),
    };
    match helm.operands(&[subject]).act().await {
        Err(failure) if failure.msg.contains("already exists") || failure.msg.contains("file exists") => {
            unchanged("Plugin already exists")
        }
        ran => Ok(ran?.result(true).into()),
    }
}
