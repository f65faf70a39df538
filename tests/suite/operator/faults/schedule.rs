//! From a seed to what happens in a trial.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

/// How many different chains there are. It shares no factor with the number of kinds of fault, so all pairs occur.
pub const CHAINS: usize = 11;
const KINDS_OF_FAULT: usize = 12;
/// A restart holds up every trial under way, so only one seed in this many asks for one.
const RESTART_EVERY: usize = 100;

/// What a user does. Every chain begins with a `Create`, and the trial deletes what is left at its end.
pub struct Chain {
    pub has_finalizer: bool,
    /// The finalizer's role fails until the user has seen that.
    pub is_vetoed: bool,
    pub steps: Vec<(Step, Pace)>,
}

#[derive(Debug)]
pub enum Step {
    Create(Value),
    Edit(Value),
    Delete,
}

/// When the next step comes.
#[derive(Clone, Copy, Debug)]
pub enum Pace {
    Settled,
    /// In the middle of a run.
    AfterWrites(usize),
}

impl Chain {
    pub fn whole_life() -> Chain {
        let create = Step::Create(json!({"colour": "red", "parts": ["a", "b"]}));
        let edit = Step::Edit(json!({"colour": "blue", "parts": ["a"]}));
        Chain { has_finalizer: true, is_vetoed: false, steps: vec![(create, Pace::Settled), (edit, Pace::Settled)] }
    }

    pub fn numbered(number: usize) -> Chain {
        let random = &mut StdRng::seed_from_u64(number as u64);
        let spec = |random: &mut StdRng, index: usize| {
            let parts: Vec<_> = ["a", "b", "c"].into_iter().filter(|_| random.random()).collect();
            json!({"colour": format!("colour-{index}"), "parts": parts})
        };
        let pace = |random: &mut StdRng| {
            if random.random() { Pace::Settled } else { Pace::AfterWrites(random.random_range(1..5)) }
        };
        let mut steps = vec![(Step::Create(spec(random, 0)), pace(random))];
        for index in 1..random.random_range(2..4) {
            if (number + index).is_multiple_of(3) {
                steps.extend([(Step::Delete, Pace::AfterWrites(0)), (Step::Create(spec(random, index)), pace(random))]);
            } else {
                steps.push((Step::Edit(spec(random, index)), pace(random)));
            }
        }
        Chain { has_finalizer: number.is_multiple_of(2), is_vetoed: number.is_multiple_of(4), steps }
    }
}

/// By the number of the operator's write at which each strikes.
pub type Faults = BTreeMap<usize, Fault>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    KillBefore,
    KillAfter,
    /// This write is refused with the code, and so are `more` requests of any kind after it.
    Refuse {
        code: u16,
        more: usize,
    },
    LoseReply,
    Hang,
    /// Strikes the open watches whose URL holds `of`.
    Watches {
        of: &'static str,
        trouble: WatchTrouble,
    },
    PauseLeader,
    RestartApiServer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WatchTrouble {
    Lag(Duration),
    /// Events are dropped for so long, and then the connection is cut.
    Drop(Duration),
    /// Events are dropped for so long, and then the watch is told that its version is too old.
    Gone(Duration),
    Hang,
}

impl Fault {
    pub fn name(&self) -> &'static str {
        match self {
            Fault::KillBefore => "kill before a write",
            Fault::KillAfter => "kill after a write",
            Fault::Refuse { code: 409, .. } => "409",
            Fault::Refuse { code: 429, .. } => "429",
            Fault::Refuse { .. } => "500",
            Fault::LoseReply => "lost reply",
            Fault::Hang => "hung request",
            Fault::Watches { trouble: WatchTrouble::Lag(_), .. } => "lagging watch",
            Fault::Watches { trouble: WatchTrouble::Drop(_), .. } => "dropped events",
            Fault::Watches { trouble: WatchTrouble::Gone(_), .. } => "410 Gone",
            Fault::Watches { trouble: WatchTrouble::Hang, .. } => "hung watch",
            Fault::PauseLeader => "paused leader",
            Fault::RestartApiServer => "API server restart",
        }
    }

    fn of_kind(kind: usize, random: &mut StdRng) -> Fault {
        let of = *["?", "/apps?", "/configmaps?", "/secrets?"].choose(random).unwrap();
        let (a_while, more) = (Duration::from_millis(random.random_range(200..1500)), random.random_range(0..6));
        let kinds: [Fault; KINDS_OF_FAULT] = [
            Fault::KillBefore,
            Fault::KillAfter,
            Fault::Refuse { code: 409, more: 0 },
            Fault::Refuse { code: 429, more },
            Fault::Refuse { code: 500, more },
            Fault::LoseReply,
            Fault::Hang,
            Fault::Watches { of, trouble: WatchTrouble::Lag(a_while) },
            Fault::Watches { of, trouble: WatchTrouble::Drop(a_while) },
            Fault::Watches { of, trouble: WatchTrouble::Gone(a_while) },
            Fault::Watches { of, trouble: WatchTrouble::Hang },
            Fault::PauseLeader,
        ];
        kinds[kind]
    }
}

/// One to three faults among the `writes` that a clean run makes. Successive seeds go through every kind.
pub fn faults(seed: usize, writes: usize) -> Faults {
    let random = &mut StdRng::seed_from_u64(seed as u64);
    let mut kinds: Vec<usize> =
        (0..random.random_range(0..3)).map(|_| random.random_range(0..KINDS_OF_FAULT - 1)).collect();
    kinds.push(seed % KINDS_OF_FAULT);
    let mut faults: Faults =
        kinds.into_iter().map(|kind| (random.random_range(0..writes), Fault::of_kind(kind, random))).collect();
    if seed % RESTART_EVERY == 20 {
        faults.insert(random.random_range(0..writes / 2), Fault::RestartApiServer);
    }
    faults
}
