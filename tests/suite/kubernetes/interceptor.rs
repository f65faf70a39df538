//! A loopback server in front of the API server, which does with each request what a test's rule says.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::{CancellationToken, DropGuard};
use tower::BoxError;

use crate::support::{Plane, http_client, runtime};

/// One request, as it arrived.
#[derive(Clone)]
pub struct Seen {
    pub at: Instant,
    pub method: Method,
    pub url: String,
    pub certificate: Option<CertificateDer<'static>>,
}

impl Seen {
    pub fn watches(&self, plural: &str) -> bool {
        self.url.contains(&format!("/{plural}?watch="))
    }

    pub fn lists(&self, plural: &str) -> bool {
        let path = self.url.split('?').next().unwrap();
        self.method == Method::GET && path.ends_with(&format!("/{plural}")) && !self.watches(plural)
    }
}

pub enum Action {
    Pass,
    PassAfter(Duration),
    /// Passes it on with another URL.
    PassAs(String),
    /// Passes it on, and gives the list that comes back this version.
    ListedAt(&'static str),
    /// Answers with this code and a text, as the server's flow control does.
    Refuse {
        code: u16,
        retry_after: Option<u64>,
    },
    /// Accepts a watch, and ends it with this `Status`.
    WatchError(Value),
    /// Resets the HTTP/2 stream as unprocessed, or closes the HTTP/1.1 connection.
    Reset,
    Hang,
}

pub struct Interceptor {
    pub url: String,
    shared: Arc<Shared>,
    _end: DropGuard,
}

type Rule = Box<dyn FnMut(&Seen) -> Action + Send>;

struct Shared {
    plane: Plane,
    token: String,
    upstream: reqwest::Client,
    rule: Mutex<Rule>,
    seen: Mutex<Vec<Seen>>,
}

impl Interceptor {
    /// Speaks plain HTTP/1.1.
    pub fn start(plane: &Plane, rule: impl FnMut(&Seen) -> Action + Send + 'static) -> Interceptor {
        Interceptor::listen(plane, None, Box::new(rule))
    }

    /// Speaks HTTP/2 over TLS. If there are `clients`, it asks for one of those self-signed certificates.
    pub fn with_tls(
        plane: &Plane,
        clients: &[CertificateDer<'static>],
        rule: impl FnMut(&Seen) -> Action + Send + 'static,
    ) -> Interceptor {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(clients.iter().cloned());
        let verifier = match clients {
            [] => WebPkiClientVerifier::no_client_auth(),
            _ => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap(),
        };
        let certificate = CertificateDer::from_pem_file(plane.folder().join("tls.crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(plane.folder().join("tls.key")).unwrap();
        let config =
            rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let mut config = config.with_client_cert_verifier(verifier).with_single_cert(vec![certificate], key).unwrap();
        config.alpn_protocols = vec![b"h2".into()];
        Interceptor::listen(plane, Some(Arc::new(config).into()), Box::new(rule))
    }

    fn listen(plane: &Plane, tls: Option<TlsAcceptor>, rule: Rule) -> Interceptor {
        let read = |file| std::fs::read(plane.folder().join(file)).unwrap();
        let admin: Value = serde_json::from_slice(&read("kubeconfig")).unwrap();
        let shared = Arc::new(Shared {
            plane: plane.clone(),
            token: admin["users"][0]["user"]["token"].as_str().unwrap().to_owned(),
            upstream: http_client([reqwest::Certificate::from_pem(&read("ca.crt")).unwrap()]),
            rule: Mutex::new(rule),
            seen: Mutex::default(),
        });
        let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let ended = CancellationToken::new();
        let interceptor = Interceptor { url, shared: shared.clone(), _end: ended.clone().drop_guard() };
        runtime().spawn(async move {
            while let Some(Ok((stream, _))) = ended.run_until_cancelled(listener.accept()).await {
                let (shared, tls) = (shared.clone(), tls.clone());
                tokio::spawn(ended.clone().run_until_cancelled_owned(async move {
                    let Some(tls) = tls else { return shared.serve(stream, None).await };
                    let stream = tls.accept(stream).await?;
                    let certificate = stream.get_ref().1.peer_certificates().map(|chain| chain[0].clone());
                    shared.serve(stream, certificate).await
                }));
            }
        });
        interceptor
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.shared.plane.kubeconfig_with(|config| config["clusters"][0]["cluster"]["server"] = json!(self.url))
    }

    /// The requests so far that are `wanted`.
    pub fn seen(&self, wanted: impl Fn(&Seen) -> bool) -> Vec<Seen> {
        self.shared.seen.lock().iter().filter(|seen| wanted(seen)).cloned().collect()
    }
}

impl Shared {
    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        certificate: Option<CertificateDer<'static>>,
    ) -> Result<(), BoxError> {
        let service = hyper::service::service_fn(|request| self.clone().answer(request, certificate.clone()));
        let server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
        server.serve_connection(TokioIo::new(stream), service).await
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        certificate: Option<CertificateDer<'static>>,
    ) -> Result<Response<Body>, BoxError> {
        let (head, body) = request.into_parts();
        let (body, mut url) = (body.collect().await?.to_bytes(), head.uri.path_and_query().unwrap().to_string());
        let seen = Seen { at: Instant::now(), method: head.method.clone(), url: url.clone(), certificate };
        // The operator's one look at every kind is no part of any watch.
        let is_scan =
            head.headers.get("accept").is_some_and(|it| it.to_str().unwrap().contains("PartialObjectMetadata"));
        self.seen.lock().extend((!is_scan).then(|| seen.clone()));
        // A rule may itself call the API server.
        let action = if is_scan { Action::Pass } else { tokio::task::block_in_place(|| self.rule.lock()(&seen)) };
        match &action {
            Action::Pass | Action::ListedAt(_) => {}
            Action::PassAfter(delay) => tokio::time::sleep(*delay).await,
            Action::PassAs(other) => url.clone_from(other),
            Action::Refuse { code, retry_after } => {
                let mut response = Response::builder().status(*code).body("an injected fault".into())?;
                response.headers_mut().extend(retry_after.map(|seconds| (RETRY_AFTER, seconds.into())));
                return Ok(response);
            }
            Action::WatchError(status) => {
                return Ok(Response::new(format!("{}\n", json!({"type": "ERROR", "object": status})).into()));
            }
            Action::Reset => return Err(h2::Error::from(h2::Reason::REFUSED_STREAM).into()),
            Action::Hang => std::future::pending().await,
        }
        let media_type = head.headers.get(CONTENT_TYPE).map(|value| (CONTENT_TYPE, value.clone()));
        let request = self.upstream.request(head.method, format!("{}{url}", self.plane.server()));
        let reply =
            request.bearer_auth(&self.token).headers(media_type.into_iter().collect()).body(body).send().await?;
        let response = Response::builder().status(reply.status());
        let Action::ListedAt(version) = action else {
            return Ok(response.body(Body::from_stream(reply.bytes_stream()))?);
        };
        let mut list: Value = serde_json::from_slice(&reply.bytes().await?)?;
        list["metadata"]["resourceVersion"] = version.into();
        Ok(response.body(list.to_string().into())?)
    }
}
