//! Which tasks cannot be foreseen: those with effects that no dry run shows, those that wait for the cluster to act,
//! and those that use what such a task would have left behind.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexSet;
use parking_lot::Mutex;

use crate::cluster::{Error, Kind, ObjectRef, Query};
use crate::executor::{Foresight, ItemEnding};
use crate::graph::Objects;
use crate::modules::{Action, Args, Module};
use crate::playbook::{Loader, Stop, Task, TaskAction};
use crate::value::{Map, Text};

/// A task, as the plan names it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Named {
    pub label: Text,
    pub place: String,
}

/// The call of a module.
pub struct Author {
    pub task: Named,
    /// By `no_log`, which is rendered only afterwards.
    pub is_hidden: AtomicBool,
}

#[derive(Default)]
pub struct Doubts {
    item: Mutex<Item>,
    gaps: Mutex<Gaps>,
    left_out: Mutex<IndexSet<(Named, String)>>,
}

/// The task, or item of a loop, that is under way.
#[derive(Default)]
struct Item {
    doubt: Option<String>,
    author: Option<Arc<Author>>,
    wait: Option<Wait>,
}

/// What became of a `wait: true`.
#[derive(Clone, Copy, PartialEq)]
enum Wait {
    /// A write went without it.
    Dropped,
    /// A read was given no time.
    Cut,
}

/// What the tasks that were left out would have done. Each part says where the first such task is.
#[derive(Default)]
struct Gaps {
    variables: HashMap<Text, String>,
    any_variable: Option<String>,
    files: Option<String>,
    written: Vec<(Objects, String)>,
    read: Vec<Objects>,
    /// An item of the task that is under way was left out.
    in_this_task: bool,
}

impl Doubts {
    pub fn begin_run(&self) {
        *self.gaps.lock() = Gaps::default();
    }

    /// Leaves out the item that is under way. The first reason stands.
    pub fn raise(&self, reason: impl Into<String>) -> Error {
        Error::Invalid(self.item.lock().doubt.get_or_insert_with(|| reason.into()).clone())
    }

    pub fn author(&self) -> Option<Arc<Author>> {
        self.item.lock().author.clone()
    }

    /// Each with the reason.
    pub fn left_out(&self) -> Vec<(Named, String)> {
        self.left_out.lock().iter().cloned().collect()
    }

    /// Where a task that was left out could have changed the answer to `query`. One whose object has no known name
    /// is held only against an empty answer.
    pub fn missed_writer(&self, query: &Query, is_empty: bool) -> Option<String> {
        let name = query.object().map(|object| object.name);
        let matters = |objects: &Objects| match objects.name.as_ref().zip(name.as_ref()) {
            Some((written, read)) => written == read,
            None => is_empty,
        };
        let gaps = self.gaps.lock();
        let found = gaps.written.iter().find(|(objects, _)| may_be_of(objects, &query.kind) && matters(objects));
        found.map(|(_, place)| place.clone())
    }

    /// Whether a task that was left out might have kept `object` from being pruned.
    pub fn may_be_wanted(&self, object: &ObjectRef) -> bool {
        let gaps = self.gaps.lock();
        let mut used = gaps.written.iter().map(|(objects, _)| objects).chain(&gaps.read);
        used.any(|it| may_be_of(it, &object.kind) && it.name.as_ref().is_none_or(|name| *name == object.name))
    }

    fn refusal(&self, task: &Task, module: &Module, given: &Args) -> Option<String> {
        let (name, footprint) = (module.short_name(), module.footprint_of(given.all(), true));
        let looks_at_files = matches!(name, "stat" | "slurp" | "find")
            || ["src", "file", "dir"].iter().any(|name| given.str(name).is_some_and(|path| path.starts_with('/')));
        Some(match &self.gaps.lock().files {
            _ if task.time_limit.is_some() => "it runs in the background".to_owned(),
            _ if footprint.unknown || footprint.writes_files => format!("`{name}` has effects that no dry run shows"),
            _ if footprint.waits && module.param("wait").is_none() && name != "setup" => format!("`{name}` waits"),
            Some(place) if looks_at_files => format!("it reads files that {place} may write"),
            _ => return None,
        })
    }

    /// Why the item is not to be believed, though nothing stopped it.
    fn afterthought(&self, task: &Task, wait: Option<Wait>, ending: &ItemEnding<'_>) -> Option<String> {
        let gaps = self.gaps.lock();
        let is_result_kept = task.register.is_some() && ending.result["changed"].is_truthy();
        let has_found_nothing = !ending.has_failed && !ending.result["resources"].is_truthy();
        let message = ending.result["msg"].as_str().unwrap_or_default();
        let lacks = |words: &[&str]| ending.has_failed && words.iter().any(|word| message.contains(word));
        match (wait, &gaps.any_variable, &gaps.files) {
            (Some(Wait::Dropped), ..) if is_result_kept && !ending.has_failed => {
                Some("its write is shown, but its result is known only after its wait".to_owned())
            }
            (Some(Wait::Cut), ..) if lacks(&["waiting"]) || has_found_nothing => Some(WAITS.to_owned()),
            (_, Some(place), _) if lacks(&["undefined"]) => Some(format!("it may need variables that {place} sets")),
            (.., Some(place)) if lacks(&["ould not find", "ould not locate", "No such file"]) => {
                Some(format!("it reads files that {place} may write"))
            }
            _ => None,
        }
    }
}

