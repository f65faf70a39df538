//! The steps of a Job, with no cluster: what each store, database and archive guarantees.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::rig::{Database, Fault, Job, Key, Link, fill, flip_a_byte, noise, overwriting, s3_port, snapshot, with};
use crate::support::{Process, eventually};

fn through(link: &Link, database: &Database) -> Value {
    database.plan_with(json!({"port": link.port}))
}

#[test]
fn a_database_that_is_not_empty_is_replaced_whole_and_only_when_told() {
    for kind in ["postgres", "mysql"] {
        let (job, database) = (Job::new(), Database::filled(kind));
        let original = database.contents();
        job.back_up(database.plan()).success();
        database.sql("DELETE FROM items WHERE id = 1; CREATE TABLE later (id int)");
        if kind == "postgres" {
            database.sql(
                "CREATE TABLE parts (a int, b int) PARTITION BY RANGE (a); CREATE TABLE part PARTITION OF parts DEFAULT; \
                 CREATE STATISTICS numbers ON a, b FROM parts; CREATE DOMAIN small AS int; CREATE TYPE pair AS (a int); \
                 CREATE TYPE span AS RANGE (subtype = float8); CREATE MATERIALIZED VIEW once AS SELECT 1; \
                 CREATE EXTENSION hstore; CREATE FOREIGN DATA WRAPPER far; CREATE SERVER away FOREIGN DATA WRAPPER far; \
                 CREATE AGGREGATE total (int) (sfunc = int4pl, stype = int); CREATE PUBLICATION news; SELECT lo_create(7)",
            );
        }
        let changed = database.contents();
        job.restore(database.plan()).failure("is not empty");
        assert_eq!(database.contents(), changed);
        job.restore(overwriting(database.plan())).success();
        assert_eq!(database.contents(), original);
    }
}

#[test]
fn a_database_in_use_is_not_restored_to() {
    std::thread::scope(|threads| {
        for kind in ["postgres", "mysql"] {
            threads.spawn(move || {
                let (job, database) = (Job::new(), Database::empty(kind));
                job.back_up(database.plan()).success();
                let _visitor = database.visitor();
                job.restore(database.plan()).failure("other sessions are connected");
            });
        }
    });
}

#[test]
fn restores_that_no_operator_keeps_apart_are_kept_apart_by_the_database() {
    for kind in ["postgres", "mysql"] {
        let (job, source, target) = (Job::new(), Database::filled(kind), Database::empty(kind));
        job.back_up(source.plan()).success();
        job.run(&target.plan(), ["verify"]).success();
        let link = Link::to(target.port, Fault::Stall, 300_000);
        let mut first = Process::spawn(&mut job.step(&through(&link, &target), &format!("restore {kind}")));
        link.wait_for_fault();
        job.restore(overwriting(target.plan())).failure("another restore is using the database");
        link.resume();
        assert!(first.wait().success());
        job.run(&target.plan(), [format!("release {kind}")]).success();
        assert_eq!(target.contents(), source.contents());
    }
}

#[test]
fn a_postgres_restore_that_fails_leaves_the_target_as_it_was() {
    let (job, source, target) = (Job::new(), Database::filled("postgres"), Database::empty("postgres"));
    // Grants come last in a dump, when all the data is in.
    let role = format!("reader_{}", rand::random::<u32>());
    source.sql(&format!("CREATE ROLE {role}; GRANT SELECT ON items TO {role}"));
    job.back_up(source.plan()).success();
    source.sql(&format!("DROP OWNED BY {role}; DROP ROLE {role}"));
    target.sql("CREATE TABLE precious AS SELECT 42");
    let before = target.contents();

    job.restore(overwriting(target.plan())).failure(&format!("role \"{role}\" does not exist"));
    let link = Link::to(target.port, Fault::Cut, 300_000);
    let ownerless = |plan| with(overwriting(plan), json!({"parts": {"postgres": {"ownership": "Drop"}}}));
    job.restore(ownerless(through(&link, &target))).failure("psql failed");
    eventually("the server has noticed", || target.sessions() == 0);
    // Damage at the very end, and only after the backup was verified.
    flip_a_byte(&job.stored("postgres.dump.zst"), 1.0);
    job.run(&ownerless(target.plan()), ["restore postgres"]).failure("does not match its checksum");
    assert_eq!(target.contents(), before);

    flip_a_byte(&job.stored("postgres.dump.zst"), 1.0);
    job.restore(ownerless(target.plan())).success();
    assert_eq!(target.sql("SELECT count(*) FROM items"), "20002");
}

#[test]
fn a_postgres_owner_who_is_no_superuser_can_back_up_and_restore() {
    let (job, database, owner) = (Job::new(), Database::empty("postgres"), format!("app_{}", rand::random::<u32>()));
    database.on_server(&format!("CREATE ROLE {owner} LOGIN CREATEDB PASSWORD '{}'", Database::PASSWORD));
    database.on_server(&format!("ALTER DATABASE \"{}\" OWNER TO {owner}", database.name));
    database.sql(&format!("SET ROLE {owner}; CREATE TABLE notes (id serial); INSERT INTO notes DEFAULT VALUES"));
    let (original, plan) =
        (database.contents(), with(database.plan(), json!({"parts": {"postgres": {"user": owner}}})));
    job.back_up(with(plan.clone(), json!({"rehearse": true}))).success();
    database.sql("DELETE FROM notes");
    job.restore(overwriting(plan)).success();
    assert_eq!(database.contents(), original);
}

