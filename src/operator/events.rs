//! Kubernetes Events for failures, transitions and pruning. They are a courtesy: one that is over a limit, or that the API
//! server refuses, is dropped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use super::conditions::Condition;
use super::verdict::truncate;
use crate::cluster::{Cluster, Error, ObjectRef, Owner, Verb, Write};
use crate::value::{Map, map};

const EACH_RESOURCE: Limit = Limit { burst: 5, interval: Duration::from_secs(60) };
/// For warnings and for the rest, separately.
const WHOLE_PROCESS: Limit = Limit { burst: 25, interval: Duration::from_secs(1) };
/// How long to leave off after being forbidden.
const PAUSE: Duration = Duration::from_secs(600);
const LONGEST_MESSAGE: usize = 1024;

struct Limit {
    burst: u32,
    interval: Duration,
}

/// A token bucket, as the time at which it will be full again.
#[derive(Default)]
struct Bucket(Option<Instant>);

impl Bucket {
    fn take(&mut self, limit: &Limit, now: Instant) -> bool {
        let full_at = self.0.map_or(now, |time| time.max(now)) + limit.interval;
        let has_token = full_at <= now + limit.interval * limit.burst;
        if has_token {
            self.0 = Some(full_at);
        }
        has_token
    }
}

/// What has been said of one resource.
#[derive(Default)]
pub struct Announced {
    reason: Option<&'static str>,
    bucket: Bucket,
}

pub struct Events {
    cluster: Arc<Cluster>,
    tasks: TaskTracker,
    warnings: Mutex<Bucket>,
    others: Mutex<Bucket>,
    forbidden_at: Arc<Mutex<Option<Instant>>>,
}

impl Events {
    pub fn new(cluster: Arc<Cluster>, tasks: TaskTracker) -> Events {
        Events { cluster, tasks, warnings: Mutex::default(), others: Mutex::default(), forbidden_at: Arc::default() }
    }

    /// Sends an Event in the background, if `headline` is news.
    pub fn announce(&self, owner: &Owner, headline: &Condition, announced: &mut Announced) {
        let before = announced.reason.replace(headline.reason);
        // That a new resource is not ready yet goes without saying.
        let is_news = before.map_or(headline.status || headline.is_alarming(), |before| before != headline.reason);
        let (now, shared) = (Instant::now(), if headline.is_alarming() { &self.warnings } else { &self.others });
        if is_news
            && !self.is_paused()
            && announced.bucket.take(&EACH_RESOURCE, now)
            && shared.lock().take(&WHOLE_PROCESS, now)
        {
            self.send(event(owner, headline.is_alarming(), headline.reason, headline.message.clone()));
        }
    }

    /// Names all of `objects` after `heading`, in as few Events as hold them. No limit applies, as each object has
    /// cost a request already.
    pub fn list(&self, owner: &Owner, reason: &str, heading: &str, objects: &[String]) {
        let mut objects = objects.iter().peekable();
        while let Some(first) = objects.next().filter(|_| !self.is_paused()) {
            let mut message = format!("{heading}: {first}");
            while let Some(object) = objects.next_if(|object| message.len() + object.len() + 2 <= LONGEST_MESSAGE) {
                message.extend([", ", object]);
            }
            self.send(event(owner, false, reason, message));
        }
    }

    fn is_paused(&self) -> bool {
        self.forbidden_at.lock().is_some_and(|since| since.elapsed() < PAUSE)
    }

    fn send(&self, event: Map) {
        let (cluster, forbidden_at) = (self.cluster.clone(), self.forbidden_at.clone());
        self.tasks.spawn(async move {
            let Err(error) = create(&cluster, event).await else { return };
            tracing::debug!(target: "understudy::events", %error, "An Event was dropped");
            // A namespace that is going away forbids Events too, which says nothing of our rights.
            if error.is_forbidden() && !error.to_string().contains("being terminated") {
                *forbidden_at.lock() = Some(Instant::now());
            }
        });
    }
}

fn event(owner: &Owner, is_warning: bool, reason: &str, message: String) -> Map {
    let namespace = if owner.namespace.is_empty() { "default" } else { &owner.namespace };
    let now = format!("{:.0}", Timestamp::now());
    map! {
        "metadata" => map! { "generateName" => format!("{}-", owner.name), "namespace" => namespace },
        "involvedObject" => map! {
            "apiVersion" => owner.api_version.clone(),
            "kind" => owner.kind.clone(),
            "namespace" => owner.namespace.clone(),
            "name" => owner.name.clone(),
            "uid" => owner.uid.clone(),
        },
        "type" => if is_warning { "Warning" } else { "Normal" },
        "reason" => reason,
        "message" => truncate(message, LONGEST_MESSAGE),
        "source" => map! { "component" => env!("CARGO_PKG_NAME") },
        "count" => 1,
        "firstTimestamp" => &now,
        "lastTimestamp" => &now,
    }
}

async fn create(cluster: &Cluster, event: Map) -> Result<(), Error> {
    let event = event.into();
    let target = ObjectRef::of(&cluster.kind("v1", "Event").await?, &event);
    cluster.write(&Write::new(&target, Verb::Create, event)).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_a_trickle() {
        let (mut bucket, start) = (Bucket::default(), Instant::now());
        let mut taken_at = |time| (0..100).filter(|_| bucket.take(&EACH_RESOURCE, time)).count();
        assert_eq!([0, 1, 2, 1000].map(|minutes| taken_at(start + Duration::from_secs(60 * minutes))), [5, 1, 1, 5]);
    }
}
