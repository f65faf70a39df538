//! The task that feeds one store: list, watch from there, and recover from whatever breaks.
//!
//! A watch that ends or meets a passing fault is resumed at its position. One that has lost it (410 Gone, rights or
//! CRD removed) starts over with a list, which is compared with the table so that no change goes unannounced.
//! `recovery` tells the two apart.

mod recovery;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{Stream, StreamExt, TryStreamExt};
use http::StatusCode;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

pub(super) use self::recovery::LONGEST_PAUSE;
use self::recovery::{Attempt, Backoff, is_denial};
use super::header::{Header, digest};
use super::selection::Key;
use super::store::{Feed, Store};
use crate::cluster::discovery::Discovery;
use crate::cluster::transport::{DEADLINE, Page, RequestError, Transport};
use crate::cluster::{Error, Event, Request};
use crate::value::Value;

/// The server ends each watch after this, so one that outlives it has hung.
const WATCH_LASTS: Duration = Duration::from_secs(50);
/// A watch that stays silent this long, though we know of a later version, has hung too.
const SILENCE: Duration = Duration::from_secs(5);
/// A watch that ends sooner than this is not reopened without a pause.
const BRIEF: Duration = Duration::from_millis(500);
/// A list without a version gives no position, so whatever happens between two watches shows only in another list.
/// Such a watch therefore lasts longer.
const UNVERSIONED_WATCH_LASTS: Duration = Duration::from_secs(300);
/// The least time between such lists, however soon the server ends each watch.
const MIN_RELIST_INTERVAL: Duration = Duration::from_secs(30);
/// Pauses are up to this much longer, so that the watches which broke together do not return together.
const JITTER: f64 = 0.2;

#[derive(Deserialize)]
struct Notification<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Where the next watch starts.
enum Position {
    /// Nowhere: a list must come first.
    Lost,
    /// After this version, as the server wrote it.
    At(String),
    /// Now, since the list that was made at this time had no version.
    Unversioned(Instant),
}

pub(super) struct Feeder {
    store: Arc<Store>,
    transport: Arc<Transport>,
    discovery: Arc<Discovery>,
    position: Position,
    backoff: Backoff,
    /// The server was out of reach, and may have been restored from a backup meanwhile.
    was_unreachable: bool,
    /// The kind was not served, and no list has succeeded since.
    was_missing: bool,
    /// The status code of the trouble last reported, while it lasts.
    trouble: Option<Option<StatusCode>>,
}

impl Feeder {
    pub fn new(store: Arc<Store>, transport: Arc<Transport>, discovery: Arc<Discovery>) -> Feeder {
        Feeder {
            store,
            transport,
            discovery,
            position: Position::Lost,
            backoff: Backoff::default(),
            was_unreachable: false,
            was_missing: false,
            trouble: None,
        }
    }

    pub async fn run(mut self) {
        let is_primary = self.store.table.lock().audience.controller.is_some();
        loop {
            let mut attempt = Attempt { is_primary, has_listed: false };
            let failed = self.list_and_watch(&mut attempt).await.err();
            // Until we are back, reads must not trust a table that nothing feeds.
            let was = self.store.feed.send_replace(Feed::Interrupted);
            let recovery = self.backoff.next(failed.as_ref(), attempt);
            if let Some(failed) = failed {
                self.interrupt(failed.error, was, attempt);
            }
            if recovery.must_list {
                self.position = Position::Lost;
            }
            tokio::time::sleep(recovery.pause.mul_f64(1.0 + rand::random_range(0.0..JITTER))).await;
        }
    }

