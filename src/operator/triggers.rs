//! Which changes to a watched resource call for a run, and what that run is. Pure decisions.

use super::requeue::Trigger;
use super::resource::{generation, has_finalizer, is_deleting, with_finalizer};
use super::watches::Watch;
use super::{annotations, conditions};
use crate::cluster::marks::FIELD_MANAGER;
use crate::value::Value;

/// The selector of the watch that last ran a resource, written with its finalizer. Operators that divide a kind by
/// labels share a finalizer's name, and this tells whose a resource was once none of them selects it.
const SELECTOR_ANNOTATION: &str = "understudy.dev/finalized-by-selector";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Main,
    Finalizer,
}

impl Watch {
    pub(super) fn selects(&self, object: &Value) -> bool {
        self.selector.matches(&object["metadata"]["labels"])
    }

    pub(super) fn has_finalizer_on(&self, object: &Value) -> bool {
        self.finalizer.as_ref().is_some_and(|finalizer| has_finalizer(object, &finalizer.name))
    }

    /// `object` with this watch's finalizer and selector. `None` if it has them, or is being deleted.
    pub(super) fn with_finalizer_on(&self, object: &Value) -> Option<Value> {
        let added = with_finalizer(object, &self.finalizer.as_ref()?.name);
        let selector = self.selector.to_string();
        if selector.is_empty()
            || is_deleting(object)
            || object["metadata"]["annotations"][SELECTOR_ANNOTATION] == selector.as_str()
        {
            return added;
        }
        let mut object = added.unwrap_or_else(|| object.clone());
        object.map_at("metadata").map_at("annotations").set(SELECTOR_ANNOTATION, selector);
        Some(object)
    }

    /// What there is to run for `object`. `known` if this process has run it.
    pub(super) fn job_for(&self, object: &Value, known: bool) -> Option<Job> {
        if is_deleting(object) {
            let is_ours = self.selects(object) || self.ran_last(object, known);
            return (self.has_finalizer_on(object) && is_ours).then_some(Job::Finalizer);
        }
        self.selects(object).then_some(Job::Main)
    }

    /// Whether this watch was the last to run a resource that it no longer selects.
    fn ran_last(&self, object: &Value, known: bool) -> bool {
        let added_finalizer = |entry: &Value| {
            entry["manager"] == FIELD_MANAGER && entry["fieldsV1"]["f:metadata"].get("f:finalizers").is_some()
        };
        match object["metadata"]["annotations"][SELECTOR_ANNOTATION].as_str() {
            Some(selector) => selector == self.selector.to_string(),
            None => known || object["metadata"]["managedFields"].items().any(added_finalizer),
        }
    }

    pub(super) fn trigger_at_start(&self, object: &Value) -> Trigger {
        let status = &object["status"];
        let is_done = conditions::started_generation(status) == Some(generation(object))
            && !conditions::shows_run_in_progress(status);
        Trigger::StartUp { unobserved: is_deleting(object) || (self.manage_status && !is_done) }
    }

    /// For somebody else's edit of a resource.
    pub(super) fn trigger_for_edit(&self, old: &Value, new: &Value) -> Option<Trigger> {
        let annotated = old["metadata"]["annotations"] != new["metadata"]["annotations"];
        let part = if is_deleting(new) && !is_deleting(old) {
            return Some(Trigger::Deleted);
        } else if self.selects(old) != self.selects(new) {
            "labels"
        } else if generation(old) != generation(new) && !is_report(old, new) {
            "spec"
        } else if generation(new) == 0 && without_bookkeeping(old) != without_bookkeeping(new) {
            "object"
        } else if annotated && (self.watch_annotations_changes || annotations::reconcile_period(old).is_err()) {
            "annotations"
        } else {
            return None;
        };
        Some(Trigger::Edited(part))
    }
}

/// Whether another controller has only updated the status. Without a status subresource, that makes a new generation.
fn is_report(old: &Value, new: &Value) -> bool {
    old["status"] != new["status"]
        && conditions::has_another_controller(new)
        && without_bookkeeping(old) == without_bookkeeping(new)
}

fn without_bookkeeping(object: &Value) -> Value {
    let mut object = object.clone();
    object.as_map_mut().map(|fields| fields.remove("status"));
    if let Some(metadata) = object.map_at("metadata").as_map_mut() {
        ["resourceVersion", "managedFields", "generation"].iter().for_each(|field| drop(metadata.remove(field)));
    }
    object
}
