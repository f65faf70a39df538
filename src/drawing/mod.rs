//! The graph of a whole playbook, for people to read.
//!
//! The executor has no such graph: it has a DAG of certain edges for each list of tasks, and its ledger decides the
//! rest as a run goes. Here `outline` lays out every task that a run could reach, `edges` applies the ledger's rules
//! to them, and `view` folds what is repeated or too deep. `text` and `diagrams` print the result.

mod diagrams;
mod edges;
mod outline;
mod text;
mod view;

use self::edges::Edge;
use self::outline::Outline;
use crate::diagnostic::Diagnostic;
use crate::graph::Strategy;
use crate::playbook::Playbook;

pub struct Drawing {
    title: String,
    rows: Vec<Row>,
    /// In the order that they retire. People see them numbered from 1.
    nodes: Vec<Node>,
    critical_path: Vec<usize>,
    /// How many tasks are on that path, with those in folded nodes.
    critical_tasks: usize,
}

/// The nodes, with the groups that enclose them.
enum Row {
    Open(String),
    Node(usize),
    Close,
}

/// A task, or a folded group of them.
struct Node {
    label: String,
    /// Its module and file, or what is folded in it.
    detail: String,
    after: Vec<Edge>,
}

impl Drawing {
    /// `strategy` is for plays that name none.
    pub fn new(
        kind: &str,
        playbook: &Playbook,
        strategy: Strategy,
        depth: Option<usize>,
    ) -> Result<Drawing, Diagnostic> {
        Ok(view::fold(kind, &Outline::of(playbook, strategy)?, depth))
    }

    fn is_critical(&self, node: usize) -> bool {
        self.critical_path.binary_search(&node).is_ok()
    }

    fn is_critical_edge(&self, from: usize, to: usize) -> bool {
        self.critical_path.binary_search(&from).is_ok_and(|step| self.critical_path.get(step + 1) == Some(&to))
    }
}
