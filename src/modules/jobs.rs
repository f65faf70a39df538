//! The tasks that a run started with `async` and `poll: 0`.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::value::Map;

/// Empty until the job ends, then its result.
pub type Job = Arc<OnceLock<Map>>;

#[derive(Default)]
pub struct Jobs(Mutex<HashMap<String, Job>>);

impl Jobs {
    pub fn add(&self, id: &str) -> Job {
        self.0.lock().entry(id.to_owned()).or_default().clone()
    }

    pub fn get(&self, id: &str) -> Option<Job> {
        self.0.lock().get(id).cloned()
    }

    pub fn forget(&self, id: &str) {
        self.0.lock().remove(id);
    }
}
