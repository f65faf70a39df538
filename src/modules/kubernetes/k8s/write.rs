//! The requests that bring one object to its definition, and when none is needed.

use http::StatusCode;

use super::{apply, vacuous};
use crate::cluster::marks::{Creator, HOLD_FINALIZER};
use crate::cluster::{Error, Kind, ObjectRef, Session, Verb, Write, Written, digest, optional};
use crate::modules::kubernetes::failure::{failed, unreadable};
use crate::modules::{Call, Failure};
use crate::value::{Map, Value, map};

/// An object may come, go or change between our look at it and our write. Then we look again.
const ATTEMPTS: usize = 4;

pub struct Writer<'a> {
    pub call: &'a Call<'a>,
    pub session: &'a Session,
}

#[derive(Default)]
pub struct Outcome {
    pub method: Option<&'static str>,
    pub before: Option<Value>,
    /// `None` if there is no object to show.
    pub after: Option<Value>,
    pub warnings: Vec<String>,
}

/// How an existing object is updated.
#[derive(Hash)]
enum Method {
    ServerSide(Verb),
    Apply,
    Replace,
    Patch(Vec<Verb>),
}

/// One try at bringing `live`, the object as last seen, to its definition.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    method: &'a Method,
    object: &'a ObjectRef,
    definition: &'a Value,
    live: Option<&'a Value>,
}

impl Method {
    fn of(call: &Call<'_>) -> Method {
        let args = &call.args;
        let verb = |name| if name == "merge" { Verb::MergePatch } else { Verb::StrategicPatch };
        match (args.flag("apply"), args.map("server_side_apply"), args.strings("merge_type")) {
            (true, Some(options), _) => Method::ServerSide(Verb::Apply {
                manager: options["field_manager"].to_string(),
                force: options["force_conflicts"].is_truthy(),
            }),
            (true, None, _) => Method::Apply,
            _ if args.flag("force") => Method::Replace,
            (.., types) if types.is_empty() => Method::Patch(vec![Verb::StrategicPatch, Verb::MergePatch]),
            (.., types) => Method::Patch(types.into_iter().map(verb).collect()),
        }
    }

    fn is_apply(&self) -> bool {
        matches!(self, Method::Apply | Method::ServerSide(_))
    }

    /// Its name in the result, and in an error.
    fn names(&self, exists: bool) -> (&'static str, &'static str) {
        match self {
            Method::Apply | Method::ServerSide(_) => ("apply", "apply"),
            _ if !exists => ("create", "create"),
            Method::Replace => ("replace", "replace"),
            Method::Patch(_) => ("update", "patch"),
        }
    }
}

