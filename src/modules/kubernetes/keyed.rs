//! The lists whose items are told apart by a key. It is kubernetes.core's fixed table, not the server's schema.

use indexmap::IndexMap;

use crate::value::Value;

/// A place in an object of some kind. List indexes are left out.
#[derive(Clone)]
pub struct Place<'a>(Vec<&'a str>);

impl<'a> Place<'a> {
    pub fn root(object: &'a Value) -> Place<'a> {
        Place(vec![object["kind"].as_str().unwrap_or_default()])
    }

    pub fn child(&self, field: &'a Value) -> Place<'a> {
        Place([&self.0[..], &[field.as_str().unwrap_or_default()]].concat())
    }

    /// The field that identifies the items of the list here.
    pub fn key(&self) -> Option<&'static str> {
        let in_pod = match self.0.as_slice() {
            ["Service", "spec", "ports"] => return Some("port"),
            ["ServiceAccount", "secrets"]
            | ["MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration", "webhooks"] => {
                return Some("name");
            }
            ["Pod", "spec", rest @ ..] => rest,
            ["Deployment" | "DaemonSet" | "StatefulSet" | "Job", "spec", "template", "spec", rest @ ..] => rest,
            _ => return None,
        };
        match in_pod {
            ["volumes" | "imagePullSecrets"] => Some("name"),
            ["containers" | "initContainers" | "ephemeralContainers", rest @ ..] => match rest {
                [] | ["env"] => Some("name"),
                ["ports"] => Some("containerPort"),
                ["volumeMounts"] => Some("mountPath"),
                ["volumeDevices"] => Some("devicePath"),
                _ => None,
            },
            _ => None,
        }
    }
}

/// The items of `list` by `key`; of two with one name, the later wins. `None` if the key does not tell them apart:
/// an item lacks it, or one port is there for both TCP and UDP.
pub fn by_key<'v>(list: &'v Value, key: &str) -> Option<IndexMap<&'v Value, &'v Value>> {
    let items: IndexMap<_, _> = list.items().map(|item| Some((item.get(key)?, item))).collect::<Option<_>>()?;
    (key == "name" || items.len() == list.items().count()).then_some(items)
}
