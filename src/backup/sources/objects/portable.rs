//! What of an object belongs to its cluster, and so is neither stored nor replaced.

use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta, TypeMeta};
use serde_json::Value;

/// Annotations by which a cluster binds a claim to its volume.
const BINDING_PREFIXES: [&str; 3] = ["pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/"];
/// The `scale` hook's annotations. Those with the first prefix hold the number of replicas to go back to.
const HOOK_PREFIXES: [&str; 3] = ["stopped.understudy.dev/", "restoring.understudy.dev/", "understudy.dev/scaled-by"];
/// Labels by which a Job selects its Pods. They hold its uid.
const JOB_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];
/// ConfigMaps that a cluster, a mesh or this operator keeps in a namespace, with content of its own.
const PROVIDED_CONFIG_MAPS: [&str; 5] =
    ["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert", "understudy-restore", "understudy-restores"];
/// Service accounts that Kubernetes or OpenShift creates in every namespace.
const PROVIDED_ACCOUNTS: [&str; 3] = ["default", "builder", "deployer"];

/// Without what ties it to one cluster. An owner reference, above all, would get it collected as garbage in another.
pub fn portable(DynamicObject { metadata, mut data, .. }: DynamicObject, types: &TypeMeta) -> DynamicObject {
    let ObjectMeta { name, mut labels, mut annotations, .. } = metadata;
    let mut remove_annotations = |prefixes: &[&str]| {
        let all = annotations.take().unwrap_or_default().into_iter();
        let (removed, kept) = all.partition(|(key, _)| starts_with_any(key, prefixes));
        annotations = Some(kept).filter(|kept: &std::collections::BTreeMap<_, _>| !kept.is_empty());
        removed
    };
    let status = data.as_object_mut().and_then(|fields| fields.shift_remove("status")).unwrap_or_default();
    let is_end = |condition: &Value| {
        matches!(condition["type"].as_str(), Some("Complete" | "Failed")) && condition["status"] == "True"
    };
    let has_ended = status["conditions"].as_array().is_some_and(|conditions| conditions.iter().any(is_end));
    if let Some(spec) = data.get_mut("spec").and_then(Value::as_object_mut) {
        // A workload that the backup's own hook has stopped is stored as it runs.
        let marks = remove_annotations(&HOOK_PREFIXES);
        let replicas = marks.iter().find(|(key, _)| key.starts_with(HOOK_PREFIXES[0]));
        spec.extend(replicas.and_then(|(_, count)| Some(("replicas".to_owned(), count.parse::<u32>().ok()?.into()))));
        let kind = (types.api_version.as_str(), types.kind.as_str());
        if kind == ("batch/v1", "Job") && has_ended {
            // Without its status it would run again.
            spec.insert("suspend".to_owned(), true.into());
        }
        match kind {
            ("v1", "Service") if spec.get("clusterIP").is_some_and(|address| address != "None") => {
                spec.retain(|field, _| !matches!(field.as_str(), "clusterIP" | "clusterIPs"));
            }
            ("v1", "PersistentVolumeClaim") => {
                spec.shift_remove("volumeName");
                remove_annotations(&BINDING_PREFIXES);
            }
            ("batch/v1", "Job") if spec.get("manualSelector").is_none_or(|manual| manual != true) => {
                spec.shift_remove("selector");
                labels.iter_mut().for_each(|labels| labels.retain(|key, _| !JOB_LABELS.contains(&key.as_str())));
                let of_pods =
                    spec.get_mut("template").and_then(|pod| pod.pointer_mut("/metadata/labels")?.as_object_mut());
                of_pods.into_iter().for_each(|labels| labels.retain(|key, _| !JOB_LABELS.contains(&key.as_str())));
            }
            _ => {}
        }
    }
    let metadata = ObjectMeta { name, labels, annotations, ..ObjectMeta::default() };
    DynamicObject { types: Some(types.clone()), metadata, data }
}

/// Whether the cluster makes this object and its content, so that a stored copy is never written.
pub fn is_provided(types: &TypeMeta, object: &DynamicObject) -> bool {
    let name = object.name_any();
    types.api_version == "v1" && types.kind == "ConfigMap" && PROVIDED_CONFIG_MAPS.contains(&name.as_str())
}

/// Whether creating this object would take a backup or restore one.
pub fn would_run(types: &TypeMeta) -> bool {
    types.api_version.starts_with("understudy.dev/") && matches!(types.kind.as_str(), "Backup" | "Restore")
}

/// Whether an object may exist in a namespace that counts as empty. A claim has to, for files to be restored to it.
pub fn may_exist(types: &TypeMeta, object: &DynamicObject) -> bool {
    let is_provided_account = types.kind == "ServiceAccount" && PROVIDED_ACCOUNTS.contains(&object.name_any().as_str());
    types.api_version == "v1" && (types.kind == "PersistentVolumeClaim" || is_provided_account)
}

/// `stored`, as a replacement for `present`.
pub fn replacement(types: &TypeMeta, mut stored: DynamicObject, present: &DynamicObject) -> DynamicObject {
    let prefixes = [BINDING_PREFIXES, HOOK_PREFIXES].concat();
    let of_cluster = present.annotations().iter().filter(|(key, _)| starts_with_any(key, &prefixes));
    stored.annotations_mut().extend(of_cluster.map(|(key, value)| (key.clone(), value.clone())));
    if stored.annotations().keys().any(|key| key.starts_with(HOOK_PREFIXES[0])) {
        // The restore's own hook starts it.
        stored.data["spec"]["replicas"] = 0.into();
    }
    // These cannot be changed.
    if matches!(
        (types.api_version.as_str(), types.kind.as_str()),
        ("v1", "PersistentVolumeClaim") | ("batch/v1", "Job")
    ) {
        stored.data["spec"] = present.data["spec"].clone();
    }
    let ObjectMeta { labels, annotations, .. } = stored.metadata;
    DynamicObject { metadata: ObjectMeta { labels, annotations, ..present.metadata.clone() }, ..stored }
}

fn starts_with_any(key: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| key.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_job_that_has_ended_is_stored_suspended() {
        for (condition, suspend) in [("Complete", json!(true)), ("Failed", json!(true)), ("Suspended", Value::Null)] {
            let status = json!({"conditions": [{"type": condition, "status": "True"}]});
            let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {}, "spec": {}, "status": status});
            let job: DynamicObject = serde_json::from_value(job).unwrap();
            assert_eq!(portable(job.clone(), &job.types.unwrap()).data["spec"]["suspend"], suspend);
        }
    }
}
