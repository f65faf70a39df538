//! `k8s_cluster_info`: the server's version and kinds, and how we reach it.

use super::{connection, target};
use crate::cluster::Kind;
use crate::graph::Objects;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s_cluster_info",
    aliases: &["community.kubernetes.k8s_cluster_info"],
    summary: "Describes the cluster: its version and its APIs.",
    params: &[
        &[Param::new(
            "invalidate_cache",
            Type::Bool,
            "Has no effect: see the page on Kubernetes for how fresh the answer is.",
        )
        .default("true")],
        connection::PARAMS,
    ],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |known| {
        let defining = ["CustomResourceDefinition", "APIService"]
            .map(|kind| Objects { kind: Some(kind.into()), ..Objects::default() });
        target::reading(known, defining.into())
    },
    run: |call| Box::pin(run(call)),
};

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let session = connection::session(call).await?;
    let (cluster, max_age) = (session.cluster().await?, session.discovery_age());
    let groups = cluster.groups(max_age).await?;
    let api_versions = groups.iter().flat_map(|group| &group.api_versions).map(String::as_str).collect();
    let mut apis = Value::from(Map::new());
    for kind in cluster.kinds(api_versions, max_age).await {
        let preferred = groups.iter().any(|group| group.preferred == *kind.api_version);
        apis.map_at(&kind.api_version).set(kind.name.clone(), describe(&kind, preferred));
    }
    let server = map! { "kubernetes" => cluster.version(max_age).await? };
    let version = map! { "client" => env!("CARGO_PKG_VERSION"), "server" => server };
    Ok(map! { "changed" => false, "apis" => apis, "connection" => connection(cluster.config()), "version" => version }
        .into())
}

fn describe(kind: &Kind, preferred: bool) -> Map {
    map! {
        "categories" => kind.categories.clone(),
        "name" => &kind.plural,
        "namespaced" => kind.namespaced,
        "preferred" => preferred,
        "short_names" => kind.short_names.clone(),
        "singular_name" => &kind.singular,
    }
}

/// Without any credential.
fn connection(config: &kube::Config) -> Map {
    map! {
        "cert_file" => config.auth_info.client_certificate.clone(),
        "host" => config.cluster_url.to_string().trim_end_matches('/'),
        "password" => Value::Null,
        "proxy" => config.proxy_url.as_ref().and_then(|url| url.host()),
        "ssl_ca_cert" => config.root_cert_file.as_deref(),
        "username" => config.auth_info.username.clone(),
        "verify_ssl" => !config.accept_invalid_certs,
    }
}
