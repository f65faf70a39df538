//! Why a render stopped.

use crate::diagnostic::Diagnostic;
use crate::value::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Undefined,
    Syntax,
    Failed,
    /// The host cannot answer until an earlier task ends. Nothing may catch this: the caller waits and renders again.
    Blocked,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    /// Has a place only if the fault is in a template file.
    pub diagnostic: Box<Diagnostic>,
    /// The variable, attribute, filter or test at fault, as spelt in the template.
    pub culprit: Option<Text>,
    /// The lazy variables being rendered at the time, innermost first.
    pub via: Vec<Text>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, diagnostic: Box::new(Diagnostic::new(message)), culprit: None, via: Vec::new() }
    }

    pub fn failed(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Failed, message)
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error { diagnostic: Box::new(diagnostic), ..Error::failed("") }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.diagnostic.fmt(f)
    }
}

impl std::error::Error for Error {}
