//! The loopback proxy through which a run's child processes reach the cluster: who may use it, and how they find it.
//!
//! It speaks TLS because client-go sends no credentials over plain HTTP.

mod exchange;
mod forward;
mod protobuf;
mod route;
mod write;

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use http::{Request, StatusCode};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::pki_types::PrivatePkcs8KeyDer;
use sha2::{Digest, Sha256};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::Session;
use crate::secrets::Secrets;

const HANDSHAKE: Duration = Duration::from_secs(30);

/// Runs by the hash of their tokens, so that the time a look-up takes tells nothing about a token.
type Guests = Arc<Mutex<HashMap<[u8; 32], Weak<Session>>>>;

pub(super) struct Proxy {
    port: u16,
    runtime: tokio::runtime::Handle,
    endpoint: Mutex<Option<Endpoint>>,
    guests: Guests,
}

struct Endpoint {
    address: SocketAddr,
    certificate: String,
}

/// One run's token and kubeconfig. Dropping it revokes the one and deletes the other.
pub(super) struct Pass {
    guests: Guests,
    token_hash: [u8; 32],
    kubeconfig: tempfile::TempPath,
}

impl Proxy {
    pub fn new(port: u16) -> Proxy {
        Proxy { port, runtime: tokio::runtime::Handle::current(), endpoint: Mutex::default(), guests: Arc::default() }
    }

    pub fn admit(&self, session: Weak<Session>, secrets: &Secrets) -> io::Result<Pass> {
        let mut slot = self.endpoint.lock();
        let endpoint = match &mut *slot {
            Some(endpoint) => endpoint,
            None => slot.insert(self.listen()?),
        };
        let token = hex::encode(rand::random::<[u8; 32]>());
        secrets.add(token.as_bytes());
        let kubeconfig = serde_json::json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "run",
            "contexts": [{"name": "run", "context": {"cluster": "proxy", "user": "run"}}],
            "users": [{"name": "run", "user": {"token": token}}],
            "clusters": [{"name": "proxy", "cluster": {
                "server": format!("https://{}", endpoint.address),
                "certificate-authority-data": BASE64_STANDARD.encode(&endpoint.certificate),
            }}],
        });
        drop(slot);
        let mut file = tempfile::Builder::new().prefix("kubeconfig-").tempfile()?;
        file.write_all(kubeconfig.to_string().as_bytes())?;
        let token_hash = Sha256::digest(&token).into();
        self.guests.lock().insert(token_hash, session);
        Ok(Pass { guests: self.guests.clone(), token_hash, kubeconfig: file.into_temp_path() })
    }

    fn listen(&self) -> io::Result<Endpoint> {
        let bind = |port| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = bind(self.port).or_else(|_| bind(0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let identity = rcgen::generate_simple_self_signed([address.ip().to_string()]).map_err(io::Error::other)?;
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().map_err(io::Error::other)?.with_no_client_auth();
        let tls = tls.with_single_cert(vec![identity.cert.der().clone()], key.into()).map_err(io::Error::other)?;

        let _inside = self.runtime.enter();
        crate::supervisor::spawn(
            "proxy",
            accept(TcpListener::from_std(listener)?, Arc::new(tls).into(), self.guests.clone()),
        );
        Ok(Endpoint { address, certificate: identity.cert.pem() })
    }
}

impl Pass {
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.guests.lock().remove(&self.token_hash);
    }
}

async fn accept(listener: TcpListener, tls: TlsAcceptor, guests: Guests) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(serve(stream, tls.clone(), guests.clone()))),
            Err(error) => {
                tracing::warn!(%error, "The proxy cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }
}

/// A connection that breaks is its client's to report.
async fn serve(stream: TcpStream, tls: TlsAcceptor, guests: Guests) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let stream = tokio::time::timeout(HANDSHAKE, tls.accept(stream)).await??;
    let service = hyper::service::service_fn(|request: Request<Incoming>| {
        let session = authenticate(&guests, &request);
        async move {
            Ok::<_, Infallible>(match session {
                Some(session) => forward::answer(&session, request).await,
                None => forward::refusal(StatusCode::UNAUTHORIZED, "the token is not that of a run in progress"),
            })
        }
    });
    let connection = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
    connection.with_upgrades().await.map_err(io::Error::other)
}

fn authenticate(guests: &Guests, request: &Request<Incoming>) -> Option<Arc<Session>> {
    let (_scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let token_hash: [u8; 32] = Sha256::digest(token).into();
    guests.lock().get(&token_hash)?.upgrade()
}
