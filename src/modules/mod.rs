//! What tasks can do. A module is one [`Module`] declaration and one line in its family's `MODULES`.

mod args;
mod builtin;
mod call;
pub mod control;
mod convert;
mod declaration;
mod jobs;
mod kubernetes;
mod operator;
mod outcome;
pub mod plugins;
mod registry;
mod services;
mod validate;

pub use args::Args;
pub use call::{Call, Scope};
pub use declaration::{FreeForm, Known, Module, Param, Type};
pub use jobs::Jobs;
pub use operator::record_metric;
pub use outcome::{Change, Failure, Outcome};
pub use registry::{Action, Registry};
pub use services::{Services, Worker};
