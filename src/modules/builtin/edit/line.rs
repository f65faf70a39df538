//! `lineinfile`.

use super::{Edited, Lines, PLACEMENT, TARGET, chosen, edit, with_line_break};
use crate::modules::builtin::copy::writes_and_validates;
use crate::modules::builtin::files::{self, ATTRIBUTES, Job};
use crate::modules::{Args, Failure, FreeForm, Module, Param, Type};
use crate::template::python::regex::{Anchor, Flags, Regex, Replacement};
use crate::value::{Map, map};

const PARAMS: &[Param] = &[
    Param::new("line", Type::Str, "The line.").aliases(&["value"]),
    Param::new("regexp", Type::Str, "Replace the last line that matches, or remove all that do.").aliases(&["regex"]),
    Param::new("search_string", Type::Str, "As `regexp`, for plain text."),
    Param::new("backrefs", Type::Bool, "`line` may name the groups of `regexp`, and is never added."),
    Param::new("firstmatch", Type::Bool, "Use the first line that matches, not the last."),
];

pub static LINEINFILE: Module = Module {
    name: "ansible.builtin.lineinfile",
    aliases: &[],
    summary: "Adds, replaces or removes a line of a file.",
    params: &[TARGET, PARAMS, PLACEMENT, ATTRIBUTES],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: writes_and_validates,
    run: |call| Box::pin(files::run(call, lineinfile)),
};

fn lineinfile(job: &Job) -> Result<Map, Failure> {
    job.args.at_most_one_of(&["regexp", "search_string"])?;
    let removing = job.args.text("state") == "absent";
    if removing && !job.path("path")?.exists() {
        return Ok(map! { "changed" => false, "msg" => "file not present" });
    }
    let mut result = edit(job, if removing { without_lines } else { with_line })?;
    let backup = result.remove("backup_file").unwrap_or("".into());
    result.insert("backup", backup);
    Ok(result)
}

fn bare(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

impl Lines<'_> {
    fn satisfying(&self, test: impl Fn(&str) -> bool) -> Vec<usize> {
        (0..self.0.len()).filter(|index| test(self.0[*index])).collect()
    }

    /// The lines that `regexp` or `search_string` picks, if either is given.
    fn searched(&self, args: &Args) -> Result<Option<Vec<usize>>, Failure> {
        let plain = args.str("search_string").map(|text| Ok(self.satisfying(|line| line.contains(text))));
        args.str("regexp").map(|pattern| self.matching(pattern)).or(plain).transpose()
    }
}

fn without_lines(args: &Args, text: &str) -> Edited {
    args.at_least_one_of(&["line", "search_string", "regexp"])?;
    let lines = Lines::of(text);
    let unwanted = lines.searched(args)?.unwrap_or_else(|| lines.satisfying(|line| bare(line) == args.text("line")));
    let kept = (0..lines.0.len()).filter(|index| unwanted.binary_search(index).is_err()).map(|index| lines.0[index]);
    Ok((kept.collect(), map! { "found" => unwanted.len(), "msg" => format!("{} line(s) removed", unwanted.len()) }))
}

fn with_line(args: &Args, text: &str) -> Edited {
    let line = args.str("line").ok_or_else(|| Failure::new("line is required with state=present"))?;
    let lines = Lines::of(text);
    let found = chosen(args, &lines.searched(args)?.unwrap_or_default());
    let replaced = |index: usize, new: &str| {
        Ok((lines.spliced(index..index + 1, &with_line_break(new)), map! { "msg" => "line replaced" }))
    };
    if args.flag("backrefs") {
        let pattern = args.str("regexp").ok_or_else(|| Failure::new("regexp is required with backrefs=true"))?;
        let (regex, index) = (Regex::new(pattern, Flags::default())?, found.unwrap_or(0));
        return match found.map(|index| regex.find(lines.0[index], Anchor::Anywhere)).transpose()?.flatten() {
            Some(groups) => replaced(index, &Replacement::new(line, &regex)?.pieces(&groups).collect::<String>()),
            None => Ok((text.to_owned(), Map::new())),
        };
    }
    if let Some(index) = found.or_else(|| lines.0.iter().rposition(|present| bare(present) == line)) {
        return replaced(index, line);
    }
    let index = lines.insertion_point(args)?;
    Ok((lines.spliced(index..index, &format!("{line}\n")), map! { "msg" => "line added" }))
}