    /// Returns when a pause is due.
    async fn list_and_watch(&mut self, attempt: &mut Attempt) -> Result<(), RequestError> {
        let collection = Request::get(self.store.kind.path(&self.store.namespace)?);
        loop {
            let must_list = match self.position {
                Position::Lost => true,
                Position::At(_) => false,
                Position::Unversioned(listed) => listed.elapsed() >= MIN_RELIST_INTERVAL,
            };
            if must_list {
                self.position = self.list(collection.clone()).await?;
                (attempt.has_listed, self.was_unreachable) = (true, false);
                if std::mem::take(&mut self.was_missing) {
                    // The server may serve a kind a moment before discovery lists it.
                    self.discovery.expect(self.store.kind.group());
                    self.store.table.lock().repeat_deletions();
                }
            }
            let lasts = match self.position {
                Position::Unversioned(_) if must_list => UNVERSIONED_WATCH_LASTS,
                Position::Unversioned(_) => MIN_RELIST_INTERVAL,
                _ => WATCH_LASTS.min(*DEADLINE),
            };
            let lines = self.open(collection.clone(), self.resource_version(), lasts).await?;
            if self.was_unreachable {
                self.check_position(collection.clone()).await?;
                self.was_unreachable = false;
            }
            let began = Instant::now();
            let outcome = self.watch(lines, lasts).await;
            if began.elapsed() > LONGEST_PAUSE {
                (self.backoff, attempt.has_listed) = (Backoff::default(), false);
            }
            if outcome.is_err() || began.elapsed() < BRIEF {
                return outcome;
            }
        }
    }

    /// What a watch asks for. Zero has the server begin with the objects that there are.
    fn resource_version(&self) -> &str {
        if let Position::At(version) = &self.position { version } else { "0" }
    }

    /// Fails if the server is behind what we have seen, since it would accept our watch and leave it silent.
    async fn check_position(&self, collection: Request) -> Result<(), Error> {
        let expected = self.store.table.lock().highest_version();
        let reply = self.transport.send(&collection.query("limit", "1"), None).await?;
        let page: Page<'_> = serde_json::from_str(&reply.body)?;
        let is_behind = page.metadata.resource_version.parse().is_ok_and(|version| (1..expected).contains(&version));
        if is_behind { Err(rewound()) } else { Ok(()) }
    }

    async fn list(&self, collection: Request) -> Result<Position, RequestError> {
        let expected = self.store.table.lock().expect_list();
        let (mut version, mut listed) = (String::new(), HashSet::new());
        let (is_long, began_at) = oneshot::channel();
        let mut is_long = Some(is_long);
        let listing = self.transport.list(collection.clone(), |page| {
            if page.is_first {
                version.clone_from(&page.metadata.resource_version);
                listed.clear();
                self.store.table.lock().begin_list(version.parse().unwrap_or(0), expected);
            }
            for item in page.items() {
                let header = Header::parse(item)?;
                listed.insert(digest(Key::of(&header)));
                self.store.table.lock().listed(&header);
            }
            if !page.is_last() && *self.store.feed.borrow() == Feed::Starting {
                self.store.feed.send_replace(Feed::Filling);
                is_long.take().map(|sender| sender.send(version.clone()));
            }
            Ok(())
        });
        let previewing = async {
            if let Ok(version) = began_at.await {
                // The real watch brings the same again, so nothing is lost if this one fails.
                self.preview(collection.clone(), &version).await.ok();
            }
            std::future::pending().await
        };
        tokio::select! {
            listed = listing => listed?,
            () = previewing => {}
        }
        // Without a number, all that is certain is that the list came after what we knew when we asked for it.
        let number = version.parse().ok().filter(|number| *number > 0).unwrap_or(expected);
        self.store.table.lock().end_list(number, |key| listed.contains(&digest(key)));
        Ok(if matches!(&*version, "" | "0") { Position::Unversioned(Instant::now()) } else { Position::At(version) })
    }

    /// A first list of thousands of resources takes seconds, and an edit must not wait for its end. Deletions do
    /// wait, or a later page would bring their objects back.
    async fn preview(&self, collection: Request, version: &str) -> Result<(), Error> {
        let is_wanted = {
            let table = self.store.table.lock();
            table.audience.controller.is_some() && table.is_ordered
        };
        if !is_wanted {
            return Ok(());
        }
        let mut lines = self.open(collection, version, WATCH_LASTS.min(*DEADLINE)).await?;
        while let Some(line) = lines.try_next().await.map_err(Error::transport)? {
            if let Notification { r#type: "ADDED" | "MODIFIED", object } = serde_json::from_str(&line)? {
                self.store.table.lock().watched(&Header::parse(object.get())?);
            }
        }
        Ok(())
    }

