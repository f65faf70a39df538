//! The operator under seeded faults, through a proxy in front of a real API server.
//!
//! A seed gives a `schedule`: a chain of edits and deletes, and faults tied to the operator's writes. A `trial` plays
//! it while a `witness` checks every write, and must end as the same chain does without faults.
//!
//! `FAULT_SCHEDULES` sets how many seeds are played, `FAULT_FIRST_SEED` the first, and `FAULT_THREADS` how many at once.

mod proxy;
mod role;
mod schedule;
mod trial;
mod witness;
mod world;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use schedule::{CHAINS, Chain, Fault, Faults};
use trial::{Ending, Trial};
pub use world::Upstream;
use world::World;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

/// Plays `count` trials, several at once, and returns how often each kind of fault struck.
fn play_all(
    count: usize,
    name: impl Fn(usize) -> String + Sync,
    play: impl Fn(usize) -> Ending + Sync,
) -> BTreeMap<&'static str, usize> {
    let (next, failed, struck) = (AtomicUsize::new(0), Mutex::new(Vec::new()), Mutex::new(BTreeMap::new()));
    let work = || {
        for index in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|index| *index < count)
        {
            let (start, ending) = (Instant::now(), catch_unwind(AssertUnwindSafe(|| play(index))));
            println!(
                "{}: {} in {:.1?}",
                name(index),
                if ending.is_ok() { "passed" } else { "FAILED" },
                start.elapsed()
            );
            match ending {
                Ok(ending) => {
                    ending.struck.iter().for_each(|fault| *struck.lock().entry(fault.name()).or_default() += 1)
                }
                Err(_) => failed.lock().push(name(index)),
            }
        }
    };
    std::thread::scope(|scope| (0..setting("FAULT_THREADS", 8)).for_each(|_| drop(scope.spawn(work))));
    let (failed, struck) = (failed.into_inner(), struck.into_inner());
    println!("{} of {count} schedules passed; faults that struck: {struck:?}", count - failed.len());
    assert!(failed.is_empty(), "these failed: {failed:?}");
    struck
}

#[test]
fn seeded_schedules_end_as_clean_runs_do() {
    let (first, count) = (setting("FAULT_FIRST_SEED", 0), setting("FAULT_SCHEDULES", 36));
    let (world, clean) = (World::new(), [const { OnceLock::<Ending>::new() }; CHAINS]);
    let play = |index: usize| {
        let seed = first + index;
        let chain = Chain::numbered(seed % CHAINS);
        let clean = clean[seed % CHAINS].get_or_init(|| Trial::play(&world, &chain, Faults::new(), None));
        Trial::play(&world, &chain, schedule::faults(seed, clean.writes), Some(&clean.state))
    };
    let struck = play_all(count, |index| format!("seed {}", first + index), play);
    assert!(struck.values().sum::<usize>() * 2 >= count, "too few faults struck to show anything");
}

#[test]
fn a_kill_before_or_after_any_write_does_no_harm() {
    let (world, chain) = (World::new(), Chain::whole_life());
    let clean = Trial::play(&world, &chain, Faults::new(), None);
    let kill = |index: usize| Faults::from([(index / 2, [Fault::KillBefore, Fault::KillAfter][index % 2])]);
    let play = |index| Trial::play(&world, &chain, kill(index), Some(&clean.state));
    let struck = play_all(clean.writes * 2, |index| format!("{:?}", kill(index)), play);
    assert_eq!(struck.values().sum::<usize>(), clean.writes * 2);
}
