//! Running a command in a container, over the API server's WebSocket channels.

use std::io;
use std::time::Duration;

use futures::{Sink, SinkExt, StreamExt};
use tokio::io::AsyncReadExt;

use super::transport::{Transport, within_deadline};
use super::{Error, ObjectRef, Request, Session};
use crate::value::Value;

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const CLOSE: u8 = 255;
const CHUNK: usize = 32 << 10;
/// Load balancers drop a connection on which a long command says nothing.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

pub struct Exec<'a> {
    pub pod: &'a ObjectRef,
    /// Empty leaves the choice to the server.
    pub container: &'a str,
    pub command: &'a [&'a str],
    pub stdin: Option<std::fs::File>,
}

pub struct Exit {
    pub code: i64,
    /// Servers before Kubernetes 1.30 cannot tell a command that its input has ended.
    pub can_end_input: bool,
}

type Output<'a> = &'a mut (dyn io::Write + Send);

impl Session {
    /// Runs the command to its end. A connection that closes before the exit code has come is an error.
    pub async fn exec(&self, exec: Exec<'_>, stdout: Output<'_>, stderr: Output<'_>) -> Result<Exit, Error> {
        let cluster = self.cluster().await?;
        cluster.check_fence()?;
        let request = exec.request()?;
        cluster.transport.permit(&request)?;
        let connection = within_deadline(connect(&cluster.transport, request)).await?;
        let can_end_input = connection.supports_stream_close();
        let (mut outgoing, mut incoming) = connection.into_stream().split();
        let receive = async {
            while let Some(message) = incoming.next().await {
                let message = message.map_err(Error::transport)?;
                let frame = if message.is_binary() { message.into_data() } else { continue };
                match frame.split_first() {
                    Some((&STDOUT, bytes)) => stdout.write_all(bytes).map_err(local)?,
                    Some((&STDERR, bytes)) => stderr.write_all(bytes).map_err(local)?,
                    Some((&STATUS, bytes)) if !bytes.is_empty() => return exit_code(&serde_json::from_slice(bytes)?),
                    _ => {}
                }
            }
            Err(Error::Transport("the connection closed before the command ended".into()))
        };
        let code = tokio::select! {
            code = receive => code?,
            Err(error) = feed(&mut outgoing, exec.stdin, can_end_input) => return Err(local(error)),
        };
        Ok(Exit { code, can_end_input })
    }
}

impl Exec<'_> {
    fn request(&self) -> Result<http::Request<Vec<u8>>, Error> {
        let channels = Request::get(format!("{}/exec", self.pod.path()?))
            .query("container", self.container)
            .query("stdin", &self.stdin.is_some().to_string())
            .query("stdout", "true")
            .query("stderr", "true");
        let mut words = form_urlencoded::Serializer::new(String::new());
        let words = words.extend_pairs(self.command.iter().map(|word| ("command", word))).finish();
        let request = http::Request::get(format!("{}&{words}", channels.url)).body(Vec::new());
        request.map_err(|error| Error::Invalid(format!("cannot form the request: {error}")))
    }
}

/// Opens the WebSocket, with renewed credentials if the first are refused.
async fn connect(transport: &Transport, request: http::Request<Vec<u8>>) -> Result<kube::client::Connection, Error> {
    let credentials = &transport.credentials;
    let client = credentials.client(None).await?;
    match client.connect(request.clone()).await.map_err(refusal) {
        Err(error) if error.code() == Some(http::StatusCode::UNAUTHORIZED) && credentials.can_renew() => {
            credentials.client(Some(&client)).await?.connect(request).await.map_err(refusal)
        }
        outcome => outcome,
    }
}

/// Fails only if the input cannot be read. Why the far end stopped listening shows on the receiving side.
async fn feed<M: From<Vec<u8>>>(
    outgoing: &mut (impl Sink<M> + Unpin),
    stdin: Option<std::fs::File>,
    close: bool,
) -> io::Result<()> {
    let Some(mut stdin) = stdin.map(tokio::fs::File::from_std) else {
        loop {
            tokio::time::sleep(KEEP_ALIVE).await;
            outgoing.send(vec![STDIN].into()).await.ok();
        }
    };
    loop {
        let mut frame = Vec::with_capacity(CHUNK);
        frame.push(STDIN);
        if stdin.read_buf(&mut frame).await? == 0 {
            break;
        }
        if outgoing.send(frame.into()).await.is_err() {
            return Ok(());
        }
    }
    if close {
        outgoing.send(vec![CLOSE, STDIN].into()).await.ok();
    }
    Ok(())
}

fn exit_code(status: &Value) -> Result<i64, Error> {
    if status["status"] == "Success" {
        return Ok(0);
    }
    let cause = status["details"]["causes"].items().find(|cause| cause["reason"] == "ExitCode");
    cause
        .and_then(|cause| cause["message"].as_str()?.parse().ok())
        .ok_or_else(|| Error::NotRun(status["message"].to_string()))
}

fn refusal(error: kube::Error) -> Error {
    match &error {
        kube::Error::Api(status) => {
            http::StatusCode::from_u16(status.code).ok().zip(serde_json::to_string(status).ok())
        }
        _ => None,
    }
    .map_or_else(|| Error::transport(error), |(code, body)| Error::Refused { code, body })
}

fn local(error: io::Error) -> Error {
    Error::Invalid(error.to_string())
}
