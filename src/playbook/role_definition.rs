//! Reads a role's folder, and those of its dependencies.

use std::path::PathBuf;

use super::builder::Builder;
use super::context::Context;
use super::files::{Vars, with_any_extension};
use super::keywords::{list_of, texts};
use super::role_request::{ListedRole, RoleRequest};
use super::role_search::{self, Found};
use crate::diagnostic::Diagnostic;
use crate::value::Text;
use crate::yaml::Node;

/// A role's files, read but not yet placed in a play.
pub(super) struct Definition {
    pub found: Found,
    pub meta: Option<Node>,
    pub dependencies: Vec<(ListedRole, Option<Definition>)>,
    /// These two include those of its dependencies.
    pub defaults: Vars,
    pub vars: Vars,
}

impl Definition {
    pub fn meta(&self, key: &str) -> Option<&Node> {
        self.meta.as_ref()?.get(key)
    }
}

impl Builder<'_> {
    /// `chain` holds the folders of the roles that depend on this one.
    pub(super) fn define(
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
}

/// Where a role's short names are looked for: its own collection, those that it lists, then those around it.
pub(super) fn collections_of(role: &Definition, outer: &Context) -> Vec<Text> {
    let mut collections: Vec<Text> =
        role.found.collection.iter().cloned().chain(texts(role.meta("collections"))).collect();
    collections
        .extend(outer.collections.iter().filter(|outer| !collections.contains(outer)).cloned().collect::<Vec<_>>());
    collections
}
