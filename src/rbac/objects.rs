//! The kinds of the objects that a task defines: in its arguments, in YAML text, or in template files.
//!
//! A file is not rendered, since that takes a resource. Its `kind` and `apiVersion` lines are read, in every branch.

use std::path::PathBuf;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::values::{ANY, TEMPLATE, Values};
use crate::template::{self, is_template};
use crate::value::{Value, map};
use crate::{disk, yaml};

/// A file's `kind` can name a variable, which can name a file again.
const DEEPEST: usize = 8;

#[derive(Default)]
pub struct Kinds {
    /// Each `apiVersion` and kind. The former may hold [`ANY`].
    pub found: IndexSet<(String, String)>,
    /// Those of them that a resource's variables could make another.
    pub assumed: IndexSet<String>,
    /// There may be more.
    pub is_partial: bool,
}

pub struct Reader<'a> {
    values: &'a Values<'a>,
    /// The task's own, for a definition that has none.
    api_version: Value,
    kind: Value,
    pub kinds: Kinds,
    /// What is being read is what a variable's default gives.
    is_assumed: bool,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(values: &'a Values<'a>, api_version: Option<&Value>, kind: Option<&Value>) -> Reader<'a> {
        let (api_version, kind) =
            (api_version.cloned().unwrap_or_else(|| "v1".into()), kind.cloned().unwrap_or_default());
        Reader { values, api_version, kind, kinds: Kinds::default(), is_assumed: false, depth: 0 }
    }

    /// The object that the arguments alone name.
    pub fn named(&mut self) {
        self.object(&Value::Null, &Value::Null);
    }

    pub fn definition(&mut self, definition: &Value) {
        match definition {
            Value::List(items) => items.iter().for_each(|item| self.definition(item)),
            Value::Map(fields) => match (fields.get(TEMPLATE), fields.get("items")) {
                (Some(name), _) => self.files("templates", name),
                (_, Some(items)) if fields["kind"].to_string().ends_with("List") => self.definition(items),
                _ => self.object(&fields["apiVersion"], &fields["kind"]),
            },
            Value::Str(text) if is_template(definition) && !FIELD.is_match(text) => {
                self.each_value(definition, Reader::definition);
            }
            Value::Str(text) => self.text(text),
            _ => {}
        }
    }

    /// `names` is a name, a mapping with a `path`, or a list of either.
    pub fn files(&mut self, folder: &str, names: &Value) {
        match names {
            _ if is_template(names) => self.each_value(names, |reader, names| reader.files(folder, names)),
            Value::List(names) => names.iter().for_each(|name| self.files(folder, name)),
            Value::Map(options) => self.files(folder, &options["path"]),
            Value::Str(name) if !name.is_empty() => {
                let paths = self.paths(folder, name);
                self.kinds.is_partial |= paths.is_empty();
                let outer = std::mem::replace(&mut self.is_assumed, name.contains(ANY));
                self.is_assumed |= outer;
                for path in paths {
                    match yaml::read_bytes(&path, self.values.loader.settings()) {
                        Ok(bytes) => self.text(&String::from_utf8_lossy(&bytes)),
                        Err(_) => self.kinds.is_partial = true,
                    }
                }
                self.is_assumed = outer;
            }
            _ => {}
        }
    }

    fn paths(&self, folder: &str, name: &str) -> Vec<PathBuf> {
        let search_path = &self.values.task.context.search_path;
        if !name.contains(ANY) {
            return Vec::from_iter(template::find_file(search_path, folder, name));
        }
        let mut folders = search_path.iter().flat_map(|base| [base.join(folder), base.clone()]);
        let files_in =
            |base: PathBuf| -> Vec<_> { disk::glob(&base, name).into_iter().filter(|it| it.is_file()).collect() };
        folders.find_map(|base| Some(files_in(base)).filter(|files| !files.is_empty())).unwrap_or_default()
    }

    fn each_value(&mut self, written: &Value, read: impl Fn(&mut Self, &Value)) {
        if self.depth == DEEPEST {
            return self.kinds.is_partial = true;
        }
        let (possible, outer) = (self.values.of(written), self.is_assumed);
        self.depth += 1;
        for value in &possible.values {
            self.is_assumed = outer || !possible.wary.iter().any(|wary| tells_the_same(value, wary));
            read(self, value);
        }
        (self.is_assumed, self.depth) = (outer, self.depth - 1);
    }

    fn object(&mut self, api_version: &Value, kind: &Value) {
        let either = |own: &Value, tasks: &Value| if own.is_null() { tasks.clone() } else { own.clone() };
        let both = map! { "apiVersion" => either(api_version, &self.api_version), "kind" => either(kind, &self.kind) };
        self.each_value(&both.into(), |reader, both| match both["kind"].as_str().filter(|kind| !kind.contains(ANY)) {
            Some(kind) => {
                reader.kinds.found.insert((both["apiVersion"].to_string(), kind.to_owned()));
                reader.kinds.assumed.extend(reader.is_assumed.then(|| kind.to_owned()));
            }
            None => reader.kinds.is_partial = true,
        });
    }

    fn text(&mut self, text: &str) {
        static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^\s*---").expect("a valid pattern"));
        static INCLUSION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^\{%[-+]?\s*include\s").expect("a valid pattern"));
        let is_object =
            |document: &Value| document.is_null() || document.as_map().is_some() || document.as_list().is_some();
        let plain = Some(text).filter(|text| !is_template(&(*text).into())).and_then(|text| yaml::parse_all(text).ok());
        if let Some(documents) = plain.filter(|documents| documents.iter().all(is_object)) {
            return documents.iter().for_each(|document| self.definition(document));
        }
        let pairs: Vec<_> = SEPARATOR.split(text).flat_map(outermost_kinds).collect();
        pairs.iter().for_each(|(api_version, kind)| self.object(api_version, kind));
        if pairs.is_empty() {
            self.named();
        }
        self.kinds.is_partial |= SEPARATOR.split(text).any(|part| INCLUSION.is_match(part) && !FIELD.is_match(part));
    }
}

