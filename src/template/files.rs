//! Finding and loading template files.

use std::path::{Path, PathBuf};

use super::python::path::expand_user;

/// Finds `name` as Ansible does: under `subfolder` (`files`, `templates`, `vars`) of each folder, then in it.
pub fn find_file(search_path: &[PathBuf], subfolder: &str, name: &str) -> Option<PathBuf> {
    if name.starts_with(['/', '~']) {
        return Some(PathBuf::from(expand_user(name))).filter(|path| path.exists());
    }
    let names_subfolder = Path::new(name).starts_with(subfolder);
    let candidates = search_path.iter().flat_map(|folder| {
        let below = (!names_subfolder).then(|| folder.join(subfolder).join(name));
        below.into_iter().chain([folder.join(name)])
    });
    candidates.filter(|_| !name.is_empty()).find(|path| path.exists())
}
