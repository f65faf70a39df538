//! Where a project will behave differently than it did under `ansible-operator`.

use super::{Findings, Level};
use crate::diagnostic::{Diagnostic, Place};
use crate::operator::watches::Watch;
use crate::playbook::{Guarded, ModuleCall, StepKind, Task};

fn differs(findings: &mut Findings, code: &'static str, place: &Place, message: &str, old_way: Option<&str>) {
    let help = old_way.map(|switch| format!("for the old way: {switch}"));
    findings.add(Level::Differs, code, Diagnostic::at(place, message).with_help(help));
}

pub(super) fn of_watch(watch: &Watch, findings: &mut Findings) {
    let place = &watch.place;
    if watch.manage_status {
        differs(
            findings,
            "running",
            place,
            "`Running` turns False when a run ends",
            Some("--legacy-running-condition"),
        );
    }
    if !watch.spec_is_template {
        differs(
            findings,
            "spec-text",
            place,
            "text in a resource is never evaluated as a template",
            Some("`markUnsafe: false`"),
        );
    }
    if watch.requeue_on_change != Some(false) {
        differs(
            findings,
            "requeue",
            place,
            "a run that changes an object is followed by one more",
            Some("`requeueOnChange: false`"),
        );
    }
}

pub(super) fn of_block(block: &Guarded, findings: &mut Findings) {
    if let Some(StepKind::Task(task)) = block.rescue.steps.first().map(|step| &step.kind) {
        differs(findings, "rescue", &task.place, "a failure that is rescued does not fail the run", None);
    }
}

pub(super) fn of_task(task: &Task, call: &ModuleCall, findings: &mut Findings) {
    if call.action.native().is_some_and(|module| module.short_name() == "requeue_after") {
        differs(
            findings,
            "requeue-after",
            &task.place,
            "the tasks after `requeue_after` finish, and the run is reported",
            None,
        );
    }
    if let Some(keyword) =
        task.context.keywords.escalate.as_ref().filter(|keyword| keyword.value.raw().to_flag() != Some(false))
    {
        differs(
            findings,
            "become",
            &keyword.place,
            "`become` works only if the operator runs as that user already",
            None,
        );
    }
}
