//! PostgreSQL: what a restore gives back beside the rows, and databases that outgrow one transaction.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::rig::{Database, Fault, Job, Link, overwriting, unique, with};
use crate::support::Process;
use crate::support::programs::search_path;

/// Dropping and creating these takes several times the locks that a server has by default.
const MANY_TABLES: &str = "DO $$ BEGIN FOR n IN 1..1500 LOOP \
    EXECUTE format('CREATE TABLE t%s (id serial PRIMARY KEY, note text)', n); COMMIT; END LOOP; END $$";

/// The database's owner, locale, grants, settings and comment.
fn properties(database: &Database) -> String {
    database.sql(
        "SELECT datdba::regrole, datlocprovider, datconnlimit, shobj_description(oid, 'pg_database'), \
           ARRAY(SELECT unnest(coalesce(datacl, acldefault('d', datdba)))::text ORDER BY 1), \
           ARRAY(SELECT setrole::regrole || setconfig::text FROM pg_db_role_setting WHERE setdatabase = pg_database.oid ORDER BY 1) \
         FROM pg_database WHERE datname = current_database()",
    )
}

fn count_tables(database: &Database) -> String {
    database.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'")
}

#[test]
fn a_new_database_and_an_overwritten_one_are_both_as_the_source_was() {
    let (job, source, target) = (Job::new(), Database::filled("postgres"), Database::empty("postgres"));
    let (owner, stranger, name, other) = (source.give_to_new_user(), source.user(""), source.quoted(), target.quoted());
    source.sql(&format!(
        "REVOKE CONNECT ON DATABASE {name} FROM PUBLIC; ALTER DATABASE {name} CONNECTION LIMIT 20; \
         COMMENT ON DATABASE {name} IS 'it''s; ours'; ALTER DATABASE {name} SET app.key = 'hush-hush'; \
         ALTER ROLE {owner} IN DATABASE {name} SET search_path = reports, public"
    ));
    target.sql(&format!(
        "CREATE CAST (int AS inet) WITH INOUT; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {stranger}; \
         ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC; GRANT ALL ON SCHEMA public TO {stranger}; \
         GRANT ALL ON DATABASE {other} TO {stranger}; ALTER DATABASE {other} SET work_mem = '9MB'; \
         ALTER ROLE {stranger} IN DATABASE {other} SET work_mem = '8MB'"
    ));
    job.back_up(source.plan()).success();
    assert!(!job.manifest().to_string().contains("hush-hush"));
    for target in [target, Database::absent("postgres")] {
        job.restore(overwriting(target.plan())).success();
        assert_eq!((target.contents(), properties(&target)), (source.contents(), properties(&source)));
    }
}

#[test]
fn the_locale_provider_is_kept_even_over_a_database_that_has_another() {
    let (job, source, target) = (Job::new(), Database::absent("postgres"), Database::filled("postgres"));
    source.on_server(&format!(
        "CREATE DATABASE {} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'sv'",
        source.quoted()
    ));
    job.back_up(source.plan()).success();
    assert_eq!(job.manifest()["parts"][0]["empty"], true);
    job.restore(overwriting(target.plan())).success();
    assert_eq!(target.sql("SELECT string_agg(x, '' ORDER BY x) FROM unnest('{ä,Z,a}'::text[]) AS x"), "aZä");
    assert_eq!(count_tables(&target), "0");
}

