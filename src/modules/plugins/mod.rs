//! A project's own filters, tests, lookups and modules: Rhai scripts, and Python through a helper process.

use std::path::Path;
use std::sync::Arc;

use super::{Call, Failure, Outcome};
use crate::diagnostic::Diagnostic;
use crate::template::Engine;

pub struct Plugins;

/// A module that is not ours. Its arguments are passed on unchecked.
pub struct PluginModule;

impl Plugins {
    /// Loads the plugins on the settings' plugin paths.
    pub fn new(_engine: &Arc<Engine>) -> Result<Plugins, Diagnostic> {
        Ok(Plugins)
    }

    /// Loads the plugins of a playbook's or a role's folder. A second call for a folder does nothing.
    pub fn add_folder(&self, _folder: &Path) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// The project's own module of this short name, which wins over ours.
    pub fn own_module(&self, _name: &str) -> Option<Arc<PluginModule>> {
        None
    }

    /// The module `namespace.collection.name` of an installed collection.
    pub fn collection_module(&self, _qualified_name: &str) -> Option<Arc<PluginModule>> {
        None
    }
}

impl PluginModule {
    pub async fn run(&self, _call: &Call<'_>) -> Result<Outcome, Failure> {
        todo!()
    }
}
