//! Stored data stays unless the policy says otherwise, and no deletion leaves a Job or a finalizer stuck.

use serde_json::json;

use super::rig::{BACKUPS, Database, Fault, Job, Link, Site, s3_port, with};
use crate::support::eventually;

#[test]
fn data_is_deleted_only_if_the_policy_says_so() {
    let site = Site::new();
    let spec = json!({"source": {"files": {"claim": "uploads"}}});
    let doomed = with(spec.clone(), json!({"deletionPolicy": "Delete"}));
    site.start_backup("kept", spec);
    site.start_backup("in-claim", doomed.clone());
    site.start_backup("in-s3", with(doomed, json!({"destination": site.s3(s3_port())})));
    let [kept, in_claim, in_s3] = ["kept", "in-claim", "in-s3"].map(|name| site.succeeded(BACKUPS, name));
    let s3 = Job { location: in_s3["location"].as_str().unwrap().to_owned(), ..Job::in_s3(s3_port()) };
    s3.cli("verify", &[]).success();

    site.namespace.delete(BACKUPS, "kept");
    site.namespace.delete(BACKUPS, "in-s3");
    let foreground = json!({"propagationPolicy": "Foreground"});
    site.namespace.plane.request("DELETE", &site.namespace.path(BACKUPS, "in-claim"), Some(&foreground));
    eventually("the Backups are gone", || site.namespace.list(BACKUPS).is_empty());
    assert!(site.stored(&kept).join("manifest.json").exists());
    assert!(!site.stored(&in_claim).exists());
    s3.cli("list", &[]).failure("there is no backup");
    site.assert_tidy();
}

#[test]
fn a_backup_that_is_deleted_midway_stops_its_job_and_starts_the_application() {
    let (mut site, database) = (Site::new(), Database::filled("postgres"));
    let _link =
        site.stalled_backup("nightly", &database, json!({"hooks": site.application(), "deletionPolicy": "Delete"}));
    let stored = site.stored(&site.status(BACKUPS, "nightly"));
    assert!(stored.exists());
    site.kill_operator();
    site.namespace.delete(BACKUPS, "nightly");
    site.start_operator();
    eventually("the Backup is gone", || site.namespace.get(BACKUPS, "nightly").is_none());
    eventually("its Jobs are gone", || site.namespace.list("batch/v1/jobs").is_empty());
    assert_eq!((site.replicas(), stored.exists()), (2, false));
}

#[test]
fn a_database_that_is_deleted_during_its_backup_leaves_no_job() {
    let (site, database) = (Site::new(), Database::filled("postgres"));
    let link = Link::to(database.port, Fault::Stall, 20_000);
    site.start_backup("nightly", json!({"source": {"postgres": with(database.spec(), json!({"port": link.port}))}}));
    link.wait_for_fault();
    site.namespace.delete("secrets", "database");
    database.on_server(&format!("DROP DATABASE \"{}\" WITH (FORCE)", database.name));
    link.resume();
    site.failed(BACKUPS, "nightly", "StepFailed", "pg_dump: error:");
    site.assert_tidy();
    site.delete_and_wait(BACKUPS, "nightly");
}

#[test]
fn data_that_cannot_be_deleted_is_reported_and_does_not_hold_the_backup() {
    let site = Site::new();
    let destination = site.s3(s3_port());
    let spec =
        json!({"source": {"files": {"claim": "uploads"}}, "destination": destination, "deletionPolicy": "Delete"});
    site.back_up("nightly", spec);
    let wrong = json!({"stringData": {"AWS_SECRET_ACCESS_KEY": "no-longer-right"}});
    site.namespace.patch("secrets", destination["credentialsSecret"].as_str().unwrap(), wrong);
    site.delete_and_wait(BACKUPS, "nightly");
    assert!(site.namespace.list("events").iter().any(|event| event["reason"] == "DataNotDeleted"));
    site.assert_tidy();
}

#[test]
fn a_namespace_can_be_deleted_midway_and_its_backups_outlive_it() {
    let (site, database) = (Site::running(Site::shipped_project), Database::filled("postgres"));
    let policy = json!({"deletionPolicy": "Delete"});
    let good = site.back_up("good", with(json!({"source": {"files": {"claim": "uploads"}}}), policy.clone()));
    let _link = site.stalled_backup("running", &database, with(json!({"hooks": site.application()}), policy));
    let path = format!("/api/v1/namespaces/{}", site.namespace.name);
    site.namespace.plane.delete(&path);
    eventually("the namespace is gone", || site.namespace.plane.get(&path).is_none());
    assert!(site.stored(&good).join("manifest.json").exists());
}
