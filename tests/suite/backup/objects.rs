//! Kubernetes objects: what a namespace has anyway does not block a restore.

use serde_json::{Value, json};

use super::rig::{Job, RESTORES, Site, overwriting};
use crate::support::{Namespace, plane};

fn working_in(job: Job, namespace: &Namespace) -> Job {
    let kubeconfig =
        plane().kubeconfig_with(|config| config["contexts"][0]["context"]["namespace"] = json!(namespace.name));
    job.env("KUBECONFIG", kubeconfig.to_str().unwrap())
}

/// A namespace with a bound claim and a cluster's own ConfigMap, both of which differ by `cluster`.
fn namespace_of(cluster: &str, size: &str) -> Namespace {
    let namespace = plane().namespace();
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, "volumeName": cluster});
    namespace.create("persistentvolumeclaims", json!({"metadata": {"name": "data"}, "spec": spec}));
    let authority = json!({"metadata": {"name": "kube-root-ca.crt"}, "data": {"ca.crt": cluster}});
    namespace.create("configmaps", authority);
    namespace
}

fn workload(replicas: u32, annotations: Value) -> Value {
    let labels = json!({"app": "web"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web"}]}});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": pod});
    json!({"metadata": {"name": "web", "annotations": annotations}, "spec": spec})
}

#[test]
fn a_bound_claim_and_the_clusters_own_objects_stay_and_a_stopped_workload_comes_back_running() {
    let (old, new) = (namespace_of("old", "1Gi"), namespace_of("new", "2Gi"));
    old.create("configmaps", json!({"metadata": {"name": "settings"}, "data": {"colour": "green"}}));
    old.create("apps/v1/deployments", workload(0, json!({"stopped.understudy.dev/1": "3"})));
    let kinds = [("v1", "ConfigMap"), ("v1", "PersistentVolumeClaim"), ("apps/v1", "Deployment")];
    let include = kinds.map(|(version, kind)| json!({"apiVersion": version, "kind": kind}));
    let job = working_in(Job::new(), &old);
    job.back_up(json!({"parts": {"objects": {"include": include}}, "rehearse": true})).success();

    let (job, plan) = (working_in(job, &new), json!({"parts": {"objects": {}}}));
    for plan in [plan.clone(), overwriting(plan)] {
        job.restore(plan).success();
        assert_eq!(new.get("configmaps", "settings").unwrap()["data"]["colour"], "green");
        assert_eq!(new.get("configmaps", "kube-root-ca.crt").unwrap()["data"]["ca.crt"], "new");
        assert_eq!(new.get("persistentvolumeclaims", "data").unwrap()["spec"]["volumeName"], "new");
        assert_eq!(new.get("apps/v1/deployments", "web").unwrap()["spec"]["replicas"], 3);
    }
}

#[test]
fn a_stored_restore_does_not_run_again() {
    let (site, new) = (Site::new(), plane().namespace());
    site.create("Restore", "undo", json!({"from": {"backup": "nightly"}, "target": {"files": {"claim": "data"}}}));
    let job = working_in(Job::new(), &site.namespace);
    let include = json!([{"apiVersion": "understudy.dev/v1", "kind": "Restore"}]);
    job.back_up(json!({"parts": {"objects": {"include": include}}})).success();
    working_in(job, &new).restore(json!({"parts": {"objects": {}}})).success();
    assert_eq!(new.get(RESTORES, "undo"), None);
}
