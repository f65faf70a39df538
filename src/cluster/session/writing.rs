//! A run's writes: those that need not be sent, and the guard against stale reads.

use std::sync::atomic::Ordering;

use super::Session;
use crate::cluster::connection::Flights;
use crate::cluster::marks::Creator;
use crate::cluster::{Cluster, Error, ObjectRef, Query, Verb, Write, Written, digest};
use crate::value::Value;

impl Session {
    /// Sends `write`, and notes it in the journal. What it creates gets its owner.
    pub async fn write(&self, mut write: Write) -> Result<Written, Error> {
        let cluster = self.cluster().await?;
        let object = write.object.clone();
        let creates = write.subresource.is_none() && write.verb == Verb::Create;
        self.learn_secrets(&object.kind, &write.body);
        if creates && write.owned {
            self.adopt(&object, &mut write.body, Creator::Module(None));
        }
        self.touch(&object);
        // The kind is watched from before the write, so that no later deletion can be missed.
        self.store(&object.kind, &object.namespace);
        if write.subresource != Some("status") && !write.dry_run {
            self.confirm_absences(creates.then_some(&object)).await?;
        }
        if write.subresource.is_none() && !write.dry_run && write.verb != Verb::Delete {
            self.note_sending(&object, &write.body, creates);
        }
        let outcome = match self.stand_in() {
            Some(stand_in) => stand_in.write(&write).await,
            None => cluster.write_for(self.recipient.clone(), &write).await,
        };
        if creates && !write.dry_run {
            self.note_creation(&object, outcome.as_ref().err())?;
        }
        let written = outcome?;
        self.learn_secrets(&object.kind, &written.object);
        match write.verb {
            _ if write.dry_run => {}
            Verb::Create if creates => self.note_created(&object, &written.object),
            Verb::Delete => self.note_deleted(&object),
            _ => {}
        }
        Ok(written)
    }

    /// To be called before a server-side apply that will create `object`.
    pub fn note_applying_new(&self, object: &ObjectRef, body: &Value) {
        self.note_sending(object, body, true);
        self.note_if_unrepeatable(object);
    }

    /// Records that the run changed these fields of `object`. Another resource whose run set one of them last is
    /// run again, as it would be had anybody else undone its work.
    pub fn note_update(&self, object: &ObjectRef, fields: &[String]) {
        let writer = self.recipient.as_ref().filter(|_| self.policy.watch_dependents && self.stand_in().is_none());
        if let Some((cluster, writer)) = self.cluster.get().zip(writer) {
            cluster.cache.field_writers.replace(writer, object, fields);
        }
    }

    /// Has this run send again what the server once dropped, since its schema may have grown.
    pub fn resend_dropped_fields(&self) {
        self.resends_dropped.store(true, Ordering::Relaxed);
    }

    pub fn resends_dropped_fields(&self) -> bool {
        self.resends_dropped.load(Ordering::Relaxed)
    }

    /// Whether the write with this digest was sent before, and nothing has edited `object` since.
    pub fn is_settled(&self, object: &ObjectRef, intent: u64) -> bool {
        self.store(&object.kind, &object.namespace).is_some_and(|store| {
            store.is_settled(object, intent)
                || !self.resends_dropped_fields() && store.is_settled(object, self.in_part(intent))
        })
    }

    /// Remembers that the write with this digest gave `result`, and would change nothing if sent again.
    pub fn settle(&self, object: &ObjectRef, result: &Value, intent: u64) {
        let version = result["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok());
        if let Some((store, version)) = self.store(&object.kind, &object.namespace).zip(version) {
            store.settle(object, version, intent);
        }
    }

    /// The digest to settle a write under if the server dropped part of it. It lapses when we change a CRD.
    pub fn in_part(&self, intent: u64) -> u64 {
        digest((intent, self.cluster.get().map(|cluster| cluster.lessons.schema_changes())))
    }

    /// Before the run acts, asks the server about whatever only the cache has called absent. The object that it
    /// is `creating` needs no question, since the creation fails if it exists.
    pub(in crate::cluster) async fn confirm_absences(&self, creating: Option<&ObjectRef>) -> Result<(), Error> {
        let doubtful: Vec<Query> = {
            let notes = self.notes.lock();
            notes.stale.clone().map_or(Ok(()), Err)?;
            notes
                .unconfirmed
                .iter()
                .filter(|query| creating.is_none() || query.object().as_ref() != creating)
                .cloned()
                .collect()
        };
        for query in doubtful {
            let found = self.cluster().await?.fetch(&query).await?;
            // A concurrent task may have settled the matter, by creating the object.
            let was_open = self.notes.lock().unconfirmed.swap_remove(&query);
            if let Some(object) = found.first().filter(|_| was_open) {
                return Err(self.go_stale(&ObjectRef::of(&query.kind, object)));
            }
        }
        Ok(())
    }

    pub(in crate::cluster) fn note_creation(&self, object: &ObjectRef, error: Option<&Error>) -> Result<(), Error> {
        let is_answer = error.is_none_or(Error::is_conflict);
        if is_answer && self.notes.lock().unconfirmed.swap_remove(&Query::from(object)) && error.is_some() {
            return Err(self.go_stale(object));
        }
        Ok(())
    }

    fn go_stale(&self, object: &ObjectRef) -> Error {
        self.notes.lock().stale.insert(Error::StaleRead(object.to_string())).clone()
    }

    pub(in crate::cluster) fn take_off(&self, cluster: &Cluster, object: &ObjectRef) -> Flights {
        cluster.take_off(object, self.recipient.clone())
    }
}
