//! Plays, one after another: their host, variable files, facts and sections.

use std::time::Duration;

use futures::future::BoxFuture;

use super::fault::Fault;
use super::ledger::Position;
use super::scope::Scope;
use super::state::{PlayState, Retirement};
use super::{Abort, Event, Flow, Frame, Run, Status, TaskName, TaskReport};
use crate::diagnostic::{Diagnostic, Place};
use crate::playbook::{Entry, Import, Placed, Play};
use crate::template::{self, Compiled};
use crate::value::{Map, Value, map};
use crate::variables;

impl Run<'_> {
    pub(super) fn entries<'s>(&'s self, entries: &'s [Entry]) -> BoxFuture<'s, ()> {
        Box::pin(async move {
            for entry in entries {
                let (started, place) = match entry {
                    Entry::Play(play) => (self.play(play).await, &play.place),
                    Entry::Import(import) => (self.import(import).await, &import.file.place),
                };
                if let Err(fault) = started {
                    self.cannot_start(fault, place);
                }
                if !self.ledger.lock().state.report.failures.is_empty() {
                    return;
                }
            }
        })
    }

    async fn import(&self, import: &Import) -> Result<(), Fault> {
        let file =
            Scope::new(self, &import.context, &Frame::default(), &Position::default()).render(&import.file).await?;
        let entries =
            self.loader.import(import, &file).map_err(|error| Fault::new(error, "a playbook does not load"))?;
        self.entries(&entries).await;
        Ok(())
    }

    async fn play(&self, play: &Play) -> Result<(), Fault> {
        let (frame, top) = (Frame::default(), Position::default());
        let scope = Scope::new(self, &play.context, &frame, &top);
        {
            let mut ledger = self.ledger.lock();
            ledger.strategy = play.strategy.unwrap_or(self.options.strategy);
            ledger.state.play = PlayState::default();
            ledger.state.surround(&play.surroundings);
        }
        for file in &play.vars_files {
            let loaded = scope.vars_of(file).await?;
            variables::overlay(&mut self.ledger.lock().state.play.file_vars, &loaded, self.loader.settings());
        }
        let hosts = scope.local_hosts(&play.hosts).await?;
        let name = match &play.name {
            Some(name) => scope
                .templating(|engine, host| engine.render(name, host))
                .await
                .unwrap_or_else(|_| name.raw().clone())
                .to_string(),
            None => hosts,
        };
        self.observer.event(Event::Play { name: &name });
        self.ledger.lock().state.play.name = name.into();

        let settings = self.loader.settings();
        if scope.flag(&play.gather_facts).await?.unwrap_or(!settings.explicit_gathering) {
            let state = &mut self.ledger.lock().state;
            state.promise_facts();
            state.retire(of_play("Gathering Facts", &play.place, None));
        }
        let forces_handlers =
            scope.flag(&play.force_handlers).await?.unwrap_or(self.options.force_handlers || settings.force_handlers);
        for section in &play.sections {
            let mut flow = self.list(section, &frame, &top).await;
            self.ledger.lock().forgive(&top);
            if flow == Flow::Continue || flow == Flow::Failed && forces_handlers {
                flow = flow.max(self.flush_handlers(&frame, &top).await);
            }
            if flow != Flow::Continue {
                break;
            }
        }
        Ok(())
    }

    fn cannot_start(&self, fault: Fault, place: &Place) {
        let abort = if fault.error.not_found { Abort::NotFound } else { Abort::Malformed };
        let failed = of_play("Start the play", place, Some(*fault.error));
        self.ledger.lock().state.retire(Retirement { abort: Some(abort), does_not_load: true, ..failed });
    }
}

/// A step of the play's own, reported as a task.
fn of_play(name: &str, place: &Place, error: Option<Diagnostic>) -> Retirement {
    let report = TaskReport {
        task: TaskName { name: name.into(), role: None, place: place.clone() },
        action: "play".into(),
        is_handler: false,
        status: if error.is_some() { Status::Failed } else { Status::Ok },
        result: map! { "changed" => false },
        items: Vec::new(),
        shows_result: false,
        error,
        changes: Vec::new(),
        duration: Duration::ZERO,
        ended: std::time::Instant::now(),
    };
    Retirement { report: Some(Box::new(report)), count: 1, ..Retirement::default() }
}

impl Scope<'_, '_> {
    /// The variables of one entry of `vars_files`.
    async fn vars_of(&self, entry: &Placed<Compiled>) -> Result<Map, Fault> {
        let names = match self.templating(|engine, host| engine.render(&entry.value, host)).await {
            Err(error) if error.kind == template::ErrorKind::Undefined => {
                tracing::warn!("{}: this entry of `vars_files` is left out: {}", entry.place, error.diagnostic.message);
                return Ok(Map::new());
            }
            rendered => rendered.map_err(|error| self.template_fault(error, entry.into()))?,
        };
        let mut candidates = names.items().chain([&names]).filter_map(Value::as_str);
        let found = candidates.find_map(|name| template::find_file(&self.context.search_path, "vars", name));
        let found = found
            .ok_or_else(|| Diagnostic::not_found(format!("there is no variables file `{names}`")).or_at(&entry.place));
        found
            .and_then(|path| self.run.loader.vars_file(&path))
            .map_err(|error| Fault::new(error, "a variables file does not load"))
    }

    /// The play's pattern of hosts, if it takes in localhost.
    async fn local_hosts(&self, hosts: &Placed<Compiled>) -> Result<String, Fault> {
        let patterns = self.texts(&Some(hosts.clone())).await?.join(",");
        if self.context.play.inventory.takes_in_localhost(&patterns) {
            return Ok(patterns);
        }
        let error = Diagnostic::not_found(format!("this play is for `{patterns}`, but plays run only on localhost"));
        Err(Fault::new(error.or_at(&hosts.place), "a play is for another host"))
    }
}
