//! The graph of one list of tasks.

use std::collections::HashMap;
use std::fmt;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::{Effects, Need};
use crate::value::Text;

/// How far back a task looks for another on the same object or files. The executor sees to any beyond.
const LOOK_BACK: usize = 256;

/// What the graph needs to know of a task, or of a group of them.
pub struct Vertex<'a> {
    pub label: &'a str,
    /// Every name that a `needs:` may call it by.
    pub names: &'a [Text],
    pub needs: &'a [Need],
    pub effects: &'a Effects,
    /// A block, role or include. Its own tasks wait for what they need, so only `needs:` holds back the whole.
    pub is_group: bool,
}

/// Why one task comes after another.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Needs,
    Variable(Text),
    Object,
    Files,
    Barrier,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reason::Needs => f.write_str("`needs`"),
            Reason::Variable(name) => write!(f, "the variable `{name}`"),
            Reason::Object => f.write_str("an object that both use"),
            Reason::Files => f.write_str("files that both may use"),
            Reason::Barrier => f.write_str("effects that cannot be known"),
        }
    }
}

/// Vertices are numbered in the order that they retire, and every edge leads to a later one.
#[derive(Default)]
pub struct Dag(DiGraph<(), Reason>);

impl Dag {
    /// `vertices` must be in the order that [`super::order_by_needs`] gave.
    pub fn new(vertices: &[Vertex<'_>]) -> Dag {
        let mut dag = Dag::default();
        let mut named: HashMap<&str, Vec<usize>> = HashMap::new();
        let mut last_writer: HashMap<&str, usize> = HashMap::new();
        let mut barrier = None;
        for (index, vertex) in vertices.iter().enumerate() {
            dag.0.add_node(());
            for needed in vertex.needs.iter().filter_map(|need| named.get(need.name.as_str())).flatten() {
                dag.add(*needed, index, Reason::Needs);
            }
            for name in vertex.names {
                named.entry(name).or_default().push(index);
            }
            if vertex.is_group {
                continue;
            }
            for name in &vertex.effects.reads.listed {
                if let Some(writer) = last_writer.get(name.as_str()) {
                    dag.add(*writer, index, Reason::Variable(name.clone()));
                }
            }
            last_writer.extend(vertex.effects.writes.listed.iter().map(|name| (name.as_str(), index)));
            dag.add_world_edges(vertices, index, barrier);
            if vertex.effects.footprint.unknown {
                barrier = Some(index);
            }
        }
        dag
    }

    fn add_world_edges(&mut self, vertices: &[Vertex<'_>], index: usize, barrier: Option<usize>) {
        let later = &vertices[index].effects.footprint;
        if later.is_empty() {
            return;
        }
        let since_barrier = barrier.map_or(0, |barrier| barrier + 1)..index;
        for earlier in since_barrier.rev().take(LOOK_BACK).filter(|earlier| !vertices[*earlier].is_group) {
            let footprint = &vertices[earlier].effects.footprint;
            if later.unknown {
                self.add(earlier, index, Reason::Barrier);
            } else if footprint.surely_shares_objects(later) {
                self.add(earlier, index, Reason::Object);
            } else if footprint.shares_files(later) {
                self.add(earlier, index, Reason::Files);
            }
        }
        if let Some(barrier) = barrier {
            self.add(barrier, index, Reason::Barrier);
        }
    }

    fn add(&mut self, from: usize, to: usize, reason: Reason) {
        self.0.add_edge(NodeIndex::new(from), NodeIndex::new(to), reason);
    }

    /// The vertices that must end before `index` starts, and why.
    pub fn before(&self, index: usize) -> impl Iterator<Item = (usize, &Reason)> {
        let edges = self.0.edges_directed(NodeIndex::new(index), Direction::Incoming);
        edges.map(|edge| (edge.source().index(), edge.weight()))
    }
}
