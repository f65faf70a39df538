//! `helm_template` and `helm_pull`: a chart, without a cluster.

use super::sources::{PASS_CREDENTIALS, PASSWORD, USERNAME};
use super::{BINARY, CHART, CHART_REF, Helm, switch, update_repositories};
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};

pub static TEMPLATE: Module = Module {
    name: "kubernetes.core.helm_template",
    aliases: &["community.kubernetes.helm_template"],
    summary: "Renders a Helm chart.",
    params: &[TEMPLATE_PARAMS, CHART],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: super::footprint,
    run: |call| Box::pin(template(call)),
};

pub static PULL: Module = Module {
    name: "kubernetes.core.helm_pull",
    aliases: &[],
    summary: "Downloads a Helm chart.",
    params: &[PULL_PARAMS],
    run: |call| Box::pin(pull(call)),
    ..TEMPLATE
};

const TEMPLATE_PARAMS: &[Param] = &[
    BINARY,
    CHART_REF.required(),
    Param::new("release_name", Type::Str, "The release's name in the output.").aliases(&["name"]),
    Param::new("release_namespace", Type::Str, "Its namespace."),
    Param::new("show_only", Type::List(&Type::Str), "Renders only these templates."),
    Param::new("output_dir", Type::Path, "Writes files here instead of printing."),
    switch("include_crds", "Includes the chart's CRDs."),
    switch("insecure_registry", "Does not verify the repository's certificate."),
];

const PULL_PARAMS: &[Param] = &[
    BINARY,
    CHART_REF.required(),
    USERNAME,
    PASSWORD,
    PASS_CREDENTIALS,
    Param::new("destination", Type::Path, "The folder to put it in.").required(),
    Param::new("chart_version", Type::Str, "The chart's version, if not the latest."),
    Param::new("repo_url", Type::Str, "The repository that has the chart.").aliases(&["url", "chart_repo_url"]),
    Param::new("verify_chart_keyring", Type::Path, "The public keys for `verify_chart`."),
    Param::new("chart_ca_cert", Type::Path, "The authorities that vouch for the repository."),
    Param::new("chart_ssl_cert_file", Type::Path, "A client certificate's file."),
    Param::new("chart_ssl_key_file", Type::Path, "The file of that certificate's key."),
    switch("verify_chart", "Checks the chart's signature."),
    switch("provenance", "Fetches the provenance file too."),
    switch("skip_tls_certs_check", "Does not verify the repository's certificate.")
        .aliases(&["insecure_skip_tls_verify"]),
    switch("chart_devel", "Considers development versions."),
    switch("untar_chart", "Unpacks the chart."),
];

async fn template(call: &Call<'_>) -> Result<Outcome, Failure> {
    update_repositories(call).await?;
    let helm = Helm::new(call, "template").chart_source().flags(&[
        ("release_namespace", "--namespace"),
        ("show_only", "--show-only"),
        ("output_dir", "--output-dir"),
        ("include_crds", "--include-crds"),
        ("disable_hook", "--no-hooks"),
        ("dependency_update", "--dependency-update"),
        ("insecure_registry", "--insecure-skip-tls-verify"),
    ]);
    Ok(helm.values()?.operands(&["release_name", "chart_ref"]).act().await?.result(true).into())
}

async fn pull(call: &Call<'_>) -> Result<Outcome, Failure> {
    let helm = Helm::new(call, "pull").flags(&[
        ("destination", "--destination"),
        ("chart_version", "--version"),
        ("repo_url", "--repo"),
        ("repo_username", "--username"),
        ("repo_password", "--password"),
        ("pass_credentials", "--pass-credentials"),
        ("verify_chart", "--verify"),
        ("verify_chart_keyring", "--keyring"),
        ("provenance", "--prov"),
        ("chart_ca_cert", "--ca-file"),
        ("chart_ssl_cert_file", "--cert-file"),
        ("chart_ssl_key_file", "--key-file"),
        ("skip_tls_certs_check", "--insecure-skip-tls-verify"),
        ("chart_devel", "--devel"),
        ("untar_chart", "--untar"),
    ]);
    Ok(helm.operands(&["chart_ref"]).act().await?.result(true).into())
}