#[test]
fn a_trial_restore_catches_a_dump_that_would_not_load() {
    let (job, database) = (Job::new(), Database::empty("postgres"));
    database.sql(
        "CREATE FUNCTION fine(int) RETURNS bool LANGUAGE sql AS 'SELECT true'; \
         CREATE TABLE items (id int CHECK (fine(id))); INSERT INTO items VALUES (31337); \
         CREATE OR REPLACE FUNCTION fine(int) RETURNS bool LANGUAGE sql AS 'SELECT false'",
    );
    let failure = job.back_up(with(database.plan(), json!({"rehearse": true})));
    assert!(!failure.failure("the trial restore failed").says("violates check constraint").output().contains("31337"));
    job.cli("list", &[]).says("unfinished");
    let scratch = format!("understudy_scratch_{}", &super::rig::digest(database.name.as_bytes())[..16]);
    assert!(!Database { name: scratch, ..database }.exists());
}

#[test]
fn a_password_that_a_tool_repeats_is_masked() {
    let database = Database::absent("postgres");
    let job = Job::new().env("PGPASSWORD", "open-sesame");
    let failure = job.back_up(with(database.plan(), json!({"parts": {"postgres": {"user": "open-sesame"}}})));
    failure.failure("password authentication failed for user \"********\"");
}

#[test]
fn a_part_of_several_chunks_goes_to_s3_and_back() {
    let job = Job::in_s3(s3_port());
    fs::write(job.folder("from").join("big"), noise(17 << 20)).unwrap();
    job.back_up(job.files("from")).success();
    job.restore(job.files("to")).success();
    assert!(fs::read(job.folder("to").join("big")).unwrap() == fs::read(job.folder("from").join("big")).unwrap());
}

#[test]
fn bytes_that_read_back_differently_are_no_backup() {
    // The upload is some 200 kB, so this is in the reply to reading it back.
    let link = Link::to(s3_port(), Fault::Flip, 300_000);
    let job = Job::in_s3(link.port);
    fill(&job.folder("from"));
    job.back_up(job.files("from")).failure("what was stored does not read back");
    job.cli("verify", &[]).failure("holds no finished backup");
}

#[test]
fn a_disk_that_fills_up_leaves_no_file() {
    let job = Job::new();
    fill(&job.folder("from"));
    let step = job.step(&job.files("from"), "store files");
    let mut limited = Command::new("/bin/sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 64; exec "$0" "$@""#]).arg(step.get_program()).args(step.get_args());
    let output =
        limited.env_clear().envs(step.get_envs().map(|(name, value)| (name, value.unwrap()))).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("File too large"), "{output:?}");
    assert_eq!(fs::read_dir(job.stored("")).unwrap().count(), 0);
    job.run(&job.files("from"), ["commit"]).failure("the files part was not stored");
}

#[test]
fn a_backup_is_never_written_over_swapped_or_deleted_for_another() {
    let job = Job::new();
    let checksum = job.back_up(job.files("from")).success().out["checksum"].clone();
    job.back_up(job.files("from")).failure("a backup is never written over");
    job.run(&json!({"resource": {"uid": "2"}}), ["delete"]).failure("holds another backup, shop/one");
    job.restore(with(job.files("to"), json!({"checksum": "sha256:other"}))).failure("not sha256:other");
    job.restore(with(job.files("to"), json!({"checksum": checksum}))).success();
    job.restore(Database::absent("postgres").plan()).failure("the backup has no postgres part");

    fs::write(job.stored("notes.txt"), "not ours").unwrap();
    job.run(&json!({}), ["delete"]).success();
    assert_eq!(snapshot(&job.stored("")).into_keys().collect::<Vec<_>>(), [std::path::Path::new("notes.txt")]);
}

#[test]
fn files_leave_out_what_is_excluded_and_what_is_not_data() {
    let job = Job::new();
    job.project.write("from/keep.txt", "").write("from/logs/a.log", "").write("from/cache/deep/b", "");
    job.project.write("from/lost+found/c", "").write("to/lost+found/d", "");
    let _socket = std::os::unix::net::UnixListener::bind(job.folder("from").join("socket")).unwrap();
    let plan = with(job.files("from"), json!({"parts": {"files": {"exclude": ["*.log", "cache"]}}}));
    job.run(&plan, ["store files"]).success().says("socket is a socket, pipe or device");
    job.run(&plan, ["commit"]).success();
    job.restore(job.files("to")).success();
    let names: Vec<_> = snapshot(&job.folder("to")).into_keys().map(|name| name.display().to_string()).collect();
    assert_eq!(names, ["keep.txt", "logs", "lost+found", "lost+found/d"]);
    job.restore(job.files("to")).failure("the claim is not empty");
}

#[test]
fn secrets_are_not_stored_unencrypted_even_if_no_schema_stops_it() {
    let plan = json!({"parts": {"objects": {"include": [{"apiVersion": "v1", "kind": "Secret"}]}}});
    Job::new().back_up(plan).failure("Secrets would be stored unencrypted");
}

#[test]
fn post_quantum_keys_work_and_do_not_mix_with_classic_ones() {
    use age::secrecy::ExposeSecret;
    let identity = age::pq::Identity::generate();
    let (job, recipient) = (
        Job::new().env("UNDERSTUDY_AGE_IDENTITY", identity.to_string().expose_secret()),
        identity.to_public().to_string(),
    );
    fill(&job.folder("from"));
    let to = |recipients: Value| with(job.files("from"), json!({"recipients": recipients, "rehearse": true}));
    job.back_up(to(json!([recipient, Key::new().recipient]))).failure("cannot encrypt to recipient 2");
    job.back_up(to(json!([recipient]))).success();
    job.restore(job.files("to")).success();
    assert_eq!(snapshot(&job.folder("to")), snapshot(&job.folder("from")));
}
