//! Runs a playbook with variables and returns a report. It knows nothing of custom resources.
//!
//! It works as a processor does: tasks start out of order and retire in order. The `scheduler` starts a task once
//! those before it in the graph have ended. The `ledger` then checks each variable read and each effect against the
//! earlier tasks that are still going, and makes the task wait if one of them could change the answer. So the
//! graph decides only how early a task is tried, never what it sees.

mod background;
mod call;
mod conclusion;
mod fault;
mod foresight;
mod groups;
mod handlers;
mod include;
mod invocation;
mod keywords;
mod ledger;
mod loops;
mod magic;
mod play;
mod report;
mod scheduler;
mod scope;
mod state;
mod task;

pub use foresight::{Foresight, ItemEnding};
pub use invocation::Invocation;
use parking_lot::Mutex;
pub use report::{Abort, Event, Observer, Recap, Report, Status, TaskChange, TaskFailure, TaskName, TaskReport};

use self::ledger::Ledger;
pub use crate::graph::Strategy;
use crate::modules::{Jobs, Services};
use crate::playbook::{Loader, Playbook};
use crate::value::Map;

/// The choices of `ansible-playbook`'s command line.
#[derive(Clone, Default)]
pub struct Options {
    pub check: bool,
    pub diff: bool,
    pub verbosity: u8,
    /// Start no task before the one ahead of it has ended.
    pub serial: bool,
    /// Fail every task and lookup that may write.
    pub read_only: bool,
    pub force_handlers: bool,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    /// For plays that name none.
    pub strategy: Strategy,
    /// Where tasks run and `playbook_dir` points, in place of the playbook's folder. It is made when first used.
    pub work_dir: Option<std::path::PathBuf>,
    /// Set by `plan`, together with `serial`.
    pub foresight: Option<std::sync::Arc<dyn Foresight>>,
}

/// Dropping the future ends the run and its child processes.
pub async fn run(
    playbook: &Playbook,
    extra_vars: Map,
    options: &Options,
    services: &Services,
    observer: &dyn Observer,
) -> Report {
    let ledger = Mutex::new(Ledger::new(playbook.loader.engine.settings().clone(), observer));
    let run = Run { loader: &playbook.loader, extra_vars, options, services, observer, jobs: Jobs::default(), ledger };
    run.entries(&playbook.entries).await;
    run.ledger.into_inner().state.report
}

/// What the tasks of one run share. They are all polled by one tokio task, so its lock is never contended.
struct Run<'a> {
    loader: &'a Loader,
    extra_vars: Map,
    options: &'a Options,
    services: &'a Services,
    observer: &'a dyn Observer,
    jobs: Jobs,
    ledger: Mutex<Ledger<'a>>,
}

/// What a list of tasks inherits from the way that the run reached it.
#[derive(Clone, Default)]
struct Frame {
    /// The `vars` and loop items of the includes around it.
    params: Map,
    /// A failure here goes to a `rescue`.
    is_rescuable: bool,
    is_handler: bool,
    /// Why its tasks are left out: something that they depend on failed.
    abandoned: Option<String>,
}

/// How a step ends. Of several, the greatest decides for their list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Flow {
    #[default]
    Continue,
    /// Under `strategy: graph`, it depends on a task that failed.
    Abandoned,
    EndRole,
    EndPlay,
    Failed,
    /// The playbook is wrong, which no `rescue` can mend.
    Abort,
}

impl Flow {
    fn is_failure(self) -> bool {
        matches!(self, Flow::Abandoned | Flow::Failed | Flow::Abort)
    }

    fn lets_others_run(self, strategy: Strategy) -> bool {
        self == Flow::Continue || self.is_failure() && strategy == Strategy::Graph
    }
}
