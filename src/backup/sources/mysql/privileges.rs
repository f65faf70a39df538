//! What the user may do. The server hides what a user may not see, with no error, so this has to be asked beforehand.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::Mysql;
use super::client::{Client, identifier};
use super::lexer::{Lexer, Mode, Token};

/// With any of these on a database, a user sees that its routines exist. The dump then fails on one that it cannot read.
const ROUTINE_PRIVILEGES: [&str; 5] =
    ["EXECUTE", "ALTER ROUTINE", "CREATE ROUTINE", "SHOW CREATE ROUTINE", "SHOW_ROUTINE"];

/// A kind of view or stored program, and the account that it runs as.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Program {
    pub kind: String,
    /// Quoted.
    pub definer: String,
}

/// A line of `SHOW GRANTS`.
struct Grant {
    is_revoked: bool,
    privileges: Vec<String>,
    /// A pattern; `None` for the whole server.
    database: Option<String>,
    table: Option<String>,
    grantee: Vec<u8>,
}

/// Those of the user and of its active roles.
struct Grants(Vec<Grant>);

pub fn require_for_backup(client: &mut Client, database: &str) -> Result<()> {
    let grants = Grants::read(client)?;
    for (privilege, objects) in [("SELECT", "tables"), ("TRIGGER", "triggers"), ("EVENT", "events")] {
        let may_see = grants.allow(privilege, Some(database));
        ensure!(may_see, "the user may not see all {objects}: it needs {privilege} on the whole database {database}");
    }
    ensure!(
        grants.show_routines(database),
        "the user may not see all routines: it needs SHOW_ROUTINE (MySQL), SELECT on mysql.proc (MariaDB), \
         or EXECUTE on the database {database} if it is their definer"
    );
    Ok(())
}

/// Requires the rights to set a database's content aside and put it back.
pub fn require_for_restore(client: &mut Client, database: &str, is_empty: bool) -> Result<()> {
    let grants = Grants::read(client)?;
    let for_content = if is_empty { &[][..] } else { &["TRIGGER", "EVENT", "ALTER ROUTINE"] };
    for privilege in ["SELECT", "INSERT", "CREATE", "ALTER", "DROP"].iter().chain(for_content) {
        ensure!(grants.allow(privilege, Some(database)), "the user needs {privilege} on the database {database}");
    }
    Ok(())
}

pub fn may_create_database(client: &mut Client, name: &str) -> Result<bool> {
    let grants = Grants::read(client)?;
    Ok(["CREATE", "DROP", "INSERT", "ALTER"].iter().all(|privilege| grants.allow(privilege, Some(name))))
}

/// Turns off the checks that existing tables and rows may never have passed, as far as the user may.
pub fn relax_checks(client: &mut Client) -> Result<()> {
    if client.rows("SELECT 1 FROM DUAL WHERE version() LIKE '%MariaDB%'")?.len() == 1 {
        return client.execute("SET innodb_strict_mode = 0, check_constraint_checks = 0");
    }
    let grants = Grants::read(client)?;
    if ["SUPER", "SYSTEM_VARIABLES_ADMIN", "SESSION_VARIABLES_ADMIN"].iter().any(|right| grants.allow(right, None)) {
        client.execute("SET innodb_strict_mode = 0")?;
    }
    Ok(())
}

/// Requires that the user can create such programs in `database`, by creating an empty one of each. Which privileges that
/// takes depends on the server's version and on its binary log.
pub fn require_definers(server: &Mysql, database: &str, programs: &BTreeSet<Program>) -> Result<()> {
    const PROBE: &str = "understudy_probe";
    for Program { kind, definer } in programs {
        let (setup, definition, tidying) = match kind.as_str() {
            "VIEW" => ("DO 0".to_owned(), "AS SELECT 1".to_owned(), "VIEW"),
            "FUNCTION" => ("DO 0".to_owned(), "() RETURNS int DETERMINISTIC RETURN 1".to_owned(), "FUNCTION"),
            "EVENT" => ("DO 0".to_owned(), "ON SCHEDULE EVERY 1 DAY DISABLE DO DO 0".to_owned(), "EVENT"),
            "TRIGGER" => (
                format!("CREATE TABLE {PROBE} (n int PRIMARY KEY)"),
                format!("BEFORE INSERT ON {PROBE} FOR EACH ROW DO 0"),
                "TABLE",
            ),
            _ => ("DO 0".to_owned(), "() DO 0".to_owned(), "PROCEDURE"),
        };
        let created = if kind == "TRIGGER" { kind.as_str() } else { tidying };
        let in_new_session = |statements: &str| {
            Client::connect(server)?
                .execute(&format!("USE {}; DROP {tidying} IF EXISTS {PROBE}; {statements}", identifier(database)))
        };
        let probed = in_new_session(&format!("{setup}; CREATE DEFINER={definer} {created} {PROBE} {definition}"));
        let outcome = probed.and(in_new_session("DO 0"));
        outcome
            .with_context(|| format!("the user may not create a {} with the definer {definer}", kind.to_lowercase()))?;
    }
    Ok(())
}

