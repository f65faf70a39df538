//! Giving what a run writes its owner, its marks and its hold.

use std::sync::atomic::Ordering;

use super::Session;
use crate::cluster::marks::{self, HOLD_FINALIZER, Prune, Ties};
use crate::cluster::ownership::Stamp;
use crate::cluster::{Error, Kind, ObjectRef, Verb, Write};
use crate::value::Value;

/// While it lasts, what the run creates is a handler's.
pub struct InHandlers<'a>(&'a Session);

impl Drop for InHandlers<'_> {
    fn drop(&mut self) {
        self.0.in_handlers.store(false, Ordering::Relaxed);
    }
}

impl Session {
    pub fn enter_handlers(&self) -> InHandlers<'_> {
        self.in_handlers.store(true, Ordering::Relaxed);
        InHandlers(self)
    }

    pub(in crate::cluster) fn stamp(&self, kind: &Kind, namespace: &str) -> Option<Stamp<'_>> {
        Some(self.owner().filter(|_| self.policy.inject_owner && kind.is_stored())?.stamp(namespace))
    }

    /// Gives the definition of a new object its owner, and its marks if it is held or may be pruned. `manager` is the
    /// field manager of the request, if that is not ours.
    pub fn adopt(&self, object: &ObjectRef, definition: &mut Value, manager: Option<&str>) {
        let Some((stamp, owner)) = self.stamp(&object.kind, &object.namespace).zip(self.owner()) else { return };
        stamp.put_on(definition);
        let is_held = definition["metadata"]["finalizers"].items().any(|name| *name == HOLD_FINALIZER);
        if (self.policy.prune || is_held) && !object.kind.is_event() {
            let asked = self.notes.lock().journal.objects.get(object).and_then(|usage| usage.prune);
            let is_one_off = object.name.is_empty() || self.in_handlers.load(Ordering::Relaxed);
            let prune = if is_one_off { Prune::Never } else { Prune::UnlessData.after(asked) };
            marks::mark_created(object, definition, owner, prune, manager);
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
            _ => marks::mark_created(object, body, owner, Prune::Never, None),
        }
    }

    /// If another resource created `live` and might prune it, says on the object that this one declares it too.
    /// Returns the object as that leaves it. The claim is on the object so that every process and replica sees it.
    pub async fn claim(&self, object: &ObjectRef, live: Value) -> Result<Value, Error> {
        let patch = self.owner().filter(|_| self.stand_in().is_none()).and_then(|owner| marks::claim(&live, owner));
        let Some(patch) = patch else { return Ok(live) };
        let claimed = self.cluster().await?.write(&Write::new(object, Verb::MergePatch, patch)).await?;
        self.note_read(&object.into(), std::slice::from_ref(&claimed));
        Ok(claimed)
    }
}
