//! What is done for a resource without running its role: cleaning up after it, and reporting health.

use std::time::Duration;

use super::conditions::Phase;
use super::controller::Controller;
use super::requeue::back_off;
use super::resource::Key;
use crate::cluster::Error;

impl Controller {
    /// Returns how soon to come back: if something failed, or the status is due for review.
    pub async fn do_chores(&self, key: &Key) -> Option<Duration> {
        let (cleaned, reported) = (self.clean_up(key).await, self.refresh_status(key).await);
        let mut failures = self.failed_chores.lock();
        let Err(error) = cleaned.and(reported) else {
            failures.remove(key);
            let review_at = (*self.resource(key)?.review_at.lock())?;
            return Some(jiff::Timestamp::now().duration_until(review_at).try_into().unwrap_or_default());
        };
        let count = failures.entry(key.clone()).or_default();
        *count = count.saturating_add(1);
        tracing::warn!(target: "understudy::reconciler", %error, "Cannot update the status or clean up yet");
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
}
