//! The methods of strings.

use super::Method;
use crate::template::call::{Call, expect};
use crate::template::python::sequence::{self, tuple};
use crate::template::python::{format, text};
use crate::template::{Error, limits};
use crate::value::{Value, is_printable};

pub const METHODS: &[Method] = &[
    Method::bare("lower()", |call| Ok(call.text().to_lowercase().into())),
    Method::bare("upper()", |call| Ok(call.text().to_uppercase().into())),
    Method::bare("casefold()", |call| Ok(call.text().to_uppercase().to_lowercase().into())),
    Method::bare("capitalize()", |call| Ok(text::capitalize(&call.text()).into())),
    Method::bare("title()", |call| Ok(text::title(&call.text()).into())),
    Method::bare("swapcase()", |call| {
        let swap = |c: char| if c.is_uppercase() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() };
        Ok(call.text().chars().map(swap).collect::<String>().into())
    }),
    Method::bare("strip(chars=None, /)", |call| Ok(text::strip(&call.text(), call.optional_str("chars")?).into())),
    Method::bare("lstrip(chars=None, /)", |call| {
        Ok(call.text().trim_start_matches(text::any_of(call.optional_str("chars")?)).into())
    }),
    Method::bare("rstrip(chars=None, /)", |call| {
        Ok(call.text().trim_end_matches(text::any_of(call.optional_str("chars")?)).into())
    }),
    Method::bare("removeprefix(prefix, /)", |call| {
        Ok(call.text().strip_prefix(call.str("prefix")?).unwrap_or(call.input_str()?).into())
    }),
    Method::bare("removesuffix(suffix, /)", |call| {
        Ok(call.text().strip_suffix(call.str("suffix")?).unwrap_or(call.input_str()?).into())
    }),
    Method::bare("split(sep=None, maxsplit=-1)", |call| {
        Ok(text::split(&call.text(), call.optional_str("sep")?, call.int("maxsplit")?)?.into())
    }),
    Method::bare("rsplit(sep=None, maxsplit=-1)", |call| {
        Ok(text::split_from_end(&call.text(), call.optional_str("sep")?, call.int("maxsplit")?)?.into())
    }),
    Method::bare(
        "splitlines(keepends=False)",
        |call| Ok(text::split_lines(&call.text(), call.flag("keepends")).into()),
    ),
    Method::bare("partition(sep, /)", |call| {
        let (whole, sep) = (call.input_str()?, separator(call)?);
        Ok(tuple(whole.split_once(sep).map_or([whole, "", ""], |(head, tail)| [head, sep, tail])))
    }),
    Method::bare("rpartition(sep, /)", |call| {
        let (whole, sep) = (call.input_str()?, separator(call)?);
        Ok(tuple(whole.rsplit_once(sep).map_or(["", "", whole], |(head, tail)| [head, sep, tail])))
    }),
    Method::bare("join(items, /)", |call| {
        let items = sequence::iterate(call.arg("items"))?;
        let pieces = items.iter().map(|item| expect(item, "each item to `join`", "text", Value::as_str));
        text::join(&pieces.collect::<Result<Vec<_>, _>>()?, &call.text()).map(Value::from)
    }),
    Method::bare("replace(old, new, count=-1, /)", |call| {
        text::replace(&call.text(), call.str("old")?, call.str("new")?, call.int("count")?).map(Value::from)
    }),
    Method::bare("format(*values, **named)", |call| {
        format::braces(&call.text(), &call.rest, &call.options.iter().cloned().collect()).map(Value::from)
    }),
    Method::bare("format_map(named, /)", |call| {
        format::braces(&call.text(), &[], expect(call.arg("named"), "`named`", "a mapping", Value::as_map)?)
            .map(Value::from)
    }),
    Method::bare("startswith(sub, start=None, end=None, /)", |call| has_affix(call, |part, sub| part.starts_with(sub))),
    Method::bare("endswith(sub, start=None, end=None, /)", |call| has_affix(call, |part, sub| part.ends_with(sub))),
    Method::bare(
        "find(sub, start=None, end=None, /)",
        |call| Ok(search(call, first)?.map_or((-1).into(), Value::from)),
    ),
    Method::bare(
        "rfind(sub, start=None, end=None, /)",
        |call| Ok(search(call, last)?.map_or((-1).into(), Value::from)),
    ),
    Method::bare("index(sub, start=None, end=None, /)", |call| must_find(call, first)),
    Method::bare("rindex(sub, start=None, end=None, /)", |call| must_find(call, last)),
    Method::bare("count(sub, start=None, end=None, /)", |call| {
        let sub = call.str("sub")?;
        Ok(window(call)?.map_or(0, |(_, part)| part.matches(sub).count()).into())
    }),
    Method::bare("center(width, fillchar=' ', /)", |call| {
        text::center(&call.text(), call.count("width")?, fill(call)?).map(Value::from)
    }),
    Method::bare("ljust(width, fillchar=' ', /)", |call| {
        text::pad(&call.text(), call.count("width")?, fill(call)?, |_| 0).map(Value::from)
    }),
    Method::bare("rjust(width, fillchar=' ', /)", |call| {
        text::pad(&call.text(), call.count("width")?, fill(call)?, |missing| missing).map(Value::from)
    }),
    Method::bare("zfill(width, /)", |call| {
        let (sign, digits) = call.input_str()?.split_at(call.text().starts_with(['+', '-']).into());
        let width = call.count("width")?.saturating_sub(sign.len());
        Ok(format!("{sign}{}", text::pad(digits, width, '0', |missing| missing)?).into())
    }),
    Method::bare("expandtabs(tabsize=8)", expand_tabs),
    Method::bare("encode(encoding='utf-8', errors='strict')", |call| {
        Ok(Value::Bytes(text::encode(&call.text(), call.str("encoding")?)?.into()))
    }),
    Method::bare("isalpha()", |call| all(call, char::is_alphabetic)),
    Method::bare("isalnum()", |call| all(call, char::is_alphanumeric)),
    Method::bare("isdigit()", |call| all(call, |c| c.is_ascii_digit())).aliases(&["isdecimal"]),
    Method::bare("isnumeric()", |call| all(call, char::is_numeric)),
    Method::bare("isspace()", |call| all(call, text::is_space)),
    Method::bare("isascii()", |call| Ok(call.text().is_ascii().into())),
    Method::bare("isprintable()", |call| Ok(call.text().chars().all(is_printable).into())),
    Method::bare("islower()", |call| Ok(text::is_all_in_case(&call.text(), char::is_lowercase).into())),
    Method::bare("isupper()", |call| Ok(text::is_all_in_case(&call.text(), char::is_uppercase).into())),
    Method::bare("istitle()", |call| {
        Ok((call.text().contains(text::is_cased) && text::title(&call.text()) == *call.text()).into())
    }),
    Method::bare("isidentifier()", |call| {
        if call.text().starts_with(char::is_numeric) {
            Ok(false.into())
        } else {
            all(call, |c| c.is_alphanumeric() || c == '_')
        }
    }),
];

