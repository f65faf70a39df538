//! What limits the conclusions that the operator may draw from a run.
//!
//! Whoever meets such a limit notes it here: the executor, a template, a module or the proxy. The operator then knows
//! whether it may prune, whether it may run the role again unasked, and whether a new state is progress.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

/// The lengths of text that can tell where an object's name came from. A shorter one is in many names by chance.
const NAME_PART_BYTES: std::ops::RangeInclusive<usize> = 3..=253;
const MAX_VOLATILE_TEXTS: usize = 1024;

#[derive(Debug, Default)]
pub struct Caveats {
    is_incomplete: AtomicBool,
    unrepeatable: OnceLock<&'static str>,
    volatile_reads: AtomicUsize,
    /// In lower case, as names are.
    volatile_texts: Mutex<Vec<String>>,
}

impl Caveats {
    /// The run ended early, left tasks out or excused a failure, so what it did not declare may still be wanted.
    pub fn note_incomplete(&self) {
        self.is_incomplete.store(true, Ordering::Relaxed);
    }

    pub fn is_complete(&self) -> bool {
        !self.is_incomplete.load(Ordering::Relaxed)
    }

    /// The run did something that a second run might do again. `effect` completes "The run ...".
    pub fn note_unrepeatable(&self, effect: &'static str) {
        self.unrepeatable.get_or_init(|| effect);
    }

    /// The first such effect.
    pub fn unrepeatable(&self) -> Option<&'static str> {
        self.unrepeatable.get().copied()
    }

    /// The run read something that may differ next time by itself: the clock, a random number, a program's output.
    pub fn note_volatile_read(&self) {
        self.volatile_reads.fetch_add(1, Ordering::Relaxed);
    }

    pub fn volatile_reads(&self) -> usize {
        self.volatile_reads.load(Ordering::Relaxed)
    }

    /// `text` was made from a volatile read.
    pub fn note_volatile_text(&self, text: &str) {
        let (text, mut texts) = (text.trim(), self.volatile_texts.lock());
        if NAME_PART_BYTES.contains(&text.len()) && texts.len() < MAX_VOLATILE_TEXTS {
            texts.push(text.to_lowercase());
        }
    }

    /// Whether the next run may well choose another name than `name`.
    pub fn is_volatile_name(&self, name: &str) -> bool {
        let texts = self.volatile_texts.lock();
        texts.len() == MAX_VOLATILE_TEXTS || texts.iter().any(|text| name.contains(text))
    }
}
