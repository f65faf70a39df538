//! Filters that lay text out in lines.

use super::Filter;
use crate::template::call::Call;
use crate::template::python::{sequence, text};
use crate::template::{Error, limits};
use crate::value::{Value, try_sort};

const PAGE_WIDTH: usize = 80;

pub const FILTERS: &[Filter] = &[
    Filter::new(
        "wordwrap(width=79, break_long_words=True, wrapstring=None, break_on_hyphens=True)",
        "Each line wrapped to `width`.",
        wordwrap,
    ),
    Filter::new(
        "comment(style='plain', **options)",
        "As a comment: `plain`, `erlang`, `c`, `cblock` or `xml`.",
        comment,
    ),
    Filter::new("pprint()", "As Python's `pprint` shows it.", |call| {
        let mut out = String::new();
        pretty(&with_sorted_keys(&call.input), 0, 0, &mut out)?;
        Ok(out.into())
    }),
];

fn width_of(text: &str) -> usize {
    text.chars().count()
}

fn wordwrap(call: &Call<'_>) -> Result<Value, Error> {
    let width = Some(call.count("width")?)
        .filter(|width| *width > 0)
        .ok_or_else(|| call.refusal("needs a width above zero"))?;
    let wrapper = Wrapper { width, long_words: call.flag("break_long_words"), hyphens: call.flag("break_on_hyphens") };
    let lines: Vec<_> =
        text::split_lines(call.input_str()?, false).into_iter().flat_map(|line| wrapper.wrap(line)).collect();
    text::join(&lines, call.optional_str("wrapstring")?.unwrap_or("\n")).map(Value::from)
}

struct Wrapper {
    width: usize,
    long_words: bool,
    hyphens: bool,
}

impl Wrapper {
    /// The words of `line` and the runs of spaces between them.
    fn pieces<'t>(&self, line: &'t str) -> Vec<&'t str> {
        let is_blank = |c: char| c.is_ascii_whitespace();
        let starts_word = |mut side: Box<dyn Iterator<Item = char> + 't>| {
            side.next().is_some_and(char::is_alphabetic) && side.find(|c| *c != '-').is_some_and(char::is_alphabetic)
        };
        let is_cut = |(at, c): &(usize, char)| match line[..*at].strip_suffix('-') {
            _ if line[..*at].ends_with(is_blank) != is_blank(*c) => true,
            Some(head) if self.hyphens => {
                starts_word(Box::new(head.chars().rev())) && starts_word(Box::new(line[*at..].chars()))
            }
            _ => false,
        };
        let cuts = line.char_indices().skip(1).filter(is_cut).map(|(at, _)| at).chain([line.len()]);
        cuts.scan(0, |start, end| Some(&line[std::mem::replace(start, end)..end])).collect()
    }

    fn wrap(&self, line: &str) -> Vec<String> {
        let (mut waiting, mut lines) = (self.pieces(line), Vec::new());
        waiting.reverse();
        while !waiting.is_empty() {
            waiting.pop_if(|piece| !lines.is_empty() && piece.trim().is_empty());
            let mut taken = self.fill(&mut waiting);
            taken.pop_if(|piece| piece.trim().is_empty());
            lines.extend(Some(taken.concat()).filter(|line| !line.is_empty()));
        }
        if lines.is_empty() { vec![String::new()] } else { lines }
    }

    /// Takes one line's worth from the end of `waiting`.
    fn fill<'t>(&self, waiting: &mut Vec<&'t str>) -> Vec<&'t str> {
        let exceeds = |piece: &str, room: usize| piece.chars().nth(room).is_some();
        let (mut taken, mut room) = (Vec::new(), self.width);
        while let Some(piece) = waiting.pop_if(|piece| !exceeds(piece, room)) {
            room -= width_of(piece);
            taken.push(piece);
        }
        match waiting.last_mut().filter(|piece| exceeds(piece, self.width)) {
            Some(long) if self.long_words => {
                let fits = &long[..long.char_indices().nth(room).map_or(long.len(), |(at, _)| at)];
                let hyphen = fits.rfind('-').filter(|at| self.hyphens && fits[..*at].contains(|c| c != '-'));
                let (head, tail) = long.split_at(hyphen.map_or(fits.len(), |at| at + 1));
                *long = tail;
                taken.push(head);
            }
            Some(_) if taken.is_empty() => taken.extend(waiting.pop()),
            _ => {}
        }
        taken
    }
}

