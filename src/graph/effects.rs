//! Everything that a task reads and writes.

use std::collections::BTreeSet;

use super::Footprint;
use crate::value::Text;

/// Names of variables.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub listed: BTreeSet<Text>,
    /// Others too, which only the run will tell.
    pub any: bool,
}

impl Names {
    pub fn may_include(&self, name: &str) -> bool {
        self.any || self.listed.contains(name)
    }

    pub fn is_empty(&self) -> bool {
        !self.any && self.listed.is_empty()
    }

    pub fn absorb(&mut self, other: &Names) {
        self.listed.extend(other.listed.iter().cloned());
        self.any |= other.any;
    }
}

/// `writes` and `footprint` cover all that a task can do. `reads` may fall short, since a variable's value can be
/// a template that names others; the executor checks each read as it happens.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub reads: Names,
    pub writes: Names,
    pub footprint: Footprint,
}

impl Effects {
    pub fn absorb(&mut self, other: &Effects) {
        self.reads.absorb(&other.reads);
        self.writes.absorb(&other.writes);
        self.footprint.absorb(&other.footprint);
    }
}
