//! Python's two ways to format, `%` and `str.format`, over one [`Spec`].

mod braces;
mod percent;

pub use braces::braces;
pub use percent::percent;

use super::arithmetic::integer;
use super::text::pad;
use crate::template::Error;
use crate::value::{Value, float_repr};

/// Rust's own formatting stops at 65,535 digits.
const MOST_DIGITS: usize = 10_000;

/// How to write one value.
#[derive(Default)]
struct Spec {
    fill: Option<char>,
    /// `<`, `>`, `^`, or `=` to fill between the sign and the digits.
    align: Option<char>,
    /// What a number that is not negative starts with.
    plus: &'static str,
    alternate: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
}

impl Spec {
    fn text(&self, text: &str) -> Result<String, Error> {
        self.aligned(&text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>(), '<', self.width)
    }

    fn aligned(&self, text: &str, default: char, width: usize) -> Result<String, Error> {
        pad(text, width, self.fill.unwrap_or(' '), |missing| match self.align.unwrap_or(default) {
            '<' => 0,
            '^' => missing / 2,
            _ => missing,
        })
    }

    fn number(&self, value: &Value) -> Result<String, Error> {
        let unfit = || {
            Error::failed(format!("the format `{}` does not fit a '{}'", self.kind.unwrap_or('s'), value.type_name()))
        };
        if self.precision.is_some_and(|digits| digits > MOST_DIGITS) {
            return Err(Error::failed(format!("a number cannot have more than {MOST_DIGITS} digits")));
        }
        let number = value.as_number().ok_or_else(unfit)?;
        let (prefix, digits) = match (integer(value), self.kind) {
            (Some(code), Some('c')) => {
                return self.text(&u32::try_from(code).ok().and_then(char::from_u32).ok_or_else(unfit)?.to_string());
            }
            (Some(whole), None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X')) => self.integer(whole.unsigned_abs()),
            _ => ("", self.float(number.abs()).ok_or_else(unfit)?),
        };
        let head = [if number.is_sign_negative() && !number.is_nan() { "-" } else { self.plus }, prefix].concat();
        let is_zero_filled = (self.fill, self.align) == (Some('0'), Some('='));
        let digits = self.grouped(digits, if is_zero_filled { self.width.saturating_sub(head.len()) } else { 0 })?;
        let written = match self.align {
            Some('=') => head.clone() + self.aligned(&digits, '>', self.width.saturating_sub(head.len()))?.as_str(),
            _ => self.aligned(&(head + digits.as_str()), '>', self.width)?,
        };
        Ok(if self.kind.is_some_and(char::is_uppercase) { written.to_uppercase() } else { written })
    }

    fn integer(&self, size: u128) -> (&'static str, String) {
        let (prefix, digits) = match self.kind {
            Some('b') => ("0b", format!("{size:b}")),
            Some('o') => ("0o", format!("{size:o}")),
            Some('x' | 'X') => ("0x", format!("{size:x}")),
            _ => ("", size.to_string()),
        };
        (if self.alternate { prefix } else { "" }, format!("{digits:0>0$}", self.precision.unwrap_or(0)))
    }

    fn float(&self, size: f64) -> Option<String> {
        let digits = self.precision.unwrap_or(6);
        Some(match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            Some('%') => format!("{:.digits$}%", size * 100.0).to_lowercase(),
            None | Some('e' | 'f' | 'g' | 'n') if !size.is_finite() => float_repr(size),
            None if self.precision.is_none() => float_repr(size),
            Some('f') => format!("{size:.digits$}"),
            Some('e') => scientific(size, digits).into_text(),
            None | Some('g' | 'n') => self.general(size, digits.max(1)),
            _ => return None,
        })
    }

    /// `digits` significant digits, with an exponent only where that is shorter.
    fn general(&self, size: f64, digits: usize) -> String {
        let trimmed = |text: String| match text.contains('.') && !self.alternate {
            true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => text,
        };
        let Scientific { mantissa, exponent } = scientific(size, digits - 1);
        // With no kind, a number always shows a decimal, so it needs an exponent one digit sooner.
        if !(-4..digits as i32 - i32::from(self.kind.is_none())).contains(&exponent) {
            return Scientific { mantissa: trimmed(mantissa), exponent }.into_text();
        }
        let fixed = trimmed(format!("{size:.*}", (digits as i32 - 1 - exponent) as usize));
        if self.kind.is_none() && !fixed.contains('.') { fixed + ".0" } else { fixed }
    }

    /// Puts in the separators. The zeros that fill the number out to `width` get them too.
    fn grouped(&self, digits: String, width: usize) -> Result<String, Error> {
        let Some(separator) = self.grouping else { return Ok(digits) };
        let step = if matches!(self.kind, Some('b' | 'o' | 'x' | 'X')) { 4 } else { 3 };
        let (whole, tail) =
            digits.split_at(digits.find(|c: char| step == 3 && !c.is_ascii_digit()).unwrap_or(digits.len()));
        let room = width.saturating_sub(tail.len());
        let whole = pad(whole, room - room.saturating_sub(1) / (step + 1), '0', |missing| missing)?;
        let separated = whole.char_indices().flat_map(|(at, digit)| {
            (at > 0 && (whole.len() - at).is_multiple_of(step)).then_some(separator).into_iter().chain([digit])
        });
        Ok(separated.chain(tail.chars()).collect())
    }
}

struct Scientific {
    mantissa: String,
    exponent: i32,
}

fn scientific(size: f64, decimals: usize) -> Scientific {
    let text = format!("{size:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    Scientific { mantissa: mantissa.into(), exponent: exponent.parse().unwrap_or(0) }
}

impl Scientific {
    fn into_text(self) -> String {
        format!("{}e{:+03}", self.mantissa, self.exponent)
    }
}

/// Takes the first character of `rest` if it is one of `choices`.
fn take(rest: &mut &str, choices: &str) -> Option<char> {
    let first = rest.chars().next().filter(|first| choices.contains(*first))?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

fn take_number(rest: &mut &str) -> Option<usize> {
    let (digits, tail) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = tail;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

/// `str()`, `repr()` or `ascii()`, by its letter.
fn converted(value: &Value, letter: char) -> String {
    let escaped = |c: char| match c as u32 {
        ..0x80 => c.to_string(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x1_0000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    match letter {
        's' => value.to_string(),
        'r' => value.repr(),
        _ => value.repr().chars().map(escaped).collect(),
    }
}
