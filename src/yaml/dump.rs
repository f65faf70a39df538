//! Values to YAML, byte for byte as PyYAML writes them through libyaml. Dumps are hashed into annotations, so one
//! different byte restarts pods.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;

use super::MAX_NESTING;
use super::scalar::Type;
use super::writer::{Style, Writer, is_break};
use crate::diagnostic::Diagnostic;
use crate::value::{Map, Value, try_sort};

const MAX_DUMP: u32 = 256 << 20;

/// A longer key is written after `?`.
const MAX_SIMPLE_KEY: usize = 128;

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
pub fn dump(value: &Value, options: &DumpOptions) -> Result<String, Diagnostic> {
    let out = Writer::new(options.indent, options.width, options.allow_unicode);
    let mut dumper = Dumper { options, out, collections: HashMap::default(), anchors: 0, in_flow: false };
    if value.summary().size > MAX_DUMP {
        return Err(Diagnostic::new(format!("the value is larger than the limit of {} MiB", MAX_DUMP >> 20)));
    }
    dumper.survey(value, 0)?;
    if options.explicit_start || options.canonical {
        dumper.out.word("---");
        dumper.break_if(options.canonical);
    }
    dumper.node(value, Role::Item);
    let mut out = dumper.out;
    out.start_line();
    if options.explicit_end || out.open_ended {
        out.word("...\n");
    }
    Ok(out.text)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Item,
    SimpleKey,
    /// A mapping's value, or a key after `?`.
    InMapping,
}

/// A collection that occurs more than once is written with an anchor, and from then on as an alias.
#[derive(Default)]
struct Sharing {
    anchor: Option<usize>,
    written: bool,
}

/// A scalar's type and text; `None` for a collection.
fn represent(value: &Value) -> Option<(Type, Cow<'_, str>)> {
    Some(match value {
        Value::List(_) | Value::Tuple(_) | Value::Map(_) => return None,
        Value::Null => (Type::Null, "null".into()),
        Value::Bool(flag) => (Type::Bool, flag.to_string().into()),
        Value::Int(number) => (Type::Int, number.to_string().into()),
        Value::Float(_) => (Type::Float, float_text(value.to_string()).into()),
        Value::Str(text) => (Type::Str, text.as_str().into()),
        Value::Bytes(bytes) => {
            (Type::Binary, bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect())
        }
        Value::Date(_) | Value::DateTime(..) => (Type::Timestamp, value.to_string().into()),
        Value::Duration(_) | Value::Vault(_) | Value::Object(_) => (Type::Str, value.to_string().into()),
    })
}

/// YAML 1.1 knows a float by its point.
fn float_text(python: String) -> String {
    match python.as_str() {
        "inf" | "nan" => format!(".{python}"),
        "-inf" => "-.inf".to_owned(),
        text if !text.contains('.') => text.replacen('e', ".0e", 1),
        _ => python,
    }
}

struct Dumper<'a> {
    options: &'a DumpOptions,
    out: Writer,
    /// By address, which is what Python's `id()` is to PyYAML.
    collections: HashMap<usize, Sharing>,
    anchors: usize,
    in_flow: bool,
}

