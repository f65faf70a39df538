//! What the targets in `fuzz/` call. Each function takes any text, and must return without a panic.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use crate::caveats::Caveats;
use crate::diagnostic::Source;
use crate::secrets::Secrets;
use crate::settings::Settings;
use crate::template::python::literal;
use crate::template::{Engine, Error, Host, Outside};
use crate::value::{Content, Map, Text, Value};

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let jinja2_extensions = vec!["jinja2.ext.do".into(), "jinja2.ext.loopcontrols".into()];
    Engine::new(Arc::new(Settings { jinja2_extensions, ..Settings::default() }))
});

/// Loads YAML both ways, and dumps what loads.
pub fn yaml(text: &str) {
    let _ = crate::yaml::load_source(Source::new("fuzz.yml", text), &Settings::default()).map(|node| node.to_value());
    for document in crate::yaml::parse_all(text).unwrap_or_default() {
        let _ = crate::yaml::dump(&document, &crate::yaml::DumpOptions::default());
    }
}

/// Compiles and renders text as a task's argument, and as a condition.
pub fn template(text: &str) {
    let host = Sealed::new();
    let _ = ENGINE.render(&ENGINE.compile(&text.into()), &host);
    let _ = ENGINE.test(&ENGINE.compile_condition(&text.into()), &host);
}

/// Reads a Python literal. Printing it and reading that must give it again, which rendering relies on.
pub fn python_literal(text: &str) {
    if let Some(value) =
        literal::parse(text).filter(|value| !value.holds(Content::Opaque) && value.summary().depth < 100)
    {
        assert_eq!(literal::parse(&value.repr()), Some(value));
    }
}

pub fn jmespath(query: &str) {
    let mut host = Sealed::new();
    host.variables.insert("query", Text::from(query).into_unsafe());
    let _ = ENGINE.render_value(&"{{ d | json_query(query) }}".into(), &host);
}

pub fn key_value(text: &str) {
    let _ = crate::key_value::parse(text);
}

/// A host with a few variables, which refuses files, commands, the network and the clock.
struct Sealed {
    variables: Map,
    secrets: Secrets,
    caveats: Caveats,
}

impl Sealed {
    fn new() -> Sealed {
        let variables = "{'n': 3, 'f': -1.5, 's': 'é a-b', 'z': None, 'l': [2, 'a', [1]], 'v': '{{ n }}{{ u }}', \
                         'd': {'a': [{'k': 1, 's': 'x'}, {'k': 2.5}], 'b': {'c': True}}}";
        let variables = literal::parse(variables).and_then(|value| value.as_map().cloned()).expect("it is a mapping");
        Sealed { variables, secrets: Secrets::default(), caveats: Caveats::default() }
    }
}

impl Host for Sealed {
    fn variable(&self, name: &str) -> Result<Option<Value>, Error> {
        Ok(self.variables.get(name).cloned())
    }

    fn variable_names(&self) -> Result<Vec<Text>, Error> {
        Ok(self.names_for_help())
    }

    fn host_variable(&self, name: &str) -> Result<Option<Value>, Error> {
        self.variable(name)
    }

    fn host_variable_names(&self) -> Result<Vec<Text>, Error> {
        self.variable_names()
    }

    fn names_for_help(&self) -> Vec<Text> {
        self.variables.keys().map(|name| name.to_string().into()).collect()
    }

    fn before(&self, what: Outside<'_>) -> Result<(), Error> {
        Err(Error::failed(format!("{what:?} is refused")))
    }

    fn search_path(&self) -> &[PathBuf] {
        &[]
    }

    fn work_dir(&self) -> &Path {
        Path::new("/nonexistent")
    }

    fn child_environment(&self) -> Result<Vec<(String, String)>, Error> {
        self.before(Outside::Anything).map(|()| Vec::new())
    }

    fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    fn caveats(&self) -> &Caveats {
        &self.caveats
    }

    fn services(&self) -> &dyn Any {
        &()
    }
}
