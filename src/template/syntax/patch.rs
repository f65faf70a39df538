//! Adjusts a template's text so that minijinja parses it as Jinja2 would, and refuses what would overflow its stack.
//!
//! The parser sees only the patched copy. Text and strings are read back from the original, by position.

use minijinja::machinery::{Span, Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use super::{Dialect, Fault};
use crate::template::limits;

/// Stands for a backslash. The lexer accepts it in text and strings, and nowhere else.
const MASK: char = '\x7f';

pub struct Patched {
    pub text: String,
    /// For each insertion, where it ends in `text` and how much has been inserted up to there.
    insertions: Vec<(u32, u32)>,
    header: u32,
}

impl Patched {
    /// `header` is the length of what `source` starts with that is not to be parsed.
    pub fn new(source: &str, header: usize, dialect: &Dialect, config: &SyntaxConfig) -> Result<Patched, Fault> {
        let mut masked = mask_backslashes(&source[header..]);
        let mut survey = Survey { dialect, insertions: Vec::new(), blanks: Vec::new(), elifs: 0 };
        survey.template(&masked, config).map_err(|fault| Fault { at: fault.at + header as u32, ..fault })?;
        survey.blanks.iter().for_each(|at| masked.replace_range(*at as usize..=*at as usize, " "));
        survey.insertions.sort_by_key(|(at, _)| *at);

        let mut patched = Patched { text: String::new(), insertions: Vec::new(), header: header as u32 };
        let mut copied = 0;
        for (at, inserted) in survey.insertions {
            patched.text.extend([&masked[copied..at as usize], inserted]);
            patched.insertions.push((patched.text.len() as u32, patched.text.len() as u32 - at));
            copied = at as usize;
        }
        patched.text += &masked[copied..];
        Ok(patched)
    }

    /// Where an offset of the patched text is in the original.
    pub fn original(&self, offset: u32) -> u32 {
        let passed = self.insertions.partition_point(|(end, _)| *end <= offset);
        self.header + offset - self.insertions[..passed].last().map_or(0, |(_, inserted)| *inserted)
    }
}

/// Hides each backslash, with the quote or backslash that it escapes. Python's escapes are not minijinja's.
pub fn mask_backslashes(text: &str) -> String {
    let mut escaped = false;
    let mask = |c| {
        let hidden = c == '\\' || (escaped && matches!(c, '\'' | '"'));
        escaped = c == '\\' && !escaped;
        if hidden { MASK } else { c }
    };
    text.chars().map(mask).collect()
}

type Tokens<'a> = [(Token<'a>, Span)];

struct Survey<'a> {
    dialect: &'a Dialect,
    insertions: Vec<(u32, &'static str)>,
    /// The offsets of one-character tokens to leave out.
    blanks: Vec<u32>,
    elifs: usize,
}

