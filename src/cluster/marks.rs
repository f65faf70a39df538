//! The labels and annotations by which an object says whose it is, and what they prove.
//!
//! They go out in the request that creates or holds the object, so they cost no write and no crash can lose them.
//! But anybody can copy them. So they name the object that they were written on, and count only if the server's
//! `managedFields` agree about who wrote them.

use serde::{Deserialize, Serialize};

use super::ownership::Stamp;
use super::{ObjectRef, Owner, digest, group_of};
use crate::value::{Map, Text, Value, map};

/// The finalizer that `hold: true` adds.
pub const HOLD_FINALIZER: &str = "understudy.dev/hold";
/// The uid of the resource that created or holds the object.
pub const UID_LABEL: &str = "understudy.dev/owner-uid";
/// That resource's [`OwnerName`].
const OWNER_ANNOTATION: &str = "understudy.dev/owner";
/// An [`Origin`].
const ORIGIN_ANNOTATION: &str = "understudy.dev/origin";
/// With a uid after it, the annotation of another resource that declares the object. It holds an [`OwnerName`].
const CLAIM_PREFIX: &str = "declared-by.understudy.dev/";
/// Past this many, claims give way to one that never lapses, since annotations are limited in size.
const MAX_CLAIMS: usize = 16;
const LASTING_CLAIM: &str = "many";
/// Our name in `managedFields`.
pub const FIELD_MANAGER: &str = "understudy";

/// Whether an object that its role no longer declares may be deleted. Later is more protective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Prune {
    /// Its task said `prune: true`.
    Always,
    UnlessData,
    /// Its task said `prune: false`.
    Protected,
    /// A handler or a generated name made it, or the resource did not.
    Never,
}

impl Prune {
    /// What holds once a run has declared the object, with `asked` as the tasks' `prune` argument. Silence takes a
    /// permission back but not a protection, as the task that gave it may only have been skipped.
    pub fn after(self, asked: Option<bool>) -> Prune {
        match (self, asked) {
            (Prune::Never, _) | (Prune::Protected, None) => self,
            (_, Some(true)) => Prune::Always,
            (_, Some(false)) => Prune::Protected,
            (_, None) => Prune::UnlessData,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Origin {
    /// The uid of the resource.
    owner: String,
    /// `Kind.group/namespace/name` of the object that this was written on.
    object: String,
    prune: Prune,
    /// The field manager of the creation, if that is not [`FIELD_MANAGER`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    manager: Option<String>,
    /// A child process applied it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    proxied: bool,
    /// The object's own uid, which only a later write can add. A restore brings back everything but this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
}

/// Who sends a creation.
#[derive(Clone, Copy)]
pub enum Creator<'a> {
    /// With the field manager of a server-side apply.
    Module(Option<&'a str>),
    /// With its field manager.
    ChildProcess(&'a str),
}

impl Origin {
    fn on(object: &Value) -> Option<Origin> {
        serde_json::from_str(object["metadata"]["annotations"][ORIGIN_ANNOTATION].as_str()?).ok()
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).expect("it is plain data")
    }
}

/// A resource, as `Kind.group/namespace/name` spells it.
#[derive(Debug, PartialEq)]
pub struct OwnerName<'a> {
    pub kind: &'a str,
    pub group: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl OwnerName<'_> {
    fn parse(text: &str) -> Option<OwnerName<'_>> {
        let (owner_type, key) = text.split_once('/')?;
        OwnerName::from_parts(owner_type, key)
    }

    fn from_parts<'a>(owner_type: &'a str, key: &'a str) -> Option<OwnerName<'a>> {
        let ((kind, group), (namespace, name)) =
            (owner_type.split_once('.').unwrap_or((owner_type, "")), key.split_once('/')?);
        Some(OwnerName { kind, group, namespace, name })
    }
}

fn name_of_owner(owner: &Owner) -> String {
    format!("{}.{}/{}/{}", owner.kind, group_of(&owner.api_version), owner.namespace, owner.name)
}

/// A generated name is not known in time, and is left out.
fn name_of_object(target: &ObjectRef) -> String {
    format!("{}.{}/{}/{}", target.kind.name, target.kind.group(), target.namespace, target.name)
}

/// What ties one object to one resource, as the object's metadata says.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ties {
    /// A digest of the object's uid. `None` for a definition, and so after a write whose reply never came.
    pub uid: Option<u64>,
    /// It has the resource's owner reference, or the annotations that stand for one.
    pub is_owned: bool,
    /// Set if its marks prove that the resource created it.
    pub prune: Option<Prune>,
    pub is_held: bool,
    /// Another resource created it, and it has this one's claim.
    pub is_claimed: bool,
    /// A digest of its `generateName`.
    pub prefix: Option<u64>,
}

