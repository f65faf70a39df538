//! The plugins of installed collections, found by name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use parking_lot::{Mutex, RwLock};

use super::discovery::{self, Kind};
use super::provider::{Code, Provider};
use super::python::Target;
use crate::value::Value;
use crate::yaml;

const PACKAGE: &str = "ansible_collections";
const MAX_REDIRECTS: usize = 8;

pub struct Collections {
    /// The folders that hold an `ansible_collections`, in order.
    roots: RwLock<Vec<PathBuf>>,
    /// Each collection's `plugin_routing`, by its folder.
    routing: Mutex<HashMap<PathBuf, Value>>,
}

impl Collections {
    pub fn new(search_path: &[PathBuf]) -> Collections {
        let roots = search_path.iter().filter_map(|folder| root(folder)).collect();
        Collections { roots: RwLock::new(roots), routing: Mutex::default() }
    }

    /// Adds the `collections` beside a playbook, which comes before the search path.
    pub fn add_root(&self, folder: &Path) {
        let mut roots = self.roots.write();
        if let Some(root) = root(folder).filter(|root| !roots.contains(root)) {
            roots.insert(0, root);
        }
    }

    pub fn roots(&self) -> Vec<PathBuf> {
        self.roots.read().clone()
    }

    /// A short name is looked for in every collection, because Ansible sends the names it once held to their new homes.
    pub fn find(&self, kind: Kind, name: &str) -> Option<Provider> {
        let name = name.strip_prefix("ansible.builtin.").unwrap_or(name);
        if name.contains('.') {
            return self.qualified(kind, name);
        }
        self.installed().into_iter().find_map(|collection| self.qualified(kind, &format!("{collection}.{name}")))
    }

    fn qualified(&self, kind: Kind, name: &str) -> Option<Provider> {
        let mut name = name.to_owned();
        for _ in 0..MAX_REDIRECTS {
            let parts: Vec<&str> = name.split('.').collect();
            let [namespace, collection, inner @ .., short] = &parts[..] else { return None };
            if !parts.iter().all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_')) {
                return None;
            }
            let home = self.home(namespace, collection)?;
            let folder = home.join("plugins").join(kind.collection_folder()).join(inner.join("/"));
            if let Some(found) = in_folder(kind, &folder, &format!("{namespace}.{collection}"), short) {
                return Some(found);
            }
            name = self.routing(&home)[kind.collection_folder()][short]["redirect"].as_str()?.to_owned();
        }
        None
    }

    fn home(&self, namespace: &str, collection: &str) -> Option<PathBuf> {
        self.roots
            .read()
            .iter()
            .map(|root| root.join(PACKAGE).join(namespace).join(collection))
            .find(|home| home.is_dir())
    }

    /// As `namespace.collection`.
    fn installed(&self) -> Vec<String> {
        let walk = |root: PathBuf| {
            walkdir::WalkDir::new(root.join(PACKAGE)).min_depth(2).max_depth(2).follow_links(true).sort_by_file_name()
        };
        let name =
            |home: &Path| Some(format!("{}.{}", home.parent()?.file_name()?.to_str()?, home.file_name()?.to_str()?));
        self.roots().into_iter().flat_map(walk).flatten().filter_map(|entry| name(entry.path())).collect()
    }

    fn routing(&self, home: &Path) -> Value {
        let read = || {
            let runtime = yaml::parse(&discovery::read(&home.join("meta/runtime.yml")).ok()?).ok()?;
            Some(runtime["plugin_routing"].clone())
        };
        self.routing.lock().entry(home.to_owned()).or_insert_with(|| read().unwrap_or_default()).clone()
    }
}

/// A search path may name either a root or its `ansible_collections`.
fn root(folder: &Path) -> Option<PathBuf> {
    let root = if folder.ends_with(PACKAGE) { folder.parent()? } else { folder };
    std::path::absolute(root).ok().filter(|root| root.join(PACKAGE).is_dir())
}

fn in_folder(kind: Kind, folder: &Path, collection: &str, name: &str) -> Option<Provider> {
    if kind.has_many_to_a_file() {
        return discovery::mentioning(discovery::python_files(folder), name, Some(collection));
    }
    let file = Some(folder.join(format!("{name}.py"))).filter(|file| file.is_file())?;
    let target = Target { name: name.to_owned(), collection: Some(collection.to_owned()), files: vec![file.clone()] };
    Some(Provider { file, code: Code::Python(target) })
}
