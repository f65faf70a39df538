//! Running a dump so that it reaches one database and no other.
//!
//! A dump names its source database in places: in a trigger as its author wrote it, in a sequence's use, in the
//! `ALTER DATABASE` around a routine. Each such name becomes the target's. A statement of a kind that no dump program
//! writes, or about an object in another database, is refused.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::client::{Client, identifier};
use super::lexer::{Lexer, Token};
use super::privileges::{self, Program};
use super::script::{Script, Statement};
use crate::backup::sources::Restore;

const OBJECT_KINDS: [&str; 8] = ["TABLE", "VIEW", "SEQUENCE", "TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "PACKAGE"];
/// The words after which `a.b` is an object of the database `a`, and not a column of the table `a`.
pub const BEFORE_OBJECT: [&str; 10] =
    ["FROM", "JOIN", "INTO", "UPDATE", "CALL", "REFERENCES", "TABLE", "TRIGGER", "EXISTS", "TRUNCATE"];
/// An `INSERT` is judged by this many tokens. The rest are values.
const INSERT_HEAD_TOKENS: usize = 8;

/// Runs the dump in `database`, which exists and holds none of its objects. Every event is created disabled, since what
/// one does cannot be undone. Returns the names of those that the dump has as enabled.
pub fn load(client: &mut Client, database: &str, restore: &Restore<'_>) -> Result<Vec<String>> {
    privileges::relax_checks(client)?;
    client.execute(&format!("USE {}", identifier(database)))?;
    if let Some(collation) = restore.origin.get("collation") {
        client.execute(&format!("ALTER DATABASE COLLATE {}", identifier(collation)))?;
    }
    // As the dump's preamble assumes.
    client.execute("SET NAMES utf8mb4")?;
    let mut enabled = Vec::new();
    for_each_statement(database, restore, |Confined { sql, trigger, is_enabled_event, .. }| {
        if trigger.is_none() && !is_enabled_event {
            return client.send(&sql);
        }
        // What came before must not pass for this statement's error or rows.
        client.execute("DO 0")?;
        if let Some(trigger) = trigger {
            let created = client.send(&sql).and_then(|()| client.execute("DO 0"));
            return created.with_context(|| format!("cannot create the trigger {trigger}"));
        }
        let before = events_of(client)?;
        client.send(&sql)?;
        enabled.extend(events_of(client)?.into_iter().filter(|event| !before.contains(event)));
        Ok(())
    })?;
    client.reset().map(|()| enabled)
}

/// Of the current database. They are read in hexadecimal, as the dump sets the session's character set.
fn events_of(client: &mut Client) -> Result<BTreeSet<String>> {
    let found =
        client.table("SELECT hex(event_name) FROM information_schema.events WHERE event_schema = database()")?;
    found.iter().map(|[name]| Ok(String::from_utf8(hex::decode(name)?)?)).collect()
}

/// Checks every statement, and runs none. Returns what kinds of stored programs the dump has.
pub fn check(database: &str, restore: &Restore<'_>) -> Result<BTreeSet<Program>> {
    let mut programs = BTreeSet::new();
    for_each_statement(database, restore, |confined| {
        programs.extend(confined.program);
        Ok(())
    })?;
    Ok(programs)
}

#[derive(Default)]
struct Confined {
    sql: Vec<u8>,
    program: Option<Program>,
    /// The name of the trigger that it creates.
    trigger: Option<String>,
    /// Whether the dump has it as enabled. In `sql` it is not.
    is_enabled_event: bool,
}

fn for_each_statement(
    target: &str,
    restore: &Restore<'_>,
    mut visit: impl FnMut(Confined) -> Result<()>,
) -> Result<()> {
    let source = restore.origin.get("database").context("the manifest does not name the database")?;
    let mut script = Script::new((restore.open)()?);
    while let Some(statement) = script.next_statement()? {
        visit(confine(statement, source, target)?)?;
    }
    Ok(())
}

fn confine(Statement { mut sql, mode }: Statement, source: &str, target: &str) -> Result<Confined> {
    let mut lexer = Lexer::new(&sql, mode).significant().peekable();
    let is_insert = lexer.peek().is_some_and(|token| token.is("INSERT"));
    let tokens: Vec<Token<'_>> = lexer.take(if is_insert { INSERT_HEAD_TOKENS } else { usize::MAX }).collect();
    let is = |index: usize, words: &[&str]| tokens.get(index).is_some_and(|token| token.is_any(words));
    let find = |words: &[&str]| tokens.iter().position(|token| token.is_any(words));
    let (mut edits, mut program): (Vec<(Range<usize>, String)>, _) = (Vec::new(), None);
    let (mut trigger, mut is_enabled_event) = (None, false);

    // The positions of the names of what the statement creates, changes or drops.
    let mut subjects = Vec::new();
    if tokens.is_empty() || is(0, &["COMMIT", "UNLOCK"]) {
    } else if is_rocksdb_tuning(&tokens) {
        return Ok(Confined { sql: b"DO 0".to_vec(), ..Confined::default() });
    } else if is(0, &["SET"]) {
        let is_wide = find(&["GLOBAL", "PERSIST", "PERSIST_ONLY", "PASSWORD", "ROLE", "STATEMENT", "SELECT"]).is_some();
        ensure!(!is_wide, "the dump sets something beyond its own session");
    } else if is(0, &["ALTER"]) && is(1, &["DATABASE"]) {
        // With no name, it is about the current database.
        edits.extend(tokens.get(2).map(|name| (name.span.clone(), String::new())));
    } else if is(0, &["DO", "SELECT"]) && is(1, &["SETVAL"]) {
        subjects.push(3);
    } else if is_insert || is(0, &["LOCK"]) || (is(0, &["ALTER", "ANALYZE"]) && is(1, &["TABLE"])) {
        subjects.extend(find(&["INTO", "TABLES", "TABLE"]).map(|index| index + 1));
    } else if let Some(kind) = find(&OBJECT_KINDS).filter(|_| is(0, &["CREATE", "DROP"])) {
        subjects.extend((kind + 1..).find(|index| !is(*index, &["BODY", "IF", "NOT", "EXISTS"])));
        if is(kind, &["TRIGGER"]) {
            subjects.extend(find(&["ON"]).map(|index| index + 1));
            trigger = find(&["BEFORE", "AFTER"]).and_then(|timing| tokens[timing - 1].name());
        }
        if is(kind, &["EVENT"]) {
            let head = &tokens[..find(&["DO"]).unwrap_or_default()];
            edits.extend(
                head.iter().filter(|token| token.is("ENABLE")).map(|token| (token.span.clone(), "DISABLE".into())),
            );
            is_enabled_event = !edits.is_empty();
        }
        program = find(&["DEFINER"]).filter(|definer| *definer < kind && is(definer + 1, &["="])).map(|definer| {
            let parts = tokens[definer + 2..kind].iter().take_while(|token| !token.is_any(&["SQL", "AGGREGATE"]));
            let definer = parts.map(|token| String::from_utf8_lossy(token.bytes)).collect();
            Program { kind: String::from_utf8_lossy(tokens[kind].bytes).to_uppercase(), definer }
        });
    } else {
        bail!(
            "the dump has a statement that could reach another database: {}",
            String::from_utf8_lossy(tokens[0].bytes)
        );
    }

    if is(0, &["DROP", "LOCK"]) {
        subjects.extend((1..tokens.len()).filter(|index| is(index - 1, &[","])));
    }

    let names_source = |index: &usize| tokens[*index].name().is_some_and(|name| name == source);
    let follows_dot = |index: usize| index > 0 && is(index - 1, &[".", "@"]);
    for subject in subjects.iter().filter(|subject| is(**subject + 1, &["."])) {
        let other = tokens[*subject].name().unwrap_or_default();
        ensure!(other == source, "the dump has a statement about another database, {other}");
    }
    let mentions: Vec<usize> = (0..tokens.len()).filter(names_source).collect();
    // If a table or an alias has the database's name, then `name.x` may be one of its columns.
    let is_ambiguous = mentions.iter().any(|index| !is(index + 1, &["."]));
    for index in mentions.into_iter().filter(|index| is(index + 1, &["."]) && !follows_dot(*index)) {
        let is_object = subjects.contains(&index)
            || is(index + 3, &[".", "("])
            || is(index.wrapping_sub(1), &BEFORE_OBJECT)
            || is(index.wrapping_sub(2), &["NEXTVAL", "LASTVAL", "SETVAL"]);
        if source != target && (is_object || !is_ambiguous) {
            edits.push((tokens[index].span.clone(), identifier(target)));
        }
    }

    edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
    for (span, text) in edits {
        sql.splice(span, text.bytes());
    }
    Ok(Confined { sql, program, trigger, is_enabled_event })
}

/// Percona's dump program turns on RocksDB's bulk loading by prepared statements, which cannot be checked. They are only
/// for speed.
fn is_rocksdb_tuning(tokens: &[Token<'_>]) -> bool {
    let names_variable = || tokens.windows(2).any(|pair| pair[0].is("@") && pair[1].bytes.starts_with(b"rocksdb_"));
    tokens[0].is_any(&["PREPARE", "EXECUTE", "DEALLOCATE"])
        || (tokens[0].is_any(&["SELECT", "SET"]) && names_variable())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn confined(sql: &str) -> Result<String> {
        let statement = Statement { sql: sql.into(), mode: Default::default() };
        Ok(String::from_utf8(confine(statement, "shop", "copy")?.sql)?)
    }

    #[test]
    fn the_sources_name_becomes_the_targets_where_it_names_the_database() {
        for (dumped, run) in [
            (
                "CREATE TRIGGER shop.g AFTER INSERT ON `shop`.a DO 'shop.a'",
                "CREATE TRIGGER `copy`.g AFTER INSERT ON `copy`.a DO 'shop.a'",
            ),
            ("CREATE VIEW v AS SELECT shop.id FROM shop.shop", "CREATE VIEW v AS SELECT shop.id FROM `copy`.shop"),
            (
                "CREATE VIEW v AS SELECT * FROM a, shop.b, other.c",
                "CREATE VIEW v AS SELECT * FROM a, `copy`.b, other.c",
            ),
            ("ALTER DATABASE `shop` CHARACTER SET latin1", "ALTER DATABASE  CHARACTER SET latin1"),
            (
                "/*!1 CREATE*/ /*!1 EVENT e ENABLE DO CALL shop.p */",
                "/*!1 CREATE*/ /*!1 EVENT e DISABLE DO CALL `copy`.p */",
            ),
        ] {
            assert_eq!(confined(dumped).unwrap(), run);
        }
    }

    #[test]
    fn a_statement_about_anything_else_is_refused() {
        for sql in [
            "USE other",
            "DROP DATABASE shop",
            "DROP TABLE a, other.b",
            "/*!1 DROP TABLE IF EXISTS other.t */",
            "INSERT INTO other.t VALUES (1)",
            "SET GLOBAL a = 1",
        ] {
            assert!(confined(sql).is_err(), "{sql}");
        }
    }
}
