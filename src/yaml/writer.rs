//! Lays text out as libyaml's emitter does: indentation, indicators, and scalars quoted and folded to a width.
//!
//! The port's own emitter is not used, because it leaves characters beyond U+FFFF unescaped.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Single,
    Double,
    Literal,
    Folded,
}

pub struct Writer {
    pub text: String,
    /// The column at which the current collection's lines start; `None` outside the document's root.
    pub indent: Option<usize>,
    /// A block scalar kept its last empty lines, so the document's end must be marked.
    pub open_ended: bool,
    step: usize,
    width: usize,
    allow_unicode: bool,
    column: usize,
    after_space: bool,
    only_indentation: bool,
}

pub fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\0') || is_break(c)
}

/// Each character of `text`, between its neighbours.
fn neighbours(text: &str) -> impl Iterator<Item = (Option<char>, char, Option<char>)> {
    let before = std::iter::once(None).chain(text.chars().map(Some));
    let after = text.chars().skip(1).map(Some).chain([None]);
    before.zip(text.chars()).zip(after).map(|((before, c), after)| (before, c, after))
}

/// Whether some character would be taken for syntax if `text` were not quoted.
fn has_indicators(text: &str, in_flow: bool) -> bool {
    let is_indicator = |(before, c, after): (Option<char>, char, Option<char>)| match c {
        ',' | '[' | ']' | '{' | '}' => in_flow || before.is_none(),
        ':' => in_flow || after.is_none_or(is_blank),
        '?' if in_flow => true,
        '?' | '-' => before.is_none() && after.is_none_or(is_blank),
        '#' => before.is_none_or(is_blank),
        '&' | '*' | '!' | '|' | '>' | '\'' | '"' | '%' | '@' | '`' => before.is_none(),
        _ => false,
    };
    text.starts_with("---") || text.starts_with("...") || neighbours(text).any(is_indicator)
}

impl Writer {
    pub fn new(step: Option<i32>, width: Option<i32>, allow_unicode: bool) -> Writer {
        let step = step.filter(|step| (2..10).contains(step)).map_or(2, |step| step as usize);
        let width = width.map(|width| usize::try_from(width).unwrap_or(usize::MAX));
        Writer {
            text: String::new(),
            indent: None,
            open_ended: false,
            step,
            width: width.filter(|width| *width > step * 2).unwrap_or(80),
            allow_unicode,
            column: 0,
            after_space: true,
            only_indentation: true,
        }
    }

    /// Indents one step more, and returns what to put back afterwards.
    pub fn deepen(&mut self, flow: bool) -> Option<usize> {
        let outermost = if flow { self.step } else { 0 };
        self.indent.replace(self.indent.map_or(outermost, |indent| indent + self.step))
    }

    pub fn is_past_width(&self) -> bool {
        self.column > self.width
    }

    pub fn is_at_indentation(&self) -> bool {
        self.only_indentation
    }

    /// Moves to the current indentation, on a new line unless this one holds only indentation so far.
    pub fn start_line(&mut self) {
        let indent = self.indent.unwrap_or(0);
        if !self.only_indentation || self.column > indent || (self.column == indent && !self.after_space) {
            self.line_break('\n');
        }
        self.text.extend(std::iter::repeat_n(' ', indent - self.column));
        (self.column, self.after_space, self.only_indentation) = (indent, true, true);
    }

    /// Writes `text` directly after what came before.
    pub fn attach(&mut self, text: &str) {
        text.chars().for_each(|c| self.put(c));
    }

    /// Writes `text` apart from what came before.
    pub fn word(&mut self, text: &str) {
        if !self.after_space {
            self.put(' ');
        }
        self.attach(text);
    }

    /// Writes `[` or `{`, which need no space after them.
    pub fn open(&mut self, bracket: &str) {
        self.word(bracket);
        self.after_space = true;
    }

    /// Starts a line with `-`, `?` or `:`, which count as indentation.
    pub fn bullet(&mut self, bullet: &str) {
        self.start_line();
        self.word(bullet);
        self.only_indentation = true;
    }

    fn put(&mut self, c: char) {
        self.text.push(c);
        (self.column, self.after_space, self.only_indentation) = (self.column + 1, false, false);
    }

    fn line_break(&mut self, c: char) {
        self.text.push(c);
        (self.column, self.after_space, self.only_indentation) = (0, true, true);
    }

    fn needs_escape(&self, c: char) -> bool {
        match c {
            '\n' | ' '..='~' => false,
            '\u{feff}' => true,
            '\u{a0}'..='\u{fffd}' => !self.allow_unicode,
            _ => true,
        }
    }

