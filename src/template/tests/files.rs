//! Tests of what is at a path.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Test;
use crate::template::Error;
use crate::template::call::Call;
use crate::template::filters::on_disk;
use crate::yaml::vault;

pub const TESTS: &[Test] = &[
    Test::new("abs()", "The path is absolute.", |call| Ok(call.input_str()?.starts_with('/'))).aliases(&["is_abs"]),
    Test::new("exists()", "Something is there, following links.", |call| Ok(path(call)?.exists())),
    Test::new("link_exists()", "Something is there, even a broken link.", |call| {
        Ok(path(call)?.symlink_metadata().is_ok())
    }),
    Test::new("file()", "It is a file.", |call| Ok(path(call)?.is_file())).aliases(&["is_file"]),
    Test::new("directory()", "It is a folder.", |call| Ok(path(call)?.is_dir())).aliases(&["is_dir"]),
    Test::new("link()", "It is a symbolic link.", |call| Ok(path(call)?.is_symlink())).aliases(&["is_link"]),
    Test::new("same_file(other)", "Both paths lead to one file.", |call| {
        Ok(inode(&path(call)?)? == inode(&on_disk(call, call.str("other")?)?)?)
    })
    .aliases(&["is_same_file"]),
    Test::new("mount()", "It is a mount point.", |call| {
        let path = path(call)?;
        let (Ok(own), Ok(parent)) = (inode(&path), inode(&path.join(".."))) else { return Ok(false) };
        Ok(!path.is_symlink() && (own.0 != parent.0 || own == parent))
    })
    .aliases(&["is_mount"]),
    Test::new("vaulted_file()", "It is a vault-encrypted file.", |call| {
        let path = path(call)?;
        Ok(vault::is_encrypted(&crate::disk::read(&path).map_err(|cause| unreadable(&path, cause))?))
    }),
];

fn path(call: &Call<'_>) -> Result<PathBuf, Error> {
    on_disk(call, call.input_str()?)
}

fn inode(path: &Path) -> Result<(u64, u64), Error> {
    path.metadata().map(|metadata| (metadata.dev(), metadata.ino())).map_err(|cause| unreadable(path, cause))
}

fn unreadable(path: &Path, cause: std::io::Error) -> Error {
    Error::failed(format!("cannot read {}: {cause}", path.display()))
}
