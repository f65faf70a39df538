//! The bridge to Python plugins. The other end is the package `understudy_bridge`, which is embedded in the binary.
//!
//! A helper process starts at the first call and is kept. A call has its helper to itself, so a second one starts only
//! if calls overlap. A helper that crashes, hangs or is abandoned mid-call is killed, and takes only that call with it.

mod helper;
pub mod source;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

use super::collections::Collections;
use super::discovery::{self, Kind};
use super::program::{self, Finished};
use super::provider::Variables;
use super::{Timeouts, overdue};
use crate::diagnostic::{Diagnostic, Place, Source};
use crate::isolation::block_on;
use crate::modules::{Call, Failure};
use crate::template::{Error, ErrorKind, Outside, PluginKind};
use crate::value::{Map, Value, map};
use helper::Helper;
pub use helper::interpreter;

const MAX_IDLE_HELPERS: usize = 4;

/// A plugin as the helper finds it.
#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub collection: Option<String>,
    /// The first that defines the name is used.
    pub files: Vec<PathBuf>,
}

pub struct Bridge {
    idle: Mutex<Vec<Helper>>,
    collections: Arc<Collections>,
    module_utils: RwLock<Vec<PathBuf>>,
    timeouts: Timeouts,
}

/// One request and the questions that the helper asks before it answers.
struct Exchange<'a> {
    bridge: &'a Bridge,
    target: &'a Target,
    helper: Helper,
    limit: Duration,
    deadline: Instant,
}

impl Bridge {
    pub fn new(collections: Arc<Collections>, timeouts: Timeouts) -> Bridge {
        Bridge { idle: Mutex::default(), collections, module_utils: RwLock::default(), timeouts }
    }

    pub fn add_module_utils(&self, folder: &Path) {
        self.module_utils.write().extend(std::path::absolute(folder).ok().filter(|folder| folder.is_dir()));
    }

    /// Calls a filter, a test or a lookup.
    pub fn call(
        &self,
        kind: PluginKind,
        target: &Target,
        args: &[Value],
        options: &Map,
        variables: &Variables<'_>,
    ) -> Result<Value, Error> {
        let host = variables.host;
        host.before(Outside::Anything)?;
        let mut request = self.request(kind.into(), target, host.work_dir());
        request.update(&map! { "args" => Value::from_iter(args), "options" => options.clone() });
        if kind == PluginKind::Lookup {
            request.insert("environment", Map::from_iter(host.child_environment()?));
        }
        let mut exchange = self.open(target, self.timeouts.call)?;
        let mut message = block_on(exchange.send(request))??;
        while message.contains_key("ask") {
            message = block_on(exchange.send(answer(&message, variables)?))??;
        }
        exchange.close(message)
    }

    pub async fn run_module(&self, target: &Target, call: &Call<'_>) -> Result<Finished, Failure> {
        let mut environment = Map::from_iter(call.scope.child_environment()?);
        environment
            .update(&call.environment.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect());
        let input = map! { "ANSIBLE_MODULE_ARGS" => program::arguments(&target.name, call) };
        let mut request = self.request(Kind::Module, target, call.scope.work_dir());
        request.update(&map! { "environment" => environment, "input" => Value::Map(input).to_compact_json() });
        let mut exchange = self.open(target, self.timeouts.module)?;
        let reply = exchange.send(request).await?;
        let finished = exchange.close(reply)?;
        let (stdout, stderr) = (finished["stdout"].to_string(), finished["stderr"].to_string());
        Ok(Finished { code: finished["code"].as_i64().unwrap_or(-1), stdout, stderr })
    }

    fn request(&self, kind: Kind, target: &Target, work_dir: &Path) -> Map {
        let paths = |paths: &[PathBuf]| paths.iter().map(PathBuf::as_path).collect::<Value>();
        map! {
            "kind" => kind.collection_folder(),
            "name" => &target.name,
            "collection" => target.collection.as_ref(),
            "files" => paths(&target.files),
            "folder" => work_dir,
            "collection_roots" => paths(&self.collections.roots()),
            "module_utils" => paths(&self.module_utils.read()),
        }
    }

    fn open<'a>(&'a self, target: &'a Target, limit: Duration) -> Result<Exchange<'a>, Error> {
        let waiting = std::iter::from_fn(|| self.idle.lock().pop()).find_map(Helper::if_alive);
        let helper = waiting.map_or_else(Helper::start, Ok).map_err(|cause| target.failed(&cause))?;
        Ok(Exchange { bridge: self, target, helper, limit, deadline: Instant::now() + limit })
    }
}

impl Exchange<'_> {
    async fn send(&mut self, message: Map) -> Result<Map, Error> {
        let reply = tokio::time::timeout_at(self.deadline, self.helper.exchange(message)).await;
        reply.unwrap_or_else(|_| Err(overdue(self.limit))).map_err(|cause| self.target.failed(&cause))
    }

    /// Takes the helper's last word, and keeps the helper for the next call.
    fn close(self, reply: Map) -> Result<Value, Error> {
        let mut idle = self.bridge.idle.lock();
        if idle.len() < MAX_IDLE_HELPERS {
            idle.push(self.helper);
        }
        drop(idle);
        let Some(message) = reply["error"].as_str() else { return Ok(reply["value"].clone()) };
        let mut error = self.target.failed(message);
        error.diagnostic.place = raised_at(&reply);
        if reply["undefined"].is_truthy() {
            error.kind = ErrorKind::Undefined;
        }
        Err(error)
    }
}

impl Target {
    fn failed(&self, cause: &str) -> Error {
        Diagnostic::new(format!("the Python plugin {} failed: {cause}", self.name)).into()
    }
}

fn answer(question: &Map, variables: &Variables<'_>) -> Result<Map, Error> {
    let value = match question["ask"].as_str() {
        Some(name) => variables.get(name)?,
        None => Some(variables.host.variable_names()?.into()),
    };
    Ok(value.map(|value| map! { "value" => value }).unwrap_or_default())
}

fn raised_at(reply: &Map) -> Option<Place> {
    let file = Path::new(reply["file"].as_str()?);
    let source = Source::new(file, discovery::read(file).ok()?);
    let line = u32::try_from(reply["line"].as_i64()?).ok()?;
    let indent = source.text.lines().nth(line.checked_sub(1)? as usize)?.find(|c: char| !c.is_whitespace())?;
    Some(Place { source, line, column: u32::try_from(indent).ok()? + 1 })
}
