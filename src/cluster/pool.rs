//! The connections to the API server, and how a dead one is told from a slow one.
//!
//! As in client-go, requests share HTTP/2 connections, which are pinged when they fall silent. A server answers a
//! ping however long its requests take. HTTP/1.1 has no ping, so a server that speaks nothing else gets TCP
//! keep-alives, and its idle connections are closed early.

use std::error::Error as _;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::UPGRADE;
use http::uri::Scheme;
use http::{HeaderValue, Request, Response, Uri, Version};
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, MaybeHttpsStream, ResolveServerName,
};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::{self, Builder};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::{Body, ConfigExt};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::Error;

/// The silence after which a connection is pinged; zero for never. With [`PING_TIMEOUT`] it is under the 10 s in which
/// a leader must renew its lease.
static READ_IDLE_TIMEOUT: LazyLock<Duration> = LazyLock::new(|| seconds("HTTP2_READ_IDLE_TIMEOUT_SECONDS", 3));
static PING_TIMEOUT: LazyLock<Duration> = LazyLock::new(|| seconds("HTTP2_PING_TIMEOUT_SECONDS", 5));
/// The requests on one HTTP/2 connection. hyper queues those past the server's limit of 100, where a write could wait
/// for ever behind watches.
const MAX_STREAMS: usize = 64;
/// Far above all streams' windows together, so that a reply which nobody reads holds up no other.
const CONNECTION_WINDOW: u32 = 1 << 30;
/// How often a request is sent again that the server closed the connection on before looking at it.
const MAX_RESENDS: u32 = 3;
/// How long an HTTP/1.1 connection may lie idle and still be used.
pub(super) const HTTP1_IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const TCP_KEEPALIVE: Duration = Duration::from_secs(3);
const TCP_KEEPALIVE_RETRIES: u32 = 2;

/// Opens a TCP connection, or a tunnel through the configured proxy.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;
type Client = legacy::Client<HttpsConnector<Dialer>, Body>;

/// Makes the clients of one cluster: one, or one for each credential that an exec plugin gives.
#[derive(Clone)]
pub(super) struct ClientFactory {
    is_http1: Arc<AtomicBool>,
}

struct Pool {
    is_http1: Arc<AtomicBool>,
    /// Offers both protocols.
    connector: HttpsConnector<Dialer>,
    /// Each has one connection, and a permit for each free stream.
    http2: Mutex<Vec<(Client, Arc<Semaphore>)>>,
    http1: Client,
    /// For exec and port-forward, which need HTTP/1.1, and may rightly stop reading for long.
    upgrades: Client,
}

impl ClientFactory {
    pub fn new(config: &kube::Config) -> ClientFactory {
        let is_disabled = std::env::var_os("DISABLE_HTTP2").is_some_and(|value| !value.is_empty());
        let is_http1 = is_disabled || config.cluster_url.scheme() != Some(&Scheme::HTTPS);
        ClientFactory { is_http1: Arc::new(is_http1.into()) }
    }

    /// Whether the server is known to speak only HTTP/1.1.
    pub fn is_http1(&self) -> bool {
        self.is_http1.load(Ordering::Relaxed)
    }

    /// A client with connections of its own. Unlike kube's default one, it does not retry for minutes.
    pub fn build(&self, config: &kube::Config) -> Result<kube::Client, Error> {
        let pool = Arc::new(Pool::new(config, self.is_http1.clone())?);
        let connections = tower::service_fn(move |request| pool.clone().send(request));
        let service = tower::ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer().map_err(Error::config)?)
            .layer(config.extra_headers_layer().map_err(Error::config)?)
            .service(connections);
        Ok(kube::Client::new(service, &config.default_namespace))
    }
}

impl Pool {
    fn new(config: &kube::Config, is_http1: Arc<AtomicBool>) -> Result<Pool, Error> {
        let tls = config.rustls_client_config().map_err(Error::config)?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        // Nagle's algorithm would hold up the first request of a connection for 40 ms.
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(config.connect_timeout);
        let http1 = connector(config, with_keepalive(tcp.clone()), &tls, &[])?;
        Ok(Pool {
            is_http1,
            connector: connector(config, tcp.clone(), &tls, &["h2", "http/1.1"])?,
            http2: Mutex::default(),
            http1: builder().pool_idle_timeout(HTTP1_IDLE_TIMEOUT).build(http1),
            upgrades: builder().pool_max_idle_per_host(0).build(connector(config, tcp, &tls, &[])?),
        })
    }

