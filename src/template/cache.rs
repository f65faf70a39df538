//! A bounded cache of compiled or parsed things, keyed by their text.

use std::borrow::Borrow;
use std::hash::Hash;

use foldhash::HashMap;
use parking_lot::RwLock;

/// When full it starts again empty: what is in use soon returns, and a hit needs no write.
pub struct Cache<K, V> {
    capacity: usize,
    state: RwLock<(HashMap<K, V>, usize)>,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub fn new(capacity: usize) -> Cache<K, V> {
        Cache { capacity, state: RwLock::default() }
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.state.read().0.get(key).cloned()
    }

    /// `weight` is in the unit of the capacity.
    pub fn insert(&self, key: K, value: V, weight: usize) {
        let (entries, used) = &mut *self.state.write();
        if *used + weight > self.capacity {
            entries.clear();
            *used = 0;
        }
        *used += weight;
        entries.insert(key, value);
    }
}
