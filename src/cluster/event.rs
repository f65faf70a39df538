//! What the watch on a primary kind tells its controller.

use std::sync::Arc;

use super::{Error, Kind, ObjectRef};
use crate::value::{Text, Value};

/// One version of an object, as compact JSON. Cloning it is a pointer copy.
#[derive(Clone, Debug)]
pub struct Snapshot(pub(super) Arc<str>);

impl Snapshot {
    /// Whether both are copies of one snapshot.
    pub fn is(&self, other: &Snapshot) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Parses the object, anew on each call.
    pub fn value(&self) -> Result<Value, Error> {
        Ok(Value::from_api_json(&self.0)?)
    }
}

#[derive(Debug)]
pub enum Event {
    /// Every object in `namespace` (empty: all) has been announced, and changes will be. Also sent on recovery.
    Watching { kind: Arc<Kind>, namespace: Text },
    /// The watch is down and is being retried. Sent once per cause. If `error.is_not_found()` the CRD is missing;
    /// if `error.is_forbidden()`, the rights.
    Waiting { namespace: Text, error: Error },
    /// A resource appeared, changed or went, by anyone's hand, ours too. Versions never go backwards.
    /// `old` and `new` differ in their uid if it was recreated unseen. It is `own` if [`super::Cluster::write`] or
    /// the resource's own run made `new`; should that write turn out to have followed someone else's, the event is
    /// repeated as not `own`.
    Primary { object: ObjectRef, old: Option<Snapshot>, new: Option<Snapshot>, own: bool },
    /// Something happened to an object that matters to the resource `namespace`/`name`, which may be gone.
    /// If the object has gone, `last_seen` is how it was.
    Dependent { namespace: Text, name: Text, object: ObjectRef, cause: Cause, last_seen: Option<Snapshot> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Someone else edited more than the status of a watched dependent. The role should run.
    Edited,
    /// Someone else deleted a watched dependent. The role should run.
    Deleted,
    /// An object that the role read by name appeared, changed or went, under `follow_reads`. The role should run.
    Followed,
    /// Any other change to what a run declared or [`super::Cluster::observe`] read. Only health may differ.
    Health,
}
