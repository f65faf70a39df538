//! The annotations by which one resource overrides its watch.

use std::time::Duration;

use super::period;
use crate::value::Value;

const RECONCILE_PERIOD: &str = "ansible.sdk.operatorframework.io/reconcile-period";
const VERBOSITY: &str = "ansible.sdk.operatorframework.io/verbosity";

fn annotation<'a>(resource: &'a Value, name: &str) -> Option<&'a str> {
    resource["metadata"]["annotations"][name].as_str()
}

pub fn reconcile_period(resource: &Value) -> Result<Option<Duration>, String> {
    let parsed = annotation(resource, RECONCILE_PERIOD).map(period::parse).transpose();
    parsed.map_err(|cause| format!("Unable to parse reconcile period annotation: {cause}"))
}

/// A value that is no integer is logged and ignored.
pub fn verbosity(resource: &Value) -> Option<u8> {
    let text = annotation(resource, VERBOSITY)?;
    let level = text.parse::<i64>().inspect_err(|_| {
        tracing::warn!(target: "understudy::reconciler", annotation = VERBOSITY, "Ignoring a value that is no integer");
    });
    level.ok().map(|level| level.clamp(0, u8::MAX.into()) as u8)
}
