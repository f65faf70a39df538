//! The modules of `ansible.builtin` that work on the run itself: its variables, its checks and its jobs.

mod argument_spec;
mod assert;
mod async_status;
mod debug;
mod fail;
mod include_vars;
mod set_fact;
mod setup;

pub use argument_spec::VALIDATE_ARGUMENT_SPEC;
pub use assert::ASSERT;
pub use debug::DEBUG;
pub use include_vars::INCLUDE_VARS;
pub use set_fact::{SET_FACT, is_variable_name};
pub use setup::{SETUP, gather_facts};

use super::Module;

pub static MODULES: &[&Module] = &[
    &ASSERT,
    &async_status::ASYNC_STATUS,
    &DEBUG,
    &fail::FAIL,
    &INCLUDE_VARS,
    &SET_FACT,
    &SETUP,
    &VALIDATE_ARGUMENT_SPEC,
];