    async fn send(
        self: Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<BoxBody<bytes::Bytes, hyper::Error>>, BoxError> {
        if request.headers().contains_key(UPGRADE) {
            return Ok(self.upgrades.request(request).await?.map(BoxBody::new));
        }
        if self.is_http1.load(Ordering::Relaxed) {
            return Ok(self.http1.request(request).await?.map(BoxBody::new));
        }
        let (client, stream) = self.reserve_stream();
        let mut resends = 0;
        let response = loop {
            let copy;
            (request, copy) = duplicate(request);
            match (client.request(request).await, copy) {
                (Err(error), Some(copy)) if resends < MAX_RESENDS && is_unprocessed(&error) => request = copy,
                (result, _) => break result?,
            }
            resends += 1;
        };
        if response.version() != Version::HTTP_2 {
            self.is_http1.store(true, Ordering::Relaxed);
        }
        // The stream is in use for as long as its body lives.
        let hold_stream = move |error| {
            let _held = &stream;
            error
        };
        Ok(response.map(|body| BoxBody::new(body.map_err(hold_stream))))
    }

    /// The first HTTP/2 connection that has a free stream, or a new one.
    fn reserve_stream(&self) -> (Client, OwnedSemaphorePermit) {
        let mut clients = self.http2.lock();
        loop {
            for (client, streams) in clients.iter() {
                if let Ok(stream) = streams.clone().try_acquire_owned() {
                    return (client.clone(), stream);
                }
            }
            let client = builder()
                .http2_keep_alive_interval(Some(*READ_IDLE_TIMEOUT).filter(|timeout| !timeout.is_zero()))
                .http2_keep_alive_timeout(*PING_TIMEOUT)
                .http2_keep_alive_while_idle(true)
                .http2_initial_connection_window_size(CONNECTION_WINDOW)
                .build(self.connector.clone());
            clients.push((client, Arc::new(Semaphore::new(MAX_STREAMS))));
        }
    }
}

/// `request` and a copy of it, unless its body is a stream.
pub(super) fn duplicate(request: Request<Body>) -> (Request<Body>, Option<Request<Body>>) {
    let (head, body) = request.into_parts();
    let copy = body.try_clone().map(|body| Request::from_parts(head.clone(), body));
    (Request::from_parts(head, body), copy)
}

/// Whether HTTP/2 guarantees that the server did nothing with the request, as when it shuts down or sheds clients.
fn is_unprocessed(error: &legacy::Error) -> bool {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.filter_map(|cause| cause.downcast_ref::<h2::Error>()).any(|error| match error.reason() {
        Some(h2::Reason::NO_ERROR) => error.is_remote() && error.is_go_away(),
        Some(h2::Reason::REFUSED_STREAM) => error.is_remote(),
        _ => false,
    })
}

fn builder() -> Builder {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
    builder
}

/// Has the kernel end a connection whose peer no longer acknowledges anything.
fn with_keepalive(mut tcp: HttpConnector) -> HttpConnector {
    tcp.set_keepalive(Some(TCP_KEEPALIVE));
    tcp.set_keepalive_interval(Some(TCP_KEEPALIVE));
    tcp.set_keepalive_retries(Some(TCP_KEEPALIVE_RETRIES));
    // No keep-alive is sent while a request awaits its acknowledgement.
    #[cfg(target_os = "linux")]
    tcp.set_tcp_user_timeout(Some(TCP_KEEPALIVE * (TCP_KEEPALIVE_RETRIES + 1)));
    tcp
}

fn connector(
    config: &kube::Config,
    tcp: HttpConnector,
    tls: &rustls::ClientConfig,
    protocols: &[&str],
) -> Result<HttpsConnector<Dialer>, Error> {
    let dialer = match &config.proxy_url {
        Some(proxy) => tunnel(proxy, HttpsConnector::from((tcp, tls.clone())))?,
        None => Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)),
    };
    let server_name: Arc<dyn ResolveServerName + Send + Sync> = match config.tls_server_name.clone() {
        Some(name) => Arc::new(FixedServerNameResolver::new(name.try_into().map_err(Error::config)?)),
        None => Arc::new(DefaultServerNameResolver::default()),
    };
    let mut tls = tls.clone();
    tls.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
    Ok(HttpsConnector::new(dialer, tls, false, server_name))
}

fn tunnel(proxy: &Uri, to_proxy: HttpsConnector<HttpConnector>) -> Result<Dialer, Error> {
    if !matches!(proxy.scheme_str(), Some("http" | "https")) {
        return Err(Error::Config("the proxy's URL must start with http:// or https://".into()));
    }
    let mut tunnel = Tunnel::new(proxy.clone(), to_proxy);
    if let Some((login, _)) = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@')) {
        let login = BASE64_STANDARD.encode(percent_encoding::percent_decode_str(login).collect::<Vec<u8>>());
        tunnel = tunnel.with_auth(HeaderValue::try_from(format!("Basic {login}")).map_err(Error::config)?);
    }
    Ok(Dialer::new(tunnel.map_err(BoxError::from)))
}

fn seconds(variable: &str, default: u64) -> Duration {
    Duration::from_secs(std::env::var(variable).ok().and_then(|seconds| seconds.parse().ok()).unwrap_or(default))
}