impl Writer<'_> {
    fn hold(&self) -> Option<bool> {
        self.call.args.get("hold").map(Value::is_truthy)
    }

    fn is_owned(&self) -> bool {
        self.call.args.get("owned").is_none_or(Value::is_truthy)
    }

    async fn send(&self, object: &ObjectRef, verb: Verb, body: Value) -> Result<Written, Error> {
        let write = Write::new(object, verb, body).dry_run(self.call.check_mode);
        self.session.write(Write { owned: self.is_owned(), ..write }).await
    }

    pub async fn establish(&self, object: &ObjectRef, definition: &Value) -> Result<Outcome, Failure> {
        let method = Method::of(self.call);
        let mut attempt = 1;
        loop {
            let before = match self.look_up(object).await? {
                Some(live) if !self.call.check_mode => optional(self.session.claim(object, live).await)
                    .map_err(|error| failed("Failed to patch object", &error))?,
                other => other,
            };
            if before.is_none() && self.call.args.text("state") == "patched" && !method.is_apply() {
                let why = "was not found but will not be created as 'state' parameter has been set to 'patched'";
                return Ok(Outcome {
                    warnings: vec![format!("resource 'kind={},name={}' {why}", object.kind.name, object.name)],
                    ..Outcome::default()
                });
            }
            let (name, doing) = method.names(before.is_some());
            let overtaken = |error: &Error| match (&before, &method) {
                (_, Method::ServerSide(_)) => false,
                (Some(_), _) => error.is_not_found(),
                (None, _) => error.is_conflict(),
            };
            match self.write(Attempt { method: &method, object, definition, live: before.as_ref() }).await {
                Ok(Written { object, warnings }) => {
                    return Ok(Outcome { method: Some(name), before, after: Some(object), warnings });
                }
                Err(error) if overtaken(&error) && attempt < ATTEMPTS => attempt += 1,
                Err(error) => return Err(failed(&format!("Failed to {doing} object"), &error)),
            }
        }
    }

    async fn look_up(&self, object: &ObjectRef) -> Result<Option<Value>, Failure> {
        if object.name.is_empty() || !object.kind.verbs.iter().any(|verb| verb == "get") {
            return Ok(None);
        }
        self.session.find(object).await.map_err(unreadable)
    }

    async fn write(&self, attempt: Attempt<'_>) -> Result<Written, Error> {
        let Attempt { method, object, definition, live } = attempt;
        if method.is_apply() && object.name.is_empty() {
            return Err(Error::Invalid(format!(
                "name is required to apply {}.{}",
                object.kind.api_version, object.kind.name
            )));
        }
        let intent = digest((method, definition.to_compact_json(), self.hold(), self.is_owned()));
        if let Some(live) = live.filter(|_| self.session.is_settled(object, intent)) {
            return Ok(Written { object: live.clone(), warnings: Vec::new() });
        }
        let mut written = self.send_by(attempt).await?;
        // The next time, this definition goes as an update. That changes nothing if the server kept all of it.
        let is_repeatable = match (live, method) {
            (Some(_), _) | (None, Method::ServerSide(_)) => true,
            (None, Method::Replace) => false,
            (None, _) => kept(definition, &written.object),
        };
        written.object = self.adjust_hold(object, written.object).await?;
        if is_repeatable && !self.call.check_mode {
            let has_lost = written.warnings.iter().any(|text| text.starts_with("unknown field"))
                || drops_fields(&object.kind, definition, &written.object);
            self.session.settle(object, &written.object, if has_lost { self.session.in_part(intent) } else { intent });
        }
        Ok(written)
    }

    async fn send_by(&self, attempt: Attempt<'_>) -> Result<Written, Error> {
        let Attempt { method, object, definition, live } = attempt;
        let mut body = match (method, live) {
            (Method::Apply, Some(live)) => apply::patch(definition, live).map_err(Error::Invalid)?,
            (Method::Apply, None) => apply::annotated(definition).map_err(Error::Invalid)?,
            _ => definition.clone(),
        };
        let sets_finalizers = live.is_none()
            || matches!(method, Method::Replace | Method::ServerSide(_))
            || body["metadata"].get("finalizers").is_some();
        if sets_finalizers && self.wants_hold(live) {
            self.session.set_hold(object, &mut body, live, true);
        }
        if let Some(live) = live
            && self.is_needless(attempt, &body, live).await?
        {
            return Ok(Written { object: live.clone(), warnings: Vec::new() });
        }
        match (method, live) {
            (Method::ServerSide(verb), _) => {
                let manager = if let Verb::Apply { manager, .. } = verb { Some(manager.as_str()) } else { None };
                match live.filter(|_| self.is_owned()) {
                    Some(live) => self.session.keep_owner(object, &mut body, live, false),
                    None if self.is_owned() => self.session.adopt(object, &mut body, Creator::Module(manager)),
                    None => {}
                }
                if live.is_none() && !self.call.check_mode {
                    self.session.note_applying_new(object, &body);
                }
                self.send(object, verb.clone(), body).await
            }
            (_, None) => self.send(object, Verb::Create, body).await,
            (Method::Apply, _) => self.send(object, Verb::MergePatch, body).await,
            (Method::Replace, Some(live)) => {
                if self.is_owned() {
                    self.session.keep_owner(object, &mut body, live, true);
                }
                self.send(object, Verb::Replace, body).await
            }
            (Method::Patch(verbs), _) => self.patch(object, verbs, &body).await,
        }
    }

    /// A playbook that is run once sends every patch, and so hears every warning and refusal.
    async fn is_needless(&self, attempt: Attempt<'_>, patch: &Value, live: &Value) -> Result<bool, Error> {
        let verb = match attempt.method {
            Method::Apply => Some(&Verb::MergePatch),
            Method::Patch(verbs) => verbs.first(),
            Method::Replace | Method::ServerSide(_) => None,
        };
        let Some(verb) = verb.filter(|_| self.session.owner().is_some()) else { return Ok(false) };
        let (kind, lessons) = (&attempt.object.kind, &self.session.cluster().await?.lessons);
        // The fields of a built-in kind change only with the server's version.
        let may_have_grown = self.session.resends_dropped_fields() && !kind.is_built_in();
        let is_heeded = |(field, _): &(&Value, &Value)| {
            may_have_grown || !field.as_str().is_some_and(|it| lessons.drops_field(kind, it))
        };
        let heeded = patch.as_map().into_iter().flat_map(Map::iter).filter(is_heeded).collect();
        Ok(vacuous::changes_nothing(kind, verb, heeded, live))
    }

    /// Tries each kind of patch until the server takes one.
    async fn patch(&self, object: &ObjectRef, verbs: &[Verb], body: &Value) -> Result<Written, Error> {
        let is_custom = self.session.cluster().await?.lessons.refuses_strategic_merge(&object.kind);
        let (last, earlier) = verbs.split_last().unwrap_or((&Verb::MergePatch, &[]));
        for verb in earlier.iter().filter(|verb| **verb == Verb::MergePatch || !is_custom) {
            match self.send(object, verb.clone(), body.clone()).await {
                // A merge patch replaces whole lists, which is too much to risk over a passing fault.
                Err(Error::Refused { code, body }) if !is_passing(code, &body) => {}
                done => return done,
            }
        }
        self.send(object, last.clone(), body.clone()).await
    }

    /// A finalizer cannot be added once a deletion has begun.
    fn wants_hold(&self, live: Option<&Value>) -> bool {
        let is_held =
            live.is_some_and(|live| live["metadata"]["finalizers"].items().any(|name| *name == HOLD_FINALIZER));
        let is_terminating = live.is_some_and(|live| !live["metadata"]["deletionTimestamp"].is_null());
        self.hold().map_or(is_held, |hold| hold && (is_held || !is_terminating))
    }

    async fn adjust_hold(&self, object: &ObjectRef, mut live: Value) -> Result<Value, Error> {
        let mut attempt = 1;
        loop {
            let (metadata, wanted) = (&live["metadata"], self.wants_hold(Some(&live)));
            if metadata["finalizers"].items().any(|name| *name == HOLD_FINALIZER) == wanted {
                return Ok(live);
            }
            let current =
                map! { "resourceVersion" => &metadata["resourceVersion"], "finalizers" => &metadata["finalizers"] };
            let mut patch = map! { "metadata" => current }.into();
            self.session.set_hold(object, &mut patch, Some(&live), wanted);
            match self.send(object, Verb::MergePatch, patch).await {
                Err(error) if error.is_conflict() && attempt < ATTEMPTS => {
                    live = self.session.find(object).await?.ok_or(error)?
                }
                done => return Ok(done?.object),
            }
            attempt += 1;
        }
    }

    /// The server's answer, or `None` if the object had already gone.
    pub async fn delete(&self, object: &ObjectRef, live: &Value) -> Result<Option<Value>, Failure> {
        let options = self.call.args.map("delete_options").map_or(Value::Null, |options| {
            options.iter().filter(|(_, value)| !value.is_null()).collect::<Map>().into()
        });
        let deletion = async {
            let answer = self.send(object, Verb::Delete, options).await?.object;
            if self.hold() == Some(false) {
                optional(
                    self.adjust_hold(object, if answer["kind"] == "Status" { live } else { &answer }.clone()).await,
                )?;
            }
            Ok(answer)
        };
        optional(deletion.await).map_err(|error| failed("Failed to delete object", &error))
    }
}

