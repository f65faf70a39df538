//! `template % values`.

use super::{Spec, converted, take, take_number};
use crate::template::python::{numbers, sequence};
use crate::template::{Error, limits};
use crate::value::Value;

/// `values` is a tuple, a mapping for `%(name)s`, or the only value.
pub fn percent(template: &str, values: &Value) -> Result<String, Error> {
    let invalid = |what: &str| Error::failed(format!("{what} for the format '{template}'"));
    let mut positional = if let Value::Tuple(all) = values { all.to_vec() } else { vec![values.clone()] }.into_iter();
    let (mut out, mut rest) = (String::new(), template);
    while let Some((plain, directive)) = rest.split_once('%') {
        (out, rest) = (out + plain, directive);
        if take(&mut rest, "%").is_some() {
            out.push('%');
            continue;
        }
        let mut named = None;
        if let Some((name, tail)) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
            named = Some(values.get(name).ok_or_else(|| invalid(&format!("there is no `{name}`")))?.clone());
            rest = tail;
        }
        let mut next = || positional.next().ok_or_else(|| invalid("not enough values"));
        let spec = read_spec(&mut rest, &mut next)?.ok_or_else(|| invalid("no known letter follows a `%`"))?;
        out += &write(spec, &named.map_or_else(next, Ok)?)?;
        limits::check_text(out.len())?;
    }
    if positional.next().is_some() && !matches!(values, Value::Map(_) | Value::List(_)) {
        return Err(invalid("too many values"));
    }
    Ok(out + rest)
}

fn read_spec(rest: &mut &str, next: &mut impl FnMut() -> Result<Value, Error>) -> Result<Option<Spec>, Error> {
    let flags: String = std::iter::from_fn(|| take(rest, "-+ #0")).collect();
    let mut amount = |rest: &mut &str| match take(rest, "*") {
        Some(_) => sequence::index(&next()?).map(|amount| amount.unsigned_abs() as usize),
        None => Ok(take_number(rest).unwrap_or(0)),
    };
    let width = amount(rest)?;
    let precision = take(rest, ".").map(|_| amount(rest)).transpose()?;
    take(rest, "hlL");
    Ok(take(rest, "sradiuoxXeEfFgGc").map(|kind| {
        let zeros = flags.contains('0') && !flags.contains('-') && !"srac".contains(kind);
        Spec {
            fill: zeros.then_some('0'),
            align: Some(if flags.contains('-') {
                '<'
            } else if zeros {
                '='
            } else {
                '>'
            }),
            plus: ["+", " "].into_iter().find(|sign| flags.contains(sign)).unwrap_or(""),
            alternate: flags.contains('#'),
            width,
            grouping: None,
            precision,
            kind: Some(if "iu".contains(kind) { 'd' } else { kind }),
        }
    }))
}

fn write(spec: Spec, value: &Value) -> Result<String, Error> {
    match (spec.kind, value) {
        (Some(letter @ ('s' | 'r' | 'a')), _) => spec.text(&converted(value, letter)),
        (Some('c'), Value::Str(text)) if text.chars().count() == 1 => spec.text(text),
        (Some('d'), Value::Float(number)) => spec.number(&numbers::truncate(*number).map_or(value.clone(), Value::Int)),
        _ => spec.number(value),
    }
}
