//! From the name in a task to the module that it means.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use super::plugins::{PluginModule, Plugins};
use super::{Args, Call, Failure, FreeForm, Module, Outcome, builtin, control, kubernetes, operator};
use crate::diagnostic::Diagnostic;
use crate::graph::Footprint;
use crate::secrets::Secrets;
use crate::template::{self, Engine, PluginKind, Reference};
use crate::value::{Map, Text};

/// Our modules, and the project's own.
pub struct Registry {
    pub plugins: Plugins,
}

#[derive(Clone)]
pub enum Action {
    Native(&'static Module),
    Plugin(Arc<PluginModule>),
}

static BY_NAME: LazyLock<HashMap<&str, &Module>> = LazyLock::new(|| {
    let names = |module: &'static Module| {
        module.aliases.iter().copied().chain([module.name, module.short_name()]).map(move |name| (name, module))
    };
    Registry::native().flat_map(names).collect()
});

impl Registry {
    pub fn new(engine: &Arc<Engine>) -> Result<Registry, Diagnostic> {
        kubernetes::register_plugins(engine);
        crate::backup::register_plugins(engine);
        Ok(Registry { plugins: Plugins::new(engine)? })
    }

    pub fn native() -> impl Iterator<Item = &'static Module> {
        [control::MODULES, builtin::MODULES, kubernetes::MODULES, operator::MODULES].into_iter().flatten().copied()
    }

    /// Every filter, test or lookup that is ours.
    pub fn reference(kind: PluginKind) -> Vec<Reference> {
        let registered = kubernetes::plugin_reference(kind).chain(crate::backup::plugin_reference(kind));
        template::reference(kind).into_iter().chain(registered).collect()
    }

    pub fn native_names() -> impl Iterator<Item = &'static str> {
        BY_NAME.keys().copied()
    }

    /// A short name is the project's own module, else ours, else one of the listed `collections`.
    pub fn resolve(&self, name: &str, collections: &[Text]) -> Option<Action> {
        let name = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        let native = |name: &str| BY_NAME.get(name).map(|module| Action::Native(module));
        let installed = |name: &str| self.plugins.collection_module(name).map(Action::Plugin);
        if name.contains('.') {
            // `ansible.builtin` still redirects the names that moved out of it.
            let moved = || native(name.strip_prefix("ansible.builtin.")?);
            return native(name).or_else(moved).or_else(|| installed(name));
        }
        let listed = || {
            let mut searched = collections.iter().map(Text::as_str).chain(["ansible.builtin"]);
            searched.find_map(|collection| installed(&format!("{collection}.{name}")))
        };
        self.plugins.own_module(name).map(Action::Plugin).or_else(|| native(name)).or_else(listed)
    }
}

impl Action {
    pub fn native(&self) -> Option<&'static Module> {
        if let Action::Native(module) = self { Some(module) } else { None }
    }

    pub fn is(&self, module: &Module) -> bool {
        self.native().is_some_and(|ours| ours.name == module.name)
    }

    pub fn free_form(&self) -> FreeForm {
        self.native().map_or(FreeForm::Refused, |module| module.free_form)
    }

    /// A plugin decides for itself.
    pub fn supports_check_mode(&self) -> bool {
        self.native().is_none_or(|module| module.supports_check_mode)
    }

    pub fn footprint(&self, args: &Map, rendered: bool) -> Footprint {
        self.native().map_or_else(Footprint::unknown, |module| module.footprint_of(args, rendered))
    }

    pub fn validate(&self, given: &Map, secrets: &Secrets) -> Result<Args, Failure> {
        self.native().map_or_else(|| Ok(Args::new(given.clone())), |module| module.validate(given, secrets))
    }

    pub async fn run(&self, call: &Call<'_>) -> Result<Outcome, Failure> {
        match self {
            Action::Native(module) => (module.run)(call).await,
            Action::Plugin(module) => module.run(call).await,
        }
    }
}
