//! A table shared between its watch and the runs, and the guards through which they use it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::audience::{Author, Listener, Recipient, Ticket};
use super::header::Header;
use super::selection::{Key, Selection};
use super::table::{Baseline, Landing, Table};
use crate::cluster::{Error, Filter, Kind, ObjectRef, Query, Snapshot};
use crate::value::{Text, Value};

/// How long reads wait for a kind's first list before they go to the server themselves.
const FIRST_LIST: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Feed {
    Starting,
    /// The first list has many pages. What it has brought can be read, and nobody need wait for the rest.
    Filling,
    Flowing,
    /// Broken or forbidden for now. The table is kept up, to be compared with the next list.
    Interrupted,
}

impl Feed {
    pub fn is_first_list(self) -> bool {
        matches!(self, Feed::Starting | Feed::Filling)
    }
}

pub(in crate::cluster) struct Store {
    pub(super) kind: Arc<Kind>,
    /// Empty for all.
    pub(super) namespace: Text,
    pub(super) table: Mutex<Table>,
    pub(super) feed: watch::Sender<Feed>,
    started: Instant,
}

/// Lasts until it is dropped.
pub(in crate::cluster) struct Subscription {
    store: Arc<Store>,
    ticket: Ticket,
}

/// A write on its way. Dropped without a landing, it leaves its object in doubt.
pub(in crate::cluster) struct InFlight {
    store: Arc<Store>,
    key: Option<Key>,
    author: Author,
    baseline: Baseline,
}

impl Store {
    pub(super) fn new(kind: Arc<Kind>, namespace: Text, table: Table) -> Store {
        let feed = watch::Sender::new(Feed::Starting);
        Store { kind, namespace, table: Mutex::new(table), feed, started: Instant::now() }
    }

    pub fn is_flowing(&self) -> bool {
        *self.feed.borrow() == Feed::Flowing
    }

    /// Waits for the first list, if `query` is better off for that. A long wait would hold a worker that an edited
    /// resource needs, so one object is rather fetched; but the server scans a whole kind to answer a selector.
    pub async fn first_list(&self, query: &Query) {
        let is_over = |feed: &Feed| match feed {
            Feed::Starting => false,
            Feed::Filling => matches!(query.filter, Filter::Name(_)),
            _ => true,
        };
        if !is_over(&self.feed.borrow()) {
            tokio::time::timeout_at(self.started + FIRST_LIST, self.feed.subscribe().wait_for(is_over)).await.ok();
        }
    }

    pub fn peek(&self, object: &ObjectRef) -> Option<Snapshot> {
        self.table.lock().peek(&object.into())
    }

    /// `None` if the server must be asked.
    pub fn select(&self, query: &Query) -> Option<Result<Vec<Value>, Error>> {
        let (selection, feed) = (Selection::of(query)?, *self.feed.borrow());
        let snapshots = match (feed, &selection) {
            (Feed::Flowing, _) => self.table.lock().select(&selection)?,
            (Feed::Filling, Selection::Named(_)) => self.table.lock().select(&selection).filter(|it| !it.is_empty())?,
            _ => return None,
        };
        Some(snapshots.iter().map(Snapshot::value).collect())
    }

    /// `None` if changes to `query` cannot be told from here.
    pub fn subscribe(self: &Arc<Self>, query: &Query, listener: Listener) -> Option<Subscription> {
        let selection = Selection::of(query)?;
        Some(Subscription { store: self.clone(), ticket: self.table.lock().audience.add(selection, listener) })
    }

    /// From now on, outside changes to these objects reach their owners of the same kind as `owner`.
    pub fn watch_dependents(&self, owner: &Recipient) {
        self.table.lock().audience.watch_for(owner);
    }

    pub fn is_settled(&self, object: &ObjectRef, intent: u64) -> bool {
        self.is_flowing() && self.table.lock().is_settled(&object.into(), intent)
    }

    pub fn settle(&self, object: &ObjectRef, version: u64, intent: u64) {
        self.table.lock().settle(&object.into(), version, intent);
    }

    /// To be taken before a read of the server, and called with each object that it finds.
    pub fn begin_read(&self) -> impl Fn(&Header<'_>) {
        let position = self.table.lock().position;
        move |header| {
            let mut table = self.table.lock();
            table.compare_with_list(header, position);
            table.fetched(header);
        }
    }

    /// To be taken before a read of the server, and called if that finds nothing.
    pub fn on_absence(self: &Arc<Self>, object: &ObjectRef) -> impl FnOnce() + use<> {
        let (store, key) = (self.clone(), Key::from(object));
        let version = self.table.lock().version_of(&key);
        move || store.table.lock().fetched_nothing(&key, version)
    }

    pub fn take_off(self: &Arc<Self>, object: &ObjectRef, writer: Option<Recipient>) -> InFlight {
        let key = Key::from(object);
        let mut table = self.table.lock();
        table.take_off(&key);
        InFlight { store: self.clone(), baseline: table.baseline(&key), key: Some(key), author: Author(writer) }
    }

    /// The objects that `query` selects, by name alone.
    pub fn names(&self, query: &Query) -> Vec<ObjectRef> {
        let keys = Selection::of(query).map(|selection| self.table.lock().keys(&selection)).unwrap_or_default();
        keys.iter().map(|key| ObjectRef::new(&self.kind, key.namespace(), key.name())).collect()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.store.table.lock().unsubscribe(self.ticket);
    }
}

impl InFlight {
    pub fn land(&mut self, landing: &Landing<'_>) {
        if let Some(key) = self.key.take() {
            let mut table = self.store.table.lock();
            if let Landing::Stored(reply) = landing {
                table.check_reply(reply, self.baseline);
            }
            table.land(&key, landing, &self.author);
        }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.land(&Landing::Unknown);
    }
}
