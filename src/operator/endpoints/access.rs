//! Who may read metrics and explanations. The API server says who a caller is, and whether they may.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::AUTHORIZATION;

use super::server::Peer;
use crate::cluster::{Cluster, Error, ObjectRef, Verb, Write};
use crate::value::{Map, Value, map};

/// The right to get this path opens the whole server, explanations too.
pub const METRICS: &str = "/metrics";

/// Istio's sidecar passes other Pods' connections on from this address.
const MESH_INBOUND: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 6);

/// A caller on loopback is in the Pod, or has the right to forward its ports.
pub async fn require_loopback_or_rights(cluster: State<Arc<Cluster>>, request: Request, next: Next) -> Response {
    let address = request.extensions().get::<Peer>().map(|Peer(peer)| peer.ip().to_canonical());
    match address.is_some_and(|address| address.is_loopback() && address != MESH_INBOUND) {
        true => next.run(request).await,
        false => require_rights(cluster, request, next).await,
    }
}

pub async fn require_rights(State(cluster): State<Arc<Cluster>>, request: Request, next: Next) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let verdict = match header.filter(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty()) {
        Some((_, token)) => decide(&cluster, token).await,
        None => Ok(StatusCode::UNAUTHORIZED),
    };
    let code = verdict.unwrap_or_else(|error| {
        tracing::error!(target: "understudy::metrics", %error, "Cannot review a caller's rights");
        StatusCode::INTERNAL_SERVER_ERROR
    });
    if code.is_success() { next.run(request).await } else { (code, code.to_string()).into_response() }
}

async fn decide(cluster: &Cluster, token: &str) -> Result<StatusCode, Error> {
    let identity = review(cluster, "authentication.k8s.io/v1", "TokenReview", map! { "token" => token }).await?;
    if !identity["authenticated"].is_truthy() {
        return Ok(StatusCode::UNAUTHORIZED);
    }
    let user = &identity["user"];
    let question = map! {
        "user" => &user["username"],
        "uid" => &user["uid"],
        "groups" => &user["groups"],
        "extra" => &user["extra"],
        "nonResourceAttributes" => map! { "path" => METRICS, "verb" => "get" },
    };
    let answer = review(cluster, "authorization.k8s.io/v1", "SubjectAccessReview", question).await?;
    Ok(if answer["allowed"].is_truthy() { StatusCode::OK } else { StatusCode::FORBIDDEN })
}

/// Returns the review's `status`.
async fn review(cluster: &Cluster, api_version: &str, kind: &str, spec: Map) -> Result<Value, Error> {
    let target = ObjectRef::new(&cluster.kind(api_version, kind).await?, "", "");
    let answer = cluster.send(Write::new(&target, Verb::Create, map! { "spec" => spec }).request()?).await?;
    Ok(answer["status"].clone())
}
