//! Plays, roles and tasks, parsed and compiled once. Start at [`Loader`].
//!
//! Loading flattens what needs no decision at run time: a plain block or an import becomes its tasks, each with a
//! [`Context`] that holds all it inherits. An include is compiled when first reached, and kept.

mod arguments;
mod builder;
mod candidates;
mod context;
mod effects;
mod files;
mod include;
mod inventory;
mod keywords;
mod list;
mod loader;
mod play;
mod reach;
mod role;
mod role_definition;
mod role_request;
mod role_search;
mod task;
mod tour;

pub use arguments::ModuleCall;
pub use builder::{Handler, Surroundings};
pub use context::{Context, Placed};
pub use include::{Expansion, Include};
pub use inventory::LOCAL_NAMES;
pub use list::{Guarded, RoleStep, Step, StepKind, TaskList};
pub use loader::Loader;
pub use play::{Entry, Import, Play, Playbook};
pub use reach::{Reached, Written};
pub use task::{Loop, Meta, Task, TaskAction};
pub use tour::{Route, Stop};

/// Which keywords the loader takes where.
pub mod vocabulary {
    pub use super::include::ROLE_ARGUMENTS;
    pub use super::keywords::{BELOW_PLAY, BLOCK_ONLY, COMMON};
    pub use super::play::{IMPORT_PLAYBOOK, PLAY_ONLY};
    pub use super::task::{LOOP_CONTROLS, OWN_ACTIONS, TASK_ONLY};
}
