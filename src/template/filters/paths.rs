//! Filters on file names. Relative ones start from the playbook's folder.

use std::path::{Path, PathBuf};

use super::Filter;
use crate::template::call::{Call, expect};
use crate::template::python::path;
use crate::template::python::sequence::tuple;
use crate::template::{Error, Outside};
use crate::value::Value;

pub const FILTERS: &[Filter] = &[
    Filter::new("basename()", "The last part of a path.", |call| Ok(path::basename(call.input_str()?).into())),
    Filter::new("dirname()", "A path without its last part.", |call| Ok(path::dirname(call.input_str()?).into())),
    Filter::new("splitext()", "A path without its extension, and the extension.", |call| {
        Ok(tuple(<[&str; 2]>::from(path::split_extension(call.input_str()?))))
    }),
    Filter::new("normpath()", "Without `.`, `..` and doubled slashes.", |call| {
        Ok(path::normalize(call.input_str()?).into())
    }),
    Filter::new("expanduser()", "With `~` replaced by a home folder.", |call| {
        Ok(crate::expand::expand_user(call.input_str()?).into())
    }),
    Filter::new("expandvars()", "With `$NAME` replaced from the environment.", |call| {
        Ok(crate::expand::expand_variables(call.input_str()?).into())
    }),
    Filter::new("path_join()", "A list of parts as one path.", |call| match &call.input {
        Value::Str(_) => Ok(call.input.clone()),
        _ => Ok(paths(call)?.into_iter().fold(String::new(), |base, part| path::join(&base, part)).into()),
    }),
    Filter::new("commonpath()", "The longest path that a list of paths all start with.", common),
    Filter::new("relpath(start='.')", "The way to a path from `start`.", relative),
    Filter::new("realpath()", "Absolute, with links followed.", real),
    Filter::new("fileglob()", "The files that match a pattern.", matching_files),
    Filter::new("win_basename()", "The last part of a Windows path.", |call| {
        Ok(windows_parts(call.input_str()?)[2].into())
    }),
    Filter::new("win_dirname()", "A Windows path without its last part.", |call| {
        Ok(windows_parts(call.input_str()?)[..2].concat().into())
    }),
    Filter::new("win_splitdrive()", "The drive of a Windows path, and the rest.", |call| {
        let whole = call.input_str()?;
        Ok(tuple(<[&str; 2]>::from(whole.split_at(windows_parts(whole)[0].len()))))
    }),
];

/// The file that `name` means, once earlier tasks have finished writing.
pub fn on_disk(call: &Call<'_>, name: &str) -> Result<PathBuf, Error> {
    call.render.context.before(Outside::Files)?;
    Ok(if name.is_empty() { PathBuf::new() } else { call.render.context.host.work_dir().join(name) })
}

fn paths<'c>(call: &'c Call<'_>) -> Result<Vec<&'c str>, Error> {
    let list = Some(call.input_list()?)
        .filter(|list| !list.is_empty())
        .ok_or_else(|| call.refusal("needs at least one path"))?;
    list.iter().map(|part| expect(part, "a path", "text", Value::as_str)).collect()
}

fn parts(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect()
}

fn shared_length(a: &[&str], b: &[&str]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

fn common(call: &Call<'_>) -> Result<Value, Error> {
    let paths = paths(call)?;
    let is_absolute = paths[0].starts_with('/');
    if paths.iter().any(|path| path.starts_with('/') != is_absolute) {
        return Err(call.refusal("cannot mix absolute and relative paths"));
    }
    let mut shared = parts(paths[0]);
    paths.iter().for_each(|path| shared.truncate(shared_length(&shared, &parts(path))));
    Ok(format!("{}{}", if is_absolute { "/" } else { "" }, shared.join("/")).into())
}

fn relative(call: &Call<'_>) -> Result<Value, Error> {
    let absolute = |name| path::normalize(&path::join(&call.render.context.host.work_dir().to_string_lossy(), name));
    let target = Some(call.input_str()?).filter(|name| !name.is_empty()).ok_or_else(|| call.refusal("needs a path"))?;
    let (target, start) = (absolute(target), absolute(call.optional_str("start")?.unwrap_or(".")));
    let (target, start) = (parts(&target), parts(&start));
    let shared = shared_length(&target, &start);
    Ok(path::normalize(&[&vec![".."; start.len() - shared], &target[shared..]].concat().join("/")).into())
}

/// Unlike `canonicalize`, this goes on past a part that does not exist.
fn real(call: &Call<'_>) -> Result<Value, Error> {
    let whole = on_disk(call, &path::join(".", call.input_str()?))?;
    let resolved = whole.iter().fold(PathBuf::new(), |known, part| {
        let next = known.join(part);
        next.canonicalize().unwrap_or_else(|_| path::normalize(&next.to_string_lossy()).into())
    });
    Ok(resolved.as_path().into())
}

fn matching_files(call: &Call<'_>) -> Result<Value, Error> {
    let (pattern, folder) = (call.input_str()?, on_disk(call, ".")?);
    let found = crate::disk::glob(&folder, pattern).into_iter().filter(|path| path.is_file());
    let shown = |path: &Path| {
        Value::from(path.strip_prefix(&folder).ok().filter(|_| !pattern.starts_with('/')).unwrap_or(path))
    };
    // The names come from outside the project.
    call.render.taint();
    Ok(found.map(|path| shown(&path)).collect())
}

/// The drive or share, the folder, and the last part.
fn windows_parts(whole: &str) -> [&str; 3] {
    const SLASHES: [char; 2] = ['\\', '/'];
    let drive_length = match whole.as_bytes() {
        [b'\\' | b'/', b'\\' | b'/', ..] => whole.match_indices(SLASHES).nth(3).map_or(whole.len(), |(at, _)| at),
        [_, b':', ..] => 2,
        _ => 0,
    };
    let (drive, rest) = whole.split_at(drive_length);
    let (folder, name) = rest.split_at(rest.rfind(SLASHES).map_or(0, |at| at + 1));
    [drive, Some(folder.trim_end_matches(SLASHES)).filter(|trimmed| !trimmed.is_empty()).unwrap_or(folder), name]
}
