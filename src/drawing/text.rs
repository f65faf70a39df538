//! A drawing for the terminal: a line for each node, with what it comes after.

use anstyle::{AnsiColor, Style};
use indexmap::{IndexMap, IndexSet};

use super::edges::{Edge, Link};
use super::{Drawing, Row};
use crate::wording::{BOLD, DIM, counted};

const CRITICAL: Style = AnsiColor::Red.on_default().bold();
const EDGES: Style = AnsiColor::Cyan.on_default();

/// The edges of a longer line start further right, and move no others.
const WIDEST_COLUMN: usize = 84;

impl Drawing {
    pub fn text(&self) -> String {
        let digits = self.nodes.len().to_string().len();
        let (mut indent, mut lines) = (String::new(), Vec::new());
        for row in &self.rows {
            match row {
                Row::Open(label) => {
                    lines.push((
                        format!("  {:digits$} {DIM}{indent}{DIM:#}{BOLD}{label}{BOLD:#}", ""),
                        0,
                        String::new(),
                    ));
                    indent.push_str("│ ");
                }
                Row::Close => indent.truncate(indent.len() - "│ ".len()),
                Row::Node(index) => {
                    let (node, number) = (&self.nodes[*index], index + 1);
                    let mark = if self.is_critical(*index) { format!("{CRITICAL}*{CRITICAL:#}") } else { " ".into() };
                    let (label, detail) = (&node.label, &node.detail);
                    let width = [&indent, label, detail].iter().map(|part| part.chars().count()).sum();
                    let start = format!("{mark} {number:digits$} {DIM}{indent}{DIM:#}{label} {DIM}({detail}){DIM:#}");
                    lines.push((start, width, reasons(&node.after)));
                }
            }
        }
        format!("{BOLD}{}{BOLD:#}\n\n{}{}", self.title, aligned(&lines), self.legend())
    }

    fn legend(&self) -> String {
        if self.nodes.is_empty() {
            return String::new();
        }
        let (tasks, path) = (counted(self.critical_tasks, "task", "tasks"), numbers(&self.critical_path));
        let links = || self.nodes.iter().flat_map(|node| &node.after).map(|edge| &edge.link);
        let mut terms: IndexSet<(String, &str)> =
            links().filter_map(|link| Some((link.why.to_string(), link.why.meaning()?))).collect();
        if links().any(|link| !link.is_certain) {
            terms.insert(("maybe".into(), "the run decides, once it has rendered the templates"));
        }
        let terms: String = terms.iter().map(|(term, meaning)| format!("  {term}: {meaning}\n")).collect();
        format!("\n{CRITICAL}*{CRITICAL:#} The critical path, {tasks}: {path}\n{DIM}{terms}{DIM:#}")
    }
}

/// Each line is its start, the width of that, and its end.
fn aligned(lines: &[(String, usize, String)]) -> String {
    let column = lines.iter().map(|(_, width, _)| *width).filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0);
    let line = |(start, width, end): &(String, usize, String)| match end.is_empty() {
        true => format!("{start}\n"),
        false => format!("{start}{}  {EDGES}{end}{EDGES:#}\n", " ".repeat(column.saturating_sub(*width))),
    };
    lines.iter().map(line).collect()
}

/// `after 1, 3-5: linear; maybe 7: unknown object`.
fn reasons(edges: &[Edge]) -> String {
    let mut by_link: IndexMap<&Link, Vec<usize>> = IndexMap::new();
    edges.iter().for_each(|edge| by_link.entry(&edge.link).or_default().push(edge.from));
    by_link.sort_by_cached_key(|link, _| !link.is_certain);
    let reason = |(Link { why, is_certain }, from): (&Link, Vec<usize>)| {
        format!("{} {}: {why}", if *is_certain { "after" } else { "maybe" }, numbers(&from))
    };
    by_link.into_iter().map(reason).collect::<Vec<_>>().join("; ")
}

/// `1, 3-5`, for ascending indexes.
fn numbers(nodes: &[usize]) -> String {
    let run = |run: &[usize]| match run {
        [first, .., last] => format!("{}-{}", first + 1, last + 1),
        _ => (run[0] + 1).to_string(),
    };
    nodes.chunk_by(|one, next| one + 1 == *next).map(run).collect::<Vec<_>>().join(", ")
}
