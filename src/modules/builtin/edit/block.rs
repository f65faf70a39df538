//! `blockinfile`.

use super::{Edited, LINEINFILE, Lines, PLACEMENT, TARGET, edit, with_line_break};
use crate::modules::builtin::files::{self, ATTRIBUTES};
use crate::modules::{Args, Failure, Module, Param, Type};
use crate::template::python::regex::{Anchor, Flags, Regex};
use crate::value::map;

const PARAMS: &[Param] = &[
    Param::new("block", Type::Str, "The lines between the markers. With none, the block is removed.")
        .aliases(&["content"]),
    Param::new("marker", Type::Str, "The line at each end.").default("# {mark} ANSIBLE MANAGED BLOCK"),
    Param::new("marker_begin", Type::Str, "`{mark}` in the first marker.").default("BEGIN"),
    Param::new("marker_end", Type::Str, "`{mark}` in the second marker.").default("END"),
    Param::new("prepend_newline", Type::Bool, "Keep an empty line before the block."),
    Param::new("append_newline", Type::Bool, "Keep an empty line after the block."),
];

pub static BLOCKINFILE: Module = Module {
    name: "ansible.builtin.blockinfile",
    summary: "Adds, replaces or removes lines between two markers in a file.",
    params: &[TARGET, PARAMS, PLACEMENT, ATTRIBUTES],
    run: |call| Box::pin(files::run(call, |job| edit(job, with_block))),
    ..LINEINFILE
};

fn with_block(args: &Args, text: &str) -> Edited {
    let lines = Lines::of(text);
    let [begin, end] =
        ["marker_begin", "marker_end"].map(|mark| args.text("marker").replace("{mark}", args.text(mark)));
    let position = |marker: &str| lines.0.iter().rposition(|line| line.trim_end_matches(['\r', '\n']) == marker);
    let wanted = args.text("state") == "present" && !args.text("block").is_empty();
    let range = match (position(&begin), position(&end)) {
        (Some(begin), Some(end)) => begin.min(end)..begin.max(end) + 1,
        _ if !wanted => return Ok((text.to_owned(), map! { "msg" => "" })),
        _ => insertion_point(args, text, &lines).map(|index| index..index)?,
    };
    if !wanted {
        return Ok((lines.spliced(range, ""), map! { "msg" => "Block removed" }));
    }
    let gap = |option, neighbour: Option<usize>| {
        let touches = neighbour.and_then(|index| lines.0.get(index)).is_some_and(|line| *line != "\n");
        if args.flag(option) && touches { "\n" } else { "" }
    };
    let (above, below) = (gap("prepend_newline", range.start.checked_sub(1)), gap("append_newline", Some(range.end)));
    let block = format!("{above}{begin}\n{}{end}\n{below}", with_line_break(args.text("block")));
    Ok((
        lines.spliced(range, &block),
        map! { "msg" => if text.is_empty() { "File created" } else { "Block inserted" } },
    ))
}

/// A pattern that starts with `(?m)` may span lines, and its first match counts.
fn insertion_point(args: &Args, text: &str, lines: &Lines<'_>) -> Result<usize, Failure> {
    let Some(pattern) = args.str("insertafter").or(args.str("insertbefore")).filter(|p| p.starts_with("(?m)")) else {
        return lines.insertion_point(args);
    };
    let line_of = |offset| text[..offset].matches('\n').count();
    Ok(match Regex::new(pattern, Flags::default())?.find(text, Anchor::Anywhere)? {
        Some(found) if args.get("insertbefore").is_some() => line_of(found.range().start),
        Some(found) => lines.0.len().min(line_of(found.range().end) + 1),
        None => lines.0.len(),
    })
}
