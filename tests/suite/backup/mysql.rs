//! MariaDB: exact rows, what a user may not see, and the way back from a restore.

use serde_json::json;

use super::rig::{Database, Fault, Job, Link, overwriting, unique, with};
use crate::support::Process;

/// All that has a name in the database's own namespace, and so is in the way of a second copy.
const SCHEMA: &str = "
    CREATE SEQUENCE numbers; CREATE TABLE parents (id int PRIMARY KEY DEFAULT nextval(numbers));
    CREATE TABLE children (parent int, CONSTRAINT `to (a), parent` FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE,
                           other int, FOREIGN KEY (other) REFERENCES parents (id));
    INSERT INTO parents VALUES (100); INSERT INTO children VALUES (100, 100);
    CREATE TRIGGER z BEFORE INSERT ON children FOR EACH ROW SET NEW.other = 1;
    CREATE TRIGGER a BEFORE INSERT ON children FOR EACH ROW SET NEW.other = 2;
    CREATE EVENT tidy ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM children";

/// `mariadb-dump` fails on the events of a database that has a quote in its name.
fn plainly_named() -> Database {
    Database { name: unique("shop é-"), ..Database::absent("mysql") }.created()
}

fn shop() -> Database {
    let database = plainly_named();
    database
        .sql(&format!("{SCHEMA}; CREATE VIEW total AS SELECT count(*) FROM parents; CREATE PROCEDURE nothing() DO 0"));
    database
}

#[test]
fn values_of_every_type_and_size_come_back_exactly() {
    let (job, source, target) = (Job::new(), Database::empty("mysql"), Database::absent("mysql"));
    source.sql(
        r"SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
          CREATE TABLE odd (id int AUTO_INCREMENT PRIMARY KEY, f float, d double, n decimal(40,20), b bit(64), y year, day date,
            e enum('2', '1'), s set('a', 'b'), word text, wide text CHARSET utf16, old text CHARSET cp932, u uuid, hidden int INVISIBLE);
          INSERT INTO odd (id, f, d, n, b, y, day, e, s, word, wide, old, u, hidden) VALUES
            (0, 16777215, 0.1e0 + 0.2e0, 1.00000000000000000001, ~0, 0, '0000-00-00', '1', 'a,b', 'NULL', '😀\t', x'ed40955c', uuid(), 7),
            (1, 1.17549435e-38, -1e308, 0, 0, 2155, NULL, NULL, '', 'a\0\r\n\\''\Z', '', '', NULL, NULL);
          CREATE TABLE large (a longblob, b longtext, c longblob);
          INSERT INTO large VALUES (repeat(x'005c', 4500000), repeat('é', 4500000), NULL), ('', 'small', '');
          CREATE TABLE history (n int, since timestamp(6) AS ROW START, until timestamp(6) AS ROW END,
            PERIOD FOR SYSTEM_TIME (since, until)) WITH SYSTEM VERSIONING;
          INSERT INTO history (n) VALUES (1), (2); UPDATE history SET n = 3 WHERE n = 1",
    );
    let state = |database: &Database| {
        database.sql(
            "SELECT id, f + 0e0, d, n, hex(b), y, day, e, s, hex(word), hex(wide), hex(old), u, hidden FROM odd; \
             SELECT md5(a), md5(b), md5(c) FROM large; SELECT * FROM history FOR SYSTEM_TIME ALL ORDER BY n",
        )
    };
    job.back_up(source.plan()).success();
    job.restore(target.plan()).success();
    assert_eq!(state(&target), state(&source));
}

#[test]
fn a_table_that_is_not_innodb_stands_still_until_it_has_been_read() {
    let (job, database) = (Job::new(), Database::empty("mysql"));
    database
        .sql("CREATE TABLE a ENGINE=MyISAM SELECT md5(seq) FROM seq_1_to_20000; CREATE TABLE z (n int) ENGINE=MyISAM");
    let link = Link::to(database.port, Fault::Stall, 300_000);
    let mut backup = Process::spawn(&mut job.step(&database.plan_with(json!({"port": link.port})), "store mysql"));
    link.wait_for_fault();
    assert_eq!(
        database.sql("SHOW OPEN TABLES WHERE `database` = database() AND `table` = 'z' AND in_use").lines().count(),
        1
    );
    link.resume();
    assert!(backup.wait().success());
}