/// Whether two values lead to the same kinds, whatever else in them differs.
fn tells_the_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Map(_), Value::Map(_)) => {
            ["kind", "items", "path", TEMPLATE].iter().all(|key| tells_the_same(&one[key], &other[key]))
        }
        (Value::List(one), Value::List(other)) => {
            one.len() == other.len() && one.iter().zip(other.iter()).all(|(one, other)| tells_the_same(one, other))
        }
        _ => one == other,
    }
}

static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^\x{feff}?([ -]*)"?(kind|apiVersion)"?: +([^#\r\n]*)"#).expect("a valid pattern")
});

/// The `apiVersion` and `kind` of each object in one document of a template. Its branches may hold several.
fn outermost_kinds(document: &str) -> Vec<(Value, Value)> {
    let fields: Vec<(usize, bool, &str)> = FIELD
        .captures_iter(document)
        .map(|found| found.extract().1)
        .map(|[indent, name, value]| (indent.len(), name == "kind", unquoted(value)))
        .collect();
    let list = fields.iter().find(|(_, is_kind, value)| *is_kind && *value == "List").map(|(indent, ..)| *indent);
    let level = fields.iter().map(|(indent, ..)| *indent).filter(|indent| Some(*indent) > list).min();
    let of_level = |wants_kinds: bool| -> Vec<(usize, Value)> {
        let found = fields
            .iter()
            .enumerate()
            .filter(|(_, (indent, is_kind, _))| Some(*indent) == level && *is_kind == wants_kinds);
        found.map(|(position, (.., value))| (position, Value::from(*value))).collect()
    };
    let (versions, kinds) = (of_level(false), of_level(true));
    let nearest =
        |at: usize| versions.iter().min_by_key(|(position, _)| position.abs_diff(at)).map(|(_, it)| it.clone());
    match &kinds[..] {
        [(_, kind)] if versions.len() > 1 => {
            versions.iter().map(|(_, version)| (version.clone(), kind.clone())).collect()
        }
        _ if kinds.len() == versions.len() => {
            versions.iter().zip(&kinds).map(|(it, kind)| (it.1.clone(), kind.1.clone())).collect()
        }
        _ => kinds.iter().map(|(at, kind)| (nearest(*at).unwrap_or_default(), kind.clone())).collect(),
    }
}

fn unquoted(value: &str) -> &str {
    value.trim().trim_end_matches(',').trim_matches(['"', '\''])
}
