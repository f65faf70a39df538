//! Jinja2 as Ansible runs it. Start at [`Engine`]; a render reaches variables and the world through a [`Host`].

mod builtin;
mod cache;
mod error;
mod files;
mod host;
mod jmespath;
mod lookup;
mod lookups;
pub mod python;

use std::path::Path;
use std::sync::Arc;

pub use builtin::{Builtin, Reference};
pub use error::{Error, ErrorKind};
pub use files::find_file;
pub use host::{Host, Outside};
pub use lookup::{Lookup, LookupCall};

use crate::diagnostic::Diagnostic;
use crate::settings::Settings;
use crate::value::{Map, Text, Value};

/// A filter, test or lookup that a higher layer supplies. For a filter or test, `args[0]` is its input;
/// a lookup gets its terms and returns a list.
pub type Plugin = Arc<dyn Fn(&dyn Host, &[Value], &Map) -> Result<Value, Error> + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PluginKind {
    Filter,
    Test,
    Lookup,
}

/// The filters, tests and lookups of a project, and its templates, each compiled once.
pub struct Engine {
    settings: Arc<Settings>,
}

/// A value whose template strings, at any depth, are compiled. A syntax error waits until it is rendered.
#[derive(Clone)]
pub struct Compiled(Value);

/// One `when`, `until`, `changed_when`, `failed_when` or `that`.
#[derive(Clone)]
pub struct Condition(Value);

/// What a template mentions, as far as its text tells.
#[derive(Clone, Debug, Default)]
pub struct Mentions {
    pub variables: Vec<Text>,
    /// Through `vars`, `hostvars`, a computed `lookup('vars', ...)` or a computed file name.
    pub any_variable: bool,
    pub filters: Vec<Text>,
    pub tests: Vec<Text>,
    /// Each lookup's name and first term, where they are literals.
    pub lookups: Vec<(Option<Text>, Option<Text>)>,
    /// The literal names of `{% include %}`, `{% import %}` and `{% extends %}`.
    pub includes: Vec<Text>,
}

/// How a template file is read: the options of the `template` module and lookup.
#[derive(Clone, Debug, Default)]
pub struct FileOptions {
    pub variable_start_string: Option<String>,
    pub variable_end_string: Option<String>,
    pub block_start_string: Option<String>,
    pub block_end_string: Option<String>,
    pub comment_start_string: Option<String>,
    pub comment_end_string: Option<String>,
    pub trim_blocks: Option<bool>,
    pub lstrip_blocks: Option<bool>,
    pub newline_sequence: Option<String>,
    /// Variables that outrank the host's.
    pub variables: Map,
}

impl Engine {
    pub fn new(settings: Arc<Settings>) -> Engine {
        Engine { settings }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// Adds a plugin, replacing a built-in one of that name. Names are resolved when a template is rendered.
    pub fn register(&self, _kind: PluginKind, _name: &str, _plugin: Plugin) {}

    pub fn compile(&self, value: &Value) -> Compiled {
        Compiled(value.clone())
    }

    pub fn compile_condition(&self, value: &Value) -> Condition {
        Condition(value.clone())
    }

    /// Renders as Ansible renders a task's argument. `omit` stays in the result.
    pub fn render(&self, _compiled: &Compiled, _host: &dyn Host) -> Result<Value, Error> {
        todo!()
    }

    /// As [`Engine::render`], for a value first met during a run. Compiled text is cached, within a bound.
    pub fn render_value(&self, value: &Value, host: &dyn Host) -> Result<Value, Error> {
        self.render(&self.compile(value), host)
    }

    pub fn test(&self, _condition: &Condition, _host: &dyn Host) -> Result<bool, Error> {
        todo!()
    }

    /// Runs a lookup on rendered terms, as `with_NAME` does.
    pub fn lookup(&self, _name: &str, _terms: &Value, _host: &dyn Host) -> Result<Vec<Value>, Error> {
        todo!()
    }

    /// Renders the template file at `path` to text, with `ansible_managed` and the `template_*` variables.
    pub fn render_file(&self, _path: &Path, _options: &FileOptions, _host: &dyn Host) -> Result<Text, Error> {
        todo!()
    }

    /// For `check`: what the file at `path` mentions, or its syntax error.
    pub fn file_mentions(&self, _path: &Path) -> Result<Mentions, Diagnostic> {
        todo!()
    }

    /// The names of all filters, tests or lookups, with every spelling.
    pub fn names(&self, _kind: PluginKind) -> Vec<Text> {
        todo!()
    }
}

impl Compiled {
    /// The value as it was written.
    pub fn raw(&self) -> &Value {
        &self.0
    }

    pub fn mentions(&self) -> Mentions {
        Mentions::default()
    }

    pub fn syntax_error(&self) -> Option<&Error> {
        None
    }
}

impl Condition {
    pub fn raw(&self) -> &Value {
        &self.0
    }

    pub fn mentions(&self) -> Mentions {
        Mentions::default()
    }

    pub fn syntax_error(&self) -> Option<&Error> {
        None
    }
}

/// Whether rendering could change `value`: some string in it is not unsafe and holds a template marker.
pub fn is_template(value: &Value) -> bool {
    value.holds(crate::value::Content::Template)
}

/// The built-in filters, tests or lookups, by name, for the reference.
pub fn reference(kind: PluginKind) -> Vec<Reference> {
    match kind {
        PluginKind::Lookup => lookups::LOOKUPS.iter().map(Builtin::reference).collect(),
        PluginKind::Filter | PluginKind::Test => Vec::new(),
    }
}