#[test]
fn a_user_who_may_not_see_everything_fails_the_backup() {
    let database = shop();
    for (rights, words) in [
        ("SELECT, SHOW VIEW, EVENT, EXECUTE", "may not see all triggers"),
        ("SELECT, SHOW VIEW, EVENT, TRIGGER", "may not see all routines"),
        ("SELECT, SHOW VIEW, EVENT, TRIGGER, EXECUTE", "insufficient privileges"),
    ] {
        Job::new().back_up(database.plan_with(json!({"user": database.user(rights)}))).failure(words);
    }
}

#[test]
fn a_copy_uses_its_own_sequences_and_not_the_sources() {
    let (job, source, copy) = (Job::new(), shop(), Database::absent("mysql"));
    job.back_up(with(source.plan(), json!({"rehearse": true}))).success();
    source.destroy();
    job.restore(copy.plan()).success();
    assert_eq!(copy.sql("INSERT INTO parents VALUES (); SELECT min(id) FROM parents"), "1");
}

#[test]
fn a_user_confined_to_its_database_restores_it_and_loses_nothing_by_a_dump_that_does_not_load() {
    let (good, bad, database, broken) = (Job::new(), Job::new(), plainly_named(), Database::empty("mysql"));
    let user = database.user("ALL");
    database.sql(
        &SCHEMA
            .replace("CREATE TRIGGER", &format!("CREATE DEFINER={user} TRIGGER"))
            .replace("CREATE EVENT", &format!("CREATE DEFINER={user} EVENT")),
    );
    let other = plainly_named();
    other.sql("CREATE SEQUENCE gone_numbers");
    broken.sql(&format!("CREATE TABLE t (n int DEFAULT nextval({}.gone_numbers))", other.quoted()));
    let (before, plan) = (database.contents(), overwriting(database.plan_with(json!({"user": user}))));
    good.back_up(plan.clone()).success();
    bad.back_up(broken.plan()).success();
    other.destroy();

    bad.restore(overwriting(database.plan())).failure("the dump does not load");
    bad.restore(plan.clone()).failure("gone_numbers");
    assert_eq!(database.contents(), before);
    database.sql("DELETE FROM parents WHERE id <> 100; CREATE TABLE later (n int)");
    good.restore(plan).success();
    assert_eq!(database.contents(), before);
}

#[test]
fn a_restore_that_was_killed_or_is_not_yet_released_can_be_undone() {
    let (job, source, target) = (Job::new(), Database::filled("mysql"), shop());
    let (before, plan) = (target.contents(), overwriting(target.plan()));
    job.back_up(source.plan()).success();
    job.run(&plan, ["verify", "restore mysql", "undo mysql"]).success();
    assert_eq!(target.contents(), before);

    // The dump has about 1 MB, and is loaded on trial first.
    let link = Link::to(target.port, Fault::Stall, 1_500_000);
    let killed =
        Process::spawn(&mut job.step(&overwriting(target.plan_with(json!({"port": link.port}))), "restore mysql"));
    link.wait_for_fault();
    drop((killed, link));
    Job::new().back_up(target.plan()).failure("holds a restore that did not finish");
    job.run(&plan, ["undo mysql"]).success();
    assert_eq!(target.contents(), before);
}

/// The trigger `stale` needs the column `a.extra`.
const TRIGGERS: &str = "
    CREATE TABLE a (n int, extra int); CREATE TABLE b (n int);
    CREATE TRIGGER stale BEFORE INSERT ON a FOR EACH ROW SET NEW.extra = 1;
    CREATE TRIGGER sound BEFORE INSERT ON a FOR EACH ROW SET NEW.N = 1;
    CREATE EVENT tidy ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM b";

#[test]
fn a_trigger_that_names_a_dropped_column_fails_a_backup_and_refuses_a_restore() {
    let (job, database) = (Job::new(), plainly_named());
    database.sql(TRIGGERS);
    job.back_up(database.plan()).success();
    database.sql("ALTER TABLE a DROP extra");
    let (before, plan) = (database.contents(), overwriting(database.plan()));
    let words = "the trigger stale could not be created again, as the table a has no column extra";
    Job::new().back_up(database.plan()).failure(words);
    job.run(&plan, ["verify", "inspect mysql"]).failure(words);
    assert_eq!(database.contents(), before);
    database.sql("DROP TRIGGER stale");
    job.restore(plan).success();
}

