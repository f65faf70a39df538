//! What inventories, `group_vars` and `host_vars` say about localhost. Other hosts do not concern us.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::loader::Loader;
use crate::diagnostic::{Diagnostic, Place, Source};
use crate::value::{Map, Value};
use crate::variables;
use crate::yaml::{self, Node};
use crate::{disk, key_value};

pub const LOCAL_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

#[derive(Default)]
pub struct Inventory {
    /// The groups that localhost is in, outermost first, starting with `all`.
    pub groups: Vec<String>,
    pub vars: Map,
}

impl Inventory {
    /// Whether a play's `hosts`, joined by commas, include localhost.
    pub fn takes_in_localhost(&self, patterns: &str) -> bool {
        let names = || LOCAL_NAMES.into_iter().chain(self.groups.iter().map(String::as_str));
        let matches = |pattern: &str| names().any(|name| disk::matches(pattern, name));
        let parts = || patterns.split([',', ':']).map(str::trim);
        parts().any(matches) && !parts().filter_map(|part| part.strip_prefix('!')).any(matches)
    }
}

#[derive(Default)]
struct Group {
    has_localhost: bool,
    children: Vec<String>,
    vars: Map,
}

#[derive(Default)]
struct Sources {
    groups: BTreeMap<String, Group>,
    host_vars: Map,
    /// Where `group_vars` and `host_vars` may be.
    folders: Vec<PathBuf>,
}

impl Loader {
    pub(super) fn inventory(&self, playbook_folder: &Path) -> Result<Inventory, Diagnostic> {
        let mut sources = Sources::default();
        self.settings().inventory.iter().try_for_each(|path| sources.add(path, self))?;
        sources.folders.push(playbook_folder.to_owned());
        let groups = sources.local_groups();
        let mut vars = Map::new();
        let mut overlay = |over: &Map| variables::overlay(&mut vars, over, self.settings());
        let beside = |kind: &str, name: &str| -> Result<Vec<_>, Diagnostic> {
            sources.folders.iter().filter_map(|folder| self.vars_named(&folder.join(kind), name).transpose()).collect()
        };
        groups.iter().filter_map(|name| sources.groups.get(name)).for_each(|group| overlay(&group.vars));
        for group in &groups {
            beside("group_vars", group)?.iter().for_each(|file| overlay(&file.values));
        }
        overlay(&sources.host_vars);
        beside("host_vars", "localhost")?.iter().for_each(|file| overlay(&file.values));
        Ok(Inventory { groups, vars })
    }
}

impl Sources {
    fn add(&mut self, path: &Path, loader: &Loader) -> Result<(), Diagnostic> {
        let unreadable =
            |cause| Diagnostic::not_found(format!("cannot read the inventory {}: {cause}", path.display()));
        if !path.is_dir() {
            self.folders.extend(path.parent().map(Path::to_owned));
            return self.add_file(path, std::fs::read_to_string(path).map_err(unreadable)?, loader);
        }
        self.folders.push(path.to_owned());
        let mut files: Vec<PathBuf> =
            path.read_dir().map_err(unreadable)?.flatten().map(|entry| entry.path()).collect();
        files.retain(|file| {
            file.is_file()
                && file.extension().is_none_or(|end| ["ini", "json", "yaml", "yml"].iter().any(|known| end == *known))
        });
        files.sort();
        files
            .iter()
            .try_for_each(|file| self.add_file(file, std::fs::read_to_string(file).map_err(unreadable)?, loader))
    }

    fn add_file(&mut self, path: &Path, text: String, loader: &Loader) -> Result<(), Diagnostic> {
        let is_yaml = path.extension().is_some_and(|end| ["json", "yaml", "yml"].iter().any(|known| end == *known));
        match loader.node(path) {
            Ok(node) if node.get("plugin").is_some() => {
                tracing::warn!(
                    "{} is left out: inventory plugins find other hosts, and plays run only on localhost",
                    path.display()
                );
                Ok(())
            }
            Ok(node) if node.as_mapping().is_some() => {
                self.add_yaml_groups(&node);
                Ok(())
            }
            Err(error) if is_yaml => Err(error),
            _ => self.add_ini(path, text),
        }
    }

    fn add_yaml_groups(&mut self, groups: &Node) -> Vec<String> {
        let values = |node: Option<&Node>| node.and_then(|node| node.to_value().as_map().cloned()).unwrap_or_default();
        let mut names = Vec::new();
        for (name, body) in groups.as_mapping().unwrap_or_default() {
            let children = body.get("children").map(|children| self.add_yaml_groups(children)).unwrap_or_default();
            let local = body.get("hosts").and_then(|hosts| LOCAL_NAMES.iter().find_map(|name| hosts.get(name)));
            self.host_vars.update(&values(local));
            names.push(name.to_value().to_string());
            let group = self.groups.entry(name.to_value().to_string()).or_default();
            group.has_localhost |= local.is_some();
            group.children.extend(children);
            group.vars.update(&values(body.get("vars")));
        }
        names
    }

    fn add_ini(&mut self, path: &Path, text: String) -> Result<(), Diagnostic> {
        let source = Source::new(path, text);
        let (mut name, mut section) = ("ungrouped", "hosts");
        for (line, number) in source.text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..) {
            let wrong =
                |message: &str| Diagnostic::at(&Place { source: source.clone(), line: number, column: 1 }, message);
            if line.is_empty() || line.starts_with(['#', ';']) {
                continue;
            }
            if let Some((header, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                (name, section) = header.split_once(':').unwrap_or((header, "hosts"));
                continue;
            }
            let group = self.groups.entry(name.to_owned()).or_default();
            match section {
                "children" => group.children.push(line.to_owned()),
                "vars" => {
                    let (key, value) =
                        line.split_once('=').ok_or_else(|| wrong("a variable is written `name=value`"))?;
                    group.vars.insert(key.trim(), ini_value(value.trim()));
                }
                "hosts" => {
                    let host = key_value::parse(line).map_err(|cause| wrong(&cause.to_string()))?;
                    if host.rest.split_whitespace().next().is_some_and(|host| LOCAL_NAMES.contains(&host)) {
                        group.has_localhost = true;
                        self.host_vars.update(
                            &host.pairs.iter().map(|(key, value)| (key, ini_value(&value.to_string()))).collect(),
                        );
                    }
                }
                _ => return Err(wrong("a section is `[group]`, `[group:vars]` or `[group:children]`")),
            }
        }
        Ok(())
    }

    fn local_groups(&self) -> Vec<String> {
        let mut found: Vec<&String> =
            self.groups.iter().rev().filter(|(_, group)| group.has_localhost).map(|(name, _)| name).collect();
        let parent_of_any = |found: &[&String]| {
            let mut groups = self.groups.iter().rev().filter(|(name, _)| !found.contains(name));
            groups.find(|(_, group)| group.children.iter().any(|child| found.contains(&child))).map(|(name, _)| name)
        };
        while let Some(parent) = parent_of_any(&found) {
            found.push(parent);
        }
        let mut named: Vec<String> = found.into_iter().rev().filter(|name| *name != "all").cloned().collect();
        if named.is_empty() {
            named.push("ungrouped".into());
        }
        std::iter::once("all".to_owned()).chain(named).collect()
    }
}

/// INI values are Python literals where they can be, and text otherwise.
fn ini_value(text: &str) -> Value {
    let is_literal = matches!(text, "True" | "False")
        || text.starts_with(['[', '{', '"', '\'']) && !text.starts_with("{{")
        || text.parse::<f64>().is_ok();
    is_literal.then(|| yaml::parse(text).ok()).flatten().unwrap_or_else(|| text.into())
}
