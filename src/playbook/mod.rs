//! Plays, roles and tasks, parsed and compiled once.

use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::settings::Settings;
use crate::value::Map;

/// Loads a project's files, and keeps them for every later run.
pub struct Loader;

pub struct Playbook;

impl Loader {
    /// `extra_vars` are those known at load, which the names of static imports may use.
    pub fn new(_settings: Settings, _extra_vars: Map) -> Result<Arc<Loader>, Diagnostic> {
        todo!()
    }

    pub fn playbook(self: &Arc<Self>, _path: &Path) -> Result<Arc<Playbook>, Diagnostic> {
        todo!()
    }

    /// The play that a `role:` watch implies, around the role in `folder`. It runs in `work_dir`.
    pub fn role_playbook(self: &Arc<Self>, _folder: &Path, _work_dir: &Path) -> Result<Arc<Playbook>, Diagnostic> {
        todo!()
    }
}
