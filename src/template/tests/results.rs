//! Tests of what a task registered.

use super::Test;
use crate::template::Error;
use crate::template::call::Call;
use crate::value::Value;

pub const TESTS: &[Test] =
    &[
        Test::new("failed()", "The task failed.", |call| says(call, "failed")).aliases(&["failure"]).shallow(),
        Test::new("succeeded()", "The task did not fail.", |call| Ok(!says(call, "failed")?))
            .aliases(&["success", "successful"])
            .shallow(),
        Test::new("changed()", "The task, or an item of its loop, changed something.", changed)
            .aliases(&["change"])
            .shallow(),
        Test::new("skipped()", "The task was skipped.", |call| says(call, "skipped")).aliases(&["skip"]).shallow(),
        Test::new("unreachable()", "The host could not be reached.", |call| says(call, "unreachable")).shallow(),
        Test::new("reachable()", "The host was reached.", |call| Ok(!says(call, "unreachable")?)).shallow(),
        Test::new("timedout()", "The task ran out of time.", |call| {
            Ok(call.input_map()?["timedout"]["period"].is_truthy())
        })
        .shallow(),
        Test::new("started()", "The `async` task has started.", |call| has_reached(call, "started")).shallow(),
        Test::new("finished()", "The `async` task has finished.", |call| has_reached(call, "finished")).shallow(),
    ];

fn says(call: &Call<'_>, key: &str) -> Result<bool, Error> {
    Ok(call.input_map()?[key].is_truthy())
}

fn changed(call: &Call<'_>) -> Result<bool, Error> {
    let result = call.input_map()?;
    Ok(result
        .get("changed")
        .map_or_else(|| result["results"].items().any(|item| item["changed"].is_truthy()), Value::is_truthy))
}

/// A task that is not `async` has reached every stage.
fn has_reached(call: &Call<'_>, stage: &str) -> Result<bool, Error> {
    Ok(call.input_map()?.get(stage).is_none_or(|state| *state == Value::Int(1)))
}
