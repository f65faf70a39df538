//! For each resource, the objects that its runs created or applied, by any route. Pruning, holds and `Ready` read it.
//!
//! It lives in memory. Each run's journal brings it up to date, and after a restart `scan` rebuilds it from the owner
//! references and marks on the objects. It only says where to look: whatever is deleted or released is first read from
//! the server and judged by `rules`. `prune` acts after a run, `cleanup` when the resource goes, and `health` reads.

mod cleanup;
mod health;
mod presence;
mod prune;
pub mod rules;
mod scan;

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
pub use prune::{CompleteRun, Pruning};
pub use scan::{Scans, Stage, scan};

use super::resource::Key;
use crate::cluster::health::{Health, Trouble};
use crate::cluster::marks::{Prune, Ties};
use crate::cluster::{Access, Journal, ObjectRef, Owner};

/// The inventories of one watch. One name has several while earlier resources of that name have left objects behind.
#[derive(Default)]
pub struct Inventories(Mutex<HashMap<Key, Vec<Arc<Inventory>>>>);

pub struct Inventory {
    pub owner: Owner,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: IndexMap<ObjectRef, Entry>,
    /// How the resource was deleted, if this process saw that.
    deletion: Option<Deletion>,
    /// Whether a run of this process has been complete, so that all which the resource declares is known.
    is_complete: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Deletion {
    Cascading,
    /// `--cascade=orphan`: its objects are to stay.
    Orphaning,
}

#[derive(Clone, Default)]
struct Entry {
    ties: Ties,
    /// What the last run did with it. `None` if that left it alone.
    access: Option<Access>,
    /// The resource's generation when a run last declared it. `None` if no run of this process has.
    generation: Option<i64>,
    /// A later object was made from the same `generateName`.
    is_superseded: bool,
    /// It is no longer declared, and has been reported as kept.
    is_kept: bool,
    /// How the Job or Pod ended. This outlasts its removal.
    ending: Option<Box<Health>>,
    /// As last worked out. It holds while `is_current`.
    trouble: Option<Box<Trouble>>,
    is_current: bool,
}

impl Entry {
    fn new(object: &ObjectRef, ties: Ties) -> Entry {
        Entry { ties, is_current: !crate::cluster::health::applies_to(&object.kind), ..Entry::default() }
    }
}

/// How far a run got, which decides what its silence about an object means.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    Failed,
    /// It succeeded, but ended early, left tasks out or excused a failure.
    Partial,
    Complete,
}

impl Inventories {
    pub fn of(&self, owner: &Owner) -> Arc<Inventory> {
        let mut all = self.0.lock();
        let named = all.entry(owner.into()).or_insert_with(|| Vec::with_capacity(1));
        named.iter().find(|known| known.owner.uid == owner.uid).cloned().unwrap_or_else(|| {
            let inventory = Arc::new(Inventory { owner: owner.clone(), state: Mutex::default() });
            named.push(inventory.clone());
            inventory
        })
    }

    /// Those of the resources called `key`, past and present.
    pub fn named(&self, key: &Key) -> Vec<Arc<Inventory>> {
        self.0.lock().get(key).cloned().unwrap_or_default()
    }

    fn remove(&self, owner: &Owner) {
        let (mut all, key) = (self.0.lock(), Key::from(owner));
        all.get_mut(&key).into_iter().for_each(|named| named.retain(|known| known.owner.uid != owner.uid));
        if all.get(&key).is_some_and(Vec::is_empty) {
            all.remove(&key);
        }
    }

    /// Whether `object` is a Namespace that holds a live resource other than `owner`, an object of one, or an object
    /// with `prune: false`. Deleting it would take those along.
    fn is_namespace_in_use(&self, object: &ObjectRef, owner: &Owner) -> bool {
        let uses_it = |inventory: &Arc<Inventory>| {
            let state = inventory.state.lock();
            let is_other = inventory.owner.uid != owner.uid && state.deletion.is_none();
            let mut inside = state.entries.iter().filter(|(it, _)| it.namespace == object.name);
            is_other && inventory.owner.namespace == object.name
                || inside.any(|(_, entry)| is_other || entry.ties.prune == Some(Prune::Protected))
        };
        object.kind.is("", "Namespace") && self.0.lock().values().flatten().any(uses_it)
    }

    pub fn retain(&self, is_kept: impl Fn(&Key) -> bool) {
        self.0.lock().retain(|key, _| is_kept(key));
    }
}

/// Whether anything would read the entry of an object with these ties, while no run declares it.
fn is_worth_keeping(object: &ObjectRef, ties: &Ties) -> bool {
    let has_marks = ties.is_held || ties.is_claimed || ties.prune.is_some_and(|prune| prune != Prune::Never);
    has_marks || crate::cluster::health::applies_to(&object.kind) || ties.is_owned && holds_role_secrets(object)
}

