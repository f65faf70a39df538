//! The cluster as the plan would leave it: the live objects, with the results of dry runs laid over them.

use std::sync::Arc;

use futures::future::BoxFuture;
use http::StatusCode;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::doubts::{Author, Doubts};
use super::merge;
use crate::cluster::{Cluster, Error, Filter, Kind, ObjectRef, Query, Selector, StandIn, Verb, Write, Written};
use crate::value::{Value, map};

pub struct Stage {
    cluster: Arc<Cluster>,
    doubts: Arc<Doubts>,
    changes: Mutex<IndexMap<ObjectRef, Change>>,
}

/// One object that the plan writes to.
#[derive(Clone, Default)]
pub struct Change {
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// The live object is deleted, whether or not another takes its name.
    pub is_deleted: bool,
    pub sets_status: bool,
    /// Why the server could not try all of it.
    pub untried: Option<String>,
    /// None if it comes from the user's file.
    pub authors: Vec<Arc<Author>>,
}

impl Change {
    pub fn is_real(&self) -> bool {
        let [before, after] = [&self.before, &self.after].map(|side| side.as_ref().map(merge::without_bookkeeping));
        self.is_deleted || before != after
    }

    /// Whether the server has the object that the plan has come to.
    fn is_live(&self) -> bool {
        self.before.is_some() && !self.is_deleted
    }
}

impl Stage {
    pub fn new(cluster: Arc<Cluster>, doubts: Arc<Doubts>) -> Stage {
        Stage { cluster, doubts, changes: Mutex::default() }
    }

    /// In the order of their first writes.
    pub fn changes(&self) -> IndexMap<ObjectRef, Change> {
        self.changes.lock().clone()
    }

    pub fn exists_already(&self, object: &ObjectRef) -> bool {
        self.changes.lock().get(object).is_none_or(Change::is_live)
    }

    async fn dry_run(&self, write: &Write) -> Result<Written, Error> {
        self.cluster.dry_run(write).await
    }

    async fn take(&self, write: &Write) -> Result<Written, Error> {
        let object = &write.object;
        let known = self.changes.lock().get(object).cloned();
        let is_first = known.is_none();
        let mut change = match known {
            Some(change) => change,
            None if write.verb == Verb::Create && write.subresource.is_none() => Change::default(),
            None => {
                let live = self.cluster.fetch(&object.into()).await?.pop();
                Change { before: live.clone(), after: live, ..Change::default() }
            }
        };
        let written = match change.after.clone() {
            None => self.create(write, &mut change).await?,
            Some(current) if write.verb == Verb::Delete => self.delete(write, current, &mut change).await?,
            Some(_) if is_first && write.subresource != Some("scale") => self.dry_run(write).await?,
            Some(current) => self.edit_again(write, &current, &mut change).await?,
        };
        change.after = (write.verb != Verb::Delete).then(|| written.object.clone());
        change.sets_status |= write.subresource == Some("status");
        change.authors.extend(self.doubts.author());
        let is_lasting = !write.dry_run && object.kind.is_stored() && !object.kind.is_event();
        if is_lasting && (!is_first || change.is_real()) {
            let named = change.after.as_ref().map_or_else(|| object.clone(), |it| ObjectRef::of(&object.kind, it));
            self.changes.lock().insert(named, change);
        }
        Ok(written)
    }

    async fn create(&self, write: &Write, change: &mut Change) -> Result<Written, Error> {
        if !matches!(write.verb, Verb::Create | Verb::Apply { .. }) {
            return Err(refusal(StatusCode::NOT_FOUND, format!("{} not found", write.object)));
        }
        let untried = match self.dry_run(write).await {
            Err(error) if change.is_deleted && error.is_conflict() => "the old one is still there".to_owned(),
            Err(error) => match self.missing_for(write, &error) {
                Some(needed) => format!("{needed} does not exist yet"),
                None => return Err(error),
            },
            Ok(_) if change.is_deleted => "the old one is still there".to_owned(),
            Ok(written) => return Ok(written),
        };
        change.untried = Some(untried);
        Ok(Written { object: merge::as_created(&write.object, &write.body), warnings: Vec::new() })
    }

