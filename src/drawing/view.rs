//! From an outline to what is drawn: what is included again, or lies too deep, is folded into one node.

use std::collections::HashMap;

use super::edges::{self, Edge, Link};
use super::outline::{Group, GroupKind, Outline};
use super::{Drawing, Node, Row};
use crate::graph::Strategy;
use crate::wording::{counted, one_line};

pub fn fold(kind: &str, outline: &Outline, depth: Option<usize>) -> Drawing {
    let mut view = View { outline, rows: Vec::new(), nodes: Vec::new(), node_of: Vec::new(), open: Vec::new() };
    while let Some(task) = outline.tasks.get(view.node_of.len()) {
        let shown = view.unfolded(&task.groups, depth.unwrap_or(usize::MAX));
        view.enclose(&task.groups[..shown]);
        match task.groups.get(shown) {
            Some(group) => view.add_folded(&outline.groups[*group]),
            None => view.add(&task.label, &task.detail, 1),
        }
    }
    view.enclose(&[]);

    let between_tasks = edges::between_tasks(outline);
    view.connect(&between_tasks);
    let path = edges::critical_path(&outline.tasks, &between_tasks);
    let mut critical_path: Vec<usize> = path.iter().map(|task| view.node_of[*task]).collect();
    critical_path.dedup();
    Drawing {
        title: title(kind, outline),
        rows: view.rows,
        nodes: view.nodes,
        critical_path,
        critical_tasks: path.len(),
    }
}

fn title(kind: &str, outline: &Outline) -> String {
    let used = [(Strategy::Linear, ", strategy linear"), (Strategy::Graph, ", strategy graph")]
        .into_iter()
        .filter(|(strategy, _)| outline.tasks.iter().any(|task| task.strategy == *strategy));
    let strategies: String = used.map(|(_, name)| name).collect();
    format!("{kind}: {}{strategies}", counted(outline.tasks.len(), "task", "tasks"))
}

struct View<'a> {
    outline: &'a Outline,
    rows: Vec<Row>,
    nodes: Vec<Node>,
    /// For each task so far.
    node_of: Vec<usize>,
    open: Vec<usize>,
}

impl View<'_> {
    /// How many of a task's `groups` lie outside the first that is folded.
    fn unfolded(&self, groups: &[usize], depth: usize) -> usize {
        let mut level = 0;
        let is_open = |group: &&usize| {
            let Group { kind, same_as, tasks, .. } = &self.outline.groups[**group];
            level += usize::from(matches!(kind, GroupKind::Role | GroupKind::Included { .. }));
            level <= depth && (tasks.len() == 1 || same_as.and_then(|first| self.nodes_of(first)).is_none())
        };
        groups.iter().take_while(is_open).count()
    }

    /// The first and last node of a group whose tasks have been drawn one by one.
    fn nodes_of(&self, group: usize) -> Option<(usize, usize)> {
        let nodes = self.node_of.get(self.outline.groups[group].tasks.clone())?;
        Some((*nodes.first()?, *nodes.last()?)).filter(|(first, last)| first < last)
    }

    fn enclose(&mut self, groups: &[usize]) {
        let shared = self.open.iter().zip(groups).take_while(|(open, group)| open == group).count();
        self.rows.extend(self.open.drain(shared..).map(|_| Row::Close));
        self.rows.extend(groups[shared..].iter().map(|group| Row::Open(one_line(&self.outline.groups[*group].label))));
        self.open.extend(&groups[shared..]);
    }

    fn add(&mut self, label: &str, detail: &str, tasks: usize) {
        self.rows.push(Row::Node(self.nodes.len()));
        self.node_of.extend(std::iter::repeat_n(self.nodes.len(), tasks));
        self.nodes.push(Node { label: one_line(label), detail: one_line(detail), after: Vec::new() });
    }

    fn add_folded(&mut self, group: &Group) {
        let mut detail = counted(group.tasks.len(), "task", "tasks");
        if let Some((first, last)) = group.same_as.and_then(|first| self.nodes_of(first)) {
            detail += &format!(", as {}-{}", first + 1, last + 1);
        }
        self.add(&group.label, &detail, group.tasks.len());
    }

    fn connect(&mut self, between_tasks: &[Vec<Edge>]) {
        let mut links: HashMap<(usize, usize), Option<Link>> = HashMap::new();
        for (task, edges) in between_tasks.iter().enumerate() {
            for Edge { from, link } in edges {
                let known = links.entry((self.node_of[*from], self.node_of[task])).or_default();
                *known = edges::strongest([known.take(), Some(link.clone())]);
            }
        }
        let between_nodes = edges::reduced(self.nodes.len(), |from, to| links.get(&(from, to))?.clone());
        self.nodes.iter_mut().zip(between_nodes).for_each(|(node, after)| node.after = after);
    }
}