    /// The lines of a watch from `version` on.
    async fn open(
        &self,
        collection: Request,
        version: &str,
        lasts: Duration,
    ) -> Result<impl Stream<Item = Result<String, LinesCodecError>> + Unpin + use<>, RequestError> {
        let request = collection
            .query("watch", "true")
            .query("allowWatchBookmarks", "true")
            .query("resourceVersion", version)
            .query("timeoutSeconds", &lasts.as_secs().to_string());
        let bytes = self.transport.open(&request).await?.into_body().into_data_stream().map_err(std::io::Error::other);
        Ok(FramedRead::new(StreamReader::new(bytes), LinesCodec::new()))
    }

    async fn watch(
        &mut self,
        mut lines: impl Stream<Item = Result<String, LinesCodecError>> + Unpin,
        lasts: Duration,
    ) -> Result<(), RequestError> {
        let (began, silence) = (Instant::now(), SILENCE.min(*DEADLINE));
        self.store.table.lock().expire_deletions();
        self.resume();
        loop {
            let was_behind = self.is_behind()?;
            match tokio::time::timeout(silence, lines.next()).await {
                Ok(Some(line)) => self.apply(&line.map_err(Error::transport)?)?,
                Ok(None) => return Ok(()),
                Err(_) if was_behind || began.elapsed() > lasts + silence => return Ok(()),
                Err(_) => {}
            }
        }
    }

    /// Whether a reply has shown a version that the watch has yet to bring. Fails if it never will.
    fn is_behind(&self) -> Result<bool, Error> {
        let table = self.store.table.lock();
        if table.is_rewound { Err(rewound()) } else { Ok(table.is_ordered && table.newest > table.position) }
    }

    fn apply(&mut self, line: &str) -> Result<(), RequestError> {
        let Notification { r#type, object } = serde_json::from_str(line).map_err(Error::from)?;
        if r#type == "ERROR" {
            let status: Value = serde_json::from_str(object.get()).map_err(Error::from)?;
            let code = status["code"].as_i64().and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
            return Err(RequestError::refused(code.unwrap_or(StatusCode::GONE), None, object.get().to_owned()));
        }
        let header = Header::parse(object.get())?;
        let mut table = self.store.table.lock();
        match r#type {
            "BOOKMARK" => {}
            "DELETED" => table.watched_deletion(&header),
            _ => table.watched(&header),
        }
        // A number never takes the position backwards; of any other version, the latest counts.
        let is_later = header.version() > table.position || !table.is_ordered;
        table.advance(header.version());
        if let Position::At(version) = &mut self.position
            && is_later
            && !header.resource_version().is_empty()
        {
            header.resource_version().clone_into(version);
        }
        Ok(())
    }

    fn resume(&mut self) {
        let was_starting = self.store.feed.send_replace(Feed::Flowing).is_first_list();
        if self.trouble.take().is_some() || was_starting {
            self.report(Event::Watching { kind: self.store.kind.clone(), namespace: self.store.namespace.clone() });
        }
    }

    /// Notes what `error` means for the next attempt, and reports it once. The feed `was` so before.
    fn interrupt(&mut self, error: Error, was: Feed, attempt: Attempt) {
        let code = error.code();
        self.was_unreachable |= matches!(error, Error::Transport(_) | Error::Deadline(_));
        self.was_missing |= error.is_not_found();
        if is_denial(&error) && !attempt.has_listed && !attempt.is_primary && matches!(self.position, Position::Lost) {
            self.store.table.lock().trim();
        }
        // An expired position is routine, and the next list mends it.
        if (error.is_expired() && !was.is_first_list()) || self.trouble.replace(code) == Some(code) {
            return;
        }
        if error.is_not_found() {
            self.discovery.invalidate();
        }
        let (kind, namespace) = (&self.store.kind.name, self.store.namespace.clone());
        if !attempt.is_primary {
            tracing::info!(%kind, %namespace, %error, "Cannot watch this kind; reads of it go to the API server");
        }
        self.report(Event::Waiting { namespace, error });
    }

    fn report(&self, event: Event) {
        if let Some(controller) = &self.store.table.lock().audience.controller {
            controller.send(event);
        }
    }
}

/// The server's versions have gone backwards, which is handled as an expired position is.
fn rewound() -> Error {
    Error::Refused { code: StatusCode::GONE, body: "the server's resource versions went backwards".into() }
}
