//! The Kubernetes modules, the cache and the proxy, against a real API server.

mod cache;
mod connection;
mod helm;
mod interceptor;
mod needless;
mod nodes;
mod objects;
mod ownership;
mod pods;
mod proxy;
mod transport;
mod watches;
mod workloads;

use serde_json::{Value, json};

use crate::support::{Namespace, Project, plane};

fn scene() -> (Namespace, Project) {
    let ns = plane().namespace();
    let project = Project::in_namespace(&ns);
    (ns, project)
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"metadata": {"name": name}, "data": data})
}
