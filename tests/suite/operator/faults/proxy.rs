//! The loopback proxy between one replica of the operator and the API server, where faults strike.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Body;
use bytes::{Bytes, BytesMut};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::role::GROUP;
use super::schedule::{Fault, Faults, WatchTrouble};
use super::witness::Witness;
use super::world::Upstream;
use crate::support::{Process, runtime};

/// What the proxies of one trial share with it.
pub struct Stage {
    upstream: Upstream,
    faults: Faults,
    pub writes: AtomicUsize,
    pub struck: Mutex<Vec<Fault>>,
    pub witness: Mutex<Witness>,
    /// Every process that has been started, by replica number.
    pub replicas: Mutex<Vec<Process>>,
    /// The faults that are for the trial to carry on with, and the replica that met them.
    pub handed_over: Mutex<Vec<(Fault, usize)>>,
    /// One code for each request that is still to be refused.
    refusals: Mutex<Vec<u16>>,
    watches: broadcast::Sender<(&'static str, WatchTrouble)>,
}

impl Stage {
    pub fn new(upstream: Upstream, faults: Faults, witness: Witness) -> Arc<Stage> {
        Arc::new(Stage {
            upstream,
            faults,
            writes: AtomicUsize::new(0),
            struck: Mutex::default(),
            witness: Mutex::new(witness),
            replicas: Mutex::default(),
            handed_over: Mutex::default(),
            refusals: Mutex::default(),
            watches: broadcast::Sender::new(8),
        })
    }

    pub fn signal(&self, replica: usize, signal: Signal) {
        if let Some(process) = self.replicas.lock().get_mut(replica)
            && process.exited().is_none()
        {
            process.signal(signal);
        }
    }

    /// Returns the proxy's URL, and a guard that ends it.
    pub fn listen(self: &Arc<Self>, replica: usize) -> (String, DropGuard) {
        let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, stage, ended) =
            (format!("http://{}", listener.local_addr().unwrap()), self.clone(), CancellationToken::new());
        let guard = ended.clone().drop_guard();
        runtime().spawn(async move {
            while let Some(Ok((stream, _))) = ended.run_until_cancelled(listener.accept()).await {
                let _ = stream.set_nodelay(true);
                let stage = stage.clone();
                let service = hyper::service::service_fn(move |request| stage.clone().answer(replica, request));
                let connection =
                    hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
                tokio::spawn(ended.clone().run_until_cancelled_owned(connection));
            }
        });
        (url, guard)
    }

