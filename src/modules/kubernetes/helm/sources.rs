//! `helm_repository` and `helm_registry_auth`: where charts come from.

use super::{BINARY, CONNECTION, Helm, switch};
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Value, map};

pub static REPOSITORY: Module = Module {
    name: "kubernetes.core.helm_repository",
    aliases: &["community.kubernetes.helm_repository"],
    summary: "Adds or removes a Helm repository.",
    params: &[REPOSITORY_PARAMS, CONNECTION],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: super::footprint,
    run: |call| Box::pin(repository(call)),
};

pub static REGISTRY_AUTH: Module = Module {
    name: "kubernetes.core.helm_registry_auth",
    aliases: &[],
    summary: "Logs Helm in to an OCI registry, or out.",
    params: &[REGISTRY_PARAMS],
    run: |call| Box::pin(registry_auth(call)),
    ..REPOSITORY
};

pub const USERNAME: Param = Param::new("repo_username", Type::Str, "The user to log in as.").aliases(&["username"]);
pub const PASSWORD: Param =
    Param::new("repo_password", Type::Str, "That user's password.").aliases(&["password"]).secret();
pub const PASS_CREDENTIALS: Param = switch("pass_credentials", "Sends the credentials to other hosts too.");
const STATE: Param = Param::new("repo_state", Type::Str, "Whether Helm should have it.")
    .aliases(&["state"])
    .choices(&["present", "absent"])
    .default("present");

const REPOSITORY_PARAMS: &[Param] = &[
    Param::new("repo_name", Type::Str, "The repository's local name.").aliases(&["name"]).required(),
    Param::new("repo_url", Type::Str, "Its URL.").aliases(&["url"]),
    STATE,
    USERNAME,
    PASSWORD,
    PASS_CREDENTIALS,
    switch("force_update", "Replaces a repository of the same name.").aliases(&["force"]),
    switch("insecure_skip_tls_verify", "Does not verify its certificate.").aliases(&["skip_tls_certs_check"]),
];

const REGISTRY_PARAMS: &[Param] = &[
    BINARY,
    Param::new("registry_url", Type::Str, "The registry's host.").aliases(&["host"]).required(),
    STATE,
    USERNAME,
    PASSWORD,
    Param::new("ca_file", Type::Path, "The authorities that vouch for it."),
    Param::new("cert_file", Type::Path, "A client certificate's file."),
    Param::new("key_file", Type::Path, "The file of that certificate's key."),
    switch("insecure", "Does not verify its certificate."),
];

fn with_login<'a>(call: &'a Call<'a>, words: &str) -> Helm<'a> {
    let helm = Helm::new(call, words).flags(&[("repo_username", "--username")]);
    match call.args.str("repo_password") {
        Some(password) => Helm { stdin: Some(password), ..helm.word("--password-stdin") },
        None => helm,
    }
}

async fn repository(call: &Call<'_>) -> Result<Outcome, Failure> {
    let (args, name) = (&call.args, call.args.text("repo_name"));
    let known = match Helm::new(call, "repo list --output=json").ask().await {
        Err(failure) if failure.msg.contains("no repositories") => Value::Null,
        listed => listed?,
    };
    let url = known.items().find(|one| one["name"] == name).and_then(|one| one["url"].as_str());
    let helm = match (args.text("repo_state"), url, args.str("repo_url")) {
        ("absent", None, _) => return Ok(map! { "changed" => false }.into()),
        ("absent", Some(_), _) => Helm::new(call, "repo remove").operands(&["repo_name"]),
        (_, _, None) => {
            return Err(Failure::new("repo_state is present but all of the following are missing: repo_url"));
        }
        (_, Some(url), Some(wanted)) if !args.flag("force_update") => {
            return match url.trim_end_matches('/') == wanted.trim_end_matches('/') {
                true => Ok(map! { "changed" => false }.into()),
                false => Err(Failure::new(format!("Repository already have a repository named {name}"))),
            };
        }
        _ => with_login(call, "repo add").operands(&["repo_name", "repo_url"]).flags(&[
            ("pass_credentials", "--pass-credentials"),
            ("force_update", "--force-update"),
            ("insecure_skip_tls_verify", "--insecure-skip-tls-verify"),
        ]),
    };
    Ok(helm.act().await?.result(true).into())
}

async fn registry_auth(call: &Call<'_>) -> Result<Outcome, Failure> {
    let helm = match call.args.text("repo_state") {
        "absent" => Helm::new(call, "registry logout"),
        _ => with_login(call, "registry login").flags(&[
            ("insecure", "--insecure"),
            ("ca_file", "--ca-file"),
            ("cert_file", "--cert-file"),
            ("key_file", "--key-file"),
        ]),
    };
    match helm.operands(&["registry_url"]).act().await {
        Err(failure) if failure.msg.contains("not logged in") => Ok(map! { "changed" => false }.into()),
        ran => Ok(ran?.result(true).into()),
    }
}
