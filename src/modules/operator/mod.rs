//! The `operator_sdk.util` collection.

mod event;
mod metric;
mod requeue_after;
mod status;

pub use metric::record_metric;

use super::Module;

pub static MODULES: &[&Module] = &[&status::MODULE, &event::MODULE, &requeue_after::MODULE, &metric::MODULE];
