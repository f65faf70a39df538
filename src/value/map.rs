//! A shared, copy-on-write mapping that keeps its keys in the order they came.

use std::fmt;

use indexmap::{Equivalent, IndexMap};

use super::shared::{LONGEST_COPIED, Shared, Storage};
use super::{Content, NULL, Summary, Value};

#[derive(Clone, Default)]
pub struct Map(pub(super) Shared<Entries>);

/// Up to this many keys, a search is quicker than building a hash table. Nearly all mappings are this small.
const LONGEST_SEARCHED: usize = 12;

pub(super) enum Entries {
    Few(Vec<(Value, Value)>),
    Flat(Box<IndexMap<Value, Value, foldhash::fast::RandomState>>),
    Tree(Box<Tree>),
}

#[derive(Clone)]
pub(super) struct Tree {
    entries: imbl::Vector<(Value, Value)>,
    positions: imbl::HashMap<Value, usize>,
}

impl Default for Entries {
    fn default() -> Entries {
        Entries::Few(Vec::new())
    }
}

impl Storage for Entries {
    fn fork(&self) -> Entries {
        match self {
            Entries::Few(entries) => Entries::Few(entries.clone()),
            Entries::Flat(entries) if entries.len() <= LONGEST_COPIED => Entries::Flat(entries.clone()),
            Entries::Flat(entries) => Entries::Tree(Box::new(Tree {
                entries: entries.iter().map(|(key, value)| (key.clone(), value.clone())).collect(),
                positions: entries.keys().cloned().zip(0usize..).collect(),
            })),
            Entries::Tree(tree) => Entries::Tree(tree.clone()),
        }
    }
}

impl Entries {
    fn position(&self, key: &Value) -> Option<usize> {
        match self {
            Entries::Few(entries) => entries.iter().position(|(known, _)| known == key),
            Entries::Flat(entries) => entries.get_index_of(key),
            Entries::Tree(tree) => tree.positions.get(key).copied(),
        }
    }

    fn position_of_name(&self, key: &str) -> Option<usize> {
        match self {
            Entries::Few(entries) => entries.iter().position(|(known, _)| *known == key),
            Entries::Flat(entries) => entries.get_index_of(key),
            Entries::Tree(_) => self.position(&key.into()),
        }
    }

    fn at(&self, position: usize) -> (&Value, &Value) {
        let (key, value) = match self {
            Entries::Few(entries) => &entries[position],
            Entries::Flat(entries) => return entries.get_index(position).expect("a position is within the mapping"),
            Entries::Tree(tree) => &tree.entries[position],
        };
        (key, value)
    }

    fn value_at(&mut self, position: usize) -> &mut Value {
        match self {
            Entries::Few(entries) => &mut entries[position].1,
            Entries::Flat(entries) => &mut entries[position],
            Entries::Tree(tree) => &mut tree.entries[position].1,
        }
    }

    fn insert(&mut self, key: Value, value: Value) -> Option<Value> {
        match self {
            Entries::Few(entries) => {
                if let Some((_, old)) = entries.iter_mut().find(|(known, _)| *known == key) {
                    return Some(std::mem::replace(old, value));
                }
                entries.push((key, value));
                if entries.len() > LONGEST_SEARCHED {
                    *self = Entries::Flat(Box::new(entries.drain(..).collect()));
                }
                None
            }
            Entries::Flat(entries) => entries.insert(key, value),
            Entries::Tree(tree) => match tree.positions.get(&key) {
                Some(position) => Some(std::mem::replace(&mut tree.entries[*position].1, value)),
                None => {
                    tree.positions.insert(key.clone(), tree.entries.len());
                    tree.entries.push_back((key, value));
                    None
                }
            },
        }
    }
}

impl Equivalent<Value> for str {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self)
    }
}

impl Map {
    pub fn new() -> Map {
        Map::default()
    }

