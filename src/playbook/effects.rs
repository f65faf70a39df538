//! Works out a task's effects from its text: its templates, the variables and files that they name, and its module.

use std::collections::HashSet;
use std::path::PathBuf;

use super::arguments::ModuleCall;
use super::context::Context;
use super::loader::Loader;
use super::task::{Meta, Task, TaskAction};
use crate::graph::{Effects, Footprint, Names, Objects};
use crate::modules::control::{DEBUG, INCLUDE_VARS, SET_FACT, SETUP};
use crate::template::{self, Mentions};
use crate::value::{Map, Text, Value};

impl Loader {
    /// Also fills in `task.afterwards`.
    pub(super) fn work_out_effects(&self, task: &mut Task) -> Effects {
        let mut late = Reach::new(self, &task.context);
        late_mentions(self, task).into_iter().for_each(|mentions| late.add(mentions));
        late.effects.footprint.waits |=
            task.may_retry() || task.repeat.as_ref().is_some_and(|repeat| repeat.pause.is_some());
        let afterwards = late.effects.footprint.clone();

        let mut reach = late;
        early_mentions(task).into_iter().for_each(|mentions| reach.add(mentions));
        if let TaskAction::Module(call) = &task.action {
            let written = call.written().unwrap_or_default();
            let renders = |param| call.action.native().is_some_and(|module| module.short_name() == param);
            reach.add_template_file(written[if renders("template") { "src" } else { "template" }].as_str());
        }
        let mut effects = reach.effects;
        effects.absorb(&own_effects(task));
        task.afterwards = afterwards;
        effects
    }
}

/// What is rendered before the module runs.
fn early_mentions(task: &Task) -> Vec<Mentions> {
    let context = &task.context;
    let layers = match &task.action {
        TaskAction::Module(call) => call.layers.as_slice(),
        TaskAction::Include(include) => std::slice::from_ref(&include.arguments),
        TaskAction::Meta(_) => &[],
    };
    let values = layers.iter().chain(&context.environment).chain(context.keywords.all());
    let values = values.chain([&task.retries, &task.delay, &task.time_limit, &task.poll].into_iter().flatten());
    let mut mentions: Vec<_> =
        values.map(|placed| &placed.value).chain(&task.name).map(|value| value.mentions()).collect();
    mentions.extend(context.when.iter().map(|condition| condition.value.mentions()));
    if let Some(repeat) = &task.repeat {
        let lookups = repeat.lookup.iter().map(|name| (Some(name.clone()), None)).collect();
        mentions.extend([repeat.items.value.mentions(), Mentions { lookups, ..Mentions::default() }]);
        mentions.extend(repeat.label.iter().map(|label| label.value.mentions()));
        mentions.extend(repeat.break_when.iter().map(|condition| condition.value.mentions()));
    }
    mentions
}

/// What is evaluated by the module, or after it.
fn late_mentions(loader: &Loader, task: &Task) -> Vec<Mentions> {
    let conditions = task.until.iter().chain(&task.changed_when).chain(&task.failed_when);
    let mut mentions: Vec<_> = conditions.map(|condition| condition.value.mentions()).collect();
    if let TaskAction::Module(call) = &task.action {
        let shown = call.written().filter(|_| call.action.is(&DEBUG)).map(|arguments| arguments["var"].clone());
        let expressions = call.expressions.values().chain(&shown).flat_map(|value| value.items().chain([value]));
        mentions.extend(
            expressions
                .filter(|value| value.as_str().is_some())
                .map(|text| loader.engine.compile_condition(text).mentions()),
        );
    }
    mentions
}

/// What the action and `register` do.
fn own_effects(task: &Task) -> Effects {
    let anything = || Effects { writes: any_name(), footprint: Footprint::unknown(), ..Effects::default() };
    let mut effects = match &task.action {
        TaskAction::Meta(Meta::Nothing) => Effects::default(),
        TaskAction::Meta(_) | TaskAction::Include(_) => anything(),
        TaskAction::Module(call) => match call.written() {
            Some(arguments) => Effects {
                writes: facts_set_by(call, &arguments),
                footprint: call.action.footprint(&arguments, false),
                ..Effects::default()
            },
            None => anything(),
        },
    };
    effects.footprint.unknown |= task.time_limit.is_some();
    effects.writes.listed.extend(task.register.clone());
    effects
}

