//! `replace`.

use std::ops::Range;

use super::{Edited, LINEINFILE, TARGET, edit};
use crate::modules::builtin::files::{self, ATTRIBUTES};
use crate::modules::{Args, Failure, Module, Param, Type};
use crate::template::python::regex::{Anchor, Flags, Regex};
use crate::value::map;

const PARAMS: &[Param] = &[
    Param::new("regexp", Type::Str, "What to replace; `^` and `$` match at each line.").required(),
    Param::new("replace", Type::Str, "What to put there; `\\1` is a group. By default, nothing."),
    Param::new("after", Type::Str, "Replace only after this pattern."),
    Param::new("before", Type::Str, "Replace only before this pattern."),
    Param::new("encoding", Type::Str, "The file's encoding.").choices(&["utf-8", "UTF-8", "utf8"]),
];

pub static REPLACE: Module = Module {
    name: "ansible.builtin.replace",
    summary: "Replaces every match of a pattern in a file.",
    params: &[TARGET, PARAMS, ATTRIBUTES],
    run: |call| Box::pin(files::run(call, |job| edit(job, replaced))),
    ..LINEINFILE
};

fn replaced(args: &Args, text: &str) -> Edited {
    let regex = Regex::new(args.text("regexp"), Flags { multi_line: true, ..Flags::default() })?;
    let (mut new, mut count) = (text.to_owned(), 0);
    if let Some(section) = section(args, text)? {
        let replacement;
        (replacement, count) = regex.replace(&text[section.clone()], args.text("replace"), 0)?;
        new.replace_range(section, &replacement);
    }
    Ok((new, map! { "msg" => format!("{count} replacements made"), "rc" => 0 }))
}

/// What lies after the first `after` and before the next `before`; or, with no `after`, before the last `before`.
fn section(args: &Args, text: &str) -> Result<Option<Range<usize>>, Failure> {
    let pattern = match (args.text("after"), args.text("before")) {
        ("", "") => return Ok(Some(0..text.len())),
        ("", before) => format!(r"\A(?P<subsection>.*){before}"),
        (after, "") => format!("{after}(?P<subsection>.*)"),
        (after, before) => format!("{after}(?P<subsection>.*?){before}"),
    };
    let regex = Regex::new(&pattern, Flags { dot_all: true, ..Flags::default() })?;
    let section = regex.find(text, Anchor::Anywhere)?.and_then(|found| found.group(regex.group_index("subsection")?));
    Ok(section.map(|section| {
        let start = section.as_ptr().addr() - text.as_ptr().addr();
        start..start + section.len()
    }))
}
