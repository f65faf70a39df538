//! What a template can come to, with no resource and no cluster.
//!
//! It is rendered by the real engine, once for each combination of the loop items, facts and branches that it uses.
//! Whatever does not render stands as [`ANY`], so one unknown field does not spoil the mapping around it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use indexmap::{IndexMap, IndexSet};
use regex::Regex;

use crate::caveats::Caveats;
use crate::operator::variables_for_run;
use crate::operator::watches::Watch;
use crate::playbook::{Entry, Loader, Loop, Playbook, Route, Task, TaskAction};
use crate::secrets::Secrets;
use crate::template::{self, Error, Host, Outside, PluginKind};
use crate::value::{Map, Text, Value, map};

/// In a file's name it works as a wildcard.
pub const ANY: &str = "*";
/// The `template` lookup gives a document of this one key, and the file's name.
pub const TEMPLATE: &str = "understudy.dev/template";

/// The engine's own names, which it asks for as variables first.
const GLOBALS: [&str; 8] = ["lookup", "query", "q", "range", "dict", "namespace", "now", "omit"];

const MOST_RENDERS: usize = 512;
/// The fields of a mapping whose alternatives are followed. Those of the others would only multiply the renders.
const TELLING: [&str; 11] = [
    "kind",
    "apiVersion",
    "api_version",
    "resources",
    "items",
    "definition",
    "template",
    "path",
    "file",
    "src",
    "name",
];

/// The variables that tasks have set so far, and those that every task of a playbook sees.
pub struct Known {
    /// The watch's, which outrank all others.
    given: Map,
    facts: HashMap<Text, IndexSet<Value>>,
    /// Those of the plays' roles, and those that stand for the resource.
    defaults: Map,
}

impl Known {
    /// Also stops `playbook`'s `template` lookup from rendering.
    pub fn new(playbook: &Playbook, watch: &Watch, is_finalizing: bool) -> Known {
        let loader = &playbook.loader;
        for name in ["template", "ansible.builtin.template"] {
            let mention = |name: &Value| format!("{TEMPLATE}: {}\n", name.to_compact_json());
            let lookup = move |_: &dyn Host, names: &[Value], _: &Map| Ok(names.iter().map(mention).collect());
            loader.engine.register(PluginKind::Lookup, name, Arc::new(lookup));
        }
        let metadata = map! { "name" => ANY, "namespace" => ANY, "uid" => ANY };
        let resource =
            map! { "apiVersion" => watch.gvk.api_version(), "kind" => &watch.gvk.kind, "metadata" => metadata };
        let mut given = watch.vars.clone();
        watch.finalizer.iter().filter(|_| is_finalizing).for_each(|finalizer| given.update(&finalizer.vars));
        let mut known = Known { given, facts: HashMap::new(), defaults: Map::new() };
        for entry in &playbook.entries {
            let Entry::Play(play) = entry else { continue };
            for role in &play.surroundings.exposed {
                known.defaults.update(&role.exposed_defaults);
                known.defaults.update(&role.exposed_vars);
            }
            play.vars_files.iter().for_each(|file| known.read(loader, &play.context.search_path, file.value.raw()));
        }
        known.defaults.update(&variables_for_run(watch, &resource.into(), false).values);
        known
    }

    pub fn learn(&mut self, loader: &Loader, task: &Task) {
        let TaskAction::Module(call) = &task.action else { return };
        let (arguments, mut result) = (call.written().unwrap_or_default(), Value::from(ANY));
        match call.action.native().map(|module| module.short_name()) {
            Some("set_fact") => self.add(&arguments),
            Some("include_vars") => self.read(loader, &task.context.search_path, &arguments["file"]),
            Some("k8s_info") if task.repeat.is_none() => {
                let metadata = map! { "name" => ANY, "namespace" => ANY };
                let version = arguments.get("api_version").cloned().unwrap_or_else(|| "v1".into());
                let found = map! { "apiVersion" => version, "kind" => &arguments["kind"], "metadata" => metadata };
                result = map! { "resources" => vec![found] }.into();
            }
            _ => {}
        }
        self.facts.extend(task.register.clone().map(|name| (name, IndexSet::from([result]))));
    }

    fn add(&mut self, variables: &Map) {
        for (name, value) in variables.iter() {
            self.facts.entry(name.to_string().into()).or_default().insert(value.clone());
        }
    }

