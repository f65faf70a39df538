//! Includes: the graph grows by the tasks that they choose.

use std::sync::Arc;

use super::fault::Fault;
use super::ledger::Need;
use super::scheduler::Ending;
use super::scope::Scope;
use super::state::Retirement;
use super::task::{Done, TaskRun};
use super::{Abort, Flow, Frame};
use crate::diagnostic::Diagnostic;
use crate::graph::Footprint;
use crate::playbook::{Expansion, Include};
use crate::value::{Map, map};

impl TaskRun<'_, '_> {
    /// Decides one item of an include. Its tasks run once every item is decided.
    pub(super) async fn inclusion(&self, include: &Include) -> Result<Done, Fault> {
        let arguments = self.scope.mappings(std::slice::from_ref(&include.arguments)).await?;
        // An earlier task may be writing the file.
        self.wait_for(Need::World(Footprint::reading_files())).await?;
        let result = match arguments.get("file") {
            Some(file) => map! { "changed" => false, "include" => file, "include_args" => Map::new() },
            None => map! { "changed" => false, "include_args" => arguments.clone() },
        };
        Ok(Done { result, inclusions: vec![(arguments, Map::new())], ..Done::default() })
    }

    pub(super) async fn include(&self, include: &Include) -> Ending {
        let Scope { run, position, .. } = self.scope;
        let mut done = if include.is_import {
            self.inclusion(include).await.unwrap_or_else(Done::from)
        } else {
            self.all_items().await
        };
        if done.error.is_some() || done.inclusions.is_empty() {
            return self.conclude(done).await;
        }
        let expand = |(arguments, variables): (Map, Map)| Ok((run.loader.expand(include, &arguments)?, variables));
        let expansions =
            match std::mem::take(&mut done.inclusions).into_iter().map(expand).collect::<Result<Vec<_>, _>>() {
                Ok(expansions) => expansions,
                Err(error) => return self.not_loaded(error, include, done),
            };
        if !include.is_import {
            let (flow, retirement) = self.unforgiven(done);
            if flow != Flow::Continue {
                return (flow, retirement);
            }
            // Its report goes before its tasks, while its own entry stays after them.
            run.ledger.lock().end(position.list(0), Retirement { count: expansions.len() as u32, ..retirement }, false);
        }
        (self.run_all(include, expansions).await, Retirement::default())
    }

    async fn run_all(&self, include: &Include, expansions: Vec<(Arc<Expansion>, Map)>) -> Flow {
        let Scope { run, frame, position, .. } = self.scope;
        let (mut flow, last) = (Flow::Continue, expansions.len());
        for ((expansion, variables), number) in expansions.into_iter().zip(1..) {
            let Expansion { tasks, surroundings, .. } = &*expansion;
            if !(surroundings.exposed.is_empty() && surroundings.handlers.is_empty()) {
                run.cleared(position, &Need::Oldest).await;
                run.ledger.lock().state.surround(surroundings);
            }
            let mut params = frame.params.clone();
            params.update(&include.params);
            params.update(&variables);
            let frame = Frame { params, ..frame.clone() };
            flow = flow.max(match number == last {
                true => run.last_list(tasks, &frame, position, number).await,
                false => run.list(tasks, &frame, &position.list(number)).await,
            });
            if !flow.lets_others_run(run.ledger.lock().strategy) {
                break;
            }
        }
        flow
    }

    /// A missing file fails the task, whatever `ignore_errors` says. One that is wrong ends the run.
    fn not_loaded(&self, error: Diagnostic, include: &Include, done: Done) -> Ending {
        let is_missing = error.not_found;
        let failed = Done { is_hidden: done.is_hidden, ..Fault::new(error, "what it includes does not load").into() };
        match (is_missing, include.is_import) {
            (true, false) => {
                let (flow, retirement) = self.unforgiven(failed);
                (flow, Retirement { does_not_load: true, ..retirement })
            }
            (true, true) => self.abort(failed, Abort::NotFound),
            (false, _) => self.abort(failed, Abort::Malformed),
        }
    }
}
