//! Passing one request of a child process on. Reads and streams go untouched; a write is treated as a module's is.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, EXPECT, HOST, TRANSFER_ENCODING,
};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use kube::client::Body;

use super::protobuf::Message;
use super::route::Route;
use crate::cluster::cache::Header;
use crate::cluster::connection::Flights;
use crate::cluster::transport::read_text;
use crate::cluster::{Cluster, Error, Kind, ObjectRef, Query, Session};
use crate::value::Value;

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
    match relay(session, head, body.to_bytes()).await {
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
    let reads_secrets =
        !is_write && route.as_ref().is_some_and(|route| route.api_version == "v1" && route.plural == "secrets");
    if is_write || is_stream {
        cluster.check_fence()?;
    }
    if let Some(route) = route.filter(|route| !is_stream && (is_write || !route.name.is_empty()))
        && let Some(kind) = stored_kind(session, &route).await?
    {
        let object = ObjectRef::new(&kind, route.namespace, &route.name);
        // Touching an object restores the watch on dependents of its kind.
        if let Some(store) = session.store(&kind, route.namespace).filter(|_| is_write) {
            store.first_list(&(&object).into()).await;
        }
        if is_write && parameter(&head, "dryRun").is_empty() {
            return write(session, cluster, object, route.subresource, head, body).await;
        }
    }
    if reads_secrets && parameter(&head, "watch").is_empty() {
        return Ok(exchange(session, cluster, head, body).await?.map(|text| text.into_bytes().into()));
    }
    cluster.transport.forward(Request::from_parts(head, body.into())).await
}

/// Forwards a request whose reply we must read too, and has the values of any Secret in it masked.
async fn exchange(
    session: &Session,
    cluster: &Cluster,
    mut head: Parts,
    body: Bytes,
) -> Result<Response<String>, Error> {
    // Clients decode by the reply's own media type, whichever they asked for.
    if let Some(accepted) = head.headers.get(ACCEPT).and_then(|accepted| accepted.to_str().ok()) {
        let json = accepted.replace("application/vnd.kubernetes.protobuf", "application/json");
        head.headers.insert(ACCEPT, json.try_into().map_err(Error::transport)?);
    }
    head.headers.remove(ACCEPT_ENCODING);
    let is_about_secrets = head.uri.path().contains("/secrets");
    let (reply, body) = cluster.transport.forward(Request::from_parts(head, body.into())).await?.into_parts();
    let text = read_text(body).await?;
    if is_about_secrets {
        let (kind, answer) =
            (cluster.kind("v1", "Secret").await?, serde_json::from_str::<Value>(&text).unwrap_or_default());
        // Helm's records are whole compressed releases, which no task prints.
        let secrets = answer["items"].items().chain([&answer]).filter(|secret| secret["type"] != "helm.sh/release.v1");
        secrets.for_each(|secret| session.learn_secrets(&kind, secret));
    }
    Ok(Response::from_parts(reply, text))
}

async fn stored_kind(session: &Session, route: &Route<'_>) -> Result<Option<Arc<Kind>>, Error> {
    let kind = crate::cluster::optional(session.kind(&route.api_version, route.plural, true).await)?;
    Ok(kind.filter(|kind| kind.is_stored() && *kind.api_version == route.api_version && kind.plural == route.plural))
}

async fn write(
    session: &Session,
    cluster: &Cluster,
    mut object: ObjectRef,
    subresource: Option<&str>,
    head: Parts,
    mut body: Bytes,
) -> Result<Response<Body>, Error> {
    let is_deletion = head.method == Method::DELETE;
    let creates = head.method == Method::POST && subresource.is_none();
    let applies =
        head.headers.get(CONTENT_TYPE).is_some_and(|media| media.as_bytes().starts_with(b"application/apply-patch"));
    if creates || (applies && subresource.is_none()) {
        let existing = if creates { None } else { cluster.fetch(&Query::from(&object)).await?.pop() };
        body = with_owner(session, &mut object, body, existing.as_ref());
    }
    session.confirm_absences(creates.then_some(&object)).await?;
    // The lease may have gone during the waits above.
    cluster.check_fence()?;

    let mut flights = session.take_off(cluster, &object);
    let mut members = members_in_flight(session, cluster, &object, &head);
    let (reply, text) = exchange(session, cluster, head, body).await?.into_parts();
    let error = (!reply.status.is_success()).then(|| Error::Refused { code: reply.status, body: text.clone() });
    match &error {
        Some(error) => flights.fail(error),
        None if is_deletion && object.name.is_empty() => land_members(&mut members, &text),
        None => flights.land(&text, subresource, is_deletion),
    }
    if creates {
        session.note_creation(&object, error.as_ref())?;
    }
    cluster.note_definition(&object, is_deletion);
    Ok(Response::from_parts(reply, text.into_bytes().into()))
}

/// Also learns the object's name. A body that we cannot read is left for the server to refuse.
fn with_owner(session: &Session, object: &mut ObjectRef, body: Bytes, existing: Option<&Value>) -> Bytes {
    let stamp = session.stamp(&object.kind, &object.namespace);
    let stamp = stamp.filter(|stamp| existing.is_none_or(|existing| stamp.is_on(existing)));
    if let Some(message) = Message::parse(&body) {
        object.name = message.name().into();
        return stamp.map(|stamp| message.stamped(&stamp).into()).unwrap_or_else(|| body.clone());
    }
    let parsed = serde_json::from_slice(&body).ok().or_else(|| crate::yaml::parse(str::from_utf8(&body).ok()?).ok());
    let Some(mut definition) = parsed.filter(|definition: &Value| definition.as_map().is_some()) else { return body };
    session.learn_secrets(&object.kind, &definition);
    if object.name.is_empty() {
        object.name = ObjectRef::of(&object.kind, &definition).name;
    }
    stamp.map_or(body, |stamp| {
        stamp.put_on(&mut definition);
        definition.to_compact_json().into()
    })
}

/// The objects that the deletion of a whole collection is about to hit.
fn members_in_flight(
    session: &Session,
    cluster: &Cluster,
    object: &ObjectRef,
    head: &Parts,
) -> Vec<(ObjectRef, Flights)> {
    let store = session
        .store(&object.kind, &object.namespace)
        .filter(|_| head.method == Method::DELETE && object.name.is_empty());
    let query = Query::selecting(&object.kind, &object.namespace, &parameter(head, "labelSelector"), "");
    let members = store.map(|store| store.names(&query)).unwrap_or_default();
    members.into_iter().map(|member| (member.clone(), session.take_off(cluster, &member))).collect()
}

/// The reply lists the objects as they were, so those with finalizers stay in doubt.
fn land_members(members: &mut [(ObjectRef, Flights)], reply: &str) {
    let Ok(page) = serde_json::from_str::<crate::cluster::transport::Page<'_>>(reply) else { return };
    let deleted = page.items().filter_map(|item| Some((Header::parse(item).ok()?, item)));
    let deleted: std::collections::HashMap<_, _> = deleted
        .filter(|(header, _)| !header.has_finalizers())
        .map(|(header, item)| (header.metadata.name, item))
        .collect();
    for (member, flights) in members {
        if let Some(item) = deleted.get(member.name.as_str()) {
            flights.land(item, None, true);
        }
    }
}

fn parameter(head: &Parts, wanted: &str) -> String {
    let mut pairs = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    pairs.find_map(|(name, value)| (name == wanted).then(|| value.into_owned())).unwrap_or_default()
}
