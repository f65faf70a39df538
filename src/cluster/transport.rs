//! HTTP to the API server: deadlines, retries that are safe, and paging.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WARNING};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Error, Request};

/// The default is just over the server's own limit, so that its explanation wins when it has one.
pub(super) static DEADLINE: LazyLock<Duration> = LazyLock::new(|| {
    let seconds = std::env::var("UNDERSTUDY_REQUEST_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(seconds.filter(|seconds| *seconds > 0).unwrap_or(65))
});
const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const PAGE_SIZE: &str = "250";

/// Told the method, the host and the status code (`None` if no answer came) of every request.
pub type RequestHook = Arc<dyn Fn(&Method, &str, Option<StatusCode>) + Send + Sync>;

/// Says whether this process may still write.
pub type Fence = Arc<dyn Fn() -> bool + Send + Sync>;

pub(super) struct Transport {
    pub client: kube::Client,
    host: String,
    on_request: Option<RequestHook>,
    pub dry_runs_only: AtomicBool,
}

pub(super) struct Reply {
    pub body: String,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Page<'a> {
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
    pub fn new(mut config: kube::Config, on_request: Option<RequestHook>) -> Result<Transport, Error> {
        // kube's own retries repeat any verb, for minutes.
        config.default_retry = false;
        let host = config.cluster_url.authority().map(ToString::to_string).unwrap_or_default();
        let client = client(config).map_err(Error::config)?;
        Ok(Transport { client, host, on_request, dry_runs_only: AtomicBool::new(false) })
    }

    /// Sends `request` once, and returns as soon as the response's head is there, whatever its status.
    pub async fn forward(&self, request: http::Request<Body>) -> Result<Response<Body>, Error> {
        self.permit(&request)?;
        let method = request.method().clone();
        let response = within_deadline(async { self.client.send(request).await.map_err(Error::transport) }).await;
        if let Some(hook) = &self.on_request {
            hook(&method, &self.host, response.as_ref().ok().map(Response::status));
        }
        response
    }

    /// Sends `request` once, for a body that is read as it comes.
    pub async fn open(&self, request: &Request) -> Result<Body, Error> {
        let response = self.forward(to_http(request)?).await?;
        match response.status() {
            code if code.is_success() => Ok(response.into_body()),
            code => Err(Error::Refused { code, body: read_text(response.into_body()).await? }),
        }
    }

    pub async fn send(&self, request: &Request, fence: Option<&Fence>) -> Result<Reply, Error> {
        let mut attempt = 1;
        loop {
            if fence.is_some_and(|may_write| !may_write()) {
                return Err(Error::Fenced);
            }
            match self.attempt(request).await {
                Err((error, asked)) if attempt < ATTEMPTS && may_retry(request, &error) => {
                    let pause = asked.unwrap_or(FIRST_PAUSE * (1 << (attempt - 1)));
                    tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
                }
                done => return done.map_err(|(error, _)| error),
            }
            attempt += 1;
        }
    }

    /// A failure comes with the pause that the server asked for.
    async fn attempt(&self, request: &Request) -> Result<Reply, (Error, Option<Duration>)> {
        let exchange = async {
            let (head, body) = self.forward(to_http(request)?).await?.into_parts();
            Ok((head, read_text(body).await?))
        };
        let (head, body) = exchange.await.map_err(|error| (error, None))?;
        if head.status.is_success() {
            return Ok(Reply { body, warnings: warnings(&head.headers) });
        }
        let pause = head.headers.get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        Err((Error::Refused { code: head.status, body }, pause.map(Duration::from_secs)))
    }

    /// Hands each page of a list to `take`. Together they are one consistent snapshot.
    pub async fn list(
        &self,
        request: Request,
        mut take: impl FnMut(&Page<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut token = String::new();
        loop {
            let reply = self.send(&request.clone().query("limit", PAGE_SIZE).query("continue", &token), None).await?;
            let page: Page<'_> = serde_json::from_str(&reply.body)?;
            take(&page)?;
            if page.is_last() {
                return Ok(());
            }
            token = page.metadata.r#continue;
        }
    }
}

/// kube's own client leaves Nagle's algorithm on, which holds up the first request of a connection for 40 ms. Every
/// exec needs a new connection.
fn client(config: kube::Config) -> kube::Result<kube::Client> {
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let connections = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, Body>(config.rustls_https_connector_with_connector(tcp)?);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(connections);
    Ok(kube::Client::new(service, config.default_namespace))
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
        .header(ACCEPT, HeaderValue::from_static("application/json, */*"))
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