#[test]
fn roles_come_back_without_passwords_unless_the_restore_fails() {
    let (job, source, target) = (Job::new(), Database::filled("postgres"), Database::absent("postgres"));
    let (user, group) = (source.user("CREATEDB"), unique("group_"));
    source.sql(&format!(
        "CREATE ROLE {group} ROLE {user}; ALTER ROLE {user} SET search_path = '$user', reports; \
         GRANT SELECT ON items TO {user}, {group}"
    ));
    let roles = || {
        source.sql(&format!(
            "SELECT rolcanlogin, rolcreatedb, rolconfig, pg_has_role(oid, '{group}', 'MEMBER') FROM pg_roles WHERE rolname = '{user}'"
        ))
    };
    let before = roles();
    job.back_up(source.plan()).success();
    source.sql(&format!("DROP OWNED BY {user}, {group}; DROP ROLE {user}, {group}"));

    job.run(&target.plan(), ["verify"]).success();
    super::rig::flip_a_byte(&job.stored("postgres.dump.zst"), 1.0);
    job.run(&target.plan(), ["restore postgres"]).failure("does not match its checksum");
    assert!(!target.exists() && roles().is_empty());
    super::rig::flip_a_byte(&job.stored("postgres.dump.zst"), 1.0);
    job.restore(target.plan()).success().says("created without passwords");
    assert_eq!(roles(), before);
    assert_eq!(source.sql(&format!("SELECT rolpassword IS NULL FROM pg_authid WHERE rolname = '{user}'")), "t");
}

#[test]
fn more_tables_than_a_transaction_has_locks_for_are_restored() {
    let (job, source, empty) = (Job::new(), Database::empty("postgres"), Database::empty("postgres"));
    source.sql(MANY_TABLES);
    job.back_up(source.plan()).success();
    source.sql("CREATE TABLE later (id int)");
    job.restore(overwriting(source.plan())).success();
    assert_eq!(count_tables(&source), "1500");

    // An owner who may not create databases. Its first restore is killed midway.
    let owner = empty.give_to_new_user();
    let plan = empty.plan_with(json!({"user": owner, "ownership": "Drop"}));
    let link = Link::to(empty.port, Fault::Stall, 100_000);
    let killed = Process::spawn(
        &mut job.step(&with(plan.clone(), json!({"parts": {"postgres": {"port": link.port}}})), "restore postgres"),
    );
    link.wait_for_fault();
    drop((killed, link));
    Job::new().back_up(empty.plan()).failure("holds a restore that did not finish");
    job.run(&plan, ["undo postgres"]).success();
    assert_eq!(empty.contents(), Database::empty("postgres").contents());
    job.restore(plan).success();
    assert_eq!(count_tables(&empty), "1500");
}

#[test]
fn an_owner_replaces_more_large_objects_than_a_transaction_has_locks_for() {
    let (job, database) = (Job::new(), Database::empty("postgres"));
    let owner = database.give_to_new_user();
    let as_owner = |statements: &str| database.sql(&format!("SET ROLE {owner}; {statements}"));
    let state = || {
        as_owner(
            "SELECT md5(string_agg(concat(oid, lomowner, lo_get(oid)), '' ORDER BY oid)) FROM pg_largeobject_metadata",
        )
    };
    as_owner("SELECT count(lo_from_bytea(n, 'x')) FROM generate_series(1, 20000) AS n");
    let (before, plan) = (state(), database.plan_with(json!({"user": owner})));
    job.back_up(plan.clone()).success();
    as_owner("SELECT lo_unlink(1), lo_put(2, 0, 'longer'), lo_create(30000)");
    job.restore(overwriting(plan)).success();
    assert_eq!(state(), before);
}

#[test]
fn an_owner_restores_beside_what_an_administrator_has_set_up() {
    let (job, database) = (Job::new(), Database::empty("postgres"));
    let owner = database.give_to_new_user();
    database.sql(&format!(
        "CREATE SCHEMA tools; CREATE EXTENSION hstore SCHEMA tools; GRANT USAGE ON SCHEMA tools TO {owner}; \
         CREATE EXTENSION pg_stat_statements; GRANT EXECUTE ON FUNCTION pg_stat_statements_reset TO {owner}; \
         ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO {owner}; \
         SET ROLE {owner}; CREATE TABLE tags AS SELECT 'a=>1'::tools.hstore AS tags"
    ));
    let (before, plan) = (database.contents(), database.plan_with(json!({"user": owner})));
    job.back_up(plan.clone()).success();
    database.sql("DROP TABLE tags");
    job.restore(plan.clone()).success();
    job.restore(overwriting(plan)).success();
    assert_eq!(database.contents(), before);
}

