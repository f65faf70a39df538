//! Where `plan` takes the cluster's place in a session.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::Session;
use crate::cluster::{Cluster, Error, Kind, Query, Write, Written};
use crate::value::Value;

/// Takes a session's writes, and answers its reads as if they had happened. Nothing is cached or watched.
pub trait StandIn: Send + Sync {
    /// A kind that the server does not have, but would by now.
    fn kind(&self, api_version: &str, name: &str) -> Option<Arc<Kind>>;

    fn find<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Vec<Value>, Error>>;

    /// Asked before the role is shown what `find` gave.
    fn vouch_for(&self, query: &Query, found: &[Value]) -> Result<(), Error>;

    fn write<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<Written, Error>>;

    /// The answer to a task that wants a connection of its own.
    fn refuse_connection(&self) -> Error;
}

impl Session {
    pub(super) fn stand_in(&self) -> Option<&dyn StandIn> {
        self.policy.stand_in.as_deref()
    }

    pub(super) async fn fetch(&self, cluster: &Cluster, query: &Query) -> Result<Vec<Value>, Error> {
        match self.stand_in() {
            Some(stand_in) => stand_in.find(query).await,
            None => cluster.fetch(query).await,
        }
    }
}