    /// The object that only the plan has, for lack of which the server refused `write`.
    fn missing_for(&self, write: &Write, error: &Error) -> Option<ObjectRef> {
        let (kind, message) = (&write.object.kind, error.to_string());
        let is_missed = |object: &ObjectRef| match object.kind.name.as_str() {
            "CustomResourceDefinition" => *object.name == format!("{}.{}", kind.plural, kind.group()),
            _ => message.contains(&format!("{:?} not found", object.name)),
        };
        let changes = self.changes.lock();
        let mut new = changes.iter().filter(|(_, change)| change.before.is_none() && change.after.is_some());
        let found = new.find(|(object, _)| is_missed(object)).map(|(object, _)| object.clone());
        found.filter(|_| error.is_not_found() || error.is_forbidden())
    }

    async fn delete(&self, write: &Write, current: Value, change: &mut Change) -> Result<Written, Error> {
        if !change.is_live() {
            return Ok(Written { object: current, warnings: Vec::new() });
        }
        change.is_deleted = true;
        self.dry_run(write).await
    }

    /// The server knows nothing of the plan's earlier writes, so this one is merged here, and the server tries the sum.
    async fn edit_again(&self, write: &Write, current: &Value, change: &mut Change) -> Result<Written, Error> {
        let kind = &write.object.kind;
        let is_custom = !kind.is_built_in();
        let mut edited = match write.verb {
            Verb::Create => return Err(refusal(StatusCode::CONFLICT, format!("{} already exists", write.object))),
            Verb::StrategicPatch if is_custom => {
                return Err(refusal(
                    StatusCode::UNSUPPORTED_MEDIA_TYPE,
                    "a custom kind takes no strategic patch".into(),
                ));
            }
            Verb::StrategicPatch if merge::has_directives(&write.body) => {
                return Err(self
                    .doubts
                    .raise(format!("its `$` directives are for {}, which the plan changes", write.object)));
            }
            _ => merge::edited(current, write).map_err(|cause| refusal(StatusCode::UNPROCESSABLE_ENTITY, cause))?,
        };
        let mut warnings = Vec::new();
        if write.subresource != Some("status") && edited != *current {
            if change.is_live() {
                let tried = self.dry_run(&Write::new(&write.object, Verb::Replace, &edited)).await?;
                (edited, warnings) = (merge::with_status_of(current, tried.object), tried.warnings);
            } else {
                change.untried.get_or_insert_with(|| "it is edited after it is created".to_owned());
            }
        }
        Ok(Written { object: edited, warnings })
    }

    async fn select(&self, query: &Query) -> Result<Vec<Value>, Error> {
        if let Some(change) = query.object().and_then(|object| self.changes.lock().get(&object).cloned()) {
            return Ok(Vec::from_iter(change.after));
        }
        let mut found = self.cluster.fetch(query).await?;
        let Filter::Selectors { labels, fields } = &query.filter else { return Ok(found) };
        let (changes, selector) = (self.changes.lock(), Selector::parse(labels).unwrap_or_default());
        found.retain(|live| !changes.contains_key(&ObjectRef::of(&query.kind, live)));
        for (object, change) in changes.iter().filter(|(object, _)| object.kind == query.kind && reaches(query, object))
        {
            let selected = change.after.clone().filter(|after| selector.matches(&after["metadata"]["labels"]));
            if selected.is_some() && !fields.is_empty() {
                return Err(self.doubts.raise(format!("it selects by the fields of {object}, which the plan changes")));
            }
            found.extend(selected);
        }
        found.sort_by_cached_key(|object| ["namespace", "name"].map(|field| object["metadata"][field].to_string()));
        Ok(found)
    }