#[test]
fn an_undo_puts_back_all_that_it_can_and_does_not_block_the_next_restore() {
    let (job, database) = (Job::new(), plainly_named());
    database.sql(TRIGGERS);
    let (before, plan) = (database.contents(), overwriting(database.plan()));
    job.back_up(database.plan()).success();
    job.run(&plan, ["verify", "restore mysql"]).success();
    let aside = database.sql(
        "SELECT table_name FROM information_schema.columns \
         WHERE table_schema = database() AND column_name = 'extra' AND table_name <> 'a'",
    );
    database.sql(&format!("ALTER TABLE {aside} DROP extra"));

    for steps in [&["undo mysql"][..], &["restore mysql", "undo mysql"]] {
        job.run(&plan, steps).failure("cannot put back the trigger stale");
        let programs = database.sql(
            "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = database(); \
             SELECT event_name FROM information_schema.events WHERE event_schema = database()",
        );
        assert_eq!(programs, "sound\ntidy");
    }
    job.restore(plan).success();
    assert_eq!(database.contents(), before);
}

#[test]
fn grants_on_routines_outlast_a_restore_and_its_undoing_or_are_reported() {
    let (job, database) = (Job::new(), plainly_named());
    let (owner, caller) = (database.user("ALL"), database.user("SELECT"));
    database.sql(&format!(
        "CREATE DEFINER={owner} PROCEDURE pé() DO 0; GRANT EXECUTE ON PROCEDURE pé TO {caller} WITH GRANT OPTION"
    ));
    let grants = || database.sql(&format!("SHOW GRANTS FOR {caller}"));
    let (before, plan) = (grants(), overwriting(database.plan()));
    job.back_up(database.plan()).success();
    for last in ["undo mysql", "release mysql"] {
        for step in ["verify", "restore mysql", last] {
            let outcome = job.run(&plan, [step]);
            assert_eq!((outcome.code, &outcome.out["warnings"]), (0, &json!(null)), "{}", outcome.stderr);
            assert_eq!(grants(), before, "{step}");
        }
    }

    let confined = job.run(&overwriting(database.plan_with(json!({"user": owner}))), ["restore mysql"]);
    assert!(confined.stdout.contains("any grants on single routines"), "{}", confined.stderr);
}

#[test]
fn events_stay_disabled_until_all_targets_are_restored() {
    let (job, source, target) = (Job::new(), plainly_named(), plainly_named());
    let user = source.user("ALL");
    source.sql(&format!(
        "SET NAMES latin1, time_zone = '+02:00', sql_mode = 'ANSI_QUOTES';
         CREATE DEFINER={user} EVENT bill ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' COMMENT 'daily' DO DO 1;
         CREATE EVENT paused ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DISABLE DO DO 2;
         ALTER DATABASE COLLATE utf8mb4_bin"
    ));
    let events = |database: &Database, columns: &str| {
        database.sql(&format!(
            "SELECT {columns} FROM information_schema.events WHERE event_schema = database() ORDER BY event_name"
        ))
    };
    job.back_up(source.plan()).success();
    job.run(&target.plan(), ["verify", "restore mysql"]).success();
    assert_eq!(events(&target, "status"), "DISABLED\nDISABLED");
    job.run(&target.plan(), ["release mysql"]).success();
    let all = "status, definer, time_zone, starts, sql_mode, character_set_client, event_comment, event_definition, \
               database_collation, @@collation_database";
    assert_eq!(events(&target, all), events(&source, all));
}

#[test]
fn tables_and_rows_that_were_made_with_checks_off_are_restored() {
    let (job, source, target) = (Job::new(), Database::empty("mysql"), Database::empty("mysql"));
    let columns: Vec<String> = (0..80).map(|index| format!("c{index} varchar(50)")).collect();
    source.sql(&format!(
        "SET innodb_strict_mode = 0, check_constraint_checks = 0; CREATE TABLE wide ({});
         CREATE TABLE t (n int CHECK (n > 0), j json); INSERT INTO t VALUES (-1, '{{')",
        columns.join(", ")
    ));
    job.back_up(source.plan()).success();
    job.restore(target.plan_with(json!({"user": target.user("ALL")}))).success();
    assert_eq!(target.contents(), source.contents());
}
