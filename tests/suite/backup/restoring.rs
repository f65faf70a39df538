//! A Restore has its target to itself, runs once, and frees the target however it ends.

use std::time::Duration;

use serde_json::{Value, json};

use super::rig::{BACKUPS, Database, Fault, Key, Link, RESTORES, Site, fill, flip_a_byte, snapshot, with};
use crate::support::{eventually, throughout};

/// Starts a Restore of the Backup `nightly`, and returns when it has loaded about half of it.
fn stalled_restore(site: &Site, name: &str, target: &Database, spec: Value) -> Link {
    let link = Link::to(target.port, Fault::Stall, 300_000);
    let through_link = json!({"target": {"postgres": {"port": link.port}}});
    site.create("Restore", name, with(with(restore_to(target), through_link), spec));
    link.wait_for_fault();
    link
}

fn restore_to(target: &Database) -> Value {
    json!({"from": {"backup": "nightly"}, "target": {"postgres": target.spec()}})
}

#[test]
fn of_two_restores_one_waits_and_then_finds_the_target_taken() {
    let (site, source, target) = (Site::new(), Database::filled("postgres"), Database::empty("postgres"));
    site.back_up("nightly", json!({"source": {"postgres": source.spec()}}));
    let link = stalled_restore(&site, "first", &target, json!({}));
    site.create("Restore", "second", restore_to(&target));
    site.start_backup("meanwhile", json!({"source": {"postgres": target.spec()}}));
    for (resource, name) in [(RESTORES, "second"), (BACKUPS, "meanwhile")] {
        eventually("it waits", || site.status(resource, name)["message"] == "Waiting for Restore first");
    }
    link.resume();
    site.succeeded(RESTORES, "first");
    site.failed(RESTORES, "second", "StepFailed", "is not empty; set `overwrite: true`");
    site.succeeded(BACKUPS, "meanwhile");
    assert_eq!(target.contents(), source.contents());
}

#[test]
fn a_backup_that_was_busy_with_its_hooks_when_a_restore_began_waits_for_it() {
    let mut site = Site::new();
    site.kill_operator();
    site.start_backup("nightly", json!({"source": {"files": {"claim": "uploads"}}}));
    site.namespace.patch(BACKUPS, "nightly/status", json!({"status": {"phase": "Preparing"}}));
    site.lock_as_a_restore_would();
    site.start_operator();
    eventually("it waits", || site.status(BACKUPS, "nightly")["message"] == "Waiting for Restore other");
    assert_eq!(site.jobs_made(), 0);
    site.namespace.delete("configmaps", "understudy-restore");
    site.succeeded(BACKUPS, "nightly");
}

#[test]
fn deleting_a_restore_midway_leaves_the_database_as_it_was_and_frees_it() {
    let (site, database) = (Site::new(), Database::filled("postgres"));
    let original = database.contents();
    site.back_up("nightly", json!({"source": {"postgres": database.spec()}}));
    database.sql("DELETE FROM items WHERE id > 5; CREATE TABLE later (id int)");
    let changed = database.contents();

    let link = stalled_restore(&site, "first", &database, json!({"overwrite": true, "hooks": site.application()}));
    assert_eq!(site.replicas(), 0);
    site.delete_and_wait(RESTORES, "first");
    link.resume();
    assert_eq!((database.contents(), site.replicas()), (changed, 2));

    site.create("Restore", "second", with(restore_to(&database), json!({"overwrite": true})));
    site.succeeded(RESTORES, "second");
    assert_eq!(database.contents(), original);
}

#[test]
fn a_wrong_key_or_a_flipped_byte_touches_nothing_and_blocks_no_later_restore() {
    let (site, key) = (Site::new(), Key::new());
    let (uploads, target) = (site.node.claim_folder("uploads"), site.node.claim_folder("target"));
    fill(&uploads);
    std::fs::write(target.join("precious"), "keep me").unwrap();
    let before = snapshot(&target);
    site.secret("keys", json!({"right": key.identity, "wrong": Key::new().identity}));
    let encryption = json!({"recipients": [key.recipient]});
    let status = site.back_up("nightly", json!({"source": {"files": {"claim": "uploads"}}, "encryption": encryption}));
    let restore = |name, key| {
        let spec = json!({"from": {"backup": "nightly"}, "target": {"files": {"claim": "target"}}, "overwrite": true});
        site.create("Restore", name, with(spec, json!({"identitySecret": {"name": "keys", "key": key}})));
    };

    restore("wrong-key", "wrong");
    site.failed(RESTORES, "wrong-key", "StepFailed", "not encrypted to the given age identity");
    flip_a_byte(&site.stored(&status).join("files.tar.zst.age"), 0.9);
    restore("flipped", "right");
    site.failed(RESTORES, "flipped", "StepFailed", "files.tar.zst.age does not match its checksum");
    assert_eq!(snapshot(&target), before);

    flip_a_byte(&site.stored(&status).join("files.tar.zst.age"), 0.9);
    restore("sound", "right");
    site.succeeded(RESTORES, "sound");
    assert_eq!(snapshot(&target), snapshot(&uploads));
}

#[test]
fn what_has_finished_is_final_through_events_and_restarts() {
    let mut site = Site::new();
    std::fs::write(site.node.claim_folder("uploads").join("note"), "old").unwrap();
    site.start_backup("nightly", json!({"source": {"files": {"claim": "uploads"}}}));
    // Made at once, so it has to wait for the Backup.
    site.create("Restore", "back", json!({"from": {"backup": "nightly"}, "target": {"files": {"claim": "target"}}}));
    let finished = [(BACKUPS, "nightly"), (RESTORES, "back")]
        .map(|(resource, name)| (resource, name, site.succeeded(resource, name)));
    let note = site.node.claim_folder("target").join("note");
    std::fs::write(&note, "new").unwrap();

    site.kill_operator();
    site.start_operator();
    for (resource, name, _) in &finished {
        site.namespace.patch(resource, name, json!({"spec": {"job": {"timeoutSeconds": 99}}}));
        let path = site.namespace.path(resource, &format!("{name}/status"));
        let (code, reply) =
            site.namespace.plane.request("PATCH", &path, Some(&json!({"status": {"phase": "Pending"}})));
        assert!(code == 422 && reply.to_string().contains("a finished status never changes"), "{reply}");
    }
    let operator = site.operator.as_ref().unwrap();
    eventually("both have run again", || operator.metric("controller_runtime_reconcile_total", &[]) >= 2.0);
    throughout("nothing changes", Duration::from_secs(1), || {
        finished.iter().all(|(resource, name, status)| site.status(resource, name) == *status)
    });
    assert_eq!((site.jobs_made(), std::fs::read_to_string(note).unwrap().as_str()), (2, "new"));
}

#[test]
fn a_folder_does_not_replace_the_claim_that_it_came_from() {
    let site = Site::new();
    let claim = site.node.claim_folder("data");
    fill(&claim);
    let before = snapshot(&claim);
    site.back_up("nightly", json!({"source": {"files": {"claim": "data", "path": "uploads"}}}));
    let restore = |files: Value| json!({"from": {"backup": "nightly"}, "overwrite": true, "target": {"files": files}});
    site.create("Restore", "whole", restore(json!({"claim": "data"})));
    site.failed(RESTORES, "whole", "Refused", "set `target.files.path`");
    assert_eq!(snapshot(&claim), before);
    site.create("Restore", "folder", restore(json!({"claim": "data", "path": "uploads"})));
    site.succeeded(RESTORES, "folder");
}
