//! Keeps a role's synchronous work (templates, lookups, scripts) from holding up the process, and ends it on time.
//!
//! Such work has no `await` at which it could be dropped. So a role is polled on the blocking pool, never on the
//! threads that serve leases, probes and watches, and the work itself asks [`check`] whether it is to stop.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

tokio::task_local! {
    /// Cancelled when the whole run is to end.
    static RUN: CancellationToken;
    /// When the task's `timeout` passes.
    static DEADLINE: Instant;
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Interrupted {
    #[error("the run was ended")]
    Run,
    #[error("the task did not end within its `timeout`, and was stopped")]
    Timeout,
}

/// Drives `work` on the blocking pool. It holds a thread only while it computes, not while it waits. Once `cancel` is
/// cancelled, `work` is interrupted and dropped, and the answer is `None`. A panic in it is passed on.
pub async fn run<F>(work: F, cancel: CancellationToken) -> Option<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let _stop_if_dropped = cancel.clone().drop_guard();
    let (woken, mut work) = (Arc::<Woken>::default(), Box::pin(RUN.scope(cancel.clone(), work)));
    loop {
        let waker = Waker::from(woken.clone());
        let polling = tokio::task::spawn_blocking(move || {
            let progress = Pin::as_mut(&mut work).poll(&mut Context::from_waker(&waker));
            (work, progress)
        });
        match polling.await {
            Ok((_, Poll::Ready(output))) => return Some(output).filter(|_| !cancel.is_cancelled()),
            Ok((unfinished, Poll::Pending)) => work = unfinished,
            Err(error) => std::panic::resume_unwind(error.try_into_panic().ok()?),
        }
        cancel.run_until_cancelled(woken.0.notified()).await?;
    }
}

#[derive(Default)]
struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// As [`tokio::time::timeout`], but it also interrupts the synchronous work within `work`.
pub async fn timeout<F: Future>(limit: Duration, work: F) -> Option<F::Output> {
    let Some(deadline) = Instant::now().checked_add(limit) else { return Some(work.await) };
    tokio::time::timeout(limit, DEADLINE.scope(deadline, work)).await.ok()
}

/// As [`timeout`], for work that is all synchronous.
pub fn with_timeout<T>(limit: Option<Duration>, work: impl FnOnce() -> T) -> T {
    match limit.and_then(|limit| Instant::now().checked_add(limit)) {
        Some(deadline) => DEADLINE.sync_scope(deadline, work),
        None => work(),
    }
}

/// Fails if the caller is to stop.
pub fn check() -> Result<(), Interrupted> {
    if RUN.try_with(CancellationToken::is_cancelled).unwrap_or(false) {
        return Err(Interrupted::Run);
    }
    if DEADLINE.try_with(|deadline| *deadline <= Instant::now()).unwrap_or(false) {
        return Err(Interrupted::Timeout);
    }
    Ok(())
}

/// Waits for `future` from synchronous code. An interruption drops it, and so ends its child processes.
pub fn block_on<F: Future>(future: F) -> Result<F::Output, Interrupted> {
    let (cancel, deadline) = (RUN.try_get().unwrap_or_default(), DEADLINE.try_get().ok());
    let waiting = async {
        tokio::select! {
            biased;
            () = cancel.cancelled() => Err(Interrupted::Run),
            () = async { tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now).into()).await },
                if deadline.is_some() => Err(Interrupted::Timeout),
            output = future => Ok(output),
        }
    };
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(waiting))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On one thread, the test could never cancel work that shared that thread.
    #[tokio::test(flavor = "current_thread")]
    async fn busy_work_leaves_the_runtime_free_and_ends_when_cancelled() {
        let (cancel, (has_begun, begun)) = (CancellationToken::new(), tokio::sync::oneshot::channel());
        let busy = async move {
            has_begun.send(()).unwrap();
            while check().is_ok() {}
        };
        let running = tokio::spawn(run(busy, cancel.clone()));
        begun.await.unwrap();
        cancel.cancel();
        assert_eq!(running.await.unwrap(), None);
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn a_timeout_ends_a_synchronous_wait() {
        let waiting = timeout(Duration::from_millis(10), async { block_on(std::future::pending::<()>()) });
        assert_eq!(run(waiting, CancellationToken::new()).await, Some(Some(Err(Interrupted::Timeout))));
    }
}
