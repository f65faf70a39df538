//! What a node would report if everything went well: Pods become ready, a Job's Pods succeed, and claims are bound.
//!
//! Nothing is run. The real controllers derive the status of Deployments, StatefulSets and Jobs from these reports.

use std::fmt::Debug;

use futures::{Stream, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{Container, PersistentVolumeClaim, Pod};
use kube::api::{Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// One object whose status was made up.
pub struct Simulated {
    /// "Pod default/web-0".
    pub object: String,
    pub state: &'static str,
}

/// A word for the new state, and the status that shows it.
type Pretence = (&'static str, Value);

/// Simulates for as long as it is polled.
pub fn simulate_node(client: &Client) -> impl Stream<Item = Simulated> + use<> {
    futures::stream::select(tend(client.clone(), pod_status), tend(client.clone(), claim_status))
}

fn tend<K>(client: Client, pretend: fn(&K) -> Option<Pretence>) -> impl Stream<Item = Simulated>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let objects =
        watcher(Api::<K>::all(client.clone()), watcher::Config::default()).default_backoff().applied_objects();
    objects.filter_map(move |object| {
        let client = client.clone();
        async move {
            let object = object.ok()?;
            let (state, status) = pretend(&object)?;
            let (namespace, name) = (object.namespace()?, object.name_any());
            // A stale event loses here, and the newer one that follows is judged afresh.
            let patch = json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status});
            let api = Api::<K>::namespaced(client, &namespace);
            api.patch_status(&name, &PatchParams::default(), &Patch::Merge(patch)).await.ok()?;
            Some(Simulated { object: format!("{} {namespace}/{name}", K::kind(&())), state })
        }
    })
}

fn pod_status(pod: &Pod) -> Option<Pretence> {
    let spec = pod.spec.as_ref().filter(|_| pod.status.as_ref().and_then(|s| s.phase.as_deref()) == Some("Pending"))?;
    let done = pod.owner_references().iter().any(|owner| owner.kind == "Job");
    let now = format!("{:.0}", jiff::Timestamp::now());
    let ready = if done { "False" } else { "True" };
    let conditions =
        ["ContainersReady", "Ready"].map(|kind| json!({"type": kind, "status": ready, "lastTransitionTime": now}));
    let status = json!({
        "phase": if done { "Succeeded" } else { "Running" },
        "startTime": now,
        "conditions": conditions,
        "containerStatuses": Value::from_iter(spec.containers.iter().map(|each| container_status(each, done, &now))),
    });
    Some((if done { "succeeded" } else { "ready" }, status))
}

fn container_status(container: &Container, done: bool, now: &str) -> Value {
    let state = if done {
        json!({"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}})
    } else {
        json!({"running": {"startedAt": now}})
    };
    json!({
        "name": container.name,
        "image": container.image,
        "imageID": "simulated",
        "ready": !done,
        "started": !done,
        "restartCount": 0,
        "state": state,
    })
}

fn claim_status(claim: &PersistentVolumeClaim) -> Option<Pretence> {
    let spec =
        claim.spec.as_ref().filter(|_| claim.status.as_ref().and_then(|s| s.phase.as_deref()) == Some("Pending"))?;
    let capacity = spec.resources.as_ref().map(|resources| &resources.requests);
    Some(("bound", json!({"phase": "Bound", "accessModes": spec.access_modes, "capacity": capacity})))
}
