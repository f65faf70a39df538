//! The evaluator. A [`Context`] resolves variables; each template string gets a [`Render`], walked by a `Scope`.

mod access;
mod calls;
mod context;
mod edits;
mod expr;
mod functions;
mod include;
mod objects;
mod output;
mod render;
mod scope;
mod stmt;
mod undefined;

pub use context::{Budget, Context};
pub use objects::{Variables, View, is_callable};
pub use output::Conversion;
pub use render::Render;
pub use undefined::{Undefined, is_undefined, require};
