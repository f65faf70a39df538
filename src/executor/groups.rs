//! The steps that hold lists: roles, and blocks with `rescue` or `always`.

use std::future::poll_fn;
use std::task::Poll;

use super::ledger::{Need, Position, Verdict};
use super::{Flow, Frame, Run};
use crate::playbook::{Guarded, RoleStep, TaskList};

impl Run<'_> {
    /// Its entry keeps all its effects until it ends, since a failure inside does not squash what follows it.
    pub(super) async fn guarded(&self, block: &Guarded, frame: &Frame, position: &Position) -> Flow {
        let has_rescue = !block.rescue.steps.is_empty();
        let body = Frame { is_rescuable: frame.is_rescuable || has_rescue, ..frame.clone() };
        let mut flow = self.section(&block.body, &body, position.list(0)).await;
        if flow == Flow::Failed && has_rescue {
            flow = self.section(&block.rescue, frame, position.list(1)).await;
        }
        if matches!(flow, Flow::Continue | Flow::Abandoned | Flow::Failed) {
            flow = flow.max(self.section(&block.always, frame, position.list(2)).await);
        }
        flow
    }

    /// What comes next in the block is meant to run after a failure, so it does not count as depending on one.
    async fn section(&self, list: &TaskList, frame: &Frame, position: Position) -> Flow {
        let flow = self.list(list, frame, &position).await;
        self.ledger.lock().forgive(&position);
        flow
    }

    pub(super) async fn role(&self, step: &RoleStep, frame: &Frame, position: &Position) -> Flow {
        if step.unless_run {
            self.cleared(position, &Need::Oldest).await;
            if self.ledger.lock().state.play.roles_run.contains(&step.role.identity) {
                return Flow::Continue;
            }
        }
        match self.last_list(&step.tasks, frame, position, 0).await {
            Flow::EndRole => Flow::Continue,
            flow => flow,
        }
    }

    /// Runs the last list of the group at `position`, letting later steps overlap with it.
    pub(super) async fn last_list(&self, list: &TaskList, frame: &Frame, position: &Position, number: usize) -> Flow {
        let inner = position.list(number);
        {
            let mut ledger = self.ledger.lock();
            ledger.admit(list, &inner);
            ledger.hand_over(position);
        }
        self.admitted_list(list, frame, &inner).await
    }

    /// Waits until no earlier task stands in the way of `need`. False if one that failed always will.
    pub(super) async fn cleared(&self, position: &Position, need: &Need) -> bool {
        poll_fn(|waker| {
            let mut ledger = self.ledger.lock();
            let verdict = ledger.check(position, need);
            if verdict == Verdict::Wait {
                ledger.wake_on_change(waker.waker());
                return Poll::Pending;
            }
            Poll::Ready(verdict == Verdict::Clear)
        })
        .await
    }
}