    fn read(&mut self, loader: &Loader, search_path: &[PathBuf], file: &Value) {
        let path = template::find_file(search_path, "vars", &file.to_string());
        self.add(&path.and_then(|path| loader.vars_file(&path).ok()).unwrap_or_default());
    }
}

/// The variables of one task.
pub struct Values<'a> {
    pub loader: &'a Loader,
    pub task: &'a Task,
    known: &'a Known,
    route: &'a Route<'a>,
}

pub struct Possible {
    /// With every variable that a resource can set at its default.
    pub values: IndexSet<Value>,
    /// With those variables unknown.
    pub wary: IndexSet<Value>,
}

impl<'a> Values<'a> {
    pub fn new(loader: &'a Loader, known: &'a Known, route: &'a Route<'a>) -> Values<'a> {
        Values { loader, task: route.task, known, route }
    }

    pub fn of(&self, written: &Value) -> Possible {
        Possible { values: self.all(written, false), wary: self.all(written, true) }
    }

    fn all(&self, written: &Value, is_wary: bool) -> IndexSet<Value> {
        let (mut found, mut choices) = (IndexSet::new(), IndexMap::new());
        for _ in 0..MOST_RENDERS {
            let trial = Trial { values: self, is_wary, state: State { choices: choices.into(), ..State::default() } };
            found.insert(trial.value(written));
            choices = trial.state.choices.into_inner();
            while choices.last().is_some_and(|(_, (taken, count))| taken + 1 == *count) {
                choices.pop();
            }
            let Some((_, (taken, _))) = choices.last_mut() else { return found };
            *taken += 1;
        }
        found.insert(ANY.into());
        found
    }
}

/// One render.
struct Trial<'a> {
    values: &'a Values<'a>,
    is_wary: bool,
    state: State,
}

#[derive(Default)]
struct State {
    /// For each thing with alternatives, which is taken and how many there are.
    choices: RefCell<IndexMap<String, (usize, usize)>>,
    rendered: RefCell<HashMap<(Text, bool), Option<Value>>>,
    /// The variables being rendered, outermost first.
    within: RefCell<Vec<Text>>,
    /// Only the first of any alternatives is taken.
    is_aside: Cell<bool>,
    has_met_unknown: Cell<bool>,
    secrets: Secrets,
    caveats: Caveats,
}

impl Trial<'_> {
    fn choose(&self, key: &str, alternatives: Vec<Value>) -> Option<Value> {
        let mut choices = self.state.choices.borrow_mut();
        if alternatives.len() > 1 && !self.state.is_aside.get() {
            choices.entry(key.to_owned()).or_insert((0, alternatives.len()));
        }
        alternatives.get(choices.get(key).map_or(0, |(taken, _)| *taken)).cloned()
    }

    fn value(&self, written: &Value) -> Value {
        match written {
            _ if !template::is_template(written) => written.clone(),
            Value::Map(fields) => {
                let field = |(key, value): (&Value, &Value)| {
                    let is_telling = TELLING.iter().any(|telling| key == telling);
                    let outer = self.state.is_aside.replace(self.state.is_aside.get() || !is_telling);
                    let value = self.value(value);
                    self.state.is_aside.set(outer);
                    (key.clone(), value)
                };
                fields.iter().map(field).collect::<Map>().into()
            }
            Value::Str(text) => self.text(&self.choose(text, branches(written)).unwrap_or_default()),
            list => {
                let item = |item: Value| if item.as_str().is_some() { self.text(&item) } else { self.value(&item) };
                list.items().flat_map(branches).map(item).collect()
            }
        }
    }

    fn text(&self, written: &Value) -> Value {
        static EXPRESSION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)\{[{%].*[%}]\}").expect("a valid pattern"));
        let outer = self.state.has_met_unknown.replace(false);
        let rendered = self.values.loader.engine.render_value(written, self).ok();
        let is_tainted = self.state.has_met_unknown.replace(outer) && self.is_wary;
        let blanked = || EXPRESSION.replace_all(written.to_string().trim(), ANY).as_ref().into();
        rendered.filter(|_| !is_tainted).unwrap_or_else(blanked).into_unsafe()
    }

    /// `depth` is how often the variable is being rendered already: one may be defined through an outer one of its name.
    fn look_up(&self, name: &str, depth: usize) -> Option<Value> {
        let Values { task, known, route, .. } = self.values;
        if let Some(given) = known.given.get(name).filter(|_| depth == 0) {
            return Some(self.value(given));
        }
        let mut loops = route.tasks().filter_map(|task| task.repeat.as_ref()).filter(|it| it.variable.as_str() == name);
        if let Some(repeat) = loops.nth(depth) {
            return self.choose(&format!("{name} {depth}"), self.items(repeat)).or(Some(ANY.into()));
        }
        let role = task.context.role.as_deref();
        if let Some(magic) = role.and_then(|role| role.magic.get(name)) {
            return Some(magic.clone());
        }
        let layer = task.context.written_vars().find(|vars| vars.values.contains_key(name));
        let is_default = layer.is_none_or(|layer| role.is_some_and(|role| std::ptr::eq(layer, &role.defaults)));
        let written = layer.map(|vars| &vars.values[name]).or_else(|| known.defaults.get(name));
        let facts = known.facts.get(name).filter(|_| depth == 0);
        match (facts, written) {
            _ if depth > 1 => None,
            (None, None) if GLOBALS.contains(&name) => None,
            (None, _) if name == "playbook_dir" => Some(self.work_dir().into()),
            (None, _) if is_default && self.is_wary => Some(ANY.into()),
            _ => {
                let alternatives = facts.into_iter().flatten().rev().chain(written).cloned().collect();
                Some(self.value(&self.choose(&format!("{name} {depth}"), alternatives)?))
            }
        }
    }

    fn items(&self, repeat: &Loop) -> Vec<Value> {
        let terms = self.value(repeat.items.value.raw());
        match &repeat.lookup {
            Some(lookup) => self.values.loader.engine.lookup(lookup, &terms, self).unwrap_or_default(),
            None => terms.items().cloned().collect(),
        }
    }
}

