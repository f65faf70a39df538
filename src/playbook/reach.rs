//! Every template that a task can be seen to render: its own, and those of the variables and files that they name.

use std::collections::HashSet;
use std::path::PathBuf;

use super::context::{Context, Placed};
use super::loader::Loader;
use super::task::{Task, TaskAction};
use crate::diagnostic::{Diagnostic, Place, Source};
use crate::modules::control::DEBUG;
use crate::template::{self, Compiled, Condition, Mentions};
use crate::value::{Text, Value};

pub struct Reached {
    /// Or why it does not compile.
    pub mentions: Result<Mentions, Diagnostic>,
    pub written: Written,
}

#[derive(Clone)]
pub enum Written {
    Lines(Place, u32),
    File(PathBuf),
}

impl Written {
    /// Where it starts, and its last line.
    pub fn span(&self) -> (Place, u32) {
        match self {
            Written::Lines(place, last_line) => (place.clone(), *last_line),
            Written::File(path) => {
                let source = Source::new(path, std::fs::read_to_string(path).unwrap_or_default());
                (Place { source, line: 1, column: 1 }, u32::MAX)
            }
        }
    }
}

impl Reached {
    fn new(mentions: Mentions, error: Option<&template::Error>, place: &Place, last_line: u32) -> Reached {
        let mentions = error.map_or(Ok(mentions), |error| Err(error.diagnostic.clone().or_at(place)));
        Reached { mentions, written: Written::Lines(place.clone(), last_line) }
    }

    pub fn of_value(value: &Compiled, place: &Place, last_line: u32) -> Reached {
        Reached::new(value.mentions(), value.syntax_error(), place, last_line)
    }

    fn of_condition(condition: &Condition, place: &Place, last_line: u32) -> Reached {
        Reached::new(condition.mentions(), condition.syntax_error(), place, last_line)
    }

    /// A keyword or an argument that runs a lookup.
    fn of_lookup(name: &str, term: Option<&str>, task: &Task) -> Reached {
        let mentions = Mentions { lookups: vec![(Some(name.into()), term.map(Text::from))], ..Mentions::default() };
        Reached::new(mentions, None, &task.place, task.last_line)
    }
}

impl From<&Placed<Compiled>> for Reached {
    fn from(placed: &Placed<Compiled>) -> Reached {
        Reached::of_value(&placed.value, &placed.place, placed.last_line)
    }
}

impl From<&Placed<Condition>> for Reached {
    fn from(placed: &Placed<Condition>) -> Reached {
        Reached::of_condition(&placed.value, &placed.place, placed.last_line)
    }
}

impl Task {
    /// The templates that its action's arguments come from: their own, its loop's, and the files that they name.
    pub fn argument_templates(&self) -> Vec<Reached> {
        let mut templates: Vec<Reached> = match &self.action {
            TaskAction::Module(call) => call.layers.iter().map(Reached::from).collect(),
            TaskAction::Include(include) => vec![(&include.arguments).into()],
            TaskAction::Meta(_) => Vec::new(),
        };
        if let Some(repeat) = &self.repeat {
            templates.push((&repeat.items).into());
            templates.extend(repeat.lookup.iter().map(|name| Reached::of_lookup(name, None, self)));
        }
        let literal = |name: &Value| name.as_str().filter(|_| !template::is_template(name)).map(str::to_owned);
        templates.extend(
            self.template_files().iter().map(|name| Reached::of_lookup("template", literal(name).as_deref(), self)),
        );
        templates
    }

    /// The templates of its other keywords that are rendered before its action.
    pub fn keyword_templates(&self) -> Vec<Reached> {
        let context = &self.context;
        let own = [&self.retries, &self.delay, &self.time_limit, &self.poll].into_iter();
        let values = own.chain(self.repeat.iter().map(|repeat| &repeat.label)).flatten();
        let values = values.chain(&context.environment).chain(context.keywords.all()).map(Reached::from);
        let conditions = context.when.iter().chain(self.repeat.iter().flat_map(|repeat| &repeat.break_when));
        // A name that does not compile is shown as it is written.
        let name = self.name.iter().map(|name| Reached::new(name.mentions(), None, &self.place, self.last_line));
        values.chain(conditions.map(Reached::from)).chain(name).collect()
    }

