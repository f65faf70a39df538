//! A project's own plugins.

mod python;
mod rhai;
mod with_ansible;
