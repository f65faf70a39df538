//! The limits on one template, all far above real use. `docs/templates.md` states them.

use super::Error;
use crate::value::Value;

pub const TEMPLATE_BYTES: usize = 16 << 20;
/// Tokens in a row, without a comma between them. This bounds the depth of what the parser builds.
pub const CHAINED_TOKENS: usize = 2000;
pub const EXPRESSION_DEPTH: usize = 500;
pub const ELIF_BRANCHES: usize = 1000;
/// For one render, with the variables and files that it uses.
pub const STEPS: usize = 10_000_000;
/// How much of its thread's stack a render may use for nested macros, includes and variables.
pub const STACK_BYTES: usize = 4 << 20;
pub const TEXT_BYTES: usize = 64 << 20;
pub const LIST_ITEMS: usize = 2_000_000;
pub const VALUE_BYTES: u32 = 256 << 20;
pub const VALUE_DEPTH: u32 = 256;

/// To be asked before building a text of this length.
pub fn check_text(bytes: usize) -> Result<(), Error> {
    ensure(bytes <= TEXT_BYTES, || format!("the text would be longer than {} MiB", TEXT_BYTES >> 20))
}

/// To be asked before building a list of this length.
pub fn check_items(count: usize) -> Result<(), Error> {
    ensure(count <= LIST_ITEMS, || format!("the list would have more than {LIST_ITEMS} items"))
}

pub fn check_depth(depth: u32) -> Result<(), Error> {
    ensure(depth <= VALUE_DEPTH, || format!("the value is nested more than {VALUE_DEPTH} deep, or contains itself"))
}

/// Passes a newly built value if it is safe to print, compare and drop.
pub fn check_value(value: Value) -> Result<Value, Error> {
    if let Value::Str(text) = &value {
        check_text(text.len())?;
    } else {
        let summary = value.summary();
        check_depth(summary.depth)?;
        check_size(summary.size as usize)?;
    }
    Ok(value)
}

pub fn check_size(bytes: usize) -> Result<(), Error> {
    ensure(bytes <= VALUE_BYTES as usize, || format!("the value would be larger than {} MiB", VALUE_BYTES >> 20))
}

fn ensure(within: bool, message: impl FnOnce() -> String) -> Result<(), Error> {
    if within { Ok(()) } else { Err(Error::failed(message())) }
}
