//! A project's own filters, tests, lookups and modules: Rhai scripts, and Python through a helper process.
//!
//! Loading only reads files, so `check` learns every name, and what it needs, without running anything.

mod collections;
mod discovery;
mod program;
mod provider;
mod python;
mod script;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::{Call, Failure, Outcome};
use crate::diagnostic::Diagnostic;
use crate::settings::Settings;
use crate::template::{Engine, Plugin, PluginKind};
use collections::Collections;
use discovery::Kind;
pub use provider::Needs;
use provider::{Provider, Runtime, Variants};

/// In seconds, it replaces both time limits below.
const TIMEOUT_VARIABLE: &str = "UNDERSTUDY_PLUGIN_TIMEOUT";
/// For a call from a template, and for a script's own computing.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// For a Python module, which may wait for outside work.
const MODULE_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Plugins {
    catalogue: Arc<Catalogue>,
    engine: Arc<Engine>,
    /// Locked while a folder loads, so that no one takes a half-loaded folder for a loaded one.
    loaded: Mutex<HashSet<PathBuf>>,
}

/// Every plugin found so far.
struct Catalogue {
    runtime: Arc<Runtime>,
    own: RwLock<HashMap<(Kind, String), Arc<Variants>>>,
    /// The project's Python files of filters or tests, for the names that reading them did not reveal.
    python_files: RwLock<Vec<(Kind, PathBuf)>>,
    collections: Arc<Collections>,
    /// What was found only when it was asked for.
    resolved: RwLock<HashMap<(Kind, String), Arc<Variants>>>,
}

/// A module that is not ours. Its arguments are passed on unchecked.
pub struct PluginModule(Arc<Variants>);

impl Plugins {
    /// Loads the plugins on the settings' plugin paths.
    pub fn new(engine: &Arc<Engine>) -> Result<Plugins, Diagnostic> {
        let settings = engine.settings();
        let collections = Arc::new(Collections::new(&settings.collections_path));
        let catalogue = Arc::new(Catalogue {
            runtime: Arc::new(Runtime::new(engine, collections.clone(), Timeouts::from_environment()?)),
            own: RwLock::default(),
            python_files: RwLock::default(),
            collections,
            resolved: RwLock::default(),
        });
        let resolver = catalogue.clone();
        engine.set_resolver(Arc::new(move |kind, name| Some(template_plugin(kind, resolver.find(kind.into(), name)?))));
        let plugins = Plugins { catalogue, engine: engine.clone(), loaded: Mutex::default() };
        settings.module_utils.iter().for_each(|folder| plugins.catalogue.runtime.python.add_module_utils(folder));
        for kind in Kind::ALL {
            configured_folders(settings, kind).iter().try_for_each(|folder| plugins.load(kind, folder))?;
        }
        Ok(plugins)
    }

    /// Loads the plugins of a playbook's or a role's folder. A second call for a folder does nothing.
    pub fn add_folder(&self, folder: &Path) -> Result<(), Diagnostic> {
        let mut loaded = self.loaded.lock();
        if !loaded.contains(folder) {
            self.catalogue.runtime.python.add_module_utils(&folder.join("module_utils"));
            self.catalogue.collections.add_root(&folder.join("collections"));
            Kind::ALL.into_iter().try_for_each(|kind| self.load(kind, &folder.join(kind.project_folder())))?;
            loaded.insert(folder.to_owned());
        }
        Ok(())
    }

    /// The project's own module of this short name, which wins over ours.
    pub fn own_module(&self, name: &str) -> Option<Arc<PluginModule>> {
        let variants = self.catalogue.own.read().get(&(Kind::Module, name.to_owned()))?.clone();
        Some(Arc::new(PluginModule(variants)))
    }

    /// The module `namespace.collection.name` of an installed collection. `ansible.builtin.name` finds it in any.
    pub fn collection_module(&self, qualified_name: &str) -> Option<Arc<PluginModule>> {
        Some(Arc::new(PluginModule(self.catalogue.find(Kind::Module, qualified_name)?)))
    }

    /// What the plugin of this name needs, if there is such a plugin.
    pub fn needs(&self, kind: PluginKind, name: &str) -> Option<Needs> {
        Some(self.catalogue.find(kind.into(), name)?.needs())
    }

    fn load(&self, kind: Kind, folder: &Path) -> Result<(), Diagnostic> {
        for (name, provider) in discovery::in_folder(kind, folder)? {
            let variants = self.catalogue.add_own(kind, &name, provider);
            if let Kind::Template(kind) = kind {
                self.engine.register(kind, &name, template_plugin(kind, variants));
            }
        }
        if kind.has_many_to_a_file() {
            self.catalogue.python_files.write().extend(discovery::python_files(folder).map(|file| (kind, file)));
        }
        Ok(())
    }
}

impl Catalogue {
    fn add_own(&self, kind: Kind, name: &str, provider: Provider) -> Arc<Variants> {
        let mut own = self.own.write();
        let variants = own.entry((kind, name.to_owned()));
        let variants = variants.and_modify(|known| known.add(provider.clone()));
        variants.or_insert_with(|| Variants::new(name, provider, &self.runtime)).clone()
    }

    fn find(&self, kind: Kind, name: &str) -> Option<Arc<Variants>> {
        let name = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        let key = (kind, name.to_owned());
        if let Some(known) = [&self.own, &self.resolved].iter().find_map(|table| table.read().get(&key).cloned()) {
            return Some(known);
        }
        let files = self.python_files.read().clone();
        let files =
            || files.iter().filter(|(held, _)| *held == kind && !name.contains('.')).map(|(_, file)| file.clone());
        let provider = discovery::mentioning(files(), name, None)
            .or_else(|| self.collections.find(kind, name))
            .or_else(|| discovery::with_computed_names(files(), name))?;
        Some(self.resolved.write().entry(key).or_insert(Variants::new(name, provider, &self.runtime)).clone())
    }
}

impl PluginModule {
    pub async fn run(&self, call: &Call<'_>) -> Result<Outcome, Failure> {
        self.0.run(call).await
    }

    pub fn needs(&self) -> Needs {
        self.0.needs()
    }
}

fn template_plugin(kind: PluginKind, variants: Arc<Variants>) -> Plugin {
    Arc::new(move |host, args, options| variants.call(kind, host, args, options))
}

fn configured_folders(settings: &Settings, kind: Kind) -> &[PathBuf] {
    match kind {
        Kind::Template(PluginKind::Filter) => &settings.filter_plugins,
        Kind::Template(PluginKind::Test) => &settings.test_plugins,
        Kind::Template(PluginKind::Lookup) => &settings.lookup_plugins,
        Kind::Module => &settings.library,
    }
}

#[derive(Clone, Copy)]
struct Timeouts {
    call: Duration,
    module: Duration,
}

impl Timeouts {
    fn from_environment() -> Result<Timeouts, Diagnostic> {
        let Ok(text) = std::env::var(TIMEOUT_VARIABLE) else {
            return Ok(Timeouts { call: CALL_TIMEOUT, module: MODULE_TIMEOUT });
        };
        let seconds: std::num::NonZeroU32 = text.parse().map_err(|_| {
            Diagnostic::new(format!("{TIMEOUT_VARIABLE} must be a whole number of seconds above 0, not `{text}`"))
        })?;
        let limit = Duration::from_secs(seconds.get().into());
        Ok(Timeouts { call: limit, module: limit })
    }
}

fn overdue(limit: Duration) -> String {
    format!("it did not finish within {} s ({TIMEOUT_VARIABLE} sets the limit)", limit.as_secs())
}