/// Both sides of `{{ 'a' if b else 'c' }}`, each within the text around it; else `written` alone.
fn branches(written: &Value) -> Vec<Value> {
    static CHOICE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\{\{\s*['"]([^'"]*)['"]\s+if\s[^}]*\selse\s+['"]([^'"]*)['"]\s*\}\}"#).expect("a valid pattern")
    });
    let text = written.as_str().filter(|_| template::is_template(written)).unwrap_or_default();
    match CHOICE.find(text).filter(|choice| choice.as_str().matches("else").count() == 1) {
        Some(_) => ["${1}", "${2}"].map(|side| CHOICE.replace(text, side).as_ref().into()).into(),
        None => vec![written.clone()],
    }
}

impl Host for Trial<'_> {
    fn variable(&self, name: &str) -> Result<Option<Value>, Error> {
        let (state, name) = (&self.state, Text::from(name));
        let depth = state.within.borrow().iter().filter(|outer| **outer == name).count();
        let key = (name.clone(), state.is_aside.get());
        let remembered = state.rendered.borrow().get(&key).filter(|_| depth == 0).cloned();
        let value = remembered.unwrap_or_else(|| {
            state.within.borrow_mut().push(name.clone());
            let value = self.look_up(&name, depth);
            state.within.borrow_mut().pop();
            state.rendered.borrow_mut().extend((depth == 0).then(|| (key, value.clone())));
            value
        });
        if value.as_ref().and_then(Value::as_str).is_some_and(|text| text.contains(ANY)) {
            state.has_met_unknown.set(true);
        }
        Ok(value)
    }

    fn variable_names(&self) -> Result<Vec<Text>, Error> {
        Err(needs_a_run())
    }

    fn host_variable(&self, name: &str) -> Result<Option<Value>, Error> {
        self.variable(name)
    }

    fn host_variable_names(&self) -> Result<Vec<Text>, Error> {
        Err(needs_a_run())
    }

    fn names_for_help(&self) -> Vec<Text> {
        Vec::new()
    }

    fn before(&self, what: Outside<'_>) -> Result<(), Error> {
        if matches!(what, Outside::Files | Outside::Clock) { Ok(()) } else { Err(needs_a_run()) }
    }

    fn search_path(&self) -> &[PathBuf] {
        &self.values.task.context.search_path
    }

    fn work_dir(&self) -> &Path {
        &self.values.task.context.play.folder
    }

    fn child_environment(&self) -> Result<Vec<(String, String)>, Error> {
        Err(needs_a_run())
    }

    fn secrets(&self) -> &Secrets {
        &self.state.secrets
    }

    fn caveats(&self) -> &Caveats {
        &self.state.caveats
    }

    fn services(&self) -> &dyn Any {
        &()
    }
}

fn needs_a_run() -> Error {
    Error::failed("only a run can tell")
}
