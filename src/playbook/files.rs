//! A project's YAML files, parsed once for as long as they do not change.

use std::collections::HashMap;
use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::diagnostic::Diagnostic;
use crate::settings::Settings;
use crate::value::{Map, Value};
use crate::variables;
use crate::yaml::{self, Node};

/// Tasks can write files and then include them, so a path alone does not identify content.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Version {
    path: PathBuf,
    stamp: Option<(u64, u64, i64, i64)>,
}

impl Version {
    pub fn of(path: &Path) -> Version {
        let stamp = path.metadata().ok().map(|file| (file.ino(), file.size(), file.mtime(), file.mtime_nsec()));
        Version { path: path.to_owned(), stamp }
    }
}

/// Remembers successes. It starts afresh when full, since keys may come from resources and be endless.
pub(super) struct Memo<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    const CAPACITY: usize = 1024;

    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V, Diagnostic>) -> Result<V, Diagnostic> {
        if let Some(known) = self.0.lock().get(&key) {
            return Ok(known.clone());
        }
        let made = make()?;
        let mut known = self.0.lock();
        if known.len() >= Self::CAPACITY {
            known.clear();
        }
        Ok(known.entry(key).or_insert(made).clone())
    }
}

const NOT_A_MAPPING: &str = "variables must be a mapping of names to values";

/// Variables, and the mappings that they were written in, for errors to point at.
#[derive(Clone, Default)]
pub struct Vars {
    pub values: Map,
    pub sources: Vec<Node>,
}

impl Vars {
    /// From a mapping, or from the old form: a list of them.
    pub(super) fn from_node(node: &Node) -> Result<Vars, Diagnostic> {
        let mut vars = Vars::default();
        for mapping in node.as_sequence().unwrap_or(std::slice::from_ref(node)).iter().filter(|node| !node.is_null()) {
            let Value::Map(values) = mapping.to_value() else {
                return Err(Diagnostic::at(&mapping.place, NOT_A_MAPPING));
            };
            vars.values.update(&values);
            vars.sources.push(mapping.clone());
        }
        Ok(vars)
    }

    pub(super) fn overlay(&mut self, over: &Vars, settings: &Settings) {
        variables::overlay(&mut self.values, &over.values, settings);
        self.sources.extend(over.sources.iter().cloned());
    }

    /// Where `name` was given its value.
    pub fn definition(&self, name: &str) -> Option<&Node> {
        self.sources.iter().rev().find_map(|source| source.get(name))
    }
}

#[derive(Default)]
pub(super) struct Files {
    nodes: Memo<Version, Node>,
    vars: Memo<Version, Vars>,
}

const EXTENSIONS: [&str; 4] = [".yml", ".yaml", ".json", ""];

/// How deep a folder of variable files may go, which also stops a loop of links.
const DEEPEST_FOLDER: usize = 16;

impl Files {
    pub fn node(&self, path: &Path, settings: &Settings) -> Result<Node, Diagnostic> {
        self.nodes.get(Version::of(path), || yaml::load_file(path, settings))
    }

    pub fn vars(&self, path: &Path, settings: &Settings) -> Result<Vars, Diagnostic> {
        self.vars.get(Version::of(path), || match yaml::load_file(path, settings)? {
            list if list.as_sequence().is_some() => Err(Diagnostic::at(&list.place, NOT_A_MAPPING)),
            node => Vars::from_node(&node),
        })
    }

    /// The variables of `folder/name`: a file with any of the usual extensions, or a folder of them.
    pub fn vars_named(&self, folder: &Path, name: &str, settings: &Settings) -> Result<Option<Vars>, Diagnostic> {
        let Some(found) = with_any_extension(folder, name).find(|path| path.exists()) else { return Ok(None) };
        let is_visible = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !name.starts_with('.') && !name.ends_with('~')
        };
        let walk = walkdir::WalkDir::new(&found).follow_links(true).max_depth(DEEPEST_FOLDER).sort_by_file_name();
        let mut vars = Vars::default();
        for entry in walk.into_iter().filter_entry(is_visible) {
            let entry = entry.map_err(|cause| Diagnostic::new(format!("cannot read {}: {cause}", found.display())))?;
            let extension = entry.path().extension().map_or(String::new(), |end| format!(".{}", end.display()));
            if entry.file_type().is_file() && (entry.depth() == 0 || EXTENSIONS.contains(&extension.as_str())) {
                vars.overlay(&self.vars(entry.path(), settings)?, settings);
            }
        }
        Ok(Some(vars))
    }
}

pub(super) fn with_any_extension(folder: &Path, name: &str) -> impl Iterator<Item = PathBuf> {
    EXTENSIONS.into_iter().map(move |extension| folder.join(format!("{name}{extension}")))
}

/// "did you mean", among the names in the folders that `wanted` was looked for in.
pub(super) fn similar_name(candidates: &[PathBuf], wanted: &str) -> Option<String> {
    let entries = candidates.iter().filter_map(|path| path.parent()?.read_dir().ok()).flatten().flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    crate::diagnostic::did_you_mean(wanted.rsplit('/').next().unwrap_or(wanted), names)
}
