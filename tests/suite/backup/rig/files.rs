//! Folders to back up, and to compare.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// Puts one of everything that a volume may hold into `folder`.
pub fn fill(folder: &Path) {
    let deep = folder.join("uploads").join("long name ".repeat(15)).join("ünï");
    fs::create_dir_all(&deep).unwrap();
    fs::create_dir(folder.join("empty")).unwrap();
    fs::write(deep.join("photo.bin"), noise(200_000)).unwrap();
    fs::write(folder.join(".settings"), "colour = green\n").unwrap();
    fs::write(folder.join("nothing"), "").unwrap();
    fs::hard_link(deep.join("photo.bin"), folder.join("uploads/same.bin")).unwrap();
    symlink("/no/such/place", folder.join("dangling")).unwrap();
    symlink("../.settings", folder.join("uploads/settings")).unwrap();
    fs::set_permissions(folder.join(".settings"), fs::Permissions::from_mode(0o604)).unwrap();
    fs::set_permissions(folder.join("empty"), fs::Permissions::from_mode(0o555)).unwrap();
    if nix::unistd::geteuid().is_root() {
        std::os::unix::fs::chown(&deep, Some(1001), Some(1002)).unwrap();
        std::os::unix::fs::chown(deep.join("photo.bin"), Some(1003), Some(1004)).unwrap();
    }
    for old in [folder.join("nothing"), folder.join("uploads")] {
        fs::File::open(old)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(86_400))
            .unwrap();
    }
}

/// Bytes that do not compress.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    aws_lc_rs::rand::fill(&mut bytes).unwrap();
    bytes
}

/// Every entry's type, mode, owner, time, extended attributes, link count and content.
pub fn snapshot(folder: &Path) -> BTreeMap<PathBuf, String> {
    let describe = |entry: walkdir::DirEntry| {
        let found = entry.metadata().unwrap();
        let content = match found.file_type() {
            kind if kind.is_file() => format!("{} {}", found.nlink(), digest(&fs::read(entry.path()).unwrap())),
            kind if kind.is_symlink() => fs::read_link(entry.path()).unwrap().display().to_string(),
            _ => String::new(),
        };
        let value = |name| (xattr::get(entry.path(), &name).unwrap(), name);
        let attributes: BTreeSet<_> = xattr::list(entry.path()).unwrap().map(value).collect();
        let facts =
            format!("{:o} {}:{} {} {attributes:?} {content}", found.mode(), found.uid(), found.gid(), found.mtime());
        (entry.path().strip_prefix(folder).unwrap().to_owned(), facts)
    };
    walkdir::WalkDir::new(folder).min_depth(1).into_iter().map(Result::unwrap).map(describe).collect()
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Flips one bit, `share` of the way through the file. Doing so again undoes it.
pub fn flip_a_byte(file: &Path, share: f64) {
    let mut bytes = fs::read(file).unwrap();
    let index = ((bytes.len() - 1) as f64 * share) as usize;
    bytes[index] ^= 1;
    fs::write(file, bytes).unwrap();
}
