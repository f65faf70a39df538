//! Runs one list of steps, starting later ones only while earlier ones wait.

use std::future::poll_fn;
use std::task::{Context, Poll};

use futures::future::BoxFuture;

use super::ledger::Position;
use super::state::Retirement;
use super::{Flow, Frame, Run, Strategy};
use crate::playbook::{StepKind, TaskList};

/// How far past its oldest unfinished step a list may start others.
const LINEAR_WINDOW: usize = 16;
const GRAPH_WINDOW: usize = 512;

pub(super) type Ending = (Flow, Retirement);

impl Run<'_> {
    pub(super) async fn list(&self, list: &TaskList, frame: &Frame, position: &Position) -> Flow {
        self.ledger.lock().admit(list, position);
        self.admitted_list(list, frame, position).await
    }

    pub(super) async fn admitted_list(&self, list: &TaskList, frame: &Frame, position: &Position) -> Flow {
        let strategy = self.ledger.lock().strategy;
        let window = match strategy {
            _ if self.options.serial => 1,
            Strategy::Linear => LINEAR_WINDOW,
            Strategy::Graph => GRAPH_WINDOW,
        };
        let slots = list.steps.iter().map(|_| Slot::Waiting).collect();
        let mut schedule = Schedule { run: self, list, frame, position, strategy, window, slots, oldest: 0 };
        poll_fn(|waker| schedule.poll(waker)).await
    }
}

enum Slot<'a> {
    Waiting,
    Running(BoxFuture<'a, Ending>),
    Ended(Flow),
}

struct Schedule<'a, 'r> {
    run: &'a Run<'r>,
    list: &'a TaskList,
    frame: &'a Frame,
    position: &'a Position,
    strategy: Strategy,
    window: usize,
    slots: Vec<Slot<'a>>,
    /// The first step that has not ended.
    oldest: usize,
}

impl<'a> Schedule<'a, '_> {
    /// Edges lead forwards, so one pass in order starts all that can start. If nothing waits, it is a plain loop.
    fn poll(&mut self, waker: &mut Context<'_>) -> Poll<Flow> {
        let mut index = self.oldest;
        while index < self.slots.len().min(self.oldest + self.window) {
            if matches!(self.slots[index], Slot::Waiting) {
                self.try_start(index);
            }
            if let Slot::Running(step) = &mut self.slots[index]
                && let Poll::Ready(ending) = step.as_mut().poll(waker)
            {
                self.end(index, ending);
            }
            index += 1;
        }
        if self.oldest < self.slots.len() {
            return Poll::Pending;
        }
        Poll::Ready((0..self.slots.len()).filter_map(|index| self.flow(index)).max().unwrap_or_default())
    }

    fn flow(&self, index: usize) -> Option<Flow> {
        if let Slot::Ended(flow) = self.slots[index] { Some(flow) } else { None }
    }

    fn try_start(&mut self, index: usize) {
        let before = || self.list.dag.before(index);
        if before().any(|(earlier, _)| self.flow(earlier).is_none()) {
            return;
        }
        let mut frame = self.frame.clone();
        if let Some((failed, reason)) = before().find(|(earlier, _)| self.flow(*earlier).is_some_and(Flow::is_failure))
        {
            let label = &self.list.steps[failed].label;
            frame.abandoned.get_or_insert_with(|| {
                format!("It comes after `{label}` because of {reason}, and that did not succeed")
            });
        }
        let (run, position) = (self.run, self.position.step(index));
        self.slots[index] = Slot::Running(match &self.list.steps[index].kind {
            StepKind::Task(task) => Box::pin(async move { run.task(task, &frame, &position).await }),
            StepKind::Guarded(block) => {
                Box::pin(async move { (run.guarded(block, &frame, &position).await, Retirement::default()) })
            }
            StepKind::Role(role) => {
                Box::pin(async move { (run.role(role, &frame, &position).await, Retirement::default()) })
            }
        });
    }

    fn end(&mut self, index: usize, (flow, retirement): Ending) {
        self.slots[index] = Slot::Ended(flow);
        if !flow.lets_others_run(self.strategy) {
            self.slots.truncate(index + 1);
            self.run.ledger.lock().squash_after(self.position, index);
        }
        self.run.ledger.lock().end(self.position.step(index), retirement, flow.is_failure());
        while self.oldest < self.slots.len() && self.flow(self.oldest).is_some() {
            self.oldest += 1;
        }
    }
}
