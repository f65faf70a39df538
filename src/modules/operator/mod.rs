//! operator modules.

use super::Module;

pub static MODULES: &[&Module] = &[];
