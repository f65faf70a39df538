//! A plugin's code, and the one way in which it is called, whatever its language.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::RwLock;

use super::collections::Collections;
use super::python::{self, Bridge, Target};
use super::script::Script;
use super::{Timeouts, discovery, program};
use crate::modules::{Call, Failure, Outcome};
use crate::template::{Engine, Error, ErrorKind, Host, PluginKind};
use crate::value::{Content, Map, Value};

/// A plugin may read a variable whose template calls a plugin, and so on.
const MAX_NESTING: u32 = 8;

#[derive(Clone)]
pub struct Provider {
    pub file: PathBuf,
    pub code: Code,
}

#[derive(Clone)]
pub enum Code {
    Script(Arc<Script>),
    Python(Target),
    /// A module in any language, which reads its arguments from a file.
    Program,
}

/// What must be installed for a plugin to run, besides any packages of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    Nothing,
    /// Whatever its `#!` line names.
    Interpreter,
    Python,
    /// Python with ansible-core.
    Ansible,
}

/// What all of a project's plugins share.
pub struct Runtime {
    pub python: Bridge,
    timeouts: Timeouts,
    /// Weak, since the engine holds the plugins.
    engine: Weak<Engine>,
}

impl Runtime {
    pub fn new(engine: &Arc<Engine>, collections: Arc<Collections>, timeouts: Timeouts) -> Runtime {
        Runtime { python: Bridge::new(collections, timeouts), timeouts, engine: Arc::downgrade(engine) }
    }
}

/// The plugins of one name. Several roles may each bring their own.
pub struct Variants {
    name: String,
    first: Provider,
    others: RwLock<Vec<Provider>>,
    runtime: Arc<Runtime>,
}

impl Variants {
    pub fn new(name: &str, first: Provider, runtime: &Arc<Runtime>) -> Arc<Variants> {
        Arc::new(Variants { name: name.to_owned(), first, others: RwLock::default(), runtime: runtime.clone() })
    }

    pub fn add(&self, provider: Provider) {
        let mut others = self.others.write();
        if !others.iter().chain([&self.first]).any(|known| known.file == provider.file) {
            others.push(provider);
        }
    }

    /// That of the calling role or play if it has one, else the first that was loaded.
    fn choose(&self, search_path: &[PathBuf]) -> Provider {
        let others = self.others.read();
        let in_home = |home: &PathBuf| {
            let mut all = std::iter::once(&self.first).chain(others.iter());
            all.find(|provider| provider.file.ancestors().nth(2) == Some(home))
        };
        search_path.iter().find_map(in_home).unwrap_or(&self.first).clone()
    }

    pub fn needs(&self) -> Needs {
        match &self.first.code {
            Code::Script(_) => Needs::Nothing,
            Code::Program => Needs::Interpreter,
            Code::Python(_) if discovery::read(&self.first.file).is_ok_and(|text| python::source::is_pure(&text)) => {
                Needs::Python
            }
            Code::Python(_) => Needs::Ansible,
        }
    }

    pub fn call(&self, kind: PluginKind, host: &dyn Host, args: &[Value], options: &Map) -> Result<Value, Error> {
        let _level = Nesting::enter()?;
        let engine = self.runtime.engine.upgrade().ok_or_else(|| Error::failed("the project is no longer loaded"))?;
        let variables = Variables { engine: &engine, host, tainted: Cell::new(false) };
        let limit = self.runtime.timeouts.call;
        let result = match (self.choose(host.search_path()).code, kind) {
            (Code::Script(script), PluginKind::Lookup) => script.look_up(args, options, &variables, limit),
            (Code::Script(script), _) => script.call(&self.name, args, options, limit),
            (Code::Python(target), _) => self.runtime.python.call(kind, &target, args, options, &variables),
            (Code::Program, _) => Err(Error::failed(format!("{} can only be a module", self.name))),
        }?;
        let tainted = variables.tainted.get() || args.iter().chain(options.values()).any(is_tainted);
        Ok(match kind {
            PluginKind::Test => result.is_truthy().into(),
            PluginKind::Lookup if result.as_list().is_none() => {
                return Err(Error::failed(format!(
                    "the lookup {} must return a list, not {}",
                    self.name,
                    result.type_name()
                )));
            }
            _ if tainted => result.into_unsafe(),
            _ => result,
        })
    }

    pub async fn run(&self, call: &Call<'_>) -> Result<Outcome, Failure> {
        let Provider { file, code } = self.choose(call.scope.search_path());
        let Timeouts { call: computing, module: waiting } = self.runtime.timeouts;
        match code {
            Code::Script(script) => script.run_module(call, computing).await,
            Code::Python(target) => program::conclude(self.runtime.python.run_module(&target, call).await?),
            Code::Program => program::conclude(program::run(&file, call, waiting).await?),
        }
    }
}

fn is_tainted(value: &Value) -> bool {
    value.holds(Content::UnsafeText)
}

/// A plugin's way to the variables of the task that calls it.
pub struct Variables<'a> {
    engine: &'a Engine,
    pub host: &'a dyn Host,
    tainted: Cell<bool>,
}

impl Variables<'_> {
    /// The variable, rendered, or `None` if it is undefined.
    pub fn get(&self, name: &str) -> Result<Option<Value>, Error> {
        let Some(stored) = self.host.variable(name)? else { return Ok(None) };
        match self.engine.render_value(&stored, self.host) {
            Err(error) if error.kind == ErrorKind::Undefined => Ok(None),
            rendered => rendered.inspect(|value| self.tainted.set(self.tainted.get() || is_tainted(value))).map(Some),
        }
    }
}

/// Counts the plugin calls under way on this thread.
struct Nesting;

thread_local!(static NESTING: Cell<u32> = const { Cell::new(0) });

impl Nesting {
    fn enter() -> Result<Nesting, Error> {
        if NESTING.get() == MAX_NESTING {
            return Err(Error::failed(format!(
                "plugins call each other through variables more than {MAX_NESTING} deep"
            )));
        }
        NESTING.set(NESTING.get() + 1);
        Ok(Nesting)
    }
}

impl Drop for Nesting {
    fn drop(&mut self) {
        NESTING.set(NESTING.get() - 1);
    }
}
