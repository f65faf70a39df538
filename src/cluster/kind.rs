//! Names for things in the cluster: kinds, objects and sets of objects.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Error, Selector};
use crate::value::{Text, Value};

/// kube-apiserver's own groups that end in `.k8s.io`, without that ending.
const BUILT_IN_GROUPS: [&str; 18] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

/// What discovery says of one kind at one version.
#[derive(Debug, Default)]
pub struct Kind {
    /// `v1` or `apps/v1`.
    pub api_version: Text,
    /// `Deployment`.
    pub name: Text,
    pub plural: String,
    pub singular: String,
    pub short_names: Vec<String>,
    pub categories: Vec<String>,
    pub namespaced: bool,
    pub verbs: Vec<String>,
    pub subresources: Vec<String>,
}

/// The group of an `apiVersion`; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The root of the URLs of an `apiVersion`.
pub(super) fn api_path(api_version: &str) -> Result<String, Error> {
    Ok(match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group)?, segment(version)?),
        None => format!("/api/{}", segment(api_version)?),
    })
}

/// `text` as exactly one segment of a path, whatever it holds.
fn segment(text: &str) -> Result<impl fmt::Display, Error> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    // The server decodes a path before it splits it, so escaping a slash is not enough.
    if matches!(text, "" | "." | "..") || text.contains('/') {
        return Err(Error::Invalid(format!("{text:?} is not a valid name")));
    }
    Ok(utf8_percent_encode(text, ESCAPED))
}

impl Kind {
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn is(&self, group: &str, name: &str) -> bool {
        self.name.as_str() == name && self.group() == group
    }

    /// Whether kube-apiserver itself defines the kind. A CRD's group has a dot, and may well end in `k8s.io`.
    pub fn is_built_in(&self) -> bool {
        let group = self.group();
        !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| BUILT_IN_GROUPS.contains(&name))
    }

    /// Whether creating an object of this kind starts work, which a second creation would start again.
    pub fn runs_to_an_end(&self) -> bool {
        self.is("batch", "Job") || self.is("", "Pod")
    }

    pub fn is_event(&self) -> bool {
        self.is("", "Event") || self.is("events.k8s.io", "Event")
    }

    pub fn has_subresource(&self, name: &str) -> bool {
        self.subresources.iter().any(|subresource| subresource == name)
    }

    /// False for kinds that are only questions, such as access reviews.
    pub fn is_stored(&self) -> bool {
        ["get", "list", "watch"].iter().all(|verb| self.verbs.iter().any(|known| known == verb))
    }

    /// The URL of the collection; of all namespaces if `namespace` is empty.
    pub fn path(&self, namespace: &str) -> Result<String, Error> {
        let root = api_path(&self.api_version)?;
        if self.namespaced && !namespace.is_empty() {
            return Ok(format!("{root}/namespaces/{}/{}", segment(namespace)?, self.plural));
        }
        Ok(format!("{root}/{}", self.plural))
    }

    fn scope(&self, namespace: &str) -> Text {
        if self.namespaced { namespace.into() } else { Text::default() }
    }
}

/// Two versions of a kind are the same objects.
impl PartialEq for Kind {
    fn eq(&self, other: &Kind) -> bool {
        self.is(other.group(), &other.name)
    }
}

impl Eq for Kind {}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// One object, which need not exist. It prints as "Secret shop/tls".
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectRef {
    pub kind: Arc<Kind>,
    /// Empty for a cluster-scoped kind.
    pub namespace: Text,
    pub name: Text,
}

impl ObjectRef {
    pub fn new(kind: &Arc<Kind>, namespace: &str, name: &str) -> ObjectRef {
        ObjectRef { kind: kind.clone(), namespace: kind.scope(namespace), name: name.into() }
    }

    /// The object that `object`'s metadata names.
    pub fn of(kind: &Arc<Kind>, object: &Value) -> ObjectRef {
        let field = |name| object["metadata"].get(name).filter(|value| !value.is_null()).map(Value::to_string);
        ObjectRef::new(kind, &field("namespace").unwrap_or_default(), &field("name").unwrap_or_default())
    }

    pub fn path(&self) -> Result<String, Error> {
        Ok(format!("{}/{}", self.collection_path()?, segment(&self.name)?))
    }

    pub(super) fn collection_path(&self) -> Result<String, Error> {
        if self.kind.namespaced && self.namespace.is_empty() {
            return Err(Error::Invalid(format!(
                "Namespace is required for {}.{}",
                self.kind.api_version, self.kind.name
            )));
        }
        self.kind.path(&self.namespace)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.name, self.namespace, self.name)
    }
}

/// Some objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub kind: Arc<Kind>,
    /// Empty for all namespaces.
    pub namespace: Text,
    pub filter: Filter,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    Name(Text),
    /// A label and a field selector in the server's syntax. Either may be empty.
    Selectors {
        labels: Text,
        fields: Text,
    },
}

impl Query {
    pub fn selecting(kind: &Arc<Kind>, namespace: &str, labels: &str, fields: &str) -> Query {
        let filter = Filter::Selectors { labels: labels.into(), fields: fields.into() };
        Query { kind: kind.clone(), namespace: kind.scope(namespace), filter }
    }

    pub fn matching(kind: &Arc<Kind>, namespace: &str, selector: &Selector) -> Query {
        Query::selecting(kind, namespace, &selector.to_string(), "")
    }

    /// The one object meant, if this is a query by name.
    pub fn object(&self) -> Option<ObjectRef> {
        let Filter::Name(name) = &self.filter else { return None };
        Some(ObjectRef { kind: self.kind.clone(), namespace: self.namespace.clone(), name: name.clone() })
    }
}

impl From<&ObjectRef> for Query {
    fn from(object: &ObjectRef) -> Query {
        let ObjectRef { kind, namespace, name } = object.clone();
        Query { kind, namespace, filter: Filter::Name(name) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crd_in_a_k8s_io_group_is_not_built_in() {
        let is_built_in = |api_version: &str| Kind { api_version: api_version.into(), ..Kind::default() }.is_built_in();
        for version in ["v1", "apps/v1", "networking.k8s.io/v1", "storage.k8s.io/v1", "rbac.authorization.k8s.io/v1"] {
            assert!(is_built_in(version), "{version}");
        }
        for group in ["gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io", "cluster.x-k8s.io"]
        {
            assert!(!is_built_in(&format!("{group}/v1")), "{group}");
        }
    }
}