impl Dumper<'_> {
    /// Numbers the shared collections, in the order in which each is met again.
    fn survey(&mut self, value: &Value, depth: usize) -> Result<(), Diagnostic> {
        if matches!(value, Value::Duration(_) | Value::Vault(_) | Value::Object(_)) {
            return Err(Diagnostic::new(format!("a {} cannot be written as YAML", value.type_name())));
        }
        let Some(address) = value.address().filter(|_| value.is_truthy()) else { return Ok(()) };
        if depth >= MAX_NESTING {
            return Err(Diagnostic::new(format!("values are nested deeper than the limit of {MAX_NESTING} levels")));
        }
        if let Some(sharing) = self.collections.get_mut(&address) {
            self.anchors += usize::from(sharing.anchor.is_none());
            sharing.anchor.get_or_insert(self.anchors);
            return Ok(());
        }
        self.collections.insert(address, Sharing::default());
        let pairs = self.pairs(value).into_iter().flat_map(|(key, value)| [key, value]);
        value.items().chain(pairs).try_for_each(|child| self.survey(child, depth + 1))
    }

    /// Keys that Python cannot compare with each other stay in their order.
    fn pairs<'v>(&self, value: &'v Value) -> Vec<(&'v Value, &'v Value)> {
        let pairs: Vec<_> = value.as_map().into_iter().flat_map(Map::iter).collect();
        let sorted = self.options.sort_keys.then(|| try_sort(pairs.clone(), |pair| pair.0).ok());
        sorted.flatten().unwrap_or(pairs)
    }

    fn node(&mut self, value: &Value, role: Role) {
        if let Some((kind, text)) = represent(value) {
            return self.scalar(kind, &text, role == Role::SimpleKey);
        }
        let sharing = value.address().and_then(|address| self.collections.get_mut(&address));
        if let Some(Sharing { anchor: Some(anchor), written }) = sharing {
            if std::mem::replace(written, true) {
                return self.out.word(&format!("*id{anchor:03}"));
            }
            self.out.word(&format!("&id{anchor:03}"));
        }
        if self.options.canonical {
            self.out.word(if value.as_map().is_some() { "!!map" } else { "!!seq" });
        }
        if self.prefers_flow(value) { self.flow_collection(value) } else { self.block_collection(value, role) }
    }

    fn prefers_flow(&self, value: &Value) -> bool {
        let is_bare = |child: &Value| {
            !matches!(child, Value::List(_) | Value::Tuple(_) | Value::Map(_) | Value::Bytes(_))
                && self.options.default_style.is_none()
        };
        let holds_only_bare = || match value {
            Value::Map(map) => map.keys().chain(map.values()).all(is_bare),
            list => list.items().all(is_bare),
        };
        self.in_flow
            || self.options.canonical
            || !value.is_truthy()
            || self.options.default_flow_style.unwrap_or_else(holds_only_bare)
    }

    fn flow_collection(&mut self, value: &Value) {
        let (open, close) = if value.as_map().is_some() { ("{", "}") } else { ("[", "]") };
        self.out.open(open);
        let outer = (self.out.deepen(true), std::mem::replace(&mut self.in_flow, true));
        for (index, item) in value.items().enumerate() {
            self.flow_separator(index > 0);
            self.node(item, Role::Item);
        }
        for (index, (key, value)) in self.pairs(value).into_iter().enumerate() {
            self.flow_separator(index > 0);
            self.pair(key, value);
        }
        (self.out.indent, self.in_flow) = outer;
        if self.options.canonical && value.is_truthy() {
            self.flow_separator(true);
        }
        self.out.attach(close);
    }

    fn flow_separator(&mut self, comma: bool) {
        if comma {
            self.out.attach(",");
        }
        self.break_if(self.options.canonical || self.out.is_past_width());
    }

    fn break_if(&mut self, condition: bool) {
        if condition {
            self.out.start_line();
        }
    }

    fn block_collection(&mut self, value: &Value, role: Role) {
        let level_with_its_key = value.as_list().is_some() && role == Role::InMapping && !self.out.is_at_indentation();
        let outer = if level_with_its_key { self.out.indent } else { self.out.deepen(false) };
        for item in value.items() {
            self.out.bullet("-");
            self.node(item, Role::Item);
        }
        for (key, value) in self.pairs(value) {
            self.out.start_line();
            self.pair(key, value);
        }
        self.out.indent = outer;
    }

    fn pair(&mut self, key: &Value, value: &Value) {
        let fits_a_line = |(_, text): (Type, Cow<'_, str>)| text.len() <= MAX_SIMPLE_KEY && !text.contains(is_break);
        if !self.options.canonical && represent(key).is_some_and(fits_a_line) {
            self.node(key, Role::SimpleKey);
            self.out.attach(":");
        } else if self.in_flow {
            self.out.word("?");
            self.node(key, Role::InMapping);
            self.flow_separator(false);
            self.out.word(":");
        } else {
            self.out.bullet("?");
            self.node(key, Role::InMapping);
            self.out.bullet(":");
        }
        self.node(value, Role::InMapping);
    }

    fn scalar(&mut self, kind: Type, text: &str, as_key: bool) {
        let wanted = match self.options.default_style {
            _ if self.options.canonical => Style::Double,
            _ if kind == Type::Binary => Style::Literal,
            Some('\'') => Style::Single,
            Some('"') => Style::Double,
            Some('|') => Style::Literal,
            Some('>') => Style::Folded,
            _ if Type::of_plain(text) == kind && !matches!(text, "<<" | "=") => Style::Plain,
            _ => Style::Single,
        };
        let style = self.out.possible_style(wanted, text, self.in_flow, as_key);
        if self.options.canonical || kind == Type::Binary {
            self.out.word(&format!("!!{}", kind.name()));
        } else if kind != Type::Str && style != Style::Plain {
            self.out.word("!");
        }
        self.out.scalar(text, style, !as_key);
    }
}
