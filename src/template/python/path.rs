//! Python's `os.path`, which works on text and differs from `std::path` over final slashes and dots.

use std::sync::LazyLock;

use nix::unistd::{User, getuid};

pub fn basename(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn dirname(path: &str) -> &str {
    let head = &path[..path.len() - basename(path).len()];
    Some(head.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(head)
}

/// The path without its extension, and the extension with its dot.
pub fn split_extension(path: &str) -> (&str, &str) {
    let name = basename(path).trim_start_matches('.');
    path.split_at(path.len() - name.rfind('.').map_or(0, |dot| name.len() - dot))
}

pub fn join(base: &str, part: &str) -> String {
    match base {
        _ if part.starts_with('/') => part.into(),
        _ if base.is_empty() || base.ends_with('/') => format!("{base}{part}"),
        _ => format!("{base}/{part}"),
    }
}

/// Removes `.`, `..` and doubled slashes, without looking at any file.
pub fn normalize(path: &str) -> String {
    let slashes = path.len() - path.trim_start_matches('/').len();
    let root = &path[..if slashes > 2 { 1 } else { slashes }];
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && parts.last().map_or(!root.is_empty(), |last| *last != "..") {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    if root.is_empty() && parts.is_empty() { ".".into() } else { format!("{root}{}", parts.join("/")) }
}

/// Replaces a leading `~` or `~user`, if that user is known.
pub fn expand_user(path: &str) -> String {
    let Some(rest) = path.strip_prefix('~') else { return path.into() };
    let (user, tail) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let home_of = |user: nix::Result<Option<User>>| Some(user.ok()??.dir.to_string_lossy().into_owned());
    let home = match user {
        "" => std::env::var("HOME").ok().or_else(|| home_of(User::from_uid(getuid()))),
        name => home_of(User::from_name(name)),
    };
    match home.map(|home| format!("{}{tail}", home.trim_end_matches('/'))) {
        Some(expanded) if expanded.is_empty() => "/".into(),
        expanded => expanded.unwrap_or_else(|| path.into()),
    }
}

/// Replaces `$NAME` and `${NAME}`, where the environment has them.
pub fn expand_variables(path: &str) -> String {
    static VARIABLE: LazyLock<regex::Regex> =
        LazyLock::new(|| regex::Regex::new(r"\$(?:([0-9A-Za-z_]+)|\{([^}=\x00]+)\})").expect("the pattern is valid"));
    let value = |found: &regex::Captures<'_>| {
        let (whole, [name]) = found.extract();
        std::env::var(name).unwrap_or_else(|_| whole.into())
    };
    if path.contains('$') { VARIABLE.replace_all(path, value).into_owned() } else { path.into() }
}