/// A strategic patch that cannot be merged is a 500 too, but one that gives no reason.
fn is_passing(code: StatusCode, body: &str) -> bool {
    let status: Value = serde_json::from_str(body).unwrap_or_default();
    let cannot_merge =
        code == StatusCode::INTERNAL_SERVER_ERROR && status["kind"] == "Status" && status["reason"].is_null();
    !cannot_merge && (code.is_server_error() || matches!(code, StatusCode::TOO_MANY_REQUESTS | StatusCode::NOT_FOUND))
}

/// Whether `stored` lacks a field to which `definition` gives a value. A feature gate drops fields without a warning.
fn drops_fields(kind: &Kind, definition: &Value, stored: &Value) -> bool {
    fn lacks(wanted: &Value, stored: &Value) -> bool {
        match (wanted, stored) {
            (Value::Map(wanted), _) => wanted.iter().any(|(key, value)| {
                let key = key.to_string();
                !key.starts_with('$') && lacks(value, &stored[&key])
            }),
            (Value::List(wanted), Value::List(stored)) => {
                wanted.len() == stored.len() && wanted.iter().zip(stored.iter()).any(|(one, other)| lacks(one, other))
            }
            _ => stored.is_null() && wanted.is_truthy(),
        }
    }
    let is_stored =
        |key: &str| !matches!(key, "metadata" | "stringData") && (key != "status" || !kind.has_subresource("status"));
    let fields =
        definition.as_map().into_iter().flat_map(Map::iter).filter_map(|(key, value)| Some((key.as_str()?, value)));
    fields.filter(|(key, _)| is_stored(key)).any(|(key, value)| lacks(value, &stored[key]))
}

/// Whether a new object has everything that its definition asked for, with no item added to any list.
fn kept(wanted: &Value, created: &Value) -> bool {
    match (wanted, created) {
        (Value::Map(wanted), Value::Map(_)) => wanted.iter().all(|(key, value)| {
            (*key == "stringData" && created["kind"] == "Secret") || kept(value, &created[&key.to_string()])
        }),
        (Value::List(wanted), Value::List(created)) => {
            wanted.len() == created.len()
                && wanted.iter().zip(created.iter()).all(|(wanted, created)| kept(wanted, created))
        }
        // The server leaves out empty values.
        (_, Value::Null) => !wanted.is_truthy(),
        _ => wanted == created,
    }
}
