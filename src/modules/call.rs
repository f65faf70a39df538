//! One call of a module: its arguments, and its way to templates, files and the run's services.

use std::path::{Path, PathBuf};
use std::process::Command;

use futures::future::BoxFuture;

use super::{Args, Failure, Jobs, Services};
use crate::diagnostic::Diagnostic;
use crate::template::{self, Engine, ErrorKind, Host};
use crate::value::Map;

/// A task's view of its variables, supplied by the executor.
pub trait Scope: Host + Sync {
    fn engine(&self) -> &Engine;

    /// The variables in a YAML file, parsed once for as long as it does not change.
    fn vars_file(&self, path: &Path) -> Result<Map, Diagnostic>;

    /// The run's background tasks.
    fn jobs(&self) -> &Jobs;

    /// Ends when the question last answered with `Blocked` is worth asking again, and fails if it never will be.
    fn unblocked(&self) -> BoxFuture<'_, Result<(), template::Error>>;
}

impl dyn Scope + '_ {
    /// Runs `render`, and again each time that it had to wait for an earlier task.
    pub async fn templating<T>(
        &self,
        render: impl Fn(&Engine, &dyn Host) -> Result<T, template::Error>,
    ) -> Result<T, template::Error> {
        loop {
            match render(self.engine(), self) {
                Err(error) if error.kind == ErrorKind::Blocked => {}
                // A template may have caught the interruption, and gone on with half an answer.
                done => return crate::isolation::check().map_err(Into::into).and(done),
            }
            self.unblocked().await?;
        }
    }
}

pub struct Call<'a> {
    pub args: Args,
    pub check_mode: bool,
    pub diff_mode: bool,
    pub verbosity: u8,
    /// The task's `environment`, rendered.
    pub environment: &'a Map,
    pub scope: &'a dyn Scope,
    pub services: &'a Services,
}

impl Call<'_> {
    /// `path`, resolved against the folder that the task runs in.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.scope.work_dir().join(path)
    }

    /// Finds one of the project's files under `subfolder` (`files`, `templates`) of the role or the play.
    pub fn find_file(&self, subfolder: &str, name: &str) -> Result<PathBuf, Failure> {
        template::find_file(self.scope.search_path(), subfolder, name)
            .ok_or_else(|| Failure::new(format!("Could not find or access '{name}'")))
    }

    /// A variable of the task's `environment`, else of ours.
    pub fn env(&self, name: &str) -> Option<String> {
        self.environment.get(name).map(ToString::to_string).or_else(|| std::env::var(name).ok())
    }

    /// A child process with the task's folder and environment and the run's kubeconfig. Start it with `process::run`.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Result<Command, Failure> {
        let mut command = Command::new(program);
        command.current_dir(self.scope.work_dir()).envs(self.scope.child_environment()?);
        command.envs(self.environment.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        Ok(command)
    }
}
