//! Why a render stopped.

use crate::diagnostic::Diagnostic;
use crate::isolation::Interrupted;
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
    /// The culprit is a variable. A near name is sought only if the error is not caught.
    pub(super) wants_near_variable: bool,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error {
            kind,
            diagnostic: Box::new(Diagnostic::new(message)),
            culprit: None,
            via: Vec::new(),
            wants_near_variable: false,
        }
    }

    pub fn failed(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Failed, message)
    }

    pub fn undefined_variable(name: &Text) -> Error {
        let error = Error::new(ErrorKind::Undefined, format!("'{name}' is undefined"));
        Error { wants_near_variable: true, ..error.blame(name) }
    }

    /// Names the culprit, unless a nearer one is known.
    pub(super) fn blame(mut self, name: &Text) -> Error {
        if self.kind != ErrorKind::Blocked {
            self.culprit.get_or_insert_with(|| name.clone());
        }
        self
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error { diagnostic: Box::new(diagnostic), ..Error::failed("") }
    }
}

impl From<Interrupted> for Error {
    fn from(cause: Interrupted) -> Error {
        Error::failed(cause.to_string())
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.diagnostic.fmt(f)
    }
}

impl std::error::Error for Error {}
