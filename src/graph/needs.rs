//! `needs:` that name a later task: it is moved up, with whatever it depends on.

use petgraph::algo::astar;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Reversed};

use super::dag::Reason;
use super::{Effects, Vertex};
use crate::diagnostic::{Diagnostic, Place};
use crate::value::Text;

#[derive(Clone)]
pub struct Need {
    pub name: Text,
    pub place: Place,
}

/// The written order, changed only as far as `needs:` requires; or the cycle that makes that impossible.
pub fn order_by_needs(vertices: &[Vertex<'_>]) -> Result<Vec<usize>, Diagnostic> {
    let edges = needs_edges(vertices);
    if edges.iter().all(|(needed, needer, _)| needed < needer) {
        return Ok((0..vertices.len()).collect());
    }
    let mut graph = DiGraph::<(), Reason>::new();
    let nodes: Vec<NodeIndex> = vertices.iter().map(|_| graph.add_node(())).collect();
    for (later, vertex) in vertices.iter().enumerate() {
        for (earlier, other) in vertices[..later].iter().enumerate() {
            graph.extend_with_edges(
                conflict(other.effects, vertex.effects).map(|why| (nodes[earlier], nodes[later], why)),
            );
        }
    }
    for (needed, needer, need) in edges {
        if let Some((_, path)) = astar(&graph, nodes[needer], |node| node == nodes[needed], |_| 1, |_| 0) {
            return Err(cycle(&graph, vertices, &path, need));
        }
        graph.update_edge(nodes[needed], nodes[needer], Reason::Needs);
    }
    let (backwards, mut order) = (Reversed(&graph), Vec::new());
    let mut walk = DfsPostOrder::empty(backwards);
    for node in nodes {
        walk.move_to(node);
        order.extend(std::iter::from_fn(|| walk.next(backwards)).map(NodeIndex::index));
    }
    Ok(order)
}

/// A name means every earlier task so called; if there is none, every other.
fn needs_edges<'a>(vertices: &'a [Vertex<'_>]) -> Vec<(usize, usize, &'a Need)> {
    let mut edges = Vec::new();
    for (needer, vertex) in vertices.iter().enumerate() {
        for need in vertex.needs {
            let called = (0..vertices.len()).filter(|index| vertices[*index].names.contains(&need.name));
            let (earlier, others): (Vec<_>, Vec<_>) = called.partition(|index| *index < needer);
            let needed = if earlier.is_empty() { others } else { earlier };
            edges.extend(needed.into_iter().map(|needed| (needed, needer, need)));
        }
    }
    edges
}

/// Why two tasks cannot change places. What is only suspected gives way to the author's `needs:`.
fn conflict(earlier: &Effects, later: &Effects) -> Option<Reason> {
    let pairs = [(&earlier.writes, &later.reads), (&earlier.reads, &later.writes), (&earlier.writes, &later.writes)];
    let variable = pairs.into_iter().find_map(|(one, other)| one.listed.intersection(&other.listed).next());
    let object = || earlier.footprint.surely_shares_objects(&later.footprint).then_some(Reason::Object);
    variable.cloned().map(Reason::Variable).or_else(object)
}

/// `path` leads from the task that has `need` to the one that it names.
fn cycle(graph: &DiGraph<(), Reason>, vertices: &[Vertex<'_>], path: &[NodeIndex], need: &Need) -> Diagnostic {
    let label = |node: &NodeIndex| vertices[node.index()].label;
    let chain: Vec<_> =
        path.first().into_iter().chain(path.iter().rev()).map(|node| format!("`{}`", label(node))).collect();
    let error = Diagnostic::at(&need.place, format!("`needs` makes a cycle: {}", chain.join(" -> ")));
    path.windows(2).rev().fold(error, |error, pair| match graph.find_edge(pair[0], pair[1]) {
        Some(edge) => error.with_note(format!(
            "`{}` comes after `{}` because of {}",
            label(&pair[1]),
            label(&pair[0]),
            graph[edge]
        )),
        None => error,
    })
}