    pub fn len(&self) -> usize {
        match self.0.storage() {
            Entries::Few(entries) => entries.len(),
            Entries::Flat(entries) => entries.len(),
            Entries::Tree(tree) => tree.entries.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        let entries = self.0.storage();
        entries.position_of_name(key).map(|position| entries.at(position).1)
    }

    /// As [`Map::get`], for a key of any type.
    pub fn get_key(&self, key: &Value) -> Option<&Value> {
        let entries = self.0.storage();
        entries.position(key).map(|position| entries.at(position).1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        let position = self.0.storage().position_of_name(key)?;
        Some(self.0.edit(|_, _| None).value_at(position))
    }

    /// The value under `key`, for editing; null is put there if it is missing.
    pub fn entry(&mut self, key: &str) -> &mut Value {
        let end = self.len();
        let entries = self.0.edit(|_, _| None);
        let position = entries.position_of_name(key).unwrap_or_else(|| {
            entries.insert(key.into(), Value::Null);
            end
        });
        entries.value_at(position)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        let (key, value) = (key.into(), value.into());
        let entries = self.0.edit(|summary, entries| match entries.position(&key) {
            Some(position) => summary.replacing(entries.at(position).1.summary(), value.summary()),
            None => Some(summary.with_entry(&key, &value)),
        });
        entries.insert(key, value)
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.0.storage().position_of_name(key).and_then(|position| self.remove_at(position))
    }

    /// As [`Map::remove`], for a key of any type.
    pub fn remove_key(&mut self, key: &Value) -> Option<Value> {
        self.0.storage().position(key).and_then(|position| self.remove_at(position))
    }

    fn remove_at(&mut self, position: usize) -> Option<Value> {
        match self.0.edit(|_, _| None) {
            Entries::Few(entries) => Some(entries.remove(position).1),
            Entries::Flat(entries) => entries.shift_remove_index(position).map(|(_, value)| value),
            // Every later position changes, so the tree is not worth keeping.
            Entries::Tree(tree) => {
                let (_, value) = tree.entries.remove(position);
                *self = std::mem::take(&mut tree.entries).into_iter().collect();
                Some(value)
            }
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Value, &Value)> + ExactSizeIterator + Clone + Send {
        (0..self.len()).map(|position| self.0.storage().at(position))
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone + Send {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone + Send {
        self.iter().map(|(_, value)| value)
    }

    /// Sets every key of `other`, replacing what was there.
    pub fn update(&mut self, other: &Map) {
        for (key, value) in other.iter() {
            self.insert(key.clone(), value.clone());
        }
    }

    pub(super) fn summary(&self) -> Summary {
        self.0.summary(|| self.iter().fold(Summary::EMPTY_COLLECTION, |sum, (key, value)| sum.with_entry(key, value)))
    }

    /// Replaces the values that hold `content`.
    pub(super) fn rewrite(mut self, content: Content, change: fn(Value) -> Value) -> Map {
        for position in self.summary().holders(content, self.values().map(Value::summary)) {
            let (key, value) = self.0.storage().at(position);
            let (key, value) = (key.clone(), change(value.clone()));
            self.insert(key, value);
        }
        self
    }

    pub(super) fn into_unsafe(mut self) -> Map {
        let marked = |(key, value): (&Value, &Value)| (key.clone().into_unsafe(), value.clone().into_unsafe());
        let entries = self.iter().map(|(key, value)| Summary::default().with_entry(key, value));
        for position in self.summary().holders(Content::SafeText, entries) {
            let (key, value) = marked(self.0.storage().at(position));
            let edited = self.0.edit(|summary, entries| {
                let (old_key, old_value) = entries.at(position);
                summary
                    .replacing(old_key.key_summary(), key.key_summary())?
                    .replacing(old_value.summary(), value.summary())
            });
            match edited {
                Entries::Few(entries) => entries[position] = (key, value),
                Entries::Flat(entries) => {
                    entries[position] = value;
                    // The new key equals the old one, so it cannot clash with another.
                    let _ = entries.replace_index(position, key);
                }
                Entries::Tree(tree) => tree.entries[position] = (key, value),
            }
        }
        self
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        self.0.address() == other.0.address()
            || (self.len() == other.len() && self.iter().all(|(key, value)| other.get_key(key) == Some(value)))
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// A missing key gives null.
impl std::ops::Index<&str> for Map {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&NULL)
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Map {
        let pairs = pairs.into_iter();
        let mut entries = Entries::Few(Vec::with_capacity(pairs.size_hint().0.min(LONGEST_SEARCHED)));
        pairs.for_each(|(key, value)| drop(entries.insert(key.into(), value.into())));
        Map(Shared::new(entries))
    }
}
