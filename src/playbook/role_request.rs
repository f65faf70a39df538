//! How a role is asked for: listed in a play or in `dependencies`, or named by an include.

use std::path::{Path, PathBuf};

use super::builder::Builder;
use super::context::Context;
use super::files::{Vars, with_any_extension};
use super::keywords::{BELOW_PLAY, COMMON, Keywords, is_among, texts};
use crate::diagnostic::{Diagnostic, Place};
use crate::template;
use crate::value::{Map, Text, Value};
use crate::yaml::Node;

pub(super) struct RoleRequest {
    pub name: Text,
    pub place: Place,
    pub params: Vars,
    /// The `vars` of a listed role, which like `params` make it no duplicate of another use.
    pub own_vars: Option<Value>,
    /// `tasks_from` and the like.
    pub arguments: Map,
    pub is_exposed: bool,
    /// If `None`, the role's `meta/main.yml` decides.
    pub allow_duplicates: Option<bool>,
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
    pub fn chosen(&self, section: &str) -> Option<&str> {
        self.arguments.get(&format!("{section}_from"))?.as_str()
    }

    pub fn missing(&self, section: &str) -> Result<(), Diagnostic> {
        let Some(file) = self.chosen(section).filter(|file| *file != "main") else { return Ok(()) };
        Err(Diagnostic::at(&self.place, format!("the role `{}` has no `{section}/{file}`", self.name)))
    }

    pub fn file(&self, folder: &Path, section: &str) -> Result<Option<PathBuf>, Diagnostic> {
        let found = with_any_extension(&folder.join(section), self.chosen(section).unwrap_or("main"))
            .find(|path| path.is_file());
        if found.is_none() {
            self.missing(section)?;
        }
        Ok(found)
    }
}

/// An entry of `roles` or `dependencies`: a name, or a mapping of its name, keywords and parameters.
pub(super) struct ListedRole {
    pub node: Node,
    pub request: RoleRequest,
}

impl ListedRole {
    pub fn parse(node: &Node) -> Result<ListedRole, Diagnostic> {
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

    pub fn context(&self, builder: &Builder<'_>, outer: &Context) -> Result<Context, Diagnostic> {
        match Keywords::of(&self.node, "a role") {
            Ok(keywords) => builder.loader.inherit(outer, keywords, |_| true),
            Err(_) => Ok(outer.clone()),
        }
    }

    pub fn is_templated(&self) -> bool {
        template::is_template(&self.request.name.clone().into())
    }
}
