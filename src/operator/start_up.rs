//! What has yet to happen before this process knows what every resource declares.

use std::collections::HashSet;
use std::hash::Hash;
use std::time::Duration;

use tokio::sync::watch;

use crate::cluster::digest;

/// If nothing that is pending ends for this long, nobody waits for it any more: one resource must not stall the others.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct StartUp {
    /// The watches whose first list is not complete.
    pub lists: Pending,
    /// The resources that were there from the start, and whose first run has not ended.
    pub runs: Pending,
}

#[derive(Default)]
pub struct Pending(watch::Sender<HashSet<u64>>);

impl Pending {
    pub fn add(&self, item: impl Hash) {
        // Those who wait care only that the set is empty, so nobody is woken.
        self.0.send_if_modified(|pending| {
            pending.insert(digest(item));
            false
        });
    }

    pub fn remove(&self, item: impl Hash) {
        self.0.send_if_modified(|pending| !pending.is_empty() && pending.remove(&digest(item)) && pending.is_empty());
    }

    pub async fn wait(&self) {
        let mut pending = self.0.subscribe();
        loop {
            let count = pending.borrow().len();
            if tokio::time::timeout(STALL_TIMEOUT, pending.wait_for(HashSet::is_empty)).await.is_ok() {
                return;
            }
            if pending.borrow().len() == count {
                self.0.send_replace(HashSet::new());
            }
        }
    }
}