    /// The style nearest to `wanted` that can hold `text`.
    pub fn possible_style(&self, wanted: Style, text: &str, in_flow: bool, as_key: bool) -> Style {
        let pairs = || text.chars().zip(text.chars().skip(1));
        if text.contains(|c| self.needs_escape(c)) || pairs().any(|(a, b)| a == ' ' && is_break(b)) {
            return Style::Double;
        }
        let is_bare = || {
            !(text.starts_with(' ') || text.ends_with(' ') || text.contains(is_break) || has_indicators(text, in_flow))
        };
        match wanted {
            Style::Plain if is_bare() => Style::Plain,
            Style::Plain | Style::Single if !pairs().any(|(a, b)| is_break(a) && b == ' ') => Style::Single,
            Style::Literal | Style::Folded if !(in_flow || as_key || text.is_empty() || text.ends_with(' ')) => wanted,
            _ => Style::Double,
        }
    }

    /// Writes `text` in a style that can hold it. A key must stay on one line, so it may not `fold`.
    pub fn scalar(&mut self, text: &str, style: Style, fold: bool) {
        let outer = self.deepen(true);
        match style {
            Style::Plain => self.lightly_quoted(text, "", fold),
            Style::Single => self.lightly_quoted(text, "'", fold),
            Style::Double => self.double_quoted(text, fold),
            Style::Literal | Style::Folded => self.block(text, style == Style::Folded),
        }
        self.indent = outer;
    }

    fn lightly_quoted(&mut self, text: &str, quote: &str, fold: bool) {
        self.word(quote);
        for (before, c, after) in neighbours(text) {
            let after_break = before.is_some_and(is_break);
            if is_break(c) {
                // One break alone would be read back as a space.
                if c == '\n' && !after_break {
                    self.line_break('\n');
                }
                self.line_break(c);
            } else if c == ' ' && fold && self.is_past_width() && [before, after].iter().all(is_other_than_space) {
                self.start_line();
            } else {
                if after_break {
                    self.start_line();
                }
                if c == '\'' {
                    self.attach(quote);
                }
                self.put(c);
            }
        }
        if text.ends_with(is_break) {
            self.start_line();
        }
        self.attach(quote);
    }

    fn double_quoted(&mut self, text: &str, fold: bool) {
        self.word("\"");
        for (before, c, after) in neighbours(text) {
            if self.needs_escape(c) || is_break(c) || matches!(c, '"' | '\\') {
                self.attach(&escape(c));
            } else if c == ' ' && fold && self.is_past_width() && is_other_than_space(&before) && after.is_some() {
                self.start_line();
                if after == Some(' ') {
                    self.put('\\');
                }
            } else {
                self.put(c);
            }
        }
        self.attach("\"");
    }

    fn block(&mut self, text: &str, folded: bool) {
        self.block_header(text, folded);
        let mut line_is_indented = true;
        for ((offset, _), (before, c, after)) in text.char_indices().zip(neighbours(text)) {
            let line_start = before.is_none_or(is_break);
            if is_break(c) {
                let next_is_text = || text[offset..].trim_start_matches(is_break).starts_with(|c| !is_blank(c));
                if folded && c == '\n' && !line_start && !line_is_indented && next_is_text() {
                    self.line_break('\n');
                }
                self.line_break(c);
                continue;
            }
            if line_start {
                self.start_line();
                line_is_indented = is_blank(c);
            }
            if folded && c == ' ' && !line_start && after != Some(' ') && self.is_past_width() {
                self.start_line();
            } else {
                self.put(c);
            }
        }
    }

    fn block_header(&mut self, text: &str, folded: bool) {
        self.word(if folded { ">" } else { "|" });
        if text.starts_with(|c| c == ' ' || is_break(c)) {
            self.attach(&self.step.to_string());
        }
        let kept = text.strip_suffix(is_break).map(|rest| rest.is_empty() || rest.ends_with(is_break));
        self.attach(kept.map_or("-", |kept| if kept { "+" } else { "" }));
        self.open_ended = kept == Some(true);
        self.line_break('\n');
    }
}

fn is_other_than_space(neighbour: &Option<char>) -> bool {
    neighbour.is_some_and(|c| c != ' ')
}

fn escape(c: char) -> String {
    let mut named =
        "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}".chars().zip("0abtnvfre\"\\N_LP".chars());
    match (named.find(|(known, _)| *known == c), u32::from(c)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}
