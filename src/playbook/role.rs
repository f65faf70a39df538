//! Places a role in a play: its steps, its handlers, and the variables that its tasks see.

use std::path::PathBuf;
use std::sync::Arc;

use super::arguments::ModuleCall;
use super::builder::Builder;
use super::context::Context;
use super::files::{Vars, with_any_extension};
use super::include::Target;
use super::list::{RoleStep, Step, StepKind, TaskList};
use super::role_definition::{Definition, collections_of};
use super::role_request::{ListedRole, RoleRequest};
use super::role_search::{self, Found};
use super::task::{Task, TaskAction};
use crate::diagnostic::Diagnostic;
use crate::modules::Action;
use crate::modules::control::VALIDATE_ARGUMENT_SPEC;
use crate::value::{Map, Text, Value, map};
use crate::yaml::Node;

/// One use of a role. Its layers of variables include those of its dependencies and of the roles that led to it.
pub struct Role {
    pub name: Text,
    /// Its own folder, then those of the roles that led to it.
    pub folders: Vec<PathBuf>,
    pub defaults: Vars,
    pub vars: Vars,
    pub params: Vars,
    /// `role_name`, `role_path` and the like.
    pub magic: Map,
    /// What it shows to the rest of the play.
    pub exposed_defaults: Map,
    pub exposed_vars: Map,
    /// Equal for two uses of which the second is a duplicate.
    pub identity: Text,
}

