//! What is known of one kind in one scope. It does no I/O: the watch, reads and writes all report here.
//!
//! Every object has a small entry, so that absence is known. Only those that someone wants have a body.
//! An entry only moves to a higher version, whoever brings it, so a late event never undoes a write.
//! `gaps` has the exception, and all else that makes up for events which the watch never delivered.

mod gaps;
mod writes;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) use self::gaps::Baseline;
use self::writes::Flight;
pub(in crate::cluster) use self::writes::Landing;
use super::audience::{Audience, Author, Change, Controller, Recipient, Ticket, Transition};
use super::header::{Difference, Header, Labels, difference};
use super::selection::{Key, LabelIndex, Selection};
use crate::cluster::{Kind, Snapshot};

/// By then a write whose reply was lost has been through the watch, or will never happen.
const DOUBT_LASTS: Duration = Duration::from_secs(120);

struct Entry {
    version: u64,
    uid: u64,
    labels: Labels,
    body: Option<Snapshot>,
    /// It is of a primary kind or names one as its owner, so its body stays without a subscription.
    pinned: bool,
    life: Life,
    /// The last version that changed anything but the status.
    edited_at: u64,
    /// Digests of writes that are known to change nothing.
    settled: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Alive,
    /// We asked for its deletion, so its end is our own doing.
    Dismissed,
    /// Known to be gone ahead of the watch. The entry stays to keep late events from reviving it.
    Gone,
}

/// A write whose reply took its entry ahead of the watch, and so perhaps past someone else's change.
struct Leap {
    key: Key,
    from: u64,
    before: Option<Snapshot>,
}

pub(super) struct Table {
    kind: Arc<Kind>,
    all_controllers: Vec<Arc<Controller>>,
    pub audience: Audience,
    entries: BTreeMap<Key, Entry>,
    /// Built when a selector is first used.
    index: Option<LabelIndex>,
    /// The watch has delivered everything up to this version.
    pub position: u64,
    /// The highest version seen by any route.
    pub newest: u64,
    flights: HashMap<Key, Flight>,
    /// Versions that we made and have yet to see.
    awaited: HashMap<Key, Vec<(u64, Author)>>,
    /// By the version that they made.
    leaps: BTreeMap<u64, Leap>,
    doubts: HashMap<Key, Instant>,
    /// The version of the latest list, from its first page on.
    listed_at: u64,
    /// False once a list or an object has come without a numeric version. The table then cannot know that it is
    /// current, so it tells of changes but answers no read.
    pub is_ordered: bool,
    /// A reply has shown that the server's versions went backwards. Only a list mends that.
    pub is_rewound: bool,
    /// The dependents of a custom kind that someone else deleted lately, perhaps by removing the CRD, and their owners.
    recent_deletions: HashMap<Key, (Instant, Vec<Recipient>)>,
}

impl Table {
    pub fn new(kind: Arc<Kind>, all_controllers: Vec<Arc<Controller>>) -> Table {
        let is_primary = |one: &&Arc<Controller>| (&one.api_version, &one.kind) == (&kind.api_version, &kind.name);
        let audience = Audience::new(all_controllers.iter().find(is_primary).cloned());
        Table {
            kind,
            all_controllers,
            audience,
            entries: BTreeMap::new(),
            index: None,
            position: 0,
            newest: 0,
            flights: HashMap::new(),
            awaited: HashMap::new(),
            leaps: BTreeMap::new(),
            doubts: HashMap::new(),
            listed_at: 0,
            is_ordered: true,
            is_rewound: false,
            recent_deletions: HashMap::new(),
        }
    }

    pub fn peek(&self, key: &Key) -> Option<Snapshot> {
        self.entries.get(key)?.body.clone()
    }

    /// `None` if the server must be asked.
    pub fn select(&mut self, selection: &Selection) -> Option<Vec<Snapshot>> {
        let unsure = match selection {
            Selection::Named(key) => self.is_unsure(key),
            Selection::Labelled { namespace, .. } => {
                self.doubts.keys().chain(self.awaited.keys()).any(|key| key.is_in(namespace))
            }
        };
        if unsure || !self.is_reliable() {
            return None;
        }
        self.keys(selection).iter().map(|key| self.peek(key)).collect()
    }

    fn is_reliable(&self) -> bool {
        self.is_ordered && !self.is_rewound
    }

    fn is_unsure(&self, key: &Key) -> bool {
        self.doubts.contains_key(key) || self.awaited.contains_key(key)
    }

