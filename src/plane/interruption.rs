//! Ctrl-C, SIGTERM and a closed terminal, turned into an orderly end.

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Listens from the moment it is made, so no signal is lost between two calls of [`Interruption::unless`].
pub struct Interruption([Signal; 3]);

impl Interruption {
    pub fn listen() -> Result<Interruption> {
        let signals =
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
        Ok(Interruption(signals))
    }

    /// Runs `work`, but drops it, and so any plane that it owns, when a signal comes.
    pub async fn unless<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            biased;
            _ = interrupt.recv() => Ok(None),
            _ = terminate.recv() => Ok(None),
            _ = hangup.recv() => Ok(None),
            outcome = work => outcome.map(Some),
        }
    }
}
