//! `notify`, and running the handlers that were notified.

use std::sync::Arc;

use super::fault::Fault;
use super::ledger::{Need, Position};
use super::task::TaskRun;
use super::{Flow, Frame, Run};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::playbook::{Handler, Task};
use crate::value::Text;

impl Run<'_> {
    /// Runs the notified handlers once each, in the order that they are written. All before `position` has retired.
    pub(super) async fn flush_handlers(&self, frame: &Frame, position: &Position) -> Flow {
        let frame = Frame { is_handler: true, is_rescuable: frame.is_rescuable, ..Frame::default() };
        let (mut from, _one_off) = (0, self.services.cluster.one_off());
        while let Some((index, handler)) = self.take_notified(from) {
            match self.list(&handler.0, &frame, &position.list(index)).await {
                Flow::Continue => from = index + 1,
                flow => return flow,
            }
        }
        Flow::Continue
    }

    fn take_notified(&self, from: usize) -> Option<(usize, Arc<Handler>)> {
        let play = &mut self.ledger.lock().state.play;
        let index = *play.notified.range(from..).next()?;
        play.notified.remove(&index);
        Some((index, play.handlers[index].clone()))
    }
}

impl TaskRun<'_, '_> {
    /// The indexes of the handlers that the task's `notify` names.
    pub(super) async fn notified_handlers(&self) -> Result<Vec<usize>, Fault> {
        let keyword = &self.task.context.keywords.notify;
        let Some(notify) = keyword else { return Ok(Vec::new()) };
        let wanted = self.scope.texts(keyword).await?;
        self.wait_for(Need::Structure).await?;
        let handlers = self.scope.run.ledger.lock().state.play.handlers.clone();
        let mut named = Vec::new();
        for (index, task) in handlers.iter().enumerate().filter_map(|(index, handler)| Some((index, handler.task()?))) {
            named.push((index, task, self.scope.name_of(task).await));
        }
        let mut notified = Vec::new();
        for name in &wanted {
            let found = answering(&named, name);
            if found.is_empty() {
                let known = named.iter().flat_map(|(_, task, name)| task.listen.iter().chain([name]));
                let error = Diagnostic::not_found(format!("there is no handler called `{name}`")).or_at(&notify.place);
                return Err(Fault::new(error.with_help(did_you_mean(name, known)), "a handler is missing"));
            }
            notified.extend(found);
        }
        Ok(notified)
    }
}

/// The handler called `wanted` (the first in the last file that has one), and all that listen for it. A role used
/// twice has its handlers only once.
fn answering(handlers: &[(usize, &Task, Text)], wanted: &str) -> Vec<usize> {
    let is_called = |task: &Task, name: &str| {
        let role = task.context.role.as_ref();
        let qualified = wanted.split_once(" : ").filter(|(prefix, _)| {
            role.is_some_and(|role| role.name.as_str() == *prefix || role.magic["ansible_role_name"] == *prefix)
        });
        task.name.is_some() && (name == wanted || qualified.is_some_and(|(_, short)| name == short))
    };
    let called: Vec<_> = handlers.iter().filter(|(_, task, name)| is_called(task, name)).collect();
    let in_last_file =
        |task: &Task| called.last().is_some_and(|(_, last, _)| Arc::ptr_eq(&last.place.source, &task.place.source));
    let first_line = called.iter().filter(|(_, task, _)| in_last_file(task)).map(|(_, task, _)| task.place.line).min();
    let chosen = called.iter().rfind(|(_, task, _)| in_last_file(task) && Some(task.place.line) == first_line);
    let mut found: Vec<&(usize, &Task, Text)> = chosen.copied().into_iter().collect();
    for listener in
        handlers.iter().rev().filter(|(_, task, _)| task.listen.iter().any(|topic| topic.as_str() == wanted))
    {
        let place = &listener.1.place;
        if !found.iter().any(|(_, other, _)| {
            (&other.place.source.path, other.place.line, other.place.column)
                == (&place.source.path, place.line, place.column)
        }) {
            found.push(listener);
        }
    }
    found.into_iter().map(|(index, ..)| *index).collect()
}
