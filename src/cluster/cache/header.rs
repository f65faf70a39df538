//! What the cache reads of an object's JSON, without building the object.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::BuildHasher;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::cluster::{Error, Kind, Snapshot};

#[derive(Deserialize)]
pub(in crate::cluster) struct Header<'a> {
    #[serde(skip)]
    json: &'a str,
    #[serde(borrow, default)]
    kind: Cow<'a, str>,
    #[serde(borrow, default)]
    pub metadata: Metadata<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::cluster) struct Metadata<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    pub namespace: &'a str,
    uid: &'a str,
    resource_version: &'a str,
    labels: BTreeMap<&'a str, &'a str>,
    pub annotations: Annotations,
    pub owner_references: Vec<Reference<'a>>,
    finalizers: Vec<IgnoredAny>,
    deletion_timestamp: Option<IgnoredAny>,
    deletion_grace_period_seconds: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::cluster) struct Annotations {
    #[serde(rename = "operator-sdk/primary-resource")]
    pub owner: String,
    #[serde(rename = "operator-sdk/primary-resource-type")]
    pub owner_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::cluster) struct Reference<'a> {
    #[serde(borrow)]
    pub api_version: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
}

/// What selectors can ask of an object, as `label=value,...;field=value,...`. No label may hold those signs.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Labels(Box<str>);

impl Labels {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        pairs(self.0.split_once(';').map_or(&self.0, |(labels, _)| labels))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find_map(|(name, value)| (name == key).then_some(value))
    }

    /// One of [`selectable_fields`].
    pub fn field(&self, path: &str) -> &str {
        let mut fields = pairs(self.0.split_once(';').map_or("", |(_, fields)| fields));
        fields.find_map(|(name, value)| (name == path).then_some(value)).unwrap_or_default()
    }
}

fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split(',').filter_map(|pair| pair.split_once('='))
}

/// Beyond the name and namespace, those that the server is known to accept in a selector and to compare as plain text.
pub(super) fn selectable_fields(kind: &Kind) -> &'static [&'static str] {
    match (kind.group(), kind.name.as_str()) {
        ("", "Pod") => &["status.phase", "spec.nodeName", "spec.serviceAccountName"],
        ("", "Secret") => &["type"],
        _ => &[],
    }
}

/// The text at a dotted `path`.
fn text_at(json: &str, path: &str) -> Option<String> {
    let child = |parent, key| Some(serde_json::from_str::<BTreeMap<&str, &RawValue>>(parent).ok()?.remove(key)?.get());
    serde_json::from_str(path.split('.').try_fold(json, child)?).ok()
}

/// A hash that is the same throughout the process.
pub fn digest(value: impl std::hash::Hash) -> u64 {
    static STATE: std::sync::LazyLock<std::hash::RandomState> = std::sync::LazyLock::new(Default::default);
    STATE.hash_one(value)
}

impl<'a> Header<'a> {
    pub fn parse(json: &'a str) -> Result<Header<'a>, Error> {
        Ok(Header { json, ..serde_json::from_str(json)? })
    }

    /// Versions of one kind are numbers that only grow. Zero if this one is not.
    pub fn version(&self) -> u64 {
        self.metadata.resource_version.parse().unwrap_or(0)
    }

    /// The version as the server wrote it, which need not be a number.
    pub fn resource_version(&self) -> &'a str {
        self.metadata.resource_version
    }

    /// Whether `snapshot` is this same version of the object. Where there are no versions, the content decides.
    pub(super) fn is_version_of(&self, kind: &Kind, snapshot: &Snapshot) -> bool {
        if self.resource_version().is_empty() {
            return self.snapshot(kind).value().ok() == snapshot.value().ok();
        }
        Header::parse(&snapshot.0).is_ok_and(|other| other.resource_version() == self.resource_version())
    }

    pub fn uid(&self) -> u64 {
        digest(self.metadata.uid)
    }

    pub(super) fn labels(&self, kind: &Kind) -> Labels {
        let labels = self.metadata.labels.iter().flat_map(|(key, value)| [*key, "=", *value, ","]);
        let mut text: String = labels.chain([";"]).collect();
        for path in selectable_fields(kind) {
            // No selector that the cache answers has a backslash, so such a value still equals none.
            text.extend([path, "=", &text_at(self.json, path).unwrap_or_default().replace(',', "\\"), ","]);
        }
        Labels(text.into())
    }

    pub fn is_status(&self) -> bool {
        self.kind == "Status" && self.metadata.name.is_empty()
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn has_finalizers(&self) -> bool {
        !self.metadata.finalizers.is_empty()
    }

    /// Whether nothing keeps this terminating object any longer, so that the write which returned it removed it.
    pub fn is_finalized(&self) -> bool {
        !self.has_finalizers() && self.metadata.deletion_grace_period_seconds == Some(0)
    }

    /// The whole object. The items of a list come without `kind` and `apiVersion`, and get them here.
    pub fn snapshot(&self, kind: &Kind) -> Snapshot {
        match self.json.strip_prefix('{').filter(|_| self.kind.is_empty()) {
            Some(rest) => {
                Snapshot(format!(r#"{{"kind":"{}","apiVersion":"{}",{rest}"#, kind.name, kind.api_version).into())
            }
            None => Snapshot(self.json.into()),
        }
    }
}

/// How far two versions of an object differ.
#[derive(PartialEq)]
pub(super) enum Difference {
    Status,
    /// In finalizers, or in the annotations that Kubernetes' own controllers add in answer to a write.
    Upkeep,
    Edit,
}

pub(super) fn difference(old: &Snapshot, new: &Snapshot) -> Difference {
    fn fields(json: Option<&str>, ignored: impl Fn(&str) -> bool) -> BTreeMap<String, &str> {
        let all: BTreeMap<String, &RawValue> = serde_json::from_str(json.unwrap_or("{}")).unwrap_or_default();
        all.into_iter().filter(|(key, _)| !ignored(key)).map(|(key, raw)| (key, raw.get())).collect()
    }
    const UPKEEP: [&str; 4] = [
        "deployment.kubernetes.io/",
        "pv.kubernetes.io/",
        "volume.kubernetes.io/",
        "volume.beta.kubernetes.io/storage-provisioner",
    ];
    let [(old, old_upkeep), (new, new_upkeep)] = [old, new].map(|snapshot| {
        let mut top = fields(Some(&snapshot.0), |key| key == "status");
        let mut metadata = fields(top.remove("metadata"), |key| matches!(key, "resourceVersion" | "managedFields"));
        let upkeep = ["annotations", "finalizers", "generation"].map(|key| metadata.remove(key));
        let annotations = fields(upkeep[0], |key| UPKEEP.iter().any(|prefix| key.starts_with(prefix)));
        ([top, metadata, annotations], upkeep)
    });
    match (old == new, old_upkeep == new_upkeep) {
        (true, true) => Difference::Status,
        (true, false) => Difference::Upkeep,
        (false, _) => Difference::Edit,
    }
}
