//! The `ValidatingWebhookConfiguration` as it should be. Pure: `registration` does the writing.

use std::net::SocketAddr;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::Service;
use crate::cluster::Kind;
use crate::operator::watches::Watch;
use crate::value::{Map, Value, map};

pub const PATH: &str = "/validate";
pub const TIMEOUT: Duration = Duration::from_secs(10);

/// With these the API server does not even ask, so that what must never be blocked also works while we are down.
const IS_NOT_GOING: &str = "oldObject == null || !has(oldObject.metadata.deletionTimestamp)";
const HAS_NEW_CONTENT: &str = "oldObject == null \
    || object.exists(k, !(k in ['metadata', 'status']) && (!(k in oldObject) || object[k] != oldObject[k])) \
    || oldObject.exists(k, k != 'status' && !(k in object))";
const HAS_NEW_LABELS: &str = "has(object.metadata.labels) != has(oldObject.metadata.labels) \
    || has(object.metadata.labels) && object.metadata.labels != oldObject.metadata.labels";

/// How the API server reaches us.
pub enum Destination {
    Service(Service),
    /// It runs on this machine.
    Local(SocketAddr),
}

impl Destination {
    /// The name that the certificate must have.
    pub fn host(&self) -> String {
        match self {
            Destination::Service(Service { namespace, name, .. }) => format!("{name}.{namespace}.svc"),
            Destination::Local(address) => address.ip().to_string(),
        }
    }

    /// The same after a restart, so that a process replaces what the last one left.
    pub fn configuration_name<'a>(&self, watches: impl Iterator<Item = &'a Watch>, namespaces: &[String]) -> String {
        match self {
            Destination::Service(Service { namespace, name, .. }) => format!("{name}.{namespace}.understudy.dev"),
            Destination::Local(_) => {
                let scope: Vec<String> =
                    watches.map(|watch| watch.gvk.to_string()).chain(namespaces.to_vec()).collect();
                format!("local-{}.understudy.dev", hex::encode(&Sha256::digest(scope.join("\n"))[..5]))
            }
        }
    }

    fn client_config(&self) -> Map {
        match self {
            Destination::Service(Service { namespace, name, port }) => map! {
                "service" => map! { "namespace" => namespace, "name" => name, "port" => i64::from(*port), "path" => PATH },
            },
            Destination::Local(address) => map! { "url" => format!("https://{address}{PATH}") },
        }
    }
}

/// What the webhooks of all kinds have in common.
pub struct Common<'a> {
    pub destination: &'a Destination,
    /// The certificates to trust, in base64.
    pub bundle: String,
    /// Empty means all.
    pub namespaces: &'a [String],
    /// Whether to admit what cannot be judged because we are down.
    pub fails_open: bool,
}

impl Common<'_> {
    pub fn webhook(&self, watch: &Watch, kind: &Kind) -> Value {
        let gvk = &watch.gvk;
        let group = if gvk.group.is_empty() { "core" } else { &gvk.group };
        let mut client_config = self.destination.client_config();
        client_config.insert("caBundle", &self.bundle);
        let rule = map! {
            "apiGroups" => vec![&gvk.group],
            "apiVersions" => vec![&gvk.version],
            "resources" => vec![&kind.plural],
            "operations" => vec!["CREATE", "UPDATE"],
        };
        let is_new = match watch.selector == Default::default() {
            true => HAS_NEW_CONTENT.to_owned(),
            false => format!("{HAS_NEW_CONTENT} || {HAS_NEW_LABELS}"),
        };
        let webhook = map! {
            "name" => format!("{}.{}.{group}", gvk.kind.to_lowercase(), gvk.version),
            "admissionReviewVersions" => vec!["v1"],
            "clientConfig" => client_config,
            "rules" => vec![rule],
            "namespaceSelector" => map! { "matchExpressions" => self.namespace_rules(kind) },
            "objectSelector" => watch.selector.to_spec(),
            "matchConditions" => vec![
                map! { "name" => "is-not-being-deleted", "expression" => IS_NOT_GOING },
                map! { "name" => "is-new-to-the-role", "expression" => is_new },
            ],
            "failurePolicy" => if self.fails_open { "Ignore" } else { "Fail" },
            "sideEffects" => "None",
            "timeoutSeconds" => TIMEOUT.as_secs() as i64,
        };
        webhook.into()
    }

    fn namespace_rules(&self, kind: &Kind) -> Vec<Map> {
        let rule = |operator: &str, names: Vec<String>| {
            map! { "key" => "kubernetes.io/metadata.name", "operator" => operator, "values" => names }
        };
        let mut rules = Vec::new();
        if kind.namespaced && !self.namespaces.is_empty() {
            rules.push(rule("In", self.namespaces.to_vec()));
        }
        // The operator could not come back if its own Pod, Secret or Lease needed its consent.
        if let (Destination::Service(service), true) = (self.destination, kind.is_built_in()) {
            rules.push(rule("NotIn", vec![service.namespace.clone()]));
        }
        rules
    }
}
