//! A project as the operator would load it, for the commands that only look at one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::operator::watches::{Content, Search, Watch, Watches};
use crate::playbook::Playbook;
use crate::settings::Settings;

pub struct Project {
    pub root: PathBuf,
    pub settings: Settings,
    pub watches: Watches,
}

impl Project {
    /// `root` is absolute, and is the working directory, as it would be for the operator.
    pub fn load(root: &Path, watches_file: &Path) -> Result<Project, Diagnostic> {
        let search = Search::new(root, None, None);
        let mut settings = Settings::discover(None)?;
        search.extend(&mut settings);
        Ok(Project { watches: Watches::load(watches_file, &search)?, root: root.to_owned(), settings })
    }

    /// `content` is one of `watch`'s.
    pub fn playbook(&self, watch: &Watch, content: &Content) -> Result<Arc<Playbook>, Diagnostic> {
        content.load_with(&content.loader(&self.settings, watch.vars.clone())?, &self.root)
    }
}
