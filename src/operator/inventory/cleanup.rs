//! When a resource is deleted: lifts its holds, and under `prune` deletes what no garbage collector will.

use super::presence::{Presence, presence};
use super::rules::Judgement;
use super::{Deletion, Inventory, Pruning, rules};
use crate::cluster::marks::{OwnerName, Prune, Ties};
use crate::cluster::{Cluster, Error, Owner};
use crate::operator::controller::Controller;
use crate::operator::requeue::Trigger;
use crate::operator::resource::{Key, cached, is_deleting};
use crate::value::Value;

impl Controller {
    /// Cleans up after every resource called `key` that is gone or being deleted.
    pub async fn clean_up(&self, key: &Key) -> Result<(), Error> {
        let cluster = &self.shared.cluster;
        for inventory in self.inventories.named(key) {
            let owner = &inventory.owner;
            // A run that is still going may add to the inventory. Its end brings us back here.
            let may_be_running = self.resource(key).is_some_and(|resource| resource.owner.uid == owner.uid);
            let in_cache = self.target(key).map(|target| cached(cluster, &target)).transpose()?.flatten();
            let presence = match in_cache.filter(|object| object["metadata"]["uid"] == owner.uid.as_str()) {
                Some(object) => Presence::Exists(object),
                // With nothing to clean up, the server need not be asked.
                None if inventory.select(|_, entry| entry.ties.needs_cleanup()).is_empty() => Presence::NotServed,
                None => {
                    let (kind, group) = (&self.watch.gvk.kind, &self.watch.gvk.group);
                    presence(
                        cluster,
                        &OwnerName { kind, group, namespace: &key.namespace, name: &key.name },
                        &owner.uid,
                    )
                    .await?
                }
            };
            if matches!(&presence, Presence::Exists(object) if !is_deleting(object)) {
                continue;
            }
            inventory.release_all(cluster).await?;
            if inventory.state.lock().deletion == Some(Deletion::Orphaning) {
                inventory.disown_all(cluster).await?;
            } else if matches!(presence, Presence::Deleted) && self.watch.prune && !self.shared.config.options.check {
                if self.has_unproven_successor(key, &inventory)? {
                    // Its first complete run brings us back here.
                    continue;
                }
                self.delete_strays(key, &inventory).await?;
            }
            if !matches!(presence, Presence::Exists(_)) && !may_be_running {
                self.inventories.remove(owner);
            }
        }
        Ok(())
    }

    /// Whether a resource has taken the name, as after a restore, and has yet to show which of the objects it wants.
    fn has_unproven_successor(&self, key: &Key, inventory: &Inventory) -> Result<bool, Error> {
        let successor = self.target(key).map(|target| cached(&self.shared.cluster, &target)).transpose()?.flatten();
        let is_proven = |object: &Value| self.inventories.of(&Owner::of(object)).state.lock().is_complete;
        Ok(successor.is_some_and(|it| it["metadata"]["uid"] != inventory.owner.uid.as_str() && !is_proven(&it)))
    }

    async fn delete_strays(&self, key: &Key, inventory: &Inventory) -> Result<(), Error> {
        let (shared, owner) = (&self.shared, &inventory.owner);
        let strays = || {
            inventory.select(|object, entry| {
                entry.ties.needs_cleanup() && !entry.is_kept && !owner.can_reference(&object.namespace)
            })
        };
        if strays().is_empty() || !shared.wait_until_safe_to_delete().await {
            return Ok(());
        }
        if inventory.state.lock().deletion.is_none() && inventory.has_orphans(&shared.cluster).await? {
            return inventory.disown_all(&shared.cluster).await;
        }
        let (mut done, mut first_error) = (Pruning::default(), Ok(()));
        for (object, entry) in strays() {
            let judge = |live: &_| match rules::after_owner(&object, live, owner) {
                Judgement::Delete if self.inventories.is_namespace_in_use(&object, owner) => Judgement::Keep,
                other => other,
            };
            let outcome = match inventory.delete_if(&shared.cluster, &object, &entry, judge, &mut done).await {
                // It has outlived the only resource that could prove it its own.
                Ok(true) => inventory.set_prune(&shared.cluster, &object, &entry, Prune::Never).await,
                other => other.map(drop),
            };
            first_error = first_error.and(outcome);
        }
        shared.report_pruning(owner, &done, &Default::default());
        // A successor's run may have found one of them just before it went, and our own writes start no run.
        let successor = self.resource(key).filter(|resource| resource.owner.uid != owner.uid);
        if let Some(object) = done.deleted.iter().find(|it| successor.as_ref().is_some_and(|new| new.inventory.has(it)))
        {
            self.runs.push(key.clone(), Trigger::Object(object.to_string()));
        }
        first_error
    }
}

impl Inventory {
    fn has(&self, object: &crate::cluster::ObjectRef) -> bool {
        self.state.lock().entries.contains_key(object)
    }

    async fn release_all(&self, cluster: &Cluster) -> Result<(), Error> {
        let mut first_error = Ok(());
        for (object, entry) in self.select(|_, entry| entry.ties.is_held) {
            first_error = first_error.and(self.release(cluster, &object, &entry).await);
        }
        first_error
    }

    /// Marks the objects elsewhere as nobody's to delete, so that a later process leaves them too.
    async fn disown_all(&self, cluster: &Cluster) -> Result<(), Error> {
        let elsewhere =
            self.select(|object, entry| entry.ties.needs_cleanup() && !self.owner.can_reference(&object.namespace));
        for (object, entry) in elsewhere {
            self.set_prune(cluster, &object, &entry, Prune::Never).await?;
            self.forget(&object);
        }
        Ok(())
    }

    /// Whether an object beside the resource has lost its owner reference and stays. That is the only trace of a
    /// `--cascade=orphan` that came while no operator ran.
    async fn has_orphans(&self, cluster: &Cluster) -> Result<bool, Error> {
        let is_created = |ties: &Ties| ties.prune.is_some_and(|prune| prune != Prune::Never);
        for (object, entry) in
            self.select(|object, entry| is_created(&entry.ties) && self.owner.can_reference(&object.namespace))
        {
            let live = self.fetch(cluster, &object, &entry).await?;
            if live.is_some_and(|live| !Ties::of(&object, &live, &self.owner).is_owned) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
