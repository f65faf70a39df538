//! The modules that edit a text file. Each is a pure function from the old text to the new, run by [`edit`].

mod block;
mod line;
mod replace;

use std::io::ErrorKind;

pub use block::BLOCKINFILE;
pub use line::LINEINFILE;
pub use replace::REPLACE;

use super::files::{self, Attempt, Attributes, BACKUP, Content, Job, VALIDATE};
use crate::disk;
use crate::modules::{Args, Failure, Param, Type};
use crate::template::python::regex::{Anchor, Flags, Regex};
use crate::value::{Map, map};

const TARGET: &[Param] = &[
    Param::new("path", Type::Path, "The file to edit.").required().aliases(&["dest", "destfile", "name"]),
    BACKUP,
    VALIDATE,
];

const PLACEMENT: &[Param] = &[
    Param::new("state", Type::Str, "Whether it is to be there.").default("present").choices(&["absent", "present"]),
    Param::new("insertafter", Type::Str, "Add it after the last line that matches, or at `EOF`."),
    Param::new("insertbefore", Type::Str, "Add it before the last line that matches, or at `BOF`."),
    Param::new("create", Type::Bool, "Make the file if it is missing."),
];

/// The new text, and the result's keys.
type Edited = Result<(String, Map), Failure>;

fn edit(job: &Job, rewrite: fn(&Args, &str) -> Edited) -> Result<Map, Failure> {
    job.args.at_most_one_of(&["insertbefore", "insertafter"])?;
    let (path, shown) = (files::followed(job.path("path")?), job.args.text("path"));
    let refusal =
        |problem, rc: i32| Err(Failure::new(format!("Path {shown} {problem} !")).with_result(map! { "rc" => rc }));
    let old = match disk::read(&path) {
        Err(error) if error.kind() == ErrorKind::IsADirectory => return refusal("is a directory", 256),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        bytes => Some(String::from_utf8(bytes.attempt("read", &path)?).attempt("edit", &path)?),
    };
    if old.is_none() {
        if !job.args.flag("create") {
            return refusal("does not exist", 257);
        }
        if job.args.text("state") == "absent" {
            return Ok(map! { "changed" => false, "msg" => format!("File {shown} not present") });
        }
        Attributes::default().make_folders(job, path.parent().unwrap_or(&path))?;
    }
    let (new, mut result) = rewrite(&job.args, old.as_deref().unwrap_or_default())?;
    let attributes = Attributes::of(&job.args)?;
    if old.as_ref() == Some(&new) {
        let changed = attributes.apply(job, &path)?;
        let msg = if changed { "ownership, perms or SE linux context changed" } else { "" };
        result.update(&map! { "changed" => changed, "msg" => msg });
    } else {
        result.update(&job.replace(&path, Content::Bytes(new.as_bytes()), &attributes)?);
    }
    Ok(result)
}

/// The lines of a text, each with its line break.
struct Lines<'a>(Vec<&'a str>);

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Lines<'a> {
        Lines(text.split_inclusive('\n').collect())
    }

    fn matching(&self, pattern: &str) -> Result<Vec<usize>, Failure> {
        let (regex, mut indexes) = (Regex::new(pattern, Flags::default())?, Vec::new());
        for (index, line) in self.0.iter().enumerate() {
            indexes.extend(regex.find(line, Anchor::Anywhere)?.map(|_| index));
        }
        Ok(indexes)
    }

    /// Where `insertafter` or `insertbefore` puts new lines. If nothing matches, that is the end.
    fn insertion_point(&self, args: &Args) -> Result<usize, Failure> {
        let (pattern, offset) = args.str("insertbefore").map_or((args.text("insertafter"), 1), |before| (before, 0));
        let found = match pattern {
            "BOF" => return Ok(0),
            "EOF" | "" => None,
            pattern => chosen(args, &self.matching(pattern)?),
        };
        Ok(found.map_or(self.0.len(), |index| index + offset))
    }

    /// The text with `new` in place of the lines in `range`, starting on a line of its own.
    fn spliced(&self, range: std::ops::Range<usize>, new: &str) -> String {
        let before = self.0[..range.start].concat();
        let missing_break = if before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
        [&before, missing_break, new, &self.0[range.end..].concat()].concat()
    }
}

fn chosen(args: &Args, matches: &[usize]) -> Option<usize> {
    if args.flag("firstmatch") { matches.first() } else { matches.last() }.copied()
}

fn with_line_break(text: &str) -> String {
    format!("{}\n", text.strip_suffix('\n').unwrap_or(text))
}
