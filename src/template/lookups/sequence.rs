//! The `sequence` lookup.

use super::options::Options;
use super::within_limit;
use crate::template::python::format::percent;
use crate::template::{Error, LookupCall};
use crate::value::{Map, Value};

const OPTIONS: &[&str] = &["start", "end", "count", "stride", "format"];

pub fn sequence(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let mut items = Vec::new();
    if call.terms.is_empty() {
        return generate(&Options::of(call)?);
    }
    for term in call.terms.iter().map(Value::to_string) {
        let (rest, options) = match short_form(&term) {
            Some(given) => {
                let mut options = Options::of(call)?;
                options.0.update(&given);
                (String::new(), options)
            }
            None => Options::with_term(call, &term, OPTIONS)?,
        };
        if !rest.trim().is_empty() {
            return Err(Error::failed(format!("unrecognized arguments to with_sequence: {rest}")));
        }
        items.extend(generate(&options)?);
    }
    Ok(items)
}

/// `[start-]end[/stride][:format]`.
fn short_form(term: &str) -> Option<Map> {
    let (numbers, format) = term.split_once(':').map_or((term, None), |(numbers, format)| (numbers, Some(format)));
    let (range, stride) = numbers.split_once('/').map_or((numbers, None), |(range, stride)| (range, Some(stride)));
    let (start, end) = range.split_once('-').map_or((None, range), |(start, end)| (Some(start), end));
    let parts = [("start", start), ("end", Some(end)), ("stride", stride), ("format", format)];
    let are_numbers = parts[..3].iter().all(|(_, part)| part.is_none_or(|text| number(text).is_some()));
    are_numbers.then(|| parts.into_iter().filter(|(_, part)| part.is_some()).collect())
}

fn number(text: &str) -> Option<i128> {
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter();
    let (digits, radix) =
        prefixed.filter_map(|(prefix, radix)| Some((text.strip_prefix(prefix)?, radix))).next().unwrap_or((text, 10));
    i64::from_str_radix(digits, radix).ok().map(i128::from)
}

fn generate(options: &Options) -> Result<Vec<Value>, Error> {
    let given = |name| {
        let read =
            |text: String| number(&text).ok_or_else(|| Error::failed(format!("can't parse {name}={text} as integer")));
        options.text(name).map(read).transpose()
    };
    let (start, stride, format) =
        (given("start")?.unwrap_or(1), given("stride")?.unwrap_or(1), options.text_or("format", "%d"));
    let end = match (given("end")?, given("count")?) {
        (None, Some(0)) => return Ok(Vec::new()),
        (None, Some(count)) => start + count * stride - 1,
        (Some(end), None) => end,
        _ => return Err(Error::failed("with_sequence takes either count or end")),
    };
    if (end - start).signum() * stride.signum() < 0 {
        return Err(Error::failed("to count backwards make stride negative, and to count forward positive"));
    }
    if format.matches('%').count() != 1 {
        return Err(Error::failed(format!("bad formatting string: {format}")));
    }
    let count = within_limit((end - start).checked_div(stride).map_or(0, |steps| steps + 1).try_into().ok())?;
    (0..).take(count).map(|step| Ok(percent(&format, &Value::Int(start + step * stride))?.into())).collect()
}
