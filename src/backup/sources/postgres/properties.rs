//! A database's own owner, grants, settings and comment.
//!
//! A dump holds them, but `pg_restore` gives them only to a new database of the source's name. Here they go to the
//! session's database. They are not in the manifest, since a setting may be a secret.

use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::Regex;
use serde_json::json;

use super::archive::Archive;
use super::run_with;
use crate::backup::report;
use crate::backup::sources::Ownership;
use crate::backup::tool::Session;

const ENTRIES: [&str; 4] = ["DATABASE ", "ACL - DATABASE ", "COMMENT - DATABASE ", "SECURITY LABEL - DATABASE "];

/// One statement of a script, after any comments and commands of `psql`.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)(?:\s|--[^\n]*\n|\\[^\n]*\n)*([A-Z](?:[^'";]|'[^']*'|"[^"]*")*);"#).expect("valid")
});
/// A statement about a database: what comes before its name, and what comes after.
static ABOUT_DATABASE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s-u)^((?:[^"]|"[^"]*")*? DATABASE )(?:(?:"[^"]*")+|\w+)(.*)$"#).expect("valid"));

/// With `reset`, what the database had before is removed first. What the user may not set is left out, with a warning.
pub fn apply(session: &mut Session, archive: &Archive<'_>, ownership: Ownership, reset: bool) -> Result<()> {
    let script = archive.script_of(&ENTRIES, &["--create"])?;
    let (mut encoding, mut conforming_strings, mut statements) = (String::from("UTF8"), true, Vec::new());
    for statement in STATEMENT.captures_iter(&script).map(|found| found.extract::<1>().1[0]) {
        if let Some(value) = statement.strip_prefix(b"SET client_encoding = ") {
            encoding = String::from_utf8_lossy(value).replace('\'', "");
        } else if statement == b"SET standard_conforming_strings = off" {
            conforming_strings = false;
        } else if statement.starts_with(b"SET SESSION AUTHORIZATION") || statement.starts_with(b"RESET SESSION") {
            statements.push(json!({"before": hex::encode(statement)}));
        } else if let Some((_, [before, after])) = ABOUT_DATABASE.captures(statement).map(|found| found.extract())
            && !before.starts_with(b"CREATE ")
            && (ownership == Ownership::Keep || !before.starts_with(b"ALTER ROLE "))
        {
            statements.push(json!({"before": hex::encode(before), "after": hex::encode(after)}));
        }
    }
    let argument = json!({
        "statements": statements,
        "encoding": encoding,
        "conformingStrings": conforming_strings,
        "resetSettings": reset,
        "resetGrants": reset && ownership == Ownership::Keep,
    });
    let refused = run_with(session, include_str!("properties.sql"), &argument.to_string())?;
    for reason in serde_json::from_str::<Vec<String>>(&refused)? {
        report::warn(format!("one of the database's own properties was left as it was: {reason}"));
    }
    Ok(())
}
