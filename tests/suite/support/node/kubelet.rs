//! The part of the kubelet's API that the API server calls for exec, logs and port-forwarding.

use std::process::Stdio;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{self, Path, Query, Request};
use axum::http::{StatusCode, header};
use axum::response::Response;
use axum::routing::{any, get};
use futures::{SinkExt, Stream, StreamExt, stream};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{ChildStdin, Command};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role};
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_util::io::ReaderStream;

use super::State;
use super::container::{Container, exit_code};

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
/// Protocol v5 only. Its one byte names the channel that has ended.
const CLOSE: u8 = 255;

type Socket = WebSocketStream<TokioIo<Upgraded>>;
type Target = Path<(String, String, String)>;
type Parameters = Query<Vec<(String, String)>>;

pub async fn serve(listener: TcpListener, node: Arc<State>) {
    let folder = node.namespace.plane.folder();
    let certificate = CertificateDer::from_pem_file(folder.join("tls.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("tls.key")).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let tls = tls.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap();
    let tls = tokio_rustls::TlsAcceptor::from(Arc::new(tls));
    let app = axum::Router::new()
        .route("/exec/{namespace}/{pod}/{container}", any(exec))
        .route("/containerLogs/{namespace}/{pod}/{container}", get(logs))
        .route("/portForward/{namespace}/{pod}", any(port_forward))
        .with_state(node);
    // Dropped with this task, which ends every connection.
    let mut connections = tokio::task::JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, service) = (tls.clone(), TowerToHyperService::new(app.clone()));
        connections.spawn(async move {
            let stream = TokioIo::new(tls.accept(stream).await.ok()?);
            hyper::server::conn::http1::Builder::new().serve_connection(stream, service).with_upgrades().await.ok()
        });
    }
}

fn find(node: &State, Path((_, pod, container)): &Target) -> Result<Container, StatusCode> {
    node.pods.lock().get(pod).and_then(|pod| pod.container(container)).ok_or(StatusCode::NOT_FOUND)
}

fn values<'a>(parameters: &'a Parameters, name: &'a str) -> impl Iterator<Item = &'a String> {
    parameters.iter().filter(move |(key, _)| key == name).map(|(_, value)| value)
}

async fn logs(node: extract::State<Arc<State>>, target: Target, parameters: Parameters) -> Result<Vec<u8>, StatusCode> {
    let container = tokio::task::block_in_place(|| find(&node, &target))?;
    if values(&parameters, "previous").any(|value| value == "true") {
        return Err(StatusCode::BAD_REQUEST);
    }
    let log = std::fs::read(container.log).unwrap();
    let lines: Vec<&[u8]> = log.split_inclusive(|byte| *byte == b'\n').collect();
    let wanted = values(&parameters, "tailLines").next().map_or(lines.len(), |count| count.parse().unwrap());
    Ok(lines[lines.len().saturating_sub(wanted)..].concat())
}

async fn exec(
    node: extract::State<Arc<State>>,
    target: Target,
    parameters: Parameters,
    request: Request,
) -> Result<Response, StatusCode> {
    let container = tokio::task::block_in_place(|| find(&node, &target))?;
    let mut command = Command::from(container.command(&values(&parameters, "command").cloned().collect::<Vec<_>>()));
    let pipe = |name| if values(&parameters, name).any(|value| value == "1") { Stdio::piped() } else { Stdio::null() };
    command.stdin(pipe("input")).stdout(pipe("output")).stderr(pipe("error")).kill_on_drop(true);

    let offered = format!("{:?}", request.headers().get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().collect::<Vec<_>>());
    let protocol = node.protocols.iter().find(|known| offered.contains(*known)).ok_or(StatusCode::FORBIDDEN)?;
    let can_close = protocol.starts_with("v5");
    upgrade(request, protocol, move |socket| converse(socket, command, can_close))
}

