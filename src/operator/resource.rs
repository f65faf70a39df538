//! One watched resource: what is remembered of it, and how it is read and edited.

use std::cell::Cell;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::conditions::shows_object_in_trouble;
use super::history::History;
use super::inventory::{Inventories, Inventory};
use super::metrics::creation_line;
use super::requeue::back_off;
use super::status::Reporter;
use crate::cluster::{self, Cluster, Error, ObjectRef, Owner, Query, Snapshot, Verb, Write};
use crate::secrets::Secrets;
use crate::value::{Text, Value};

const WRITE_ATTEMPTS: u32 = 5;

/// A resource's name within its kind. It outlives any one resource of that name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// Empty if it is cluster-scoped.
    pub namespace: Text,
    pub name: Text,
}

impl From<&ObjectRef> for Key {
    fn from(object: &ObjectRef) -> Key {
        Key { namespace: object.namespace.clone(), name: object.name.clone() }
    }
}

impl From<&Owner> for Key {
    fn from(owner: &Owner) -> Key {
        Key { namespace: owner.namespace.clone(), name: owner.name.clone() }
    }
}

/// Bound to one uid: nothing done through it reaches a later resource of the same name.
pub struct Resource {
    pub target: ObjectRef,
    pub owner: Owner,
    /// Its line of the metrics page, ready made because every scrape has one for every resource.
    pub creation_metric: Box<str>,
    pub gone: CancellationToken,
    pub history: Mutex<History>,
    pub inventory: Arc<Inventory>,
    /// Another process may have run it, so that only a scan can complete its inventory.
    pub is_inherited: bool,
    /// Its generation, if an object kept it from being ready when this process first saw it.
    pub troubled_at_start: Option<i64>,
    /// When its status is to be worked out again though nothing has changed, as when a trouble will have lasted.
    pub review_at: Mutex<Option<jiff::Timestamp>>,
    /// What [`Secrets::retained`] left of the last run's, if anything.
    pub secrets: Mutex<Option<Box<Secrets>>>,
    /// Held while status is worked out and written, so that an older account never lands on a newer one.
    pub reporter: tokio::sync::Mutex<Reporter>,
}

impl Resource {
    pub fn new(target: ObjectRef, object: &Value, inventories: &Inventories, is_inherited: bool) -> Arc<Resource> {
        let (owner, generation) = (Owner::of(object), generation(object));
        Arc::new(Resource {
            inventory: inventories.of(&owner),
            is_inherited,
            troubled_at_start: Some(generation).filter(|_| shows_object_in_trouble(&object["status"], generation)),
            review_at: Mutex::default(),
            secrets: Mutex::default(),
            creation_metric: creation_line(&target, object).into(),
            target,
            owner,
            gone: CancellationToken::new(),
            history: Mutex::default(),
            reporter: tokio::sync::Mutex::default(),
        })
    }

    pub fn is(&self, object: &Value) -> bool {
        object["metadata"]["uid"] == self.owner.uid.as_str()
    }

    /// For text that is shown between runs.
    pub fn mask(&self, text: &str) -> String {
        let secrets = self.secrets.lock();
        let masked = secrets.as_ref().map_or(text.into(), |secrets| secrets.mask(text)).into_owned();
        secrets.iter().for_each(|secrets| secrets.shrink());
        masked
    }

    pub fn describe_kept(&self) -> Vec<String> {
        self.inventory.kept().iter().map(|object| self.mask(&object.to_string())).collect()
    }

    /// The cache's copy; `None` if the resource is gone.
    pub fn current(&self, cluster: &Cluster) -> Result<Option<Value>, Error> {
        Ok(cached(cluster, &self.target)?.filter(|object| self.is(object)))
    }

    /// Replaces the object, or its status, with what `edit` makes of it, unless that is `None`. The version that
    /// `edit` saw is a precondition, and after any doubt it sees the server's. Returns `None` if the resource is gone.
    pub async fn edit(
        &self,
        cluster: &Cluster,
        subresource: Option<&'static str>,
        mut edit: impl FnMut(&Value) -> Option<Value>,
    ) -> Result<Option<Value>, Error> {
        let (mut object, mut attempt) = (self.current(cluster)?, 0);
        while let Some(edited) = object.as_ref().and_then(&mut edit) {
            attempt += 1;
            let error =
                match cluster.write(&Write { subresource, ..Write::new(&self.target, Verb::Replace, edited) }).await {
                    Ok(written) => return Ok(Some(written)),
                    Err(error) => error,
                };
            let is_final =
                error.code().is_some_and(|code| code.is_client_error() && !matches!(code.as_u16(), 404 | 409 | 429));
            if is_final || attempt == WRITE_ATTEMPTS {
                return Err(error);
            }
            if attempt > 1 {
                tokio::time::sleep(back_off(attempt - 1, rand::random()) / 4).await;
            }
            object = live(cluster, &self.target).await?.filter(|object| self.is(object));
            if error.is_not_found() && object.is_some() {
                return Err(error);
            }
        }
        Ok(object)
    }
}

pub fn cached(cluster: &Cluster, target: &ObjectRef) -> Result<Option<Value>, Error> {
    thread_local! {
        /// The steps of a turn ask for the same version again and again. Kept by each resource, it would cost memory.
        static LAST: Cell<Option<(Snapshot, Value)>> = const { Cell::new(None) };
    }
    let Some(snapshot) = cluster.peek(target) else { return Ok(None) };
    let object =
        LAST.take().filter(|(last, _)| last.is(&snapshot)).map_or_else(|| snapshot.value(), |(_, it)| Ok(it))?;
    LAST.set(Some((snapshot, object.clone())));
    Ok(Some(object))
}

pub async fn live(cluster: &Cluster, target: &ObjectRef) -> Result<Option<Value>, Error> {
    Ok(cluster::optional(cluster.fetch(&Query::from(target)).await)?.and_then(|mut found| found.pop()))
}

/// Zero for kinds that have none.
pub fn generation(object: &Value) -> i64 {
    object["metadata"]["generation"].as_i64().unwrap_or(0)
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn finalizers(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["finalizers"].items()
}

pub fn has_finalizer(object: &Value, name: &str) -> bool {
    finalizers(object).any(|finalizer| *finalizer == name)
}

/// `None` if it has it already, or is being deleted and can take no more.
pub fn with_finalizer(object: &Value, name: &str) -> Option<Value> {
    let added = finalizers(object).cloned().chain([name.into()]);
    (!has_finalizer(object, name) && !is_deleting(object)).then(|| with_finalizers(object, added.collect()))
}

/// `None` if it does not have it.
pub fn without_finalizer(object: &Value, name: &str) -> Option<Value> {
    let others = finalizers(object).filter(|finalizer| **finalizer != name);
    has_finalizer(object, name).then(|| with_finalizers(object, others.collect()))
}

fn with_finalizers(object: &Value, finalizers: Value) -> Value {
    let mut edited = object.clone();
    edited.map_at("metadata").set("finalizers", finalizers);
    edited
}
