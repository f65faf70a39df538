//! The control plane that trials share. It has no controllers, so trials collect their own garbage.

use parking_lot::RwLock;
use serde_json::Value;

use super::role::GROUP;
use crate::support::{Namespace, Plane, runtime, send};

pub struct World {
    plane: Plane,
    /// Written while the API server restarts, so that only operators meet with that.
    is_up: RwLock<()>,
    pub upstream: Upstream,
}

/// A way to the API server with full rights, which keeps its connections.
#[derive(Clone)]
pub struct Upstream {
    client: reqwest::Client,
    server: String,
    token: String,
}

impl Upstream {
    pub fn to(plane: &Plane) -> Upstream {
        let read = |file| std::fs::read(plane.folder().join(file)).unwrap();
        let config: Value = serde_json::from_slice(&read("kubeconfig")).unwrap();
        let authority = reqwest::Certificate::from_pem(&read("ca.crt")).unwrap();
        let _context = runtime().enter();
        Upstream {
            // On one shared HTTP/2 connection, a watch that is left unread would hold up every other trial.
            client: reqwest::Client::builder().http1_only().no_proxy().tls_certs_only([authority]).build().unwrap(),
            server: plane.server().to_owned(),
            token: config["users"][0]["user"]["token"].as_str().unwrap().to_owned(),
        }
    }

    pub fn request(&self, method: http::Method, url: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}{url}", self.server)).bearer_auth(&self.token)
    }
}

impl World {
    pub fn new() -> World {
        let plane = Plane::private();
        plane.install(Namespace { group: GROUP.to_owned(), ..plane.namespace() }.crd("App"));
        World { upstream: Upstream::to(&plane), plane, is_up: RwLock::new(()) }
    }

    pub fn namespace(&self) -> Namespace {
        let _up = self.is_up.read();
        Namespace { group: GROUP.to_owned(), ..self.plane.namespace() }
    }

    pub fn restart_api_server(&self) {
        let _down = self.is_up.write();
        self.plane.restart_api_server();
    }

    /// The reply, or `None` for 404 and 409.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Option<Value> {
        let media_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let _up = self.is_up.read();
        let (status, reply) = crate::support::eventually("the API server takes a request", || {
            let request = self.upstream.request(method.parse().unwrap(), path).header("content-type", media_type);
            let request = if body.is_null() { request } else { request.body(body.to_string()) };
            // After a restart, connections in the pool are dead and caches are filling.
            send(request).ok().filter(|(status, _)| !matches!(status, 429 | 503))
        });
        assert!(status < 300 || matches!(status, 404 | 409), "{method} {path}: {status} {reply}");
        (status < 300).then(|| serde_json::from_str(&reply).unwrap())
    }
}
