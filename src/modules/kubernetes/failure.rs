//! The cluster's errors in the words that roles test for.

use crate::cluster::{Error, ObjectRef, Session};
use crate::modules::Failure;
use crate::value::{Value, map};

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::new(error.to_string())
    }
}

/// `DOING: b'<the server's Status>'`, with the HTTP phrase as `reason`.
pub fn failed(doing: &str, error: &Error) -> Failure {
    match error {
        Error::Refused { code, body } => {
            Failure::new(format!("{doing}: {}", Value::Bytes(body.as_bytes().into()).repr()))
                .with_result(map! { "reason" => code.canonical_reason() })
        }
        other => Failure::new(format!("{doing}: {other}")),
    }
}

/// As [`failed`], with the HTTP code in `status` and `error` too.
pub fn failed_with_code(doing: &str, error: &Error) -> Failure {
    let code = error.code().map(|code| code.as_u16());
    failed(doing, error).with_result(map! { "status" => code, "error" => code })
}

pub fn unreadable(error: Error) -> Failure {
    failed("Failed to retrieve requested object", &error)
}

/// The object, which must exist.
pub async fn existing(session: &Session, object: &ObjectRef) -> Result<Value, Error> {
    session.find(object).await?.ok_or_else(|| not_found(object))
}

/// What the server would have said, for an absence that the cache reported.
pub fn not_found(object: &ObjectRef) -> Error {
    let message = format!("{} {:?} not found", object.kind.plural, object.name);
    let status =
        map! { "kind" => "Status", "status" => "Failure", "message" => message, "reason" => "NotFound", "code" => 404 };
    Error::Refused { code: http::StatusCode::NOT_FOUND, body: Value::from(status).to_compact_json() }
}