pub const OF_BYTES: &[Method] = &[
    Method::bare("decode(encoding='utf-8', errors='strict')", |call| {
        text::decode(bytes(call), call.str("encoding")?).map(Value::from)
    }),
    Method::bare("hex()", |call| Ok(hex::encode(bytes(call)).into())),
];

fn bytes<'c>(call: &'c Call<'_>) -> &'c [u8] {
    if let Value::Bytes(bytes) = &call.input { bytes } else { &[] }
}

fn all(call: &Call<'_>, test: fn(char) -> bool) -> Result<Value, Error> {
    Ok((!call.text().is_empty() && call.text().chars().all(test)).into())
}

fn separator<'c>(call: &'c Call<'_>) -> Result<&'c str, Error> {
    Some(call.str("sep")?)
        .filter(|sep| !sep.is_empty())
        .ok_or_else(|| call.refusal("needs a separator that is not empty"))
}

fn fill(call: &Call<'_>) -> Result<char, Error> {
    call.str("fillchar")?.parse().map_err(|_| call.refusal("fills with exactly one character"))
}

/// The characters from `start` to `end`, and how many come before them. `None` if `start` is past `end`.
fn window<'c>(call: &'c Call<'_>) -> Result<Option<(usize, &'c str)>, Error> {
    let whole = call.input_str()?;
    let (start, end) = (sequence::optional_index(call.arg("start"))?, sequence::optional_index(call.arg("end"))?);
    let length = whole.chars().count();
    let start = start.map_or(0, |start| usize::try_from(start).unwrap_or_else(|_| sequence::bound(start, length)));
    let end = end.map_or(length, |end| sequence::bound(end, length));
    let offset = |position| whole.char_indices().nth(position).map_or(whole.len(), |(offset, _)| offset);
    Ok((start <= end).then(|| (start, &whole[offset(start)..offset(end)])))
}

fn has_affix(call: &Call<'_>, test: fn(&str, &str) -> bool) -> Result<Value, Error> {
    let choices =
        if let Value::Tuple(choices) = call.arg("sub") { choices.to_vec() } else { vec![call.arg("sub").clone()] };
    let window = window(call)?;
    for choice in &choices {
        let affix = expect(choice, "what to look for", "text or a tuple of texts", Value::as_str)?;
        if window.is_some_and(|(_, part)| test(part, affix)) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

type Finder = fn(&str, &str) -> Option<usize>;

fn first(text: &str, sub: &str) -> Option<usize> {
    text.find(sub)
}

fn last(text: &str, sub: &str) -> Option<usize> {
    text.rfind(sub)
}

fn search(call: &Call<'_>, find: Finder) -> Result<Option<usize>, Error> {
    let sub = call.str("sub")?;
    Ok(window(call)?.and_then(|(start, part)| Some(start + part[..find(part, sub)?].chars().count())))
}

fn must_find(call: &Call<'_>, find: Finder) -> Result<Value, Error> {
    search(call, find)?
        .map(Value::from)
        .ok_or_else(|| call.refusal(format_args!("did not find {}", call.arg("sub").repr())))
}

fn expand_tabs(call: &Call<'_>) -> Result<Value, Error> {
    let size = call.count("tabsize")?;
    limits::check_text(call.text().matches('\t').count().saturating_mul(size))?;
    let (mut out, mut column) = (String::new(), 0);
    for c in call.text().chars() {
        let (shown, count) = if c == '\t' { (' ', size - column % size.max(1)) } else { (c, 1) };
        out.extend(std::iter::repeat_n(shown, count));
        column = if matches!(c, '\n' | '\r') { 0 } else { column + count };
    }
    Ok(out.into())
}
