//! The questions that the cache can answer, and the index that answers them without a scan.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::header::{Header, Labels, digest, selectable_fields};
use crate::cluster::{Filter, Kind, ObjectRef, Query, Selector};
use crate::value::Text;

/// `namespace/name`, which sorts as the server's lists do.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key(Arc<str>);

impl Key {
    pub fn new(namespace: &str, name: &str) -> Key {
        Key([namespace, "/", name].concat().into())
    }

    pub fn of(header: &Header<'_>) -> Key {
        Key::new(header.metadata.namespace, &header.metadata.name)
    }

    /// No key in `namespace` sorts before this one. An empty namespace means all.
    pub fn first_in(namespace: &str) -> Key {
        if namespace.is_empty() { Key("".into()) } else { Key::new(namespace, "") }
    }

    pub fn is_in(&self, namespace: &str) -> bool {
        namespace.is_empty() || self.namespace() == namespace
    }

    pub fn namespace(&self) -> &str {
        self.0.split_once('/').map_or("", |(namespace, _)| namespace)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }
}

impl From<&ObjectRef> for Key {
    fn from(object: &ObjectRef) -> Key {
        Key::new(&object.namespace, &object.name)
    }
}

pub(super) enum Selection {
    Named(Key),
    Labelled { namespace: Text, selector: Selector, fields: FieldSelector },
}

impl Selection {
    /// What must be kept to answer `query`. `None` if only the server can answer it.
    pub fn of(query: &Query) -> Option<Selection> {
        Some(match &query.filter {
            Filter::Name(name) => Selection::Named(Key::new(&query.namespace, name)),
            Filter::Selectors { labels, fields } => Selection::Labelled {
                namespace: query.namespace.clone(),
                selector: Selector::parse(labels)?,
                fields: FieldSelector::parse(&query.kind, fields)?,
            },
        })
    }

    pub fn contains(&self, key: &Key, labels: &Labels) -> bool {
        match self {
            Selection::Named(name) => name == key,
            Selection::Labelled { namespace, selector, fields } => {
                key.is_in(namespace) && selector.matches_with(|label| labels.get(label)) && fields.matches(key, labels)
            }
        }
    }
}

/// Terms of path, value and whether they must be equal.
#[derive(Default)]
pub(super) struct FieldSelector(Box<[(Text, Text, bool)]>);

impl FieldSelector {
    /// `None` unless the cache knows every field.
    fn parse(kind: &Kind, text: &str) -> Option<FieldSelector> {
        let term = |term: &str| {
            let (sign, (path, value)) =
                ["!=", "==", "="].iter().find_map(|sign| Some((sign, term.split_once(sign)?)))?;
            let known = match path {
                "metadata.name" => true,
                "metadata.namespace" => kind.namespaced,
                _ => selectable_fields(kind).contains(&path),
            };
            (known && !value.contains(['\\', '='])).then(|| (path.into(), value.into(), *sign != "!="))
        };
        text.split(',').filter(|part| !part.is_empty()).map(term).collect::<Option<_>>().map(FieldSelector)
    }

    fn matches(&self, key: &Key, labels: &Labels) -> bool {
        self.0.iter().all(|(path, value, equal)| {
            let field = match path.as_str() {
                "metadata.name" => key.name(),
                "metadata.namespace" => key.namespace(),
                _ => labels.field(path),
            };
            (field == value.as_str()) == *equal
        })
    }
}

/// From the hash of a label to the objects that have it.
#[derive(Default)]
pub(super) struct LabelIndex(BTreeSet<(u64, Key)>);

impl LabelIndex {
    pub fn insert(&mut self, key: &Key, labels: &Labels) {
        self.0.extend(labels.iter().map(|label| (digest(label), key.clone())));
    }

    pub fn remove(&mut self, key: &Key, labels: &Labels) {
        for label in labels.iter() {
            self.0.remove(&(digest(label), key.clone()));
        }
    }

    /// A superset of what `selector` matches, in order. `None` if it requires no particular label.
    pub fn candidates(&self, namespace: &str, selector: &Selector) -> Option<Vec<Key>> {
        let having = |label: u64| {
            let from = self.0.range((label, Key::first_in(namespace))..);
            from.take_while(move |(hash, key)| *hash == label && key.is_in(namespace)).map(|(_, key)| key)
        };
        let label = rarest(selector.required_labels().map(digest), |label| having(*label))?;
        Some(having(label).cloned().collect())
    }
}

/// The choice with the fewest members. They are counted in step, so a huge one costs no more than the smallest.
pub(super) fn rarest<T, I: Iterator>(choices: impl Iterator<Item = T>, members: impl Fn(&T) -> I) -> Option<T> {
    let mut racing: Vec<(I, T)> = choices.map(|choice| (members(&choice), choice)).collect();
    while racing.len() > 1 {
        if let Some(shortest) = racing.iter_mut().position(|(members, _)| members.next().is_none()) {
            return Some(racing.swap_remove(shortest).1);
        }
    }
    racing.pop().map(|(_, choice)| choice)
}
