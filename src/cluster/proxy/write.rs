//! A child process's write, treated as a module's is: it gets an owner, the cache shows it and the journal has it.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use kube::client::Body;

use super::exchange::{exchange, parameter};
use super::protobuf::Message;
use crate::cluster::cache::Header;
use crate::cluster::connection::Flights;
use crate::cluster::marks::Creator;
use crate::cluster::{Cluster, Error, LAST_APPLIED, ObjectRef, Query, Session};
use crate::value::Value;

pub(super) async fn write(
    session: &Session,
    cluster: &Cluster,
    mut object: ObjectRef,
    subresource: Option<&str>,
    head: Parts,
    mut body: Bytes,
) -> Result<Response<Body>, Error> {
    let is_deletion = head.method == Method::DELETE;
    let creates = head.method == Method::POST && subresource.is_none();
    let media_type = head.headers.get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    let applies = media_type.starts_with(b"application/apply-patch") && subresource.is_none();
    let replaces = head.method == Method::PUT && subresource.is_none();
    let starts_work = creates && object.kind.runs_to_an_end() && !is_helm(&head);
    let is_json_patch = media_type.starts_with(b"application/json-patch");
    let mut before = cluster.peek(&object).and_then(|snapshot| snapshot.value().ok());
    if creates || applies || replaces {
        before = if creates { None } else { cluster.fetch(&Query::from(&object)).await?.pop() };
        body = with_owner(session, &mut object, &head, body, before.as_ref());
    }
    session.confirm_absences(creates.then_some(&object)).await?;
    // The lease may have gone during the waits above.
    cluster.check_fence()?;

    let mut flights = session.take_off(cluster, &object);
    let mut members = members_in_flight(session, cluster, &object, &head);
    let (reply, answer) = exchange(session, cluster, &Query::from(&object), head, body).await?;
    let error =
        (!reply.status().is_success()).then(|| Error::Refused { code: reply.status(), body: reply.body().clone() });
    match &error {
        Some(error) => flights.fail(error),
        None if is_deletion && object.name.is_empty() => land_members(&mut members, reply.body()),
        None => flights.land(reply.body(), subresource, is_deletion),
    }
    if creates {
        session.note_creation(&object, error.as_ref())?;
    }
    cluster.note_definition(&object, is_deletion);
    if error.is_none() && subresource.is_none() {
        if starts_work {
            session.caveats.note_unrepeatable("started a Job or a Pod by a command");
        } else if is_json_patch {
            session.caveats.note_unrepeatable("sent a JSON patch");
        }
        members.iter().for_each(|(member, _)| session.note_deleted(member));
        note_written(session, &object, before.as_ref(), answer, reply.status(), is_deletion).await;
    }
    Ok(reply.map(|text| text.into_bytes().into()))
}

async fn note_written(
    session: &Session,
    sent: &ObjectRef,
    before: Option<&Value>,
    after: Value,
    code: StatusCode,
    is_deletion: bool,
) {
    if is_deletion {
        session.note_deleted(sent);
        return session.note_proxied_change("deleted", sent);
    }
    let object = if sent.name.is_empty() { ObjectRef::of(&sent.kind, &after) } else { sent.clone() };
    let version = |object: &Value| object["metadata"]["resourceVersion"].clone();
    if code == StatusCode::CREATED {
        session.note_created(sent, &after);
        session.note_proxied_change("created", &object);
    } else if before.is_none_or(|before| version(before) != version(&after)) {
        session.note_proxied_change("updated", &object);
    }
    session.declare(&object, &after);
    session.claim(&object, after).await.inspect_err(|_| session.caveats.note_incomplete()).ok();
}

/// Gives a new object its owner, or has one that takes the place of `existing` keep it. Also learns the object's
/// name. A body that we cannot read is left for the server to refuse.
fn with_owner(session: &Session, object: &mut ObjectRef, head: &Parts, body: Bytes, existing: Option<&Value>) -> Bytes {
    let stamp = session.stamp(&object.kind, &object.namespace);
    let stamp = stamp.filter(|stamp| existing.is_none_or(|existing| stamp.is_on(existing)));
    if let Some(message) = Message::parse(&body) {
        object.name = message.name().into();
        if existing.is_none() {
            session.note_sending(object, &Value::Null, true);
        }
        return stamp.map(|stamp| message.stamped(&stamp).into()).unwrap_or_else(|| body.clone());
    }
    let parsed = serde_json::from_slice(&body).ok().or_else(|| crate::yaml::parse(str::from_utf8(&body).ok()?).ok());
    let Some(mut definition) = parsed.filter(|definition: &Value| definition.as_map().is_some()) else { return body };
    if definition["type"] != "helm.sh/release.v1" {
        session.learn_secrets(&object.kind, &definition);
    }
    if object.name.is_empty() {
        object.name = ObjectRef::of(&object.kind, &definition).name;
    }
    match (existing, stamp) {
        (Some(live), _) => session.keep_owner(object, &mut definition, live, head.method == Method::PUT),
        (None, _) if session.may_prune() && is_declaration(head, &definition) => {
            session.adopt(object, &mut definition, Creator::ChildProcess(&field_manager(head)));
        }
        (None, stamp) => stamp.iter().for_each(|stamp| stamp.put_on(&mut definition)),
    }
    if existing.is_none() {
        session.note_sending(object, &definition, true);
    }
    definition.to_compact_json().into()
}

/// Whether later runs can be expected to apply this object again for as long as they want it. That is not so after
/// `kubectl create`, and Helm, which prunes its own objects, touches none while their release is unchanged.
fn is_declaration(head: &Parts, definition: &Value) -> bool {
    let metadata = &definition["metadata"];
    let is_applied = head.method == Method::PATCH || metadata["annotations"].get(LAST_APPLIED).is_some();
    is_applied && !is_helm(head)
}

fn is_helm(head: &Parts) -> bool {
    field_manager(head).to_lowercase().starts_with("helm")
}

/// As the API server names the writer.
fn field_manager(head: &Parts) -> String {
    let agent = head.headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok()?.split('/').next());
    Some(parameter(head, "fieldManager")).filter(|given| !given.is_empty()).unwrap_or(agent.unwrap_or_default().into())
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
