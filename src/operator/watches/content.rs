//! Finding and loading the role or playbook that a watch names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::playbook::{Loader, Playbook};
use crate::settings::Settings;
use crate::value::Map;

/// Where the base image keeps a project. Paths under it also resolve against the project's folder.
const IMAGE_HOME: &str = "/opt/ansible";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Playbook(PathBuf),
    /// The role's folder.
    Role(PathBuf),
}

/// The places in which a watch's role or playbook is looked for. `ansible.cfg` has no say in them.
pub struct Search {
    project: PathBuf,
    roles_path: Vec<PathBuf>,
    collections_path: Vec<PathBuf>,
}

impl Search {
    /// `project` is absolute. A path that is not given comes from Ansible's environment variable.
    pub fn new(project: &Path, roles_path: Option<OsString>, collections_path: Option<OsString>) -> Search {
        let folders = |given: Option<OsString>, variable| {
            let list = given.filter(|list| !list.is_empty()).or_else(|| std::env::var_os(variable)).unwrap_or_default();
            let folders = std::env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty());
            folders.map(|folder| in_project(project, &folder)).collect()
        };
        Search {
            project: project.to_owned(),
            roles_path: folders(roles_path, "ANSIBLE_ROLES_PATH"),
            collections_path: folders(collections_path, "ANSIBLE_COLLECTIONS_PATH"),
        }
    }

    /// Makes a run look where its watch does, and in the project's `roles`, as the base image's `ansible.cfg` has it.
    pub fn extend(&self, settings: &mut Settings) {
        settings.roles_path.splice(..0, self.roles_path.iter().cloned());
        settings.roles_path.push(self.project.join("roles"));
        settings.collections_path.splice(..0, self.collections_path.iter().cloned());
    }

    pub(super) fn playbook(&self, name: &str) -> Result<Content, Diagnostic> {
        let path = in_project(&self.project, name.as_ref());
        if path.is_file() { Ok(Content::Playbook(path)) } else { Err(not_found("playbook", name, &[path])) }
    }

    pub(super) fn role(&self, name: &str) -> Result<Content, Diagnostic> {
        let candidates = self.role_candidates(name);
        let found = candidates.iter().find(|folder| folder.is_dir()).cloned().or(crate::backup::shipped_role(name)?);
        found.map(Content::Role).ok_or_else(|| not_found("role", name, &candidates))
    }

    fn role_candidates(&self, name: &str) -> Vec<PathBuf> {
        let mut candidates = Vec::new();
        if Path::new(name).is_relative() {
            if let [namespace, collection, role] = name.split('.').collect::<Vec<_>>()[..] {
                let inside: PathBuf = ["ansible_collections", namespace, collection, "roles", role].iter().collect();
                candidates.extend(self.collection_folders().iter().map(|folder| folder.join(&inside)));
            }
            candidates.extend(self.roles_path.iter().flat_map(|at| [at.join(name), at.join("roles").join(name)]));
            candidates.push(self.project.join("roles").join(name));
        }
        candidates.push(in_project(&self.project, name.as_ref()));
        candidates
    }

    fn collection_folders(&self) -> Vec<PathBuf> {
        if !self.collections_path.is_empty() {
            return self.collections_path.clone();
        }
        let home = std::env::home_dir().map(|home| home.join(".ansible/collections"));
        std::iter::once("/usr/share/ansible/collections".into()).chain(home).collect()
    }
}

fn in_project(project: &Path, path: &Path) -> PathBuf {
    let relative = path.strip_prefix(IMAGE_HOME).ok().filter(|_| !path.exists()).unwrap_or(path);
    project.join(relative).components().collect()
}

fn not_found(what: &str, name: &str, tried: &[PathBuf]) -> Diagnostic {
    let neighbours = tried.iter().filter_map(|path| path.parent()?.read_dir().ok()).flatten().flatten();
    let neighbours = neighbours.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let help = did_you_mean(name.rsplit('/').next().unwrap_or(name), neighbours);
    let error = Diagnostic::new(format!("the {what} `{name}` was not found")).with_help(help);
    tried.iter().fold(error, |error, path| error.with_note(format!("looked for {}", path.display())))
}

impl Content {
    /// `vars` are the watch's, which static imports may use. A role finds its siblings first.
    pub fn loader(&self, settings: &Settings, vars: Map) -> Result<Arc<Loader>, Diagnostic> {
        let mut settings = Settings { quoted_data_in_conditions: true, ..settings.clone() };
        if let Content::Role(folder) = self {
            settings.roles_path.splice(..0, folder.parent().map(Path::to_owned));
        }
        Loader::new(settings, vars)
    }

    /// A role runs in `work_dir`, unless a run has a folder of its own.
    pub fn load_with(&self, loader: &Arc<Loader>, work_dir: &Path) -> Result<Arc<Playbook>, Diagnostic> {
        match self {
            Content::Playbook(path) => loader.playbook(path),
            Content::Role(folder) => loader.role_playbook(folder, work_dir),
        }
    }
}
