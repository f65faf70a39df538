//! kubernetes modules.

use super::Module;

pub static MODULES: &[&Module] = &[];

/// Adds this collection's lookups and filters.
pub fn register_plugins(_engine: &crate::template::Engine) {}
