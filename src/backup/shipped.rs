//! The backup operator's roles, carried in the binary as the collection `understudy.backup`.
//!
//! Roles are read from folders, so they are written out on first use: once for each user and version of the roles.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use include_dir::{Dir, include_dir};

use crate::diagnostic::Diagnostic;

const COLLECTION: &str = "understudy.backup";
static ROLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/roles");

/// The folder of a role, if it is one of ours.
pub fn shipped_role(qualified_name: &str) -> Result<Option<PathBuf>, Diagnostic> {
    let is_ours = |(collection, name): &(&str, &str)| {
        *collection == COLLECTION && ROLES.dirs().any(|role| role.path() == Path::new(name))
    };
    let Some((_, name)) = qualified_name.rsplit_once('.').filter(is_ours) else { return Ok(None) };
    let roles = written_out().map_err(|error| Diagnostic::new(format!("cannot write out {COLLECTION}: {error}")))?;
    Ok(Some(roles.join(name)))
}

fn written_out() -> io::Result<PathBuf> {
    let (user, mut version) = (nix::unistd::geteuid().as_raw(), DefaultHasher::new());
    hash(&ROLES, &mut version);
    let folder = std::env::temp_dir().join(format!("understudy-roles-{user}-{:x}", version.finish()));
    if !folder.exists() {
        let draft = tempfile::Builder::new().permissions(private()).tempdir()?;
        ROLES.extract(draft.path())?;
        // Another process may have got there first.
        fs::rename(draft.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    }
    let found = folder.symlink_metadata()?;
    if !found.is_dir() || found.uid() != user {
        return Err(io::Error::other(format!("{} is not this user's own folder", folder.display())));
    }
    Ok(folder)
}

fn private() -> fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}

fn hash(folder: &Dir<'_>, hasher: &mut DefaultHasher) {
    folder.files().for_each(|file| (file.path(), file.contents()).hash(hasher));
    folder.dirs().for_each(|inner| hash(inner, hasher));
}
