//! The task that feeds one store: list, watch from there, and recover from whatever breaks.
//!
//! A watch that merely ends is resumed at its position. One that the server rejects (410 Gone, rights or CRD
//! removed) starts over with a list, which is compared with the table so that no change goes unannounced.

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

use super::header::{Header, digest};
use super::selection::Key;
use super::store::{Feed, Store};
use crate::cluster::discovery::Discovery;
use crate::cluster::transport::{DEADLINE, Transport};
use crate::cluster::{Error, Event, Request};
use crate::value::Value;

/// The server ends each watch after this, so one that outlives it has hung.
const WATCH_LASTS: Duration = Duration::from_secs(50);
/// A watch that stays silent this long, though we know of a later version, has hung too.
const SILENCE: Duration = Duration::from_secs(5);
/// A watch that ends sooner than this is not reopened without a pause.
const BRIEF: Duration = Duration::from_millis(500);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// For a kind that is not primary. Its reads still work meanwhile.
const PAUSE_WHEN_DENIED: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Notification<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

pub(super) struct Feeder {
    store: Arc<Store>,
    transport: Arc<Transport>,
    discovery: Arc<Discovery>,
    listed: bool,
    /// The status code of the trouble last reported, while it lasts.
    trouble: Option<Option<StatusCode>>,
}

impl Feeder {
    pub fn new(store: Arc<Store>, transport: Arc<Transport>, discovery: Arc<Discovery>) -> Feeder {
        Feeder { store, transport, discovery, listed: false, trouble: None }
    }

    pub async fn run(mut self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            if let Err(error) = self.follow().await {
                self.interrupt(error);
            }
            pause = if began.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
            let is_primary = self.store.table.lock().audience.controller.is_some();
            let is_denied = *self.store.feed.borrow() == Feed::Denied;
            tokio::time::sleep(if is_denied && !is_primary { PAUSE_WHEN_DENIED } else { pause }).await;
        }
    }

    async fn follow(&mut self) -> Result<(), Error> {
        let collection = Request::get(self.store.kind.path(&self.store.namespace)?);
        if !self.listed {
            self.list(collection.clone()).await?;
            self.listed = true;
        }
        loop {
            let began = Instant::now();
            self.watch(collection.clone()).await?;
            if began.elapsed() < BRIEF {
                // Until we are back, reads must not trust a table that nothing feeds.
                self.store.feed.send_replace(Feed::Interrupted);
                return Ok(());
            }
        }
    }

    async fn list(&self, collection: Request) -> Result<(), Error> {
        let (mut version, mut listed) = (0, HashSet::new());
        let (is_long, began_at) = oneshot::channel();
        let mut is_long = Some(is_long);
        let listing = self.transport.list(collection.clone(), |page| {
            version = page.metadata.resource_version.parse().map_err(|_| Error::Malformed("opaque versions".into()))?;
            if listed.is_empty() {
                self.store.table.lock().begin_list(version);
            }
            for item in page.items() {
                let header = Header::parse(item)?;
                listed.insert(digest(Key::of(&header)));
                self.store.table.lock().watched(&header);
            }
            if !page.is_last() && *self.store.feed.borrow() == Feed::Starting {
                self.store.feed.send_replace(Feed::Filling);
                is_long.take().map(|sender| sender.send(version));
            }
            Ok(())
        });
        let previewing = async {
            if let Ok(version) = began_at.await {
                // The real watch brings the same again, so nothing is lost if this one fails.
                self.preview(collection.clone(), version).await.ok();
            }
            std::future::pending().await
        };
        tokio::select! {
            listed = listing => listed?,
            () = previewing => {}
        }
        self.store.table.lock().end_list(version, |key| listed.contains(&digest(key)));
        Ok(())
    }

    /// A first list of thousands of resources takes seconds, and an edit must not wait for its end. Deletions do
    /// wait, or a later page would bring their objects back.
    async fn preview(&self, collection: Request, version: u64) -> Result<(), Error> {
        if self.store.table.lock().audience.controller.is_none() {
            return Ok(());
        }
        let mut lines = self.open(collection, version).await?;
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
        version: u64,
    ) -> Result<impl Stream<Item = Result<String, LinesCodecError>> + Unpin + use<>, Error> {
        let request = collection
            .query("watch", "true")
            .query("allowWatchBookmarks", "true")
            .query("resourceVersion", &version.to_string())
            .query("timeoutSeconds", &WATCH_LASTS.min(*DEADLINE).as_secs().to_string());
        let bytes = self.transport.open(&request).await?.into_data_stream().map_err(std::io::Error::other);
        Ok(FramedRead::new(StreamReader::new(bytes), LinesCodec::new()))
    }

    async fn watch(&mut self, collection: Request) -> Result<(), Error> {
        let (lasts, silence) = (WATCH_LASTS.min(*DEADLINE), SILENCE.min(*DEADLINE));
        let position = self.store.table.lock().position;
        let mut lines = self.open(collection, position).await?;
        self.resume();
        let began = Instant::now();
        loop {
            let was_behind = self.is_behind();
            match tokio::time::timeout(silence, lines.next()).await {
                Ok(Some(line)) => self.apply(&line.map_err(Error::transport)?)?,
                Ok(None) => return Ok(()),
                Err(_) if was_behind || began.elapsed() > lasts + silence => return Ok(()),
                Err(_) => {}
            }
        }
    }

    fn is_behind(&self) -> bool {
        let table = self.store.table.lock();
        table.newest > table.position
    }

    fn apply(&self, line: &str) -> Result<(), Error> {
        let Notification { r#type, object } = serde_json::from_str(line)?;
        if r#type == "ERROR" {
            let status: Value = serde_json::from_str(object.get())?;
            let code = status["code"].as_i64().and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
            return Err(Error::Refused { code: code.unwrap_or(StatusCode::GONE), body: object.get().to_owned() });
        }
        let header = Header::parse(object.get())?;
        let mut table = self.store.table.lock();
        match r#type {
            "BOOKMARK" => {}
            "DELETED" => table.watched_deletion(&header),
            _ => table.watched(&header),
        }
        table.advance(header.version());
        Ok(())
    }

    fn resume(&mut self) {
        let was_starting = self.store.feed.send_replace(Feed::Flowing).is_first_list();
        if self.trouble.take().is_some() || was_starting {
            self.report(Event::Watching { kind: self.store.kind.clone(), namespace: self.store.namespace.clone() });
        }
    }

    fn interrupt(&mut self, error: Error) {
        let code = error.code();
        let denied =
            matches!(code, Some(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED));
        let was = self.store.feed.send_replace(if denied { Feed::Denied } else { Feed::Interrupted });
        self.listed &= matches!(error, Error::Transport(_) | Error::Deadline(_));
        // An expired position is routine, and the next list mends it.
        if (code == Some(StatusCode::GONE) && !was.is_first_list()) || self.trouble.replace(code) == Some(code) {
            return;
        }
        if error.is_not_found() {
            self.discovery.invalidate();
        }
        let (kind, namespace) = (&self.store.kind.name, self.store.namespace.clone());
        if self.store.table.lock().audience.controller.is_none() {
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
