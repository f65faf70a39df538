//! Whether an object may be deleted. Pure, but for asking after the other resources that declare it.

use super::presence::{Presence, presence};
use crate::cluster::marks::{self, Prune, Ties};
use crate::cluster::{Cluster, Error, Journal, Kind, ObjectRef, Owner};
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Judgement {
    /// Unless another resource declares it: see [`is_declared_elsewhere`].
    Delete,
    /// It would go, were it not data or protected by its task. Users are told.
    Keep,
    /// It is not the resource's to delete, or is still wanted.
    Leave,
}

/// For an object that a complete run, with this `journal`, did not name.
pub fn after_run(target: &ObjectRef, live: &Value, owner: &Owner, journal: &Journal) -> Judgement {
    let ties = Ties::of(target, live, owner);
    // A pipe or a loop in a shell hides that `kubectl apply` failed, but for what that printed.
    let may_have_failed = journal.has_complaints && marks::is_proxied(live);
    match ties.prune.filter(|_| ties.is_owned && !may_have_failed && !journal.has_used(target, live)) {
        None | Some(Prune::Never) => Judgement::Leave,
        Some(Prune::Protected) => Judgement::Keep,
        Some(Prune::UnlessData) if holds_data(&target.kind) => Judgement::Keep,
        Some(_) => Judgement::Delete,
    }
}

/// For an object whose resource has been deleted. One with an owner reference is the garbage collector's.
pub fn after_owner(target: &ObjectRef, live: &Value, owner: &Owner) -> Judgement {
    let ties = Ties::of(target, live, owner);
    match ties.prune.filter(|_| ties.is_owned && !owner.can_reference(&target.namespace)) {
        None | Some(Prune::Never) => Judgement::Leave,
        Some(Prune::Protected) => Judgement::Keep,
        Some(_) => Judgement::Delete,
    }
}

/// Whether deleting an object of this kind loses what no run could make again.
pub(super) fn holds_data(kind: &Kind) -> bool {
    matches!(
        (kind.group(), kind.name.as_str()),
        ("", "PersistentVolumeClaim" | "PersistentVolume" | "Secret" | "Namespace")
            | ("apiextensions.k8s.io", "CustomResourceDefinition")
            | ("project.openshift.io", "Project")
    )
}

/// Whether a resource that has a claim on `live` may still exist.
pub async fn is_declared_elsewhere(cluster: &Cluster, live: &Value) -> Result<bool, Error> {
    for (uid, name) in marks::claims(live).collect::<Vec<_>>() {
        let Some(name) = name else { return Ok(true) };
        match presence(cluster, &name, uid).await {
            Ok(Presence::Deleted) => {}
            Err(error) if !error.is_forbidden() => return Err(error),
            _ => return Ok(true),
        }
    }
    Ok(false)
}
