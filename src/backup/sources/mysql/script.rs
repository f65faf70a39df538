//! Splitting a dump into statements, as the client would.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, ensure};

use super::lexer::{Kind, Lexer, Mode};
use crate::backup::codec::BUFFER_BYTES;

pub struct Script<R> {
    input: BufReader<R>,
    delimiter: Vec<u8>,
    /// What has been read and not yet returned. It ends at the end of a line.
    pending: Vec<u8>,
    /// As the script's last `SET sql_mode` has it.
    mode: Mode,
}

pub struct Statement {
    /// Without its delimiter, or the comments before it.
    pub sql: Vec<u8>,
    pub mode: Mode,
}

impl<R: Read> Script<R> {
    pub fn new(input: R) -> Script<R> {
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        Script { input, delimiter: b";".to_vec(), pending: Vec::new(), mode: Mode::default() }
    }

    /// `None` once the whole input has been read.
    pub fn next_statement(&mut self) -> Result<Option<Statement>> {
        let (mut start, mut scanned) = (None, 0);
        loop {
            let mut lexer = Lexer::new(&self.pending, self.mode);
            lexer.position = scanned;
            let stop = lexer.find(|token| {
                let is_end =
                    token.kind == Kind::Symbol && self.pending[token.span.start..].starts_with(&self.delimiter);
                let is_stop = is_end || (start.is_none() && token.is("DELIMITER"));
                start = start.or((!is_stop).then_some(token.span.start));
                is_stop
            });
            let Some((kind, span)) = stop.map(|token| (token.kind, token.span)) else {
                scanned = lexer.position;
                if self.input.read_until(b'\n', &mut self.pending)? == 0 {
                    ensure!(
                        start.is_none() && scanned == self.pending.len(),
                        "the dump ends in the middle of a statement"
                    );
                    return Ok(None);
                }
                continue;
            };
            if kind == Kind::Word {
                self.delimiter = self.pending[span.end..].trim_ascii().to_vec();
                ensure!(!self.delimiter.is_empty(), "the dump sets an empty delimiter");
                self.pending.clear();
            } else {
                let sql = start.map(|start| self.pending[start..span.start].to_vec());
                self.pending.drain(..span.start + self.delimiter.len());
                if let Some(sql) = sql {
                    let mode = self.mode;
                    self.follow_sql_mode(&sql);
                    return Ok(Some(Statement { sql, mode }));
                }
            }
            scanned = 0;
        }
    }

    /// A dump sets a stored program's mode as a literal, and afterwards its own from a variable.
    fn follow_sql_mode(&mut self, sql: &[u8]) {
        let mut tokens = Lexer::new(sql, self.mode).significant();
        if tokens.next().is_some_and(|token| token.is("SET"))
            && tokens.next().is_some_and(|token| token.is("sql_mode"))
            && let Some(value) = tokens.nth(1)
        {
            self.mode = Mode::of(&String::from_utf8_lossy(value.bytes));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Result<Vec<String>> {
        let mut script = Script::new(text.as_bytes());
        std::iter::from_fn(|| script.next_statement().transpose())
            .map(|found| Ok(String::from_utf8(found?.sql)?))
            .collect()
    }

    #[test]
    fn a_delimiter_counts_only_outside_strings_names_and_comments() {
        let text = "/*M!999999\\- sandbox */\n-- it's;\nA ';\n\\';' `;``` /* ; */;B;\nDELIMITER ;;\n/*!1 C; D */;;\nDELIMITER ;\n\
                    SET sql_mode = 'NO_BACKSLASH_ESCAPES';\nE '\\';\n";
        let expected =
            ["A ';\n\\';' `;``` /* ; */", "B", "/*!1 C; D */", "SET sql_mode = 'NO_BACKSLASH_ESCAPES'", "E '\\'"];
        assert_eq!(split(text).unwrap(), expected);
        assert!(split("A;\nB 'cut").is_err());
    }
}