#[test]
fn a_trial_fails_where_a_restore_by_the_same_user_would() {
    let database = Database::filled("postgres");
    database.sql("SELECT lo_unlink(4242)");
    let reader = database.user("CREATEDB IN ROLE pg_read_all_data");
    let plan = with(database.plan_with(json!({"user": reader})), json!({"rehearse": true}));
    Job::new().back_up(plan).failure("the trial restore failed").says("\"admin\"");
}

#[test]
fn a_client_of_another_major_version_is_refused_before_it_dumps() {
    let job = Job::new();
    job.project.write("bin/pg_dump", "#!/bin/sh\necho 'pg_dump (PostgreSQL) 99.1'\n");
    std::fs::set_permissions(job.project.path("bin/pg_dump"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", job.folder("bin").display(), search_path().display());
    job.env("PATH", &path).back_up(Database::empty("postgres").plan()).failure("the image has pg_dump 99");
}

#[test]
fn materialized_views_are_refreshed_and_one_that_cannot_be_does_not_lose_the_backup() {
    let (job, source) = (Job::new(), Database::empty("postgres"));
    source.sql(
        r#"CREATE TABLE t AS SELECT 1 AS n; CREATE FUNCTION top() RETURNS int LANGUAGE plpgsql
             AS $$ BEGIN RETURN (SELECT max(n) FROM public.t); END $$;
           CREATE MATERIALIZED VIEW "z; ""é" AS SELECT top(); CREATE MATERIALIZED VIEW a AS TABLE "z; ""é";
           CREATE MATERIALIZED VIEW broken AS SELECT 1 / n FROM t; CREATE MATERIALIZED VIEW idle AS TABLE t WITH NO DATA;
           UPDATE t SET n = 0"#,
    );
    // From 17 on, a server refreshes with no search path whoever asks.
    if source.sql("SELECT current_setting('server_version_num')::int < 170000") == "t" {
        source.sql("CREATE OR REPLACE FUNCTION top() RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT n FROM t); END $$");
    }
    job.back_up(source.plan()).success();
    for target in [Database::filled("postgres"), Database::absent("postgres")] {
        job.restore(overwriting(target.plan())).success();
        let unpopulated =
            "SELECT string_agg(matviewname, ' ' ORDER BY matviewname) FROM pg_matviews WHERE NOT ispopulated";
        assert_eq!((&*target.sql("TABLE a"), &*target.sql(unpopulated)), ("0", "broken idle"));
    }
    let restored = job.run(&overwriting(source.plan()), ["restore postgres"]).success();
    assert!(restored.stdout.contains("refreshing them fails: public.broken\""), "{}", restored.stdout);
}

#[test]
fn dropping_ownership_opens_no_routine_that_runs_as_its_owner() {
    let (job, source, target) = (Job::new(), Database::empty("postgres"), Database::empty("postgres"));
    source.sql("CREATE FUNCTION wipe() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'SELECT 1'");
    source.sql("REVOKE ALL ON FUNCTION wipe FROM PUBLIC");
    job.back_up(source.plan()).success();
    job.restore(target.plan_with(json!({"ownership": "Drop"}))).success();
    assert_eq!(target.sql("SELECT has_function_privilege('public', 'wipe()', 'EXECUTE')"), "f");
}

#[test]
fn a_restore_that_would_empty_an_administrators_publication_is_refused() {
    let (job, database) = (Job::new(), Database::empty("postgres"));
    let owner = database.give_to_new_user();
    database.sql(&format!("SET ROLE {owner}; CREATE TABLE t AS SELECT 1 AS n"));
    let plan = database.plan_with(json!({"user": owner}));
    job.back_up(plan.clone()).success();
    database.sql("SET client_min_messages = error; CREATE PUBLICATION changes FOR TABLE t");
    job.restore(overwriting(plan)).failure("out of the publication \"changes\"");
    assert_eq!(database.sql("SELECT tablename FROM pg_publication_tables"), "t");
}
