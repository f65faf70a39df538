//! `validate`: a dry run that has the server check a definition against its own schema.

use http::StatusCode;

use crate::cluster::{ObjectRef, Session, Verb, Write};
use crate::modules::kubernetes::failure::{failed, unreadable};
use crate::modules::{Call, Failure, Param, Type};
use crate::value::Value;

pub const PARAMS: &[Param] = &[
    Param::new("fail_on_error", Type::Bool, "Fail, rather than warn, if the definition is invalid."),
    Param::new("version", Type::Str, "Has no effect: the schema is that of the server."),
    Param::new("strict", Type::Bool, "Count unknown fields as errors.").default("true"),
];

/// Returns the warnings.
pub async fn check(
    call: &Call<'_>,
    session: &Session,
    object: &ObjectRef,
    definition: &Value,
) -> Result<Vec<String>, Failure> {
    let Some(options) = call.args.map("validate") else { return Ok(Vec::new()) };
    let exists = session.find(object).await.map_err(unreadable)?.is_some();
    let verbs = if exists { vec![Verb::StrategicPatch, Verb::MergePatch] } else { vec![Verb::Create] };
    let mut objection = None;
    for verb in verbs {
        let request = Write::new(object, verb, definition).dry_run(true).request()?;
        let request = request.query("fieldValidation", if options["strict"].is_truthy() { "Strict" } else { "Ignore" });
        let Err(error) = session.cluster().await?.send(request).await else { return Ok(Vec::new()) };
        match error.code() {
            Some(StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY) => objection = objection.or(Some(error)),
            // The write itself will say what else is wrong.
            Some(_) => {}
            None => return Err(failed("Failed to validate object", &error)),
        }
    }
    match objection.map(|error| format!("resource definition validation error in {object}: {error}")) {
        Some(message) if options["fail_on_error"].is_truthy() => Err(Failure::new(message)),
        warning => Ok(warning.into_iter().collect()),
    }
}
