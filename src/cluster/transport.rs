//! HTTP to the API server: deadlines, retries that are safe, and paging.

use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WARNING};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::credentials::Credentials;
use super::pool::{ClientFactory, HTTP1_IDLE_TIMEOUT, duplicate};
use super::{Error, Request};

/// The default is just over the server's own limit, so that its explanation wins when it has one.
pub(super) static DEADLINE: LazyLock<Duration> = LazyLock::new(|| {
    let seconds = std::env::var("UNDERSTUDY_REQUEST_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(seconds.filter(|seconds| *seconds > 0).unwrap_or(65))
});
const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// The silence after which a read over HTTP/1.1 is sent a second time. The connections that lay idle when it was first
/// sent, and so may be dead too, have been closed by then.
const HEDGE_AFTER: Duration = HTTP1_IDLE_TIMEOUT.saturating_add(Duration::from_secs(1));
const PAGE_SIZE: &str = "250";

/// Told the method, the host and the status code (`None` if no answer came) of every request.
pub type RequestHook = Arc<dyn Fn(&Method, &str, Option<StatusCode>) + Send + Sync>;

/// Says whether this process may still write.
pub type Fence = Arc<dyn Fn() -> bool + Send + Sync>;

pub(super) struct Transport {
    pub credentials: Credentials,
    factory: ClientFactory,
    host: String,
    on_request: Option<RequestHook>,
    pub dry_runs_only: AtomicBool,
}

pub(super) struct Reply {
    pub body: String,
    pub warnings: Vec<String>,
}

/// An error, with the wait that the server asked for before the next attempt.
pub(super) struct RequestError {
    pub error: Error,
    pub retry_after: Option<Duration>,
}

impl RequestError {
    /// The server's refusal. One that comes inside a watch has no `headers`, and names its wait in the `Status`.
    pub fn refused(code: StatusCode, headers: Option<&HeaderMap>, body: String) -> RequestError {
        let in_header = headers.and_then(|headers| headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok());
        let in_status =
            || serde_json::from_str::<serde_json::Value>(&body).ok()?["details"]["retryAfterSeconds"].as_u64();
        let retry_after = in_header.or_else(in_status).map(Duration::from_secs);
        RequestError { error: Error::Refused { code, body }, retry_after }
    }
}

impl From<Error> for RequestError {
    fn from(error: Error) -> RequestError {
        RequestError { error, retry_after: None }
    }
}

impl From<RequestError> for Error {
    fn from(failed: RequestError) -> Error {
        failed.error
    }
}

#[derive(Deserialize)]
pub(super) struct Page<'a> {
    /// The list starts with this page, or starts over: any earlier pages are void.
    #[serde(skip)]
    pub is_first: bool,
    #[serde(default)]
    pub metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PageMetadata {
    pub resource_version: String,
    r#continue: String,
}

impl Page<'_> {
    pub fn is_last(&self) -> bool {
        self.metadata.r#continue.is_empty()
    }

    pub fn items(&self) -> impl Iterator<Item = &str> {
        self.items.iter().flatten().map(|item| item.get())
    }
}

impl Transport {
    pub fn new(config: kube::Config, on_request: Option<RequestHook>) -> Result<Transport, Error> {
        let host = config.cluster_url.authority().map(ToString::to_string).unwrap_or_default();
        let factory = ClientFactory::new(&config);
        let credentials = Credentials::new(config, &factory)?;
        Ok(Transport { credentials, factory, host, on_request, dry_runs_only: AtomicBool::new(false) })
    }

    /// Sends `request`, and returns as soon as the response's head is there, whatever its status. It takes effect
    /// at most once: it is repeated only after a 401, with renewed credentials.
    pub async fn forward(&self, request: http::Request<Body>) -> Result<Response<Body>, Error> {
        self.permit(&request)?;
        let (request, copy) = if self.credentials.can_renew() { duplicate(request) } else { (request, None) };
        let client = self.credentials.client(None).await?;
        match (self.round_trip(&client, request).await?, copy) {
            (response, Some(copy)) if response.status() == StatusCode::UNAUTHORIZED => {
                let renewed = self.credentials.client(Some(&client)).await?;
                self.round_trip(&renewed, copy).await
            }
            (response, _) => Ok(response),
        }
    }

    async fn round_trip(&self, client: &kube::Client, request: http::Request<Body>) -> Result<Response<Body>, Error> {
        let method = request.method().clone();
        let response = within_deadline(async { client.send(request).await.map_err(Error::transport) }).await;
        if let Some(hook) = &self.on_request {
            hook(&method, &self.host, response.as_ref().ok().map(Response::status));
        }
        response
    }

