//! The task language, through `understudy play`. Expected values are Ansible's, except where a test says otherwise.

mod conditions;
mod equivalence;
mod errors;
mod generator;
mod graph;
mod idioms;
mod limits;
mod roles;
mod settings;
mod tasks;
