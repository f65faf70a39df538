//! Tying a dependent to the resource whose run made it.

use super::{ObjectRef, group_of};
use crate::value::{Text, Value, map};

pub(super) const OWNER_ANNOTATION: &str = "operator-sdk/primary-resource";
pub(super) const OWNER_TYPE_ANNOTATION: &str = "operator-sdk/primary-resource-type";

/// The resource that a run is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub api_version: Text,
    pub kind: Text,
    /// Empty if it is cluster-scoped.
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
}

/// How a dependent names its owner.
pub(super) enum Stamp<'a> {
    Reference(&'a Owner),
    /// For a dependent outside its owner's namespace, where a reference would get it collected as garbage.
    Annotations([(&'static str, String); 2]),
}

impl Owner {
    pub fn of(resource: &Value) -> Owner {
        let text = |value: &Value| Text::from(value.as_str().unwrap_or_default());
        let metadata = &resource["metadata"];
        Owner {
            api_version: text(&resource["apiVersion"]),
            kind: text(&resource["kind"]),
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
        }
    }

    pub fn is(&self, object: &ObjectRef) -> bool {
        (&self.name, &self.namespace) == (&object.name, &object.namespace)
            && object.kind.is(group_of(&self.api_version), &self.kind)
    }

    /// Whether a dependent in this namespace, which is empty if it is cluster-scoped, can have an owner reference.
    pub fn can_reference(&self, dependent_namespace: &str) -> bool {
        self.namespace.is_empty() || self.namespace.as_str() == dependent_namespace
    }

    pub(super) fn stamp(&self, dependent_namespace: &str) -> Stamp<'_> {
        if self.can_reference(dependent_namespace) {
            return Stamp::Reference(self);
        }
        Stamp::Annotations([
            (OWNER_ANNOTATION, format!("{}/{}", self.namespace, self.name)),
            (OWNER_TYPE_ANNOTATION, type_annotation(&self.api_version, &self.kind)),
        ])
    }
}

/// `App.example.com`, or a bare `Secret`.
pub(super) fn type_annotation(api_version: &str, kind: &str) -> String {
    match group_of(api_version) {
        "" => kind.to_owned(),
        group => format!("{kind}.{group}"),
    }
}

impl Stamp<'_> {
    pub fn is_on(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        match self {
            Stamp::Reference(owner) => metadata["ownerReferences"].items().any(|one| one["uid"] == owner.uid.as_str()),
            Stamp::Annotations(pairs) => {
                pairs.iter().all(|(key, value)| metadata["annotations"][key] == value.as_str())
            }
        }
    }

    pub fn put_on(&self, object: &mut Value) {
        if self.is_on(object) {
            return;
        }
        let metadata = object.map_at("metadata");
        match self {
            Stamp::Reference(Owner { api_version, kind, name, uid, .. }) => {
                let ours = map! {
                    "apiVersion" => api_version.clone(), "kind" => kind.clone(), "name" => name.clone(), "uid" => uid.clone(),
                };
                let references: Value = metadata["ownerReferences"].items().cloned().chain([ours.into()]).collect();
                metadata.set("ownerReferences", references);
            }
            Stamp::Annotations(pairs) => {
                pairs.iter().for_each(|(key, value)| metadata.map_at("annotations").set(*key, value));
            }
        }
    }
}
