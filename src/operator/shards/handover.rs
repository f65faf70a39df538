//! What a controller does when shards come and go. To a resource, a new holder is a restarted operator.

use crate::cluster::Error;
use crate::operator::controller::Controller;
use crate::operator::queue::Turn;
use crate::operator::requeue::Trigger;
use crate::operator::resource::{Key, cached, live};

impl Controller {
    /// Queues every resource of `shards`. Those that the watch has yet to announce are queued when it does.
    pub(super) fn take_up(&self, shards: &[usize]) {
        let keys: Vec<Key> = self.existing.lock().iter().cloned().collect();
        let is_new = |key: &Key| self.shared.shards.index_of(key).is_some_and(|index| shards.contains(&index));
        for key in keys.into_iter().filter(is_new) {
            let object = self.target(&key).and_then(|target| cached(&self.shared.cluster, &target).ok()?);
            if let Some(object) = object.filter(|object| self.watch.job_for(object, false).is_some()) {
                self.queue_first_run(key, &object);
            }
        }
    }

    /// Drops all that is kept for the resources of shards that are no longer ours.
    pub(super) fn put_down(&self) {
        let is_ours = |key: &Key| self.shared.shards.holds(key);
        let resources: Vec<_> = self.resources.lock().values().cloned().collect();
        for resource in resources {
            let key = Key::from(&resource.target);
            if !is_ours(&key) {
                self.forget(&key);
            }
        }
        self.inventories.retain(is_ours);
        self.failed_chores.lock().retain(|key, _| is_ours(key));
    }

    /// Our watch may lag behind the last holder's, and we must not run a spec older than the one that it ran.
    pub async fn catch_up(&self, turn: &Turn<Key>) -> Result<(), Error> {
        let is_taken_over =
            self.shared.shards.is_sharded() && turn.trigger != Trigger::Created && self.resource(&turn.key).is_none();
        match self.target(&turn.key).filter(|_| is_taken_over) {
            Some(target) => live(&self.shared.cluster, &target).await.map(drop),
            None => Ok(()),
        }
    }
}
