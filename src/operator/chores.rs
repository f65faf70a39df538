//! What is done for a resource without running its role: releasing what it holds, and reporting health.

use std::time::Duration;

use super::conditions::Phase;
use super::controller::Controller;
use super::requeue::back_off;
use super::resource::{Key, cached, is_deleting, live};
use crate::cluster::{Error, ObjectRef, optional};
use crate::value::Value;

impl Controller {
    /// Returns how soon to try again, if something failed.
    pub async fn do_chores(&self, key: &Key) -> Option<Duration> {
        let (released, reported) = (self.release_marked(key).await, self.refresh_status(key).await);
        let mut failures = self.failed_chores.lock();
        let Err(error) = released.and(reported) else { return failures.remove(key).and(None) };
        let count = failures.entry(key.clone()).or_default();
        *count = count.saturating_add(1);
        tracing::warn!(target: "understudy::reconciler", %error, "Cannot update the status or release held objects yet");
        Some(back_off(*count, rand::random()))
    }

    async fn refresh_status(&self, key: &Key) -> Result<(), Error> {
        let Some(resource) = self.resource(key) else { return Ok(()) };
        let mut reporter = resource.reporter.lock().await;
        match reporter.phase {
            // Nothing is new until the run ends, and the role may be writing conditions of its own.
            Some(Phase::Started(_)) => Ok(()),
            // Said once, since another operator may take the resource up.
            Some(Phase::Abandoned(_)) => reporter.publish(self, &resource).await.map(|()| reporter.phase = None),
            _ => reporter.publish(self, &resource).await,
        }
    }

    /// Lets go of the marked objects of every resource called `key` that is gone or being deleted.
    async fn release_marked(&self, key: &Key) -> Result<(), Error> {
        for uid in self.marks.owners(key) {
            // A run that is still going may yet write what it has announced. Its end brings us back here.
            let may_be_running = self.resource(key).is_some_and(|resource| resource.owner.uid == uid);
            let owner = self.owner_of_marks(key, &uid).await?;
            if owner.as_ref().is_none_or(is_deleting) {
                self.marks.release(&self.shared.cluster, key, &uid, self.watch.prune && owner.is_none()).await?;
            }
            if owner.is_none() && !may_be_running {
                self.marks.forget(key, &uid);
            }
        }
        Ok(())
    }

    /// Only the server may say that it is gone.
    async fn owner_of_marks(&self, key: &Key, uid: &str) -> Result<Option<Value>, Error> {
        let (cluster, gvk) = (&self.shared.cluster, &self.watch.gvk);
        let Some(kind) = optional(cluster.kind(&gvk.api_version(), &gvk.kind).await)? else { return Ok(None) };
        let (target, is_it) =
            (ObjectRef::new(&kind, &key.namespace, &key.name), |it: &Value| it["metadata"]["uid"] == uid);
        match cached(cluster, &target)?.filter(is_it) {
            Some(owner) => Ok(Some(owner)),
            None => Ok(live(cluster, &target).await?.filter(is_it)),
        }
    }
}