/// Helm's records are whole compressed releases, which no task prints.
fn holds_role_secrets(object: &ObjectRef) -> bool {
    object.kind.is("", "Secret") && !object.name.starts_with("sh.helm.release.")
}

impl Inventory {
    /// Takes in what a run of `generation` did.
    pub fn record(&self, journal: &Journal, generation: i64, coverage: Coverage) {
        let State { entries, is_complete, .. } = &mut *self.state.lock();
        *is_complete |= coverage == Coverage::Complete;
        let new_prefixes: Vec<_> = (journal.objects.iter().filter(|(_, usage)| usage.is_created))
            .filter_map(|(object, usage)| Some((&object.kind, &object.namespace, usage.ties?.prefix?)))
            .collect();
        for (object, entry) in entries.iter_mut() {
            let is_renewed = |prefix| new_prefixes.contains(&(&object.kind, &object.namespace, prefix));
            entry.is_superseded |= entry.ties.prefix.is_some_and(is_renewed);
            // An object without a status has only its existence to show, which the run has just seen to.
            let has_status = crate::cluster::health::applies_to(&object.kind);
            (entry.access, entry.is_current) = (None, !has_status);
            entry.trouble.take_if(|_| !has_status);
        }
        for (object, usage) in journal.objects.iter().filter(|(object, _)| !object.name.is_empty()) {
            let ties = usage.ties.unwrap_or_default();
            let belongs = usage.access == Access::Declared || ties.is_tied() && is_worth_keeping(object, &ties);
            if !belongs && !entries.contains_key(object) {
                continue;
            }
            let entry = entries.entry(object.clone()).or_insert_with(|| Entry::new(object, Ties::default()));
            if let Some(mut ties) = usage.ties {
                if entry.ties.uid.zip(ties.uid).is_some_and(|(known, seen)| known != seen) {
                    // Whatever its marks say, another object of this name is ours only if this run made it.
                    ties.prune = ties.prune.filter(|_| usage.is_created);
                    *entry = Entry::new(object, ties);
                } else if ties.uid.is_none() {
                    // A creation was refused or never answered, so the object that was there may still be.
                    (ties.prune, ties.is_held) = (entry.ties.prune.or(ties.prune), entry.ties.is_held || ties.is_held);
                } else if entry.ties.uid.is_some() && entry.ties.prune.is_none() && !usage.is_created {
                    ties.prune = None;
                }
                entry.ties = ties;
            }
            (entry.access, entry.is_kept) = (Some(usage.access), false);
            if usage.access == Access::Declared {
                entry.generation = Some(generation);
            }
        }
        entries.retain(|object, entry| match entry.access {
            Some(Access::Deleted) => entry.ties.is_held,
            Some(_) => true,
            // What is not the resource's own matters only while its role applies it.
            None if entry.ties.is_tied() && is_worth_keeping(object, &entry.ties) || coverage == Coverage::Failed => {
                true
            }
            None => coverage == Coverage::Partial && entry.generation == Some(generation),
        });
        entries.shrink_to_fit();
    }

    /// Adds what a scan has found. Returns whether that is news.
    fn discover(&self, object: ObjectRef, ties: Ties) -> bool {
        let mut state = self.state.lock();
        let is_new = !state.entries.contains_key(&object);
        let entry = state.entries.entry(object).or_insert_with_key(|object| Entry::new(object, ties));
        entry.ties.is_held |= ties.is_held;
        is_new || ties.is_held
    }

    pub fn note_deletion(&self, deletion: Deletion) {
        let known = &mut self.state.lock().deletion;
        *known = known.filter(|known| *known == Deletion::Orphaning).or(Some(deletion));
    }

    /// The resource's own Secrets.
    pub fn secrets(&self) -> Vec<ObjectRef> {
        let owned = self.select(|object, entry| entry.ties.is_owned && holds_role_secrets(object));
        owned.into_iter().map(|(object, _)| object).collect()
    }

    /// What is no longer declared, and stays because it is data or is protected.
    pub fn kept(&self) -> Vec<ObjectRef> {
        self.select(|_, entry| entry.is_kept).into_iter().map(|(object, _)| object).collect()
    }

    /// Copies, so that no lock is held while the server is asked.
    fn select(&self, is_wanted: impl Fn(&ObjectRef, &Entry) -> bool) -> Vec<(ObjectRef, Entry)> {
        let entries = &self.state.lock().entries;
        let wanted = entries.iter().filter(|(object, entry)| is_wanted(object, entry));
        wanted.map(|(object, entry)| (object.clone(), entry.clone())).collect()
    }

    fn edit(&self, object: &ObjectRef, edit: impl FnOnce(&mut Entry)) {
        self.state.lock().entries.get_mut(object).map(edit);
    }

    fn forget(&self, object: &ObjectRef) {
        self.state.lock().entries.swap_remove(object);
    }
}
