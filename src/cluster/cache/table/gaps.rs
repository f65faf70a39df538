//! Making up for a gap in the watch: a list is compared with the table, and every difference is announced.
//!
//! That finds all drift because the table records our own reads and writes whether or not the watch is up. The rest
//! of this file is for what the comparison alone would miss: a reply that the list overtook, a cluster that was
//! restored from a backup, and a CRD that came back.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::{DOUBT_LASTS, Life, Table};
use crate::cluster::cache::audience::{Change, Transition};
use crate::cluster::cache::header::{Difference, Header, difference};
use crate::cluster::cache::selection::Key;

/// How many dependents that nobody subscribes to are remembered of a kind that cannot be listed.
const MAX_UNLISTED: usize = 1000;
/// How long before its CRD goes an object's deletion is put down to that. Finalizers can hold a CRD up.
const CRD_REMOVAL_WINDOW: Duration = Duration::from_secs(600);

/// What the table knew when a write was sent.
#[derive(Clone, Copy)]
pub(in crate::cluster::cache) struct Baseline {
    position: u64,
    /// Of the object, if it had an entry.
    version: Option<u64>,
}

impl Table {
    /// To be called before a list is asked for. Returns the version that the list must reach, for `begin_list`.
    pub fn expect_list(&mut self) -> u64 {
        // The list will come after these deletions, so an object that it has is really back.
        let gone = self.entries.iter().filter(|(_, entry)| entry.life == Life::Gone);
        for key in gone.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.discard(&key);
        }
        self.is_rewound = false;
        self.highest_version()
    }

    /// The highest version that the server is known to have reached.
    pub fn highest_version(&self) -> u64 {
        self.position.max(self.newest)
    }

    /// A list at `version`, or zero if it has no numeric one, is about to be replayed.
    pub fn begin_list(&mut self, version: u64, expected: u64) {
        self.is_ordered &= version > 0;
        self.listed_at = version;
        if self.is_ordered && version < expected {
            // The cluster was restored from a backup, so our versions mean nothing.
            self.entries.values_mut().for_each(|entry| (entry.version, entry.life) = (0, Life::Alive));
            self.awaited.clear();
            (self.position, self.newest) = (0, 0);
        }
    }

    /// An object from the list.
    pub fn listed(&mut self, header: &Header<'_>) {
        // A list has the latest of each object up to its own version. If we know a later one, a restore undid that,
        // and the versions have since grown past ours or were bumped.
        let undone = header.version() + 1..=self.listed_at;
        if let Some(entry) = self.entries.get_mut(&Key::of(header)).filter(|entry| undone.contains(&entry.version)) {
            (entry.version, entry.life) = (0, Life::Alive);
        }
        self.watched(header);
    }

    /// The list is complete: whatever is no newer than `version` and was not `listed` is gone.
    pub fn end_list(&mut self, version: u64, listed: impl Fn(&Key) -> bool) {
        let missing = self.entries.iter().filter(|(key, entry)| entry.version <= version && !listed(key));
        for key in missing.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.bury(&key, None, None);
            self.discard(&key);
        }
        // The events that would have cleared these writes are lost.
        for leap in std::mem::take(&mut self.leaps).into_values().filter(|leap| leap.before.is_some()) {
            self.publish_overtaken(&leap.key, leap.before);
        }
        self.advance(version);
    }

    pub fn baseline(&self, key: &Key) -> Baseline {
        Baseline { position: self.position, version: self.version_of(key) }
    }

    /// Looks for signs of a gap in the `reply` to a write, before that is recorded.
    pub fn check_reply(&mut self, reply: &Header<'_>, baseline: Baseline) {
        // A watch from a version that a restored server has yet to reach gets no error, only silence.
        let lowest_possible = baseline.version.unwrap_or(baseline.position + 1);
        self.is_rewound |= self.is_ordered && (1..lowest_possible).contains(&reply.version());
        self.compare_with_list(reply, baseline.position);
    }

    /// Announces what happened to an object between `reply` and a list that overtook it. The request was sent when
    /// the watch was at `position`. The list had no entry to compare with, and no event will come.
    pub fn compare_with_list(&mut self, reply: &Header<'_>, position: u64) {
        let (version, is_overtaken) = (reply.version(), position < self.listed_at);
        if !is_overtaken || !self.is_ordered || !(1..=self.listed_at).contains(&version) {
            return;
        }
        let key = Key::of(reply);
        match self.entries.get(&key) {
            Some(entry) if entry.version > version => {
                let before = reply.snapshot(&self.kind);
                if entry.body.as_ref().is_some_and(|now| difference(&before, now) == Difference::Edit) {
                    self.publish_overtaken(&key, Some(before));
                }
            }
            None if version <= self.position => {
                let mut change = self.change(&key, Transition::Deleted, [None, None], Some(reply), None);
                // It must not be taken for the write that made this version.
                change.version = 0;
                change.labels[0] = Some(reply.labels(&self.kind));
                self.publish(change);
            }
            _ => {}
        }
    }

    /// Bounds the table of a kind that cannot be listed, which nothing else would ever take an entry from. It keeps
    /// what a later list must be compared with: what someone subscribes to, and the newest other dependents.
    pub fn trim(&mut self) {
        let mut unwanted: Vec<_> = (self.entries.iter())
            .filter(|(key, entry)| self.audience.listeners(key, &entry.labels).next().is_none())
            .map(|(key, entry)| ((entry.pinned && entry.life != Life::Gone).then_some(entry.version), key.clone()))
            .collect();
        unwanted.sort_unstable_by(|one, other| other.cmp(one));
        for (rank, (dependent_version, key)) in unwanted.iter().enumerate() {
            if dependent_version.is_none() || rank >= MAX_UNLISTED {
                self.discard(key);
            }
        }
        let mut seen = HashSet::new();
        self.leaps.retain(|_, leap| {
            leap.before.is_some() && self.entries.contains_key(&leap.key) && seen.insert(leap.key.clone())
        });
        self.awaited.clear();
        self.doubts.retain(|_, since| since.elapsed() < DOUBT_LASTS);
        // A missing entry no longer means a missing object.
        (self.newest, self.position, self.listed_at) = (self.highest_version(), 0, 0);
    }

    pub(super) fn note_deletion(&mut self, change: &Change) {
        if change.author.is_none() && !change.owners.is_empty() && !self.kind.is_built_in() {
            self.recent_deletions.insert(change.key.clone(), (Instant::now(), change.owners.clone()));
        }
    }

    /// The kind is still served, so older deletions had nothing to do with its CRD.
    pub fn expire_deletions(&mut self) {
        self.recent_deletions.retain(|_, (when, _)| when.elapsed() < CRD_REMOVAL_WINDOW);
    }

    /// The CRD is back. Tells the owners again of what went with it, which they could not replace at the time.
    pub fn repeat_deletions(&mut self) {
        for (key, (_, owners)) in std::mem::take(&mut self.recent_deletions) {
            if !self.entries.contains_key(&key) {
                let change = self.change(&key, Transition::Deleted, [None, None], None, None);
                self.publish(Change { owners, ..change });
            }
        }
    }
}
