//! YAML 1.1 text to values and back, as Ansible reads and writes it.
//!
//! Loading is a pipeline: `libyaml` or `json` gives events, and `compose` joins them into what a builder makes.

mod builders;
mod compose;
mod dump;
mod event;
mod json;
mod libyaml;
mod node;
mod scalar;
#[cfg(test)]
mod tests;
pub mod vault;
mod writer;

use std::path::Path;
use std::sync::Arc;

pub use dump::{DumpOptions, dump};
pub use node::{Node, NodeKind};

use self::builders::{Nodes, Values};
use self::compose::Builder;
use self::event::{Fault, Position, Span};
use crate::diagnostic::{Diagnostic, Place, Source};
use crate::disk;
use crate::settings::Settings;
use crate::value::Value;

const MAX_NESTING: usize = 128;
/// How many values a text's aliases may stand for in all.
const MAX_ALIASED_VALUES: usize = 1_000_000;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A project file's bytes, decrypted if it is a vault.
pub fn read_bytes(path: &Path, settings: &Settings) -> Result<Vec<u8>, Diagnostic> {
    read_and_decrypt(path, settings).map(|(bytes, _)| bytes)
}

/// Also tells whether the file was encrypted.
fn read_and_decrypt(path: &Path, settings: &Settings) -> Result<(Vec<u8>, bool), Diagnostic> {
    let unreadable =
        |error: &dyn std::error::Error| Diagnostic::new(format!("cannot read {}: {error}", path.display()));
    let bytes = disk::read(path).map_err(|error| unreadable(&error))?;
    if !vault::is_encrypted(&bytes) {
        return Ok((bytes, false));
    }
    Ok((vault::decrypt(&bytes, &settings.vault_passwords).map_err(|error| unreadable(&error))?, true))
}

/// Loads a project's file: one document of JSON or YAML, perhaps vault-encrypted. An empty file is a null node.
pub fn load_file(path: &Path, settings: &Settings) -> Result<Node, Diagnostic> {
    let (bytes, was_encrypted) = read_and_decrypt(path, settings)?;
    let lossy = String::from_utf8_lossy(&bytes);
    let text = lossy.trim_start_matches(BYTE_ORDER_MARK);
    // Errors quote their source, so of a vault they get only the shape.
    let quotable = if was_encrypted { text.matches('\n').collect() } else { text.to_owned() };
    let source = Source::new(path, quotable);
    if let Some(chunk) = bytes.utf8_chunks().next().filter(|chunk| !chunk.invalid().is_empty()) {
        let Position { line, column } = Position::START.after(chunk.valid());
        let refusal = Diagnostic::at(&Place { source, line, column }, "the file is not UTF-8 text");
        return Err(refusal.with_help("save it as UTF-8".to_owned()));
    }
    load(text, &source, settings)
}

/// As [`load_file`], for text already read.
pub fn load_source(source: Arc<Source>, settings: &Settings) -> Result<Node, Diagnostic> {
    load(source.text.trim_start_matches(BYTE_ORDER_MARK), &source, settings)
}

fn load(text: &str, source: &Arc<Source>, settings: &Settings) -> Result<Node, Diagnostic> {
    let nodes = Nodes { source, vault_passwords: &settings.vault_passwords };
    let documents = match json::Tokens::new(text) {
        Some(tokens) => compose::documents(tokens, &nodes),
        None => compose::documents(libyaml::Parser::new(text), &nodes),
    };
    let documents = documents
        .map_err(|fault| Diagnostic::at(&nodes.place(fault.at), fault.problem).with_help(advice(text, fault.at)))?;
    let mut documents = documents.into_iter().filter(|document| !document.is_null());
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(Diagnostic::at(&second.place, "a second YAML document starts here")
            .with_help("the file may hold only one: remove the `---` above".to_owned())),
        (Some(only), None) => Ok(only),
        (None, None) => Ok(nodes.scalar(Value::Null, Span { start: Position::START, last_line: 1 })),
    }
}

/// The likely cause of a fault on this line, if it shows one of the usual slips.
fn advice(text: &str, at: Position) -> Option<String> {
    let line = text.lines().nth(at.line as usize - 1).unwrap_or_default();
    // The parser takes such a line for the start of a long scalar, and stumbles only further on.
    let has_false_space =
        |line: &str| line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}');
    if let Some(index) = text.lines().take(at.line as usize).position(has_false_space) {
        return Some(format!("line {} has a no-break space where a plain one belongs", index + 1));
    }
    let advice = if line.starts_with("```") {
        "remove the Markdown fence"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if line.contains(": {{") || line.trim_start().starts_with("- {{") {
        "a value that starts with `{{` must be quoted"
    } else if line.matches(": ").count() > 1 && !line.contains(['"', '\'', '[']) {
        "a value that holds `: ` must be quoted"
    } else {
        return None;
    };
    Some(advice.to_owned())
}

/// Every document of `text`, as PyYAML's safe loader reads it (`from_yaml_all`, manifests). Builds no positions.
pub fn parse_all(text: &str) -> Result<Vec<Value>, Diagnostic> {
    compose::documents(libyaml::Parser::new(text), &Values).map_err(|Fault { problem, at }| {
        Diagnostic::new(format!("invalid YAML at line {}, column {}: {}", at.line, at.column, without_source(&problem)))
    })
}

/// `problem` without the tag, anchor or alias that it quotes. In rendered text, that may be most of a password.
fn without_source(problem: &str) -> String {
    let quotation =
        ["`!", "`&", "`*", "tag `"].iter().find_map(|opening| problem.find(opening)).zip(problem.rfind('`'));
    match quotation {
        Some((start, end)) => {
            let before = problem[..start + problem[start..].find('`').unwrap_or(0)].trim_end();
            format!("{before}{}; a value that starts with `!`, `&` or `*` must be quoted", &problem[end + 1..])
        }
        None => problem.to_owned(),
    }
}

/// The items of a Kubernetes `List`; any other document alone.
pub fn unlisted(document: Value) -> Vec<Value> {
    if document["kind"] == "List" { document["items"].items().cloned().collect() } else { vec![document] }
}

/// The only document of `text`, or null if there is none (`from_yaml`).
pub fn parse(text: &str) -> Result<Value, Diagnostic> {
    let mut documents = parse_all(text)?;
    match documents.len() {
        0 | 1 => Ok(documents.pop().unwrap_or_default()),
        count => Err(Diagnostic::new(format!("expected one YAML document, but found {count}"))),
    }
}
