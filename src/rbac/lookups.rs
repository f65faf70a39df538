//! The calls of the `k8s` lookup in a template's text.

use std::sync::LazyLock;

use regex::Regex;

use crate::diagnostic::Place;
use crate::playbook::Written;
use crate::value::Map;

/// Each call's place and keyword arguments, as templates. A call whose lookup is named by a variable counts if it
/// gives a `kind`.
pub fn calls_in(written: &Written) -> Vec<(Place, Map)> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b(lookup|query|q)\s*\(").expect("a valid pattern"));
    let (start, last_line) = written.span();
    let lines = start.source.text.split_inclusive('\n').take(last_line as usize).skip(start.line as usize - 1);
    let text = lines.collect::<String>().replace("\\\"", "\"");
    let call = |found: regex::Match<'_>| {
        let arguments = arguments(&text[found.end()..]);
        let keywords = arguments.iter().filter_map(|argument| argument.split_once('='));
        let keywords: Map = keywords.map(|(name, value)| (name.trim(), format!("{{{{ {value} }}}}"))).collect();
        let name = arguments.first()?.trim();
        let is_ours = match name.strip_suffix(['"', '\'']) {
            Some(literal) => literal.ends_with("k8s") && !keywords.contains_key("cluster_info"),
            None => keywords.contains_key("kind"),
        };
        let line = start.line + text[..found.start()].matches('\n').count() as u32;
        is_ours.then(|| (Place { line, column: 1, ..start.clone() }, keywords))
    };
    CALL.find_iter(&text).filter_map(call).collect()
}

/// `text` starts after a call's opening bracket.
fn arguments(text: &str) -> Vec<&str> {
    let (mut arguments, mut start, mut depth, mut quote) = (Vec::new(), 0, 0, None);
    for (at, sign) in text.char_indices() {
        match (quote, sign) {
            (Some(open), _) => quote = Some(open).filter(|open| *open != sign),
            (_, '"' | '\'') => quote = Some(sign),
            (_, '(' | '[' | '{') => depth += 1,
            (_, ')' | ']' | '}') if depth > 0 => depth -= 1,
            (_, ',' | ')') if depth == 0 => {
                arguments.push(&text[start..at]);
                start = at + 1;
                if sign == ')' {
                    break;
                }
            }
            _ => {}
        }
    }
    arguments
}
