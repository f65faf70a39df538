//! What `dev` and `test` share: a cluster to work on, the project's operator as a child process, and its log retold.

pub mod diff;
mod manifests;
mod objects;
mod operator;
mod record;
pub mod screen;
mod site;
mod view;

use std::path::{Path, PathBuf};

pub use manifests::{Manifest, Manifests};
pub use objects::Objects;
pub use operator::Operator;
pub use record::{Happening, Record};
pub use site::Site;
pub use view::View;

use crate::diagnostic::Diagnostic;

/// How the project's operator is started.
#[derive(clap::Args)]
pub struct Launch {
    /// The watches file, relative to the project's folder
    #[arg(long, value_name = "FILE", default_value = "watches.yaml")]
    pub watches_file: PathBuf,
    /// More flags for `understudy run`
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

impl Launch {
    /// Makes `project` the working directory, as it is the operator's. Paths are shown relative to it from then on.
    pub fn enter(&self, project: &Path) -> Result<(), Diagnostic> {
        let file = project.join(&self.watches_file);
        if !file.is_file() {
            let help = "name the project's folder, or its file with --watches-file; `understudy init` makes a project";
            return Err(Diagnostic::new(format!("there is no {}", file.display())).with_help(help.to_owned()));
        }
        std::env::set_current_dir(project)
            .map_err(|error| Diagnostic::new(format!("cannot enter {}: {error}", project.display())))
    }
}

/// A path from the command line, in a form that outlasts [`Launch::enter`].
pub fn existing(path: &Path) -> Result<PathBuf, Diagnostic> {
    path.canonicalize().map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", path.display())))
}

/// `path` without the working directory.
pub fn short(path: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|project| path.strip_prefix(project).ok()).unwrap_or(path)
}

/// `path` if it is a file. Of a folder, the files directly in it that have one of `extensions` and are not hidden.
pub fn files_in(path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, Diagnostic> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let unreadable = |error| Diagnostic::new(format!("cannot read {}: {error}", short(path).display()));
    let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(unreadable)?;
    files.retain(|file| has_extension(file, extensions) && !is_hidden(file) && file.is_file());
    files.sort();
    Ok(files)
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension == *known))
}