impl Builder<'_> {
    pub(super) fn listed_role(&mut self, entry: &Node, outer: &Context) -> Result<Vec<Step>, Diagnostic> {
        let listed = ListedRole::parse(entry)?;
        let context = listed.context(self, outer)?;
        if listed.is_templated() {
            return Ok(vec![self.deferred_role(&listed, context)]);
        }
        self.role(&listed.request, &context.included_at(&entry.place)?)
    }

    fn deferred_role(&self, listed: &ListedRole, context: Context) -> Step {
        let RoleRequest { name, params, place, .. } = &listed.request;
        let arguments = self.loader.compile_at(&map! { "name" => name.clone() }.into(), &listed.node);
        let include =
            self.loader.deferred_import(Target::Role { params: params.clone(), is_listed: true }, arguments, &context);
        self.loader.step(Task::plain(
            name.clone(),
            "import_role".into(),
            TaskAction::Include(Box::new(include)),
            place,
            context,
        ))
    }

    /// The steps of a role's dependencies, then its own.
    pub(super) fn role(&mut self, request: &RoleRequest, context: &Context) -> Result<Vec<Step>, Diagnostic> {
        let caller = context.role.as_ref().map(|role| role.folders[0].as_path());
        let found = role_search::find(&request.name, caller, context, self.loader.settings());
        self.role_in(found.map_err(|error| error.or_at(&request.place))?, request, context)
    }

    pub(super) fn role_in(
        &mut self,
        found: Found,
        request: &RoleRequest,
        context: &Context,
    ) -> Result<Vec<Step>, Diagnostic> {
        let definition = self.define(found, request, context, &mut Vec::new())?;
        self.place(&definition, request, request.is_exposed, context)
    }

    fn place(
        &mut self,
        definition: &Definition,
        request: &RoleRequest,
        is_exposed: bool,
        outer: &Context,
    ) -> Result<Vec<Step>, Diagnostic> {
        let role = Arc::new(self.scope(definition, request, outer));
        let context =
            Context { role: Some(role.clone()), collections: collections_of(definition, outer), ..outer.clone() };
        let mut steps = Vec::new();
        for (listed, dependency) in &definition.dependencies {
            let inner = listed.context(self, &context)?;
            match dependency {
                Some(dependency) => steps.extend(self.place(
                    dependency,
                    &listed.request,
                    false,
                    &inner.included_at(&listed.node.place)?,
                )?),
                None => steps.push(self.deferred_role(listed, inner)),
            }
        }
        if is_exposed {
            self.surroundings.exposed.push(role.clone());
        }
        let (folder, inside) = (&definition.found.folder, Context { is_entry_point: true, ..context.in_own_list() });
        if let Some(file) = request.file(folder, "handlers")? {
            let handlers = self.file(&file, &inside)?;
            self.add_handlers(handlers)?;
        }
        let mut tasks: Vec<Step> = self.validation(definition, request, &inside)?.into_iter().collect();
        if let Some(file) = request.file(folder, "tasks")? {
            tasks.extend(self.file(&file, &inside)?);
        }
        let by_meta = || definition.meta("allow_duplicates").and_then(|flag| flag.to_value().to_flag());
        let is_first = self.roles_seen.as_mut().is_some_and(|seen| seen.insert(role.identity.clone()));
        let unless_run = !is_first && !request.allow_duplicates.or_else(by_meta).unwrap_or(false);
        let label = role.name.clone();
        let step = RoleStep { role, tasks: TaskList::new(tasks)?, unless_run };
        steps.push(Step::group(StepKind::Role(Box::new(step)), label, &outer.group_names, &outer.needs));
        Ok(steps)
    }

    fn scope(&self, definition: &Definition, request: &RoleRequest, outer: &Context) -> Role {
        let (Found { folder, name, collection }, caller) = (&definition.found, outer.role.as_deref());
        let over_callers = |layer: fn(&Role) -> &Vars, own: &Vars| {
            let mut vars = caller.map(layer).cloned().unwrap_or_default();
            vars.overlay(own, self.loader.settings());
            vars
        };
        let qualified =
            collection.as_ref().map_or_else(|| name.clone(), |collection| format!("{collection}.{name}").into());
        let mut magic =
            map! { "role_name" => name.clone(), "role_path" => folder.as_path(), "ansible_role_name" => qualified };
        magic.update(&collection.iter().map(|collection| ("ansible_collection_name", collection.clone())).collect());
        if let Some(caller) = caller {
            for (list, own) in
                [("ansible_parent_role_names", "ansible_role_name"), ("ansible_parent_role_paths", "role_path")]
            {
                magic.insert(
                    list,
                    std::iter::once(&caller.magic[own]).chain(caller.magic[list].items()).collect::<Value>(),
                );
            }
        }
        let chosen = ["tasks", "vars", "defaults"].map(|section| request.chosen(section));
        let distinguishing: Vec<Value> = vec![
            folder.as_path().into(),
            request.params.values.clone().into(),
            request.own_vars.clone().unwrap_or_else(|| outer.vars.values.clone().into()),
            chosen.to_vec().into(),
        ];
        let callers = caller.into_iter().flat_map(|caller| &caller.folders).filter(|other| *other != folder);
        Role {
            name: name.clone(),
            folders: std::iter::once(folder).chain(callers).cloned().collect(),
            defaults: over_callers(|role| &role.defaults, &definition.defaults),
            vars: over_callers(|role| &role.vars, &definition.vars),
            params: over_callers(|role| &role.params, &request.params),
            magic,
            exposed_defaults: definition.defaults.values.clone(),
            exposed_vars: definition.vars.values.clone(),
            identity: Value::from(distinguishing).to_compact_json().into(),
        }
    }

    /// The task that checks the role's arguments, if it has a specification for this entry point.
    fn validation(
        &self,
        definition: &Definition,
        request: &RoleRequest,
        context: &Context,
    ) -> Result<Option<Step>, Diagnostic> {
        let Found { folder, name, .. } = &definition.found;
        let own_file = with_any_extension(&folder.join("meta"), "argument_specs").find(|path| path.is_file());
        let holder = own_file.map(|path| self.loader.node(&path)).transpose()?.or(definition.meta.clone());
        let entry_point = request.chosen("tasks").unwrap_or("main");
        let spec = holder.as_ref().and_then(|holder| holder.get("argument_specs")?.get(entry_point));
        let Some(spec) = spec.filter(|_| request.arguments["rolespec_validate"].to_flag() != Some(false)) else {
            return Ok(None);
        };
        let about = map! { "type" => "role", "name" => name.clone(), "argument_spec_name" => entry_point, "path" => folder.as_path() };
        // Descriptions often show templates, which are not meant to be rendered.
        let options = spec.get("options").map_or_else(|| Map::new().into(), Node::to_value).into_unsafe();
        let arguments = map! { "argument_spec" => options, "validate_args_context" => about };
        let layers = vec![self.loader.compile_at(&arguments.into(), spec)];
        let call = ModuleCall { action: Action::Native(&VALIDATE_ARGUMENT_SPEC), layers, expressions: Map::new() };
        let mut context = context.clone();
        context.tags.push("always".into());
        let label = format!("Validating arguments against arg spec '{entry_point}'").into();
        let task =
            Task::plain(label, VALIDATE_ARGUMENT_SPEC.name.into(), TaskAction::Module(call), &spec.place, context);
        Ok(Some(self.loader.step(task)))
    }
}
