//! The roles load, and the CRDs take the samples and refuse what could not work or would not be safe.

use serde::Deserialize;
use serde_json::{Value, json};

use super::rig::{BACKUPS, REPOSITORY, install_crds, with};
use crate::support::{Project, plane};

#[test]
fn the_roles_pass_check() {
    Project::new().run(&["check", REPOSITORY]).success().says("0 errors, 0 warnings");
}

#[test]
fn every_sample_is_valid() {
    install_crds();
    let namespace = plane().namespace();
    let mut kinds = std::collections::BTreeSet::new();
    for file in glob::glob(&format!("{REPOSITORY}/samples/backup/*.yaml")).unwrap() {
        for document in serde_yaml::Deserializer::from_str(&std::fs::read_to_string(file.unwrap()).unwrap()) {
            let object = Value::deserialize(document).unwrap();
            let kind = object["kind"].as_str().unwrap().to_lowercase();
            if object["apiVersion"] == "understudy.dev/v1" {
                let path = namespace.path(&format!("understudy.dev/v1/{kind}s"), "");
                namespace.plane.create(&format!("{path}?fieldValidation=Strict"), object);
                kinds.insert(kind);
            }
        }
    }
    assert_eq!(Vec::from_iter(kinds), ["backup", "backupschedule", "restore"]);
}

#[test]
fn a_spec_that_is_unsafe_or_changed_is_refused() {
    install_crds();
    let namespace = plane().namespace();
    let spec = json!({"source": {"files": {"claim": "uploads"}}, "destination": {"url": "claim://store"}});
    let backup =
        json!({"apiVersion": "understudy.dev/v1", "kind": "Backup", "metadata": {"name": "one"}, "spec": spec});
    let refused = |method, name, body: Value, text: &str| {
        let (code, reply) = namespace.plane.request(method, &namespace.path(BACKUPS, name), Some(&body));
        assert!(code == 422 && reply["message"].as_str().unwrap().contains(text), "{body}: {reply}");
    };
    let objects = |kind| json!({"objects": {"include": [{"apiVersion": "v1", "kind": kind}]}});
    for (patch, text) in [
        (json!({"source": {"files": null}}), "at least 1 properties"),
        (json!({"source": objects("Secret"), "job": {"serviceAccountName": "a"}}), "Secrets need encryption"),
        (json!({"source": objects("ConfigMap")}), "needs job.serviceAccountName"),
        (json!({"source": {"files": {"claim": "store"}}}), "cannot be backed up to itself"),
        (json!({"source": {"files": {"path": "a/../../b"}}}), "spec.source.files.path"),
        (json!({"destination": {"url": "claim://store/../b"}}), "spec.destination.url"),
        (json!({"destination": {"endpoint": "http://user:password@127.0.0.1"}}), "spec.destination.endpoint"),
        (json!({"encryption": {"recipients": ["AGE-SECRET-KEY-1"]}}), "spec.encryption.recipients"),
        (json!({"hooks": [{"name": "../other"}]}), "spec.hooks[0].name"),
    ] {
        refused("POST", "", with(backup.clone(), json!({"spec": patch})), text);
    }
    namespace.create(BACKUPS, backup);
    refused("PATCH", "one", json!({"spec": {"destination": {"url": "claim://other"}}}), "make a new Backup");
    namespace.patch(BACKUPS, "one", json!({"spec": {"deletionPolicy": "Delete"}}));
}