impl Ties {
    pub fn of(target: &ObjectRef, object: &Value, owner: &Owner) -> Ties {
        let metadata = &object["metadata"];
        let stamp = owner.stamp(&target.namespace);
        // A Deployment hands its annotations down to its ReplicaSets.
        let is_inherited = matches!(stamp, Stamp::Annotations(_)) && has_controller(object);
        let is_holder =
            || match (metadata["labels"][UID_LABEL].as_str(), metadata["annotations"][OWNER_ANNOTATION].as_str()) {
                (Some(uid), _) => uid == owner.uid.as_str(),
                (None, name) => name.is_none_or(|name| name == name_of_owner(owner)),
            };
        Ties {
            uid: metadata["uid"].as_str().map(digest),
            is_owned: stamp.is_on(object) && !is_inherited,
            prune: proven(target, object, owner),
            is_held: metadata["finalizers"].items().any(|name| *name == HOLD_FINALIZER) && is_holder(),
            is_claimed: claims(object).any(|(uid, _)| uid == owner.uid.as_str()),
            prefix: metadata["generateName"].as_str().map(digest),
        }
    }

    /// Whether anything is to be done about the object when its resource goes.
    pub fn needs_cleanup(&self) -> bool {
        self.is_held || self.prune.is_some_and(|prune| prune < Prune::Protected)
    }

    pub fn is_tied(&self) -> bool {
        self.is_owned || self.is_held || self.is_claimed || self.prune.is_some()
    }
}

fn has_controller(object: &Value) -> bool {
    object["metadata"]["ownerReferences"].items().any(|reference| reference["controller"].is_truthy())
}

fn proven(target: &ObjectRef, object: &Value, owner: &Owner) -> Option<Prune> {
    let metadata = &object["metadata"];
    if metadata["annotations"].get(ORIGIN_ANNOTATION).is_none() {
        return proven_by_label(target, object, owner);
    }
    let origin = Origin::on(object).filter(|origin| origin.owner == owner.uid.as_str())?;
    let is_genuine = managers_of(object, "f:annotations", ORIGIN_ANNOTATION, |entry| {
        entry["manager"] == FIELD_MANAGER || entry["manager"].as_str() == origin.manager.as_deref()
    });
    let is_same =
        origin.object == name_of_object(target) && origin.uid.is_none_or(|uid| metadata["uid"] == uid.as_str());
    (origin.prune == Prune::Never || (is_genuine && is_same)).then_some(origin.prune)
}

/// Objects that release 0.1 created have the label and the owner's name, but no [`Origin`].
fn proven_by_label(target: &ObjectRef, object: &Value, owner: &Owner) -> Option<Prune> {
    let metadata = &object["metadata"];
    if metadata["labels"][UID_LABEL] != owner.uid.as_str() || metadata["annotations"].get(OWNER_ANNOTATION).is_none() {
        return None;
    }
    let is_of_another =
        |reference: &Value| reference["uid"] != owner.uid.as_str() && reference["controller"].is_truthy();
    // Tools that copy labels and annotations leave owner references alone.
    let is_referenced = matches!(owner.stamp(&target.namespace), stamp @ Stamp::Reference(_) if stamp.is_on(object));
    let is_genuine = managers_of(object, "f:labels", UID_LABEL, |entry| {
        let is_this_kind = group_of(entry["apiVersion"].as_str().unwrap_or_default()) == target.kind.group();
        is_this_kind && (is_referenced || entry["manager"] == FIELD_MANAGER)
    });
    let prune = if metadata["generateName"].is_null() { Prune::UnlessData } else { Prune::Never };
    (is_genuine && !metadata["ownerReferences"].items().any(is_of_another)).then_some(prune)
}

