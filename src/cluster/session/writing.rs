//! A run's writes: ownership, holds, writes that need not be sent, and the guard against stale reads.

use super::{HOLD_FINALIZER, Session};
use crate::cluster::cache::Purpose;
use crate::cluster::connection::Flights;
use crate::cluster::ownership::Stamp;
use crate::cluster::{Cluster, Error, Kind, ObjectRef, Query, Verb, Write, Written};
use crate::value::Value;

impl Session {
    /// Sends `write`. What it creates gets its owner, and what it deletes leaves the journal.
    pub async fn write(&self, mut write: Write) -> Result<Written, Error> {
        let cluster = self.cluster().await?;
        let object = write.object.clone();
        let creates = write.subresource.is_none() && write.verb == Verb::Create;
        self.learn_secrets(&object.kind, &write.body);
        if creates && write.owned {
            self.adopt(&object, &mut write.body, None);
        }
        if write.subresource != Some("status") && !write.dry_run {
            self.confirm_absences(creates.then_some(&object)).await?;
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
        if write.verb == Verb::Delete && !write.dry_run {
            self.notes.lock().declared.shift_remove(&object);
        }
        Ok(written)
    }

    /// Gives the definition of a new object its owner and marks. A server-side apply must keep sending them,
    /// or the server would take them off again; but an `existing` object of someone else's is never adopted.
    pub fn adopt(&self, object: &ObjectRef, definition: &mut Value, existing: Option<&Value>) {
        let stamp = self.stamp(&object.kind, &object.namespace);
        if let Some(stamp) = stamp.filter(|stamp| existing.is_none_or(|existing| stamp.is_on(existing))) {
            stamp.put_on(definition);
        }
        if self.policy.mark_created && object.kind.is_stored() && !object.kind.is_event() {
            self.mark(object, definition, existing);
        }
    }

    pub(in crate::cluster) fn stamp(&self, kind: &Kind, namespace: &str) -> Option<Stamp<'_>> {
        Some(self.owner().filter(|_| self.policy.inject_owner && kind.is_stored())?.stamp(namespace))
    }

    /// Adds the operator's marks to `definition`; if `only_if_on` is given, those that it has already.
    fn mark(&self, object: &ObjectRef, definition: &mut Value, only_if_on: Option<&Value>) {
        let Some((marker, owner)) = self.policy.marker.as_ref().zip(self.owner()) else { return };
        let marks = marker(owner, object);
        for field in ["labels", "annotations"] {
            for (key, value) in marks[field].as_map().into_iter().flat_map(|marks| marks.iter()) {
                let has_it = |existing: &Value| existing["metadata"][field][&key.to_string()] == *value;
                if only_if_on.is_none_or(has_it) {
                    definition.map_at("metadata").map_at(field).set(key, value);
                }
            }
        }
    }

    /// Puts the hold on `metadata_of`, a definition or a patch whose finalizers are complete, or takes it off.
    pub fn set_hold(&self, object: &ObjectRef, metadata_of: &mut Value, hold: bool) {
        let others = metadata_of["metadata"]["finalizers"].items().filter(|name| **name != HOLD_FINALIZER);
        let finalizers: Value = others.cloned().chain(hold.then(|| HOLD_FINALIZER.into())).collect();
        metadata_of.map_at("metadata").set("finalizers", finalizers);
        if hold {
            self.mark(object, metadata_of, None);
        }
    }

    /// Records that the run wants `object` to exist.
    pub fn declare(&self, object: &ObjectRef) {
        let Some(owner) = self.owner().filter(|owner| !owner.is(object)) else { return };
        if !object.kind.is_stored() || object.kind.is_event() {
            return;
        }
        if let Some((cluster, store)) = self.cluster.get().zip(self.store(&object.kind, &object.namespace)) {
            cluster.cache.take_interest(owner, &store, &object.into(), Purpose::Health);
        }
        self.notes.lock().declared.insert(object.clone());
    }

    /// Records that the role, and not the operator, speaks for these conditions of `object`.
    pub fn claim_conditions(&self, object: &ObjectRef, conditions: &Value) {
        if self.is_owner(object) {
            let types = conditions.items().filter_map(|condition| condition["type"].as_str());
            self.notes.lock().conditions.extend(types.map(Into::into));
        }
    }

    /// Whether the write with this digest was sent before, and nothing has edited `object` since.
    pub fn is_settled(&self, object: &ObjectRef, intent: u64) -> bool {
        self.store(&object.kind, &object.namespace).is_some_and(|store| store.is_settled(object, intent))
    }

    /// Remembers that the write with this digest gave `result`, and would change nothing if sent again.
    pub fn settle(&self, object: &ObjectRef, result: &Value, intent: u64) {
        let version = result["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok());
        if let Some((store, version)) = self.store(&object.kind, &object.namespace).zip(version) {
            store.settle(object, version, intent);
        }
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
