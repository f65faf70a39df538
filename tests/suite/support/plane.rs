//! A real control plane, and an administrator's JSON client for it.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{eventually, http_client, send};

/// The plane that the tests share, with controllers. It ends with the test program.
pub fn plane() -> Plane {
    static SHARED: LazyLock<Result<Plane, String>> = LazyLock::new(|| Plane::start(&[]));
    SHARED.clone().unwrap_or_else(|reason| panic!("{reason}"))
}

/// Ends when its last clone is dropped.
#[derive(Clone)]
pub struct Plane {
    keeper: Arc<Mutex<Keeper>>,
    folder: PathBuf,
    server: String,
    token: String,
    http: reqwest::Client,
}

/// The `understudy plane` process. It shares our standard error, so that a first installation shows its progress.
struct Keeper {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Keeper {
    fn answer(&mut self) -> Result<String, String> {
        let mut text = String::new();
        if self.answers.read_line(&mut text).unwrap() > 0 {
            return Ok(text.trim_end().to_owned());
        }
        Err("the tests need a control plane, and it failed: its error is on standard error, above".to_owned())
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}

impl Plane {
    /// A plane without controllers, for a test that would disturb others.
    pub fn private() -> Plane {
        Plane::start(&["--bare"]).unwrap_or_else(|reason| panic!("{reason}"))
    }

    fn start(flags: &[&str]) -> Result<Plane, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_understudy"));
        // Without this translation, exec reaches the stand-in node as a WebSocket and not as SPDY.
        command.arg("plane").args(flags).args(["--", "--feature-gates=TranslateStreamCloseWebsocketRequests=false"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut keeper = Keeper { answers: BufReader::new(child.stdout.take().unwrap()), child };
        let folder = PathBuf::from(keeper.answer()?);
        let config = read_json(&folder.join("kubeconfig"));
        let authority = reqwest::Certificate::from_pem(&std::fs::read(folder.join("ca.crt")).unwrap()).unwrap();
        Ok(Plane {
            keeper: Arc::new(Mutex::new(keeper)),
            server: config["clusters"][0]["cluster"]["server"].as_str().unwrap().to_owned(),
            token: config["users"][0]["user"]["token"].as_str().unwrap().to_owned(),
            http: http_client([authority]),
            folder,
        })
    }

    /// Holds `ca.crt`, and `tls.crt` and `tls.key`, which serve any test server on 127.0.0.1.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A `PATH` on which the plane's `kubectl` comes before any of the machine's.
    pub fn search_path(&self) -> OsString {
        let inherited = std::env::var_os("PATH").unwrap();
        std::env::join_paths([self.bin()].into_iter().chain(std::env::split_paths(&inherited))).unwrap()
    }

    /// Holds only the `kubectl` that came with the API server.
    pub fn bin(&self) -> PathBuf {
        self.folder.join("bin")
    }

    /// That `kubectl`, as the operator, and with none of the user's settings.
    pub fn kubectl(&self) -> Command {
        let mut command = Command::new(self.bin().join("kubectl"));
        command.env_clear().env("HOME", &self.folder).env("KUBECONFIG", self.operator_kubeconfig());
        command
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// Full rights, and every request is audited.
    pub fn operator_kubeconfig(&self) -> PathBuf {
        self.folder.join("operator.kubeconfig")
    }

    /// Writes a copy of the operator's kubeconfig as changed by `edit`.
    pub fn kubeconfig_with(&self, edit: impl FnOnce(&mut Value)) -> PathBuf {
        let mut config = read_json(&self.operator_kubeconfig());
        edit(&mut config);
        let path = self.folder.join(format!("{:x}.kubeconfig", rand::random::<u64>()));
        std::fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// A GET that will be audited.
    pub(super) fn as_operator(&self, path: &str) -> reqwest::RequestBuilder {
        let config = read_json(&self.operator_kubeconfig());
        self.http
            .get(format!("{}{path}", self.server))
            .bearer_auth(config["users"][0]["user"]["token"].as_str().unwrap())
    }

    pub fn stop_api_server(&self) {
        self.ask("stop-api-server");
    }

    /// Kills the API server if it runs, and returns once a new one is ready.
    pub fn restart_api_server(&self) {
        self.ask("start-api-server");
    }

    fn ask(&self, request: &str) {
        let mut keeper = self.keeper.lock();
        writeln!(keeper.child.stdin.as_ref().unwrap(), "{request}").unwrap();
        assert_eq!(keeper.answer().as_deref(), Ok("done"));
    }

    /// The status and body of the reply, whatever they are. A body that is not JSON comes as a string.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> (u16, Value) {
        let media_type = match (method, body) {
            ("PATCH", Some(Value::Array(_))) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.server));
        let request = request.bearer_auth(&self.token).header("content-type", media_type);
        let (status, text) = send(request.body(body.map(Value::to_string).unwrap_or_default())).unwrap();
        (status, serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    #[track_caller]
    fn expect(&self, method: &str, path: &str, body: &Value) -> Value {
        let (status, reply) = self.request(method, path, Some(body));
        assert!(status < 300, "{method} {path}: {status} {reply}");
        reply
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        let (status, reply) = self.request("GET", path, None);
        assert!(matches!(status, 200 | 404), "GET {path}: {status} {reply}");
        (status == 200).then_some(reply)
    }

    #[track_caller]
    pub fn create(&self, collection: &str, object: Value) -> Value {
        self.expect("POST", collection, &object)
    }

    /// A merge patch, or a JSON patch if `patch` is a list.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) -> Value {
        self.expect("PATCH", path, &patch)
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.expect("DELETE", path, &json!({"propagationPolicy": "Background"}));
    }

    /// Creates a CRD, and waits until discovery lists it.
    #[track_caller]
    pub fn install(&self, crd: Value) {
        let spec = &self.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)["spec"];
        let path =
            format!("/apis/{}/{}", spec["group"].as_str().unwrap(), spec["versions"][0]["name"].as_str().unwrap());
        eventually("the CRD is served", || {
            let served = self.get(&path)?;
            served["resources"].as_array()?.iter().any(|found| found["name"] == spec["names"]["plural"]).then_some(())
        });
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}
