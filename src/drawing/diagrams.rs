//! A drawing in the languages of Graphviz and Mermaid. The critical path is red, and what the run decides is dashed.

use super::edges::Edge;
use super::{Drawing, Row};

const RED: &str = "#d62728";

impl Drawing {
    pub fn dot(&self) -> String {
        let style = "graph [labelloc=t, labeljust=l, color=gray, fontname=Helvetica, newrank=true]\n  \
            node [shape=box, style=rounded, fontname=Helvetica, fontsize=11]\n  \
            edge [fontname=Helvetica, fontsize=9]";
        let critical = |is_so: bool| if is_so { format!(", color=\"{RED}\", penwidth=2") } else { String::new() };
        let nodes = self.nested(|position, row| match row {
            Row::Open(label) => format!("subgraph cluster_{position} {{ label=\"{}\"", dot_text(label)),
            Row::Close => "}".to_owned(),
            Row::Node(index) => {
                let (number, style) = (index + 1, critical(self.is_critical(*index)));
                let [label, detail] = self.caption(*index).map(|line| dot_text(&line));
                format!("n{number} [label=\"{label}\\n{detail}\"{style}]")
            }
        });
        let edge = |(to, Edge { from, link }): (usize, &Edge)| {
            let dashed = if link.is_certain { "" } else { ", style=dashed" };
            let (why, style) = (dot_text(&link.why.to_string()), critical(self.is_critical_edge(*from, to)));
            format!("  n{} -> n{} [label=\"{why}\"{dashed}{style}]\n", from + 1, to + 1)
        };
        let edges: String = self.edges().map(edge).collect();
        format!("digraph {{\n  label=\"{}\"\n  {style}\n{nodes}{edges}}}\n", dot_text(&self.title))
    }

    pub fn mermaid(&self) -> String {
        let nodes = self.nested(|position, row| match row {
            Row::Open(label) => format!("subgraph g{position}[\"{}\"]", mermaid_text(label)),
            Row::Close => "end".to_owned(),
            Row::Node(index) => {
                let [label, detail] = self.caption(*index).map(|line| mermaid_text(&line));
                let class = if self.is_critical(*index) { ":::critical" } else { "" };
                format!("n{}[\"{label}<br>{detail}\"]{class}", index + 1)
            }
        });
        let edge = |(to, Edge { from, link }): (usize, &Edge)| {
            let arrow = match link.is_certain {
                true if self.is_critical_edge(*from, to) => "==>",
                true => "-->",
                false => "-.->",
            };
            format!("  n{} {arrow}|\"{}\"| n{}\n", from + 1, mermaid_text(&link.why.to_string()), to + 1)
        };
        let edges: String = self.edges().map(edge).collect();
        format!("flowchart TD\n  %% {}\n{nodes}{edges}  classDef critical stroke:{RED},stroke-width:3px\n", self.title)
    }

    /// The `line` of each row, indented by the groups around it.
    fn nested(&self, line: impl Fn(usize, &Row) -> String) -> String {
        let mut level = 1;
        let indented = |(position, row): (usize, &Row)| {
            level -= usize::from(matches!(row, Row::Close));
            let indent = "  ".repeat(level);
            level += usize::from(matches!(row, Row::Open(_)));
            format!("{indent}{}\n", line(position, row))
        };
        self.rows.iter().enumerate().map(indented).collect()
    }

    fn caption(&self, node: usize) -> [String; 2] {
        [format!("{} {}", node + 1, self.nodes[node].label), format!("({})", self.nodes[node].detail)]
    }

    /// Each with the node that it leads to.
    fn edges(&self) -> impl Iterator<Item = (usize, &Edge)> {
        self.nodes.iter().enumerate().flat_map(|(to, node)| node.after.iter().map(move |edge| (to, edge)))
    }
}

/// Graphviz reads backslash sequences and HTML entities in a quoted label.
fn dot_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"")
}

/// Mermaid reads HTML, Markdown, entities, icons and directives in a quoted label, so only plain signs are left as
/// they are.
fn mermaid_text(text: &str) -> String {
    let is_within_word =
        |at: usize| text[..at].ends_with(char::is_alphanumeric) && text[at + 1..].starts_with(char::is_alphanumeric);
    let spelt = |(at, sign): (usize, char)| match sign {
        _ if sign.is_alphanumeric() || " ,/()'?".contains(sign) => sign.to_string(),
        '_' | '.' | '-' if is_within_word(at) => sign.to_string(),
        _ => format!("#{};", u32::from(sign)),
    };
    text.char_indices().map(spelt).collect()
}
