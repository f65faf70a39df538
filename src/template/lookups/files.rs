//! The lookups that find and read the project's files.

use std::path::PathBuf;

use super::options::{Options, text_terms};
use crate::template::python::path;
use crate::template::{Error, ErrorKind, FileOptions, LookupCall, Outside, find_file};
use crate::value::Value;
use crate::{disk, yaml};

fn locate(call: &LookupCall<'_>, subfolder: &str, name: &str) -> Result<PathBuf, Error> {
    call.host.before(Outside::Files)?;
    find_file(call.host.search_path(), subfolder, name).ok_or_else(|| {
        let mut error = Error::failed(format!("could not find the file `{name}`"));
        if !name.starts_with(['/', '~']) {
            let folders = call.host.search_path().iter();
            error.diagnostic.notes =
                folders.map(|folder| format!("looked in {} and its `{subfolder}`", folder.display())).collect();
        }
        error
    })
}

/// The text of a file under `files`, decrypted if it is a vault.
pub fn read(call: &LookupCall<'_>, name: &str) -> Result<String, Error> {
    let bytes = yaml::read_bytes(&locate(call, "files", name)?, call.settings())?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn file(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let options = Options::of(call)?;
    let stripped = |text: String| {
        let text = if options.flag("lstrip", false) { text.trim_start() } else { &text };
        Value::from(if options.flag("rstrip", true) { text.trim_end() } else { text })
    };
    text_terms(call)?.into_iter().map(|name| read(call, name).map(stripped)).collect()
}

pub fn unvault(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    text_terms(call)?.into_iter().map(|name| read(call, name).map(Value::from)).collect()
}

pub fn template(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let options = Options::of(call)?;
    let reading = FileOptions {
        variable_start_string: options.text("variable_start_string"),
        variable_end_string: options.text("variable_end_string"),
        comment_start_string: options.text("comment_start_string"),
        comment_end_string: options.text("comment_end_string"),
        variables: options.get("template_vars").and_then(Value::as_map).cloned().unwrap_or_default(),
        ..FileOptions::default()
    };
    let render =
        |name| call.render_file(&locate(call, "templates", name)?, &reading, options.flag("convert_data", true));
    text_terms(call)?.into_iter().map(render).collect()
}

pub fn fileglob(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    call.host.before(Outside::Files)?;
    let (search_path, mut found) = (call.host.search_path(), Vec::new());
    for term in text_terms(call)? {
        let folders: Vec<_> = match path::dirname(term) {
            "" => search_path.iter().flat_map(|folder| [folder.join("files"), folder.clone()]).collect(),
            folder => find_file(search_path, "files", folder).into_iter().collect(),
        };
        let files_in = |folder: &PathBuf| -> Vec<_> {
            disk::glob(folder, path::basename(term)).into_iter().filter(|path| path.is_file()).collect()
        };
        found.extend(folders.iter().map(files_in).find(|files| !files.is_empty()).unwrap_or_default());
    }
    Ok(found.iter().map(|path| path.as_path().into()).collect())
}

/// A mapping among the terms sets options. The executor sets `subfolder` that way, after the task's module.
pub fn first_found(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    call.host.before(Outside::Files)?;
    let (mut options, mut names) = (Options::of(call)?, Vec::new());
    let listed = options.get("files").filter(|_| call.terms.is_empty()).cloned();
    for term in call.terms.iter().chain(&listed) {
        candidates(&rendered_where_defined(call, term)?, &mut options, &mut names);
    }
    let subfolder = options.text_or("subfolder", "files");
    match names.iter().find_map(|name| find_file(call.host.search_path(), &subfolder, name)) {
        Some(found) => Ok(vec![path::normalize(&found.to_string_lossy()).into()]),
        None if options.flag("skip", false) => Ok(Vec::new()),
        None => Err(Error::failed(format!("No file was found when using first_found; tried {}", names.join(", ")))),
    }
}

/// `with_first_found` passes its terms as written, since a name that uses an undefined variable is only skipped.
fn rendered_where_defined(call: &LookupCall<'_>, term: &Value) -> Result<Value, Error> {
    match term {
        Value::List(terms) => terms.iter().map(|term| rendered_where_defined(call, term)).collect(),
        Value::Map(options) => {
            let rendered = options.iter().map(|(name, value)| Ok((name, rendered_where_defined(call, value)?)));
            rendered.collect::<Result<_, Error>>().map(Value::Map)
        }
        _ => call
            .render(term)
            .or_else(|error| if error.kind == ErrorKind::Undefined { Ok(Value::Null) } else { Err(error) }),
    }
}

fn candidates(term: &Value, options: &mut Options, names: &mut Vec<String>) {
    let files = match term {
        Value::List(terms) | Value::Tuple(terms) => {
            return terms.iter().for_each(|term| candidates(term, options, names));
        }
        Value::Map(more) => {
            options.0.update(more);
            &more["files"]
        }
        name => name,
    };
    let (files, folders) = (split(files, &[',', ';']), split(&options.0["paths"], &[',', ';', ':']));
    for folder in if folders.is_empty() { vec![""] } else { folders } {
        names.extend(files.iter().map(|file| path::join(folder, file)));
    }
}

/// The names in a string or a list of strings.
fn split<'a>(names: &'a Value, separators: &[char]) -> Vec<&'a str> {
    names.items().chain([names]).filter_map(Value::as_str).flat_map(|text| text.split(separators)).collect()
}
