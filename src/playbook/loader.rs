//! The entry to loading: one [`Loader`] holds a project's engine, modules and parsed files.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::Context;
use super::files::{Files, Vars};
use super::play::{Entry, Playbook};
use crate::diagnostic::Diagnostic;
use crate::modules::Registry;
use crate::settings::Settings;
use crate::template::Engine;
use crate::value::Map;
use crate::yaml::Node;

/// Loads a project's files, and keeps them for every later run.
pub struct Loader {
    pub engine: Arc<Engine>,
    pub registry: Registry,
    pub(super) known_extra_vars: Map,
    files: Files,
    /// If set, a task that does not load is noted here and left out.
    tolerated: Mutex<Option<Vec<Diagnostic>>>,
}

impl Loader {
    /// `known_extra_vars` are those that every run will have. The graph follows the templates in them.
    pub fn new(settings: Settings, known_extra_vars: Map) -> Result<Arc<Loader>, Diagnostic> {
        let engine = Arc::new(Engine::new(Arc::new(settings)));
        let registry = Registry::new(&engine)?;
        Ok(Arc::new(Loader {
            engine,
            registry,
            known_extra_vars,
            files: Files::default(),
            tolerated: Mutex::default(),
        }))
    }

    pub fn playbook(self: &Arc<Self>, path: &Path) -> Result<Arc<Playbook>, Diagnostic> {
        Ok(Arc::new(Playbook { loader: self.clone(), entries: self.entries(path, &Context::default())? }))
    }

    /// The play that a `role:` watch implies, around the role in `folder`. It runs in `work_dir`.
    pub fn role_playbook(self: &Arc<Self>, folder: &Path, work_dir: &Path) -> Result<Arc<Playbook>, Diagnostic> {
        let play = self.play_around(folder, work_dir)?;
        Ok(Arc::new(Playbook { loader: self.clone(), entries: vec![Entry::Play(Box::new(play))] }))
    }

    /// Goes on past tasks that do not load while `load` runs, and returns their errors. For reports, not for runs.
    pub fn collecting_errors<T>(&self, load: impl FnOnce() -> T) -> (T, Vec<Diagnostic>) {
        *self.tolerated.lock() = Some(Vec::new());
        let loaded = load();
        (loaded, self.tolerated.lock().take().unwrap_or_default())
    }

    pub(super) fn tolerate<T: Default>(&self, loaded: Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        /// Past this many, errors are passed up again, so that a runaway import ends.
        const MOST_ERRORS: usize = 1000;
        match (loaded, self.tolerated.lock().as_mut()) {
            (Err(error), Some(errors)) if errors.len() < MOST_ERRORS => {
                errors.push(error);
                Ok(T::default())
            }
            (loaded, _) => loaded,
        }
    }

    pub fn settings(&self) -> &Settings {
        self.engine.settings()
    }

    pub fn vars_file(&self, path: &Path) -> Result<Map, Diagnostic> {
        Ok(self.files.vars(path, self.settings())?.values)
    }

    pub(super) fn node(&self, path: &Path) -> Result<Node, Diagnostic> {
        self.files.node(path, self.settings())
    }

    pub(super) fn vars_named(&self, folder: &Path, name: &str) -> Result<Option<Vars>, Diagnostic> {
        self.files.vars_named(folder, name, self.settings())
    }
}
