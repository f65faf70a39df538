//! Passing one request of a child process on. The journal hears of every object that it names.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, EXPECT, HOST, TRANSFER_ENCODING};
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use kube::client::Body;

use super::exchange::{exchange, parameter};
use super::route::Route;
use super::write::write;
use crate::cluster::{Error, Kind, ObjectRef, Query, Session};

/// The API server itself takes 3 MiB.
const LARGEST_BODY: usize = 16 << 20;
/// Subresources that lead to a container rather than to stored state.
const STREAMS: [&str; 4] = ["exec", "attach", "portforward", "proxy"];

pub(super) async fn answer(session: &Session, mut request: Request<Incoming>) -> Response<Body> {
    let upgrade = hyper::upgrade::on(&mut request);
    let (mut head, body) = request.into_parts();
    let Ok(body) = Limited::new(body, LARGEST_BODY).collect().await else {
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, "the body is cut short or larger than 16 MiB");
    };
    for name in [AUTHORIZATION, HOST, CONTENT_LENGTH, TRANSFER_ENCODING, EXPECT] {
        head.headers.remove(name);
    }
    session.distrust_cache();
    let is_about_objects = Route::parse(head.uri.path()).is_some();
    let relayed = relay(session, head, body.to_bytes()).await;
    let is_answer =
        |code: StatusCode| code.as_u16() < 400 || matches!(code, StatusCode::NOT_FOUND | StatusCode::CONFLICT);
    if is_about_objects && !relayed.as_ref().is_ok_and(|response| is_answer(response.status())) {
        // The child may carry on without what it asked for.
        session.caveats.note_incomplete();
    }
    match relayed {
        Ok(mut response) => {
            if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                tokio::spawn(splice(upgrade, hyper::upgrade::on(&mut response)));
            }
            response
        }
        Err(error @ (Error::Fenced | Error::StaleRead(_))) => refusal(StatusCode::FORBIDDEN, &error.to_string()),
        Err(error) => refusal(StatusCode::BAD_GATEWAY, &error.to_string()),
    }
}

pub(super) fn refusal(code: StatusCode, message: &str) -> Response<Body> {
    let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
    let status = serde_json::json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": message,
    });
    let mut response = Response::new(status.to_string().into_bytes().into());
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

async fn splice(client: OnUpgrade, server: OnUpgrade) -> std::io::Result<()> {
    let (client, server) = tokio::try_join!(client, server).map_err(std::io::Error::other)?;
    tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server)).await.map(drop)
}

async fn relay(session: &Session, head: Parts, body: Bytes) -> Result<Response<Body>, Error> {
    let cluster = session.cluster().await?;
    let uri = head.uri.clone();
    let route = Route::parse(uri.path());
    let is_stream = route.as_ref().and_then(|route| route.subresource).is_some_and(|name| STREAMS.contains(&name));
    let is_write = !head.method.is_safe();
    if is_write || is_stream {
        cluster.check_fence()?;
    }
    if let Some(route) = route
        && let Some(kind) = stored_kind(session, &route).await?
    {
        let object = ObjectRef::new(&kind, route.namespace, &route.name);
        let is_list = !is_write && object.name.is_empty();
        let query = match is_list {
            true => Query::selecting(&kind, route.namespace, &parameter(&head, "labelSelector"), ""),
            false => Query::from(&object),
        };
        if is_list {
            session.note_proxied_list(query.clone());
        } else if !object.name.is_empty() {
            session.touch(&object);
        }
        // Touching an object restores the watch on dependents of its kind.
        let store = (!is_list && !is_stream).then(|| session.store(&kind, route.namespace)).flatten();
        if let Some(store) = store.filter(|_| is_write) {
            store.first_list(&query).await;
        }
        if is_write && !is_stream && parameter(&head, "dryRun").is_empty() {
            return write(session, cluster, object, route.subresource, head, body).await;
        }
        let is_plain_read = !is_write && route.subresource.is_none() && parameter(&head, "watch").is_empty();
        if is_plain_read && (!is_list || kind.is("", "Secret")) {
            let (reply, answer) = exchange(session, cluster, &query, head, body).await?;
            if !is_list && answer["kind"] == kind.name.as_str() {
                session.note_read(&query, std::slice::from_ref(&answer));
                session.claim_if_shared(&object, answer).await;
            }
            return Ok(reply.map(|text| text.into_bytes().into()));
        }
    }
    cluster.transport.forward(Request::from_parts(head, body.into())).await
}

async fn stored_kind(session: &Session, route: &Route<'_>) -> Result<Option<Arc<Kind>>, Error> {
    let kind = crate::cluster::optional(session.kind(&route.api_version, route.plural, true).await)?;
    Ok(kind.filter(|kind| kind.is_stored() && *kind.api_version == route.api_version && kind.plural == route.plural))
}
