//! builtin modules.

use super::Module;

pub static MODULES: &[&Module] = &[];
