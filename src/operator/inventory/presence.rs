//! Whether a resource still exists, on the API server's own word.

use std::time::Duration;

use crate::cluster::marks::OwnerName;
use crate::cluster::{Cluster, Error, ObjectRef, Request, optional};
use crate::value::Value;

pub enum Presence {
    Exists(Value),
    /// A version of its kind that is served has no resource of that name and uid.
    Deleted,
    /// No version of its kind is served, which says nothing of what is stored.
    NotServed,
}

/// Asks at each version of the kind until one answers: a version that has been retired answers 404 to everything.
pub async fn presence(cluster: &Cluster, name: &OwnerName<'_>, uid: &str) -> Result<Presence, Error> {
    for discovery_age in [Duration::from_secs(600), Duration::ZERO] {
        let group = cluster.groups(discovery_age).await?.into_iter().find(|group| group.name == name.group);
        for api_version in group.map(|group| group.api_versions).unwrap_or_default() {
            let kind = optional(cluster.kind(&api_version, name.kind).await)?;
            let Some(kind) = kind.filter(|kind| kind.is(name.group, name.kind)) else { continue };
            match cluster.send(Request::get(ObjectRef::new(&kind, name.namespace, name.name).path()?)).await {
                Ok(object) if object["metadata"]["uid"] == uid => return Ok(Presence::Exists(object)),
                Ok(_) => return Ok(Presence::Deleted),
                Err(error) if !error.is_not_found() => return Err(error),
                Err(error) if is_about(&error, name.name) => return Ok(Presence::Deleted),
                Err(_) => {}
            }
        }
    }
    Ok(Presence::NotServed)
}

/// Whether a 404 is about the object called `name`, and not about its URL.
fn is_about(error: &Error, name: &str) -> bool {
    let Error::Refused { body, .. } = error else { return false };
    serde_json::from_str::<Value>(body).is_ok_and(|status| status["details"]["name"] == name)
}
