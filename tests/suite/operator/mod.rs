//! `understudy run` against a real API server.

mod app;
mod endpoints;
mod failures;
mod faults;
mod lifecycle;
mod ownership;
mod secrecy;
mod start_up;
mod status;
mod triggers;
