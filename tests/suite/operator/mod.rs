//! `understudy run` against a real API server.

pub mod app;
mod endpoints;
mod failures;
mod faults;
mod lifecycle;
mod ownership;
mod secrecy;
mod shards;
mod start_up;
mod status;
mod triggers;
