//! Which files of a folder are plugins, and what they are called.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::provider::{Code, Provider};
use super::python::{self, Target};
use super::script::{ENTRY_POINT, Script};
use crate::diagnostic::Diagnostic;
use crate::template::PluginKind;

/// What lies in a `library` without being a module.
const NOT_MODULES: [&str; 11] = ["bak", "ini", "md", "orig", "ps1", "pyc", "rst", "swp", "txt", "yaml", "yml"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Template(PluginKind),
    Module,
}

impl From<PluginKind> for Kind {
    fn from(kind: PluginKind) -> Kind {
        Kind::Template(kind)
    }
}

impl Kind {
    pub const ALL: [Kind; 4] = [
        Kind::Template(PluginKind::Filter),
        Kind::Template(PluginKind::Test),
        Kind::Template(PluginKind::Lookup),
        Kind::Module,
    ];

    /// Its folder under a collection's `plugins`, and its section of the collection's routing.
    pub fn collection_folder(self) -> &'static str {
        match self {
            Kind::Template(PluginKind::Filter) => "filter",
            Kind::Template(PluginKind::Test) => "test",
            Kind::Template(PluginKind::Lookup) => "lookup",
            Kind::Module => "modules",
        }
    }

    pub fn project_folder(self) -> String {
        if self == Kind::Module { "library".to_owned() } else { format!("{}_plugins", self.collection_folder()) }
    }

    /// A lookup or a module has the name of its file.
    pub fn has_many_to_a_file(self) -> bool {
        matches!(self, Kind::Template(PluginKind::Filter | PluginKind::Test))
    }
}

/// The plugins of one of the project's folders, if it exists. Scripts come first, so that they win.
pub fn in_folder(kind: Kind, folder: &Path) -> Result<Vec<(String, Provider)>, Diagnostic> {
    let (scripts, others): (Vec<_>, Vec<_>) = files(folder).partition(|file| extension(file) == "rhai");
    let mut found = Vec::new();
    for file in scripts.iter().chain(&others) {
        let named = if extension(file) == "rhai" { in_script(kind, file)? } else { in_other_file(kind, file)? };
        found.extend(named.into_iter().map(|(name, code)| (name, Provider { file: file.clone(), code })));
    }
    Ok(found)
}

fn in_script(kind: Kind, file: &Path) -> Result<Vec<(String, Code)>, Diagnostic> {
    let script = Arc::new(Script::compile(file, read(file)?)?);
    if kind.has_many_to_a_file() {
        return Ok(script.public_functions().map(|name| (name.to_owned(), Code::Script(script.clone()))).collect());
    }
    script.require(ENTRY_POINT, if kind == Kind::Module { &["args"] } else { &["terms", "options"] })?;
    Ok(vec![(stem(file), Code::Script(script))])
}

fn in_other_file(kind: Kind, file: &Path) -> Result<Vec<(String, Code)>, Diagnostic> {
    let python =
        |name: String| (name.clone(), Code::Python(Target { name, collection: None, files: vec![file.into()] }));
    Ok(match (kind, extension(file)) {
        (Kind::Module, other) if NOT_MODULES.contains(&other) => Vec::new(),
        (Kind::Module, _) if python::source::uses_module_library(&read(file)?) => vec![python(stem(file))],
        (Kind::Module, _) => vec![(stem(file), Code::Program)],
        (Kind::Template(PluginKind::Lookup), "py") => vec![python(stem(file))],
        (_, "py") => python::source::declared_names(&read(file)?).into_iter().map(python).collect(),
        _ => Vec::new(),
    })
}

/// The filter or test `name`, if any of `files` looks as if it defines it. Python has the last word.
pub fn mentioning(files: impl Iterator<Item = PathBuf>, name: &str, collection: Option<&str>) -> Option<Provider> {
    among(files, name, collection, |text| python::source::mentions(text, name))
}

/// Any name may come from a file whose names are computed.
pub fn with_computed_names(files: impl Iterator<Item = PathBuf>, name: &str) -> Option<Provider> {
    among(files, name, None, python::source::computes_names)
}

fn among(
    files: impl Iterator<Item = PathBuf>,
    name: &str,
    collection: Option<&str>,
    may_define: impl Fn(&str) -> bool,
) -> Option<Provider> {
    let mut files: Vec<PathBuf> = files.filter(|file| read(file).is_ok_and(|text| may_define(&text))).collect();
    files.sort_by_key(|file| stem(file) != name);
    let file = files.first()?.clone();
    let target = Target { name: name.to_owned(), collection: collection.map(str::to_owned), files };
    Some(Provider { file, code: Code::Python(target) })
}

pub fn python_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    files(folder).filter(|file| extension(file) == "py")
}

/// Ansible looks two folders deep.
fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_hidden = |name: &str| name.starts_with('.') || name.starts_with("__") || name.ends_with('~');
    let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    let walk = walkdir::WalkDir::new(folder).min_depth(1).max_depth(3).follow_links(true).sort_by_file_name();
    walk.into_iter()
        .filter_entry(move |entry| !is_hidden(&entry.file_name().to_string_lossy()))
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
}

pub fn read(file: &Path) -> Result<String, Diagnostic> {
    let bytes =
        std::fs::read(file).map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", file.display())))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

fn extension(file: &Path) -> &str {
    file.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
