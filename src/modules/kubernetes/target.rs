//! The arguments that name objects, and what they tell the graph.

use std::sync::Arc;

use crate::cluster::{Kind, ObjectRef, Query};
use crate::graph::{Footprint, Objects};
use crate::modules::{Args, Known, Param, Type};
use crate::value::{Text, Value};

pub const API_VERSION: Param =
    Param::new("api_version", Type::Str, "The kind's group and version.").aliases(&["api", "version"]).default("v1");
pub const KIND: Param = Param::new("kind", Type::Str, "A kind, or its plural, singular or short name.");
pub const NAME: Param = Param::new("name", Type::Str, "The object's name.");
pub const NAMESPACE: Param = Param::new("namespace", Type::Str, "The object's namespace.");
pub const LABEL_SELECTORS: Param =
    Param::new("label_selectors", Type::List(&Type::Str), "Label selectors, all of which must hold.");
pub const FIELD_SELECTORS: Param =
    Param::new("field_selectors", Type::List(&Type::Str), "Field selectors, all of which must hold.");

pub fn object(kind: &Arc<Kind>, args: &Args) -> ObjectRef {
    ObjectRef::new(kind, args.text("namespace"), args.text("name"))
}

/// `object` if it has a name; else whatever the selectors match in its namespace.
pub fn query(object: &ObjectRef, args: &Args) -> Query {
    if !object.name.is_empty() {
        return object.into();
    }
    let [labels, fields] = ["label_selectors", "field_selectors"].map(|name| args.strings(name).join(","));
    Query::selecting(&object.kind, &object.namespace, &labels, &fields)
}

/// `value`, if it is text that is known by now.
pub fn known_text(known: &Known<'_>, value: Option<&Value>) -> Option<Text> {
    known.literal(value?)?.as_str().filter(|text| !text.is_empty()).map(Text::from)
}

/// What `kind`, `namespace` and `name` say.
pub fn named(known: &Known<'_>) -> Objects {
    let [kind, namespace, name] = ["kind", "namespace", "name"].map(|name| known_text(known, known.given(name)));
    Objects { kind, namespace, name }
}

/// What every task that talks to a cluster starts from.
pub fn connected(known: &Known<'_>) -> Footprint {
    let reads_files =
        ["kubeconfig", "ca_cert", "client_cert", "client_key"].iter().any(|name| known.given(name).is_some());
    Footprint { reads_files, waits: known.may_be_true("wait"), ..Footprint::default() }
}

pub fn reading(known: &Known<'_>, reads: Vec<Objects>) -> Footprint {
    Footprint { reads, ..connected(known) }
}

pub fn writing(known: &Known<'_>, objects: Vec<Objects>) -> Footprint {
    Footprint { reads: objects.clone(), writes: objects, ..connected(known) }
}

pub fn writing_named(known: &Known<'_>) -> Footprint {
    writing(known, vec![named(known)])
}

/// As [`named`], for a module that works on one kind only.
pub fn named_of_kind(known: &Known<'_>, kind: &str) -> Objects {
    Objects { kind: Some(kind.into()), ..named(known) }
}
