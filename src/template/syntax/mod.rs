//! From a template's text to its tree. minijinja lexes and parses; `patch` prepares for it and `lower` follows it.

mod dialect;
mod lower;
mod lower_expr;
mod patch;
pub mod tree;

use std::path::Path;
use std::sync::Arc;

pub use dialect::Dialect;
use minijinja::machinery;
use tree::Template;

use super::{Error, ErrorKind, limits};
use crate::diagnostic::Source;
use crate::value::Text;

/// A template, or the syntax error to report when it is used.
pub type Parsed = Result<Arc<Template>, Error>;

/// A syntax error, and its offset.
struct Fault {
    message: String,
    at: u32,
}

/// `path` is empty for a template that is not a file.
pub fn parse(text: &str, path: &Path, dialect: &Dialect) -> Parsed {
    if text.len() > limits::TEMPLATE_BYTES {
        let message = format!("the template is longer than {} MiB", limits::TEMPLATE_BYTES >> 20);
        return Err(Error::new(ErrorKind::Syntax, message));
    }
    let source = Source::new(path, text.replace("\r\n", "\n").replace('\r', "\n"));
    let mut dialect = dialect.clone();
    let header = dialect.read_header(&source.text).map_err(|error| tree::locate(error, &source, 0))?;
    let mut template = build(&source, header, &dialect).map_err(|fault| {
        tree::locate(Error::new(ErrorKind::Syntax, format!("template syntax: {}", fault.message)), &source, fault.at)
    })?;
    template.final_newlines = text.len() - text.trim_end_matches('\n').len();
    template.lone_variable = lone_variable(text, &dialect);
    Ok(Arc::new(template))
}

fn build(source: &Arc<Source>, header: usize, dialect: &Dialect) -> Result<Template, Fault> {
    let fault = |error: &minijinja::Error, at| Fault {
        message: error.detail().map_or_else(|| error.kind().to_string(), String::from),
        at,
    };
    let config = dialect.config().map_err(|error| fault(&error, 0))?;
    let patched = patch::Patched::new(&source.text, header, dialect, &config)?;
    let root = machinery::parse(&patched.text, "", config)
        .map_err(|error| fault(&error, patched.original(error_offset(&error, &patched.text))))?;
    lower::template(&root, source, &patched, dialect)
}

/// The start of the first tag on the line of the error, or else of the line.
fn error_offset(error: &minijinja::Error, text: &str) -> u32 {
    let start: usize = text.split_inclusive('\n').take(error.line().unwrap_or(1).saturating_sub(1)).map(str::len).sum();
    (start + text[start..].lines().next().and_then(|line| line.find('{')).unwrap_or(0)) as u32
}

fn lone_variable(text: &str, dialect: &Dialect) -> Option<Text> {
    let [open, close] = &dialect.variable;
    let name = text.strip_suffix('\n').unwrap_or(text).strip_prefix(open)?.strip_suffix(close)?.trim();
    name.chars().all(|c| c.is_alphanumeric() || c == '_').then(|| name.into())
}
