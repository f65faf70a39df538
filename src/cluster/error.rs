//! Why a request to the cluster failed.

use std::time::Duration;

use http::StatusCode;

use crate::value::Value;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load the connection to the cluster: {0}")]
    Config(String),
    /// No answer came, so a write may or may not have happened.
    #[error("cannot reach the API server: {0}")]
    Transport(String),
    /// As `Transport`.
    #[error("the API server did not answer within {} s", .0.as_secs())]
    Deadline(Duration),
    /// The server said no. `body` is usually a `Status` in JSON.
    #[error("{} ({code})", status_message(body))]
    Refused { code: StatusCode, body: String },
    #[error("cannot read the API server's answer: {0}")]
    Malformed(String),
    #[error("Failed to find exact match for {api_version}.{kind} by [kind, name, singularName, shortNames]")]
    UnknownKind { api_version: String, kind: String },
    #[error("the container could not run the command: {0}")]
    NotRun(String),
    /// The fault is on our side, such as a name that cannot be put into a URL.
    #[error("{0}")]
    Invalid(String),
    #[error("this process no longer holds the lease, and may not write")]
    Fenced,
    /// The run was told that this object is absent, and it is not. Running again mends that.
    #[error("{0} appeared after this run had found it absent; nothing more is written until the next run")]
    StaleRead(String),
}

impl Error {
    pub fn code(&self) -> Option<StatusCode> {
        if let Error::Refused { code, .. } = self { Some(*code) } else { None }
    }

    /// The object is missing, or its whole kind.
    pub fn is_not_found(&self) -> bool {
        self.code() == Some(StatusCode::NOT_FOUND) || matches!(self, Error::UnknownKind { .. })
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(StatusCode::CONFLICT)
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(StatusCode::FORBIDDEN)
    }

    /// The server no longer has the version that a watch or a list's next page asked for.
    pub(super) fn is_expired(&self) -> bool {
        self.code() == Some(StatusCode::GONE)
    }

    /// Whether a write that ended so certainly had no effect.
    pub(super) fn is_definite(&self) -> bool {
        self.code().is_some_and(|code| code.is_client_error())
    }

    pub fn config(error: impl std::error::Error + Send + Sync + 'static) -> Error {
        Error::Config(format!("{:#}", anyhow::Error::new(error)))
    }

    pub(super) fn transport(error: impl std::error::Error + Send + Sync + 'static) -> Error {
        Error::Transport(format!("{:#}", anyhow::Error::new(error)))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Error {
        Error::Malformed(error.to_string())
    }
}

fn status_message(body: &str) -> String {
    let status: Value = serde_json::from_str(body).unwrap_or_default();
    status["message"].as_str().unwrap_or(body.trim()).to_owned()
}

/// Turns "not found" into `None`.
pub fn optional<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
