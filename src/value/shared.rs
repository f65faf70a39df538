//! The copy-on-write cell behind lists and mappings.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::Summary;

/// A shared collection longer than this moves to a persistent tree when edited, so that later copies are cheap.
pub(super) const LONGEST_COPIED: usize = 48;

/// Names a collection across edits, as Python's `id` does. Any ordinary edit makes a new collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(NonZeroU64);

pub(super) trait Storage {
    /// A copy that is about to be edited.
    fn fork(&self) -> Self;
}

#[derive(Default)]
pub(super) struct Shared<T>(Arc<Cell<T>>);

#[derive(Default)]
struct Cell<T> {
    storage: T,
    summary: OnceLock<Summary>,
    /// Zero until someone asks.
    identity: AtomicU64,
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Shared<T> {
        Shared(self.0.clone())
    }
}

impl<T: Storage> Clone for Cell<T> {
    fn clone(&self) -> Cell<T> {
        Cell { storage: self.storage.fork(), summary: self.summary.clone(), identity: AtomicU64::new(0) }
    }
}

impl<T: Storage> Shared<T> {
    pub fn new(storage: T) -> Shared<T> {
        Shared(Arc::new(Cell { storage, summary: OnceLock::new(), identity: AtomicU64::new(0) }))
    }

    pub fn storage(&self) -> &T {
        &self.0.storage
    }

    /// The storage, for editing. `update` gives the summary after the edit, if it can.
    pub fn edit(&mut self, update: impl FnOnce(Summary, &T) -> Option<Summary>) -> &mut T {
        let cell = Arc::make_mut(&mut self.0);
        if let Some(summary) = cell.summary.take().and_then(|summary| update(summary, &cell.storage)) {
            cell.summary = summary.into();
        }
        *cell.identity.get_mut() = 0;
        &mut cell.storage
    }

    pub fn summary(&self, walk: impl FnOnce() -> Summary) -> Summary {
        *self.0.summary.get_or_init(walk)
    }

    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn known_identity(&self) -> Option<Identity> {
        NonZeroU64::new(self.0.identity.load(Relaxed)).map(Identity)
    }

    pub fn identity(&self) -> Identity {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        let fresh = NonZeroU64::MIN.saturating_add(ISSUED.fetch_add(1, Relaxed));
        let earlier = self.0.identity.compare_exchange(0, fresh.get(), Relaxed, Relaxed).err();
        Identity(earlier.and_then(NonZeroU64::new).unwrap_or(fresh))
    }

    pub fn assume(&mut self, identity: Identity) {
        if self.known_identity() != Some(identity) {
            *Arc::make_mut(&mut self.0).identity.get_mut() = identity.0.get();
        }
    }
}

/// Runs `$body` on the cell of a list or mapping; other values give `None`.
macro_rules! on_cell {
    ($value:expr, $collection:ident => $body:expr) => {
        match $value {
            super::Value::List($collection) | super::Value::Tuple($collection) => Some($body),
            super::Value::Map($collection) => Some($body),
            _ => None,
        }
    };
}

impl super::Value {
    /// Where a collection is stored: equal for two values only if they are one object (YAML writes an anchor).
    pub fn address(&self) -> Option<usize> {
        on_cell!(self, collection => collection.0.address())
    }

    /// A collection's identity, which is issued on first use.
    pub fn identity(&self) -> Option<Identity> {
        on_cell!(self, collection => collection.0.identity())
    }

    pub fn known_identity(&self) -> Option<Identity> {
        on_cell!(self, collection => collection.0.known_identity()).flatten()
    }

    /// Makes this collection a later state of the one that had `identity`.
    pub fn assume_identity(&mut self, identity: Identity) {
        on_cell!(self, collection => collection.0.assume(identity));
    }
}
