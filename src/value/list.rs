//! A shared, copy-on-write list. It is not a slice, so that its storage can suit its size.

use std::sync::Arc;

use super::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct List(Arc<Vec<Value>>);

impl List {
    pub fn new() -> List {
        List::default()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> Option<&Value> {
        self.0.get(index)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone + Send {
        self.0.iter()
    }

    pub fn push(&mut self, item: impl Into<Value>) {
        Arc::make_mut(&mut self.0).push(item.into());
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.iter().cloned().collect()
    }
}

impl<V: Into<Value>> FromIterator<V> for List {
    fn from_iter<I: IntoIterator<Item = V>>(items: I) -> List {
        List(Arc::new(items.into_iter().map(Into::into).collect()))
    }
}
