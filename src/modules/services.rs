//! What one run shares among its tasks.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::cluster::Session;
use crate::secrets::Secrets;
use crate::template::{Error, Host};

#[derive(Clone)]
pub struct Services {
    pub cluster: Arc<Session>,
    pub secrets: Arc<Secrets>,
    pub worker: Arc<Worker>,
    /// Where `osdk_metric` registers. There is none under `play`.
    pub metrics: Option<prometheus::Registry>,
}

impl Services {
    /// For `play`: no owner, no cache and no limit on workers.
    pub fn standalone() -> Services {
        let secrets = Arc::<Secrets>::default();
        Services { cluster: Session::standalone(secrets.clone()), secrets, worker: Arc::default(), metrics: None }
    }

    /// What a child process gets beyond our own environment.
    pub fn child_environment(&self) -> Result<Vec<(String, String)>, Error> {
        let environment = self.cluster.child_environment();
        environment.map_err(|cause| Error::failed(format!("cannot give a child process its kubeconfig: {cause}")))
    }

    /// The services of the run that `host` renders for.
    pub fn of(host: &dyn Host) -> &Services {
        host.services().downcast_ref().expect("the executor's host carries the run's services")
    }
}

/// A run's place among the limited number that may work at once.
#[derive(Default)]
pub struct Worker {
    pool: Option<Arc<Semaphore>>,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Worker {
    pub fn new(permit: OwnedSemaphorePermit) -> Worker {
        Worker { pool: Some(permit.semaphore().clone()), permit: Mutex::new(Some(permit)) }
    }

    /// Lends the place to another run while `waiting` lasts. Every deliberate wait goes through this.
    pub async fn idle<T>(&self, waiting: impl Future<Output = T>) -> T {
        drop(self.permit.lock().take());
        let outcome = waiting.await;
        let held = self.permit.lock().is_some();
        if let Some(pool) = self.pool.clone().filter(|_| !held) {
            let permit = pool.acquire_owned().await.ok();
            *self.permit.lock() = permit;
        }
        outcome
    }
}
