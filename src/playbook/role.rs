//! Roles: their files, their dependencies, and the variables that their tasks see.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::arguments::ModuleCall;
use super::builder::Builder;
use super::context::Context;
use super::files::{Vars, with_any_extension};
use super::include::Target;
use super::keywords::{BELOW_PLAY, COMMON, Keywords, is_among, list_of, texts};
use super::list::{RoleStep, Step, StepKind, TaskList};
use super::role_search::{self, Found};
use super::task::{Task, TaskAction};
use crate::diagnostic::{Diagnostic, Place};
use crate::modules::Action;
use crate::modules::control::VALIDATE_ARGUMENT_SPEC;
use crate::template;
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

pub(super) struct RoleRequest {
    name: Text,
    place: Place,
    params: Vars,
    /// The `vars` of a listed role, which like `params` make it no duplicate of another use.
    own_vars: Option<Value>,
    /// `tasks_from` and the like.
    arguments: Map,
    is_exposed: bool,
    /// If `None`, the role's `meta/main.yml` decides.
    allow_duplicates: Option<bool>,
}

impl RoleRequest {
    /// An entry of a play's `roles`, or of a role's `dependencies`.
    pub fn listed(name: Text, params: Vars, place: &Place) -> RoleRequest {
        RoleRequest {
            name,
            place: place.clone(),
            params,
            own_vars: Some(Value::Null),
            arguments: Map::new(),
            is_exposed: true,
            allow_duplicates: None,
        }
    }

    pub fn included(arguments: &Map, is_import: bool, place: &Place) -> RoleRequest {
        RoleRequest {
            name: arguments.get("name").unwrap_or(&arguments["role"]).to_string().into(),
            place: place.clone(),
            params: Vars::default(),
            own_vars: None,
            arguments: arguments.clone(),
            is_exposed: arguments["public"].to_flag().unwrap_or(is_import),
            allow_duplicates: Some(arguments["allow_duplicates"].to_flag().unwrap_or(true)),
        }
    }

    /// The file of `section` that was asked for, if one was.
    fn chosen(&self, section: &str) -> Option<&str> {
        self.arguments.get(&format!("{section}_from"))?.as_str()
    }

    fn missing(&self, section: &str) -> Result<(), Diagnostic> {
        let Some(file) = self.chosen(section).filter(|file| *file != "main") else { return Ok(()) };
        Err(Diagnostic::at(&self.place, format!("the role `{}` has no `{section}/{file}`", self.name)))
    }

    fn file(&self, folder: &Path, section: &str) -> Result<Option<PathBuf>, Diagnostic> {
        let found = with_any_extension(&folder.join(section), self.chosen(section).unwrap_or("main"))
            .find(|path| path.is_file());
        if found.is_none() {
            self.missing(section)?;
        }
        Ok(found)
    }
}

/// An entry of `roles` or `dependencies`: a name, or a mapping of its name, keywords and parameters.
struct ListedRole {
    node: Node,
    request: RoleRequest,
}

impl ListedRole {
    fn parse(node: &Node) -> Result<ListedRole, Diagnostic> {
        let mut params = Vars::default();
        let mut name = Some(node);
        if node.as_mapping().is_some() {
            let entry = Keywords::of(node, "a role")?;
            let given = entry.iter().filter(|(key, ..)| !is_among(key, &[COMMON, BELOW_PLAY, &["role"]]));
            params = Vars {
                values: given.map(|(key, _, value)| (key, value.to_value())).collect(),
                sources: vec![node.clone()],
            };
            name = entry.get("role").or(entry.get("name"));
        }
        let name = texts(name).next().ok_or_else(|| Diagnostic::at(&node.place, "this entry names no role"))?;
        let own_vars = Some(node.get("vars").map(Node::to_value).unwrap_or_default());
        Ok(ListedRole {
            node: node.clone(),
            request: RoleRequest { own_vars, ..RoleRequest::listed(name, params, &node.place) },
        })
    }

    fn context(&self, builder: &Builder<'_>, outer: &Context) -> Result<Context, Diagnostic> {
        match Keywords::of(&self.node, "a role") {
            Ok(keywords) => builder.loader.inherit(outer, keywords, |_| true),
            Err(_) => Ok(outer.clone()),
        }
    }

    fn is_templated(&self) -> bool {
        template::is_template(&self.request.name.clone().into())
    }
}

/// A role's files, read but not yet placed in a play.
struct Definition {
    found: Found,
    meta: Option<Node>,
    dependencies: Vec<(ListedRole, Option<Definition>)>,
    /// These two include those of its dependencies.
    defaults: Vars,
    vars: Vars,
}

impl Definition {
    fn meta(&self, key: &str) -> Option<&Node> {
        self.meta.as_ref()?.get(key)
    }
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

    /// `chain` holds the folders of the roles that depend on this one.
    fn define(
        &mut self,
        found: Found,
        request: &RoleRequest,
        outer: &Context,
        chain: &mut Vec<PathBuf>,
    ) -> Result<Definition, Diagnostic> {
        let (loader, folder) = (self.loader, found.folder.clone());
        if chain.contains(&folder) {
            return Err(Diagnostic::at(&request.place, format!("the role `{}` depends on itself", request.name)));
        }
        loader.registry.plugins.add_folder(&folder)?;
        let meta_file = with_any_extension(&folder.join("meta"), "main").find(|path| path.is_file());
        let meta = meta_file.map(|path| loader.node(&path)).transpose()?;
        let mut role =
            Definition { found, meta, dependencies: Vec::new(), defaults: Vars::default(), vars: Vars::default() };
        let context = Context { collections: collections_of(&role, outer), ..outer.clone() };
        chain.push(folder.clone());
        for entry in list_of(role.meta("dependencies").cloned().as_ref(), "roles")? {
            self.count(entry)?;
            let listed = ListedRole::parse(entry)?;
            let mut dependency = None;
            if !listed.is_templated() {
                let found = role_search::find(&listed.request.name, Some(&folder), &context, loader.settings());
                let defined =
                    self.define(found.map_err(|error| error.or_at(&entry.place))?, &listed.request, &context, chain)?;
                role.defaults.overlay(&defined.defaults, loader.settings());
                role.vars.overlay(&defined.vars, loader.settings());
                dependency = Some(defined);
            }
            role.dependencies.push((listed, dependency));
        }
        chain.pop();
        for (section, vars) in [("defaults", &mut role.defaults), ("vars", &mut role.vars)] {
            match loader.vars_named(&folder.join(section), request.chosen(section).unwrap_or("main"))? {
                Some(own) => vars.overlay(&own, loader.settings()),
                None => request.missing(section)?,
            }
        }
        Ok(role)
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

/// Where a role's short names are looked for: its own collection, those that it lists, then those around it.
fn collections_of(role: &Definition, outer: &Context) -> Vec<Text> {
    let mut collections: Vec<Text> =
        role.found.collection.iter().cloned().chain(texts(role.meta("collections"))).collect();
    collections
        .extend(outer.collections.iter().filter(|outer| !collections.contains(outer)).cloned().collect::<Vec<_>>());
    collections
}
