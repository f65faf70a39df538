//! Checks a task's arguments as far as they are written out.

use super::walk::Walk;
use crate::diagnostic::Diagnostic;
use crate::playbook::{ModuleCall, Task};

impl Walk<'_> {
    pub(super) fn arguments(&mut self, task: &Task, call: &ModuleCall) {
        let (Some(module), Some(written)) = (call.action.native(), call.written()) else { return };
        let Err(failure) = module.validate_written(&written) else { return };
        let (name, help) = failure.argument.map_or((None, None), |argument| (Some(argument.0), argument.1));
        let place = name.and_then(|name| task.place.find(&name, task.last_line)).unwrap_or_else(|| task.place.clone());
        self.would_fail("argument", Diagnostic::at(&place, failure.msg).with_help(help));
    }
}
