//! Works out a task's effects from its text: the templates that it reaches, and its module.

use super::arguments::ModuleCall;
use super::context::Context;
use super::loader::Loader;
use super::reach::Reached;
use super::task::{Meta, Task, TaskAction};
use crate::graph::{Effects, Footprint, Names, Objects};
use crate::modules::control::{INCLUDE_VARS, SET_FACT, SETUP};
use crate::qualified::short_name;
use crate::template;
use crate::value::{Map, Value};

impl Loader {
    /// Also fills in `task.afterwards`.
    pub(super) fn work_out_effects(&self, task: &mut Task) -> Effects {
        let mut effects = self.effects_of(self.late_templates(task), &task.context);
        effects.footprint.waits |=
            task.may_retry() || task.repeat.as_ref().is_some_and(|repeat| repeat.pause.is_some());
        task.afterwards = effects.footprint.clone();
        let early = task.argument_templates().into_iter().chain(task.keyword_templates());
        effects.absorb(&self.effects_of(early.collect(), &task.context));
        effects.absorb(&task.own_effects());
        effects
    }

    /// A template that does not compile has no effects: it fails the task that comes to render it.
    fn effects_of(&self, templates: Vec<Reached>, context: &Context) -> Effects {
        let mut effects = Effects::default();
        for mentions in self.reach(templates, context, |_| true).into_iter().flat_map(|reached| reached.mentions) {
            effects.reads.any |= mentions.any_variable;
            effects.reads.listed.extend(mentions.variables);
            for (lookup, term) in &mentions.lookups {
                let short = lookup.as_deref().map(short_name);
                effects.footprint.absorb(&lookup_footprint(short, term.as_deref()));
            }
        }
        effects
    }
}

impl Task {
    /// What the action and `register` do.
    pub fn own_effects(&self) -> Effects {
        let anything = || Effects { writes: any_name(), footprint: Footprint::unknown(), ..Effects::default() };
        let mut effects = match &self.action {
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
        effects.footprint.unknown |= self.time_limit.is_some();
        effects.writes.listed.extend(self.register.clone());
        effects
    }
}

impl ModuleCall {
    /// Whether it may use the cluster in ways that its arguments do not tell: a plugin, or `kubectl`, `oc` or `helm`.
    pub fn may_use_cluster_unseen(&self) -> bool {
        let is_client = |word: &str| matches!(word, "kubectl" | "oc" | "helm");
        let runs_client = |arguments: Map| {
            let line = format!("{} {}", arguments["cmd"], arguments["argv"]);
            line.split(|sign: char| !sign.is_alphanumeric()).any(is_client)
        };
        match self.action.native().map(|module| module.short_name()) {
            None | Some("helm" | "helm_info" | "script") => true,
            Some("command" | "shell" | "raw") => self.written().is_none_or(runs_client),
            Some(_) => false,
        }
    }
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
