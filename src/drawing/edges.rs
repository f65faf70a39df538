//! Why one task waits for another, by the rules of the executor's ledger, and the longest chain of such waits.

use std::fmt;

use super::outline::{GroupKind, Item, Naming, Outline};
use crate::graph::{Footprint, Strategy};
use crate::value::Text;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Why {
    Needs,
    Variable(Text),
    /// The earlier task may set any variable, or the later one read any.
    AnyVariable,
    Object,
    AnyObject,
    Files,
    Barrier,
    Linear,
    Include,
    Block,
    Role,
    Section,
}

impl Why {
    pub fn meaning(&self) -> Option<&'static str> {
        Some(match self {
            Why::Needs | Why::Variable(_) | Why::Object => return None,
            Why::AnyVariable => "the variables that one sets, or the other reads, are not known before the run",
            Why::AnyObject => "their objects are not known before the run, and could be the same",
            Why::Files => "one writes files, and the other uses files",
            Why::Barrier => "one of the two may do anything, as a command can",
            Why::Linear => "`strategy: linear` keeps writes in order, and reads behind what could affect them",
            Why::Include => "what an include holds is not known until the run has come to it",
            Why::Block => "it depends on part of a block with `rescue` or `always`, and waits for the whole",
            Why::Role => "the role brings handlers or variables to the play, or may have run already",
            Why::Section => "plays, their sections and handlers, and the sections of a block go one after another",
        })
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Why::Variable(name) => return write!(f, "variable {name}"),
            Why::Needs => "needs",
            Why::AnyVariable => "unknown variable",
            Why::Object => "same object",
            Why::AnyObject => "unknown object",
            Why::Files => "files",
            Why::Barrier => "barrier",
            Why::Linear => "linear",
            Why::Include => "include",
            Why::Block => "whole block",
            Why::Role => "role",
            Why::Section => "section",
        })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Link {
    pub why: Why,
    /// If not, it depends on what templates come out as.
    pub is_certain: bool,
}

#[derive(Clone)]
pub struct Edge {
    pub from: usize,
    pub link: Link,
}

fn link_if(holds: bool, why: Why, is_certain: bool) -> Option<Link> {
    holds.then_some(Link { why, is_certain })
}

/// The first of `links` that is certain, else the first.
pub fn strongest(links: impl IntoIterator<Item = Option<Link>>) -> Option<Link> {
    links.into_iter().flatten().min_by_key(|link| !link.is_certain)
}

/// For each of `count` nodes, its edges from earlier ones, without those that others imply.
pub fn reduced(count: usize, link: impl Fn(usize, usize) -> Option<Link>) -> Vec<Vec<Edge>> {
    let (mut surely_before, mut maybe_before) = (Vec::<Set>::new(), Vec::<Set>::new());
    let edges_to = |later: usize| {
        let (mut surely, mut maybe, mut edges) = (Set::below(later), Set::below(later), Vec::new());
        for from in (0..later).rev() {
            let found = if surely.has(from) { None } else { link(from, later) };
            let Some(link) = found.filter(|link| link.is_certain || !maybe.has(from)) else { continue };
            maybe.absorb(&maybe_before[from]);
            if link.is_certain {
                surely.absorb(&surely_before[from]);
            }
            edges.push(Edge { from, link });
        }
        for edge in &edges {
            maybe.add(edge.from);
            if edge.link.is_certain {
                surely.add(edge.from);
            }
        }
        surely_before.push(surely);
        maybe_before.push(maybe);
        edges.reverse();
        edges
    };
    (0..count).map(edges_to).collect()
}

/// Of nodes, a bit each.
struct Set(Vec<u64>);

impl Set {
    fn below(limit: usize) -> Set {
        Set(vec![0; limit.div_ceil(64)])
    }

    fn has(&self, node: usize) -> bool {
        self.0[node / 64] >> (node % 64) & 1 == 1
    }

    fn add(&mut self, node: usize) {
        self.0[node / 64] |= 1 << (node % 64);
    }

    fn absorb(&mut self, other: &Set) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }
}

pub fn between_tasks(outline: &Outline) -> Vec<Vec<Edge>> {
    let tasks = &outline.tasks;
    let first_reader = |writer: usize| {
        let mut later = if tasks[writer].effects.writes.listed.is_empty() { 0..0 } else { writer + 1..tasks.len() };
        later.find(|reader| variable(&tasks[writer], &tasks[*reader]).is_some())
    };
    let rules = Rules { outline, first_readers: (0..tasks.len()).map(first_reader).collect() };
    reduced(tasks.len(), |earlier, later| rules.link(earlier, later))
}

struct Rules<'a> {
    outline: &'a Outline,
    /// For each task, the first that reads a variable of its.
    first_readers: Vec<Option<usize>>,
}

