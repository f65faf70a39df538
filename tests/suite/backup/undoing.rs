//! After a restore that failed, the targets are as they were or the application stays stopped.

use serde_json::json;

use super::rig::{BACKUPS, Database, Fault, Link, RESTORES, Site, fill, snapshot, with};
use crate::support::eventually;

#[test]
fn targets_that_were_already_replaced_are_put_back_when_a_later_one_fails() {
    let (site, postgres, mysql) = (Site::new(), Database::filled("postgres"), Database::filled("mysql"));
    let (uploads, role) = (site.node.claim_folder("uploads"), postgres.user(""));
    fill(&uploads);
    postgres.sql(&format!("GRANT SELECT ON items TO {role}"));
    let parts = json!({"postgres": postgres.spec(), "mysql": mysql.spec(), "files": {"claim": "uploads"}});
    site.back_up("nightly", json!({"source": parts}));
    postgres.sql(&format!("DROP OWNED BY {role}; DROP ROLE {role}"));
    mysql.sql("DELETE FROM items WHERE id > 5");
    std::fs::write(uploads.join("later"), "new").unwrap();
    let state = || (postgres.contents(), mysql.contents(), snapshot(&uploads));
    let before = state();

    let spec = json!({"from": {"backup": "nightly"}, "target": parts, "overwrite": true, "hooks": site.application()});
    site.create("Restore", "back", spec);
    let status = site.failed(RESTORES, "back", "StepFailed", "does not exist");
    assert_eq!((state(), site.replicas(), &status["partlyRestored"]), (before, 2, &json!(null)));
    assert!(site.namespace.list("batch/v1/jobs").is_empty());
}

#[test]
fn a_mysql_restore_whose_pod_is_lost_is_undone_before_the_application_starts() {
    let (site, source, target) = (Site::new(), Database::filled("mysql"), Database::empty("mysql"));
    site.back_up("nightly", json!({"source": {"mysql": source.spec()}}));
    let link = Link::to(target.port, Fault::Stall, 300_000);
    let through_link = json!({"mysql": with(target.spec(), json!({"port": link.port}))});
    site.create(
        "Restore",
        "back",
        json!({"from": {"backup": "nightly"}, "target": through_link, "hooks": site.application()}),
    );
    link.wait_for_fault();
    site.namespace.delete("pods", site.namespace.list("pods")[0]["metadata"]["name"].as_str().unwrap());
    eventually("the undoing has begun", || site.status(RESTORES, "back")["cleanup"]["steps"] == json!(["undo mysql"]));
    assert_eq!(site.replicas(), 0);
    link.resume();
    site.failed(RESTORES, "back", "WorkerLost", "");
    assert_eq!((target.sql("SHOW TABLES").as_str(), site.replicas()), ("", 2));
}

#[test]
fn a_target_that_may_be_half_restored_keeps_the_application_stopped_until_a_restore_succeeds() {
    let site = Site::new();
    let (hooks, command) =
        (site.application(), |script| json!({"command": {"image": "any", "command": ["sh", "-c", script]}}));
    site.back_up("nightly", json!({"source": command("echo rows")}));
    let restore = |name, script| {
        site.create(
            "Restore",
            name,
            json!({"from": {"backup": "nightly"}, "target": command(script), "overwrite": true, "hooks": hooks}),
        );
    };
    let listed = || site.namespace.get("configmaps", "understudy-restores").unwrap()["data"]["partly-restored"].clone();

    restore("first", "cat; exit 1");
    assert_eq!(site.failed(RESTORES, "first", "StepFailed", "may be partly restored")["partlyRestored"], true);
    site.delete_and_wait(RESTORES, "first");
    site.start_backup("meanwhile", json!({"source": command("echo rows"), "hooks": hooks}));
    site.succeeded(BACKUPS, "meanwhile");
    restore("first", "cat");
    site.failed(RESTORES, "first", "Refused", "has already run");
    assert_eq!((site.replicas(), listed()), (0, json!("command")));

    restore("second", "cat");
    site.succeeded(RESTORES, "second");
    assert_eq!((site.replicas(), listed()), (2, json!("")));
    let annotations = &site.namespace.get("apps/v1/deployments", "web").unwrap()["metadata"]["annotations"];
    assert!(!annotations.to_string().contains("understudy"), "{annotations}");
}

#[test]
fn undoing_a_hook_is_retried_until_it_holds_even_after_a_start_that_failed() {
    let site = Site::running(|namespace| {
        let project = crate::support::Project::in_namespace(namespace);
        project.write(
            "watches.yaml",
            "- {group: understudy.dev, version: v1, kind: Backup, role: understudy.backup.backup, manageStatus: false}",
        );
        project.write("roles/hook_stubborn/tasks/before.yml", "- fail: {msg: it would not stop}");
        let is_allowed = "query('k8s', kind='Secret', namespace='$NAMESPACE', resource_name='go') | length > 0";
        project.write(
            "roles/hook_stubborn/tasks/after.yml",
            &format!("- assert: {{that: \"{is_allowed}\", msg: not yet}}"),
        );
        let scratch = project.root().to_owned();
        project.env("TMPDIR", scratch)
    });
    let hooks = json!([site.application()[0], {"name": "stubborn"}]);
    site.start_backup("nightly", json!({"source": {"files": {"claim": "uploads"}}, "hooks": hooks}));
    eventually("it is being retried", || {
        site.status(BACKUPS, "nightly").to_string().contains("was not undone: not yet")
    });
    assert_eq!((site.replicas(), &site.status(BACKUPS, "nightly")["phase"]), (2, &json!("Finishing")));
    site.secret("go", json!({}));
    site.failed(BACKUPS, "nightly", "NotStarted", "it would not stop");
}
