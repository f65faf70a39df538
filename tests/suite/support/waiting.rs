//! Assertions about what becomes true, and what stays true.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long, so that tests hold on a loaded machine. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(90);
const INTERVAL: Duration = Duration::from_millis(100);

/// What a check may return: a `bool`, or an `Option` of what it was looking for.
pub trait Finding {
    type Found;
    fn found(self) -> Option<Self::Found>;
}

impl Finding for bool {
    type Found = ();
    fn found(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Finding for Option<T> {
    type Found = T;
    fn found(self) -> Option<T> {
        self
    }
}

#[track_caller]
pub fn eventually<F: Finding>(what: &str, mut check: impl FnMut() -> F) -> F::Found {
    let start = Instant::now();
    loop {
        if let Some(found) = check().found() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "not within {PATIENCE:?}: {what}");
        sleep((start.elapsed() / 4).clamp(Duration::from_millis(2), INTERVAL));
    }
}

#[track_caller]
pub fn throughout(what: &str, period: Duration, mut check: impl FnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed() < period {
        assert!(check(), "stopped holding: {what}");
        sleep(INTERVAL);
    }
    assert!(check(), "stopped holding: {what}");
}
