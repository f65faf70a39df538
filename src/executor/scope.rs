//! One task's view of the variables: Ansible's order of precedence, behind the ledger's checks.

use std::any::Any;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::ledger::{Ledger, Need, Position, Verdict};
use super::{Frame, Run, magic};
use crate::caveats::Caveats;
use crate::diagnostic::Diagnostic;
use crate::graph::{Footprint, Objects};
use crate::modules::{self, Jobs};
use crate::playbook::Context;
use crate::secrets::Secrets;
use crate::template::{Engine, Error, ErrorKind, Host, Outside};
use crate::value::{Map, Text, Value};
use crate::{isolation, variables};

pub(super) struct Scope<'a, 'r> {
    pub run: &'a Run<'r>,
    pub context: &'a Context,
    pub frame: &'a Frame,
    pub position: &'a Position,
    /// What the task has set for itself: its loop item, its result, the facts of earlier items.
    pub locals: Mutex<Map>,
    blocked_on: Mutex<Option<Need>>,
    /// Time spent waiting for earlier tasks, which is no part of this one's duration.
    pub held_back: Mutex<Duration>,
    is_abandoned: AtomicBool,
    /// The task's `timeout`, which also holds for each of its renders.
    pub timeout: Mutex<Option<Duration>>,
    search_path: OnceLock<Vec<PathBuf>>,
}

/// Which variables a template is asking among.
#[derive(Clone, Copy, PartialEq)]
enum View {
    Task,
    /// `hostvars`, which lacks those of plays, roles and tasks.
    Host,
}

impl<'a, 'r> Scope<'a, 'r> {
    pub fn new(run: &'a Run<'r>, context: &'a Context, frame: &'a Frame, position: &'a Position) -> Self {
        let is_abandoned = AtomicBool::new(frame.abandoned.is_some());
        Scope {
            run,
            context,
            frame,
            position,
            locals: Mutex::default(),
            blocked_on: Mutex::default(),
            held_back: Mutex::default(),
            is_abandoned,
            timeout: Mutex::default(),
            search_path: OnceLock::new(),
        }
    }