    /// As [`Transport::forward`]. HTTP/1.1 cannot tell a dead connection from a slow answer, so there a read that
    /// meets with silence is sent on a second connection too, and the first outcome counts.
    async fn hedged(&self, request: &Request) -> Result<Response<Body>, Error> {
        let mut first = pin!(self.forward(to_http(request)?));
        if request.method != Method::GET || !self.factory.is_http1() {
            return first.await;
        }
        if let Ok(outcome) = tokio::time::timeout(HEDGE_AFTER, &mut first).await {
            return outcome;
        }
        tokio::select! {
            outcome = first => outcome,
            Ok(response) = Box::pin(self.forward(to_http(request)?)) => Ok(response),
        }
    }

    /// Makes one attempt at `request`, for a body that is read as it comes.
    pub async fn open(&self, request: &Request) -> Result<Response<Body>, RequestError> {
        let response = self.hedged(request).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        Err(RequestError::refused(head.status, Some(&head.headers), read_text(body).await?))
    }

    pub async fn send(&self, request: &Request, fence: Option<&Fence>) -> Result<Reply, Error> {
        Ok(self.retry(request, fence).await?)
    }

    async fn retry(&self, request: &Request, fence: Option<&Fence>) -> Result<Reply, RequestError> {
        let mut attempt = 1;
        loop {
            if fence.is_some_and(|may_write| !may_write()) {
                return Err(Error::Fenced.into());
            }
            let failed = match self.attempt(request).await {
                Ok(reply) => return Ok(reply),
                Err(failed) => failed,
            };
            let pause = failed.retry_after.unwrap_or_default().max(FIRST_PAUSE * (1 << (attempt - 1)));
            // Asking sooner than the server allows is no option, so a longer wait is left to the caller.
            if attempt == ATTEMPTS || pause > *DEADLINE || !may_retry(request, &failed.error) {
                return Err(failed);
            }
            tokio::time::sleep(pause).await;
            attempt += 1;
        }
    }

    async fn attempt(&self, request: &Request) -> Result<Reply, RequestError> {
        let (head, body) = self.open(request).await?.into_parts();
        Ok(Reply { body: read_text(body).await?, warnings: warnings(&head.headers) })
    }

    /// Hands each page of a list to `take`. From the last that [`Page::is_first`], they are one consistent snapshot.
    ///
    /// If the snapshot expires between pages, the list starts over in one piece, which cannot expire again.
    pub async fn list(
        &self,
        request: Request,
        mut take: impl FnMut(&Page<'_>) -> Result<(), Error>,
    ) -> Result<(), RequestError> {
        let (mut limit, mut token) = (PAGE_SIZE, String::new());
        loop {
            let reply = match self.retry(&request.clone().query("limit", limit).query("continue", &token), None).await {
                Err(failed) if failed.error.is_expired() && !token.is_empty() && !limit.is_empty() => {
                    (limit, token) = ("", String::new());
                    continue;
                }
                reply => reply?,
            };
            let page = Page { is_first: token.is_empty(), ..serde_json::from_str(&reply.body).map_err(Error::from)? };
            take(&page)?;
            if page.is_last() {
                return Ok(());
            }
            token = page.metadata.r#continue;
        }
    }
}

/// A 429 is sent before a request is looked at. After anything else, a write may have taken effect.
fn may_retry(request: &Request, error: &Error) -> bool {
    match error {
        Error::Refused { code: StatusCode::TOO_MANY_REQUESTS, .. } => true,
        Error::Refused { code, .. } => request.repeatable && code.is_server_error(),
        Error::Transport(_) => request.repeatable,
        _ => false,
    }
}

fn to_http(request: &Request) -> Result<http::Request<Body>, Error> {
    let head = http::Request::builder()
        .method(&request.method)
        .uri(&request.url)
        .header(ACCEPT, HeaderValue::from_static(request.accept))
        .header(USER_AGENT, HeaderValue::from_static(concat!("understudy/", env!("CARGO_PKG_VERSION"))));
    let built = match &request.body {
        Some((media_type, bytes)) => head.header(CONTENT_TYPE, *media_type).body(bytes.clone().into()),
        None => head.body(Body::empty()),
    };
    built.map_err(|error| Error::Invalid(format!("cannot form the request: {error}")))
}

pub(super) async fn within_deadline<T>(step: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(*DEADLINE, step).await.unwrap_or(Err(Error::Deadline(*DEADLINE)))
}

pub(super) async fn read_text(body: Body) -> Result<String, Error> {
    let bytes = within_deadline(async { body.collect_bytes().await.map_err(Error::transport) }).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The texts of headers such as `299 - "unknown field \"colour\""`.
fn warnings(headers: &HeaderMap) -> Vec<String> {
    let text = |header: &HeaderValue| serde_json::from_slice(header.as_bytes().strip_prefix(b"299 - ")?).ok();
    headers.get_all(WARNING).iter().filter_map(text).collect()
}
