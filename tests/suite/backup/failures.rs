//! A backup that went wrong says so, says why, and is never offered for restore.

use serde_json::json;

use super::rig::{BACKUPS, Database, Fault, Link, RESTORES, Site, fill, s3_port, with};

#[test]
fn a_dump_that_fails_midway_fails_the_backup_with_the_tools_own_words() {
    let site = Site::new();
    for (kind, words) in [("postgres", "pg_dump: error:"), ("mysql", "Lost connection")] {
        let database = Database::filled(kind);
        let link = Link::to(database.port, Fault::Cut, 300_000);
        site.start_backup(kind, json!({"source": {kind: with(database.spec(), json!({"port": link.port}))}}));
        let status = site.failed(BACKUPS, kind, "StepFailed", words);
        assert_eq!(std::fs::read_dir(site.stored(&status)).unwrap().count(), 0);
    }
    site.create("Restore", "back", json!({"from": {"backup": "postgres"}, "target": {"files": {"claim": "new"}}}));
    site.failed(RESTORES, "back", "Refused", "The Backup failed");
    site.assert_tidy();
}

#[test]
fn one_good_part_does_not_make_a_backup() {
    let site = Site::new();
    let source = json!({"postgres": Database::empty("postgres").spec(), "files": {"claim": "uploads", "path": "typo"}});
    site.start_backup("half", json!({"source": source}));
    let status = site.failed(BACKUPS, "half", "StepFailed", "store-files: the claim has no such folder");
    assert!(site.stored(&status).join("postgres.dump.zst").exists());

    let (from, target) = (json!({"location": {"url": status["location"]}}), Database::absent("postgres"));
    site.create("Restore", "back", json!({"from": from, "target": {"postgres": target.spec()}}));
    site.failed(RESTORES, "back", "StepFailed", "holds no finished backup");
    assert!(!target.exists());
}

#[test]
fn a_pod_that_is_killed_fails_the_backup_and_the_application_is_started_again() {
    let (site, database) = (Site::new(), Database::filled("postgres"));
    let _link = site.stalled_backup("killed", &database, json!({"hooks": site.application()}));
    let pods = site.namespace.list("pods");
    site.namespace.delete("pods", pods[0]["metadata"]["name"].as_str().unwrap());
    let status = site.failed(BACKUPS, "killed", "WorkerLost", "");
    assert!(!site.stored(&status).join("manifest.json").exists());
    // The second Job has discarded the unfinished upload.
    assert_eq!((site.replicas(), site.jobs_made()), (2, 2));
    assert_eq!(std::fs::read_dir(site.stored(&status)).unwrap().count(), 0);
}

#[test]
fn a_job_that_passes_its_deadline_or_cannot_start_fails_the_backup() {
    let (site, database) = (Site::new(), Database::empty("postgres"));
    let link = Link::to(database.port, Fault::Stall, 0);
    let source = |patch| json!({"postgres": with(database.spec(), patch)});
    site.start_backup("slow", json!({"source": source(json!({"port": link.port})), "job": {"timeoutSeconds": 3}}));
    let no_secret = source(json!({"passwordSecret": {"name": "absent"}}));
    site.start_backup("stuck", json!({"source": no_secret, "job": {"startTimeoutSeconds": 2}}));
    site.failed(BACKUPS, "slow", "DeadlineExceeded", "longer than 3 s");
    site.failed(BACKUPS, "stuck", "NotStarted", "The Pod did not start");
    site.assert_tidy();
}

#[test]
fn a_store_that_is_full_or_goes_away_fails_the_backup() {
    let site = Site::new();
    fill(&site.node.claim_folder("uploads"));
    let links = [("full", Fault::Full), ("gone", Fault::Cut)].map(|(name, fault)| {
        let link = Link::to(s3_port(), fault, 100_000);
        site.start_backup(name, json!({"source": {"files": {"claim": "uploads"}}, "destination": site.s3(link.port)}));
        link
    });
    site.failed(BACKUPS, "full", "StepFailed", "no space is left");
    site.failed(BACKUPS, "gone", "StepFailed", "cannot write to the store");
    drop(links);
}

#[test]
fn a_hook_that_fails_stops_the_backup_and_earlier_hooks_are_undone() {
    let site = Site::new();
    let hooks = json!([site.application()[0], {"name": "scale", "with": {"name": "typo"}}]);
    site.start_backup("hooked", json!({"source": {"files": {"claim": "uploads"}}, "hooks": hooks}));
    site.failed(BACKUPS, "hooked", "NotStarted", "There is no Deployment typo");
    site.start_backup("unknown", json!({"source": {"files": {"claim": "uploads"}}, "hooks": [{"name": "unknown"}]}));
    site.failed(BACKUPS, "unknown", "NotStarted", "there is no role called `hook_unknown`");
    assert_eq!((site.replicas(), site.jobs_made()), (2, 0));
}