/// Whether `is_trusted` holds for an entry of `managedFields` that has this label or annotation, or none has it.
fn managers_of(object: &Value, section: &str, key: &str, is_trusted: impl Fn(&Value) -> bool) -> bool {
    let field = format!("f:{key}");
    let has_it = |entry: &&Value| entry["fieldsV1"]["f:metadata"][section].get(&field).is_some();
    let mut entries = object["metadata"]["managedFields"].items().filter(has_it).peekable();
    entries.peek().is_none() || entries.any(is_trusted)
}

/// Marks the definition of an object that `owner` is about to create.
pub(super) fn mark_created(
    target: &ObjectRef,
    definition: &mut Value,
    owner: &Owner,
    prune: Prune,
    creator: Creator<'_>,
) {
    let (manager, proxied) = match creator {
        Creator::Module(manager) => (manager.map(str::to_owned), false),
        Creator::ChildProcess(manager) => (Some(manager.to_owned()), true),
    };
    let origin =
        Origin { owner: owner.uid.to_string(), object: name_of_object(target), prune, manager, proxied, uid: None };
    mark_holder(definition, owner);
    definition.map_at("metadata").map_at("annotations").set(ORIGIN_ANNOTATION, origin.to_json());
}

pub(super) fn mark_holder(definition: &mut Value, owner: &Owner) {
    let metadata = definition.map_at("metadata");
    metadata.map_at("labels").set(UID_LABEL, owner.uid.clone());
    metadata.map_at("annotations").set(OWNER_ANNOTATION, name_of_owner(owner));
}

/// Whether `object` has an origin, whoever's it is.
pub(super) fn has_origin(object: &Value) -> bool {
    object["metadata"]["annotations"].get(ORIGIN_ANNOTATION).is_some()
}

/// Copies the marks of `live` to a definition that is to take its place. With `claims`, other resources' too.
pub(super) fn carry_over(live: &Value, definition: &mut Value, claims: bool) {
    for field in ["labels", "annotations"] {
        for (key, value) in live["metadata"][field].as_map().into_iter().flat_map(Map::iter) {
            let name = key.as_str().unwrap_or_default();
            if [UID_LABEL, OWNER_ANNOTATION, ORIGIN_ANNOTATION].contains(&name)
                || claims && name.starts_with(CLAIM_PREFIX)
            {
                definition.map_at("metadata").map_at(field).set(key, value);
            }
        }
    }
}

/// The other resources that declare `object`: each one's uid, and its name unless the claim is one that never lapses.
pub fn claims(object: &Value) -> impl Iterator<Item = (&str, Option<OwnerName<'_>>)> {
    let annotations = object["metadata"]["annotations"].as_map().into_iter().flat_map(Map::iter);
    annotations.filter_map(|(key, name)| {
        Some((key.as_str()?.strip_prefix(CLAIM_PREFIX)?, name.as_str().and_then(OwnerName::parse)))
    })
}

/// The resources that `object` names as its owner or holder, or that claim it, each with its uid if that is given.
pub fn named_owners(object: &Value) -> Vec<(OwnerName<'_>, Option<Text>)> {
    let metadata = &object["metadata"];
    let annotation = |key: &str| metadata["annotations"][key].as_str();
    let marked_uid =
        metadata["labels"][UID_LABEL].as_str().map(Text::from).or_else(|| Some(Origin::on(object)?.owner.into()));
    let marked = annotation(OWNER_ANNOTATION).and_then(OwnerName::parse).map(|name| (name, marked_uid));
    let annotated =
        annotation(super::ownership::OWNER_TYPE_ANNOTATION).zip(annotation(super::ownership::OWNER_ANNOTATION));
    let annotated = annotated.and_then(|(owner_type, key)| Some((OwnerName::from_parts(owner_type, key)?, None)));
    let referenced = metadata["ownerReferences"].items().filter_map(|reference| {
        let (kind, name) = reference["kind"].as_str().zip(reference["name"].as_str())?;
        let (group, namespace) =
            (group_of(reference["apiVersion"].as_str()?), metadata["namespace"].as_str().unwrap_or(""));
        Some((OwnerName { kind, group, namespace, name }, reference["uid"].as_str().map(Text::from)))
    });
    let claiming = claims(object).filter_map(|(uid, name)| Some((name?, Some(uid.into()))));
    marked.into_iter().chain(annotated).chain(referenced).chain(claiming).collect()
}

