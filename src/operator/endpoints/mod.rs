//! What the operator serves: probes and metrics.

mod access;
mod server;

use std::sync::Arc;

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::get;
use http::header::CONTENT_TYPE;

use crate::cluster::Cluster;

/// Addresses are as Go writes them. `None` turns an endpoint off.
pub struct Endpoints {
    pub probes: Option<String>,
    pub metrics: Option<String>,
    pub secure_metrics: bool,
    pub require_rbac: bool,
    pub http2: bool,
}

/// Renders the page of metrics.
pub type Scrape = Arc<dyn Fn() -> String + Send + Sync>;

impl Endpoints {
    /// Binds the ports and serves them until the process ends.
    pub async fn serve(&self, cluster: &Arc<Cluster>, scrape: Scrape) -> anyhow::Result<()> {
        if let Some(address) = &self.metrics {
            let page = move || async move { ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], scrape()).into_response() };
            let mut routes = Router::new().route("/metrics", get(page));
            if self.require_rbac {
                routes = routes.layer(axum::middleware::from_fn_with_state(cluster.clone(), access::require_rights));
            }
            let tls = self.secure_metrics.then(|| server::Tls::new(self.http2)).transpose()?;
            server::start("metrics", address, routes, tls).await?;
        }
        if let Some(address) = &self.probes {
            // Unconditional: a watch that waits for its CRD, or a standby, is no reason to restart the Pod.
            let paths = ["/healthz", "/healthz/healthz", "/healthz/ping", "/readyz", "/readyz/readyz"];
            let routes = paths.into_iter().fold(Router::new(), |routes, path| routes.route(path, get("ok")));
            server::start("probes", address, routes, None).await?;
        }
        Ok(())
    }
}
