//! Filters that reshape text.

use super::Filter;
use crate::template::call::Call;
use crate::template::python::sequence::{self, tuple};
use crate::template::python::{format, text};
use crate::template::{Error, limits};
use crate::value::{Text, Value};

pub const FILTERS: &[Filter] = &[
    Filter::new("string()", "The value as text, which then stays text.", |call| Ok(call.text().into_verbatim().into())),
    Filter::new("lower()", "In lower case.", |call| Ok(call.text().to_lowercase().into())),
    Filter::new("upper()", "In upper case.", |call| Ok(call.text().to_uppercase().into())),
    Filter::new("capitalize()", "The first character in upper case, the rest in lower.", |call| {
        Ok(text::capitalize(&call.text()).into())
    }),
    Filter::new("title()", "Each word capitalised.", |call| {
        let ends_word = |c| text::is_space(c) || "-({[<".contains(c);
        Ok(call.text().split_inclusive(ends_word).map(text::capitalize).collect::<String>().into())
    }),
    Filter::new("trim(chars=None)", "Without white space, or `chars`, at either end.", |call| {
        Ok(text::strip(&call.text(), call.optional_str("chars")?).into())
    }),
    Filter::new("center(width=80)", "Centred with spaces.", |call| {
        text::center(&call.text(), call.count("width")?, ' ').map(Value::from)
    }),
    Filter::new("replace(old, new, count=None)", "With `old` replaced by `new`.", |call| {
        let limit = call.optional("count").map_or(Ok(-1), |_| call.int("count"))?;
        text::replace(&call.text(), &call.arg("old").to_string(), &call.arg("new").to_string(), limit).map(Value::from)
    }),
    Filter::new("split(sep=None, maxsplit=-1)", "The pieces between separators, or the words.", |call| {
        Ok(text::split(call.input_str()?, call.optional_str("sep")?, call.int("maxsplit")?)?.into())
    }),
    Filter::new("format(*values, **named)", "Fills in a `%` format.", |call| {
        let values = match (&call.rest[..], &call.options[..]) {
            (values, []) => tuple(values),
            ([], named) => Value::Map(named.iter().cloned().collect()),
            _ => return Err(call.refusal("takes values by position or by name, not both")),
        };
        format::percent(&call.text(), &values).map(Value::from)
    }),
    Filter::new(
        "indent(width=4, first=False, blank=False)",
        "Indents each line but the first, and blank ones.",
        indent,
    ),
    Filter::new(
        "truncate(length=255, killwords=False, end='...', leeway=5)",
        "Shortened, if over `length` by more than `leeway`.",
        truncate,
    ),
    Filter::new("wordcount()", "How many words there are.", |call| {
        Ok(call.text().split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).count().into())
    }),
    Filter::new("quote()", "Quoted as one word for a shell.", |call| {
        let word = if call.input.is_null() { Text::default() } else { call.text() };
        let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
        Ok(if is_plain { word.as_str().into() } else { format!("'{}'", word.replace('\'', r#"'"'"'"#)).into() })
    }),
];

fn indent(call: &Call<'_>) -> Result<Value, Error> {
    let margin = match call.arg("width") {
        Value::Str(margin) => margin.to_string(),
        _ => text::pad("", call.count("width")?, ' ', |_| 0)?,
    };
    let whole = format!("{}\n", call.input_str()?);
    let lines = text::split_lines(&whole, false);
    limits::check_text(lines.len().saturating_mul(margin.len()))?;
    let mut out = String::with_capacity(whole.len() + lines.len() * margin.len());
    let (first, blank) = (call.flag("first"), call.flag("blank"));
    for (index, line) in lines.into_iter().enumerate() {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        out.extend([if index == 0 { "" } else { "\n" }, if is_indented { &margin } else { "" }, line]);
    }
    Ok(out.into())
}

fn truncate(call: &Call<'_>) -> Result<Value, Error> {
    let (length, end) = (call.count("length")?, call.str("end")?);
    let leeway = call.optional("leeway").map_or(Ok(5), |_| call.count("leeway"))?;
    let room = length
        .checked_sub(end.chars().count())
        .ok_or_else(|| call.refusal("needs a length that has room for `end`"))?;
    if sequence::length(&call.input)? <= length + leeway {
        return Ok(call.input.clone());
    }
    let kept: String = call.input_str()?.chars().take(room).collect();
    let whole_words =
        kept.rsplit_once(' ').filter(|_| !call.flag("killwords")).map_or(kept.as_str(), |(words, _)| words);
    Ok(format!("{whole_words}{end}").into())
}
