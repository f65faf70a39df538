//! A dump in PostgreSQL's custom format, read through `pg_restore`: its table of contents, and its SQL.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::io::{self, Read, Write};
use std::process::{ChildStdout, Command};

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::{SESSION_SETTINGS, literal, major_version};
use crate::backup::codec::{self, BUFFER_BYTES};
use crate::backup::report;
use crate::backup::sources::{Ownership, Restore};
use crate::backup::tool::{self, Session, Tool};

/// `pg_restore` 17 and later write this whatever the server, and older servers refuse it.
const TRANSACTION_TIMEOUT: &[u8] = b"SET transaction_timeout = 0;\n";
const COMMIT: &[u8] = b"\nCOMMIT;\n";
/// The entries that fill materialized views, which `refresh.sql` runs.
const REFRESHES: [&str; 1] = ["MATERIALIZED VIEW DATA "];

pub struct Archive<'a> {
    restore: &'a Restore<'a>,
    ownership: Ownership,
    pub entries: Vec<Entry>,
}

/// A line of `pg_restore --list`.
pub struct Entry {
    id: u32,
    /// The type, schema, name and owner, with spaces between them.
    label: String,
    /// The first entry that it depends on. For a comment or a grant, that is its object.
    parent: Option<u32>,
}

/// The result of `present.sql`.
#[derive(Deserialize)]
struct Present {
    objects: Vec<PresentObject>,
    /// The roles that the user is no member of.
    other_roles: Vec<String>,
}

#[derive(Deserialize)]
struct PresentObject {
    label: String,
    owner: String,
    is_own: bool,
}

impl Entry {
    pub fn is(&self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.label.starts_with(start))
    }

    fn creates(&self, object: &PresentObject) -> bool {
        let owner = self.label.strip_prefix(&object.label).and_then(|rest| rest.strip_prefix(' '));
        owner.is_some_and(|owner| owner == object.owner || !owner.contains(' '))
    }
}

impl<'a> Archive<'a> {
    pub fn open(restore: &'a Restore<'a>, ownership: Ownership) -> Result<Archive<'a>> {
        let mut archive = Archive { restore, ownership, entries: Vec::new() };
        let listing = archive.print(Command::new("pg_restore").args(["--list", "--verbose", "--create"]))?;
        for line in String::from_utf8_lossy(&listing).lines() {
            if let (Some(ids), Some(entry)) = (line.strip_prefix(";\tdepends on: "), archive.entries.last_mut()) {
                entry.parent = ids.split(' ').find_map(|id| id.parse().ok());
            } else if let Some((Ok(id), rest)) = line.split_once("; ").map(|(id, rest)| (id.parse(), rest)) {
                let label = rest.splitn(3, ' ').nth(2).context("cannot read the dump's table of contents")?;
                archive.entries.push(Entry { id, label: label.to_owned(), parent: None });
            }
        }
        Ok(archive)
    }

    /// The SQL of the entries that start in one of these ways, none of which has rows.
    pub fn script_of(&self, starts: &[&str], flags: &[&str]) -> Result<Vec<u8>> {
        let (mut command, _list) = self.converter(self.entries.iter().filter(|entry| entry.is(starts)))?;
        self.print(command.args(flags))
    }

    /// The entries to restore in the database of `session`. Left out are what it has already, and the grants and comments
    /// that only another role could give. That lets an owner restore beside an administrator's extensions.
    pub fn entries_for(&self, session: &mut Session) -> Result<Vec<&Entry>> {
        let present: Present = serde_json::from_str(&session.ask(include_str!("present.sql"))?)?;
        let found = |entry: &Entry| present.objects.iter().find(|object| entry.creates(object));
        let of_others = self.entries.iter().filter(|entry| found(entry).is_some_and(|object| !object.is_own));
        let of_others: HashSet<u32> = of_others.map(|entry| entry.id).collect();
        let endings: Vec<String> = present.other_roles.iter().map(|role| format!(" {role}")).collect();
        let is_for_another = |entry: &Entry| {
            let has_other_owner = || endings.iter().any(|ending| entry.label.ends_with(ending));
            let has_other_parent = entry.parent.is_some_and(|parent| of_others.contains(&parent));
            (entry.is(&["ACL ", "DEFAULT ACL "]) && has_other_owner())
                || (entry.is(&["ACL ", "COMMENT ", "SECURITY LABEL "]) && has_other_parent)
        };
        Ok(self.entries.iter().filter(|entry| found(entry).is_none() && !is_for_another(entry)).collect())
    }

    /// Runs the SQL of `entries` in `session`. With `commit`, the session is in a transaction, which this commits.
    ///
    /// The end of the script, which then holds the `COMMIT`, is passed on only once the whole dump has been read and found
    /// sound. If anything ends sooner, the server rolls back.
    pub fn load(&self, session: &mut Session, entries: &[&Entry], commit: bool) -> Result<()> {
        let unknown_line = (major_version(session)? < 17).then_some(TRANSACTION_TIMEOUT);
        let (mut command, _list) = self.converter(entries.iter().copied().filter(|entry| !entry.is(&REFRESHES)))?;
        let epilogue = self.epilogue()?;
        command.args(commit.then_some("--single-transaction"));
        let mut dump = (self.restore.open)()?;
        session.send(|psql| {
            writeln!(psql, "\\o /dev/null")?;
            let ending = convert(&mut command, &mut dump, |script| copy_all_but_the_end(script, psql, unknown_line))?;
            codec::drain(&mut dump)?;
            let end =
                if commit { ending.windows(COMMIT.len()).rposition(|text| text == COMMIT) } else { Some(ending.len()) };
            let (body, end) = ending.split_at(end.context("pg_restore's script has no COMMIT")?);
            [body, epilogue.as_bytes(), end].iter().try_for_each(|text| psql.write_all(text))?;
            Ok(writeln!(psql, "\\o")?)
        })?;
        session.execute(SESSION_SETTINGS)?;
        let unpopulated = session.ask("SHOW understudy.result")?;
        if !unpopulated.is_empty() {
            report::warn(format!(
                "these materialized views are not populated, as refreshing them fails: {unpopulated}"
            ));
        }
        Ok(())
    }

    /// What runs after the dump's own SQL. It leaves the views that it could not refresh in `understudy.result`.
    fn epilogue(&self) -> Result<String> {
        let mut sql = "\nSET understudy.result = '';\n".to_owned();
        if self.ownership == Ownership::Drop {
            writeln!(sql, "DO {};", literal(include_str!("close_definers.sql")))?;
        }
        if self.entries.iter().any(|entry| entry.is(&REFRESHES)) {
            let script = hex::encode(self.script_of(&REFRESHES, &[])?);
            writeln!(sql, "SET understudy.argument = '{script}'; DO {};", literal(include_str!("refresh.sql")))?;
        }
        Ok(sql)
    }

    /// A `pg_restore` that prints the SQL of `entries`, and the file that lists them for it.
    fn converter<'e>(&self, entries: impl Iterator<Item = &'e Entry>) -> Result<(Command, NamedTempFile)> {
        let mut list = NamedTempFile::new_in(self.restore.work_folder)?;
        list.write_all(entries.map(|entry| format!("{};\n", entry.id)).collect::<String>().as_bytes())?;
        let mut command = Command::new("pg_restore");
        command.args(["--file=-", "--use-list"]).arg(list.path());
        if self.ownership == Ownership::Drop {
            command.args(["--no-owner", "--no-privileges"]);
        }
        Ok((command, list))
    }

    /// What `command` prints, which needs only the start of the dump.
    fn print(&self, command: &mut Command) -> Result<Vec<u8>> {
        convert(command, &mut (self.restore.open)()?, |mut output| {
            let mut printed = Vec::new();
            output.read_to_end(&mut printed).map(|_| printed)
        })
    }
}

