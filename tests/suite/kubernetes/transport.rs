//! Connections that die, are slow or lead through a proxy, and credentials that expire.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::interceptor::{Action, Interceptor, Seen};
use super::scene;
use crate::operator::app::{App, WRITE_CONFIG};
use crate::support::{Project, eventually, runtime};

const CREATE: &str = "- k8s: {kind: ConfigMap, name: one, namespace: $NAMESPACE}";

/// Passes TCP connections on, and can let them die as a load balancer does: still open, and silent.
#[derive(Clone, Default)]
struct Relay {
    cut: Arc<Mutex<CancellationToken>>,
    /// The lines of the `CONNECT` requests so far.
    requests: Arc<Mutex<String>>,
}

impl Relay {
    /// Returns its address. As an HTTP proxy, it first reads a `CONNECT`, but still goes only to `server`.
    fn listen(&self, server: &str, is_proxy: bool) -> String {
        let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, relay) = (listener.local_addr().unwrap().to_string(), self.clone());
        let server = server.trim_start_matches("https://").to_owned();
        runtime().spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay.clone().pass(BufReader::new(client), server.clone(), is_proxy));
            }
        });
        address
    }

    async fn pass(self, mut client: BufReader<TcpStream>, server: String, is_proxy: bool) -> std::io::Result<()> {
        let cut = self.cut.lock().clone();
        if is_proxy {
            let mut request = String::new();
            while !request.ends_with("\r\n\r\n") && client.read_line(&mut request).await? > 0 {}
            self.requests.lock().push_str(&request);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        let mut server = TcpStream::connect(server).await?;
        cut.run_until_cancelled(tokio::io::copy_bidirectional(&mut client, &mut server)).await;
        tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
    }

    /// Later connections work.
    fn cut(&self) {
        std::mem::take(&mut *self.cut.lock()).cancel();
    }
}

/// Pings are brisk, and no deadline comes to the rescue.
fn with_pings_alone(project: Project) -> Project {
    project
        .env("UNDERSTUDY_REQUEST_TIMEOUT", "3600")
        .env("HTTP2_READ_IDLE_TIMEOUT_SECONDS", "1")
        .env("HTTP2_PING_TIMEOUT_SECONDS", "5")
}

fn server_at(address: &str) -> impl FnOnce(&mut Value) {
    move |config| config["clusters"][0]["cluster"]["server"] = format!("https://{address}").into()
}

fn is_creation(seen: &Seen) -> bool {
    seen.method == "POST"
}

#[test]
fn the_operator_goes_on_when_all_its_connections_die() {
    let (app, relay) = (App::new(WRITE_CONFIG, ""), Relay::default());
    let kubeconfig = app.ns.plane.kubeconfig_with(server_at(&relay.listen(app.ns.plane.server(), false)));
    let app = App { project: with_pings_alone(app.project), ..app }.env("KUBECONFIG", kubeconfig);
    let _operator = app.launch(json!({}));
    app.until("Successful", "True");
    relay.cut();
    app.patch(json!({"spec": {"colour": "blue"}}));
    eventually("the edit has run", || app.config()["colour"] == "blue");
}

#[test]
fn a_creation_whose_connection_dies_fails_and_is_not_repeated() {
    let ((ns, project), relay) = (scene(), Relay::default());
    let network = relay.clone();
    let server = Interceptor::with_tls(&ns.plane, &[], move |seen| {
        if !is_creation(seen) {
            return Action::Pass;
        }
        network.cut();
        Action::Hang
    });
    let kubeconfig = ns.plane.kubeconfig_with(server_at(&relay.listen(&server.url, false)));
    with_pings_alone(project).env("KUBECONFIG", kubeconfig).tasks(CREATE).failure("cannot reach the API server");
    assert_eq!(server.seen(is_creation).len(), 1);
}

#[test]
fn a_slow_creation_is_waited_for_and_sent_once() {
    let slow = |seen: &Seen| if is_creation(seen) { Action::PassAfter(Duration::from_secs(7)) } else { Action::Pass };
    let check = |is_http2| {
        let (ns, project) = scene();
        let server =
            if is_http2 { Interceptor::with_tls(&ns.plane, &[], slow) } else { Interceptor::start(&ns.plane, slow) };
        // The test's own server shares its threads with all other tests, so it is given time to answer a ping.
        let project = project.env("HTTP2_READ_IDLE_TIMEOUT_SECONDS", "1");
        project.env("KUBECONFIG", server.kubeconfig()).tasks(CREATE).success();
        assert_eq!(server.seen(is_creation).len(), 1);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| check(true));
        check(false);
    });
}

