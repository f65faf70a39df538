//! The work queue of one kind.
//!
//! A key is waiting, active or neither, and never active twice. Any number of triggers while it is active yield one
//! more turn. It has at most one timer, which its next turn cancels. Every operation is logarithmic in the keys.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::requeue::{Priority, Trigger};

pub struct Queue<K> {
    state: Mutex<State<K>>,
    wake: Notify,
}

pub struct Turn<K> {
    pub key: K,
    pub trigger: Trigger,
    pub waited: Duration,
}

/// One consistent view, so that a key on its way from active to waiting is always counted as one of them.
pub struct Load {
    pub waiting: usize,
    /// How long each active key has been so.
    pub active: Vec<Duration>,
    /// How many turns have ever been queued.
    pub added: u64,
}

/// Serial numbers break ties, first come first served.
type Position = (Priority, u64);
type Due = (Instant, u64);

enum Slot {
    Timed(Due, Trigger),
    Waiting(Position, Trigger, Instant),
}

struct Active {
    since: Instant,
    again: Option<Trigger>,
}

struct State<K> {
    slots: HashMap<K, Slot>,
    waiting: BTreeMap<Position, K>,
    timers: BTreeMap<Due, K>,
    active: HashMap<K, Active>,
    serial: u64,
    added: u64,
}

impl<K> Default for Queue<K> {
    fn default() -> Queue<K> {
        let (slots, active) = (HashMap::new(), HashMap::new());
        let state = State { slots, waiting: BTreeMap::new(), timers: BTreeMap::new(), active, serial: 0, added: 0 };
        Queue { state: Mutex::new(state), wake: Notify::new() }
    }
}

impl<K: Clone + Eq + Hash> Queue<K> {
    pub fn push(&self, key: K, trigger: Trigger) {
        self.state.lock().push(key, trigger);
        self.wake.notify_one();
    }

    /// As [`Queue::push`], after `delay`. A key that is in the queue in any way has its turn at once.
    pub fn push_after(&self, delay: Duration, key: K, trigger: Trigger) {
        let mut state = self.state.lock();
        if state.slots.contains_key(&key) || state.active.contains_key(&key) {
            state.push(key, trigger);
        } else {
            state.set_timer(key, Instant::now() + delay, trigger);
        }
        self.wake.notify_one();
    }

    /// Ends when a key is waiting. One task at a time may call this.
    pub async fn ready(&self) {
        loop {
            let next_timer = {
                let mut state = self.state.lock();
                state.fire_timers();
                if !state.waiting.is_empty() {
                    return;
                }
                state.timers.first_key_value().map(|((due, _), _)| *due)
            };
            match next_timer {
                Some(due) => drop(tokio::time::timeout_at(due, self.wake.notified()).await),
                None => self.wake.notified().await,
            }
        }
    }

    /// Makes the most urgent key active, until [`Queue::finish`].
    pub fn pop(&self) -> Option<Turn<K>> {
        let mut state = self.state.lock();
        let (_, key) = state.waiting.pop_first()?;
        let Slot::Waiting(_, trigger, since) = state.slots.remove(&key)? else { return None };
        state.active.insert(key.clone(), Active { since: Instant::now(), again: None });
        Some(Turn { key, trigger, waited: since.elapsed() })
    }

    /// Ends a turn. A trigger that came during it takes the place of `timer`.
    pub fn finish(&self, key: K, timer: Option<(Duration, Trigger)>) {
        let mut state = self.state.lock();
        let again = state.active.remove(&key).and_then(|active| active.again);
        match (again, timer) {
            (Some(trigger), _) | (None, Some((Duration::ZERO, trigger))) => state.push(key, trigger),
            (None, Some((delay, trigger))) => state.set_timer(key, Instant::now() + delay, trigger),
            (None, None) => return,
        }
        self.wake.notify_one();
    }

    /// Whether `key` is to have another turn without waiting for a timer.
    pub fn is_due(&self, key: &K) -> bool {
        let state = self.state.lock();
        matches!(state.slots.get(key), Some(Slot::Waiting(..)))
            || state.active.get(key).is_some_and(|active| active.again.is_some())
    }

    pub fn load(&self) -> Load {
        let state = self.state.lock();
        let active = state.active.values().map(|active| active.since.elapsed()).collect();
        Load { waiting: state.waiting.len(), active, added: state.added }
    }
}

impl<K: Clone + Eq + Hash> State<K> {
    fn push(&mut self, key: K, trigger: Trigger) {
        if let Some(active) = self.active.get_mut(&key) {
            active.again = Some(match active.again.take() {
                Some(earlier) => earlier.merge(trigger),
                None => trigger,
            });
            return;
        }
        self.serial += 1;
        let fresh = (trigger.priority(), self.serial);
        let (position, trigger, since) = match self.slots.remove(&key) {
            Some(Slot::Waiting(position, earlier, since)) => {
                self.waiting.remove(&position);
                (position.min(fresh), earlier.merge(trigger), since)
            }
            timed => {
                if let Some(Slot::Timed(due, _)) = timed {
                    self.timers.remove(&due);
                }
                self.added += 1;
                (fresh, trigger, Instant::now())
            }
        };
        self.waiting.insert(position, key.clone());
        self.slots.insert(key, Slot::Waiting(position, trigger, since));
    }

    fn set_timer(&mut self, key: K, at: Instant, trigger: Trigger) {
        self.serial += 1;
        self.timers.insert((at, self.serial), key.clone());
        self.slots.insert(key, Slot::Timed((at, self.serial), trigger));
    }

    fn fire_timers(&mut self) {
        let now = Instant::now();
        while let Some(timer) = self.timers.first_entry().filter(|timer| timer.key().0 <= now) {
            let key = timer.remove();
            if let Some(Slot::Timed(_, trigger)) = self.slots.remove(&key) {
                self.push(key, trigger);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EDIT: Trigger = Trigger::Edited("spec");
    const MINUTE: Duration = Duration::from_secs(60);

    fn drain(queue: &Queue<u32>) -> Vec<u32> {
        std::iter::from_fn(|| queue.pop()).map(|turn| turn.key).collect()
    }

    #[test]
    fn an_edit_overtakes_start_up_runs() {
        let queue = Queue::default();
        (1..=3).for_each(|key| queue.push(key, Trigger::StartUp { unobserved: false }));
        queue.push(3, EDIT);
        queue.push(3, Trigger::Period);
        assert_eq!(drain(&queue), [3, 1, 2]);
    }

    #[test]
    fn triggers_during_a_turn_yield_one_more_turn_afterwards() {
        let queue = Queue::default();
        queue.push(1, EDIT);
        assert_eq!(drain(&queue), [1]);
        queue.push(1, Trigger::Object("Secret a/b".into()));
        queue.push(1, EDIT);
        assert!(queue.pop().is_none());
        queue.finish(1, Some((Duration::ZERO, Trigger::Settle)));
        assert_eq!(queue.pop().map(|turn| turn.trigger), Some(EDIT));
        assert!(queue.pop().is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn a_timer_fires_unless_an_earlier_turn_cancelled_it() {
        let (queue, start) = (Queue::default(), Instant::now());
        queue.finish(1, Some((MINUTE, Trigger::Period)));
        queue.finish(2, Some((MINUTE * 2, Trigger::Retry)));
        queue.push(1, Trigger::Deleted);
        assert_eq!(drain(&queue), [1]);
        queue.finish(1, None);
        queue.ready().await;
        assert_eq!((start.elapsed(), drain(&queue)), (MINUTE * 2, vec![2]));
        assert!(queue.state.lock().slots.is_empty());
    }
}
