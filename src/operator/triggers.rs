//! Which changes to a watched resource call for a run, and what that run is. Pure decisions.

use super::requeue::Trigger;
use super::resource::{generation, has_finalizer, is_deleting};
use super::watches::Watch;
use super::{annotations, conditions};
use crate::value::Value;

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

    /// What there is to run for `object`. One that is no longer selected is finalized only if this process has run
    /// it (`known`): otherwise its finalizer may be that of another operator, with another selector.
    pub(super) fn job_for(&self, object: &Value, known: bool) -> Option<Job> {
        if is_deleting(object) {
            return (self.has_finalizer_on(object) && (known || self.selects(object))).then_some(Job::Finalizer);
        }
        self.selects(object).then_some(Job::Main)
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
        } else if generation(old) != generation(new) {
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

fn without_bookkeeping(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object.map_at("metadata").as_map_mut() {
        metadata.remove("resourceVersion");
        metadata.remove("managedFields");
    }
    object
}