    /// Whether the task turned out to depend on one that failed.
    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Ordering::Relaxed)
    }

    pub async fn wait_for(&self, need: &Need) -> Result<(), Error> {
        let since = Instant::now();
        let is_cleared = !self.is_abandoned() && self.run.cleared(self.position, need).await;
        *self.held_back.lock() += since.elapsed();
        if !is_cleared {
            self.is_abandoned.store(true, Ordering::Relaxed);
            return Err(Error::failed("it depends on a task that failed"));
        }
        Ok(())
    }

    pub async fn templating<T>(&self, render: impl Fn(&Engine, &dyn Host) -> Result<T, Error>) -> Result<T, Error> {
        let limit = *self.timeout.lock();
        let in_time = |engine: &Engine, host: &dyn Host| {
            isolation::with_timeout(limit, || {
                render(engine, host).and_then(|done| Ok(isolation::check().map(|()| done)?))
            })
        };
        (self as &dyn modules::Scope).templating(in_time).await
    }

    fn require(&self, ledger: &Ledger<'_>, need: impl FnOnce() -> Need) -> Result<(), Error> {
        if let Some(foresight) = &self.run.options.foresight {
            return self.ask_foresight(&**foresight, &need());
        }
        if ledger.is_oldest(self.position) {
            return Ok(());
        }
        let need = need();
        if ledger.check(self.position, &need) == Verdict::Clear {
            return Ok(());
        }
        *self.blocked_on.lock() = Some(need);
        Err(Error::new(ErrorKind::Blocked, "an earlier task has not ended"))
    }

    /// The layers that outrank whatever earlier tasks set, strongest first.
    fn above_facts(&self, view: View) -> impl Iterator<Item = &Map> {
        let role = self.context.role.as_deref();
        let own = [Some(&self.frame.params), role.map(|role| &role.params.values)];
        std::iter::once(&self.run.extra_vars).chain(own.into_iter().flatten().filter(move |_| view == View::Task))
    }

    /// The layers that facts outrank, strongest first.
    fn below_facts<'s>(
        &'s self,
        ledger: &'s Ledger<'_>,
        view: View,
        with_machine: bool,
    ) -> impl Iterator<Item = &'s Map> {
        let (state, context, role) = (&ledger.state, self.context, self.context.role.as_deref());
        let own = |layer: Option<&'s Map>| layer.filter(|_| view == View::Task);
        let above_machine = [
            Some(&state.variables.included),
            own(Some(&context.vars.values)),
            own(role.map(|role| &role.vars.values)),
            own(Some(&state.play.exposed_vars)),
            own(Some(&state.play.file_vars)),
            own(Some(&context.play.vars.values)),
            Some(&state.variables.gathered),
        ];
        let machine = std::iter::once_with(move || with_machine.then(|| state.machine_facts()).flatten());
        let below_machine = [
            Some(&context.play.inventory.vars),
            own(role.map(|role| &role.defaults.values)),
            own(Some(&state.play.exposed_defaults)),
        ];
        above_machine.into_iter().chain(machine).chain(below_machine).flatten()
    }

    fn find(&self, name: &str, view: View) -> Result<Option<Value>, Error> {
        if let Some(local) = self.locals.lock().get(name).filter(|_| view == View::Task) {
            return Ok(Some(local.clone()));
        }
        let ledger = self.run.ledger.lock();
        if let Some(fixed) = magic::fixed(self, &ledger.state, name) {
            return Ok(Some(fixed));
        }
        if matches!(name, "ansible_date_time" | "ansible_facts") {
            self.caveats().note_volatile_read();
        }
        let merges = self.run.loader.settings().merge_hashes;
        let mut above = self.above_facts(view).filter_map(|layer| layer.get(name)).peekable();
        if let Some(value) = above.next_if(|_| !merges) {
            return Ok(Some(value.clone()));
        }
        self.require(&ledger, || Need::Variable(name.into()))?;
        let below = self.below_facts(&ledger, view, name.starts_with("ansible_")).filter_map(|layer| layer.get(name));
        let mut values = above.chain(ledger.fact(self.position, name)).chain(below);
        let found = match merges {
            true => values
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .cloned()
                .reduce(|under, over| variables::merge(&under, &over)),
            false => values.next().cloned(),
        };
        Ok(found.or_else(|| magic::fallback(self, &ledger.state, name)))
    }

    fn names(&self, ledger: &Ledger<'_>, view: View, with_machine: bool) -> Vec<Text> {
        let locals = self.locals.lock();
        let own = [Some(&*locals), self.context.role.as_ref().map(|role| &role.magic)]
            .into_iter()
            .flatten()
            .filter(|_| view == View::Task);
        let layers = own
            .chain(self.above_facts(view))
            .chain(ledger.facts_before(self.position))
            .chain(self.below_facts(ledger, view, with_machine));
        let names = layers
            .flat_map(Map::keys)
            .filter_map(|name| if let Value::Str(name) = name { Some(name.clone()) } else { None });
        names.chain(magic::NAMES.map(Text::from)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn all_names(&self, view: View) -> Result<Vec<Text>, Error> {
        let ledger = self.run.ledger.lock();
        self.require(&ledger, || Need::AnyVariable)?;
        Ok(self.names(&ledger, view, true))
    }
}

impl Host for Scope<'_, '_> {
    fn variable(&self, name: &str) -> Result<Option<Value>, Error> {
        self.find(name, View::Task)
    }

    fn variable_names(&self) -> Result<Vec<Text>, Error> {
        self.all_names(View::Task)
    }

    fn host_variable(&self, name: &str) -> Result<Option<Value>, Error> {
        self.find(name, View::Host)
    }

    fn host_variable_names(&self) -> Result<Vec<Text>, Error> {
        self.all_names(View::Host)
    }

    fn names_for_help(&self) -> Vec<Text> {
        self.names(&self.run.ledger.lock(), View::Task, false)
    }

    fn before(&self, what: Outside<'_>) -> Result<(), Error> {
        if self.run.options.read_only && matches!(what, Outside::Anything) {
            return Err(Error::failed("this run is read-only, and a lookup or a Python plugin in it may write"));
        }
        if matches!(what, Outside::Clock | Outside::Anything) {
            self.caveats().note_volatile_read();
        }
        let footprint = || match what {
            Outside::Clock => Footprint { waits: true, ..Footprint::default() },
            Outside::Files => Footprint::reading_files(),
            Outside::Cluster { kind, name } => {
                let objects = Objects { kind: kind.map(Text::from), namespace: None, name: name.map(Text::from) };
                Footprint { reads: vec![objects], ..Footprint::default() }
            }
            Outside::Anything => Footprint::unknown(),
        };
        self.require(&self.run.ledger.lock(), || Need::World(footprint()))
    }

    fn search_path(&self) -> &[PathBuf] {
        let Some(own) = &self.run.options.work_dir else { return &self.context.search_path };
        let replaced =
            |folder: &PathBuf| if *folder == self.context.play.folder { own.clone() } else { folder.clone() };
        self.search_path.get_or_init(|| self.context.search_path.iter().map(replaced).collect())
    }

    /// Most runs never use their folder, and making and removing it would be a tenth of their cost.
    fn work_dir(&self) -> &Path {
        if let Some(folder) = self.run.options.work_dir.as_ref().filter(|folder| !folder.exists())
            && let Err(error) = std::fs::create_dir_all(folder)
        {
            tracing::warn!("cannot make the run's folder {}: {error}", folder.display());
        }
        self.work_dir_to_read()
    }

    fn work_dir_to_read(&self) -> &Path {
        self.run.options.work_dir.as_ref().unwrap_or(&self.context.play.folder)
    }

    fn child_environment(&self) -> Result<Vec<(String, String)>, Error> {
        self.run.services.child_environment()
    }

    fn secrets(&self) -> &Secrets {
        &self.run.services.secrets
    }

    fn caveats(&self) -> &Caveats {
        &self.run.services.cluster.caveats
    }

    fn services(&self) -> &dyn Any {
        self.run.services
    }
}

impl modules::Scope for Scope<'_, '_> {
    fn engine(&self) -> &Engine {
        &self.run.loader.engine
    }

    fn vars_file(&self, path: &Path) -> Result<Map, Diagnostic> {
        self.run.loader.vars_file(path)
    }

    fn jobs(&self) -> &Jobs {
        &self.run.jobs
    }

    fn unblocked(&self) -> BoxFuture<'_, Result<(), Error>> {
        let need = self.blocked_on.lock().take().unwrap_or(Need::Oldest);
        Box::pin(async move { self.wait_for(&need).await })
    }
}
