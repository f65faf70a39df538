//! What the operator serves: probes, metrics and explanations.

mod access;
pub mod server;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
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
            let routes = if self.require_rbac {
                let guard = from_fn_with_state(cluster.clone(), access::require_rights);
                beside_metrics.route(access::METRICS, get(page)).layer(guard)
            } else {
                let guard = from_fn_with_state(cluster.clone(), access::require_loopback_or_rights);
                beside_metrics.route_layer(guard).route(access::METRICS, get(page))
            };
            let tls = self.secure_metrics.then(|| server::mounted_or_self_signed(self.http2)).transpose()?;
            server::start("metrics", address, routes, tls).await?;
        }
        if let Some(address) = &self.probes {
            server::start("probes", address, probes(), None).await?;
        }
        Ok(())
    }
}

/// A watch that waits for its CRD, or a standby, is no reason to restart the Pod. A task that has died is.
fn probes() -> Router {
    let alive = || async {
        let dead = crate::supervisor::dead_task();
        dead.map_or(Ok("ok"), |task| Err((StatusCode::INTERNAL_SERVER_ERROR, format!("the task `{task}` has crashed"))))
    };
    let routes =
        ["/readyz", "/readyz/readyz"].into_iter().fold(Router::new(), |routes, path| routes.route(path, get("ok")));
    ["/healthz", "/healthz/healthz", "/healthz/ping"]
        .into_iter()
        .fold(routes, |routes, path| routes.route(path, get(alive)))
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

#[cfg(test)]
mod tests {
    use tower::ServiceExt;

    use super::*;

    #[tokio::test]
    async fn a_task_that_crashes_fails_the_liveness_probe() {
        let status = async || {
            let request = http::Request::get("/healthz").body(axum::body::Body::empty()).unwrap();
            probes().oneshot(request).await.unwrap().status()
        };
        crate::supervisor::spawn("finite", async {}).await.unwrap();
        assert_eq!(status().await, StatusCode::OK);
        crate::supervisor::spawn("faulty", async { panic!("on purpose") }).await.unwrap();
        assert_eq!(status().await, StatusCode::INTERNAL_SERVER_ERROR);
    }
}
