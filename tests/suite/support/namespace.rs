//! A test's own corner of a control plane: a namespace, an API group, service accounts, and what was asked of them.
//!
//! A `resource` is a plural of the core group (`"configmaps"`) or has its API version first (`"apps/v1/deployments"`).

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::{Plane, eventually, send};

const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Clone)]
pub struct Namespace {
    pub plane: Plane,
    pub name: String,
    /// An API group for this test's CRDs.
    pub group: String,
}

/// One audited request.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub verb: String,
    /// The plural, and any subresource: `pods/exec`.
    pub resource: String,
    pub name: String,
    pub uri: String,
    pub code: u64,
}

impl Request {
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }

    fn from_event(event: &Value) -> Request {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let object = &event["objectRef"];
        let resource = format!("{}/{}", text(&object["resource"]), text(&object["subresource"]));
        Request {
            verb: text(&event["verb"]),
            resource: resource.trim_end_matches('/').to_owned(),
            name: text(&object["name"]),
            uri: text(&event["requestURI"]),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
        }
    }
}

impl Plane {
    /// A new namespace.
    pub fn namespace(&self) -> Namespace {
        let name = unique("test");
        self.create("/api/v1/namespaces", json!({"metadata": {"name": name}}));
        Namespace { plane: self.clone(), group: format!("{name}.example.com"), name }
    }
}

impl Namespace {
    /// Of an object, or of the collection if `name` is empty. `name` may end in a subresource: `one/status`.
    pub fn path(&self, resource: &str, name: &str) -> String {
        let (api, plural) = match resource.rsplit_once('/') {
            Some((version, plural)) => (format!("apis/{version}"), plural),
            None => ("api/v1".to_owned(), resource),
        };
        format!("/{api}/namespaces/{}/{plural}/{name}", self.name).trim_end_matches('/').to_owned()
    }

    #[track_caller]
    pub fn get(&self, resource: &str, name: &str) -> Option<Value> {
        self.plane.get(&self.path(resource, name))
    }

    #[track_caller]
    pub fn list(&self, resource: &str) -> Vec<Value> {
        self.get(resource, "").expect("the resource is served")["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn create(&self, resource: &str, object: Value) -> Value {
        self.plane.create(&self.path(resource, ""), object)
    }

    #[track_caller]
    pub fn patch(&self, resource: &str, name: &str, patch: Value) -> Value {
        self.plane.patch(&self.path(resource, name), patch)
    }

    #[track_caller]
    pub fn delete(&self, resource: &str, name: &str) {
        self.plane.delete(&self.path(resource, name));
    }

    /// A CRD for `kind` in version `v1` of this test's group, with any spec and status.
    pub fn crd(&self, kind: &str) -> Value {
        let plural = plural(kind);
        let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": free, "status": free}}});
        json!({
            "metadata": {"name": format!("{plural}.{}", self.group)},
            "spec": {
                "group": self.group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [
                    {"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema},
                ],
            },
        })
    }

    /// Installs [`Namespace::crd`], and returns its resource.
    #[track_caller]
    pub fn define(&self, kind: &str) -> String {
        self.plane.install(self.crd(kind));
        self.resource(kind)
    }

    /// The resource of a kind in this test's group.
    pub fn resource(&self, kind: &str) -> String {
        format!("{}/v1/{}", self.group, plural(kind))
    }

    #[track_caller]
    pub fn create_custom(&self, kind: &str, name: &str, spec: Value) -> Value {
        let version = format!("{}/v1", self.group);
        let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.create(&self.resource(kind), object)
    }

    /// The kubeconfig of a new service account that has only these RBAC `rules`, and only in this namespace.
    pub fn kubeconfig_for(&self, rules: Value) -> PathBuf {
        let name = unique("account");
        self.create("serviceaccounts", json!({"metadata": {"name": name}}));
        self.grant(&name, rules);
        self.kubeconfig_of(&name).unwrap()
    }

    /// The kubeconfig of a service account, if there is one of that name.
    pub fn kubeconfig_of(&self, name: &str) -> Option<PathBuf> {
        self.get("serviceaccounts", name)?;
        let request = json!({"spec": {"expirationSeconds": 86400}});
        let issued = self.plane.create(&self.path("serviceaccounts", &format!("{name}/token")), request);
        Some(self.plane.kubeconfig_with(|config| {
            config["users"][0]["user"]["token"] = issued["status"]["token"].clone();
            config["contexts"][0]["context"]["namespace"] = json!(self.name);
        }))
    }

    /// Gives a service account `rules` by a Role of the same name, and waits until they are in force.
    fn grant(&self, account: &str, mut rules: Value) {
        let marker = json!({"apiGroups": [""], "resources": ["markers"], "verbs": ["get"]});
        rules.as_array_mut().expect("a list of rules").push(marker);
        self.create(&format!("{RBAC}/v1/roles"), json!({"metadata": {"name": account}, "rules": rules}));
        let binding = json!({
            "metadata": {"name": account},
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": account},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": self.name}],
        });
        self.create(&format!("{RBAC}/v1/rolebindings"), binding);
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{}:{account}", self.name),
            "resourceAttributes": {"namespace": self.name, "resource": "markers", "verb": "get"},
        }});
        eventually("the role is in force", || {
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            self.plane.create(path, review.clone())["status"]["allowed"] == true
        });
    }

    /// What the operator and service accounts have asked in this namespace so far, without watches and leases.
    pub fn requests(&self) -> Vec<Request> {
        let log = self.audit_log();
        let needle = format!(r#""namespace":"{}""#, self.name);
        log.split_inclusive('\n')
            .filter(|line| line.ends_with('\n') && line.contains(&needle))
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|event| event["stage"] == "ResponseComplete")
            .map(|event| Request::from_event(&event))
            .filter(|request| request.verb != "watch" && request.resource != "leases")
            .collect()
    }

    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_write).collect()
    }

    /// The log lags behind the replies, so this waits for a request of its own to show in it.
    fn audit_log(&self) -> String {
        let marker = unique("marker");
        let request = self.plane.as_operator(&format!("/version?{marker}=1"));
        assert_eq!(send(request).unwrap().0, 200);
        eventually("the audit log catches up", || {
            let log = std::fs::read_to_string(self.plane.folder().join("audit.log")).unwrap();
            log.contains(&format!("{marker}=1")).then_some(log)
        })
    }
}

/// A resource's condition of the given type, or null.
pub fn condition<'a>(resource: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = resource["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase())
}

fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("{prefix}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}
