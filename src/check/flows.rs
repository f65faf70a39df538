//! Follows two kinds of value through variables and facts: those that differ on each run, which make a loop when
//! they are written to the cluster, and those from a resource's spec, which must not reach a shell unquoted.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::Level;
use super::templates::locate;
use super::walk::Walk;
use crate::diagnostic::{Diagnostic, Place};
use crate::modules::control::SET_FACT;
use crate::playbook::{Reached, Task, TaskAction};
use crate::qualified::short_name;
use crate::template::Mentions;
use crate::value::{Map, Text, Value};

pub(super) struct Flows<'a> {
    watch_vars: &'a Map,
    facts: HashMap<Text, Origin>,
}

/// What a value is made from.
#[derive(Clone, Default)]
struct Origin {
    /// Where a random or time value enters it.
    fresh: Option<Place>,
    from_spec: bool,
}

impl<'a> Flows<'a> {
    pub fn new(watch_vars: &'a Map) -> Flows<'a> {
        Flows { watch_vars, facts: HashMap::new() }
    }
}

impl Walk<'_> {
    pub(super) fn follow_values(&mut self, task: &Task) {
        self.flows.facts.extend(task.register.clone().map(|name| (name, Origin::default())));
        let TaskAction::Module(call) = &task.action else { return };
        let arguments = call.written().unwrap_or_default();
        let is_guarded = self.is_conditional || !task.context.when.is_empty();
        if call.action.is(&SET_FACT) {
            for (name, value) in arguments.iter() {
                let origin = self.origin_of(value, task);
                self.flows
                    .facts
                    .insert(name.to_string().into(), Origin { fresh: origin.fresh.filter(|_| !is_guarded), ..origin });
            }
        }
        match call.action.native().map(|module| module.short_name()) {
            Some("shell" | "raw") => self.unquoted_spec(&arguments["cmd"].to_string(), task),
            Some("k8s") if !is_guarded && arguments["state"] != "absent" => self.fresh_write(task),
            _ => {}
        }
    }

    fn fresh_write(&mut self, task: &Task) {
        let Some(source) = self.origin(task.argument_templates(), task).fresh else { return };
        let warning = Diagnostic::at(
            &task.place,
            format!("`{}` writes a value that differs on each run, so the resource never settles", task.label),
        )
        .with_note(format!("the value is made at {source}"))
        .with_help("read the object first, and make the value only `when` it is missing".to_owned());
        self.findings.add(Level::Warning, "loop", warning);
    }

    fn unquoted_spec(&mut self, command: &str, task: &Task) {
        static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").expect("a valid pattern"));
        static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\|\s*([a-z.]+\.)?(quote|int|float|bool|length|b64encode|to_uuid|sha1|md5|hash)\s*(\([^)]*\))?\s*-?\}\}$").expect("a valid pattern")
        });
        let expressions =
            EXPRESSION.find_iter(command).map(|found| found.as_str()).filter(|text| !HARMLESS.is_match(text));
        let Some(unquoted) = expressions.into_iter().find(|text| self.origin_of(&(*text).into(), task).from_spec)
        else {
            return;
        };
        let place = task.place.find(unquoted, task.last_line).unwrap_or_else(|| task.place.clone());
        let warning =
            Diagnostic::at(&place, format!("a resource's spec can put shell commands here, through `{unquoted}`"));
        self.findings.add(Level::Warning, "injection", warning.with_help("add `| quote`, or use `command`".to_owned()));
    }

    fn origin_of(&self, value: &Value, task: &Task) -> Origin {
        let own = Reached::of_value(&self.loader.engine.compile(value), &task.place, task.last_line);
        let items =
            task.repeat.iter().filter(|repeat| own.mentions.iter().any(|own| own.variables.contains(&repeat.variable)));
        let items: Vec<Reached> = items.map(|repeat| (&repeat.items).into()).collect();
        self.origin(items.into_iter().chain([own]).collect(), task)
    }

    fn origin(&self, templates: Vec<Reached>, task: &Task) -> Origin {
        let mut origin = Origin::default();
        for reached in self.loader.reach(templates, &task.context, |name| !self.flows.facts.contains_key(name)) {
            let Ok(mentions) = &reached.mentions else { continue };
            let facts = || mentions.variables.iter().filter_map(|name| self.flows.facts.get(name));
            let fresh =
                fresh_word(mentions).map(|word| locate(&reached.written, word)).or_else(|| call_of_now(&reached));
            let fresh = fresh.filter(|place| !is_conditional(place, &reached));
            origin.fresh = origin.fresh.or(fresh).or_else(|| facts().find_map(|fact| fact.fresh.clone()));
            origin.from_spec |= facts().any(|fact| fact.from_spec)
                || mentions.variables.iter().any(|name| self.is_spec_key(name, task));
        }
        origin
    }

    /// A spec can override any variable, but is meant to set those that have a default or no value at all.
    fn is_spec_key(&self, name: &str, task: &Task) -> bool {
        const SUPPLIED: [&str; 4] = ["meta", "playbook_dir", "role_path", "role_name"];
        let is_default = |vars| task.context.role.as_ref().is_some_and(|role| std::ptr::eq(vars, &role.defaults));
        let is_written = task.context.written_vars().any(|vars| !is_default(vars) && vars.values.contains_key(name));
        let is_item = name == "item" || task.repeat.as_ref().is_some_and(|repeat| repeat.variable.as_str() == name);
        let is_set = self.flows.facts.contains_key(name) || self.flows.watch_vars.contains_key(name);
        !(is_written || is_item || is_set || name.starts_with("ansible_") || SUPPLIED.contains(&name))
    }
}

/// The name of something in a template that gives another value each time.
fn fresh_word(mentions: &Mentions) -> Option<&str> {
    let is_fresh_lookup = |name: &str, term: &str| match short_name(name) {
        "password" => term.is_empty() || term.starts_with("/dev/null"),
        "pipe" => ["date", "rand", "uuidgen"].iter().any(|word| term.contains(word)),
        short => matches!(short, "random_string" | "random_choice"),
    };
    let lookups = mentions.lookups.iter().filter_map(|(name, term)| {
        name.as_ref().filter(|name| is_fresh_lookup(name, term.as_deref().unwrap_or_default()))
    });
    let filters =
        mentions.filters.iter().filter(|name| matches!(short_name(name), "random" | "shuffle" | "random_mac"));
    let variables = mentions.variables.iter().filter(|name| name.as_str() == "ansible_date_time");
    lookups.chain(filters).chain(variables).next().map(Text::as_str)
}

fn call_of_now(reached: &Reached) -> Option<Place> {
    let (start, last_line) = reached.written.span();
    let line_of = |place: &Place| start.source.text.lines().nth(place.line as usize - 1);
    start.find("now", last_line).filter(|place| line_of(place).is_some_and(|line| line.contains("now(")))
}

/// Whether the value at `place` has a seed, or seems to be only a fallback for one that exists.
fn is_conditional(place: &Place, reached: &Reached) -> bool {
    let (start, _) = reached.written.span();
    let nearby = Place { line: place.line.saturating_sub(2).max(start.line), column: 1, ..start };
    ["seed", "if", "else", "default", "ternary", "or"]
        .iter()
        .any(|word| nearby.find(word, place.line).is_some_and(|found| found.line == place.line || *word == "else"))
}
