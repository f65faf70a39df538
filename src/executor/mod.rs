//! Runs a playbook with variables and returns a report. It knows nothing of custom resources.

mod report;

pub use report::{Event, Observer, Recap, Report, Status, TaskChange, TaskFailure, TaskName, TaskReport};

pub use crate::graph::Strategy;
use crate::modules::Services;
use crate::playbook::Playbook;
use crate::value::Map;

/// The choices of `ansible-playbook`'s command line.
#[derive(Clone, Default)]
pub struct Options {
    pub check: bool,
    pub diff: bool,
    pub verbosity: u8,
    /// Start no task before the one ahead of it has ended.
    pub serial: bool,
    pub force_handlers: bool,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    /// For plays that name none.
    pub strategy: Strategy,
}

/// Dropping the future ends the run and its child processes.
pub async fn run(
    _playbook: &Playbook,
    _extra_vars: Map,
    _options: &Options,
    _services: &Services,
    _observer: &dyn Observer,
) -> Report {
    todo!()
}
