//! The changes to a project's folder, gathered in full before any is made.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::append;
use crate::cli::workbench::screen;
use crate::diagnostic::Diagnostic;
use crate::value::Value;

pub struct Draft {
    project: PathBuf,
    files: IndexMap<PathBuf, Entry>,
    /// What the user is left to do.
    chores: Vec<Diagnostic>,
}

enum Entry {
    New(String),
    Extended(String),
    /// The user has a file of their own where one of ours would go.
    Kept,
}

impl Draft {
    pub fn new(project: &Path) -> Draft {
        Draft { project: project.to_owned(), files: IndexMap::new(), chores: Vec::new() }
    }

    /// Also true of a link that leads nowhere, which a write would follow.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }

    pub fn require_absent(&self, path: impl AsRef<Path>) -> Result<(), Diagnostic> {
        let (path, whole) = (path.as_ref(), self.project.join(&path));
        if let Some(file) = whole.ancestors().skip(1).find(|it| it.symlink_metadata().is_ok() && !it.is_dir()) {
            return Err(Diagnostic::new(format!("{} is no folder; nothing was written", file.display())));
        }
        if self.exists(path) {
            return Err(Diagnostic::new(format!("{} exists already; nothing was written", path.display())));
        }
        Ok(())
    }

    pub fn create(&mut self, path: impl Into<PathBuf>, text: String) -> Result<(), Diagnostic> {
        let path = path.into();
        self.require_absent(&path)?;
        self.files.insert(path, Entry::New(text));
        Ok(())
    }

    pub fn create_or_keep(&mut self, path: &Path, text: String) -> Result<(), Diagnostic> {
        if !self.exists(path) {
            return self.create(path, text);
        }
        self.files.insert(path.to_owned(), Entry::Kept);
        Ok(())
    }

    /// The file as it will be, if it can be read.
    fn text(&self, path: &Path) -> Option<String> {
        match self.files.get(path) {
            Some(Entry::New(text) | Entry::Extended(text)) => Some(text.clone()),
            _ => fs::read_to_string(self.project.join(path)).ok(),
        }
    }

    /// The items of the list under the file's top-level `key`, or of the list that it is.
    pub fn items(&self, path: &Path, key: Option<&str>) -> Vec<Value> {
        append::items(&self.text(path).unwrap_or_default(), key)
    }

    /// Adds `items`, the text of a list, to that list. The error says what was to be added.
    pub fn append(&mut self, path: &Path, key: Option<&str>, items: &str) -> Result<(), Diagnostic> {
        let Some(edited) = self.text(path).and_then(|text| append::append(&text, key, items)) else {
            let list = key.map_or_else(|| "a list".to_owned(), |key| format!("a list `{key}`"));
            let message = format!("{} is not one document with {list} that has a dash for each item", path.display());
            return Err(Diagnostic::new(message).with_note(format!("this is to be added:\n{}", items.trim_end())));
        };
        match self.files.entry(path.to_owned()).or_insert(Entry::Kept) {
            Entry::New(text) => *text = edited,
            other => *other = Entry::Extended(edited),
        }
        Ok(())
    }

    /// As [`Draft::append`], for a list that the project runs without.
    pub fn append_or_ask(&mut self, path: &Path, key: &str, items: &str) {
        if let Err(chore) = self.append(path, Some(key), items) {
            let message = format!("cannot add to `{key}` in {}: do that yourself", path.display());
            self.chores.push(Diagnostic { message, ..chore });
        }
    }

    /// New files go first, so that a failure leaves no list that names a missing one.
    pub fn write(mut self) -> Result<(), Diagnostic> {
        self.files.sort_by_cached_key(|path, entry| (!matches!(entry, Entry::New(_)), path.clone()));
        for (path, entry) in &self.files {
            let file = self.project.join(path);
            let (verb, written) = match entry {
                Entry::New(text) => ("Created", create_new(&file, text)),
                Entry::Extended(text) => ("Extended", fs::write(&file, text)),
                Entry::Kept => ("Kept", Ok(())),
            };
            written.map_err(|error| Diagnostic::new(format!("cannot write {}: {error}", file.display())))?;
            screen::step(verb, &path.to_string_lossy());
        }
        self.chores.iter().for_each(screen::warn);
        Ok(())
    }
}

fn create_new(file: &Path, text: &str) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(file)?.write_all(text.as_bytes())
}
