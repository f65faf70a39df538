//! A stand-in for a node, serving one namespace. Containers are local processes, reached through the real API server.
//!
//! A Pod whose `restartPolicy` is not `Always` runs its containers' commands. Any other container just counts as running.
//! Either kind takes exec. Start reading at [`Node::start`]; `container.rs` says what a process sees.

mod container;
mod kubelet;
mod pod;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Namespace, runtime};
use pod::Pod;

const ROUND: Duration = Duration::from_millis(100);

pub struct Node {
    state: Arc<State>,
    server: tokio::task::JoinHandle<()>,
    tender: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

struct State {
    /// The node has its name.
    namespace: Namespace,
    /// The channel protocols that exec speaks, best first.
    protocols: &'static [&'static str],
    pods: Mutex<HashMap<String, Pod>>,
    /// The folders that come first on each process's `PATH`.
    programs: Mutex<Vec<PathBuf>>,
    disk: TempDir,
}

impl Node {
    pub fn start(namespace: &Namespace) -> Node {
        Node::speaking(namespace, &["v5.channel.k8s.io", "v4.channel.k8s.io"])
    }

    /// A node from before Kubernetes 1.30, whose exec cannot close a command's input.
    pub fn start_v4(namespace: &Namespace) -> Node {
        Node::speaking(namespace, &["v4.channel.k8s.io"])
    }

    fn speaking(namespace: &Namespace, protocols: &'static [&'static str]) -> Node {
        let disk = tempfile::Builder::new().prefix("understudy-node-").tempdir().unwrap();
        let programs = Mutex::new(vec![PathBuf::from(env!("CARGO_BIN_EXE_understudy")).with_file_name("")]);
        let state = Arc::new(State { namespace: namespace.clone(), protocols, pods: Mutex::default(), programs, disk });
        let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        state.register(listener.local_addr().unwrap().port());
        let server = runtime().spawn(kubelet::serve(listener, state.clone()));
        let (stop, stopped) = mpsc::channel();
        let tended = state.clone();
        let tender = thread::spawn(move || {
            while stopped.recv_timeout(ROUND) == Err(RecvTimeoutError::Timeout) {
                tended.tend();
            }
        });
        Node { state, server, tender: Some((stop, tender)) }
    }

    /// A node whose processes find programs in `folders` too.
    pub fn with_path(namespace: &Namespace, folders: &[PathBuf]) -> Node {
        let node = Node::start(namespace);
        node.state.programs.lock().extend_from_slice(folders);
        node
    }

    /// The working directory of a Pod's processes.
    pub fn pod_folder(&self, pod: &str) -> PathBuf {
        self.state.pod_folder(pod)
    }

    /// What a Pod sees where it mounts the claim.
    pub fn claim_folder(&self, claim: &str) -> PathBuf {
        self.state.claim_folder(claim)
    }

    /// Creates a Pod with these containers, and waits until it has started.
    pub fn run_pod(&self, name: &str, containers: Value) {
        let namespace = &self.state.namespace;
        let spec = json!({"restartPolicy": "Never", "containers": containers});
        namespace.create("pods", json!({"metadata": {"name": name}, "spec": spec}));
        super::eventually("the Pod starts", || namespace.get("pods", name).unwrap()["status"]["phase"] != "Pending");
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.server.abort();
        if let Some((stop, tender)) = self.tender.take() {
            drop(stop);
            let _ = tender.join();
        }
        self.state.pods.lock().clear();
    }
}

impl State {
    fn register(&self, port: u16) {
        let node = json!({
            "metadata": {"name": self.namespace.name},
            // Keeps other tests' DaemonSets away.
            "spec": {"taints": [{"key": "stand-in", "effect": "NoSchedule"}]},
            "status": {
                "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            },
        });
        self.namespace.plane.create("/api/v1/nodes", node);
    }

    fn pod_folder(&self, pod: &str) -> PathBuf {
        self.folder(&format!("pods/{pod}"))
    }

    fn claim_folder(&self, claim: &str) -> PathBuf {
        self.folder(&format!("claims/{claim}"))
    }

    fn folder(&self, name: &str) -> PathBuf {
        let folder = self.disk.path().join(name);
        std::fs::create_dir_all(&folder).unwrap();
        folder
    }

    fn tend(&self) {
        for claim in self.namespace.list("persistentvolumeclaims") {
            if claim["status"]["phase"] == "Pending" {
                self.attempt(
                    "PATCH",
                    "persistentvolumeclaims",
                    &claim,
                    "/status",
                    json!({"status": {"phase": "Bound"}}),
                );
            }
        }
        let pods = self.namespace.list("pods");
        self.pods.lock().retain(|_, pod| pods.iter().any(|listed| pod.is(listed)));
        pods.iter().for_each(|pod| self.tend_pod(pod));
    }

    fn tend_pod(&self, object: &Value) {
        let (metadata, name) = (&object["metadata"], text(&object["metadata"]["name"]));
        if object["spec"]["nodeName"].is_null() {
            let binding = json!({"metadata": {"name": name}, "target": {"name": self.namespace.name}});
            return self.attempt("POST", "pods", object, "/binding", binding);
        }
        let mut pods = self.pods.lock();
        let pod = pods.entry(name.to_owned()).or_insert_with(|| Pod::new(object.clone()));
        let deleted = !metadata["deletionTimestamp"].is_null();
        let status = if deleted { pod.terminate() } else { pod.advance(self) };
        drop(pods);
        if status.as_object().unwrap().iter().any(|(key, value)| object["status"][key] != *value) {
            self.attempt(
                "PATCH",
                "pods",
                object,
                "/status",
                json!({"metadata": {"uid": metadata["uid"]}, "status": status}),
            );
        } else if deleted && metadata["deletionGracePeriodSeconds"] != 0 {
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
            self.attempt("DELETE", "pods", object, "", options);
        }
    }

    /// A write that may lose a race; the next round sees what came of it.
    fn attempt(&self, method: &str, resource: &str, object: &Value, subresource: &str, body: Value) {
        let path = self.namespace.path(resource, text(&object["metadata"]["name"])) + subresource;
        let (status, reply) = self.namespace.plane.request(method, &path, Some(&body));
        if status >= 300 && !matches!(status, 404 | 409) {
            eprintln!("the stand-in node's {method} {path} failed: {reply}");
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
