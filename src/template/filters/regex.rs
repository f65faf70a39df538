//! Filters that use Python's regular expressions.

use std::sync::Arc;

use super::Filter;
use crate::template::call::Call;
use crate::template::python::regex::{self, Anchor, Flags, Regex};
use crate::template::python::sequence::tuple;
use crate::template::{Error, limits};
use crate::value::{List, Value};

pub const FILTERS: &[Filter] = &[
    Filter::new(
        "regex_replace(pattern='', replacement='', ignorecase=False, multiline=False, count=0, mandatory_count=0)",
        "With each match replaced.",
        replace,
    ),
    Filter::new(
        "regex_search(regex, *groups, ignorecase=False, multiline=False, **ignored)",
        "The first match, or a list of the `groups` asked for; null if there is none.",
        search,
    ),
    Filter::new("regex_findall(regex, multiline=False, ignorecase=False)", "Every match, or its groups.", find_all),
    Filter::new("regex_escape(re_type='python')", "Escaped to match itself, for `python` or `posix_basic`.", |call| {
        let escaped = |c| "].[^$*\\".contains(c).then_some('\\').into_iter().chain([c]);
        match call.str("re_type")? {
            "python" => Ok(regex::escape(&call.text()).into()),
            "posix_basic" => Ok(call.text().chars().flat_map(escaped).collect::<String>().into()),
            other => Err(call.refusal(format_args!("cannot escape for `{other}`"))),
        }
    }),
];

/// The pattern in the argument `name`, with the `ignorecase` and `multiline` arguments.
pub fn compiled(call: &Call<'_>, name: &str) -> Result<Arc<Regex>, Error> {
    Regex::new(
        call.str(name)?,
        Flags { ignore_case: call.flag("ignorecase"), multi_line: call.flag("multiline"), dot_all: false },
    )
}

fn replace(call: &Call<'_>) -> Result<Value, Error> {
    let (text, count) =
        compiled(call, "pattern")?.replace(&call.text(), call.str("replacement")?, call.count("count")?)?;
    if call.flag("mandatory_count") && *call.arg("mandatory_count") != Value::from(count) {
        return Err(
            call.refusal(format_args!("should match {} times, but matches {count} times", call.arg("mandatory_count")))
        );
    }
    Ok(text.into())
}

fn search(call: &Call<'_>) -> Result<Value, Error> {
    let (regex, text) = (compiled(call, "regex")?, call.text());
    let names = call.rest.iter().map(|reference| {
        let name = reference.as_str().and_then(|reference| match reference.strip_prefix("\\g<") {
            Some(named) => named.split_once('>').map(|(name, _)| name),
            None => reference.strip_prefix('\\')?.split(|c: char| !c.is_ascii_digit()).next().filter(|n| !n.is_empty()),
        });
        name.ok_or_else(|| call.refusal("takes groups written as `\\1` or `\\g<name>`"))
    });
    let names: Vec<_> = names.collect::<Result<_, _>>()?;
    let Some(found) = regex.find(&text, Anchor::Anywhere)? else { return Ok(Value::Null) };
    if names.is_empty() {
        return Ok(found.group(0).into());
    }
    let index = |name| {
        regex.group_index(name).ok_or_else(|| call.refusal(format_args!("found no group `{name}` in its pattern")))
    };
    names.into_iter().map(|name| Ok(found.group(index(name)?))).collect()
}

fn find_all(call: &Call<'_>) -> Result<Value, Error> {
    let (regex, text, mut all) = (compiled(call, "regex")?, call.text(), List::new());
    for found in regex.find_all(&text) {
        let found = found?;
        let group = |index| found.group(index).unwrap_or_default();
        all.push(match regex.group_count() {
            only @ (0 | 1) => group(only).into(),
            several => tuple((1..=several).map(group)),
        });
        limits::check_size(Value::List(all.clone()).summary().size as usize)?;
    }
    Ok(all.into())
}
