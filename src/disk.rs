//! Reading files within a limit, and finding them by pattern.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The most that is read into memory from a file or a server.
pub const MAX_IN_MEMORY: u64 = 64 << 20;

/// The most that a download or an archive may put on disk.
pub const MAX_ON_DISK: u64 = 16 << 30;

pub fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20))
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_IN_MEMORY { Err(too_large(MAX_IN_MEMORY)) } else { read_all(file) }
}

/// For a source that states no size, such as a device or a decompressor.
pub fn read_all(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_IN_MEMORY + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_IN_MEMORY { Err(too_large(MAX_IN_MEMORY)) } else { Ok(bytes) }
}

/// The paths that match a shell pattern, which starts from `folder` unless it is absolute.
pub fn glob(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let escaped = Path::new(&escape(&folder.to_string_lossy())).join(single_stars(pattern));
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    match glob::glob_with(&escaped.to_string_lossy(), options) {
        Ok(paths) if is_pattern(pattern) => paths.flatten().collect(),
        _ => Some(folder.join(pattern)).filter(|literal| literal.symlink_metadata().is_ok()).into_iter().collect(),
    }
}

/// The pattern that only `text` matches.
pub fn escape(text: &str) -> String {
    glob::Pattern::escape(text)
}

pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Python's `fnmatch`, in which `*` matches `/` too and a broken pattern stands for itself.
pub fn matches(pattern: &str, name: &str) -> bool {
    glob::Pattern::new(&single_stars(pattern)).map_or(pattern == name, |pattern| pattern.matches(name))
}

/// To Python `**` is `*`; to the `glob` crate it is recursion, or an error.
fn single_stars(pattern: &str) -> String {
    let mut characters: Vec<_> = pattern.chars().collect();
    characters.dedup_by(|a, b| (*a, *b) == ('*', '*'));
    characters.into_iter().collect()
}
