//! A shared, copy-on-write list. It is not a slice, so that its storage can suit its size.

use std::fmt;

use super::shared::{LONGEST_COPIED, Shared, Storage};
use super::{Content, Summary, Value};

#[derive(Clone, Default)]
pub struct List(pub(super) Shared<Items>);

pub(super) enum Items {
    Flat(Vec<Value>),
    Tree(Box<imbl::Vector<Value>>),
}

impl Default for Items {
    fn default() -> Items {
        Items::Flat(Vec::new())
    }
}

impl Storage for Items {
    fn fork(&self) -> Items {
        match self {
            Items::Flat(items) if items.len() <= LONGEST_COPIED => Items::Flat(items.clone()),
            Items::Flat(items) => Items::Tree(Box::new(items.iter().cloned().collect())),
            Items::Tree(items) => Items::Tree(items.clone()),
        }
    }
}

impl List {
    pub fn new() -> List {
        List::default()
    }

    pub fn len(&self) -> usize {
        match self.0.storage() {
            Items::Flat(items) => items.len(),
            Items::Tree(items) => items.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> Option<&Value> {
        (index < self.len()).then(|| &self[index])
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone + Send {
        (0..self.len()).map(|index| &self[index])
    }

    pub fn push(&mut self, item: impl Into<Value>) {
        let item = item.into();
        match self.0.edit(|summary, _| Some(summary.with(item.summary()))) {
            Items::Flat(items) => items.push(item),
            Items::Tree(items) => items.push_back(item),
        }
    }

    /// Replaces the item at `index`, which must exist.
    pub fn set(&mut self, index: usize, item: Value) {
        let old = self[index].clone();
        match self.0.edit(|summary, _| summary.replacing(old.summary(), item.summary())) {
            Items::Flat(items) => items[index] = item,
            Items::Tree(items) => items[index] = item,
        }
    }

    /// Takes out the item at `index`, which must exist.
    pub fn remove(&mut self, index: usize) -> Value {
        match self.0.edit(|_, _| None) {
            Items::Flat(items) => items.remove(index),
            Items::Tree(items) => items.remove(index),
        }
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.iter().cloned().collect()
    }

    pub(super) fn summary(&self) -> Summary {
        self.0.summary(|| self.iter().map(Value::summary).fold(Summary::EMPTY_COLLECTION, Summary::with))
    }

    /// Replaces the items that hold `content`.
    pub(super) fn rewrite(mut self, content: Content, change: fn(Value) -> Value) -> List {
        for index in self.summary().holders(content, self.iter().map(Value::summary)) {
            self.set(index, change(self[index].clone()));
        }
        self
    }
}

impl std::ops::Index<usize> for List {
    type Output = Value;

    fn index(&self, index: usize) -> &Value {
        match self.0.storage() {
            Items::Flat(items) => &items[index],
            Items::Tree(items) => &items[index],
        }
    }
}

impl PartialEq for List {
    fn eq(&self, other: &List) -> bool {
        self.0.address() == other.0.address() || (self.len() == other.len() && self.iter().eq(other.iter()))
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<V: Into<Value>> Extend<V> for List {
    fn extend<I: IntoIterator<Item = V>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

impl<V: Into<Value>> FromIterator<V> for List {
    fn from_iter<I: IntoIterator<Item = V>>(items: I) -> List {
        List(Shared::new(Items::Flat(items.into_iter().map(Into::into).collect())))
    }
}
