//! Which resource's run last changed each field, so that it hears when another resource's run changes it again.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::{Recipient, digest};
use crate::cluster::{Cause, Event, ObjectRef};

/// Two runs that contend for a field follow each other closely, so starting afresh at this size loses little.
const MAX_FIELDS: usize = 4096;

#[derive(Default)]
pub(in crate::cluster) struct FieldWriters(Mutex<HashMap<u64, Recipient>>);

impl FieldWriters {
    pub fn replace(&self, writer: &Recipient, object: &ObjectRef, fields: &[String]) {
        let mut writers = self.0.lock();
        if writers.len() > MAX_FIELDS {
            writers.clear();
        }
        for field in fields {
            let earlier = writers.insert(digest((object, field)), writer.clone());
            if let Some(Recipient { controller, namespace, name }) = earlier.filter(|earlier| earlier != writer) {
                controller.send(Event::Dependent {
                    namespace,
                    name,
                    object: object.clone(),
                    cause: Cause::Edited,
                    last_seen: None,
                });
            }
        }
    }
}
