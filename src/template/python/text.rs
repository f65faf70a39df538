//! Python's string operations, where Rust's differ.

use crate::template::{Error, limits};

pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

/// Matches any of `characters`, or white space if there are none.
pub fn any_of(characters: Option<&str>) -> impl Fn(char) -> bool + Copy {
    move |c| characters.map_or_else(|| is_space(c), |characters| characters.contains(c))
}

pub fn strip<'t>(text: &'t str, characters: Option<&str>) -> &'t str {
    text.trim_matches(any_of(characters))
}

/// `str.splitlines`.
pub fn split_lines(text: &str, keep_ends: bool) -> Vec<&str> {
    let is_break =
        |c| matches!(c, '\n' | '\r' | '\x0b' | '\x0c' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let (mut lines, mut rest) = (Vec::new(), text);
    while let Some((at, found)) = rest.match_indices(is_break).next() {
        let end = at + if rest[at..].starts_with("\r\n") { 2 } else { found.len() };
        lines.push(&rest[..if keep_ends { end } else { at }]);
        rest = &rest[end..];
    }
    lines.extend(Some(rest).filter(|rest| !rest.is_empty()));
    lines
}

/// `str.split`, with at most `limit` cuts if that is not negative.
pub fn split<'t>(text: &'t str, separator: Option<&str>, limit: i64) -> Result<Vec<&'t str>, Error> {
    let pieces = most_pieces(separator, limit)?;
    let found: Vec<_> = match separator {
        Some(separator) => text.splitn(pieces, separator).take(limits::LIST_ITEMS + 1).collect(),
        None => {
            let (mut words, mut rest) = (Vec::new(), text.trim_start_matches(is_space));
            while !rest.is_empty() && words.len() <= limits::LIST_ITEMS {
                let (word, tail) = rest.split_once(is_space).filter(|_| words.len() + 1 < pieces).unwrap_or((rest, ""));
                words.push(word);
                rest = tail.trim_start_matches(is_space);
            }
            words
        }
    };
    limits::check_items(found.len()).map(|()| found)
}

/// `str.rsplit`.
pub fn split_from_end(text: &str, separator: Option<&str>, limit: i64) -> Result<Vec<String>, Error> {
    let separator = separator.map(reversed);
    Ok(split(&reversed(text), separator.as_deref(), limit)?.into_iter().rev().map(reversed).collect())
}

fn most_pieces(separator: Option<&str>, limit: i64) -> Result<usize, Error> {
    match separator {
        Some("") => Err(Error::failed("the separator is empty")),
        _ => Ok(usize::try_from(limit).map_or(usize::MAX, |cuts| cuts + 1)),
    }
}

pub fn reversed(text: &str) -> String {
    text.chars().rev().collect()
}

/// `str.replace`, at most `limit` times if that is not negative.
pub fn replace(text: &str, old: &str, new: &str, limit: i64) -> Result<String, Error> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    if new.len() > old.len() {
        limits::check_text(text.len() + text.matches(old).take(limit).count() * (new.len() - old.len()))?;
    }
    Ok(text.replacen(old, new, limit))
}

pub fn join(pieces: &[impl AsRef<str>], separator: &str) -> Result<String, Error> {
    limits::check_text(pieces.iter().map(|piece| piece.as_ref().len() + separator.len()).sum())?;
    Ok(pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(separator))
}

pub fn capitalize(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).collect::<String>()
        + characters.as_str().to_lowercase().as_str()
}

pub fn is_cased(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase()
}

/// `str.title`, in which any character without case starts a new word.
pub fn title(text: &str) -> String {
    text.split_inclusive(|c| !is_cased(c)).map(capitalize).collect()
}

/// `str.islower` or `str.isupper`: there is a character with case, and all such pass `test`.
pub fn is_all_in_case(text: &str, test: fn(char) -> bool) -> bool {
    text.contains(is_cased) && text.chars().filter(|c| is_cased(*c)).all(test)
}

/// `text` filled out to `width`. Given how much is missing, `on_left` says how much of it goes there.
pub fn pad(text: &str, width: usize, fill: char, on_left: impl Fn(usize) -> usize) -> Result<String, Error> {
    limits::check_text(width)?;
    let missing = width.saturating_sub(text.chars().count());
    let filling = |count| std::iter::repeat_n(fill, count);
    Ok(filling(on_left(missing)).chain(text.chars()).chain(filling(missing - on_left(missing))).collect())
}

/// `str.center`.
pub fn center(text: &str, width: usize, fill: char) -> Result<String, Error> {
    pad(text, width, fill, |missing| missing / 2 + (missing & width & 1))
}

/// `str.encode`.
pub fn encode(text: &str, encoding: &str) -> Result<Vec<u8>, Error> {
    let narrow = |highest: u8| text.chars().map(|c| u8::try_from(c).ok().filter(|byte| *byte <= highest)).collect();
    let bytes = match Encoding::named(encoding)? {
        Encoding::Utf8 => Some(text.into()),
        Encoding::OneByte { highest } => narrow(highest),
        Encoding::Utf16 { big_endian, marked } => {
            let units = marked.then_some(0xfeff).into_iter().chain(text.encode_utf16());
            Some(units.flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
        }
    };
    bytes.ok_or_else(|| Error::failed(format!("the text cannot be encoded as {encoding}")))
}

/// `bytes.decode`, with U+FFFD for what is not valid.
pub fn decode(bytes: &[u8], encoding: &str) -> Result<String, Error> {
    Ok(match Encoding::named(encoding)? {
        Encoding::Utf8 => String::from_utf8_lossy(bytes).into_owned(),
        Encoding::OneByte { highest } => {
            bytes.iter().map(|b| if *b <= highest { char::from(*b) } else { '\u{fffd}' }).collect()
        }
        Encoding::Utf16 { big_endian, marked } => {
            let big_endian = big_endian || (marked && bytes.starts_with(&[0xfe, 0xff]));
            let units = bytes.as_chunks().0.iter().copied().map(if big_endian {
                u16::from_be_bytes
            } else {
                u16::from_le_bytes
            });
            let text = String::from_utf16_lossy(&units.collect::<Vec<_>>());
            text.strip_prefix('\u{feff}').filter(|_| marked).unwrap_or(&text).to_owned()
        }
    })
}

enum Encoding {
    Utf8,
    OneByte { highest: u8 },
    Utf16 { big_endian: bool, marked: bool },
}

impl Encoding {
    fn named(name: &str) -> Result<Encoding, Error> {
        Ok(match name.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => Encoding::Utf8,
            "ascii" | "usascii" => Encoding::OneByte { highest: 0x7f },
            "latin1" | "iso88591" => Encoding::OneByte { highest: 0xff },
            "utf16" => Encoding::Utf16 { big_endian: false, marked: true },
            "utf16le" => Encoding::Utf16 { big_endian: false, marked: false },
            "utf16be" => Encoding::Utf16 { big_endian: true, marked: false },
            _ => return Err(Error::failed(format!("the encoding `{name}` is not supported"))),
        })
    }
}
