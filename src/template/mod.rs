//! Jinja2 as Ansible runs it. Start at [`Engine`]; a render reaches variables and the world through a [`Host`].
//!
//! `syntax` turns text into a tree once, and `eval` walks it. `filters`, `tests`, `methods` and `lookups` are the
//! catalogues of built-ins, and `python` is the part of Python that they rest on.

mod builtin;
mod cache;
mod call;
mod compiled;
mod condition;
mod error;
mod eval;
mod files;
mod filters;
mod host;
mod jmespath;
mod limits;
mod lookup;
mod lookups;
mod mentions;
mod methods;
pub mod python;
mod syntax;
mod tests;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use builtin::{Builtin, Reference};
use builtin::{Catalogue, Entry};
pub use cache::Cache;
pub use compiled::Compiled;
pub use condition::Condition;
pub use error::{Error, ErrorKind};
use eval::{Budget, Context};
pub use files::{FileOptions, find_file};
use foldhash::HashMap;
pub use host::{Host, Outside};
pub use lookup::{Lookup, LookupCall};
pub use mentions::Mentions;
use parking_lot::RwLock;
use syntax::{Dialect, Parsed};

use crate::diagnostic::did_you_mean;
use crate::settings::Settings;
use crate::value::{Content, Map, Text, Value};

/// How much source text each cache of compiled templates stands for.
const CACHED_BYTES: usize = 8 << 20;
/// What a cached template counts for beyond its text.
const CACHE_ENTRY_BYTES: usize = 256;

/// A filter, test or lookup that a higher layer supplies. For a filter or test, `args[0]` is its input;
/// a lookup gets its terms and returns a list.
pub type Plugin = Arc<dyn Fn(&dyn Host, &[Value], &Map) -> Result<Value, Error> + Send + Sync>;

/// Finds a plugin by the name that a template uses, such as one of an installed collection.
pub type Resolver = Arc<dyn Fn(PluginKind, &str) -> Option<Plugin> + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PluginKind {
    Filter,
    Test,
    Lookup,
}

/// The filters, tests and lookups of a project, and its templates, each compiled once.
pub struct Engine {
    settings: Arc<Settings>,
    inline_dialect: Dialect,
    /// By [`PluginKind`].
    plugins: RwLock<[HashMap<Text, Plugin>; 3]>,
    resolver: OnceLock<Resolver>,
    inline: Cache<Text, Parsed>,
    files: Cache<(PathBuf, Dialect), files::Loaded>,
}

enum Found<F: 'static> {
    Builtin(&'static Entry<F>),
    Plugin(Plugin),
}

impl Engine {
    pub fn new(settings: Arc<Settings>) -> Engine {
        Engine {
            inline_dialect: Dialect::inline(&settings),
            settings,
            plugins: RwLock::default(),
            resolver: OnceLock::new(),
            inline: Cache::new(CACHED_BYTES),
            files: Cache::new(CACHED_BYTES),
        }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// Adds a plugin, replacing a built-in one of that name. Names are resolved when a template is rendered.
    pub fn register(&self, kind: PluginKind, name: &str, plugin: Plugin) {
        self.plugins.write()[kind as usize].insert(name.into(), plugin);
    }

    /// Says whom to ask about a name that is neither built in nor registered. Only the first call counts.
    pub fn set_resolver(&self, resolver: Resolver) {
        self.resolver.get_or_init(|| resolver);
    }

    /// The names of all filters, tests or lookups, with every spelling.
    pub fn names(&self, kind: PluginKind) -> Vec<Text> {
        let builtin = match kind {
            PluginKind::Filter => filters::FILTERS.names(),
            PluginKind::Test => tests::TESTS.names(),
            PluginKind::Lookup => lookup::LOOKUPS.names(),
        };
        let mut names: Vec<Text> = self.plugins.read()[kind as usize].keys().cloned().collect();
        for name in builtin {
            names.push(name.into());
            if !name.contains('.') {
                names.extend(["builtin", "legacy"].map(|collection| format!("ansible.{collection}.{name}").into()));
            }
        }
        names.sort();
        names.dedup();
        names
    }

    /// As [`Engine::render`], for a value first met during a run. Compiled text is cached, within a bound.
    pub fn render_value(&self, value: &Value, host: &dyn Host) -> Result<Value, Error> {
        self.request(host, |context| context.expand(value).and_then(unsealed))
    }

    fn find<F: Copy>(&self, kind: PluginKind, builtins: &'static Catalogue<F>, name: &Text) -> Result<Found<F>, Error> {
        let unqualified = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        let registered = self.plugins.read()[kind as usize].get(unqualified).cloned();
        (registered.map(Found::Plugin))
            .or_else(|| builtins.find(name).map(Found::Builtin))
            .or_else(|| self.resolver.get()?(kind, name).map(Found::Plugin))
            .ok_or_else(|| self.unknown(kind, name))
    }

    fn unknown(&self, kind: PluginKind, name: &Text) -> Error {
        let noun = format!("{kind:?}").to_lowercase();
        let mut error = Error::failed(format!("there is no {noun} named `{name}`")).blame(name);
        error.diagnostic.help = did_you_mean(name, self.names(kind));
        error
    }

    fn parse(&self, text: &Text) -> Parsed {
        self.inline.get(text).unwrap_or_else(|| {
            let parsed = syntax::parse(text, Path::new(""), &self.inline_dialect);
            self.inline.insert(text.clone(), parsed.clone(), text.len() + CACHE_ENTRY_BYTES);
            parsed
        })
    }

    /// Runs one request from outside the engine, on a budget of its own.
    fn request<T>(&self, host: &dyn Host, work: impl FnOnce(&Context<'_>) -> Result<T, Error>) -> Result<T, Error> {
        work(&Context::new(self, host, &Budget::start())).map_err(|mut error| {
            if let Some(name) = error.culprit.as_ref().filter(|_| error.wants_near_variable) {
                error.diagnostic.help = did_you_mean(name, host.names_for_help());
            }
            error
        })
    }
}

/// `value`, unless it holds a vault that could not be decrypted.
fn unsealed(value: Value) -> Result<Value, Error> {
    if eval::require(&value)?.holds(Content::Opaque) {
        let inner = value.items().chain(value.as_map().into_iter().flat_map(Map::values));
        inner.cloned().try_for_each(|item| unsealed(item).map(drop))?;
    }
    Ok(value)
}

/// Whether rendering could change `value`: some string in it is not unsafe and holds a template marker.
pub fn is_template(value: &Value) -> bool {
    value.holds(Content::Template)
}

/// The built-in filters, tests or lookups, by name, for the reference.
pub fn reference(kind: PluginKind) -> Vec<Reference> {
    match kind {
        PluginKind::Filter => filters::FILTERS.reference(),
        PluginKind::Test => tests::TESTS.reference(),
        PluginKind::Lookup => lookup::LOOKUPS.reference(),
    }
}
