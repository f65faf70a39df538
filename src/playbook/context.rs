//! What a task inherits from the play, roles, blocks and imports around it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::Vars;
use super::inventory::Inventory;
use super::role::Role;
use crate::diagnostic::{Diagnostic, Place};
use crate::graph::Need;
use crate::template::{Compiled, Condition};
use crate::value::{Map, Text};

/// How deep includes, imports and roles may nest. A role that retries by including itself needs room.
const DEEPEST_INCLUDE: usize = 500;

/// How many links of an include chain an error shows.
const LINKS_SHOWN: usize = 12;

/// Something compiled, and the lines that it was written on.
#[derive(Clone)]
pub struct Placed<T> {
    pub value: T,
    pub place: Place,
    pub last_line: u32,
}

/// What is common to the tasks of one play.
#[derive(Default)]
pub struct PlayContext {
    /// `playbook_dir`.
    pub folder: PathBuf,
    pub vars: Vars,
    pub inventory: Arc<Inventory>,
}

/// One link of the chain of includes that led to a file.
pub struct Origin {
    place: Place,
    outer: Option<Arc<Origin>>,
    depth: usize,
}

#[derive(Clone, Default)]
pub struct Context {
    pub play: Arc<PlayContext>,
    pub role: Option<Arc<Role>>,
    pub origin: Option<Arc<Origin>>,
    /// The folders of the task files being read, innermost first.
    pub file_folders: Vec<PathBuf>,
    /// The innermost file is one that a role starts from.
    pub is_entry_point: bool,
    pub search_path: Arc<[PathBuf]>,
    pub collections: Vec<Text>,
    pub vars: Vars,
    /// Outermost first. All must hold.
    pub when: Vec<Placed<Condition>>,
    pub tags: Vec<Text>,
    /// Outermost first.
    pub environment: Vec<Placed<Compiled>>,
    /// By module name or `group/NAME`.
    pub module_defaults: Map,
    /// For these the innermost wins.
    pub keywords: Arc<Inherited>,
    /// The names of the flattened blocks and imports around a task, and their `needs`.
    pub group_names: Vec<Text>,
    pub needs: Vec<Need>,
}

type Keyword = Option<Placed<Compiled>>;

#[derive(Clone, Default)]
pub struct Inherited {
    pub ignore_errors: Keyword,
    pub no_log: Keyword,
    pub check_mode: Keyword,
    pub diff: Keyword,
    pub timeout: Keyword,
    pub notify: Keyword,
    pub escalate: Keyword,
    pub become_user: Keyword,
    pub delegate_to: Keyword,
    pub connection: Keyword,
}

impl Inherited {
    pub(super) fn slot(&mut self, keyword: &str) -> Option<&mut Keyword> {
        Some(match keyword {
            "ignore_errors" => &mut self.ignore_errors,
            "no_log" => &mut self.no_log,
            "check_mode" => &mut self.check_mode,
            "diff" => &mut self.diff,
            "timeout" => &mut self.timeout,
            "notify" => &mut self.notify,
            "become" => &mut self.escalate,
            "become_user" => &mut self.become_user,
            "delegate_to" => &mut self.delegate_to,
            "connection" => &mut self.connection,
            _ => return None,
        })
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Placed<Compiled>> {
        let Inherited {
            ignore_errors,
            no_log,
            check_mode,
            diff,
            timeout,
            notify,
            escalate,
            become_user,
            delegate_to,
            connection,
        } = self;
        [ignore_errors, no_log, check_mode, diff, timeout, notify, escalate, become_user, delegate_to, connection]
            .into_iter()
            .flatten()
    }
}

impl Context {
    /// The context of whatever is included at `place`.
    pub(super) fn included_at(&self, place: &Place) -> Result<Context, Diagnostic> {
        let depth = self.origin.as_ref().map_or(1, |origin| origin.depth + 1);
        if depth > DEEPEST_INCLUDE {
            let error = Diagnostic::at(place, format!("includes are nested more than {DEEPEST_INCLUDE} deep"));
            return Err(error.with_help("does a file or a role include itself with no way to stop?".to_owned()));
        }
        let origin = Origin { place: place.clone(), outer: self.origin.clone(), depth };
        Ok(Context { origin: Some(Arc::new(origin)), ..self.clone() })
    }

    /// The context of the tasks written in `file`.
    pub(super) fn in_file(&self, file: &Path) -> Context {
        let mut inner = self.clone();
        let folder = file.parent().unwrap_or(Path::new("")).to_owned();
        inner.file_folders.retain(|outer| *outer != folder);
        inner.file_folders.insert(0, folder.clone());
        let roles = self.role.iter().flat_map(|role| role.folders.iter().cloned());
        let mut search_path: Vec<PathBuf> = roles.chain([folder, self.play.folder.clone()]).collect();
        search_path.dedup();
        Context { search_path: search_path.into(), ..inner }
    }

    /// The context of a list of its own, which the `needs` of what is around it do not reach into.
    pub(super) fn in_own_list(&self) -> Context {
        Context { group_names: Vec::new(), needs: Vec::new(), ..self.clone() }
    }

    /// `error`, with the chain of includes that led here, unless it has one.
    pub fn trace(&self, mut error: Diagnostic) -> Diagnostic {
        const LINK: &str = "included from";
        if !error.notes.iter().any(|note| note.starts_with(LINK)) {
            let chain = std::iter::successors(self.origin.as_deref(), |origin| origin.outer.as_deref());
            error.notes.extend(chain.take(LINKS_SHOWN).map(|origin| format!("{LINK} {}", origin.place)));
        }
        error
    }

    /// The layers of variables that are written in files, strongest first.
    pub fn written_vars(&self) -> impl Iterator<Item = &Vars> {
        let role = self.role.as_deref();
        let layers =
            [role.map(|role| &role.params), Some(&self.vars), role.map(|role| &role.vars), Some(&self.play.vars)];
        layers.into_iter().chain([role.map(|role| &role.defaults)]).flatten()
    }
}
