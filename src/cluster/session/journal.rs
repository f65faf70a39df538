//! What one run did with each object, noted as it happens. The operator's inventory is brought up to date from this.

use indexmap::{IndexMap, IndexSet};

use super::Session;
use crate::cluster::cache::Purpose;
use crate::cluster::marks::Ties;
use crate::cluster::{Filter, ObjectRef, Query, Selector};
use crate::value::{Text, Value};

#[derive(Debug, Default)]
pub struct Journal {
    /// In order of first use. Of what lists returned, only the objects that are tied to the resource are here.
    pub objects: IndexMap<ObjectRef, Usage>,
    /// The lists and watches of child processes, whose answers pass by unread.
    pub proxied_lists: IndexSet<Query>,
    /// Whether it listed Jobs or Pods.
    lists_work: bool,
    /// A command wrote to its standard error.
    pub has_complaints: bool,
    /// The first change that a child process made: "created Job shop/migrate".
    pub proxied_change: Option<String>,
    /// The types of the conditions that the run set on its owner.
    pub conditions: IndexSet<Text>,
    /// It was stopped for acting on a stale read, which is no fault of the role's: run it again at once.
    pub stale: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub access: Access,
    /// As the object was last seen, or else as it was sent.
    pub ties: Option<Ties>,
    /// The run sent a request that would create it.
    pub is_created: bool,
    /// The `prune` argument of its tasks. Of several, `false` wins.
    pub prune: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// It was read, or a write was tried.
    #[default]
    Touched,
    /// It was applied, created or patched, even if nothing had to be sent.
    Declared,
    Deleted,
}

impl Journal {
    pub fn declared(&self) -> impl Iterator<Item = &ObjectRef> {
        self.objects.iter().filter(|(_, usage)| usage.access == Access::Declared).map(|(object, _)| object)
    }

    /// Whether the run used `object`, under this kind or another: on OpenShift a Namespace is also a Project.
    pub fn has_used(&self, target: &ObjectRef, object: &Value) -> bool {
        let uid = object["metadata"]["uid"].as_str().map(crate::cluster::digest);
        let may_return = |query: &Query| {
            let Filter::Selectors { labels, .. } = &query.filter else { return false };
            query.kind == target.kind
                && (query.namespace.is_empty() || query.namespace == target.namespace)
                && Selector::parse(labels).is_none_or(|selector| selector.matches(&object["metadata"]["labels"]))
        };
        self.objects.contains_key(target)
            || self.objects.values().any(|usage| usage.ties.is_some_and(|ties| ties.uid == uid))
            || self.proxied_lists.iter().any(may_return)
    }
}

impl Session {
    /// Edits the journal's entry for `object`. Events and the resource itself have none.
    fn note(&self, object: &ObjectRef, edit: impl FnOnce(&mut Usage)) {
        if self.owner().is_some_and(|owner| !owner.is(object)) && object.kind.is_stored() && !object.kind.is_event() {
            edit(self.notes.lock().journal.objects.entry(object.clone()).or_default());
        }
    }

    fn ties(&self, target: &ObjectRef, object: &Value) -> Option<Ties> {
        self.owner().map(|owner| Ties::of(target, object, owner))
    }

    /// Records that the run has an interest in `object`, whatever comes of it.
    pub fn touch(&self, object: &ObjectRef) {
        if object.kind.is("", "Secret") {
            self.secrets.note_secret_name(&object.name);
        }
        self.note(object, |_| {});
        self.parent.get().and_then(std::sync::Weak::upgrade).inspect(|parent| parent.touch(object));
    }

    pub fn note_complaint(&self) {
        self.notes.lock().journal.has_complaints = true;
    }

    /// Records a task's `prune` argument for `object`.
    pub fn ask_prune(&self, object: &ObjectRef, prune: bool) {
        self.note(object, |usage| usage.prune = Some(prune && usage.prune != Some(false)));
    }

