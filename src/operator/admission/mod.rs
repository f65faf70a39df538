//! `validate:` on a watch, as a validating webhook. Every replica serves it, whether or not it holds a lease.
//!
//! `review` answers the API server, `registration` tells the API server to ask, `certificate` is what it trusts, and
//! `read_only` refuses a role that would write.

mod certificate;
mod configuration;
mod read_only;
mod registration;
mod review;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::bail;
use configuration::Destination;
pub use read_only::first_write;
use registration::Registrar;
pub use registration::Registration;
use review::Reviewer;

use super::Shared;
use super::controller::Controller;
use super::endpoints::server;

/// The webhook's flags.
pub struct Webhook {
    /// As Go writes one. `None` chooses by whether there is a `service`; `0` turns admission off.
    pub address: Option<String>,
    pub service: Option<Service>,
}

/// The Service that leads the API server to the replicas.
#[derive(Clone)]
pub struct Service {
    pub namespace: String,
    pub name: String,
    pub port: u16,
}

/// Serves the webhook and makes a first attempt to register it. `None` if there is nothing to serve.
pub(super) async fn start(
    shared: &Arc<Shared>,
    controllers: &[Arc<Controller>],
) -> anyhow::Result<Option<Registration>> {
    let Webhook { address, service } = &shared.config.webhook;
    let validated: Vec<_> = controllers.iter().filter(|it| it.watch.validate.is_some()).cloned().collect();
    // With a Service and nothing to validate, we still empty what an earlier release of the operator registered.
    if validated.is_empty() && service.is_none() {
        return Ok(None);
    }
    if matches!(address.as_deref(), Some("" | "0")) {
        tracing::warn!(target: "understudy::admission", "Admission is off, so `validate` has no effect");
        return Ok(None);
    }
    if service.is_none() && !is_loopback(shared.cluster.config().cluster_url.host().unwrap_or_default()) {
        bail!(
            "a watch has `validate`, and the API server must be able to reach it: \
             give --webhook-service, or --webhook-bind-address=0 to go without"
        );
    }
    let address = address.as_deref().unwrap_or(if service.is_some() { ":9443" } else { "127.0.0.1:0" });
    let serving = certificate::Serving::default();
    let bound = server::start("admission", address, Reviewer::routes(shared, &validated)?, Some(serving.tls())).await?;
    let destination = service.clone().map_or_else(|| Destination::Local(reachable(bound)), Destination::Service);
    Ok(Some(Registrar::new(shared.clone(), validated, destination, serving).start().await))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn reachable(bound: SocketAddr) -> SocketAddr {
    if bound.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, bound.port()).into() } else { bound }
}