    /// An error closes the connection without a reply.
    async fn answer(self: Arc<Self>, replica: usize, request: Request<Incoming>) -> io::Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, body.collect().await.map_err(io::Error::other)?.to_bytes());
        let is_bookkeeping = ["/leases", "/events"].iter().any(|plural| request.uri().path().contains(plural));
        let fault = if request.method() == Method::GET || is_bookkeeping {
            None
        } else {
            self.strike(replica, request.uri().path())
        };
        match fault {
            Some(Fault::KillBefore) => return Err(io::Error::other("killed")),
            Some(Fault::Hang) => std::future::pending().await,
            _ => {}
        }
        if let Some(code) = self.refusals.lock().pop_if(|_| !is_bookkeeping) {
            return Ok(refusal(code));
        }
        // In a task of its own, so that the witness learns the outcome even if the operator does not.
        let reply = tokio::spawn(self.clone().forward_witnessed(replica, request)).await?;
        match fault {
            Some(Fault::KillAfter) => self.signal(replica, Signal::SIGKILL),
            Some(Fault::LoseReply) => {}
            _ => return reply.map_err(io::Error::other),
        }
        Err(io::Error::other("the reply is lost"))
    }

    /// Counts a write, and does what the fault at it does before the write goes on.
    fn strike(&self, replica: usize, path: &str) -> Option<Fault> {
        self.witness.lock().write_arrived(replica, path);
        let fault = *self.faults.get(&self.writes.fetch_add(1, Ordering::SeqCst))?;
        self.struck.lock().push(fault);
        match fault {
            Fault::KillBefore => self.signal(replica, Signal::SIGKILL),
            Fault::Refuse { code, more } => self.refusals.lock().extend(std::iter::repeat_n(code, more + 1)),
            Fault::Watches { of, trouble } => drop(self.watches.send((of, trouble))),
            Fault::PauseLeader => {
                self.signal(replica, Signal::SIGSTOP);
                self.handed_over.lock().push((fault, replica));
            }
            Fault::RestartApiServer => self.handed_over.lock().push((fault, replica)),
            Fault::KillAfter | Fault::LoseReply | Fault::Hang => {}
        }
        Some(fault)
    }

    async fn forward_witnessed(
        self: Arc<Self>,
        replica: usize,
        request: Request<Bytes>,
    ) -> reqwest::Result<Response<Body>> {
        let reply = self.forward(replica, &request).await;
        if reply.as_ref().map_or(true, |reply| reply.status().is_server_error()) {
            self.witness.lock().write_in_doubt(&serde_json::from_slice(request.body()).unwrap_or_default());
        }
        reply
    }

    async fn forward(&self, replica: usize, request: &Request<Bytes>) -> reqwest::Result<Response<Body>> {
        let url = request.uri().to_string();
        let passed = request.headers().iter().filter(|(name, _)| [ACCEPT, CONTENT_TYPE].contains(name));
        let headers = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        let reply = self
            .upstream
            .request(request.method().clone(), &url)
            .headers(headers)
            .body(request.body().clone())
            .send()
            .await?;
        let mut response = Response::new(Body::empty());
        *response.status_mut() = reply.status();
        response.headers_mut().extend(
            [CONTENT_TYPE, RETRY_AFTER]
                .into_iter()
                .filter_map(|name| Some((name.clone(), reply.headers().get(name)?.clone()))),
        );
        if url.contains("watch=") && reply.status().is_success() {
            let (lines, mut stream) = mpsc::unbounded_channel();
            tokio::spawn(relay_watch(url, reply, self.watches.subscribe(), lines));
            *response.body_mut() =
                Body::from_stream(futures::stream::poll_fn(move |context| stream.poll_recv(context)));
            return Ok(response);
        }
        let body = reply.bytes().await?;
        if request.method() != Method::GET && response.status().is_success() {
            let parse = |bytes| serde_json::from_slice::<Value>(bytes).unwrap_or_default();
            self.witness.lock().write_succeeded(replica, request.uri().path(), &parse(request.body()), &parse(&body));
        }
        let lists_groups = request.uri().path() == "/apis" && response.status().is_success();
        *response.body_mut() = if lists_groups { with_few_groups(&body).into() } else { body.into() };
        Ok(response)
    }
}

/// Each start of the operator lists every kind that it knows of. Unused groups would double the cost of a trial.
fn with_few_groups(discovery: &[u8]) -> String {
    let mut discovery: Value = serde_json::from_slice(discovery).unwrap();
    let groups = discovery["groups"].as_array_mut().unwrap();
    groups.retain(|group| group["name"] == GROUP || group["name"] == "coordination.k8s.io");
    discovery.to_string()
}

fn status(code: u16) -> Value {
    let reason = match code {
        409 => "Conflict",
        410 => "Expired",
        429 => "TooManyRequests",
        _ => "InternalError",
    };
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": "an injected fault"})
}

fn refusal(code: u16) -> Response<Body> {
    Response::builder()
        .status(code)
        .header(CONTENT_TYPE, "application/json")
        .body(status(code).to_string().into())
        .unwrap()
}

/// Passes events on, a whole line at a time, until trouble or either side ends the watch.
async fn relay_watch(
    url: String,
    mut upstream: reqwest::Response,
    mut troubles: broadcast::Receiver<(&'static str, WatchTrouble)>,
    lines: mpsc::UnboundedSender<io::Result<Bytes>>,
) -> Option<()> {
    let mut unsent = BytesMut::new();
    loop {
        let trouble = tokio::select! {
            biased;
            () = lines.closed() => return None,
            trouble = troubles.recv() => trouble.ok().filter(|(of, _)| url.contains(of)),
            chunk = upstream.chunk() => {
                unsent.extend(chunk.ok()??);
                let whole = unsent.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1);
                lines.send(Ok(unsent.split_to(whole).freeze())).ok()?;
                continue;
            }
        };
        match trouble.map(|(_, trouble)| trouble) {
            Some(WatchTrouble::Lag(period)) => tokio::time::sleep(period).await,
            Some(WatchTrouble::Drop(period)) => {
                tokio::time::sleep(period).await;
                return lines.send(Err(io::Error::other("cut"))).ok();
            }
            Some(WatchTrouble::Gone(period)) => {
                tokio::time::sleep(period).await;
                return lines.send(Ok(format!("{}\n", json!({"type": "ERROR", "object": status(410)})).into())).ok();
            }
            Some(WatchTrouble::Hang) => lines.closed().await,
            None if troubles.is_closed() => return None,
            None => {}
        }
    }
}
