//! Long-lived tasks, without which the process would be alive and do nothing. If one dies, `/healthz` fails.

use std::panic::AssertUnwindSafe;
use std::sync::OnceLock;

use futures::FutureExt;
use tokio::task::JoinHandle;

static DEAD: OnceLock<&'static str> = OnceLock::new();

/// Spawns `work`, which may end but must not panic. It is not restarted: what it shared may be half changed.
pub fn spawn(name: &'static str, work: impl Future + Send + 'static) -> JoinHandle<()> {
    tokio::spawn(async move {
        if AssertUnwindSafe(work).catch_unwind().await.is_err() {
            tracing::error!(target: "understudy::cmd", task = name, "A task crashed; /healthz fails from now on");
            DEAD.get_or_init(|| name);
        }
    })
}

/// The name of the first task that died.
pub fn dead_task() -> Option<&'static str> {
    DEAD.get().copied()
}
