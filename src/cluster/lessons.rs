//! What the server's answers to writes have shown of each kind, and discovery does not tell.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use http::StatusCode;
use parking_lot::RwLock;

use super::transport::Reply;
use super::{Error, Kind, Verb, Write};
use crate::value::Text;

/// More than all roles together have reason to send.
const STRAY_FIELDS_KEPT: usize = 256;

#[derive(Default)]
pub struct Lessons {
    without_strategic_merge: RwLock<HashSet<Arc<Kind>>>,
    /// By API version, kind and field.
    stray_fields: RwLock<HashSet<[Text; 3]>>,
    schema_changes: AtomicU64,
}

impl Lessons {
    /// True of custom kinds.
    pub fn refuses_strategic_merge(&self, kind: &Kind) -> bool {
        self.without_strategic_merge.read().contains(kind)
    }

    /// Whether the server drops this top-level field, as it does a `name` that a role put beside `metadata`.
    pub fn drops_field(&self, kind: &Kind, field: &str) -> bool {
        self.stray_fields.read().contains(&stray(kind, field))
    }

    pub(super) fn learn(&self, write: &Write, answer: &Result<Reply, Error>) {
        let kind = &write.object.kind;
        match answer {
            Ok(reply) if write.subresource.is_none() => {
                let unknown = reply.warnings.iter().filter_map(|text| text.strip_prefix("unknown field "));
                for field in unknown.map(|quoted| quoted.trim_matches('"')).filter(|path| !path.contains('.')) {
                    let mut known = self.stray_fields.write();
                    if known.len() < STRAY_FIELDS_KEPT {
                        known.insert(stray(kind, field));
                    }
                }
            }
            Err(error)
                if write.verb == Verb::StrategicPatch && error.code() == Some(StatusCode::UNSUPPORTED_MEDIA_TYPE) =>
            {
                self.without_strategic_merge.write().insert(kind.clone());
            }
            _ => {}
        }
    }

    /// A kind may have been defined anew, with more fields.
    pub(super) fn forget_fields(&self) {
        self.stray_fields.write().clear();
        self.schema_changes.fetch_add(1, Ordering::Relaxed);
    }

    /// How often that has happened.
    pub(super) fn schema_changes(&self) -> u64 {
        self.schema_changes.load(Ordering::Relaxed)
    }
}

fn stray(kind: &Kind, field: &str) -> [Text; 3] {
    [kind.api_version.clone(), kind.name.clone(), field.into()]
}