/// Whether a child process, and no module, created `object`.
pub fn is_proxied(object: &Value) -> bool {
    Origin::on(object).is_some_and(|origin| origin.proxied)
}

/// Whether a resource of the same kind as `owner`, and so most likely with the same role, created `object`.
pub(super) fn is_by_same_kind(object: &Value, owner: &Owner) -> bool {
    let name = object["metadata"]["annotations"][OWNER_ANNOTATION].as_str().and_then(OwnerName::parse);
    name.is_some_and(|name| name.kind == owner.kind.as_str() && name.group == group_of(&owner.api_version))
}

/// The patch by which `owner` says that it declares `live` too. `None` unless another resource might prune it.
/// Where the garbage collector would take it with its creator, `owner` also becomes a second owner.
pub(super) fn claim(target: &ObjectRef, live: &Value, owner: &Owner) -> Option<Map> {
    let creator = match Origin::on(live) {
        Some(origin) => Some(origin.owner).filter(|_| origin.prune != Prune::Never)?,
        None => live["metadata"]["labels"][UID_LABEL].as_str()?.to_owned(),
    };
    if creator == owner.uid.as_str() || claims(live).any(|(uid, _)| uid == owner.uid.as_str() || uid == LASTING_CLAIM) {
        return None;
    }
    let (uid, name) = match claims(live).count() < MAX_CLAIMS {
        true => (owner.uid.as_str(), name_of_owner(owner)),
        false => (LASTING_CLAIM, String::new()),
    };
    let mut metadata = map! { "annotations" => map! { format!("{CLAIM_PREFIX}{uid}") => name } };
    if uid != LASTING_CLAIM && live["metadata"]["ownerReferences"].is_truthy() && owner.can_reference(&target.namespace)
    {
        let mut shared = live.clone();
        Stamp::Reference(owner).put_on(&mut shared);
        metadata.update(&references(live, shared["metadata"]["ownerReferences"].clone()));
    }
    Some(patch(live, metadata))
}

/// The patch by which `owner` takes its claim back.
pub fn withdraw_claim(live: &Value, owner: &Owner) -> Map {
    let mut metadata = map! { "annotations" => map! { format!("{CLAIM_PREFIX}{}", owner.uid) => Value::Null } };
    if Stamp::Reference(owner).is_on(live) {
        let others = live["metadata"]["ownerReferences"].items().filter(|it| it["uid"] != owner.uid.as_str());
        metadata.update(&references(live, others.collect()));
    }
    patch(live, metadata)
}

/// A merge patch replaces the whole list, so it is for the version that `live` has.
fn references(live: &Value, all: Value) -> Map {
    map! { "ownerReferences" => all, "resourceVersion" => &live["metadata"]["resourceVersion"] }
}

/// The patch that sets the [`Prune`] of an object that `owner` is proven to have created, and binds its marks to its uid.
pub fn set_prune(target: &ObjectRef, live: &Value, owner: &Owner, prune: Prune) -> Map {
    let (manager, proxied) = Origin::on(live).map_or((None, false), |origin| (origin.manager, origin.proxied));
    let uid = live["metadata"]["uid"].as_str().map(str::to_owned);
    let origin = Origin { owner: owner.uid.to_string(), object: name_of_object(target), prune, manager, proxied, uid };
    patch(live, map! { "annotations" => map! { ORIGIN_ANNOTATION => origin.to_json() } })
}

/// The patch that takes the hold off `live`, at the version that it has.
pub fn lift_hold(live: &Value) -> Map {
    let others: Value = live["metadata"]["finalizers"].items().filter(|name| **name != HOLD_FINALIZER).collect();
    patch(live, map! { "finalizers" => others, "resourceVersion" => &live["metadata"]["resourceVersion"] })
}

/// A merge patch of metadata that fails if another object has taken the name, since a uid cannot be changed.
fn patch(live: &Value, mut metadata: Map) -> Map {
    metadata.insert("uid", &live["metadata"]["uid"]);
    map! { "metadata" => metadata }
}
