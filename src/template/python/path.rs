//! Python's `os.path`, which works on text and differs from `std::path` over final slashes and dots.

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
