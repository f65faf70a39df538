//! Who hears of a change: the owners that an object names, and whoever subscribed to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;

use super::header::{Header, Labels, digest};
use super::selection::{Key, Selection, rarest};
use crate::cluster::ownership::type_annotation;
use crate::cluster::{Cause, Event, Kind, ObjectRef, Snapshot, group_of};
use crate::value::Text;

/// The receiving end of one primary kind's events.
pub(in crate::cluster) struct Controller {
    pub api_version: Text,
    pub kind: Text,
    owner_type: String,
    events: UnboundedSender<Event>,
}

impl Controller {
    pub fn new(api_version: &str, kind: &str, events: UnboundedSender<Event>) -> Controller {
        let owner_type = type_annotation(api_version, kind);
        Controller { api_version: api_version.into(), kind: kind.into(), owner_type, events }
    }

    pub fn send(&self, event: Event) {
        // Nobody listens once the operator is shutting down.
        self.events.send(event).ok();
    }

    /// The names of this kind's resources that `header` refers to.
    fn referenced_by<'h>(&self, header: &'h Header<'_>) -> impl Iterator<Item = &'h str> {
        let references = header.metadata.owner_references.iter();
        references
            .filter(|one| one.kind == self.kind.as_str() && group_of(&one.api_version) == group_of(&self.api_version))
            .map(|one| &*one.name)
    }

    /// The namespace and name of this kind's resource that `header` is annotated with.
    fn annotated_on<'h>(&self, header: &'h Header<'_>) -> Option<(&'h str, &'h str)> {
        let annotations = &header.metadata.annotations;
        (annotations.owner_type == self.owner_type)
            .then(|| annotations.owner.split_once('/').unwrap_or(("", &annotations.owner)))
    }

    pub(super) fn owns(&self, header: &Header<'_>) -> bool {
        self.referenced_by(header).next().is_some() || self.annotated_on(header).is_some()
    }
}

impl PartialEq for Controller {
    fn eq(&self, other: &Controller) -> bool {
        std::ptr::eq(self, other)
    }
}

/// One resource of a primary kind.
#[derive(Clone, PartialEq)]
pub(in crate::cluster) struct Recipient {
    pub controller: Arc<Controller>,
    pub namespace: Text,
    pub name: Text,
}

/// Why someone subscribes. Any subscription keeps the bodies of its objects in the cache.
pub(in crate::cluster) enum Listener {
    Keep,
    Follow(Recipient),
    Health(Recipient),
    Wake(Arc<Notify>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transition {
    Created,
    Edited,
    /// Its status or its upkeep changed.
    Progressed,
    Deleted,
}

pub(super) struct Change {
    pub key: Key,
    pub version: u64,
    pub transition: Transition,
    /// Before and after.
    pub labels: [Option<Labels>; 2],
    pub bodies: [Option<Snapshot>; 2],
    pub owners: Vec<Recipient>,
    /// `None` until a write of ours claims it.
    pub author: Option<Author>,
}

impl Change {
    pub fn is_terminating(&self) -> bool {
        let after = self.bodies[1].as_ref().and_then(|body| Header::parse(&body.0).ok());
        after.is_some_and(|header| header.is_terminating())
    }
}

/// This process, with the resource whose run it was if it was a run.
#[derive(Clone)]
pub(super) struct Author(pub Option<Recipient>);

/// Where a listener is filed, and its serial number.
pub(super) type Ticket = (u64, u64);

#[derive(Default)]
pub(super) struct Audience {
    /// Set if the objects are of a primary kind.
    pub controller: Option<Arc<Controller>>,
    /// Filed by topic, so that a change meets only those that are likely to want it.
    listeners: BTreeMap<Ticket, (Selection, Listener)>,
    serial: u64,
    /// The controllers that watch these objects as dependents, and whether their own kinds are namespaced.
    watchers: Vec<(Arc<Controller>, bool)>,
}

impl Audience {
    pub fn new(controller: Option<Arc<Controller>>) -> Audience {
        Audience { controller, ..Audience::default() }
    }

    pub fn watch_for(&mut self, owner: &Recipient) {
        if !self.watchers.iter().any(|(known, _)| *known == owner.controller) {
            self.watchers.push((owner.controller.clone(), !owner.namespace.is_empty()));
        }
    }

    pub fn add(&mut self, selection: Selection, listener: Listener) -> Ticket {
        let topic = match &selection {
            Selection::Named(key) => digest(key),
            Selection::Labelled { namespace, selector, .. } => {
                let topics = selector.required_labels().map(|label| digest((namespace.as_str(), label)));
                rarest(topics, |topic| self.filed_under(*topic)).unwrap_or_else(|| digest(namespace.as_str()))
            }
        };
        self.serial += 1;
        self.listeners.insert((topic, self.serial), (selection, listener));
        (topic, self.serial)
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<Selection> {
        self.listeners.remove(&ticket).map(|(selection, _)| selection)
    }

    fn filed_under(&self, topic: u64) -> impl Iterator<Item = &(Selection, Listener)> + use<'_> {
        self.listeners.range((topic, 0)..=(topic, u64::MAX)).map(|(_, filed)| filed)
    }

    pub fn listeners<'a>(&'a self, key: &'a Key, labels: &'a Labels) -> impl Iterator<Item = &'a Listener> {
        let scopes = [key.namespace(), ""].into_iter().skip(usize::from(key.namespace().is_empty()));
        let by_label =
            scopes.flat_map(move |scope| labels.iter().map(move |label| digest((scope, label))).chain([digest(scope)]));
        let filed = [digest(key)].into_iter().chain(by_label).flat_map(|topic| self.filed_under(topic));
        filed.filter(move |(selection, _)| selection.contains(key, labels)).map(|(_, listener)| listener)
    }

