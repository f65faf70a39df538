//! What the operator serves: probes, metrics and explanations.

mod access;
pub mod server;

use std::sync::Arc;

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use http::StatusCode;
use http::header::CONTENT_TYPE;

use crate::cluster::Cluster;
use crate::modules::record_metric;

/// Where upstream takes a role's metrics. `osdk_metric` needs no port here, but a role may post with `uri` or `curl`.
const METRICS_INTAKE: &str = "127.0.0.1:5050";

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
    pub async fn serve(&self, cluster: &Arc<Cluster>, scrape: Scrape, beside_metrics: Router) -> anyhow::Result<()> {
        if let Some(address) = &self.metrics {
            let page = move || async move { ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], scrape()).into_response() };
            let mut routes = beside_metrics.route(access::METRICS, get(page));
            if self.require_rbac {
                routes = routes.layer(axum::middleware::from_fn_with_state(cluster.clone(), access::require_rights));
            }
            let tls = self.secure_metrics.then(|| server::mounted_or_self_signed(self.http2)).transpose()?;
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

/// The port is fixed, so another operator on this host may have it. That is no reason not to run.
pub async fn take_custom_metrics(registry: prometheus::Registry) {
    let record = move |body: String| async move {
        let recorded = serde_json::from_str(&body).map_err(|error| error.to_string());
        recorded.and_then(|body| record_metric(&registry, &body)).map_err(|cause| (StatusCode::BAD_REQUEST, cause))
    };
    let routes = Router::new().route("/metrics", post(record));
    if let Err(error) = server::start("custom metrics", METRICS_INTAKE, routes, None).await {
        tracing::info!(target: "understudy::cmd", cause = format!("{error:#}"), "Only osdk_metric can record metrics");
    }
}
