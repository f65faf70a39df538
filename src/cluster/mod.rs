//! The Kubernetes API: discovery, the watch-fed cache, writes, ownership and the proxy for child processes.

use std::sync::Arc;

/// The process's connection to one cluster.
pub struct Cluster;

/// One run's use of the cluster: its owner, what it read and what it applied.
pub struct Session;

impl Session {
    /// For `play`: no owner and no cache. It connects when first used.
    pub fn standalone() -> Arc<Session> {
        Arc::new(Session)
    }

    /// The variables that send a child process through the proxy. Nothing for a standalone session.
    pub fn child_environment(&self) -> std::io::Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }
}
