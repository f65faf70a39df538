//! A web server on loopback, with a route for each thing that the HTTP modules must cope with.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::Query;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::support::{Project, runtime};

async fn answer(method: Method, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let Query(query) = Query::<HashMap<String, String>>::try_from_uri(&uri).unwrap();
    match uri.path() {
        "/file.txt" => "abc".into_response(),
        "/sums" => "0000  other\n900150983cd24fb0d6963f7d28e17f72 *file.txt\n".into_response(),
        "/named" => ([("content-disposition", "attachment; filename=\"../up.txt\"")], "abc").into_response(),
        "/missing" => {
            (StatusCode::NOT_FOUND, [("failed", "false")], Json(json!({"why": "{{ gone }}"}))).into_response()
        }
        "/moved" => (StatusCode::FOUND, [("location", query["to"].clone())]).into_response(),
        "/loop" => (StatusCode::FOUND, [("location", "/loop")]).into_response(),
        "/huge" => vec![b' '; (64 << 20) + 1].into_response(),
        "/silent" => std::future::pending().await,
        "/private" if !headers.contains_key("authorization") => StatusCode::UNAUTHORIZED.into_response(),
        _ => {
            let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
            let (kind, login) = (header("content-type"), header("authorization"));
            let echo =
                json!({"method": method.as_str(), "uri": uri.to_string(), "type": kind, "login": login, "body": body});
            ([("set-cookie", "id=7; Path=/")], Json(echo)).into_response()
        }
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
    let service = TowerToHyperService::new(Router::new().fallback(answer));
    let _ = Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await;
}

fn listen(tls: Option<TlsAcceptor>) -> String {
    let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
    runtime().spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            match &tls {
                None => drop(tokio::spawn(serve(stream))),
                Some(tls) => drop(tls.accept(stream).await.map(|stream| tokio::spawn(serve(stream)))),
            }
        }
    });
    address
}

/// Starts a server, and returns its URL.
pub fn plain() -> String {
    listen(None)
}

/// As [`plain`], with the project's `server.crt`, for clients that its `ca.crt` has signed.
pub fn mutual_tls(project: &Project) -> String {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let certificate = |file| CertificateDer::from_pem_file(project.path(file)).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate("ca.crt")).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients)
        .with_single_cert(
            vec![certificate("server.crt")],
            PrivateKeyDer::from_pem_file(project.path("server.key")).unwrap(),
        )
        .unwrap();
    listen(Some(Arc::new(config).into()))
}