fn any_name() -> Names {
    Names { any: true, ..Names::default() }
}

fn facts_set_by(call: &ModuleCall, arguments: &Map) -> Names {
    let names: Vec<Value> = match &call.action {
        action if action.is(&SET_FACT) => {
            arguments.keys().map(|key| if *key == "cacheable" { "ansible_facts".into() } else { key.clone() }).collect()
        }
        action if action.is(&INCLUDE_VARS) && arguments.contains_key("name") => vec![arguments["name"].clone()],
        action if action.is(&INCLUDE_VARS) || action.is(&SETUP) || action.native().is_none() => return any_name(),
        _ => Vec::new(),
    };
    Names {
        any: names.iter().any(template::is_template),
        listed: names.iter().map(|name| name.to_string().into()).collect(),
    }
}

/// Follows what templates mention through lazy variables and template files.
struct Reach<'a> {
    loader: &'a Loader,
    context: &'a Context,
    effects: Effects,
    files_seen: HashSet<PathBuf>,
    pending: Vec<Mentions>,
}

impl<'a> Reach<'a> {
    fn new(loader: &'a Loader, context: &'a Context) -> Reach<'a> {
        Reach { loader, context, effects: Effects::default(), files_seen: HashSet::new(), pending: Vec::new() }
    }

    fn add(&mut self, mentions: Mentions) {
        self.pending.push(mentions);
        while let Some(mentions) = self.pending.pop() {
            self.effects.reads.any |= mentions.any_variable;
            mentions.variables.into_iter().for_each(|name| self.visit_variable(name));
            mentions.includes.iter().for_each(|name| self.visit_file(name));
            for (lookup, term) in &mentions.lookups {
                let short = lookup.as_deref().and_then(|name| name.rsplit('.').next());
                self.effects.footprint.absorb(&lookup_footprint(short, term.as_deref()));
                term.iter().filter(|_| short == Some("template")).for_each(|name| self.visit_file(name));
            }
        }
    }

    fn add_template_file(&mut self, name: Option<&str>) {
        self.add(Mentions { includes: name.into_iter().map(Text::from).collect(), ..Mentions::default() });
    }

    fn visit_variable(&mut self, name: Text) {
        let written = self.loader.known_extra_vars.get(&name).or_else(|| self.context.written_value(&name));
        if self.effects.reads.listed.insert(name) {
            self.pending.extend(
                written
                    .filter(|value| template::is_template(value))
                    .map(|value| self.loader.engine.compile(value).mentions()),
            );
        }
    }

    fn visit_file(&mut self, name: &str) {
        let path = template::find_file(&self.context.search_path, "templates", name);
        // A file that does not compile is an error only for the task that comes to render it.
        let mentions = path
            .filter(|path| self.files_seen.insert(path.clone()))
            .and_then(|path| self.loader.engine.file_mentions(&path).ok());
        self.pending.extend(mentions);
    }
}

fn lookup_footprint(name: Option<&str>, first_term: Option<&str>) -> Footprint {
    match name.unwrap_or_default() {
        "cartesian"
        | "config"
        | "dict"
        | "env"
        | "flattened"
        | "indexed_items"
        | "inventory_hostnames"
        | "items"
        | "list"
        | "nested"
        | "random_choice"
        | "random_string"
        | "sequence"
        | "subelements"
        | "together"
        | "varnames"
        | "vars" => Footprint::default(),
        "password" if first_term.is_some_and(|term| term.starts_with("/dev/null")) => Footprint::default(),
        "password" => Footprint::writing_files(),
        "csvfile" | "file" | "fileglob" | "first_found" | "ini" | "template" | "unvault" => Footprint::reading_files(),
        "k8s" => Footprint { reads: vec![Objects::default()], ..Footprint::default() },
        _ => Footprint::unknown(),
    }
}
