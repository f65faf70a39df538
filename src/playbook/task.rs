//! One task: its action, and the keywords that are its alone.

use super::arguments::{ModuleCall, WrittenAction};
use super::context::{Context, Placed};
use super::include::Include;
use super::keywords::{Keywords, texts, variable_name};
use super::loader::Loader;
use crate::diagnostic::{Diagnostic, Place, did_you_mean};
use crate::graph::Footprint;
use crate::modules::FreeForm;
use crate::qualified::without_core_prefix;
use crate::template::{Compiled, Condition};
use crate::value::Text;

pub const TASK_ONLY: &[&str] = &[
    "args",
    "register",
    "loop",
    "loop_control",
    "until",
    "retries",
    "delay",
    "changed_when",
    "failed_when",
    "async",
    "poll",
    "listen",
    "static",
];

pub const LOOP_CONTROLS: &[&str] =
    &["loop_var", "index_var", "label", "pause", "extended", "extended_allitems", "break_when"];

/// The actions that the loader and the executor carry out themselves.
pub const OWN_ACTIONS: &[&str] = &["include", "include_tasks", "import_tasks", "include_role", "import_role", "meta"];

pub(super) fn own_action(name: &str) -> Option<&'static str> {
    let short = without_core_prefix(name);
    OWN_ACTIONS.iter().copied().find(|action| *action == short)
}

pub struct Task {
    pub name: Option<Compiled>,
    /// The name as written, else the action's.
    pub label: Text,
    /// The action as written.
    pub action_name: Text,
    pub action: TaskAction,
    pub place: Place,
    pub last_line: u32,
    pub context: Context,
    pub register: Option<Text>,
    pub repeat: Option<Loop>,
    pub until: Vec<Placed<Condition>>,
    pub retries: Option<Placed<Compiled>>,
    pub delay: Option<Placed<Compiled>>,
    pub changed_when: Vec<Placed<Condition>>,
    pub failed_when: Vec<Placed<Condition>>,
    /// The `async` keyword.
    pub time_limit: Option<Placed<Compiled>>,
    pub poll: Option<Placed<Compiled>>,
    pub listen: Vec<Text>,
    /// What it may still do, beside its module's work, once its arguments are rendered.
    pub afterwards: Footprint,
}

pub enum TaskAction {
    Module(ModuleCall),
    Include(Box<Include>),
    Meta(Meta),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meta {
    /// Also what has no meaning on a single local host.
    Nothing,
    FlushHandlers,
    ClearFacts,
    EndRole,
    EndPlay,
}

pub struct Loop {
    /// The `NAME` of `with_NAME`.
    pub lookup: Option<Text>,
    pub items: Placed<Compiled>,
    pub variable: Text,
    pub index_variable: Option<Text>,
    pub label: Option<Placed<Compiled>>,
    pub pause: Option<Placed<Compiled>>,
    pub extended: Option<Placed<Compiled>>,
    pub extended_allitems: Option<Placed<Compiled>>,
    pub break_when: Vec<Placed<Condition>>,
}

impl Task {
    /// A task with no keywords of its own.
    pub(super) fn plain(label: Text, action_name: Text, action: TaskAction, place: &Place, context: Context) -> Task {
        Task {
            name: None,
            label,
            action_name,
            action,
            place: place.clone(),
            last_line: place.line,
            context,
            register: None,
            repeat: None,
            until: Vec::new(),
            retries: None,
            delay: None,
            changed_when: Vec::new(),
            failed_when: Vec::new(),
            time_limit: None,
            poll: None,
            listen: Vec::new(),
            afterwards: Footprint::default(),
        }
    }

