//! A run's reads, and its waits for what it read to change.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::Session;
use crate::cluster::cache::{Listener, Purpose, Store, Subscription};
use crate::cluster::discovery::LONGEST_TRUST;
use crate::cluster::{Error, Kind, ObjectRef, Query};
use crate::value::Value;

/// Tells when a query may have another answer. Take it before reading, so that no change falls in between.
pub struct Changes {
    bell: Arc<Notify>,
    source: Option<(Arc<Store>, Subscription)>,
}

impl Changes {
    /// Never ends if the query is not watched.
    pub async fn next(&self) {
        self.bell.notified().await;
    }

    /// As [`Changes::next`], but also ends after `poll`, and sooner if no watch would tell of a change.
    pub async fn next_or(&self, poll: Duration) {
        let is_watched = self.source.as_ref().is_some_and(|(store, _)| store.is_flowing());
        let poll = if is_watched { poll } else { poll.min(Duration::from_secs(1)) };
        tokio::time::timeout(poll.max(Duration::from_millis(100)), self.next()).await.ok();
    }
}

impl Session {
    /// A kind that is missing is asked for again if the caller cannot go on without it (`insist`), or has no cache.
    pub async fn kind(&self, api_version: &str, name: &str, insist: bool) -> Result<Arc<Kind>, Error> {
        if let Some(planned) = self.stand_in().and_then(|stand_in| stand_in.kind(api_version, name)) {
            return Ok(planned);
        }
        self.cluster().await?.discovery.kind(api_version, name, insist || self.discovery_age().is_zero()).await
    }

    /// How old an answer about the server's kinds may be.
    pub fn discovery_age(&self) -> Duration {
        if self.owner.is_some() && self.trusts_cache() { LONGEST_TRUST } else { Duration::ZERO }
    }

    /// A read whose answer the role sees and may act on.
    pub async fn read(&self, query: &Query) -> Result<Vec<Value>, Error> {
        let named = query.object().filter(|object| !self.is_owner(object));
        let purpose = if self.policy.follow_reads && named.is_some() { Purpose::Follow } else { Purpose::Keep };
        let (mut objects, cached) = self.select(query, purpose).await?;
        if let Some((target, object)) = named.as_ref().zip(objects.first_mut()) {
            *object = self.claim_if_shared(target, object.clone()).await;
        }
        self.stand_in().map_or(Ok(()), |stand_in| stand_in.vouch_for(query, &objects))?;
        let mut notes = self.notes.lock();
        // These are where roles keep what they must generate only once.
        let holds_state = query.kind.is("", "Secret") || query.kind.is("", "ConfigMap");
        if cached && holds_state && objects.is_empty() {
            notes.unconfirmed.insert(query.clone());
        } else {
            notes.unconfirmed.swap_remove(query);
        }
        Ok(objects)
    }

    /// A module's own look at objects that it is about to write, or is waiting for.
    pub async fn find_all(&self, query: &Query) -> Result<Vec<Value>, Error> {
        Ok(self.select(query, Purpose::Keep).await?.0)
    }

    pub async fn find(&self, object: &ObjectRef) -> Result<Option<Value>, Error> {
        Ok(self.find_all(&object.into()).await?.pop())
    }

    /// Also says whether the cache answered.
    async fn select(&self, query: &Query, purpose: Purpose) -> Result<(Vec<Value>, bool), Error> {
        let cluster = self.cluster().await?;
        let mut cached = None;
        if let Some((store, owner)) = self.store(&query.kind, &query.namespace).zip(self.owner()) {
            cluster.cache.take_interest(owner, &store, query, purpose);
            if self.trusts_cache() {
                store.first_list(query).await;
                cached = store.select(query);
            }
        }
        let answer = match cached {
            Some(objects) => (objects?, true),
            None => (self.fetch(cluster, query).await?, false),
        };
        self.learn_secrets_found(query, &answer.0);
        self.note_read(query, &answer.0);
        Ok(answer)
    }

    pub fn changes(&self, query: &Query) -> Changes {
        let bell = Arc::new(Notify::new());
        let store = self.store(&query.kind, &query.namespace);
        let source =
            store.and_then(|store| Some((store.clone(), store.subscribe(query, Listener::Wake(bell.clone()))?)));
        Changes { bell, source }
    }
}
