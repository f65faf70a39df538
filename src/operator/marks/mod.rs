//! The objects that outlast a run in our care: those under `hold`, and those that `prune` may delete.
//!
//! Each is written with a label and an annotation that name its owner, in the same request that creates or holds it.
//! So the cluster is the record, a crash loses nothing, and [`sweep`] rebuilds this index after a restart. Whatever
//! is released or deleted is first read from the server, and written with that version as a precondition.

mod sweep;

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
pub use sweep::{Sweeps, may_hold, sweep};

use super::resource::{Key, is_deleting, without_finalizer};
use crate::cluster::{Cluster, Error, HOLD_FINALIZER, Journal, ObjectRef, Owner, Query, Verb, Write, optional};
use crate::value::{Text, Value, map};

const UID_LABEL: &str = "understudy.dev/owner-uid";
/// `Kind.group/namespace/name`.
const OWNER_ANNOTATION: &str = "understudy.dev/owner";

/// For one watch: by name and uid of the owner, where its marked objects may be.
#[derive(Default)]
pub struct Marks(Mutex<HashMap<Key, HashMap<Text, HashSet<Query>>>>);

impl Marks {
    /// Notes that `object` is about to be marked, and returns the marks.
    pub fn mark(&self, owner: &Owner, object: &ObjectRef) -> Value {
        // The server has yet to name one that has `generateName`.
        let place = match object.name.is_empty() {
            true => Query::selecting(&object.kind, &object.namespace, &Marks::selector(&owner.uid), ""),
            false => Query::from(object),
        };
        self.note(owner.into(), &owner.uid, place);
        let group = crate::cluster::group_of(&owner.api_version);
        let name = format!("{}.{group}/{}/{}", owner.kind, owner.namespace, owner.name);
        map! { "labels" => map! { UID_LABEL => owner.uid.clone() }, "annotations" => map! { OWNER_ANNOTATION => name } }
            .into()
    }

    /// The label selector of what is marked for the owner with this uid.
    pub fn selector(uid: &str) -> String {
        format!("{UID_LABEL}={uid}")
    }

    /// Whether a marked `object` was created for `owner`, and not only held by it.
    pub fn may_prune(object: &Value, owner: &Owner) -> bool {
        let is_referenced = object["metadata"]["ownerReferences"].items().any(|it| it["uid"] == owner.uid.as_str());
        is_referenced || is_annotated_for(object, &owner.into())
    }

    fn note(&self, key: Key, uid: &Text, place: Query) {
        self.0.lock().entry(key).or_default().entry(uid.clone()).or_default().insert(place);
    }

    /// The uids of the resources called `key`, past and present, that may have marked objects.
    pub fn owners(&self, key: &Key) -> Vec<Text> {
        self.0.lock().get(key).into_iter().flat_map(HashMap::keys).cloned().collect()
    }

    pub fn forget(&self, key: &Key, uid: &Text) {
        let mut index = self.0.lock();
        if index.get_mut(key).is_some_and(|owners| owners.remove(uid).is_some() && owners.is_empty()) {
            index.remove(key);
        }
    }

    pub fn retain(&self, is_kept: impl Fn(&Key) -> bool) {
        self.0.lock().retain(|key, _| is_kept(key));
    }

    fn places(&self, key: &Key, uid: &Text) -> Vec<Query> {
        self.0.lock().get(key).and_then(|owners| owners.get(uid)).into_iter().flatten().cloned().collect()
    }

    /// Lifts `hold` from all that an owner holds. With `delete_strays`, also deletes what it created and no garbage
    /// collector will.
    pub async fn release(&self, cluster: &Cluster, key: &Key, uid: &Text, delete_strays: bool) -> Result<(), Error> {
        for place in self.places(key, uid) {
            for (target, object) in marked(cluster, &place, uid).await? {
                if delete_strays && is_annotated_for(&object, key) {
                    delete(cluster, &target, &object).await?;
                } else {
                    lift_hold(cluster, &target, &object).await?;
                }
            }
        }
        Ok(())
    }

    /// Deletes what earlier runs created and this one neither declared nor read by name: a role that looks for its
    /// password and leaves it alone still wants it. Sends nothing if there is no such object. Returns the last one deleted.
    pub async fn prune(&self, cluster: &Cluster, owner: &Owner, journal: &Journal) -> Result<Option<ObjectRef>, Error> {
        let mut pruned = None;
        let (key, uid) = (Key::from(owner), &owner.uid);
        let wanted: HashSet<&ObjectRef> = journal.declared.iter().chain(&journal.read).collect();
        for place in self.places(&key, uid) {
            if place.object().is_some_and(|target| wanted.contains(&target)) {
                continue;
            }
            let mut remaining = Vec::new();
            for (target, object) in marked(cluster, &place, uid).await? {
                if !wanted.contains(&target) && Marks::may_prune(&object, owner) {
                    delete(cluster, &target, &object).await?;
                    pruned = Some(target);
                } else {
                    remaining.push(Query::from(&target));
                }
            }
            if let Some(places) = self.0.lock().get_mut(&key).and_then(|owners| owners.get_mut(uid)) {
                places.remove(&place);
                places.extend(remaining);
            }
        }
        Ok(pruned)
    }
}

async fn marked(cluster: &Cluster, place: &Query, uid: &str) -> Result<Vec<(ObjectRef, Value)>, Error> {
    let found = optional(cluster.fetch(place).await)?.into_iter().flatten();
    let ours = found.filter(|object| object["metadata"]["labels"][UID_LABEL] == uid);
    Ok(ours.map(|object| (ObjectRef::of(&place.kind, &object), object)).collect())
}

/// Whether `object` was created for `key` in a place where it could carry no owner reference.
fn is_annotated_for(object: &Value, key: &Key) -> bool {
    object["metadata"]["annotations"]["operator-sdk/primary-resource"]
        == format!("{}/{}", key.namespace, key.name).as_str()
}

async fn lift_hold(cluster: &Cluster, target: &ObjectRef, object: &Value) -> Result<(), Error> {
    let Some(lifted) = without_finalizer(object, HOLD_FINALIZER) else { return Ok(()) };
    let metadata = ["finalizers", "resourceVersion"].map(|field| (field, lifted["metadata"][field].clone()));
    let patch = map! { "metadata" => crate::value::Map::from_iter(metadata) };
    optional(cluster.write(&Write::new(target, Verb::MergePatch, patch)).await)?;
    tracing::info!(target: "understudy::reconciler", object = %target, "Released a held object");
    Ok(())
}

async fn delete(cluster: &Cluster, target: &ObjectRef, object: &Value) -> Result<(), Error> {
    lift_hold(cluster, target, object).await?;
    if !is_deleting(object) {
        let options = map! { "preconditions" => map! { "uid" => &object["metadata"]["uid"] }, "propagationPolicy" => "Background" };
        optional(cluster.write(&Write::new(target, Verb::Delete, options)).await)?;
        tracing::info!(target: "understudy::reconciler", object = %target, "Pruned an object");
    }
    Ok(())
}