impl Survey<'_> {
    fn template(&mut self, text: &str, config: &SyntaxConfig) -> Result<(), Fault> {
        let mut tag = Vec::new();
        // The parser reports a lexing error when it gets there, so the unfinished tag is measured too.
        for (token, span) in tokenize(text, false, config.clone()).map_while(Result::ok) {
            match token {
                Token::TemplateData(_) | Token::VariableStart | Token::BlockStart => tag.clear(),
                Token::VariableEnd => self.expression(&tag)?,
                Token::BlockEnd => self.statement(&tag)?,
                token => tag.push((token, span)),
            }
        }
        check_chains(&tag)
    }

    fn expression(&mut self, tag: &Tokens<'_>) -> Result<(), Fault> {
        self.bracket_tuple(tag);
        self.unary_plus(tag);
        check_chains(tag)
    }

    fn statement(&mut self, tag: &Tokens<'_>) -> Result<(), Fault> {
        let Some(((Token::Ident(keyword), span), mut rest)) = tag.split_first() else { return check_chains(tag) };
        // Jinja2 allows Python's colon, as in `{% if x: %}`.
        if let [head @ .., (Token::Colon, colon)] = rest {
            self.blanks.push(colon.start_offset);
            rest = head;
        }
        let refuse = |message: String| Err(Fault { message, at: span.start_offset });
        let needs = |name| refuse(format!("`{keyword}` needs `jinja2.ext.{name}` in the `jinja2_extensions` setting"));
        self.elifs += usize::from(*keyword == "elif");
        match *keyword {
            "do" if !self.dialect.allows_do => return needs("do"),
            "break" | "continue" if !self.dialect.allows_loop_controls => return needs("loopcontrols"),
            "elif" if self.elifs > limits::ELIF_BRANCHES => {
                return refuse(format!("the template has more than {} `elif` branches", limits::ELIF_BRANCHES));
            }
            // minijinja's `do` takes only a call.
            "do" => self.surround(rest, " _(", ")"),
            "for" => {
                let items = outermost(rest).find(|(_, token)| matches!(token, Token::Ident("in")));
                let items = &rest[items.map_or(rest.len(), |(index, _)| index + 1)..];
                let end = outermost(items).find(|(_, token)| matches!(token, Token::Ident("if" | "recursive")));
                self.bracket_tuple(&items[..end.map_or(items.len(), |(index, _)| index)]);
            }
            _ => {}
        }
        self.unary_plus(tag);
        check_chains(tag)
    }

    fn surround(&mut self, tokens: &Tokens<'_>, open: &'static str, close: &'static str) {
        if let (Some((_, first)), Some((_, last))) = (tokens.first(), tokens.last()) {
            self.insertions.extend([(first.start_offset, open), (last.end_offset, close)]);
        }
    }

    fn bracket_tuple(&mut self, tokens: &Tokens<'_>) {
        if outermost(tokens).any(|(_, token)| matches!(token, Token::Comma)) {
            self.surround(tokens, "(", ")");
        }
    }

    /// Leaves out each `+` that follows no operand.
    fn unary_plus(&mut self, tag: &Tokens<'_>) {
        use Token::*;
        let mut follows_operand = false;
        for (token, span) in tag {
            self.blanks.extend((matches!(token, Plus) && !follows_operand).then_some(span.start_offset));
            follows_operand = matches!(token, Ident(_) | Str(_) | String(_) | Int(_) | Int128(_) | Float(_))
                || nesting_change(token) < 0;
        }
    }
}

fn nesting_change(token: &Token<'_>) -> isize {
    match token {
        Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => 1,
        Token::ParenClose | Token::BracketClose | Token::BraceClose => -1,
        _ => 0,
    }
}

/// The tokens outside any bracket, with their indexes.
fn outermost<'t, 's>(tokens: &'t Tokens<'s>) -> impl Iterator<Item = (usize, &'t Token<'s>)> {
    let mut depth = 0;
    tokens.iter().map(|(token, _)| token).enumerate().filter(move |(_, token)| {
        depth += nesting_change(token);
        depth == 0
    })
}

/// A tree is no deeper than its longest run of tokens, where of a bracket's items only the longest counts.
fn check_chains(tag: &Tokens<'_>) -> Result<(), Fault> {
    let (mut run, mut longest, mut outer) = (0, 0, Vec::new());
    for (token, span) in tag {
        run += 1;
        match (nesting_change(token), token) {
            (1, _) => outer.push((run, std::mem::take(&mut longest))),
            (-1, _) => (run, longest) = (run.max(longest), outer.pop().map_or(0, |(_, longest)| longest)),
            (_, Token::Comma) => (run, longest) = (outer.last().map_or(0, |(start, _)| *start), longest.max(run)),
            _ => {}
        }
        if run > limits::CHAINED_TOKENS {
            let message = format!("the expression chains more than {} tokens", limits::CHAINED_TOKENS);
            return Err(Fault { message, at: span.start_offset });
        }
    }
    Ok(())
}