    pub fn keys(&mut self, selection: &Selection) -> Vec<Key> {
        let mut keys = match selection {
            Selection::Named(key) => vec![key.clone()],
            Selection::Labelled { namespace, selector, .. } => {
                let index = self.index.get_or_insert_with(|| {
                    let mut index = LabelIndex::default();
                    self.entries.iter().for_each(|(key, entry)| index.insert(key, &entry.labels));
                    index
                });
                index.candidates(namespace, selector).unwrap_or_else(|| {
                    let from = self.entries.range(Key::first_in(namespace)..).map(|(key, _)| key);
                    from.take_while(|key| key.is_in(namespace)).cloned().collect()
                })
            }
        };
        let selected = |key: &Key, entry: &Entry| entry.life != Life::Gone && selection.contains(key, &entry.labels);
        keys.retain(|key| self.entries.get(key).is_some_and(|entry| selected(key, entry)));
        keys
    }

    pub fn unsubscribe(&mut self, ticket: Ticket) {
        let Some(selection) = self.audience.remove(ticket) else { return };
        for key in self.keys(&selection) {
            let Some(entry) = self.entries.get_mut(&key) else { continue };
            if !entry.pinned && self.audience.listeners(&key, &entry.labels).next().is_none() {
                (entry.body, entry.settled) = (None, Vec::new());
            }
        }
    }

    /// An object from the watch.
    pub fn watched(&mut self, header: &Header<'_>) {
        let (key, version) = (Key::of(header), header.version());
        self.is_ordered &= version > 0;
        if self.version_of(&key).is_some_and(|known| version < known) && !self.leaps.contains_key(&version) {
            let leap = self.leaps.range(version..).find(|(_, leap)| leap.key == key && leap.from < version);
            let before = leap.and_then(|(_, leap)| leap.before.clone());
            if before
                .as_ref()
                .is_some_and(|before| difference(before, &header.snapshot(&self.kind)) != Difference::Status)
            {
                self.publish_overtaken(&key, before);
            }
        }
        self.put(key, header, None);
    }

    /// Announces, late, an outsider's edit that a write of ours came after.
    fn publish_overtaken(&mut self, key: &Key, before: Option<Snapshot>) {
        let Some(now) = self.entries.get(key).filter(|entry| entry.life != Life::Gone) else { return };
        let mut change = self.change(key, Transition::Edited, [Some(now), Some(now)], None, None);
        (change.version, change.bodies[0]) = (0, before);
        self.publish(change);
    }

    pub fn watched_deletion(&mut self, header: &Header<'_>) {
        let key = Key::of(header);
        if self.entries.get(&key).is_some_and(|entry| entry.uid == header.uid() || entry.version <= header.version()) {
            self.bury(&key, Some(header), None);
            self.discard(&key);
        }
    }

    pub fn advance(&mut self, version: u64) {
        self.position = self.position.max(version);
        while let Some(leap) = self.leaps.first_entry().filter(|leap| *leap.key() <= version) {
            leap.remove();
        }
        self.awaited.retain(|_, ours| ours.iter().any(|(awaited, _)| *awaited > version));
        self.doubts.retain(|_, since| since.elapsed() < DOUBT_LASTS);
    }

    /// An object from a read of the server.
    pub fn fetched(&mut self, header: &Header<'_>) {
        let key = Key::of(header);
        self.doubts.remove(&key);
        // Without a version, there is no telling whether it is newer than what the watch has brought.
        if header.version() > 0 || !self.entries.contains_key(&key) {
            self.put_unless_outlived(key, header, None);
        }
    }

    pub fn version_of(&self, key: &Key) -> Option<u64> {
        self.entries.get(key).map(|entry| entry.version)
    }

    /// The server had no such object when asked, at which time the entry was at `version`.
    pub fn fetched_nothing(&mut self, key: &Key, version: Option<u64>) {
        self.doubts.remove(key);
        if self.version_of(key) == version {
            self.bury(key, None, None);
        }
    }

    /// If the watch is past this version and we have no entry, the object has since been deleted.
    fn put_unless_outlived(&mut self, key: Key, header: &Header<'_>, author: Option<&Author>) {
        if header.version() > self.position || self.position == 0 || self.entries.contains_key(&key) {
            self.put(key, header, author);
        }
    }

