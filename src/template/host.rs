//! What a render needs from the task that asks for it.

use std::any::Any;
use std::path::{Path, PathBuf};

use super::Error;
use crate::caveats::Caveats;
use crate::secrets::Secrets;
use crate::value::{Text, Value};

/// Something beyond variables that a filter, test or lookup is about to touch.
#[derive(Clone, Copy, Debug)]
pub enum Outside<'a> {
    Clock,
    /// Reads files that tasks may have written.
    Files,
    /// Reads objects of the cluster; `None` means any.
    Cluster {
        kind: Option<&'a str>,
        name: Option<&'a str>,
    },
    /// Has effects, or unknown ones: runs a command, writes a file, calls a plugin.
    Anything,
}

/// Tasks start out of order, so any question may be answered with a `Blocked` error.
pub trait Host {
    /// The variable as it is stored: templates in it are the engine's to render.
    fn variable(&self, name: &str) -> Result<Option<Value>, Error>;

    /// Every defined name, for `vars` and `varnames`.
    fn variable_names(&self) -> Result<Vec<Text>, Error>;

    /// As [`Host::variable`], for `hostvars`, which lacks the variables of plays and roles.
    fn host_variable(&self, name: &str) -> Result<Option<Value>, Error>;

    fn host_variable_names(&self) -> Result<Vec<Text>, Error>;

    /// The names known so far, for a suggestion in an error. Never blocks.
    fn names_for_help(&self) -> Vec<Text>;

    /// Must be called, and must succeed, before touching `what`.
    fn before(&self, what: Outside<'_>) -> Result<(), Error>;

    /// `ansible_search_path`: where relative file names are looked for.
    fn search_path(&self) -> &[PathBuf];

    /// The playbook's folder, where commands run.
    fn work_dir(&self) -> &Path;

    /// As [`Host::work_dir`], for a caller that only reads, and so does not need the folder to be made.
    fn work_dir_to_read(&self) -> &Path {
        self.work_dir()
    }

    /// What a child process gets beyond our own environment, such as `KUBECONFIG`.
    fn child_environment(&self) -> Result<Vec<(String, String)>, Error>;

    fn secrets(&self) -> &Secrets;

    fn caveats(&self) -> &Caveats;

    /// For the plugins that higher layers register: the run's `modules::Services`.
    fn services(&self) -> &dyn Any;
}