    /// An object that a task changes, and whose controller would then change the answer to `query`.
    fn stirring(&self, query: &Query, found: &[Value]) -> Option<ObjectRef> {
        let is_made_by = |object: &ObjectRef, workload: &Value| match &query.filter {
            Filter::Name(name) => name.starts_with(object.name.as_str()),
            Filter::Selectors { labels, .. } => Selector::parse(labels)
                .is_some_and(|selector| selector.matches(&workload["spec"]["template"]["metadata"]["labels"])),
        };
        let stirs = |(object, change): &(&ObjectRef, &Change)| {
            let Some(body) = change.after.as_ref().or(change.before.as_ref()) else { return false };
            let is_workload = object.kind.group() == "apps" || object.kind.is("batch", "Job");
            match query.kind.name.as_str() {
                _ if object.kind == query.kind => {
                    let has_controller = object.kind.has_subresource("status") && !object.kind.is("", "Namespace");
                    has_controller
                        && !change.sets_status
                        && found.iter().any(|it| ObjectRef::of(&query.kind, it) == **object)
                }
                "Pod" | "ReplicaSet" => is_workload && reaches(query, object) && is_made_by(object, body),
                "Endpoints" | "EndpointSlice" => {
                    (is_workload || object.kind.is("", "Service")) && reaches(query, object)
                }
                _ => false,
            }
        };
        let changes = self.changes.lock();
        let mut of_tasks = changes.iter().filter(|(_, change)| !change.authors.is_empty() && change.is_real());
        of_tasks.find(stirs).map(|(object, _)| object.clone())
    }
}

impl StandIn for Stage {
    fn kind(&self, api_version: &str, name: &str) -> Option<Arc<Kind>> {
        let changes = self.changes.lock();
        let definitions = changes.iter().filter(|(object, _)| object.kind.name.as_str() == "CustomResourceDefinition");
        definitions.filter_map(|(_, change)| change.after.as_ref()).find_map(|crd| defined_kind(crd, api_version, name))
    }

    fn find<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Vec<Value>, Error>> {
        Box::pin(self.select(query))
    }

    fn vouch_for(&self, query: &Query, found: &[Value]) -> Result<(), Error> {
        let reason = match (self.doubts.missed_writer(query, found.is_empty()), self.stirring(query, found)) {
            (Some(place), _) => format!("it reads what {place} may write"),
            (_, Some(object)) => format!("it reads what controllers will make of {object}"),
            _ => return Ok(()),
        };
        Err(self.doubts.raise(reason))
    }

    fn write<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<Written, Error>> {
        Box::pin(self.take(write))
    }

    fn refuse_connection(&self) -> Error {
        self.doubts.raise("it has a connection of its own")
    }
}

fn reaches(query: &Query, object: &ObjectRef) -> bool {
    query.namespace.is_empty() || query.namespace == object.namespace
}

fn refusal(code: StatusCode, message: String) -> Error {
    let status = map! { "kind" => "Status", "status" => "Failure", "message" => message, "code" => code.as_u16() };
    Error::Refused { code, body: Value::from(status).to_compact_json() }
}

fn defined_kind(crd: &Value, api_version: &str, name: &str) -> Option<Arc<Kind>> {
    let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
    let version =
        spec["versions"].items().find(|version| format!("{}/{}", spec["group"], version["name"]) == api_version)?;
    let kind = Kind {
        api_version: api_version.into(),
        name: names["kind"].to_string().into(),
        plural: names["plural"].to_string(),
        singular: names["kind"].to_string().to_lowercase(),
        namespaced: spec["scope"] == "Namespaced",
        verbs: ["get", "list", "watch"].map(str::to_owned).into(),
        subresources: version["subresources"]
            .as_map()
            .into_iter()
            .flat_map(|it| it.keys())
            .map(Value::to_string)
            .collect(),
        ..Kind::default()
    };
    [kind.name.as_str(), &kind.plural, &kind.singular].contains(&name).then(|| Arc::new(kind))
}
