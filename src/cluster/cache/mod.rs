//! The watch-fed cache: one store, and so one watch, for each kind in use and each watched namespace.
//!
//! `table` holds the rules, `watch` feeds it, and `audience` decides who hears of a change.

mod audience;
mod header;
mod selection;
mod store;
mod table;
mod watch;
mod writers;

use std::collections::HashMap;
use std::sync::Arc;

pub(super) use audience::{Listener, Recipient};
pub(super) use header::Header;
pub use header::digest;
use parking_lot::{Mutex, RwLock};
pub(super) use store::{InFlight, Store, Subscription};
pub(super) use table::Landing;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use self::audience::Controller;
use super::discovery::Discovery;
use super::transport::Transport;
use super::{Event, Kind, Owner, Query};
use crate::supervisor;
use crate::value::Text;

pub(super) struct Cache {
    transport: Arc<Transport>,
    discovery: Arc<Discovery>,
    /// Empty means all.
    namespaces: Vec<Text>,
    controllers: RwLock<Vec<Arc<Controller>>>,
    /// By API version, kind and namespace.
    stores: RwLock<HashMap<[Text; 3], Arc<Store>>>,
    /// By the owner's API version, kind, namespace and name.
    interests: Mutex<HashMap<[Text; 4], HashMap<u64, Interest>>>,
    pub field_writers: writers::FieldWriters,
}

/// What an owner wants of a query.
#[derive(Clone, Copy, Hash)]
pub(super) enum Purpose {
    Keep,
    Follow,
    Health,
}

struct Interest {
    _subscription: Option<Subscription>,
    /// Since the last sweep.
    used: bool,
}

impl Cache {
    pub fn new(transport: Arc<Transport>, discovery: Arc<Discovery>, namespaces: Vec<Text>) -> Cache {
        let (controllers, stores, interests, field_writers) = Default::default();
        Cache { transport, discovery, namespaces, controllers, stores, interests, field_writers }
    }

    pub fn watch_primary(self: &Arc<Self>, api_version: &str, kind: &str) -> UnboundedReceiver<Event> {
        let (sender, receiver) = unbounded_channel();
        let controller = Arc::new(Controller::new(api_version, kind, sender));
        self.controllers.write().push(controller.clone());
        let cache = self.clone();
        supervisor::spawn("discovery", async move {
            let kind = cache.await_kind(&controller).await;
            for namespace in cache.namespaces.iter().map(Text::as_str).chain([""]) {
                cache.store(&kind, if kind.namespaced { namespace } else { "" });
            }
        });
        receiver
    }

    async fn await_kind(&self, controller: &Controller) -> Arc<Kind> {
        let Controller { api_version, kind: name, .. } = controller;
        let mut reported = None;
        loop {
            let error = match self.discovery.kinds(api_version, Some(std::time::Instant::now())).await {
                Ok(kinds) => match kinds.into_iter().find(|kind| kind.name == *name) {
                    Some(kind) => return kind,
                    None => super::Error::UnknownKind { api_version: api_version.to_string(), kind: name.to_string() },
                },
                Err(error) => error,
            };
            let cause = (error.is_not_found(), error.code());
            if reported.replace(cause) != Some(cause) {
                controller.send(Event::Waiting { namespace: Text::default(), error });
            }
            tokio::time::sleep(watch::LONGEST_PAUSE).await;
        }
    }

    /// `None` for what is never cached: other namespaces, kinds that cannot be watched, and the flood of Events.
    fn address(&self, kind: &Kind, namespace: &str) -> Option<[Text; 3]> {
        let scope = match kind.namespaced && !self.namespaces.is_empty() {
            true => self.namespaces.iter().find(|watched| watched.as_str() == namespace)?.clone(),
            false => Text::default(),
        };
        let is_primary = || self.controller(&kind.api_version, &kind.name).is_some();
        ((kind.is_stored() && !kind.is_event()) || is_primary())
            .then(|| [kind.api_version.clone(), kind.name.clone(), scope])
    }

    pub fn existing(&self, kind: &Kind, namespace: &str) -> Option<Arc<Store>> {
        let address = self.address(kind, namespace)?;
        self.stores.read().get(&address).cloned()
    }

    /// The same objects as seen through the kind's other versions.
    pub fn siblings(&self, kind: &Kind, namespace: &str) -> Vec<Arc<Store>> {
        let is_sibling = |store: &&Arc<Store>| {
            *store.kind == *kind
                && store.kind.api_version != kind.api_version
                && (store.namespace.is_empty() || store.namespace.as_str() == namespace)
        };
        self.stores.read().values().filter(is_sibling).cloned().collect()
    }

    /// Starts its watch if it is new.
    pub fn store(&self, kind: &Arc<Kind>, namespace: &str) -> Option<Arc<Store>> {
        let address = self.address(kind, namespace)?;
        if let Some(store) = self.stores.read().get(&address) {
            return Some(store.clone());
        }
        let table = table::Table::new(kind.clone(), self.controllers.read().clone());
        let mut stores = self.stores.write();
        let store = stores.entry(address).or_insert_with_key(|[_, _, scope]| {
            let store = Arc::new(Store::new(kind.clone(), scope.clone(), table));
            supervisor::spawn(
                "watch",
                watch::Feeder::new(store.clone(), self.transport.clone(), self.discovery.clone()).run(),
            );
            store
        });
        Some(store.clone())
    }

    fn controller(&self, api_version: &Text, kind: &Text) -> Option<Arc<Controller>> {
        self.controllers.read().iter().find(|one| (&one.api_version, &one.kind) == (api_version, kind)).cloned()
    }

    /// `None` unless the owner's kind is watched.
    pub fn recipient(&self, owner: &Owner) -> Option<Recipient> {
        let controller = self.controller(&owner.api_version, &owner.kind)?;
        Some(Recipient { controller, namespace: owner.namespace.clone(), name: owner.name.clone() })
    }

    /// Subscribes `owner` to `query`, once, until a sweep finds that it has not asked again.
    pub fn take_interest(&self, owner: &Owner, store: &Arc<Store>, query: &Query, purpose: Purpose) {
        let subscribe = || {
            let listener = match (purpose, self.recipient(owner)) {
                (Purpose::Follow, Some(recipient)) => Listener::Follow(recipient),
                (Purpose::Health, Some(recipient)) => Listener::Health(recipient),
                _ => Listener::Keep,
            };
            Interest { _subscription: store.subscribe(query, listener), used: true }
        };
        let topic = digest((&query.kind.api_version, query, purpose));
        self.interests.lock().entry(tenant(owner)).or_default().entry(topic).or_insert_with(subscribe).used = true;
    }

    pub fn sweep(&self, owner: &Owner) {
        if let Some(interests) = self.interests.lock().get_mut(&tenant(owner)) {
            interests.retain(|_, interest| std::mem::take(&mut interest.used));
        }
    }

    pub fn forget(&self, owner: &Owner) {
        self.interests.lock().remove(&tenant(owner));
    }
}

fn tenant(owner: &Owner) -> [Text; 4] {
    [&owner.api_version, &owner.kind, &owner.namespace, &owner.name].map(Text::clone)
}