#[test]
fn a_creation_that_the_server_never_processed_is_sent_again() {
    let (ns, project) = scene();
    let mut fault = Some(Action::Reset);
    let server =
        Interceptor::with_tls(&ns.plane, &[], move |seen| fault.take_if(|_| is_creation(seen)).unwrap_or(Action::Pass));
    project.env("KUBECONFIG", server.kubeconfig()).tasks(CREATE).success();
    assert_eq!(server.seen(is_creation).len(), 2);
}

#[test]
fn without_http2_a_read_that_meets_silence_is_sent_on_another_connection() {
    let (ns, project) = scene();
    let mut fault = Some(Action::Hang);
    let server = Interceptor::start(&ns.plane, move |seen| {
        fault.take_if(|_| seen.url.ends_with("/one")).unwrap_or(Action::Pass)
    });
    with_pings_alone(project).env("KUBECONFIG", server.kubeconfig()).tasks(CREATE).success();
}

#[test]
fn more_watches_than_one_connection_takes_leave_room_for_writes() {
    let app = App::new(WRITE_CONFIG, "");
    let others = (0..110).map(|number| format!("{}-{number}", app.ns.name));
    let namespaces: Vec<String> = others.chain([app.ns.name.clone()]).collect();
    let app = app.env("WATCH_NAMESPACE", namespaces.join(",")).env("UNDERSTUDY_REQUEST_TIMEOUT", "3600");
    let operator = app.start(&[]);
    eventually("every watch is open", || operator.log().matches("Watch started").count() >= namespaces.len());
    app.create(json!({}));
    eventually("the role has run", || app.config()["colour"] == "red");
}

#[test]
fn a_proxy_url_is_used_with_its_login() {
    let ((ns, project), relay) = (scene(), Relay::default());
    let proxy = format!("http://ada:p%40ss@{}", relay.listen(ns.plane.server(), true));
    let kubeconfig = ns.plane.kubeconfig_with(|config| config["clusters"][0]["cluster"]["proxy-url"] = proxy.into());
    project.env("KUBECONFIG", kubeconfig).tasks(CREATE).success();
    let requests = relay.requests.lock();
    assert!(requests.starts_with("CONNECT 127.0.0.1:") && requests.contains("Basic YWRhOnBAc3M="), "{requests}");
}

/// Creates an object with a plugin that gives one certificate, and from then on another. The first has the
/// `expirationTimestamp` given, and the server answers it with 401 for a creation. Returns the number of the
/// certificate that each request came with, and how often the plugin ran.
fn create_with_plugin(first_expires: Option<&str>) -> (Vec<usize>, usize) {
    let (ns, project) = scene();
    let mut certificates = Vec::new();
    for (name, expires) in [("first", first_expires), ("second", None)] {
        let key = rcgen::KeyPair::generate().unwrap();
        let mut params = rcgen::CertificateParams::default();
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        let certificate = params.self_signed(&key).unwrap();
        let status = json!({
            "clientCertificateData": certificate.pem(), "clientKeyData": key.serialize_pem(), "expirationTimestamp": expires,
        });
        project.write_bytes(name, json!({"kind": "ExecCredential", "status": status}).to_string());
        certificates.push(certificate.der().clone());
    }
    let revoked = Some(certificates[0].clone());
    let server = Interceptor::with_tls(&ns.plane, &certificates, move |seen| {
        match is_creation(seen) && seen.certificate == revoked {
            true => Action::Refuse { code: 401, retry_after: None },
            false => Action::Pass,
        }
    });
    let kubeconfig = ns.plane.kubeconfig_with(|config| {
        config["clusters"][0]["cluster"]["server"] = json!(server.url);
        config["users"][0]["user"] = json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "sh",
            "args": ["-c", "if [ -e $RUNS ]; then cat second; else cat first; fi; echo $KUBERNETES_EXEC_INFO >>$RUNS"],
            "env": [{"name": "RUNS", "value": "runs"}],
        }});
    });
    let project = project.env("KUBECONFIG", kubeconfig);
    project.tasks(CREATE).success();
    let number = |seen: &Seen| certificates.iter().position(|one| Some(one) == seen.certificate.as_ref()).unwrap();
    (server.seen(|_| true).iter().map(number).collect(), project.read("runs").matches("ExecCredential").count())
}

#[test]
fn an_exec_plugins_certificate_is_renewed_when_it_has_expired() {
    let (used, runs) = create_with_plugin(Some("2001-01-01T00:00:00Z"));
    assert_eq!((used[0], runs), (0, 2));
    assert!(used[1..].iter().all(|number| *number == 1), "{used:?}");
}

#[test]
fn an_exec_plugins_certificate_is_renewed_when_it_is_refused() {
    let (used, runs) = create_with_plugin(None);
    assert!(used.ends_with(&[0, 0, 1]) && runs == 2, "{used:?} after {runs} runs");
}
