//! What a task touches outside its variables.

use crate::value::Text;

/// Objects of the cluster. A part that is `None` is not known, and matches anything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Objects {
    /// As the author spelt it: `ConfigMap`, `configmaps` or `cm`.
    pub kind: Option<Text>,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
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
}
