//! What a check found, without repeats.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use crate::diagnostic::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// A run that gets there would fail.
    Error,
    /// It is probably a mistake, or would fail in a file that a run may never choose.
    Warning,
    /// It works only if the image has Python, or another program.
    Needs,
    /// It works, but not as it did under `ansible-operator`.
    Differs,
}

pub struct Finding {
    pub level: Level,
    /// The kind of finding, for programs to tell them apart.
    pub code: &'static str,
    pub diagnostic: Diagnostic,
    /// In how many more places the same need or difference was met.
    pub repeats: usize,
}

type Spot = Option<(PathBuf, u32, u32)>;

#[derive(Default)]
pub struct Findings {
    pub watches: usize,
    by_message: BTreeMap<(String, Spot), Finding>,
    seen: HashSet<(String, Spot)>,
    tasks: HashSet<Spot>,
}

fn spot(place: Option<&crate::diagnostic::Place>) -> Spot {
    place.map(|place| (place.source.path.clone(), place.line, place.column))
}

impl Findings {
    /// A fault is listed once for each place; a need or a difference, once in all.
    pub fn add(&mut self, level: Level, code: &'static str, diagnostic: Diagnostic) {
        let (message, spot) = (diagnostic.message.clone(), spot(diagnostic.place.as_ref()));
        let is_new_place = self.seen.insert((message.clone(), spot.clone()));
        let known = self.by_message.entry((message, spot.filter(|_| level < Level::Needs))).and_modify(|known| {
            known.level = known.level.min(level);
            known.repeats += usize::from(is_new_place);
        });
        known.or_insert(Finding { level, code, diagnostic, repeats: 0 });
    }

    pub fn count_task(&mut self, place: &crate::diagnostic::Place) {
        self.tasks.insert(spot(Some(place)));
    }

    pub fn tasks(&self) -> usize {
        self.tasks.len()
    }

    pub fn count(&self, level: Level) -> usize {
        self.by_message.values().filter(|finding| finding.level == level).count()
    }

    /// The gravest first, then by file and line.
    pub fn sorted(&self) -> Vec<&Finding> {
        let mut all: Vec<&Finding> = self.by_message.values().collect();
        all.sort_by_cached_key(|finding| (finding.level, spot(finding.diagnostic.place.as_ref())));
        all
    }
}