    fn put(&mut self, key: Key, header: &Header<'_>, author: Option<&Author>) {
        let (version, uid, labels) = (header.version(), header.uid(), header.labels(&self.kind));
        let pinned = self.audience.controller.is_some() || self.all_controllers.iter().any(|one| one.owns(header));
        let wanted = pinned || self.audience.listeners(&key, &labels).next().is_some();
        let is_repeat = |known: &Entry| {
            version > 0 || known.body.as_ref().is_some_and(|body| header.is_version_of(&self.kind, body))
        };
        match self.entries.get_mut(&key) {
            Some(known) if version < known.version || (known.life == Life::Gone && known.uid == uid) => return,
            Some(known) if version == known.version && is_repeat(known) => {
                known.body = known.body.take().or_else(|| wanted.then(|| header.snapshot(&self.kind)));
                return;
            }
            _ => self.newest = self.newest.max(version),
        }
        let body = wanted.then(|| header.snapshot(&self.kind));
        let mut new =
            Entry { version, uid, labels, body, pinned, life: Life::Alive, edited_at: version, settled: vec![] };
        let mut old = self.discard(&key).filter(|old| old.life != Life::Gone);
        let transition = old.as_mut().map_or(Transition::Created, |old| self.succeed(old, &mut new));
        if author.is_some() && version > 0 {
            let (from, before) = old.as_ref().map_or((version, None), |old| (old.version, old.body.clone()));
            self.leaps.insert(version, Leap { key: key.clone(), from, before });
        }
        let author = author.cloned().or_else(|| self.author_of(&key, version, new.life));
        self.publish(self.change(&key, transition, [old.as_ref(), Some(&new)], Some(header), author));
        self.index.iter_mut().for_each(|index| index.insert(&key, &new.labels));
        self.entries.insert(key, new);
    }

    /// Carries over to `new` what still holds of `old`.
    fn succeed(&self, old: &mut Entry, new: &mut Entry) -> Transition {
        if old.uid != new.uid {
            return if old.life == Life::Dismissed { Transition::Created } else { Transition::Edited };
        }
        new.life = old.life;
        match old.body.as_ref().zip(new.body.as_ref()).map(|(old, new)| difference(old, new)) {
            None | Some(Difference::Edit) => return Transition::Edited,
            // Without the subresource, the status is a field like any other, and a write may set it.
            Some(Difference::Status) if self.kind.has_subresource("status") => {
                (new.edited_at, new.settled) = (old.edited_at, std::mem::take(&mut old.settled));
            }
            Some(_) => {}
        }
        Transition::Progressed
    }

    fn author_of(&mut self, key: &Key, version: u64, life: Life) -> Option<Author> {
        let mut ours = self.awaited.remove(key).unwrap_or_default();
        let author = ours.iter().find(|(awaited, _)| *awaited == version).map(|(_, us)| us.clone());
        ours.retain(|(awaited, _)| *awaited > version);
        if !ours.is_empty() {
            self.awaited.insert(key.clone(), ours);
        }
        author.or((life == Life::Dismissed).then_some(Author(None)))
    }

    /// Marks the object as gone and says so, unless that was known.
    fn bury(&mut self, key: &Key, last: Option<&Header<'_>>, author: Option<&Author>) {
        let Some(mut entry) = self.entries.remove(key) else { return };
        if entry.life != Life::Gone {
            let version = last.map_or(entry.version, Header::version);
            let author = author.cloned().or_else(|| self.author_of(key, version, entry.life));
            let change = self.change(key, Transition::Deleted, [Some(&entry), None], last, author);
            self.note_deletion(&change);
            self.publish(change);
        }
        (entry.life, entry.body, entry.settled) = (Life::Gone, None, Vec::new());
        self.entries.insert(key.clone(), entry);
    }

    fn discard(&mut self, key: &Key) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        self.index.iter_mut().for_each(|index| index.remove(key, &entry.labels));
        Some(entry)
    }

    /// `header` is the latest that the server sent of the object.
    fn change(
        &self,
        key: &Key,
        transition: Transition,
        states: [Option<&Entry>; 2],
        header: Option<&Header<'_>>,
        author: Option<Author>,
    ) -> Change {
        let bodies = states.map(|entry| entry?.body.clone());
        let mut owners = Vec::new();
        let needs_old = header.is_none() || transition == Transition::Edited;
        let before = bodies[0].as_ref().filter(|_| needs_old).and_then(|old| Header::parse(&old.0).ok());
        before.iter().chain(header).for_each(|header| self.audience.add_owners(header, &mut owners));
        let labels = states.map(|entry| Some(entry?.labels.clone()));
        Change {
            key: key.clone(),
            version: header.map_or(0, Header::version),
            transition,
            labels,
            bodies,
            owners,
            author,
        }
    }

    fn publish(&mut self, change: Change) {
        match self.flights.get_mut(&change.key) {
            Some(flight) => flight.held_back.push(change),
            None => self.audience.announce(&self.kind, change),
        }
    }
}

#[cfg(test)]
mod tests;
