//! Two versions of an object as a unified diff of YAML, with secrets masked.

use anstyle::{AnsiColor, Style};
use similar::{ChangeTag, TextDiff};

use super::merge::{entries, without, without_bookkeeping};
use crate::cluster::LAST_APPLIED;
use crate::secrets::{MASK, Secrets};
use crate::value::{Map, Value};
use crate::yaml::{self, DumpOptions};

pub const ADDED: Style = AnsiColor::Green.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
const CONTEXT_LINES: usize = 3;

/// Empty if nothing that is shown differs.
pub fn between(before: Option<&Value>, after: &Value, with_status: bool, secrets: &Secrets) -> String {
    let [old, new] = [before, Some(after)].map(|side| side.map(|it| shown(it, with_status)).unwrap_or_default());
    let mask = Mask { secrets, is_secret: after["kind"] == "Secret" && after["apiVersion"] == "v1" };
    let [old, new] = [mask.object(&old, &Value::Null), mask.object(&new, &old)].map(|side| lines(&side).concat());
    let diff = TextDiff::from_lines(&old, &new);
    let hunk = |operations: &Vec<similar::DiffOp>| -> String {
        let changes = operations.iter().flat_map(|operation| diff.iter_changes(operation));
        let line = |change: similar::Change<&str>| {
            let text = change.value().trim_end_matches('\n');
            match change.tag() {
                ChangeTag::Equal => format!("    {text}\n"),
                ChangeTag::Delete => format!("{REMOVED}  - {text}{REMOVED:#}\n"),
                ChangeTag::Insert => format!("{ADDED}  + {text}{ADDED:#}\n"),
            }
        };
        changes.map(line).collect()
    };
    diff.grouped_ops(CONTEXT_LINES).iter().map(hunk).collect::<Vec<_>>().join("    ...\n")
}

fn shown(object: &Value, with_status: bool) -> Value {
    let mut object = without(&without_bookkeeping(object), if with_status { &[] } else { &["status"] });
    let annotations = without(&object["metadata"]["annotations"], &[LAST_APPLIED]);
    object.set("metadata", without(&object["metadata"], &["annotations"]));
    if annotations.is_truthy() {
        object.map_at("metadata").set("annotations", annotations);
    }
    object
}

struct Mask<'a> {
    secrets: &'a Secrets,
    is_secret: bool,
}

impl Mask<'_> {
    fn object(&self, object: &Value, before: &Value) -> Value {
        let field = |(key, value): (&Value, &Value)| {
            let is_hidden = self.is_secret && (*key == "data" || *key == "stringData");
            (key.clone(), self.value(value, &before[&key.to_string()], is_hidden))
        };
        entries(object).map(field).collect::<Map>().into()
    }

    /// Masks before anything is quoted or folded, and says where that hides a difference from `before`.
    fn value(&self, value: &Value, before: &Value, is_hidden: bool) -> Value {
        let masked = |text: &str| if is_hidden { MASK.to_owned() } else { self.secrets.mask(text).into_owned() };
        match value {
            Value::Str(text) => match (masked(text), before.as_str()) {
                (shown, Some(old)) if old != text.as_str() && masked(old) == shown => {
                    format!("{shown} (changed)").into()
                }
                (shown, _) => shown.into(),
            },
            Value::Map(map) => {
                let field = |(key, value): (&Value, &Value)| {
                    (key.clone(), self.value(value, &before[&key.to_string()], is_hidden))
                };
                map.iter().map(field).collect::<Map>().into()
            }
            Value::List(items) => {
                let olds = before.items().chain(std::iter::repeat(&Value::Null));
                items.iter().zip(olds).map(|(item, old)| self.value(item, old, is_hidden)).collect()
            }
            other => other.clone(),
        }
    }
}

/// The lines of a mapping or a list, with keys sorted. Unlike `yaml::dump`, it keeps the lines of a text, so that a
/// small edit of a file in a ConfigMap is a small diff.
fn lines(collection: &Value) -> Vec<String> {
    let mut fields: Vec<_> = entries(collection).map(|(key, value)| (format!("{}:", scalar(key)), value)).collect();
    fields.sort_by(|one, other| one.0.cmp(&other.0));
    let heads = fields.into_iter().chain(collection.items().map(|item| ("-".to_owned(), item)));
    heads.flat_map(|(head, value)| under(&head, value)).collect()
}

fn under(head: &str, value: &Value) -> Vec<String> {
    let is_block = |text: &str| text.contains('\n') && !text.contains(|c: char| c.is_control() && !"\n\t".contains(c));
    let (first, rest) = match value {
        Value::Str(text) if is_block(text) => {
            let sign = if text.ends_with('\n') { "|" } else { "|-" };
            (format!("{head} {sign}\n"), text.lines().map(|line| format!("{line}\n")).collect())
        }
        Value::Map(_) | Value::List(_) if value.is_truthy() => {
            let mut inner = lines(value);
            (if head == "-" { format!("- {}", inner.remove(0)) } else { format!("{head}\n") }, inner)
        }
        other => (format!("{head} {}\n", scalar(other)), Vec::new()),
    };
    std::iter::once(first).chain(rest.iter().map(|line| format!("  {line}"))).collect()
}

fn scalar(value: &Value) -> String {
    let text = yaml::dump(value, &DumpOptions { width: Some(i32::MAX), ..DumpOptions::default() });
    text.map_or_else(|_| value.to_compact_json(), |text| text.trim_end_matches("\n...\n").trim_end().to_owned())
}
