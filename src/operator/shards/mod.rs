//! `--shards`: several replicas at work, each on the resources that hash to the leases that it holds.
//!
//! This file is the gate that every turn passes, so that a shard is given up only while nothing works on it. `keeper`
//! holds the leases, `plan` says which they should be, and `handover` is what a controller does when one comes or goes.

mod handover;
mod keeper;
mod plan;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use keeper::Keeper;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::resource::Key;

/// Empty without `--shards`, and then every resource is ours.
pub struct Shards(Vec<Arc<Mutex<Shard>>>);

#[derive(Default)]
struct Shard {
    state: State,
    /// When each turn under way began, by serial number.
    turns: BTreeMap<u64, Instant>,
    serial: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    #[default]
    Foreign,
    /// Still ours, and to be given up once its turns have ended.
    Closing,
    Open,
}

pub enum Entry {
    Granted(Option<Pass>),
    /// The shard is closing, but may open again.
    Later,
    NotOurs,
}

/// Keeps a shard ours until it is dropped.
pub struct Pass(Arc<Mutex<Shard>>, u64);

impl Drop for Pass {
    fn drop(&mut self) {
        self.0.lock().turns.remove(&self.1);
    }
}

impl Shards {
    pub fn new(count: Option<usize>) -> Shards {
        Shards((0..count.unwrap_or(0)).map(|_| Arc::default()).collect())
    }

    pub fn is_sharded(&self) -> bool {
        !self.0.is_empty()
    }

    /// Replicas of different releases work side by side, so this may never change.
    pub fn index_of(&self, key: &Key) -> Option<usize> {
        self.is_sharded().then(|| {
            let digest = Sha256::digest(format!("{}/{}", key.namespace, key.name));
            u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]) as usize % self.0.len()
        })
    }

    pub fn holds(&self, key: &Key) -> bool {
        self.index_of(key).is_none_or(|index| self.0[index].lock().state != State::Foreign)
    }

    pub fn enter(&self, key: &Key) -> Entry {
        let Some(shared) = self.index_of(key).map(|index| &self.0[index]) else { return Entry::Granted(None) };
        let shard = &mut *shared.lock();
        match shard.state {
            State::Foreign => Entry::NotOurs,
            State::Closing => Entry::Later,
            State::Open => {
                shard.serial += 1;
                shard.turns.insert(shard.serial, Instant::now());
                Entry::Granted(Some(Pass(shared.clone(), shard.serial)))
            }
        }
    }

    fn open(&self, index: usize) {
        self.0[index].lock().state = State::Open;
    }

    /// Works towards giving up `count` shards, and returns those that are no longer ours. A shard with a turn older
    /// than `patience` stays open, or one long run would hold up all the others of its shard.
    fn shed(&self, count: usize, patience: Duration) -> Vec<usize> {
        let locked = self.0.iter().map(|shard| shard.lock()).enumerate();
        let mut held: Vec<_> = locked.filter(|(_, shard)| shard.state != State::Foreign).collect();
        let now = Instant::now();
        let age = |shard: &Shard| shard.turns.first_key_value().map(|(_, began)| now - *began);
        held.sort_by_key(|(_, shard)| (age(shard).map(|age| age >= patience), shard.state, age(shard)));
        let mut gone = Vec::new();
        for (rank, (index, shard)) in held.iter_mut().enumerate() {
            shard.state = match age(shard) {
                None if rank < count => State::Foreign,
                Some(age) if rank < count && age < patience => State::Closing,
                _ => State::Open,
            };
            gone.extend((shard.state == State::Foreign).then_some(*index));
        }
        gone
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(15);

    fn key(name: &str) -> Key {
        Key { namespace: "shop".into(), name: name.into() }
    }

    #[test]
    fn the_hash_is_that_of_every_release() {
        let shards = Shards::new(Some(256));
        assert_eq!(["a", "b", "c"].map(|name| shards.index_of(&key(name))), [155, 49, 138].map(Some));
    }

    #[tokio::test(start_paused = true)]
    async fn a_shard_goes_only_when_idle_and_a_long_run_holds_up_no_other() {
        let shards = Shards::new(Some(1));
        assert!(matches!(shards.enter(&key("a")), Entry::NotOurs));
        shards.open(0);
        let long_run = shards.enter(&key("a"));
        assert!(shards.shed(1, PATIENCE).is_empty());
        assert!(matches!(shards.enter(&key("b")), Entry::Later));

        tokio::time::advance(PATIENCE).await;
        assert!(shards.shed(1, PATIENCE).is_empty());
        assert!(matches!(shards.enter(&key("b")), Entry::Granted(_)));

        drop(long_run);
        assert_eq!(shards.shed(1, PATIENCE), [0]);
        assert!(!shards.holds(&key("a")));
    }

    #[test]
    fn an_idle_shard_goes_before_a_busy_one() {
        let shards = Shards::new(Some(2));
        (0..2).for_each(|index| shards.open(index));
        let _run = shards.enter(&key("a"));
        assert_eq!(shards.shed(1, PATIENCE), [1 - shards.index_of(&key("a")).unwrap()]);
    }
}
