//! `~` and `$NAME` in paths, as Python expands them.

use std::path::PathBuf;
use std::sync::LazyLock;

use nix::unistd::{User, getuid};

pub fn expand_path(path: &str) -> PathBuf {
    expand_user(&expand_variables(path)).into()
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