impl Grants {
    fn read(client: &mut Client) -> Result<Grants> {
        Ok(Grants(client.table("SHOW GRANTS")?.iter().filter_map(|[line]| Grant::parse(line)).collect()))
    }

    /// Whether the user has `privilege` on all of `database`, or with `None` on the whole server.
    fn allow(&self, privilege: &str, database: Option<&str>) -> bool {
        let on_database = |grant: &&Grant| grant.table.is_none() && database.is_some_and(|name| grant.covers(name));
        // Of one grantee's patterns that match, the server uses only the most specific.
        let mut by_grantee = BTreeMap::new();
        let mut matching: Vec<&Grant> = self.0.iter().filter(on_database).filter(|grant| !grant.is_revoked).collect();
        matching.sort_by_key(|grant| grant.database.as_ref().map(|pattern| pattern.find('%').unwrap_or(usize::MAX)));
        by_grantee.extend(matching.into_iter().map(|grant| (&grant.grantee, grant)));
        let is_revoked = self.0.iter().filter(on_database).any(|grant| grant.is_revoked && grant.has(privilege));
        let is_global = self.0.iter().any(|grant| grant.database.is_none() && grant.has(privilege));
        (is_global && !is_revoked) || by_grantee.values().any(|grant| grant.has(privilege))
    }

    fn show_routines(&self, database: &str) -> bool {
        let reads_proc =
            |grant: &Grant| grant.covers("mysql") && grant.table.as_deref() == Some("proc") && grant.has("SELECT");
        ROUTINE_PRIVILEGES.iter().any(|privilege| self.allow(privilege, Some(database)))
            || self.allow("SELECT", None)
            || self.0.iter().any(reads_proc)
    }
}

impl Grant {
    /// `None` for a line that grants a role, a routine or a proxy.
    fn parse(line: &str) -> Option<Grant> {
        let tokens: Vec<Token<'_>> = Lexer::new(line.as_bytes(), Mode::default()).collect();
        let on = tokens.iter().position(|token| token.is("ON"))?;
        let [database, dot, table, _, grantee, ..] = &tokens[on + 1..] else { return None };
        let words = |privilege: &[Token<'_>]| privilege.iter().filter_map(Token::name).collect::<Vec<_>>().join(" ");
        dot.is(".").then(|| Grant {
            is_revoked: tokens[0].is("REVOKE"),
            privileges: tokens[1..on].split(|token| token.is(",")).map(words).collect(),
            database: database.name(),
            table: table.name(),
            grantee: grantee.bytes.to_vec(),
        })
    }

    fn has(&self, privilege: &str) -> bool {
        self.privileges.iter().any(|granted| granted == privilege || granted == "ALL PRIVILEGES")
    }

    fn covers(&self, database: &str) -> bool {
        let Some(mut letters) = self.database.as_deref().map(str::chars) else { return false };
        let mut pattern = String::new();
        while let Some(letter) = letters.next() {
            pattern += &match letter {
                '%' => ".*".to_owned(),
                '_' => ".".to_owned(),
                '\\' => regex::escape(&letters.next().unwrap_or(letter).to_string()),
                _ => regex::escape(&letter.to_string()),
            };
        }
        Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(database))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grants_are_read_as_the_server_applies_them() {
        let lines = [
            "GRANT SELECT, EVENT ON *.* TO `u`@`%`",
            "REVOKE EVENT ON `shop_1`.* FROM `u`@`%`",
            "GRANT ALL PRIVILEGES ON `sh%`.* TO `u`@`%`",
            "GRANT INSERT ON `shop\\_1`.* TO `u`@`%`",
            "GRANT TRIGGER ON `shop_1`.`t` TO `u`@`%`",
            "GRANT `writer` TO `u`@`%`",
            "GRANT ALTER ROUTINE ON `shop_1`.* TO `writer`",
        ];
        let grants = Grants(lines.into_iter().filter_map(Grant::parse).collect());
        let allowed = |database| {
            ["SELECT", "EVENT", "TRIGGER", "INSERT", "ALTER ROUTINE"].map(|it| grants.allow(it, Some(database)))
        };
        assert_eq!(allowed("shop_1"), [true, false, false, true, true]);
        assert_eq!(allowed("shed"), [true; 5]);
        assert_eq!(allowed("wiki"), [true, true, false, false, false]);
    }
}
