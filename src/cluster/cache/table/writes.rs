//! Our own writes, as the table sees them: in flight, landed, and known to change nothing.

use std::time::Instant;

use super::{Life, Table};
use crate::cluster::Error;
use crate::cluster::cache::audience::{Author, Change, Transition};
use crate::cluster::cache::header::Header;
use crate::cluster::cache::selection::Key;

/// More than any role writes to one object.
const SETTLED_PER_OBJECT: usize = 32;

/// The writes to one object that await their replies. Its changes are held back until we know which are ours.
#[derive(Default)]
pub(super) struct Flight {
    writers: usize,
    pub held_back: Vec<Change>,
}

/// How a write of ours ended.
pub(in crate::cluster) enum Landing<'a> {
    Stored(&'a Header<'a>),
    /// As `Stored`, by a deletion that has yet to finish.
    Dismissed(&'a Header<'a>),
    /// It made this version of the object, but the reply is not the object.
    Version(u64),
    Removed,
    NoEffect,
    /// It may have had any effect, or showed that the cache is behind.
    Unknown,
}

impl<'a> Landing<'a> {
    /// What a successful write to an object itself, or to its status, did.
    pub fn of(reply: &'a Header<'a>, is_deletion: bool) -> Landing<'a> {
        if reply.is_finalized() || (is_deletion && !reply.is_terminating()) {
            Landing::Removed
        } else if reply.is_status() {
            Landing::Unknown
        } else if is_deletion {
            Landing::Dismissed(reply)
        } else {
            Landing::Stored(reply)
        }
    }

    /// What a write to a subresource such as `scale` did to its object.
    pub fn of_subresource(reply: &Header<'_>) -> Landing<'a> {
        if reply.version() > 0 { Landing::Version(reply.version()) } else { Landing::Unknown }
    }

    pub fn of_error(error: &Error) -> Landing<'a> {
        let shows_lag = error.is_conflict() || error.is_not_found();
        if error.is_definite() && !shows_lag { Landing::NoEffect } else { Landing::Unknown }
    }
}

impl Table {
    pub fn is_settled(&self, key: &Key, intent: u64) -> bool {
        let is_sure = self.is_reliable() && !self.is_unsure(key);
        is_sure && self.entries.get(key).is_some_and(|entry| entry.settled.contains(&intent))
    }

    /// The write with the digest `intent` left the object at `version`, so repeating it would change nothing.
    pub fn settle(&mut self, key: &Key, version: u64, intent: u64) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        if entry.body.is_some() && (entry.edited_at..=entry.version).contains(&version) {
            entry.settled.insert(0, intent);
            entry.settled.truncate(SETTLED_PER_OBJECT);
        }
    }

    pub fn take_off(&mut self, key: &Key) {
        self.flights.entry(key.clone()).or_default().writers += 1;
    }

    pub fn land(&mut self, key: &Key, landing: &Landing<'_>, us: &Author) {
        let Some(mut flight) = self.flights.remove(key) else { return };
        let is_ours = |change: &&mut Change| match landing {
            Landing::Stored(header) if header.version() == 0 => {
                change.bodies[1].as_ref().is_some_and(|body| header.is_version_of(&self.kind, body))
            }
            Landing::Stored(header) => change.version == header.version(),
            Landing::Dismissed(header) => change.version >= header.version(),
            Landing::Version(version) => change.version == *version,
            Landing::Removed => change.transition == Transition::Deleted || change.is_terminating(),
            Landing::NoEffect | Landing::Unknown => false,
        };
        let (mut saw_write, mut saw_deletion) = (false, false);
        for change in flight.held_back.iter_mut().filter(is_ours) {
            change.author = Some(us.clone());
            saw_write = true;
            saw_deletion |= change.transition == Transition::Deleted;
        }
        flight.writers -= 1;
        if flight.writers > 0 {
            self.flights.insert(key.clone(), flight);
        } else {
            flight.held_back.into_iter().for_each(|change| self.audience.announce(&self.kind, change));
        }
        match landing {
            // A reply without a version cannot be ordered against what the watch has brought since.
            Landing::Stored(header) if header.version() == 0 && saw_write => {}
            Landing::Stored(header) if header.version() == 0 && self.is_ordered && self.position > 0 => {
                self.record(key, &Landing::Unknown, us, saw_deletion);
            }
            _ => self.record(key, landing, us, saw_deletion),
        }
    }

    fn record(&mut self, key: &Key, landing: &Landing<'_>, us: &Author, saw_deletion: bool) {
        match *landing {
            Landing::Stored(header) => self.put_unless_outlived(Key::of(header), header, Some(us)),
            Landing::Dismissed(header) => {
                self.put_unless_outlived(key.clone(), header, Some(us));
                let entry = self.entries.get_mut(key).filter(|entry| entry.uid == header.uid());
                entry
                    .into_iter()
                    .filter(|entry| entry.life == Life::Alive)
                    .for_each(|entry| entry.life = Life::Dismissed);
            }
            Landing::Version(version) if version > self.position.max(self.version_of(key).unwrap_or(0)) => {
                self.newest = self.newest.max(version);
                self.awaited.entry(key.clone()).or_default().push((version, us.clone()));
            }
            // The watch was quicker, so an entry would be the object's successor.
            Landing::Removed if saw_deletion => {}
            Landing::Removed if self.entries.contains_key(key) => self.bury(key, None, Some(us)),
            Landing::Removed | Landing::Unknown if !key.name().is_empty() => {
                self.doubts.insert(key.clone(), Instant::now());
            }
            _ => {}
        }
    }
}
