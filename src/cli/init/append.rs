//! Adding items to a YAML list in a user's file, by inserting lines, so that comments and layout stay. Pure.

use crate::diagnostic::Source;
use crate::settings::Settings;
use crate::value::Value;
use crate::yaml::{self, Node};

/// `text` with `items`, the text of a list, at the end of the list under its top-level `key`, or of the list that it is.
///
/// `None` if that cannot be done with lines, as in a list in brackets. The result is read back to make sure.
pub fn append(text: &str, key: Option<&str>, items: &str) -> Option<String> {
    let root = load(text)?;
    let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
    let Slot { list, first_line, end, indent } = Slot::find(&root, key, &lines)?;
    let indent = match list.as_sequence() {
        Some([]) => {
            let line = lines.get_mut(line_of(list))?;
            *line = line.replacen(" []", "[]", 1).replacen("[]", "", 1);
            indent
        }
        Some(_) => indentation(lines.get(line_of(list))?),
        None => indent,
    };
    // A comment further in than the dashes belongs to the last item, and others to what follows the list.
    let is_filler = |line: &String| {
        matches!(line.trim(), "" | "---" | "...") || (line.trim_start().starts_with('#') && indentation(line) <= indent)
    };
    let at = end - lines.get(first_line..end)?.iter().rev().take_while(|line| is_filler(line)).count();

    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if let Some(last) = lines[..at].last_mut().filter(|last| !last.ends_with('\n')) {
        last.push_str(newline);
    }
    lines.splice(at..at, items.lines().map(|line| format!("{:indent$}{line}{newline}", "")));
    let edited = lines.concat();
    (load(&edited)?.to_value() == extended(root.to_value(), key, &load(items)?.to_value())).then_some(edited)
}

/// The items that the list has now.
pub fn items(text: &str, key: Option<&str>) -> Vec<Value> {
    let root = load(text).map(|root| root.to_value()).unwrap_or_default();
    key.map_or(&root, |key| &root[key]).items().cloned().collect()
}

/// Where a list is. Lines count from 0.
struct Slot<'a> {
    list: &'a Node,
    /// New items go no higher than this line.
    first_line: usize,
    /// The line after all that may belong to the list.
    end: usize,
    /// For a list that has no item yet.
    indent: usize,
}

impl<'a> Slot<'a> {
    fn find(root: &'a Node, key: Option<&str>, lines: &[String]) -> Option<Slot<'a>> {
        let Some(key) = key else {
            let first_line = if root.is_null() { lines.len() } else { line_of(root) + 1 };
            return Some(Slot { list: root, first_line, end: lines.len(), indent: 0 });
        };
        let mut pairs = root.as_mapping()?.iter().skip_while(|(name, _)| name.as_str() != Some(key));
        let (name, list) = pairs.next()?;
        let end = pairs.next().map_or(lines.len(), |(next, _)| line_of(next));
        Some(Slot { list, first_line: line_of(name) + 1, end, indent: indentation(lines.get(line_of(name))?) + 2 })
    }
}

fn extended(mut root: Value, key: Option<&str>, items: &Value) -> Value {
    let list: Value = key.map_or(&root, |key| &root[key]).items().chain(items.items()).collect();
    let Some(key) = key else { return list };
    root.set(key, list);
    root
}

fn load(text: &str) -> Option<Node> {
    yaml::load_source(Source::new("", text), &Settings::default()).ok()
}

fn line_of(node: &Node) -> usize {
    node.place.line.saturating_sub(1) as usize
}

fn indentation(line: &str) -> usize {
    line.trim_start_matches('\u{feff}').chars().take_while(|c| *c == ' ').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lines_are_added() {
        for (key, before, after) in [
            (None, "", "- new\n"),
            (None, "# none yet", "# none yet\n- new\n"),
            (None, "---\n[]\n", "---\n\n- new\n"),
            (None, "\u{feff}- a\r\n# marker\r\n", "\u{feff}- a\r\n- new\r\n# marker\r\n"),
            (None, "  - a: 1\n    # b: 2\n\n# marker\n...\n", "  - a: 1\n    # b: 2\n  - new\n\n# marker\n...\n"),
            (Some("k"), "k:\n- a # why\n\n# about z\nz: 1", "k:\n- a # why\n- new\n\n# about z\nz: 1"),
            (Some("k"), "k: [] # none\n", "k: # none\n  - new\n"),
            (Some("k"), "k:\n# marker\n", "k:\n  - new\n# marker\n"),
        ] {
            assert_eq!(append(before, key, "- new\n").as_deref(), Some(after));
        }
    }

    #[test]
    fn what_lines_cannot_do_is_declined() {
        for text in ["k: [a]", "k: text", "other: []", "k: []\n---\nk: []", "k: [", "k:\n- |+\n  a\n\n"] {
            assert_eq!(append(text, Some("k"), "- new\n"), None, "{text}");
        }
    }
}
