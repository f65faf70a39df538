//! The keywords of plays, roles, blocks and tasks: which exist where, and how the inherited ones apply.

use std::sync::Arc;

use super::context::{Context, Placed};
use super::files::Vars;
use super::loader::Loader;
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::graph::Need;
use crate::modules::control::is_variable_name;
use crate::template::{self, Compiled, Condition};
use crate::value::{Text, Value};
use crate::yaml::Node;

/// Valid on plays, roles, blocks and tasks. Those after `become_user` change nothing on a single local host.
pub const COMMON: &[&str] = &[
    "name",
    "vars",
    "tags",
    "collections",
    "environment",
    "module_defaults",
    "ignore_errors",
    "no_log",
    "check_mode",
    "diff",
    "timeout",
    "connection",
    "become",
    "become_user",
    "become_method",
    "become_flags",
    "become_exe",
    "any_errors_fatal",
    "debugger",
    "ignore_unreachable",
    "port",
    "remote_user",
    "run_once",
    "throttle",
];

/// Valid on roles, blocks and tasks.
pub const BELOW_PLAY: &[&str] = &["when", "needs", "notify", "delegate_to", "delegate_facts"];

pub const BLOCK_ONLY: &[&str] = &["block", "rescue", "always"];

/// A mapping whose keys are keywords.
#[derive(Clone, Copy)]
pub(super) struct Keywords<'a> {
    pub node: &'a Node,
    pairs: &'a [(Node, Node)],
}

impl<'a> Keywords<'a> {
    /// `what` names it in the error: "a task".
    pub fn of(node: &'a Node, what: &str) -> Result<Keywords<'a>, Diagnostic> {
        let pairs =
            node.as_mapping().ok_or_else(|| Diagnostic::at(&node.place, format!("{what} must be a mapping")))?;
        match pairs.iter().find(|(key, _)| key.as_str().is_none()) {
            Some((key, _)) => Err(Diagnostic::at(&key.place, format!("the keys of {what} must be words"))),
            None => Ok(Keywords { node, pairs }),
        }
    }

    /// Each keyword's name, key and value.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &'a Node, &'a Node)> + use<'a> {
        self.pairs.iter().filter_map(|(key, value)| Some((key.as_str()?, key, value)))
    }

    /// A keyword with no value counts as absent.
    pub fn get(&self, keyword: &str) -> Option<&'a Node> {
        self.node.get(keyword).filter(|value| !value.is_null())
    }

    pub fn name(&self) -> Option<Text> {
        self.get("name").map(|name| name.to_value().to_string().into())
    }

    pub fn only(&self, allowed: &[&[&str]], what: &str) -> Result<(), Diagnostic> {
        let Some((name, key, _)) = self.iter().find(|(name, ..)| !is_among(name, allowed)) else { return Ok(()) };
        let error = Diagnostic::at(&key.place, format!("`{name}` is not a keyword of {what}"));
        Err(error.with_help(did_you_mean(name, allowed.concat())))
    }
}

pub(super) fn is_among(name: &str, lists: &[&[&str]]) -> bool {
    lists.iter().any(|list| list.contains(&name))
}

/// The items of a list, or the one value that stands for a list of itself.
pub(super) fn one_or_many(node: Option<&Node>) -> impl Iterator<Item = &Node> {
    let items = node.map_or(&[][..], |node| node.as_sequence().unwrap_or(std::slice::from_ref(node)));
    items.iter().filter(|item| !item.is_null())
}

pub(super) fn texts(node: Option<&Node>) -> impl Iterator<Item = Text> {
    one_or_many(node).map(|item| item.to_value().to_string().into())
}

/// The items of a keyword that must be a list, such as `tasks`.
pub(super) fn list_of<'a>(node: Option<&'a Node>, what: &str) -> Result<&'a [Node], Diagnostic> {
    let Some(node) = node.filter(|node| !node.is_null()) else { return Ok(&[]) };
    node.as_sequence().ok_or_else(|| {
        Diagnostic::at(&node.place, format!("this must be a list of {what}"))
            .with_help("each starts with `- `".to_owned())
    })
}

pub(super) fn variable_name(node: &Node) -> Result<Text, Diagnostic> {
    let name = node.as_str().filter(|name| is_variable_name(name));
    name.map(Text::from)
        .ok_or_else(|| Diagnostic::at(&node.place, format!("`{}` is not a valid variable name", node.to_value())))
}

fn placed<T>(value: T, node: &Node) -> Placed<T> {
    Placed { value, place: node.place.clone(), last_line: node.last_line }
}

impl Loader {
    pub(super) fn compile(&self, node: &Node) -> Placed<Compiled> {
        self.compile_at(&node.to_value(), node)
    }

    /// Compiles `value`, which was made from `node`.
    pub(super) fn compile_at(&self, value: &Value, node: &Node) -> Placed<Compiled> {
        placed(self.engine.compile(value), node)
    }

    pub(super) fn conditions(&self, node: Option<&Node>) -> Vec<Placed<Condition>> {
        one_or_many(node).map(|item| placed(self.engine.compile_condition(&item.to_value()), item)).collect()
    }

    /// `outer` with those of `keywords` applied that are inherited and `wanted`.
    pub(super) fn inherit(
        &self,
        outer: &Context,
        keywords: Keywords<'_>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Context, Diagnostic> {
        let mut context = outer.clone();
        for (keyword, _, node) in keywords.iter().filter(|(keyword, _, node)| wanted(keyword) && !node.is_null()) {
            match keyword {
                "vars" => context.vars.overlay(&written_vars(node)?, self.settings()),
                "when" => context.when.extend(self.conditions(Some(node))),
                "tags" => context.tags.extend(tags(node)),
                "environment" => context.environment.extend(one_or_many(Some(node)).map(|item| self.compile(item))),
                "collections" => drop(context.collections.splice(..0, texts(Some(node)))),
                "module_defaults" => context.module_defaults.update(&module_defaults(node)?),
                "needs" => context.needs.extend(
                    one_or_many(Some(node))
                        .zip(texts(Some(node)))
                        .map(|(item, name)| Need { name, place: item.place.clone() }),
                ),
                _ if is_among(keyword, &[COMMON, BELOW_PLAY]) && keyword != "name" => {
                    if let Some(slot) = Arc::make_mut(&mut context.keywords).slot(keyword) {
                        *slot = Some(self.compile(node));
                    }
                }
                _ => {}
            }
        }
        Ok(context)
    }
}

/// The value of a `vars` keyword.
pub(super) fn written_vars(node: &Node) -> Result<Vars, Diagnostic> {
    let vars = Vars::from_node(node)?;
    let mut keys = vars.sources.iter().filter_map(Node::as_mapping).flatten();
    keys.try_for_each(|(key, _)| variable_name(key).map(drop))?;
    Ok(vars)
}

fn tags(node: &Node) -> Vec<Text> {
    match node.as_str() {
        Some(text) if !template::is_template(&node.to_value()) => {
            text.split(',').map(|tag| tag.trim().into()).collect()
        }
        _ => texts(Some(node)).collect(),
    }
}

fn module_defaults(node: &Node) -> Result<crate::value::Map, Diagnostic> {
    Vars::from_node(node)
        .map(|defaults| defaults.values)
        .map_err(|_| Diagnostic::at(&node.place, "`module_defaults` must map names of modules to their arguments"))
}
