//! A stand-in for `ansible-operator`: Kubernetes operators from `watches.yaml` and YAML roles.
//!
//! The product is the command line; [`main`] is the whole Rust API. `docs/architecture.md` is the map.

// One group a layer: a module uses only those listed before it.
mod caveats;
mod diagnostic;
mod disk;
mod expand;
mod isolation;
mod process;
mod qualified;
mod supervisor;
mod value;
mod wording;

mod fetch;
mod key_value;
mod secrets;
mod settings;

mod variables;
mod yaml;

mod template;

mod graph;

mod backup;
mod cluster;

mod modules;

mod playbook;

mod executor;

mod operator;
mod plane;

mod project;

mod check;
mod drawing;
mod plan;
mod rbac;
mod schema;

mod cli;

#[cfg(fuzzing)]
pub mod fuzzing;

pub use cli::main;
