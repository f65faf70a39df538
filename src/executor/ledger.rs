//! Every task that has been admitted and has not retired, in the written order.
//!
//! A task sees the retired state, plus the facts of earlier tasks that have ended. It never sees a later task's,
//! and it waits for any earlier one that could still write what it reads.

use std::collections::BTreeMap;
use std::ops::Bound::Excluded;
use std::sync::Arc;
use std::task::Waker;

use smallvec::SmallVec;

use super::Observer;
use super::state::{Retirement, State};
use crate::graph::{Effects, Footprint, Strategy};
use crate::playbook::TaskList;
use crate::settings::Settings;
use crate::value::{Text, Value};

/// A path through nested lists. A group's own entry comes after those of its tasks, so it never holds them back.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(SmallVec<[u32; 8]>);

impl Position {
    const OWN: u32 = u32::MAX;

    fn extended(&self, parts: &[u32]) -> Position {
        Position(self.0.iter().chain(parts).copied().collect())
    }

    /// Of step `index` of the list at this position.
    pub fn step(&self, index: usize) -> Position {
        self.extended(&[index as u32, Position::OWN])
    }

    /// Of list `number` inside the step at this position.
    pub fn list(&self, number: usize) -> Position {
        let parent = self.0.split_last().map_or(&[][..], |(_, parent)| parent);
        Position(parent.iter().copied().chain([number as u32]).collect())
    }
}

/// What a task is about to do.
#[derive(Clone)]
pub enum Need {
    Variable(Text),
    AnyVariable,
    /// Reads what only an include or `meta` changes, such as the list of handlers.
    Structure,
    World(Footprint),
    /// Changes the retired state directly.
    Oldest,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Clear,
    Wait,
    /// It depends on a task that failed.
    Never,
}

struct Entry {
    /// What it may still do.
    effects: Arc<Effects>,
    /// Its templates are rendered, so no lookup can add to its footprint.
    is_settled: bool,
    ended: Option<Retirement>,
}

pub struct Ledger<'a> {
    pub state: State<'a>,
    pub strategy: Strategy,
    entries: BTreeMap<Position, Entry>,
    /// Under `strategy: graph`, what failed tasks would have done. Whoever needs that is abandoned.
    failed: BTreeMap<Position, Arc<Effects>>,
    waiting: Option<Waker>,
}

impl<'a> Ledger<'a> {
    pub fn new(settings: Arc<Settings>, observer: &'a dyn Observer) -> Ledger<'a> {
        let state = State::new(settings, observer);
        Ledger { state, strategy: Strategy::Linear, entries: BTreeMap::new(), failed: BTreeMap::new(), waiting: None }
    }

    pub fn admit(&mut self, list: &TaskList, position: &Position) {
        for (index, step) in list.steps.iter().enumerate() {
            self.entries
                .insert(position.step(index), Entry { effects: step.effects.clone(), is_settled: false, ended: None });
        }
    }

    /// Narrows what the task at `position` may do, now that its arguments are rendered.
    pub fn settle(&mut self, position: &Position, footprint: Footprint) {
        if let Some(entry) = self.entries.get_mut(position) {
            if entry.effects.footprint != footprint {
                entry.effects =
                    Arc::new(Effects { writes: entry.effects.writes.clone(), footprint, ..Effects::default() });
            }
            entry.is_settled = true;
        }
        self.wake();
    }

    /// The group at `position` has admitted all its tasks, which now speak for themselves.
    pub fn hand_over(&mut self, position: &Position) {
        self.entries.insert(position.clone(), Entry { effects: Arc::default(), is_settled: true, ended: None });
        self.wake();
    }

    /// Records a task's end, and retires every task that now has none unfinished before it.
    pub fn end(&mut self, position: Position, retirement: Retirement, has_failed: bool) {
        let effects = self.entries.remove(&position).map(|entry| entry.effects).unwrap_or_default();
        if has_failed && self.strategy == Strategy::Graph {
            self.failed.insert(position.clone(), effects.clone());
        }
        // Only facts are passed on early. For other changes to variables, readers wait until it retires.
        let writes = if retirement.written.is_facts_only() { Default::default() } else { effects.writes.clone() };
        let effects = Arc::new(Effects { writes, ..Effects::default() });
        self.entries.insert(position, Entry { effects, is_settled: true, ended: Some(retirement) });
        while let Some(oldest) = self.entries.first_entry().filter(|oldest| oldest.get().ended.is_some()) {
            self.state.retire(oldest.remove().ended.unwrap_or_default());
        }
        self.wake();
    }

    /// Forgets the steps after `index` in the list at `list`, and all that they did ahead of their turn.
    pub fn squash_after(&mut self, list: &Position, index: usize) {
        let later = (Excluded(list.step(index)), Excluded(list.extended(&[Position::OWN])));
        self.entries.extract_if(later.clone(), |_, _| true).for_each(drop);
        self.failed.extract_if(later, |_, _| true).for_each(drop);
    }

    /// The failures in the list at `list` have been dealt with.
    pub fn forgive(&mut self, list: &Position) {
        self.failed.retain(|position, _| !position.0.starts_with(&list.0));
    }

    pub fn check(&self, position: &Position, need: &Need) -> Verdict {
        let strategy = self.strategy;
        let conflicts = |earlier: &Effects| match need {
            Need::Variable(name) => earlier.writes.may_include(name),
            Need::AnyVariable => !earlier.writes.is_empty(),
            Need::Structure => earlier.writes.any,
            Need::World(footprint) => earlier.footprint.holds_back(footprint, strategy),
            Need::Oldest => true,
        };
        let fears_lookups =
            strategy == Strategy::Linear && matches!(need, Need::World(footprint) if !footprint.is_empty());
        let mut earlier = self.entries.range(..position).map(|(_, entry)| entry);
        if earlier.any(|entry| conflicts(&entry.effects) || fears_lookups && !entry.is_settled) {
            Verdict::Wait
        } else if !matches!(need, Need::Oldest) && self.failed.range(..position).any(|(_, effects)| conflicts(effects))
        {
            Verdict::Never
        } else {
            Verdict::Clear
        }
    }

    /// Whether nothing before `position` is unfinished or has failed, so that no check can refuse.
    pub fn is_oldest(&self, position: &Position) -> bool {
        self.failed.is_empty() && self.entries.first_key_value().is_none_or(|(oldest, _)| oldest >= position)
    }

    /// The facts set before `position`, latest first.
    pub fn facts_before(&self, position: &Position) -> impl Iterator<Item = &crate::value::Map> {
        let ended = self.entries.range(..position).rev().filter_map(|(_, entry)| entry.ended.as_ref());
        ended.map(|retirement| &retirement.written.facts).chain([&self.state.variables.facts])
    }

    pub fn fact(&self, position: &Position, name: &str) -> Option<&Value> {
        self.facts_before(position).find_map(|facts| facts.get(name))
    }

    pub fn wake_on_change(&mut self, waker: &Waker) {
        self.waiting = Some(waker.clone());
    }

    fn wake(&mut self) {
        if let Some(waker) = self.waiting.take() {
            waker.wake();
        }
    }
}