    pub fn may_retry(&self) -> bool {
        !self.until.is_empty() || self.retries.is_some()
    }
}

impl Loader {
    pub(super) fn task(
        &self,
        keywords: Keywords<'_>,
        written: &WrittenAction<'_>,
        action: TaskAction,
        context: Context,
    ) -> Result<Task, Diagnostic> {
        let compiled = |keyword| keywords.get(keyword).map(|node| self.compile(node));
        let action_name = Text::from(written.name.as_str());
        let label = keywords.name().unwrap_or_else(|| action_name.clone());
        Ok(Task {
            name: compiled("name").map(|name| name.value),
            last_line: keywords.node.last_line,
            register: keywords.get("register").map(variable_name).transpose()?,
            repeat: self.repeat(keywords)?,
            until: self.conditions(keywords.get("until")),
            retries: compiled("retries"),
            delay: compiled("delay"),
            changed_when: self.conditions(keywords.get("changed_when")),
            failed_when: self.conditions(keywords.get("failed_when")),
            time_limit: compiled("async"),
            poll: compiled("poll"),
            listen: texts(keywords.get("listen")).collect(),
            ..Task::plain(label, action_name, action, &keywords.node.place, context)
        })
    }

    fn repeat(&self, task: Keywords<'_>) -> Result<Option<Loop>, Diagnostic> {
        let mut loops = loops_of(task);
        let Some((lookup, items)) = loops.next() else { return Ok(None) };
        if let Some((_, second)) = loops.next() {
            return Err(Diagnostic::at(&second.place, "this task has two loops"));
        }
        let control = task.get("loop_control").map(|node| Keywords::of(node, "`loop_control`")).transpose()?;
        control.iter().try_for_each(|control| control.only(&[LOOP_CONTROLS], "`loop_control`"))?;
        let get = |keyword| control.and_then(|control| control.get(keyword));
        let compiled = |keyword| get(keyword).map(|node| self.compile(node));
        Ok(Some(Loop {
            lookup: lookup.map(Text::from),
            items: self.compile(items),
            variable: get("loop_var").map_or_else(|| Ok("item".into()), variable_name)?,
            index_variable: get("index_var").map(variable_name).transpose()?,
            label: compiled("label"),
            pause: compiled("pause"),
            extended: compiled("extended"),
            extended_allitems: compiled("extended_allitems"),
            break_when: self.conditions(get("break_when")),
        }))
    }
}

/// The `loop` and `with_NAME` keywords of a task, each with its lookup's name.
pub(super) fn loops_of<'a>(task: Keywords<'a>) -> impl Iterator<Item = (Option<&'a str>, &'a crate::yaml::Node)> {
    let loops =
        task.iter().filter(|(keyword, _, node)| *keyword == "loop" && !node.is_null() || keyword.starts_with("with_"));
    loops.map(|(keyword, _, node)| (keyword.strip_prefix("with_"), node))
}

impl Meta {
    pub const NAMED: [(&str, Meta); 10] = [
        ("noop", Meta::Nothing),
        ("refresh_inventory", Meta::Nothing),
        ("reset_connection", Meta::Nothing),
        ("clear_host_errors", Meta::Nothing),
        ("flush_handlers", Meta::FlushHandlers),
        ("clear_facts", Meta::ClearFacts),
        ("end_role", Meta::EndRole),
        ("end_play", Meta::EndPlay),
        ("end_batch", Meta::EndPlay),
        ("end_host", Meta::EndPlay),
    ];

    pub(super) fn parse(written: &WrittenAction<'_>, context: &Context) -> Result<Meta, Diagnostic> {
        let (_, arguments) = written.parse(FreeForm::Positional("action"), |_| true)?;
        let name = arguments["action"].as_str().unwrap_or_default().trim();
        match Meta::NAMED.iter().find(|(known, _)| *known == name) {
            Some((_, Meta::EndRole)) if context.role.is_none() => {
                Err(Diagnostic::at(&written.node.place, "`end_role` is outside any role"))
            }
            Some((_, meta)) => Ok(*meta),
            None => {
                let error = Diagnostic::at(&written.node.place, format!("`{name}` is not something that `meta` does"));
                Err(error.with_help(did_you_mean(name, Meta::NAMED.map(|(known, _)| known))))
            }
        }
    }
}
