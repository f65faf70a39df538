//! `source.command` and `target.command`, with SQLite.

use serde::Deserialize;
use serde_json::{Value, json};

use super::rig::{BACKUPS, Job, RESTORES, Site, overwriting, program, run, with};

#[test]
fn the_sample_backs_up_and_restores_a_sqlite_database() {
    let site = Site::new();
    let file = site.node.claim_folder("notes").join("notes.db");
    let sql = |statements: &str| run(program("sqlite3").arg(&file).arg(statements));
    sql("CREATE TABLE notes (text, picture); INSERT INTO notes VALUES ('Zoë''s', x'00ff')");
    sql("PRAGMA user_version = 7");
    let before = sql(".dump");
    let sample = serde_yaml::Deserializer::from_str(include_str!("../../../samples/backup/sqlite-by-command.yaml"));
    let [backup, restore] =
        sample.map(|document| Value::deserialize(document).unwrap()).collect::<Vec<_>>().try_into().unwrap();

    site.namespace.create(BACKUPS, backup.clone());
    assert_eq!(site.succeeded(BACKUPS, "notes")["format"], 2);
    sql("DELETE FROM notes; CREATE TABLE later (n); PRAGMA user_version = 8");
    site.namespace.create(RESTORES, restore);
    site.succeeded(RESTORES, "notes-again");
    assert_eq!((sql(".dump"), sql("PRAGMA user_version").trim()), (before, "7"));

    let mut pages = std::fs::read(&file).unwrap();
    pages[4096..].fill(1);
    std::fs::write(&file, pages).unwrap();
    site.namespace.create(BACKUPS, with(backup, json!({"metadata": {"name": "damaged"}})));
    site.failed(BACKUPS, "damaged", "StepFailed", "sh failed");
}

#[test]
fn a_command_that_fails_prints_nothing_or_reads_only_part_is_a_failure() {
    let job = Job::new().env("ADDRESS", "db://me:hunter2@host");
    let env = json!([{"name": "ADDRESS", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}]);
    let plan = |script: &str| json!({"parts": {"command": {"command": ["sh", "-c", script], "env": env}}});
    job.back_up(plan("echo half; echo \"cannot reach $ADDRESS\" >&2; exit 1")).failure("cannot reach ********");
    job.back_up(plan("true")).failure("the command printed nothing");
    job.back_up(plan("head -c 9000000 /dev/zero")).success();
    job.restore(plan("cat")).failure("set `overwrite: true`");
    job.restore(overwriting(plan("head -c 1"))).failure("before it had read the whole backup");
}
