//! The operator's settings, checked and ready to use. `cli::run` makes them from flags and the environment.

use std::time::Duration;

use super::admission::Webhook;
use super::endpoints::Endpoints;
use super::lease::Election;
use super::task_log::Detail;
use super::watches::Gvk;
use crate::executor::Options;
use crate::settings::Settings;
use crate::value::Map;

pub struct Config {
    pub settings: Settings,
    pub options: Options,
    /// From `--ansible-args`. A resource's variables outrank them.
    pub extra_vars: Map,
    /// Empty means all.
    pub namespaces: Vec<String>,
    /// Zero means never.
    pub reconcile_period: Duration,
    /// For each kind.
    pub workers: usize,
    pub verbosity: u8,
    pub task_detail: Detail,
    pub inject_owner: bool,
    pub legacy_running_condition: bool,
    pub proxy_port: u16,
    pub endpoints: Endpoints,
    pub webhook: Webhook,
    pub election: Option<Election>,
    pub shutdown_timeout: Duration,
}

impl Config {
    pub fn workers_for(&self, gvk: &Gvk) -> usize {
        let given = per_kind("MAX_CONCURRENT_RECONCILES", gvk).or_else(|| per_kind("WORKER", gvk));
        given.and_then(|variable| checked(variable, 1..=u32::MAX as usize)).unwrap_or(self.workers)
    }

    pub fn verbosity_for(&self, gvk: &Gvk) -> u8 {
        per_kind("ANSIBLE_VERBOSITY", gvk).and_then(|variable| checked(variable, 0..=7)).unwrap_or(self.verbosity)
    }
}

/// The name and value of a variable such as `WORKER_MEMCACHED_CACHE_EXAMPLE_COM`.
fn per_kind(prefix: &str, gvk: &Gvk) -> Option<(String, String)> {
    let name = format!("{prefix}_{}_{}", gvk.kind, gvk.group).to_uppercase().replace('.', "_");
    std::env::var(&name).ok().map(|value| (name, value))
}

fn checked<T: std::str::FromStr + PartialOrd>(
    (variable, value): (String, String),
    range: std::ops::RangeInclusive<T>,
) -> Option<T> {
    let number = value.parse().ok().filter(|number| range.contains(number));
    if number.is_none() {
        tracing::warn!(target: "understudy::watches", variable, value, "Ignoring a value that is no integer in range");
    }
    number
}