impl Rules<'_> {
    fn link(&self, from: usize, to: usize) -> Option<Link> {
        let Outline { tasks, groups } = self.outline;
        let (earlier, later) = (&tasks[from], &tasks[to]);
        let shared = earlier.groups.iter().zip(&later.groups).take_while(|(one, other)| one == other).count();
        let around = |item: &Item| item.groups.get(shared).map(|group| groups[*group].kind);
        let are_alternatives = matches!(around(earlier), Some(GroupKind::Included { by }) if !tasks[by].is_loop)
            && around(earlier) == around(later);
        if are_alternatives {
            return None;
        }
        let gate = |is_needs: bool| {
            let mut gates = later.gates.iter().filter(|(_, why)| (*why == Why::Needs) == is_needs);
            gates.find_map(|(tasks, why)| link_if(tasks.contains(&from), why.clone(), true))
        };
        let own =
            [gate(true), variable(earlier, later), gate(false), by_effects(earlier, later), self.unrendered(from, to)];
        strongest(own.into_iter().chain(earlier.groups[shared..].iter().map(|group| self.through_group(*group, later))))
    }

    /// A guarded block keeps all its effects until it ends, and an include with a loop until its last item.
    fn through_group(&self, group: usize, later: &Item) -> Option<Link> {
        let (tasks, group) = (&self.outline.tasks, &self.outline.groups[group]);
        match group.kind {
            GroupKind::Guarded if later.strategy == Strategy::Linear && !footprint(later).is_empty() => {
                link_if(true, Why::Linear, true)
            }
            GroupKind::Guarded => {
                let inner = tasks[group.tasks.clone()].iter();
                let found = strongest(inner.flat_map(|task| [variable(task, later), by_effects(task, later)]))?;
                Some(Link { why: Why::Block, ..found })
            }
            GroupKind::Included { by } if tasks[by].is_loop => {
                link_if(by_effects(&tasks[by], later).is_some(), Why::Include, false)
            }
            _ => None,
        }
    }

    /// Under `linear`, nothing outside is touched until every earlier task is rendered, since a lookup may have
    /// effects. A loop is rendered item by item, and a task that only computes ends when it is rendered.
    fn unrendered(&self, from: usize, to: usize) -> Option<Link> {
        let (earlier, later) = (&self.outline.tasks[from], &self.outline.tasks[to]);
        let delays_rendering = earlier.is_loop
            || earlier.effects.footprint.is_empty()
            || self.first_readers[from].is_some_and(|reader| reader < to);
        link_if(
            later.strategy == Strategy::Linear && delays_rendering && !footprint(later).is_empty(),
            Why::Linear,
            true,
        )
    }
}

/// What a task waits to do. To others an include may do anything, but itself it only looks for a file.
fn footprint(task: &Item) -> &Footprint {
    static OF_INCLUDE: std::sync::LazyLock<Footprint> = std::sync::LazyLock::new(Footprint::reading_files);
    if task.is_include { &OF_INCLUDE } else { &task.effects.footprint }
}

fn variable(earlier: &Item, later: &Item) -> Option<Link> {
    let name = earlier.effects.writes.listed.intersection(&later.effects.reads.listed).next()?;
    link_if(true, Why::Variable(name.clone()), true)
}

fn by_effects(earlier: &Item, later: &Item) -> Option<Link> {
    let (writes, reads) = (&earlier.effects.writes, &later.effects.reads);
    let may_share_variable = writes.any && !reads.is_empty() || reads.any && !writes.is_empty();
    let why = if earlier.is_include { Why::Include } else { Why::AnyVariable };
    strongest([in_the_world(earlier, later), link_if(may_share_variable, why, false)])
}

fn in_the_world(earlier: &Item, later: &Item) -> Option<Link> {
    let (first, second) = (&earlier.effects.footprint, footprint(later));
    if !first.holds_back(second, later.strategy) {
        return None;
    }
    let why = match later.strategy {
        _ if earlier.is_include => Why::Include,
        _ if first.unknown || second.unknown => Why::Barrier,
        _ if first.surely_shares_objects(second) => Why::Object,
        _ if first.shares_files(second) => Why::Files,
        Strategy::Linear => Why::Linear,
        Strategy::Graph => {
            let namings = [earlier.objects, later.objects];
            let stands = namings.contains(&Naming::Never) || !namings.contains(&Naming::WhenRendered);
            return link_if(true, Why::AnyObject, stands);
        }
    };
    link_if(true, why, true)
}

/// The chain of certain edges with the most waits, then the most tasks that reach outside, then the most tasks.
pub fn critical_path(tasks: &[Item], edges: &[Vec<Edge>]) -> Vec<usize> {
    let mut longest: Vec<([usize; 3], Option<usize>)> = Vec::new();
    for (task, edges) in tasks.iter().zip(edges) {
        let before = edges.iter().filter(|edge| edge.link.is_certain).map(|edge| edge.from);
        let before = before.max_by_key(|from| longest[*from].0);
        let [waits, calls, steps] = before.map_or([0; 3], |before| longest[before].0);
        let own = footprint(task);
        let reaches_outside = own.has_side_effects() || !own.reads.is_empty();
        longest.push(([waits + usize::from(own.waits), calls + usize::from(reaches_outside), steps + 1], before));
    }
    let last = (0..tasks.len()).max_by_key(|task| longest[*task].0);
    let mut path: Vec<usize> = std::iter::successors(last, |task| longest[*task].1).collect();
    path.reverse();
    path
}