/// Feeds `dump` to `command` for as long as it reads, while `consume` takes what it prints.
fn convert(
    command: &mut Command,
    dump: &mut dyn Read,
    consume: impl FnOnce(ChildStdout) -> io::Result<Vec<u8>> + Send,
) -> Result<Vec<u8>> {
    let (mut converter, mut input, output) = Tool::start(command)?;
    let (fed, consumed) = std::thread::scope(|threads| {
        let consumer = threads.spawn(|| consume(output));
        let fed = tool::copy(dump, &mut input);
        drop(input);
        (fed, consumer.join())
    });
    let consumed = consumed.map_err(|_| anyhow!("the reader of pg_restore's output crashed"))??;
    // After a broken pipe, pg_restore has either read all that it needs or has an error of its own.
    fed.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(0) } else { Err(error) })?;
    converter.wait()?;
    Ok(consumed)
}

/// Returns the end: at least [`BUFFER_BYTES`], or all that there was. `omitted` is left out of the script's preamble.
fn copy_all_but_the_end(mut input: impl Read, output: &mut dyn Write, omitted: Option<&[u8]>) -> io::Result<Vec<u8>> {
    const PREAMBLE_BYTES: u64 = 1024;
    let mut held = Vec::new();
    input.by_ref().take(PREAMBLE_BYTES).read_to_end(&mut held)?;
    held =
        held.split_inclusive(|byte| *byte == b'\n').filter(|line| Some(*line) != omitted).flatten().copied().collect();
    while input.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut held)? > 0 {
        let free = held.len().saturating_sub(BUFFER_BYTES);
        output.write_all(&held[..free])?;
        held.drain(..free);
    }
    Ok(held)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_the_server_lacks_is_left_out_of_the_preamble_only() {
        let row = [&[b'x'; 2000][..], b"\n", TRANSACTION_TIMEOUT].concat();
        let script = [b"SET a = 0;\n", TRANSACTION_TIMEOUT, &row].concat();
        let ending = copy_all_but_the_end(&script[..], &mut io::sink(), Some(TRANSACTION_TIMEOUT)).unwrap();
        assert_eq!(ending, [b"SET a = 0;\n", &row[..]].concat());
    }
}
