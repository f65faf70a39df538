//! An HTTP server on one port, with or without TLS.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::{Extension, Router};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

/// How long a client may take over its handshake, and over a request's headers.
const PATIENCE: Duration = Duration::from_secs(30);

/// Gives what a new connection is to be accepted with, so that a renewed certificate is used.
pub type Tls = Arc<dyn Fn() -> anyhow::Result<TlsAcceptor> + Send + Sync>;

/// Where a request comes from. Every request has this extension.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

/// Returns the address that was bound.
pub async fn start(endpoint: &str, address: &str, routes: Router, tls: Option<Tls>) -> anyhow::Result<SocketAddr> {
    let mut listener = bind(address).await.with_context(|| format!("cannot serve {endpoint} on {address}"))?;
    let address = listener.local_addr()?;
    tracing::info!(target: "understudy::cmd", endpoint, %address, "Serving");
    crate::supervisor::spawn("server", async move {
        loop {
            let (stream, peer) = axum::serve::Listener::accept(&mut listener).await;
            let (routes, tls) = (routes.clone().layer(Extension(Peer(peer))), tls.clone());
            tokio::spawn(async move {
                let served = match tls {
                    Some(tls) => serve_securely(stream, routes, &tls).await,
                    None => serve(stream, routes, false).await,
                };
                if let Err(error) = served {
                    tracing::debug!(target: "understudy::cmd", error = format!("{error:#}"), "A connection failed");
                }
            });
        }
    });
    Ok(address)
}

/// `:8443` means every interface, over IPv6 too where there is any.
async fn bind(address: &str) -> std::io::Result<TcpListener> {
    if !address.starts_with(':') {
        return TcpListener::bind(address).await;
    }
    match TcpListener::bind(format!("[::]{address}")).await {
        Err(_) => TcpListener::bind(format!("0.0.0.0{address}")).await,
        bound => bound,
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    routes: Router,
    http2: bool,
) -> anyhow::Result<()> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    let builder = if http2 { builder.http2_only() } else { builder.http1_only() };
    builder
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
        .await
        .map_err(anyhow::Error::from_boxed)
}

async fn serve_securely(stream: TcpStream, routes: Router, tls: &Tls) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let stream = tokio::time::timeout(PATIENCE, tls()?.accept(stream)).await??;
    let http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    serve(stream, routes, http2).await
}

/// For metrics. A certificate that is mounted at start is read again for each connection.
pub fn mounted_or_self_signed(http2: bool) -> anyhow::Result<Tls> {
    let folder = std::env::temp_dir().join("k8s-metrics-server/serving-certs");
    if folder.join("tls.crt").exists() {
        mounted(&folder, http2)?;
        return Ok(Arc::new(move || mounted(&folder, http2)));
    }
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
    let self_signed = acceptor(vec![made.cert.der().clone()], made.signing_key.into(), http2)?;
    Ok(Arc::new(move || Ok(self_signed.clone())))
}

fn mounted(folder: &Path, http2: bool) -> anyhow::Result<TlsAcceptor> {
    let load = || {
        let chain = CertificateDer::pem_file_iter(folder.join("tls.crt"))?.collect::<Result<_, _>>()?;
        acceptor(chain, PrivateKeyDer::from_pem_file(folder.join("tls.key"))?, http2)
    };
    load().with_context(|| format!("cannot load tls.crt and tls.key from {}", folder.display()))
}

pub fn acceptor(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    http2: bool,
) -> anyhow::Result<TlsAcceptor> {
    let builder = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let mut config =
        builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key)?;
    config.alpn_protocols = http2.then(|| b"h2".to_vec()).into_iter().chain([b"http/1.1".to_vec()]).collect();
    Ok(Arc::new(config).into())
}