/// Every Pod shares this machine's loopback.
async fn port_forward(parameters: Parameters, request: Request) -> Result<Response, StatusCode> {
    let port: u16 = values(&parameters, "port").find_map(|port| port.parse().ok()).ok_or(StatusCode::BAD_REQUEST)?;
    upgrade(request, "v4.channel.k8s.io", move |socket| async move {
        let (data, errors) = (0, 1);
        let (mut outgoing, mut incoming) = socket.split();
        for channel in [data, errors] {
            outgoing.send(frame(channel, &port.to_le_bytes())).await?;
        }
        let (from_pod, mut to_pod) = TcpStream::connect(("127.0.0.1", port)).await?.into_split();
        tokio::spawn(async move {
            while let Some(Ok(message)) = incoming.next().await {
                let _ = to_pod.write_all(message.into_data().strip_prefix(&[data]).unwrap_or_default()).await;
            }
        });
        outgoing.send_all(&mut frames(data, Some(from_pod))).await
    })
}

fn upgrade<F: Future<Output = Result<(), Error>> + Send>(
    request: Request,
    protocol: &str,
    talk: impl FnOnce(Socket) -> F + Send + 'static,
) -> Result<Response, StatusCode> {
    let key = request.headers().get(header::SEC_WEBSOCKET_KEY).ok_or(StatusCode::BAD_REQUEST)?;
    let response = Response::builder()
        .status(StatusCode::SWITCHING_PROTOCOLS)
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes()))
        .header(header::SEC_WEBSOCKET_PROTOCOL, protocol);
    tokio::spawn(async move {
        let connection = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
        talk(Socket::from_raw_socket(connection, Role::Server, None).await).await.ok()
    });
    Ok(response.body(Body::empty()).unwrap())
}

async fn converse(socket: Socket, mut command: Command, can_close: bool) -> Result<(), Error> {
    let (mut outgoing, incoming) = socket.split();
    // The kubelet opens with an empty message.
    outgoing.send(frame(STDOUT, &[])).await?;
    let status = match command.spawn() {
        Ok(mut child) => {
            tokio::spawn(feed(incoming, child.stdin.take(), can_close));
            let mut output = stream::select(frames(STDOUT, child.stdout.take()), frames(STDERR, child.stderr.take()));
            outgoing.send_all(&mut output).await?;
            exit_status(exit_code(child.wait().await?))
        }
        Err(error) => {
            json!({"status": "Failure", "reason": "InternalError", "message": format!("exec failed: {error}")})
        }
    };
    outgoing.send(frame(STATUS, status.to_string().as_bytes())).await?;
    outgoing.send(Message::Close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() }))).await
}

/// Reads until the client leaves, even once the command has stopped listening.
async fn feed(mut incoming: stream::SplitStream<Socket>, mut stdin: Option<ChildStdin>, can_close: bool) {
    while let Some(Ok(message)) = incoming.next().await {
        match (&*message.into_data(), &mut stdin) {
            ([STDIN, bytes @ ..], Some(pipe)) => drop(pipe.write_all(bytes).await),
            ([CLOSE, STDIN], _) if can_close => stdin = None,
            _ => {}
        }
    }
}

fn frames(channel: u8, pipe: Option<impl AsyncRead + Unpin>) -> impl Stream<Item = Result<Message, Error>> + Unpin {
    stream::iter(pipe).flat_map(ReaderStream::new).map(move |bytes| Ok(frame(channel, &bytes?)))
}

fn frame(channel: u8, bytes: &[u8]) -> Message {
    Message::binary([&[channel], bytes].concat())
}

fn exit_status(code: i32) -> Value {
    if code == 0 {
        return json!({"metadata": {}, "status": "Success"});
    }
    json!({
        "metadata": {},
        "status": "Failure",
        "reason": "NonZeroExitCode",
        "message": format!("command terminated with non-zero exit code: {code}"),
        "details": {"causes": [{"reason": "ExitCode", "message": code.to_string()}]},
    })
}
