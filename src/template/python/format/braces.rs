//! `str.format`.

use super::{Spec, converted, take, take_number};
use crate::template::python::{dates, sequence};
use crate::template::{Error, limits};
use crate::value::{Map, Value};

pub fn braces(template: &str, positional: &[Value], named: &Map) -> Result<String, Error> {
    Formatter { template, positional, named, taken: 0, numbered: false }.expand(template, 0)
}

struct Formatter<'a> {
    template: &'a str,
    positional: &'a [Value],
    named: &'a Map,
    /// How many `{}` have been seen.
    taken: usize,
    numbered: bool,
}

impl Formatter<'_> {
    fn invalid(&self, what: &str) -> Error {
        Error::failed(format!("{what} in the format '{}'", self.template))
    }

    fn expand(&mut self, mut rest: &str, depth: usize) -> Result<String, Error> {
        let mut out = String::new();
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, tail) = rest[at..].split_at(1);
            out += &rest[..at];
            if let Some(tail) = tail.strip_prefix(brace) {
                (out, rest) = (out + brace, tail);
                continue;
            }
            let mut open = 1;
            let closes = |c| {
                open += i32::from(c == '{') - i32::from(c == '}');
                open == 0
            };
            let end =
                tail.find(closes).filter(|_| brace == "{" && depth < 2).ok_or_else(|| self.invalid("a stray brace"))?;
            out += &self.field(&tail[..end], depth)?;
            limits::check_text(out.len())?;
            rest = &tail[end + 1..];
        }
        Ok(out + rest)
    }

    fn field(&mut self, field: &str, depth: usize) -> Result<String, Error> {
        let (path, spec) = field.split_once(':').unwrap_or((field, ""));
        let (path, conversion) = path.split_once('!').map_or((path, None), |(path, letter)| (path, Some(letter)));
        let mut value = self.find(path).ok_or_else(|| self.invalid(&format!("no value for `{{{path}}}`")))?;
        if let Some(mut letter) = conversion {
            value = converted(&value, take(&mut letter, "sra").ok_or_else(|| self.invalid("an unknown conversion"))?)
                .into();
        }
        let layout = self.expand(spec, depth + 1)?;
        match (&value, dates::parts(&value)) {
            _ if layout.is_empty() => Ok(value.to_string()),
            (_, Some((time, offset))) => dates::format(time, offset, &layout),
            (_, None) => match (read_spec(&layout, value.as_str().is_some()), &value) {
                (Some(spec @ Spec { kind: None | Some('s'), plus: "", grouping: None, .. }), Value::Str(text)) => {
                    spec.text(text)
                }
                (
                    Some(Spec { precision: Some(_), kind: None | Some('d' | 'b' | 'o' | 'x' | 'X'), .. }),
                    Value::Int(_),
                ) => Err(self.invalid("a precision for an integer")),
                (Some(spec), _) => spec.number(&value),
                (None, _) => Err(self.invalid(&format!("the invalid specifier `{layout}`"))),
            },
        }
    }

    fn find(&mut self, path: &str) -> Option<Value> {
        let (name, mut rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        self.taken += usize::from(name.is_empty());
        self.numbered |= name.parse::<usize>().is_ok();
        let mut value = match name.parse::<usize>() {
            _ if self.numbered && self.taken > 0 => None,
            _ if name.is_empty() => self.positional.get(self.taken - 1),
            Ok(index) => self.positional.get(index),
            Err(_) => self.named.get(name),
        }?
        .clone();
        while let Some(opener) = take(&mut rest, ".[") {
            let (key, tail) = if opener == '[' {
                rest.split_once(']')?
            } else {
                rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()))
            };
            value = match (opener, key.parse::<u32>(), &value) {
                ('.', _, _) => dates::attribute(&value, key),
                (_, Ok(index), Value::Map(map)) => map.get_key(&index.into()).cloned(),
                (_, Ok(index), _) => sequence::item(&value, index.into()),
                (_, Err(_), _) => value.get(key).cloned(),
            }?;
            rest = tail;
        }
        Some(value)
    }
}

fn read_spec(mut rest: &str, is_text: bool) -> Option<Spec> {
    let mut spec = Spec::default();
    if rest.chars().nth(1).is_some_and(|align| "<>^=".contains(align)) {
        spec.fill = rest.chars().next();
        rest = &rest[spec.fill?.len_utf8()..];
    }
    spec.align = take(&mut rest, "<>^=");
    spec.plus = take(&mut rest, "+- ").map_or("", |sign| match sign {
        '+' => "+",
        ' ' => " ",
        _ => "",
    });
    spec.alternate = take(&mut rest, "#").is_some();
    if take(&mut rest, "0").is_some() {
        spec.fill.get_or_insert('0');
        spec.align.get_or_insert(if is_text { '<' } else { '=' });
    }
    spec.width = take_number(&mut rest).unwrap_or(0);
    spec.grouping = take(&mut rest, ",_");
    if take(&mut rest, ".").is_some() {
        spec.precision = Some(take_number(&mut rest)?);
    }
    spec.kind = take(&mut rest, "sdnbocxXeEfFgG%");
    rest.is_empty().then_some(spec)
}
