//! Requests as data: a raw one, and a write to one object.

use bytes::Bytes;
use http::Method;

use super::marks::FIELD_MANAGER;
use super::{Error, ObjectRef};
use crate::value::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub(super) method: Method,
    pub(super) url: String,
    pub(super) accept: &'static str,
    pub(super) body: Option<(&'static str, Bytes)>,
    /// Whether sending it twice does no more than sending it once.
    pub(super) repeatable: bool,
}

impl Request {
    pub fn get(path: impl Into<String>) -> Request {
        Request { method: Method::GET, url: path.into(), accept: "application/json, */*", body: None, repeatable: true }
    }

    /// Adds a query parameter, unless `value` is empty.
    pub fn query(mut self, name: &str, value: &str) -> Request {
        if !value.is_empty() {
            self.url.push(if self.url.contains('?') { '&' } else { '?' });
            self.url.extend([name, "="].into_iter().chain(form_urlencoded::byte_serialize(value.as_bytes())));
        }
        self
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Create,
    Replace,
    MergePatch,
    StrategicPatch,
    JsonPatch,
    /// Server-side apply.
    Apply {
        manager: String,
        force: bool,
    },
    /// The body holds the `DeleteOptions`, or is null.
    Delete,
}

#[derive(Clone, Debug)]
pub struct Write {
    /// The name is empty if the server is to generate it.
    pub object: ObjectRef,
    pub verb: Verb,
    pub body: Value,
    pub subresource: Option<&'static str>,
    pub dry_run: bool,
    /// Whether a session gives what this creates an owner.
    pub owned: bool,
}

impl Write {
    pub fn new(object: &ObjectRef, verb: Verb, body: impl Into<Value>) -> Write {
        Write { object: object.clone(), verb, body: body.into(), subresource: None, dry_run: false, owned: true }
    }

    pub fn subresource(self, name: &'static str) -> Write {
        Write { subresource: Some(name), ..self }
    }

    pub fn dry_run(self, dry_run: bool) -> Write {
        Write { dry_run, ..self }
    }

    /// The raw form, for a write that should go past the cache.
    pub fn request(&self) -> Result<Request, Error> {
        let url = match (self.subresource, &self.verb) {
            (Some(subresource), _) => format!("{}/{subresource}", self.object.path()?),
            (None, Verb::Create) => self.object.collection_path()?,
            (None, _) => self.object.path()?,
        };
        let (method, media_type) = match self.verb {
            Verb::Create => (Method::POST, "application/json"),
            Verb::Replace => (Method::PUT, "application/json"),
            Verb::MergePatch => (Method::PATCH, "application/merge-patch+json"),
            Verb::StrategicPatch => (Method::PATCH, "application/strategic-merge-patch+json"),
            Verb::JsonPatch => (Method::PATCH, "application/json-patch+json"),
            Verb::Apply { .. } => (Method::PATCH, "application/apply-patch+yaml"),
            Verb::Delete => (Method::DELETE, "application/json"),
        };
        let mut body = self.body.clone();
        // The server ignores a deletion's query if it has a body.
        if self.dry_run && self.verb == Verb::Delete {
            body.set("dryRun", vec!["All"]);
        }
        let body = (!body.is_null()).then(|| (media_type, body.to_compact_json().into()));
        let repeatable = self.dry_run || !matches!(self.verb, Verb::Create | Verb::JsonPatch | Verb::Delete);
        let request = Request { method, body, repeatable, ..Request::get(url) }
            .query("dryRun", if self.dry_run { "All" } else { "" });
        Ok(match &self.verb {
            Verb::Apply { manager, force } => request.query("fieldManager", manager).query("force", &force.to_string()),
            Verb::Delete => request,
            // Named outright, since a proxy on the way may change the `User-Agent`, and our marks rest on this name.
            _ => request.query("fieldManager", FIELD_MANAGER),
        })
    }
}
