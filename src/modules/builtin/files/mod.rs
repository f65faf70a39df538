//! What the modules that work on files share. Each runs as a [`Job`], on a thread where it may block.

mod attributes;
mod describe;
mod mode;
mod write;

use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use attributes::{ATTRIBUTES, Attributes, mode_of};
pub use describe::{Algorithm, State, status, summary};
pub use mode::UMASK;
use tokio_util::sync::CancellationToken;
pub use write::{BACKUP, Content, VALIDATE};

use crate::modules::{Args, Call, Failure, Outcome};
use crate::settings::Settings;
use crate::value::Map;

/// A call's arguments and modes, owned so that they can cross to another thread.
pub struct Job {
    pub args: Args,
    pub check_mode: bool,
    pub diff_mode: bool,
    pub settings: Arc<Settings>,
    work_dir: PathBuf,
    /// For the `validate` command.
    environment: Vec<(OsString, OsString)>,
    dropped: CancellationToken,
}

/// Runs `work` off the runtime's threads. If the future is dropped, it stops at its next [`Job::proceed`].
pub async fn blocking<T: Send + 'static>(
    call: &Call<'_>,
    work: impl FnOnce(&Job) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let validator = call.args.get("validate").map(|_| call.command("")).transpose()?;
    let environment = validator.iter().flat_map(|command| command.get_envs());
    let job = Job {
        args: Args::new(call.args.all().clone()),
        check_mode: call.check_mode,
        diff_mode: call.diff_mode,
        settings: call.scope.engine().settings().clone(),
        work_dir: call.scope.work_dir().to_owned(),
        environment: environment.filter_map(|(name, value)| Some((name.into(), value?.into()))).collect(),
        dropped: CancellationToken::new(),
    };
    let _guard = job.dropped.clone().drop_guard();
    tokio::task::spawn_blocking(move || work(&job)).await.map_err(|error| Failure::new(error.to_string()))?
}

/// [`blocking`], for work that is the whole module.
pub async fn run(
    call: &Call<'_>,
    work: impl FnOnce(&Job) -> Result<Map, Failure> + Send + 'static,
) -> Result<Outcome, Failure> {
    blocking(call, work).await.map(Outcome::from)
}

impl Job {
    /// `path`, resolved against the folder that the task runs in.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.work_dir.join(path)
    }

    /// The path that the argument `name` gives. An empty one is refused, as it would mean the whole project.
    pub fn path(&self, name: &str) -> Result<PathBuf, Failure> {
        match self.args.text(name) {
            "" => Err(Failure::new(format!("`{name}` is required and may not be empty"))),
            path => Ok(self.resolve(path)),
        }
    }

    /// Fails once nobody waits for the result. Long loops call it.
    pub fn proceed(&self) -> Result<(), Failure> {
        if self.dropped.is_cancelled() { Err(Failure::new("the task was cancelled")) } else { Ok(()) }
    }

    /// Does `action` to `path`, unless this is check mode.
    pub fn change(&self, verb: &str, path: &Path, action: impl FnOnce() -> std::io::Result<()>) -> Result<(), Failure> {
        self.proceed()?;
        if self.check_mode { Ok(()) } else { action().attempt(verb, path) }
    }
}

/// Names the step that failed: "cannot read /etc/app.conf: Permission denied".
pub trait Attempt<T> {
    fn attempt(self, verb: &str, path: &Path) -> Result<T, Failure>;
}

impl<T, E: Display> Attempt<T> for Result<T, E> {
    fn attempt(self, verb: &str, path: &Path) -> Result<T, Failure> {
        self.map_err(|error| Failure::new(format!("cannot {verb} {}: {error}", path.display())))
    }
}

/// What a link leads to, or `path` itself if that is nothing.
pub fn followed(path: PathBuf) -> PathBuf {
    if path.is_symlink() { path.canonicalize().unwrap_or(path) } else { path }
}
