//! `include_tasks`, `import_tasks`, `include_role`, `import_role` and the old `include`.

use std::path::PathBuf;
use std::sync::Arc;

use super::arguments::WrittenAction;
use super::builder::{Builder, Surroundings};
use super::context::{Context, Placed};
use super::files::{Memo, Vars, Version, similar_name};
use super::keywords::{BELOW_PLAY, COMMON, Keywords, written_vars};
use super::list::{Step, TaskList};
use super::loader::Loader;
use super::role_request::RoleRequest;
use super::task::{TaskAction, loops_of};
use crate::diagnostic::{Diagnostic, Place, did_you_mean};
use crate::modules::FreeForm;
use crate::template::{self, Compiled};
use crate::value::{Map, Value};

/// Tasks that are chosen during the run.
pub struct Include {
    pub arguments: Placed<Compiled>,
    /// An import whose name is a template. It waits for the run only because the name may come from a resource:
    /// its conditions and tags are its tasks', and it is not reported itself.
    pub is_import: bool,
    /// The `vars` of a real include, which outrank facts.
    pub params: Map,
    pub(super) target: Target,
    pub(super) inner: Context,
    expansions: Memo<Key, Arc<Expansion>>,
}

#[derive(Clone)]
pub(super) enum Target {
    Tasks,
    Role { params: Vars, is_listed: bool },
}

/// What an include's rendered arguments name.
enum Chosen {
    File(PathBuf),
    Role(Box<RoleRequest>),
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    File(Version),
    Role(String),
}

pub struct Expansion {
    pub tasks: TaskList,
    pub surroundings: Surroundings,
    /// The file or the role.
    pub name: String,
}

const DYNAMIC_KEYWORDS: &[&str] = &[
    "name",
    "args",
    "when",
    "tags",
    "vars",
    "loop",
    "loop_control",
    "register",
    "collections",
    "ignore_errors",
    "no_log",
    "run_once",
    "timeout",
    "debugger",
    "needs",
    "listen",
    "action",
];

pub const ROLE_ARGUMENTS: &[&str] = &[
    "name",
    "role",
    "tasks_from",
    "vars_from",
    "defaults_from",
    "handlers_from",
    "public",
    "allow_duplicates",
    "rolespec_validate",
];

impl Builder<'_> {
    /// `outer` is the context around the task, and `context` the task's own.
    pub(super) fn include(
        &mut self,
        action: &str,
        task: Keywords<'_>,
        written: &WrittenAction<'_>,
        outer: &Context,
        mut context: Context,
    ) -> Result<Vec<Step>, Diagnostic> {
        let target = if action.ends_with("_role") {
            Target::Role { params: Vars::default(), is_listed: false }
        } else {
            Target::Tasks
        };
        let mut arguments = arguments_of(written, &target)?;
        let has_loop = loops_of(task).next().is_some();
        if action == "include" {
            // Its other `key=value` pairs are variables.
            let file = arguments.remove("file");
            context.vars.values.update(&std::mem::replace(&mut arguments, crate::value::map! { "file" => file }));
        }
        let is_import = action.starts_with("import_") || action == "include" && !has_loop;
        check_arguments(action, &arguments, &target, written)?;
        if is_import && has_loop {
            let error = Diagnostic::new(format!("`{action}` cannot have a loop"));
            return Err(error.with_help(format!("use `{}`", action.replace("import", "include"))));
        }
        let include = if is_import {
            context.group_names.extend(task.name());
            if !template::is_template(&arguments.clone().into()) {
                let inner = context.included_at(&task.node.place)?;
                return self.expand(&target.choose(&arguments, true, &inner, &written.node.place)?, &inner);
            }
            self.loader.deferred_import(target, self.loader.compile_at(&arguments.into(), written.node), &context)
        } else {
            arguments.remove("apply");
            let inner = self.loader.context_inside(action, task, written, outer, &context)?;
            let params = task.get("vars").map(written_vars).transpose()?.unwrap_or_default().values;
            let arguments = self.loader.compile_at(&arguments.into(), written.node);
            Include { arguments, is_import, params, target, inner: inner.in_own_list(), expansions: Memo::default() }
        };
        Ok(vec![self.loader.step(self.loader.task(task, written, TaskAction::Include(Box::new(include)), context)?)])
    }

    fn expand(&mut self, chosen: &Chosen, context: &Context) -> Result<Vec<Step>, Diagnostic> {
        match chosen {
            Chosen::File(file) => self.file(file, &Context { is_entry_point: false, ..context.clone() }),
            Chosen::Role(request) => self.role(request, context),
        }
    }
}

impl Target {
    fn choose(&self, arguments: &Map, is_import: bool, context: &Context, place: &Place) -> Result<Chosen, Diagnostic> {
        let request = match self {
            Target::Tasks => {
                return find_tasks(arguments, is_import, context).map(Chosen::File).map_err(|error| error.or_at(place));
            }
            Target::Role { params, is_listed: true } => {
                RoleRequest::listed(arguments["name"].to_string().into(), params.clone(), place)
            }
            Target::Role { .. } => RoleRequest::included(arguments, is_import, place),
        };
        Ok(Chosen::Role(Box::new(request)))
    }
}

