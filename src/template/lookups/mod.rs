//! The built-in lookups.

use super::Lookup;

pub const LOOKUPS: &[Lookup] = &[];
