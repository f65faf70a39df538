//! BackupSchedule: what is due, what is missed, and what is kept.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::rig::{BACKUPS, Database, Fault, Link, RESTORES, SCHEDULES, Site, with};
use crate::support::{Project, condition, eventually};

fn template() -> Value {
    json!({"source": {"files": {"claim": "uploads"}}, "destination": {"url": "claim://store"}})
}

fn backups(site: &Site) -> Vec<String> {
    site.namespace.list(BACKUPS).iter().map(|backup| backup["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn wait_for_condition(site: &Site, schedule: &str, kind: &str, reason: &str) -> Value {
    eventually(&format!("{kind} has the reason {reason}"), || {
        let resource = site.namespace.get(SCHEDULES, schedule).unwrap();
        Some(condition(&resource, kind).clone()).filter(|found| found["reason"] == reason)
    })
}

#[test]
fn backups_are_taken_pruned_and_outlive_their_schedule() {
    let site = Site::new();
    let template = with(template(), json!({"deletionPolicy": "Delete"}));
    let spec = json!({"schedule": "*/4 * * * * *", "retention": {"keepLast": 1}, "template": template});
    site.create("BackupSchedule", "often", spec);
    let first = eventually("a backup is taken", || backups(&site).first().cloned());
    eventually("it succeeds", || site.status(SCHEDULES, "often")["lastSuccessfulBackup"].is_string());
    eventually("a later one succeeds", || site.status(SCHEDULES, "often")["lastSuccessfulBackup"] != first.as_str());
    eventually("the first is pruned", || site.namespace.get(BACKUPS, &first).is_none());
    site.namespace.patch(SCHEDULES, "often", json!({"spec": {"suspend": true}}));
    wait_for_condition(&site, "often", "Ready", "Suspended");
    let newest = eventually("one backup is left", || {
        let newest = site.status(SCHEDULES, "often")["lastSuccessfulBackup"].as_str()?.to_owned();
        (backups(&site) == [newest.as_str()]).then_some(newest)
    });
    let stored = site.stored(&site.succeeded(BACKUPS, &newest));
    assert_eq!(std::fs::read_dir(stored.parent().unwrap()).unwrap().count(), 1);
    assert!(site.namespace.get(BACKUPS, &newest).unwrap()["metadata"]["ownerReferences"].is_null());
}

#[test]
fn runs_do_not_overlap_and_a_missed_one_shows() {
    let (site, database) = (Site::new(), Database::empty("postgres"));
    let link = Link::to(database.port, Fault::Stall, 0);
    let source = json!({"files": null, "postgres": with(database.spec(), json!({"port": link.port}))});
    let spec = json!({"schedule": "*/2 * * * * *", "template": with(template(), json!({"source": source}))});
    site.create("BackupSchedule", "often", spec);
    let missed = wait_for_condition(&site, "often", "Missed", "Overlap");
    let [running] = backups(&site).try_into().unwrap();
    assert!(missed["status"] == "True" && missed["message"].as_str().unwrap().contains(&running), "{missed}");
    link.resume();
    eventually("the next is taken", || backups(&site).len() > 1);
}

#[test]
fn after_an_outage_the_latest_run_is_taken_once_and_the_rest_are_counted() {
    let mut site = Site::new();
    site.kill_operator();
    let year = Timestamp::now().strftime("%Y").to_string().parse::<i32>().unwrap();
    let long_ago = json!({"status": {"lastScheduleTime": format!("{}-06-01T00:00:00Z", year - 3)}});
    for (name, deadline) in [("yearly", Value::Null), ("strict", json!(1))] {
        let spec = json!({"schedule": "@yearly", "startingDeadlineSeconds": deadline, "template": template()});
        site.create("BackupSchedule", name, spec);
        site.namespace.patch(SCHEDULES, &format!("{name}/status"), long_ago.clone());
    }
    site.start_operator();
    for (name, missed) in [("yearly", 2), ("strict", 3)] {
        wait_for_condition(&site, name, "Missed", "TooLate");
        assert_eq!(site.status(SCHEDULES, name)["missedRuns"], missed);
    }
    let name = format!("yearly-{year}0101-000000");
    site.succeeded(BACKUPS, &name);

    // As if the operator had died between making the Backup and recording that it had.
    site.kill_operator();
    site.namespace.patch(
        SCHEDULES,
        "yearly/status",
        json!({"status": {"lastScheduleTime": format!("{}-06-01T00:00:00Z", year - 1)}}),
    );
    site.start_operator();
    wait_for_condition(&site, "yearly", "Missed", "OnTime");
    assert_eq!((backups(&site), site.jobs_made()), (vec![name], 1));
    assert_eq!(site.status(SCHEDULES, "yearly")["nextScheduleTime"], format!("{}-01-01T00:00:00Z", year + 1));
}

#[test]
fn retention_counts_good_backups_only_and_always_keeps_the_newest() {
    let mut site = Site::new();
    site.kill_operator();
    let history =
        [("a", "Succeeded"), ("b", "Succeeded"), ("c", "Succeeded"), ("d", "Failed"), ("e", "Failed"), ("f", "Failed")];
    for (name, phase) in history {
        site.create("Backup", name, template());
        site.namespace.patch(BACKUPS, name, json!({"metadata": {"labels": {"understudy.dev/schedule": "old"}}}));
        let ended = format!("{:.0}", Timestamp::now() - SignedDuration::from_hours(100));
        let status = json!({"phase": phase, "completionTime": ended, "message": "as it went"});
        site.namespace.patch(BACKUPS, &format!("{name}/status"), json!({"status": status}));
    }
    let retention = json!({"keepLast": 2, "keepFailed": 2});
    let spec = json!({"schedule": "@yearly", "suspend": true, "retention": retention, "template": template()});
    site.create("BackupSchedule", "old", spec);
    site.start_operator();
    eventually("two of each are left", || backups(&site) == ["b", "c", "e", "f"]);
    assert_eq!(wait_for_condition(&site, "old", "Ready", "BackupFailed")["status"], "False");

    // A Restore that waits for its turn keeps its Backup from expiring.
    site.lock_as_a_restore_would();
    site.create("Restore", "back", json!({"from": {"backup": "b"}, "target": {"files": {"claim": "target"}}}));
    eventually("the Restore waits", || site.status(RESTORES, "back")["reason"] == "Waiting");
    let retain = |retention: Value| {
        let generation = site.namespace.patch(SCHEDULES, "old", json!({"spec": {"retention": retention}}))["metadata"]
            ["generation"]
            .clone();
        eventually("the schedule has run", || site.status(SCHEDULES, "old")["observedGeneration"] == generation);
    };
    retain(json!({"maxAgeHours": 1}));
    assert!(site.namespace.get(BACKUPS, "b").unwrap()["metadata"]["deletionTimestamp"].is_null());
    site.delete_and_wait(RESTORES, "back");
    retain(json!({"maxAgeHours": 2}));
    eventually("only the newest good one is left", || backups(&site) == ["c", "e", "f"]);
}

#[test]
fn retention_keeps_the_last_backup_with_data_from_each_source() {
    let mut site = Site::new();
    site.kill_operator();
    let template = with(template(), json!({"source": {"postgres": Database::absent("postgres").spec()}}));
    let (files, both) = (json!(["files"]), json!(["files", "postgres"]));
    for (name, empty) in [("a", &json!([])), ("b", &json!([])), ("c", &files), ("d", &both), ("e", &both)] {
        site.create("Backup", name, template.clone());
        site.namespace.patch(BACKUPS, name, json!({"metadata": {"labels": {"understudy.dev/schedule": "old"}}}));
        let status =
            json!({"phase": "Succeeded", "completionTime": "2020-01-01T00:00:00Z", "message": "", "emptyParts": empty});
        site.namespace.patch(BACKUPS, &format!("{name}/status"), json!({"status": status}));
    }
    let retention = json!({"keepLast": 1, "maxAgeHours": 1});
    site.create(
        "BackupSchedule",
        "old",
        json!({"schedule": "@yearly", "suspend": true, "retention": retention, "template": template}),
    );
    site.start_operator();
    eventually("the newest, and the last with each source's data, are left", || backups(&site) == ["b", "c", "e"]);

    let metric = |name: &str| {
        site.operator.as_ref().unwrap().metric(&format!("understudy_backup_schedule_{name}"), &[r#"name="old""#])
    };
    eventually("the metrics are there", || metric("empty_parts") == 2.0);
    assert_eq!((metric("succeeded"), metric("last_success_timestamp_seconds")), (1.0, 1_577_836_800.0));
    site.namespace.patch(SCHEDULES, "old", json!({"spec": {"suspend": false}}));
    eventually("a backup is due since 2021", || metric("due_timestamp_seconds") == 1_609_459_200.0);
    site.delete_and_wait(SCHEDULES, "old");
    assert!(!site.operator.as_ref().unwrap().metrics().contains("understudy_backup_schedule_"));
}

#[test]
fn cron_takes_a_step_from_a_start_as_a_cron_job_does() {
    let next = "('0 0/6 * * *' | understudy.backup.cron('UTC', '2026-01-01T07:00:00Z', '2026-01-01T07:00:00Z')).next";
    assert_eq!(Project::new().eval("", next), "2026-01-01T12:00:00Z");
}

#[test]
fn a_schedule_that_cannot_be_read_says_so() {
    let site = Site::new();
    for (name, spec, text) in [
        ("typo", json!({"schedule": "61 * * * *"}), "is not a cron schedule"),
        ("nowhere", json!({"schedule": "@daily", "timeZone": "Mars/Olympus"}), "there is no time zone"),
    ] {
        site.create("BackupSchedule", name, with(spec, json!({"template": template()})));
        let ready = wait_for_condition(&site, name, "Ready", "Retrying");
        assert!(ready["message"].as_str().unwrap().contains(text), "{ready}");
    }
}

#[test]
fn cron_follows_its_time_zone_through_changes_of_the_clocks() {
    let cron =
        |schedule, after, now| format!("'{schedule}' | understudy.backup.cron('Europe/Oslo', '{after}', '{now}')");
    let spring = cron("30 2 * * *", "2026-03-28T12:00:00Z", "2026-03-29T12:00:00Z");
    let autumn = cron("30 2 * * *", "2026-10-24T12:00:00Z", "2026-10-25T12:00:00Z");
    let on_the_dot = cron("0 3 * * *", "2026-01-01T02:00:00Z", "2026-01-02T02:00:00Z");
    let none_yet = cron("0 3 * * *", "2026-01-01T02:00:00Z", "2026-01-01T02:00:01Z");
    let expected = json!([
        {"count": 1, "latest": "2026-03-29T01:00:00Z", "next": "2026-03-30T00:30:00Z"},
        {"count": 1, "latest": "2026-10-25T00:30:00Z", "next": "2026-10-26T01:30:00Z"},
        {"count": 1, "latest": "2026-01-02T02:00:00Z", "next": "2026-01-03T02:00:00Z"},
        {"count": 0, "latest": null, "next": "2026-01-02T02:00:00Z"},
    ]);
    assert_eq!(Project::new().eval("", &format!("[{spring}, {autumn}, {on_the_dot}, {none_yet}]")), expected);
}
