//! What a parser reports, in the order of the text.

/// Counted from 1, columns in characters.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: Position,
    pub last_line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    Sequence,
    Mapping,
}

pub enum Kind<'a> {
    DocumentEnd,
    Alias(&'a str),
    /// If `plain`, it was not quoted, so its text decides its type.
    Scalar {
        text: &'a str,
        plain: bool,
    },
    Open(Collection),
    Close,
}

pub struct Event<'a> {
    pub kind: Kind<'a>,
    pub anchor: Option<&'a str>,
    pub tag: Option<&'a str>,
    pub span: Span,
}

/// A source of events, each lent until the next is asked for.
pub trait Events {
    fn next(&mut self) -> Result<Option<Event<'_>>, Fault>;
}

/// What is wrong with a text, and where.
#[derive(Debug)]
pub struct Fault {
    pub problem: String,
    pub at: Position,
}

impl Position {
    pub const START: Position = Position { line: 1, column: 1 };

    /// Where `text` ends, if it starts here.
    pub fn after(self, text: &str) -> Position {
        text.chars().fold(self, |Position { line, column }, c| match c {
            '\n' => Position { line: line + 1, column: 1 },
            _ => Position { line, column: column + 1 },
        })
    }

    pub fn fault(self, problem: impl Into<String>) -> Fault {
        Fault { problem: problem.into(), at: self }
    }
}
