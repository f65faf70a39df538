//! Finding the operator's Pods by their Leases, and reaching their metrics servers by port-forwarding.
//!
//! The API server's own proxy would drop the caller's token, and could not reach a server bound to loopback.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::Pod;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::Arguments;
use crate::cli::common::connection;
use crate::cluster::{Cluster, Error, ObjectRef, Options, Query, Request, optional};
use crate::diagnostic::Diagnostic;
use crate::operator::explain::is_called;
use crate::operator::{KINDS_ANNOTATION, LEASE_LABEL};
use crate::value::Value;

const DEFAULT_METRICS_ADDRESS: &str = ":8443";

pub struct Operator {
    cluster: Arc<Cluster>,
    pub namespace: String,
    pub pods: Vec<String>,
    pub resource_namespace: String,
}

/// Carries one connection from a loopback port to a Pod.
pub struct Tunnel {
    pub url: String,
    _relay: AbortOnDropHandle<std::io::Result<()>>,
}

impl Operator {
    pub async fn find(arguments: &Arguments) -> anyhow::Result<Operator> {
        let config = connection(arguments.kubeconfig.as_deref(), arguments.context.clone()).await?;
        let resource_namespace = arguments.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let cluster = Cluster::new(config, Options::default())?;
        let given = arguments.operator.as_deref().unwrap_or_default();
        let (namespace, pods) = match given.split_once('/') {
            Some((namespace, pod)) => (namespace.to_owned(), vec![pod.to_owned()]),
            None => {
                let leases = match our_leases(&cluster, given).await {
                    Err(error) if error.is_forbidden() && given.is_empty() => {
                        our_leases(&cluster, &resource_namespace).await
                    }
                    listed => listed,
                };
                let leases = leases.context("cannot look for the operator's Lease")?;
                the_only_one(holders(&cluster, &leases, &arguments.kind).await?, &arguments.kind)?
            }
        };
        Ok(Operator { cluster, namespace, pods, resource_namespace })
    }

    pub async fn tunnel(&self, pod: &str) -> anyhow::Result<Tunnel> {
        let target = ObjectRef::new(&self.cluster.kind("v1", "Pod").await?, &self.namespace, pod);
        let definition = optional(self.cluster.send(Request::get(target.path()?)).await)?;
        let (scheme, port) =
            metrics_server(&definition.context("there is none; an operator outside the cluster needs --url")?)?;
        let pods = kube::Api::<Pod>::namespaced(self.cluster.config().clone().try_into()?, &self.namespace);
        let mut forwarder = pods.portforward(pod, &[port]).await.context("cannot forward its port")?;
        let mut far = forwarder.take_stream(port).context("the port is not forwarded")?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("{scheme}://{}", listener.local_addr()?);
        let relay = tokio::spawn(async move {
            let (_forwarder, (mut near, _)) = (forwarder, listener.accept().await?);
            tokio::io::copy_bidirectional(&mut near, &mut far).await.map(drop)
        });
        Ok(Tunnel { url, _relay: AbortOnDropHandle::new(relay) })
    }
}

async fn our_leases(cluster: &Cluster, namespace: &str) -> Result<Vec<Value>, Error> {
    let (kind, (label, value)) = (cluster.kind("coordination.k8s.io/v1", "Lease").await?, LEASE_LABEL);
    cluster.fetch(&Query::selecting(&kind, namespace, &format!("{label}={value}"), "")).await
}

/// By namespace, the Pods that hold a lease for the kind called `wanted`.
async fn holders(
    cluster: &Cluster,
    leases: &[Value],
    wanted: &str,
) -> Result<BTreeMap<String, BTreeSet<String>>, Error> {
    let mut holders = BTreeMap::<String, BTreeSet<String>>::new();
    for lease in leases {
        let (metadata, holder) = (&lease["metadata"], lease["spec"]["holderIdentity"].as_str().unwrap_or_default());
        let Some((pod, _uuid)) = holder.split_once('_') else { continue };
        let kinds = metadata["annotations"][KINDS_ANNOTATION].as_str().unwrap_or_default().split(',');
        for (api_version, kind) in kinds.filter_map(|kind| kind.rsplit_once('/')) {
            if optional(cluster.kind(api_version, kind).await)?.is_some_and(|kind| is_called(&kind, wanted)) {
                holders.entry(metadata["namespace"].to_string()).or_default().insert(pod.to_owned());
            }
        }
    }
    Ok(holders)
}

/// With several we do not guess, since whoever can write a Lease could have a token sent to a Pod of theirs.
fn the_only_one(
    mut holders: BTreeMap<String, BTreeSet<String>>,
    kind: &str,
) -> Result<(String, Vec<String>), Diagnostic> {
    if holders.len() > 1 {
        let namespaces = holders.into_keys().collect::<Vec<_>>().join(", ");
        return Err(Diagnostic::new(format!("operators of `{kind}` run in several namespaces: {namespaces}"))
            .with_help("choose one with --operator NAMESPACE".to_owned()));
    }
    let (namespace, pods) = holders.pop_first().ok_or_else(|| {
        Diagnostic::new(format!("found no Lease that an operator of `{kind}` holds"))
            .with_help("name its Pod with --operator NAMESPACE/POD, or its metrics server with --url".to_owned())
    })?;
    Ok((namespace, pods.into_iter().collect()))
}

/// The scheme and the port, from the flags in a Pod's definition.
fn metrics_server(pod: &Value) -> anyhow::Result<(&'static str, u16)> {
    let lines = pod["spec"]["containers"].items().flat_map(|it| it["command"].items().chain(it["args"].items()));
    let mut words = lines.filter_map(Value::as_str).flat_map(str::split_whitespace);
    let (mut scheme, mut address) = ("http", DEFAULT_METRICS_ADDRESS);
    while let Some(word) = words.next() {
        match word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value))) {
            ("--metrics-secure", value) => {
                scheme = if value.is_none_or(|value| value.starts_with(['1', 't', 'T'])) { "https" } else { "http" };
            }
            ("--metrics-bind-address" | "--metrics-addr", value) => {
                address = value.or_else(|| words.next()).unwrap_or("0")
            }
            _ => {}
        }
    }
    ensure!(!matches!(address, "" | "0"), "its metrics server is off, and so it keeps no history");
    let port = address.rsplit(':').next().and_then(|port| port.parse().ok());
    Ok((scheme, port.with_context(|| format!("cannot tell its metrics port from `{address}`; use --url"))?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::map;

    #[test]
    fn the_metrics_server_is_read_from_the_flags() {
        let server = |args: &[&str]| {
            let pod = map! { "spec" => map! { "containers" => vec![map! { "args" => args.to_vec() }] } };
            metrics_server(&pod.into()).ok()
        };
        assert_eq!(server(&[]), Some(("http", 8443)));
        assert_eq!(server(&["--metrics-secure", "--metrics-bind-address", "[::]:9"]), Some(("https", 9)));
        assert_eq!(server(&["run --metrics-addr=127.0.0.1:8080 --metrics-secure=false"]), Some(("http", 8080)));
        assert_eq!(server(&["--metrics-bind-address=0"]), None);
        assert_eq!(server(&["--metrics-bind-address=:$(PORT)"]), None);
    }
}
