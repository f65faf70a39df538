//! How two values differ, as one line for each field: `- spec.replicas: 1`, `+ spec.replicas: 3`.

use std::time::Duration;

use anstyle::Style;
use indexmap::IndexSet;
use similar::{ChangeTag, TextDiff};

use super::screen::{DIM, GREEN, RED, detail};
use crate::value::{Map, Value};

const LINES_SHOWN: usize = 60;
const LINES_OF_CONTEXT: usize = 2;
/// After this, a diff of long texts is finished roughly.
const PATIENCE: Duration = Duration::from_millis(200);

/// Null stands for a field that is not there. `path` is that of the values themselves, and may be empty.
pub fn render(path: &str, old: &Value, new: &Value) -> String {
    let mut lines = Lines::default();
    lines.compare(path, old, new);
    let shown: String = lines.0.iter().take(LINES_SHOWN).map(|(style, line)| detail(*style, line)).collect();
    match lines.0.len().saturating_sub(LINES_SHOWN) {
        0 => shown,
        more => format!("{shown}{}", detail(DIM, &format!("and {more} more lines"))),
    }
}

#[derive(Default)]
struct Lines(Vec<(Style, String)>);

impl Lines {
    fn compare(&mut self, path: &str, old: &Value, new: &Value) {
        let has_fields = |value: &Value| value.is_null() || value.as_map().is_some_and(|map| !map.is_empty());
        match (old, new) {
            _ if old.to_compact_json() == new.to_compact_json() => {}
            _ if has_fields(old) && has_fields(new) => self.fields(path, old, new),
            (Value::List(olds), Value::List(news)) if olds.len() == news.len() && olds.iter().all(has_fields) => {
                for (index, (old, new)) in olds.iter().zip(news.iter()).enumerate() {
                    let label = old["name"].as_str().map_or_else(|| index.to_string(), str::to_owned);
                    self.compare(&format!("{path}[{label}]"), old, new);
                }
            }
            (Value::Str(old), Value::Str(new)) if old.contains('\n') && new.contains('\n') => self.text(path, old, new),
            _ => {
                for (style, sign, value) in [(RED, '-', old), (GREEN, '+', new)] {
                    self.0.extend(
                        (!value.is_null()).then(|| (style, format!("{sign} {path}: {}", value.to_compact_json()))),
                    );
                }
            }
        }
    }

    fn fields(&mut self, path: &str, old: &Value, new: &Value) {
        let keys: IndexSet<&Value> = [old, new].into_iter().filter_map(Value::as_map).flat_map(Map::keys).collect();
        for key in keys.iter().map(ToString::to_string) {
            let dot = if path.is_empty() { "" } else { "." };
            self.compare(&format!("{path}{dot}{key}"), &old[&key], &new[&key]);
        }
    }

    fn text(&mut self, path: &str, old: &str, new: &str) {
        let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
        for group in diff.grouped_ops(LINES_OF_CONTEXT) {
            let first_line = group.first().map_or(0, |operation| operation.new_range().start) + 1;
            self.0.push((DIM, format!("  {path}, from line {first_line}:")));
            self.0.extend(group.iter().flat_map(|operation| diff.iter_changes(operation)).map(|change| {
                let style = match change.tag() {
                    ChangeTag::Equal => DIM,
                    ChangeTag::Delete => RED,
                    ChangeTag::Insert => GREEN,
                };
                let ending = if change.missing_newline() && style != DIM { " (no line break)" } else { "" };
                (style, format!("{}   {}{ending}", change.tag(), change.value().trim_end_matches('\n')))
            }));
        }
    }
}
