//! Giving what a run writes its owner, its marks and its hold.

use std::sync::atomic::Ordering;

use super::Session;
use crate::cluster::marks::{self, Creator, HOLD_FINALIZER, Prune, Ties};
use crate::cluster::ownership::Stamp;
use crate::cluster::{Error, Kind, ObjectRef, Verb, Write};
use crate::value::Value;

/// How often an object is read again, if it changes between our look and our claim.
const MAX_CLAIM_ATTEMPTS: usize = 5;

/// While it lasts, what the run creates is not expected of later runs, and so is never pruned.
pub struct OneOff<'a>(&'a Session);

impl Drop for OneOff<'_> {
    fn drop(&mut self) {
        self.0.one_offs.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Session {
    /// For handlers, and for a finalizer's run.
    pub fn one_off(&self) -> OneOff<'_> {
        self.one_offs.fetch_add(1, Ordering::Relaxed);
        OneOff(self)
    }

    pub(in crate::cluster) fn stamp(&self, kind: &Kind, namespace: &str) -> Option<Stamp<'_>> {
        Some(self.owner().filter(|_| self.policy.inject_owner && kind.is_stored())?.stamp(namespace))
    }

    /// Gives the definition of a new object its owner, and its marks if it is held or may be pruned.
    pub fn adopt(&self, object: &ObjectRef, definition: &mut Value, creator: Creator<'_>) {
        let Some((stamp, owner)) = self.stamp(&object.kind, &object.namespace).zip(self.owner()) else { return };
        stamp.put_on(definition);
        let is_held = definition["metadata"]["finalizers"].items().any(|name| *name == HOLD_FINALIZER);
        if (self.policy.prune || is_held) && !object.kind.is_event() {
            let asked = self.notes.lock().journal.objects.get(object).and_then(|usage| usage.prune);
            let is_one_off = object.name.is_empty() || self.one_offs.load(Ordering::Relaxed) > 0;
            let prune = if is_one_off { Prune::Never } else { Prune::UnlessData.after(asked) };
            marks::mark_created(object, definition, owner, prune, creator);
        }
    }

    /// Has a definition that takes the place of `live` keep the owner and the marks that its creation gave. A replace
    /// would drop them, and so would a server-side apply by the manager that set them.
    pub fn keep_owner(&self, object: &ObjectRef, definition: &mut Value, live: &Value, replaces: bool) {
        let Some(owner) = self.owner() else { return };
        let stamp = self.stamp(&object.kind, &object.namespace).filter(|stamp| stamp.is_on(live));
        // A role that gives the references itself may mean to set the object free.
        let gives_own = replaces && definition["metadata"].get("ownerReferences").is_some();
        if let Some(stamp) = stamp.filter(|stamp| !(gives_own && matches!(stamp, Stamp::Reference(_)))) {
            stamp.put_on(definition);
        }
        let ties = Ties::of(object, live, owner);
        // Marks that we write again become ours in `managedFields`, which must not happen to a copy.
        if replaces || ties.prune.is_some() {
            marks::carry_over(live, definition, replaces);
        }
    }

    /// Puts the hold on `body`, a definition or a patch whose finalizers are complete, or takes it off.
    pub fn set_hold(&self, object: &ObjectRef, body: &mut Value, live: Option<&Value>, hold: bool) {
        let others = body["metadata"]["finalizers"].items().filter(|name| **name != HOLD_FINALIZER);
        let finalizers: Value = others.cloned().chain(hold.then(|| HOLD_FINALIZER.into())).collect();
        body.map_at("metadata").set("finalizers", finalizers);
        let Some(owner) = self.owner().filter(|_| hold) else { return };
        match live {
            Some(live) if marks::has_origin(live) || Ties::of(object, live, owner).prune.is_some() => {
                marks::mark_holder(body, owner)
            }
            // Without an origin, the label would say that the resource created it.
            _ => marks::mark_created(object, body, owner, Prune::Never, Creator::Module(None)),
        }
    }

    /// If another resource created `live` and might prune it, says on the object that this one declares it too.
    /// Returns the object as that leaves it. The claim is on the object so that every process and replica sees it.
    pub async fn claim(&self, object: &ObjectRef, mut live: Value) -> Result<Value, Error> {
        let mut attempt = 1;
        while let Some(patch) =
            self.owner().filter(|_| self.policy.claims).and_then(|it| marks::claim(object, &live, it))
        {
            let cluster = self.cluster().await?;
            live = match cluster.write(&Write::new(object, Verb::MergePatch, patch)).await {
                Err(error) if error.is_conflict() && attempt < MAX_CLAIM_ATTEMPTS => {
                    cluster.fetch(&object.into()).await?.pop().ok_or(error)?
                }
                outcome => {
                    let claimed = outcome?;
                    self.note_read(&object.into(), std::slice::from_ref(&claimed));
                    return Ok(claimed);
                }
            };
            attempt += 1;
        }
        Ok(live)
    }

    /// As [`Session::claim`], for an object that was only read by name. That is all that a role does about an object
    /// which it creates if absent, and all that `kubectl apply` sends for one that is as it should be.
    pub(in crate::cluster) async fn claim_if_shared(&self, object: &ObjectRef, live: Value) -> Value {
        if !self.owner().is_some_and(|owner| !owner.is(object) && marks::is_by_same_kind(&live, owner)) {
            return live;
        }
        self.claim(object, live.clone()).await.inspect_err(|_| self.caveats.note_incomplete()).unwrap_or(live)
    }
}
