//! `understudy run` against a real API server.

mod admission;
pub mod app;
mod endpoints;
mod explain;
mod failures;
mod faults;
mod follow_ups;
mod isolation;
mod lifecycle;
mod long_list;
mod ownership;
mod pruning;
mod readiness;
mod secrecy;
mod shards;
mod start_up;
mod status;
mod traces;
mod triggers;