impl Loader {
    pub(super) fn deferred_import(&self, target: Target, arguments: Placed<Compiled>, context: &Context) -> Include {
        Include {
            arguments,
            is_import: true,
            params: Map::new(),
            target,
            inner: context.in_own_list(),
            expansions: Memo::default(),
        }
    }

    /// Included tasks inherit from around the include, and from the include itself only `vars` and `apply`.
    fn context_inside(
        &self,
        action: &str,
        task: Keywords<'_>,
        written: &WrittenAction<'_>,
        outer: &Context,
        own: &Context,
    ) -> Result<Context, Diagnostic> {
        if action == "include" {
            return Ok(Context { when: outer.when.clone(), ..own.clone() });
        }
        let loops: Vec<&str> = task.iter().map(|(name, ..)| name).filter(|name| name.starts_with("with_")).collect();
        task.only(&[DYNAMIC_KEYWORDS, &loops, &[&written.name]], &format!("`{action}`")).map_err(|error| {
            let help = error.help.clone().unwrap_or_else(|| "to pass it on to the tasks, put it under `apply`".into());
            error.with_help(help)
        })?;
        let inner = self.inherit(outer, task, |keyword| matches!(keyword, "vars" | "collections"))?;
        let Some(apply) = written.node.get("apply").or_else(|| written.extra?.get("apply")) else { return Ok(inner) };
        let apply = Keywords::of(apply, "`apply`")?;
        apply.only(&[COMMON, BELOW_PLAY], "`apply`")?;
        self.inherit(&inner, apply, |_| true)
    }

    /// The tasks that `include` stands for, given its rendered `arguments`.
    pub fn expand(&self, include: &Include, arguments: &Map) -> Result<Arc<Expansion>, Diagnostic> {
        let place = &include.arguments.place;
        let chosen = include.target.choose(arguments, include.is_import, &include.inner, place)?;
        let key = match &chosen {
            Chosen::File(file) => Key::File(Version::of(file)),
            Chosen::Role(_) => Key::Role(Value::from(arguments.clone()).to_compact_json()),
        };
        include.expansions.get(key, || {
            let mut builder = Builder::for_include(self);
            let steps = builder.expand(&chosen, &include.inner.included_at(place)?)?;
            let name = match &chosen {
                Chosen::File(file) => file.display().to_string(),
                Chosen::Role(request) => request.name.to_string(),
            };
            Ok(Arc::new(Expansion { tasks: TaskList::outermost(steps)?, surroundings: builder.surroundings, name }))
        })
    }
}

fn arguments_of(written: &WrittenAction<'_>, target: &Target) -> Result<Map, Diagnostic> {
    let main = if matches!(target, Target::Tasks) { "file" } else { "name" };
    let mut arguments = written.extra.and_then(|extra| extra.to_value().as_map().cloned()).unwrap_or_default();
    arguments.update(&written.parse(FreeForm::Positional(main), |_| true)?.1);
    if arguments[main].is_null() && arguments["role"].is_null() {
        return Err(Diagnostic::at(&written.key.place, format!("`{}` needs a `{main}`", written.name)));
    }
    Ok(arguments)
}

fn check_arguments(
    action: &str,
    arguments: &Map,
    target: &Target,
    written: &WrittenAction<'_>,
) -> Result<(), Diagnostic> {
    let known = if matches!(target, Target::Tasks) { &["file"] } else { ROLE_ARGUMENTS };
    let is_known = |name: &String| known.contains(&name.as_str()) || name == "apply" && action.starts_with("include_");
    let Some(unknown) = arguments.keys().map(ToString::to_string).find(|name| !is_known(name)) else { return Ok(()) };
    let place = written.node.place.find(&unknown, written.node.last_line).unwrap_or_else(|| written.node.place.clone());
    Err(Diagnostic::at(&place, format!("`{unknown}` is not an argument of `{action}`"))
        .with_help(did_you_mean(&unknown, known)))
}

/// A role's `tasks` comes first, except that an import in a file that was itself included looks beside that file.
pub(super) fn task_folders(is_import: bool, context: &Context) -> Vec<PathBuf> {
    let mut folders = context.file_folders.clone();
    if let Some(role) = context.role.as_ref().map(|role| &role.folders[0]) {
        folders.insert(if is_import && !context.is_entry_point { folders.len().min(1) } else { 0 }, role.join("tasks"));
        folders.push(role.clone());
    }
    folders.extend([context.play.folder.clone(), context.play.folder.join("tasks")]);
    folders
}

fn find_tasks(arguments: &Map, is_import: bool, context: &Context) -> Result<PathBuf, Diagnostic> {
    let name = arguments["file"].to_string();
    let candidates: Vec<PathBuf> =
        task_folders(is_import, context).iter().map(|folder| folder.join(name.trim())).collect();
    candidates.iter().find(|path| path.is_file()).cloned().ok_or_else(|| {
        Diagnostic::not_found(format!("there is no task file `{name}`")).with_help(similar_name(&candidates, &name))
    })
}