fn comment(call: &Call<'_>) -> Result<Value, Error> {
    let [beginning, decoration, end] = match call.str("style")? {
        "plain" => ["", "# ", ""],
        "erlang" => ["", "% ", ""],
        "c" => ["", "// ", ""],
        "cblock" => ["/*", " * ", " */"],
        "xml" => ["<!--", " - ", "-->"],
        other => return Err(call.refusal(format_args!("has no style `{other}`"))),
    };
    let option = |name, default: &str| call.option(name).map_or_else(|| default.into(), Value::to_string);
    let (newline, decoration) = (option("newline", "\n"), option("decoration", decoration));
    let margin = |name, count| {
        let count = call.option(count).map_or(Ok(1), sequence::index)?.try_into().unwrap_or(0);
        limits::check_items(count).map(|()| vec![option(name, decoration.trim_end()); count])
    };
    let body = text::split(call.input_str()?, Some(&newline), -1)?;
    let blank_until = body.len() - 1;
    let decorated = body.into_iter().enumerate().map(|(index, line)| match line {
        "" if index < blank_until => decoration.trim_end().into(),
        _ => format!("{decoration}{line}"),
    });
    let present = |line: &String| !line.is_empty();
    let prefix = margin("prefix", "prefix_count")?
        .into_iter()
        .filter(present)
        .map(|line| if line == newline { String::new() } else { line });
    let lines = (Some(option("beginning", beginning)).filter(present).into_iter())
        .chain(prefix)
        .chain(decorated)
        .chain(margin("postfix", "postfix_count")?)
        .chain(Some(option("end", end)).filter(present));
    text::join(&lines.collect::<Vec<_>>(), &newline).map(Value::from)
}

fn with_sorted_keys(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(with_sorted_keys).collect(),
        Value::Tuple(items) => Value::Tuple(items.iter().map(with_sorted_keys).collect()),
        Value::Map(map) => {
            let entries = try_sort(map.iter().collect(), |(key, _)| key).unwrap_or_else(|_| map.iter().collect());
            Value::Map(entries.into_iter().map(|(key, value)| (key, with_sorted_keys(value))).collect())
        }
        other => other.clone(),
    }
}

/// Writes `value` from column `indent`, leaving room for `reserved` characters after it.
fn pretty(value: &Value, indent: usize, reserved: usize, out: &mut String) -> Result<(), Error> {
    limits::check_text(out.len())?;
    let mut flat = value.repr();
    let fits = indent + width_of(&flat) + reserved <= PAGE_WIDTH;
    if let Some(text) = value.as_str().filter(|_| !fits) {
        flat = pretty_text(text, indent, reserved);
    }
    let (open, entries, close): (_, Vec<(String, &Value)>, _) = match value {
        _ if fits => ("", Vec::new(), flat.as_str()),
        Value::Map(map) => ("{", map.iter().map(|(key, value)| (key.repr() + ": ", value)).collect(), "}"),
        Value::List(items) => ("[", items.iter().map(|item| (String::new(), item)).collect(), "]"),
        Value::Tuple(items) => {
            ("(", items.iter().map(|item| (String::new(), item)).collect(), if items.len() == 1 { ",)" } else { ")" })
        }
        _ => ("", Vec::new(), flat.as_str()),
    };
    *out += open;
    for (index, (label, item)) in entries.iter().enumerate() {
        if index > 0 {
            *out += &format!(",\n{}", " ".repeat(indent + 1));
        }
        *out += label;
        pretty(
            item,
            indent + 1 + width_of(label),
            if index + 1 == entries.len() { reserved + close.len() } else { 1 },
            out,
        )?;
    }
    *out += close;
    Ok(())
}

/// Long text as several literals, one under another. On its own it gets parentheses around them.
fn pretty_text(whole: &str, indent: usize, reserved: usize) -> String {
    let is_alone = indent == 0;
    let (indent, reserved) = (indent + usize::from(is_alone), reserved + usize::from(is_alone));
    let quoted = |text: &str| Value::from(text).repr();
    let (mut chunks, mut written) = (Vec::new(), 0);
    for line in text::split_lines(whole, true) {
        let (mut start, mut end) = (0, 0);
        while end < line.len() {
            let after = line[end..].trim_start_matches(|c| !text::is_space(c)).trim_start_matches(text::is_space);
            let next = line.len() - after.len();
            let needed = indent
                + width_of(&quoted(&line[start..next]))
                + if written + next == whole.len() { reserved } else { 0 };
            if needed > PAGE_WIDTH && start < end {
                chunks.push(quoted(&line[start..end]));
                start = end;
            }
            end = next;
        }
        chunks.push(quoted(&line[start..]));
        written += line.len();
    }
    let stacked = chunks.join(&format!("\n{}", " ".repeat(indent)));
    match chunks.len() {
        0 | 1 => quoted(whole),
        _ if is_alone => format!("({stacked})"),
        _ => stacked,
    }
}