    /// The names of the files that its module renders.
    fn template_files(&self) -> Vec<Value> {
        let TaskAction::Module(call) = &self.action else { return Vec::new() };
        let argument = match call.action.native().map(|module| module.short_name()) {
            Some("template") => "src",
            Some("k8s") => "template",
            _ => return Vec::new(),
        };
        let arguments = call.written().unwrap_or_default();
        // With other delimiters, the file would not compile as it is.
        let is_plain = |options: &crate::value::Map| options.keys().all(|key| !key.to_string().ends_with("_string"));
        let files = arguments[argument].items().chain([&arguments[argument]]);
        let files = files
            .filter(|file| is_plain(file.as_map().unwrap_or(&arguments)))
            .map(|file| file.get("path").unwrap_or(file));
        files.filter(|file| file.as_str().is_some()).cloned().collect()
    }
}

impl Loader {
    /// What a task's module evaluates itself, and the conditions that follow it.
    pub fn late_templates(&self, task: &Task) -> Vec<Reached> {
        let mut templates: Vec<Reached> =
            task.until.iter().chain(&task.changed_when).chain(&task.failed_when).map(Reached::from).collect();
        if let TaskAction::Module(call) = &task.action {
            let shown = call.written().filter(|_| call.action.is(&DEBUG)).map(|arguments| arguments["var"].clone());
            let expressions = call.expressions.values().chain(&shown).flat_map(|value| value.items().chain([value]));
            let conditions =
                expressions.filter(|value| value.as_str().is_some()).map(|text| self.engine.compile_condition(text));
            templates
                .extend(conditions.map(|condition| Reached::of_condition(&condition, &task.place, task.last_line)));
        }
        templates
    }

    /// Every template that `task` can be seen to render.
    pub fn reach_all(&self, task: &Task) -> Vec<Reached> {
        let own = [task.argument_templates(), task.keyword_templates(), self.late_templates(task)];
        self.reach(own.into_iter().flatten().collect(), &task.context, |_| true)
    }

    /// `templates`, and all that they lead to through files and through the lazy variables that `follows` picks.
    pub fn reach(
        &self,
        mut templates: Vec<Reached>,
        context: &Context,
        follows: impl Fn(&str) -> bool,
    ) -> Vec<Reached> {
        let (mut variables_seen, mut files_seen) = (HashSet::new(), HashSet::new());
        let mut next = 0;
        while let Some(reached) = templates.get(next) {
            next += 1;
            let Ok(mentions) = &reached.mentions else { continue };
            let variables =
                mentions.variables.iter().filter(|name| follows(name) && variables_seen.insert((*name).clone()));
            let mut found: Vec<Reached> =
                variables.filter_map(|name| self.lazy_variable(name, context, &reached.written)).collect();
            let looked_up = mentions
                .lookups
                .iter()
                .filter(|(name, _)| name.as_ref().is_some_and(|name| name.ends_with("template")));
            for name in looked_up.filter_map(|(_, term)| term.as_ref()).chain(&mentions.includes) {
                let beside = || {
                    if let Written::File(file) = &reached.written {
                        Some(file.with_file_name(name.as_str()))
                    } else {
                        None
                    }
                };
                let path = template::find_file(&context.search_path, "templates", name).or_else(beside);
                found.extend(
                    path.filter(|path| path.is_file() && files_seen.insert(path.clone()))
                        .map(|path| self.template_file(path)),
                );
            }
            templates.extend(found);
        }
        templates
    }

    pub fn template_file(&self, path: PathBuf) -> Reached {
        Reached { mentions: self.engine.file_mentions(&path), written: Written::File(path) }
    }

    fn lazy_variable(&self, name: &str, context: &Context, named_in: &Written) -> Option<Reached> {
        if let Some(value) = self.known_extra_vars.get(name) {
            return Some(Reached { mentions: Ok(self.engine.compile(value).mentions()), written: named_in.clone() });
        }
        let vars = context.written_vars().find(|vars| vars.values.contains_key(name))?;
        let node = vars.definition(name).filter(|_| template::is_template(&vars.values[name]))?;
        Some(Reached::of_value(&self.engine.compile(&vars.values[name]), &node.place, node.last_line))
    }
}