    /// Adds to `owners` the resources that watch the object of `header` as their dependent.
    pub fn add_owners(&self, header: &Header<'_>, owners: &mut Vec<Recipient>) {
        for (controller, namespaced) in &self.watchers {
            let home = if *namespaced { header.metadata.namespace } else { "" };
            let named =
                controller.referenced_by(header).map(|name| (home, name)).chain(controller.annotated_on(header));
            for (namespace, name) in named {
                let owner =
                    Recipient { controller: controller.clone(), namespace: namespace.into(), name: name.into() };
                if !owners.contains(&owner) {
                    owners.push(owner);
                }
            }
        }
    }

    pub fn announce(&self, kind: &Arc<Kind>, change: Change) {
        let object = || ObjectRef::new(kind, change.key.namespace(), change.key.name());
        let tell = |recipient: &Recipient, cause| {
            let Recipient { controller, namespace, name } = recipient.clone();
            let last_seen = change.bodies[0].clone().filter(|_| change.transition == Transition::Deleted);
            controller.send(Event::Dependent { namespace, name, object: object(), cause, last_seen });
        };
        let did_it =
            |recipient: &Recipient| matches!(&change.author, Some(Author(Some(writer))) if writer == recipient);
        if let Some(controller) = &self.controller {
            let (object, [old, new]) = (object(), change.bodies.clone());
            let itself = Recipient {
                controller: controller.clone(),
                namespace: object.namespace.clone(),
                name: object.name.clone(),
            };
            let own = matches!(change.author, Some(Author(None))) || did_it(&itself);
            controller.send(Event::Primary { object, old, new, own });
        }
        // Another resource's run is somebody else too. The operator's own upkeep is not.
        let is_by_another = |owner: &&Recipient| !matches!(change.author, Some(Author(None))) && !did_it(owner);
        let owners = change.owners.iter().filter(is_by_another);
        match change.transition {
            Transition::Edited => owners.for_each(|owner| tell(owner, Cause::Edited)),
            Transition::Deleted => owners.for_each(|owner| tell(owner, Cause::Deleted)),
            _ => {}
        }
        let [before, after] = &change.labels;
        let relabelled = after.iter().filter(|_| before != after);
        for listener in before.iter().chain(relabelled).flat_map(|labels| self.listeners(&change.key, labels)) {
            match listener {
                Listener::Wake(waiter) => waiter.notify_one(),
                Listener::Health(owner) if !did_it(owner) => tell(owner, Cause::Health),
                Listener::Follow(reader) if !did_it(reader) && !change.owners.contains(reader) => {
                    tell(reader, Cause::Followed);
                }
                _ => {}
            }
        }
    }
}