const WAITS: &str = "it waits for the cluster to act";

impl Foresight for Doubts {
    fn begin_item(&self) {
        *self.item.lock() = Item::default();
    }

    fn may_read(&self, variable: &str) -> bool {
        let Some(place) = self.gaps.lock().variables.get(variable).cloned() else { return true };
        self.raise(format!("it uses `{variable}`, from {place}"));
        false
    }

    fn may_cause_effects(&self) -> bool {
        self.raise("a template calls a plugin, or a lookup that has effects");
        false
    }

    fn arguments(&self, task: &Task, action: &Action, given: &Args) -> Option<Map> {
        let refusal = match action.native() {
            Some(module) => self.refusal(task, module, given),
            None => Some(format!("`{}` is a plugin", task.action_name)),
        };
        let mut item = self.item.lock();
        item.doubt = item.doubt.take().or(refusal);
        item.author = Some(Arc::new(Author { task: named(task), is_hidden: AtomicBool::new(false) }));
        let mut arguments = given.all().clone();
        if given.flag("wait") && action.native().is_some_and(|module| module.param("wait_timeout").is_some()) {
            let is_write = action.footprint(&arguments, true).has_side_effects();
            item.wait = Some(if is_write { Wait::Dropped } else { Wait::Cut });
            arguments.update(&crate::value::map! { "wait" => !is_write, "wait_timeout" => 0 });
        }
        item.doubt.is_none().then_some(arguments)
    }

    fn would_retry(&self) {
        self.raise(WAITS);
    }

    fn end_item(&self, task: &Task, loader: &Loader, ending: ItemEnding<'_>) -> bool {
        let Item { doubt, author, wait } = std::mem::take(&mut *self.item.lock());
        author.iter().for_each(|author| author.is_hidden.store(ending.is_hidden, Ordering::Relaxed));
        let afterthought = || self.afterthought(task, wait, &ending);
        let has_acted = doubt.is_none() && wait == Some(Wait::Dropped) && !ending.has_failed;
        let Some(mut reason) = doubt.or_else(afterthought) else { return false };
        if let Some(notify) = &task.context.keywords.notify {
            reason += &format!(", and may notify {}", notify.value.raw().repr());
        }
        self.gaps.lock().add(task, loader, has_acted);
        self.left_out.lock().insert((named(task), reason));
        true
    }

    fn end_task(&self, task: &Task, facts: &Map) {
        let mut gaps = self.gaps.lock();
        if !std::mem::take(&mut gaps.in_this_task) {
            gaps.variables.retain(|name, _| !facts.contains_key(name) && task.register.as_ref() != Some(name));
        }
    }
}

impl Gaps {
    /// If it `has_acted`, only its result is missing.
    fn add(&mut self, task: &Task, loader: &Loader, has_acted: bool) {
        let place = task.place.to_string();
        self.in_this_task = matches!(task.action, TaskAction::Module(_));
        if has_acted {
            return self.variables.extend(task.register.clone().map(|name| (name, place)));
        }
        let mut is_whole = true;
        let toured = loader.tour(task, &mut |stop| match stop {
            Stop::Task(route) => self.add_one(route.task, &place),
            Stop::Unknown(_) => is_whole = false,
        });
        if toured.is_err() || !is_whole {
            self.written.push((Objects::default(), place.clone()));
            self.files.get_or_insert_with(|| place.clone());
            self.any_variable.get_or_insert(place);
        }
    }

    fn add_one(&mut self, task: &Task, place: &str) {
        self.variables.extend(task.register.clone().map(|name| (name, place.to_owned())));
        let TaskAction::Module(call) = &task.action else { return };
        let effects = task.own_effects();
        self.variables.extend(effects.writes.listed.into_iter().map(|name| (name, place.to_owned())));
        if effects.writes.any {
            self.any_variable.get_or_insert_with(|| place.to_owned());
        }
        if effects.footprint.writes_files || effects.footprint.unknown {
            self.files.get_or_insert_with(|| place.to_owned());
        }
        let unnamed = (effects.footprint.unknown && call.may_use_cluster_unseen()).then(Objects::default);
        self.written.extend(effects.footprint.writes.into_iter().chain(unnamed).map(|it| (it, place.to_owned())));
        self.read.extend(effects.footprint.reads);
    }
}

fn named(task: &Task) -> Named {
    Named { label: task.label.clone(), place: task.place.to_string() }
}

fn may_be_of(objects: &Objects, kind: &Kind) -> bool {
    objects.kind.as_deref().is_none_or(|name| {
        let mut names = [&kind.plural, &kind.singular].into_iter().chain(&kind.short_names);
        names.any(|known| known.eq_ignore_ascii_case(name))
    })
}
