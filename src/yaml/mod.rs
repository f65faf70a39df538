//! YAML 1.1 text to values and back, as Ansible reads and writes it.

mod node;

use std::path::Path;
use std::sync::Arc;

pub use node::{Node, NodeKind};

use crate::diagnostic::{Diagnostic, Source};
use crate::settings::Settings;
use crate::value::Value;

/// Loads a project's file: one document of JSON or YAML, perhaps vault-encrypted. An empty file is a null node.
pub fn load_file(_path: &Path, _settings: &Settings) -> Result<Node, Diagnostic> {
    todo!()
}

/// As [`load_file`], for text already read.
pub fn load_source(_source: Arc<Source>, _settings: &Settings) -> Result<Node, Diagnostic> {
    todo!()
}

/// Every document of `text`, as PyYAML's safe loader reads it (`from_yaml_all`, manifests). Builds no positions.
pub fn parse_all(_text: &str) -> Result<Vec<Value>, Diagnostic> {
    todo!()
}

/// The only document of `text`, or null if there is none (`from_yaml`).
pub fn parse(_text: &str) -> Result<Value, Diagnostic> {
    todo!()
}

/// The keyword arguments of `yaml.dump`.
#[derive(Clone, Debug)]
pub struct DumpOptions {
    pub indent: Option<i32>,
    pub width: Option<i32>,
    /// `None` writes collections of scalars in flow style and the rest in block style.
    pub default_flow_style: Option<bool>,
    pub default_style: Option<char>,
    pub sort_keys: bool,
    pub allow_unicode: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
    pub canonical: bool,
}

impl Default for DumpOptions {
    fn default() -> DumpOptions {
        DumpOptions {
            indent: None,
            width: None,
            default_flow_style: None,
            default_style: None,
            sort_keys: true,
            allow_unicode: true,
            explicit_start: false,
            explicit_end: false,
            canonical: false,
        }
    }
}

/// Writes `value` byte for byte as `to_yaml` does.
pub fn dump(_value: &Value, _options: &DumpOptions) -> Result<String, Diagnostic> {
    todo!()
}
