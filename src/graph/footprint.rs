//! What a task touches outside its variables.

use super::Strategy;
use crate::value::Text;

/// Objects of the cluster. A part that is `None` is not known, and matches anything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Objects {
    /// As the author spelt it: `ConfigMap`, `configmaps` or `cm`.
    pub kind: Option<Text>,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
}

impl Objects {
    /// Only a capitalised kind is its proper name: `cm` could be anything until discovery is asked.
    fn proper_kind(&self) -> Option<&str> {
        self.kind.as_deref().filter(|kind| kind.starts_with(char::is_uppercase))
    }

    /// Whether the two may be one object, or one may be the other's Namespace or CRD.
    fn may_touch(&self, other: &Objects) -> bool {
        let same = may_equal(self.proper_kind(), other.proper_kind())
            && may_equal(self.namespace.as_deref(), other.namespace.as_deref())
            && may_equal(self.name.as_deref(), other.name.as_deref());
        same || self.may_house(other) || other.may_house(self)
    }

    fn may_house(&self, other: &Objects) -> bool {
        match self.proper_kind() {
            _ if self.proper_kind().is_some() && self.proper_kind() == other.proper_kind() => false,
            Some("Namespace") => may_equal(self.name.as_deref(), other.namespace.as_deref()),
            Some("CustomResourceDefinition") | None => true,
            Some(_) => false,
        }
    }

    fn surely_touches(&self, other: &Objects) -> bool {
        let houses = |home: &Objects, lodger: &Objects| {
            home.proper_kind() == Some("Namespace") && home.name.is_some() && home.name == lodger.namespace
        };
        self.kind.is_some() && self.name.is_some() && self == other || houses(self, other) || houses(other, self)
    }
}

fn may_equal(one: Option<&str>, other: Option<&str>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

/// What a module does to the world. The default is nothing, which lets its task run at any time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprint {
    pub reads: Vec<Objects>,
    pub writes: Vec<Objects>,
    pub reads_files: bool,
    pub writes_files: bool,
    /// It lets time pass on purpose, so what follows expects to see a later world.
    pub waits: bool,
    /// It may do anything, so it is a barrier.
    pub unknown: bool,
}

impl Footprint {
    pub fn unknown() -> Footprint {
        Footprint { unknown: true, ..Footprint::default() }
    }

    pub fn reading_files() -> Footprint {
        Footprint { reads_files: true, ..Footprint::default() }
    }

    pub fn writing_files() -> Footprint {
        Footprint { reads_files: true, writes_files: true, ..Footprint::default() }
    }

    pub fn is_empty(&self) -> bool {
        !(self.has_side_effects() || self.reads_files || self.waits) && self.reads.is_empty()
    }

    pub fn has_side_effects(&self) -> bool {
        self.unknown || self.writes_files || !self.writes.is_empty()
    }

    pub fn absorb(&mut self, other: &Footprint) {
        for (ours, theirs) in [(&mut self.reads, &other.reads), (&mut self.writes, &other.writes)] {
            ours.extend(theirs.iter().cloned());
            if ours.len() > MOST_OBJECTS {
                *ours = vec![Objects::default()];
            }
        }
        self.reads_files |= other.reads_files;
        self.writes_files |= other.writes_files;
        self.waits |= other.waits;
        self.unknown |= other.unknown;
    }

    /// Whether this must wait for every earlier task, whatever that does.
    pub fn goes_alone(&self, strategy: Strategy) -> bool {
        match strategy {
            Strategy::Linear => self.has_side_effects(),
            Strategy::Graph => self.unknown,
        }
    }

    /// Whether `later` must wait for an earlier task that does this.
    pub fn holds_back(&self, later: &Footprint, strategy: Strategy) -> bool {
        if later.is_empty() {
            return false;
        }
        if self.unknown || later.goes_alone(strategy) {
            return true;
        }
        match strategy {
            // A write sets controllers to work on other objects too, and a linear play may rely on that.
            Strategy::Linear => {
                self.waits
                    || self.writes_files && (later.reads_files || later.waits)
                    || !self.writes.is_empty() && (!later.reads.is_empty() || later.waits)
            }
            Strategy::Graph => self.shares_files(later) || self.shares_objects(later, Objects::may_touch),
        }
    }

    pub fn shares_files(&self, other: &Footprint) -> bool {
        self.writes_files && (other.reads_files || other.writes_files) || self.reads_files && other.writes_files
    }

    pub fn surely_shares_objects(&self, other: &Footprint) -> bool {
        self.shares_objects(other, Objects::surely_touches)
    }

    fn shares_objects(&self, other: &Footprint, touch: fn(&Objects, &Objects) -> bool) -> bool {
        let meet = |ours: &[Objects], theirs: &[Objects]| ours.iter().any(|a| theirs.iter().any(|b| touch(a, b)));
        meet(&self.writes, &other.writes) || meet(&self.writes, &other.reads) || meet(&self.reads, &other.writes)
    }
}

/// Past this many, a list of objects stands for all, so that comparing two footprints stays cheap.
const MOST_OBJECTS: usize = 64;

#[cfg(test)]
mod tests {
    use super::*;

    fn objects(path: &str) -> Vec<Objects> {
        let mut parts = path.split('/').map(|part| (part != "?").then(|| Text::from(part)));
        let mut part = || parts.next().flatten();
        vec![Objects { kind: part(), namespace: part(), name: part() }]
    }

    fn writes(path: &str) -> Footprint {
        Footprint { writes: objects(path), ..Footprint::default() }
    }

    fn reads(path: &str) -> Footprint {
        Footprint { reads: objects(path), ..Footprint::default() }
    }

    #[test]
    fn under_graph_only_related_objects_are_ordered() {
        let cases = [
            (writes("Secret/a/x"), writes("Secret/a/x"), true),
            (writes("Secret/a/x"), writes("Secret/a/y"), false),
            (writes("Secret/a/x"), writes("Secret/b/x"), false),
            (writes("Secret/a/x"), reads("Secret/a/?"), true),
            (reads("Secret/a/x"), writes("Secret/a/x"), true),
            (reads("Secret/a/x"), reads("Secret/a/x"), false),
            (writes("cm/a/x"), writes("ConfigMap/a/x"), true),
            (writes("Namespace/?/a"), writes("Pod/a/x"), true),
            (writes("Namespace/?/a"), writes("Pod/b/x"), false),
            (writes("Namespace/?/a"), writes("Namespace/?/b"), false),
            (writes("CustomResourceDefinition/?/x"), reads("Widget/a/y"), true),
            (Footprint::unknown(), reads("Pod/a/x"), true),
            (Footprint::default(), Footprint::unknown(), true),
            (Footprint::unknown(), Footprint::default(), false),
        ];
        for (earlier, later, held) in cases {
            assert_eq!(earlier.holds_back(&later, Strategy::Graph), held, "{earlier:?} then {later:?}");
        }
    }

    #[test]
    fn under_linear_reads_pass_only_what_cannot_affect_them() {
        let held = |earlier: Footprint, later: Footprint| earlier.holds_back(&later, Strategy::Linear);
        assert!(held(writes("Deployment/a/x"), reads("Pod/a/?")));
        assert!(held(Footprint::default(), writes("Pod/a/x")));
        assert!(!held(reads("Pod/a/x"), reads("Pod/a/x")));
        assert!(!held(writes("Pod/a/x"), Footprint::reading_files()));
    }
}