    pub(in crate::cluster) fn note_read(&self, query: &Query, found: &[Value]) {
        let named = query.object();
        named.iter().for_each(|object| self.touch(object));
        if named.is_none() && query.kind.runs_to_an_end() {
            self.notes.lock().journal.lists_work = true;
        }
        if named.is_none() && self.parent.get().is_some() {
            found.iter().for_each(|object| self.touch(&ObjectRef::of(&query.kind, object)));
        }
        for object in found {
            let target = named.clone().unwrap_or_else(|| ObjectRef::of(&query.kind, object));
            if let Some(ties) = self.ties(&target, object).filter(|ties| named.is_some() || ties.is_tied()) {
                self.note(&target, |usage| usage.ties = Some(ties));
            }
        }
    }

    pub(in crate::cluster) fn note_proxied_list(&self, query: Query) {
        self.notes.lock().journal.proxied_lists.insert(query);
    }

    pub(in crate::cluster) fn note_proxied_change(&self, verb: &str, object: &ObjectRef) {
        self.notes.lock().journal.proxied_change.get_or_insert_with(|| format!("{verb} {object}"));
    }

    /// To be called before `body` is sent to create `object` or to hold it, since the reply may never come.
    pub(in crate::cluster) fn note_sending(&self, object: &ObjectRef, body: &Value, creates: bool) {
        let sent = self.ties(object, body).map(|ties| Ties { uid: None, ..ties });
        self.note(object, |usage| match (&mut usage.ties, sent) {
            (Some(ties), Some(sent)) if !creates => ties.is_held |= sent.is_held,
            _ => (usage.ties, usage.is_created) = (sent, usage.is_created || creates),
        });
    }

    /// Records that the run wants `target` to exist, and that it now is `object`.
    pub fn declare(&self, target: &ObjectRef, object: &Value) {
        self.expect(target);
        let ties = self.ties(target, object);
        self.note(target, |usage| usage.ties = ties);
    }

    /// As [`Session::declare`], for an object that the run has not seen.
    pub fn expect(&self, target: &ObjectRef) {
        let Some(owner) = self.owner().filter(|owner| !owner.is(target)) else { return };
        if let Some((cluster, store)) = self.cluster.get().zip(self.store(&target.kind, &target.namespace)) {
            cluster.cache.take_interest(owner, &store, &target.into(), Purpose::Health);
        }
        self.note(target, |usage| usage.access = Access::Declared);
    }

    /// Records that the server has taken a creation, and given `created` its name if `sent` had none.
    pub(in crate::cluster) fn note_created(&self, sent: &ObjectRef, created: &Value) {
        let target = ObjectRef::of(&sent.kind, created);
        if sent.name.is_empty() {
            self.notes.lock().journal.objects.shift_remove(sent);
            self.note(&target, |usage| usage.is_created = true);
        }
        self.note_if_unrepeatable(sent);
    }

    /// For the creation of `object`: whether the next run might well create something again.
    pub(super) fn note_if_unrepeatable(&self, object: &ObjectRef) {
        let journal = &self.notes.lock().journal;
        let is_numbered =
            journal.lists_work && object.kind.runs_to_an_end() && object.name.ends_with(|c: char| c.is_ascii_digit());
        if !object.kind.is_stored() {
            return;
        }
        if object.name.is_empty() || is_numbered || self.caveats.is_volatile_name(&object.name) {
            self.caveats.note_unrepeatable("created an object with a generated name");
        } else if journal.objects.get(object).is_some_and(|usage| usage.access == Access::Deleted) {
            self.caveats.note_unrepeatable("deleted an object and created it again");
        }
    }

    pub(in crate::cluster) fn note_deleted(&self, object: &ObjectRef) {
        self.note(object, |usage| usage.access = Access::Deleted);
    }

    /// Records that the role, and not the operator, speaks for these conditions of `object`.
    pub fn claim_conditions(&self, object: &ObjectRef, conditions: &Value) {
        if self.is_owner(object) {
            let types = conditions.items().filter_map(|condition| condition["type"].as_str());
            self.notes.lock().journal.conditions.extend(types.map(Into::into));
        }
    }
}
