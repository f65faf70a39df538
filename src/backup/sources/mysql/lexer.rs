//! MySQL's tokens, as far as is needed to tell names and keywords from strings and comments.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    Word,
    /// In backticks.
    QuotedName,
    Text,
    /// The opening of a comment whose content the server runs, such as `/*!50003`.
    ExecutableComment,
    Symbol,
}

#[derive(Clone)]
pub struct Token<'a> {
    pub kind: Kind,
    pub bytes: &'a [u8],
    pub span: Range<usize>,
}

/// The parts of `sql_mode` that change where a token ends.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub no_backslash_escapes: bool,
    pub ansi_quotes: bool,
}

/// Yields tokens, and skips white space and plain comments.
pub struct Lexer<'a> {
    sql: &'a [u8],
    mode: Mode,
    /// Where the next token is looked for. If the input ends inside a token or comment, this stays at its start.
    pub position: usize,
}

impl Mode {
    pub fn of(sql_mode: &str) -> Mode {
        Mode {
            no_backslash_escapes: sql_mode.contains("NO_BACKSLASH_ESCAPES"),
            ansi_quotes: sql_mode.contains("ANSI_QUOTES"),
        }
    }
}

impl Token<'_> {
    pub fn is(&self, word: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.bytes.eq_ignore_ascii_case(word.as_bytes())
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    /// The identifier that it spells, if it can be one.
    pub fn name(&self) -> Option<String> {
        let text = String::from_utf8_lossy(self.bytes);
        match self.kind {
            Kind::Word => Some(text.into_owned()),
            Kind::QuotedName => Some(text[1..text.len() - 1].replace(&text[..1].repeat(2), &text[..1])),
            _ => None,
        }
    }
}

impl<'a> Lexer<'a> {
    pub fn new(sql: &'a [u8], mode: Mode) -> Lexer<'a> {
        Lexer { sql, mode, position: 0 }
    }

    /// The tokens that the server's parser sees.
    pub fn significant(self) -> impl Iterator<Item = Token<'a>> {
        self.filter(|token| token.kind != Kind::ExecutableComment && token.bytes != b"*/")
    }

    /// The length of the quoted token at the start of `rest`.
    fn quoted_length(&self, rest: &[u8], kind: Kind) -> Option<usize> {
        let (quote, has_escapes, mut index) = (rest[0], kind == Kind::Text && !self.mode.no_backslash_escapes, 1);
        loop {
            index += rest.get(index..)?.iter().position(|byte| *byte == quote || (has_escapes && *byte == b'\\'))?;
            if rest[index] == quote && rest.get(index + 1) != Some(&quote) {
                return Some(index + 1);
            }
            index += 2;
        }
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            let rest = &self.sql[self.position..];
            let run =
                |from: usize, test: fn(&u8) -> bool| from + rest[from..].iter().take_while(|byte| test(byte)).count();
            let comment_end = || rest.windows(2).skip(2).position(|pair| pair == b"*/").map(|at| at + 4);
            let (kind, length) = match rest {
                [] => return None,
                [byte, ..] if byte.is_ascii_whitespace() => (None, 1),
                [b'#', ..] | [b'-', b'-', 0..=b' ', ..] => (None, run(1, |byte| *byte != b'\n')),
                // No server has that version: it is a command for MariaDB's client.
                _ if rest.starts_with(b"/*M!999999") => (None, comment_end()?),
                [b'/', b'*', b'!', ..] => (Some(Kind::ExecutableComment), run(3, u8::is_ascii_digit)),
                [b'/', b'*', b'M', b'!', ..] => (Some(Kind::ExecutableComment), run(4, u8::is_ascii_digit)),
                [b'/', b'*', ..] => (None, comment_end()?),
                [b'*', b'/', after @ ..] if !after.starts_with(b"*") => (Some(Kind::Symbol), 2),
                [quote @ (b'`' | b'\'' | b'"'), ..] => {
                    let is_name = *quote == b'`' || (*quote == b'"' && self.mode.ansi_quotes);
                    let kind = if is_name { Kind::QuotedName } else { Kind::Text };
                    (Some(kind), self.quoted_length(rest, kind)?)
                }
                [byte, ..] if is_in_word(byte) => (Some(Kind::Word), run(1, is_in_word)),
                _ => (Some(Kind::Symbol), 1),
            };
            let span = self.position..self.position + length;
            self.position = span.end;
            if let Some(kind) = kind {
                return Some(Token { kind, bytes: &rest[..length], span });
            }
        }
    }
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}
