//! A child process's request whose reply we read as well as pass on.

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING};
use http::request::Parts;
use http::{Request, Response};

use crate::cluster::transport::read_text;
use crate::cluster::{Cluster, Error, Query, Session};
use crate::value::Value;

/// Forwards a request about `query` whose reply we must read too, and has the values of any Secret in it masked.
pub(super) async fn exchange(
    session: &Session,
    cluster: &Cluster,
    query: &Query,
    mut head: Parts,
    body: Bytes,
) -> Result<(Response<String>, Value), Error> {
    // Clients decode by the reply's own media type, whichever they asked for.
    if let Some(accepted) = head.headers.get(ACCEPT).and_then(|accepted| accepted.to_str().ok()) {
        let json = accepted.replace("application/vnd.kubernetes.protobuf", "application/json");
        head.headers.insert(ACCEPT, json.try_into().map_err(Error::transport)?);
    }
    head.headers.remove(ACCEPT_ENCODING);
    let (reply, body) = cluster.transport.forward(Request::from_parts(head, body.into())).await?.into_parts();
    let text = read_text(body).await?;
    let answer = Value::from_api_json(&text).unwrap_or_default();
    // Helm's records are whole compressed releases, which no task prints.
    let found = answer["items"].items().chain([&answer]).filter(|object| object["type"] != "helm.sh/release.v1");
    session.learn_secrets_found(query, found);
    Ok((Response::from_parts(reply, text), answer))
}

pub(super) fn parameter(head: &Parts, wanted: &str) -> String {
    let mut pairs = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    pairs.find_map(|(name, value)| (name == wanted).then(|| value.into_owned())).unwrap_or_default()
}
