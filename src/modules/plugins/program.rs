//! Ansible's contract with a module that is a program: arguments go in, and a JSON object comes out on standard output.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use super::{discovery, overdue, python};
use crate::modules::{Call, Failure, Outcome};
use crate::process;
use crate::value::{Map, Value, map};

/// How a module's process ended.
pub struct Finished {
    pub code: i64,
    pub stdout: String,
    pub stderr: String,
}

/// The task's arguments, and those by which Ansible tells a module about the run.
pub fn arguments(name: &str, call: &Call<'_>) -> Map {
    let mut arguments = call.args.all().clone();
    arguments.update(&map! {
        "_ansible_check_mode" => call.check_mode,
        "_ansible_diff" => call.diff_mode,
        "_ansible_verbosity" => u32::from(call.verbosity),
        "_ansible_module_name" => name,
    });
    arguments
}

/// Runs a module that does not use Ansible's library. Its one argument names a file: JSON if it is a binary or
/// says `WANT_JSON`, else `key=value` pairs.
pub async fn run(file: &Path, call: &Call<'_>, limit: Duration) -> Result<Finished, Failure> {
    let failed = |cause: String| Failure::new(format!("cannot run the module {}: {cause}", file.display()));
    let text = discovery::read(file).map_err(|error| Failure::new(error.message))?;
    let arguments = arguments(&file.file_stem().unwrap_or_default().to_string_lossy(), call);
    let wants_json = text.contains('\0') || text.contains("WANT_JSON");
    let content =
        if wants_json { Value::Map(arguments).to_compact_json() } else { pairs(&arguments).map_err(failed)? };
    let mut input = tempfile::NamedTempFile::new().map_err(|error| failed(error.to_string()))?;
    input.write_all(content.as_bytes()).map_err(|error| failed(error.to_string()))?;

    let mut command = match interpreter(&text).split_first() {
        Some((program, flags)) => {
            let mut command = call.command(program)?;
            command.args(flags).arg(file);
            command
        }
        None => call.command(file)?,
    };
    command.arg(input.path());
    let output = tokio::time::timeout(limit, process::run(command, None)).await.map_err(|_| failed(overdue(limit)))?;
    let output = output.map_err(|error| failed(error.to_string()))?;
    Ok(Finished {
        code: process::return_code(output.status).into(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    })
}

fn pairs(arguments: &Map) -> Result<String, String> {
    let quote =
        |value: &Value| shlex::try_quote(&value.to_string()).map(String::from).map_err(|error| error.to_string());
    arguments.iter().map(|(name, value)| Ok(format!("{}={} ", quote(name)?, quote(value)?))).collect()
}

/// The words of the `#!` line, so that the file need not be executable. Any Python there means ours.
fn interpreter(text: &str) -> Vec<String> {
    let line = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
    if line.contains("python") {
        vec![python::interpreter()]
    } else {
        line.split_whitespace().map(str::to_owned).collect()
    }
}

/// The task's outcome, from what the module printed.
pub fn conclude(finished: Finished) -> Result<Outcome, Failure> {
    let Some(mut result) = printed_object(&finished.stdout) else {
        let Finished { code, stdout, stderr } = finished;
        let cause = stderr.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(": {line}"));
        let failure =
            Failure::new(format!("the module ended with code {code} and no result{}", cause.unwrap_or_default()));
        return Err(failure.with_result(map! { "rc" => code, "module_stdout" => stdout, "module_stderr" => stderr }));
    };
    result.remove("invocation");
    for stream in ["stdout", "stderr"] {
        let lines_key = format!("{stream}_lines");
        if let Some(text) = result[stream].as_str().filter(|_| !result.contains_key(&lines_key)) {
            let lines: Value = text.lines().collect();
            result.insert(lines_key, lines);
        }
    }
    settle(result).map(|outcome| Outcome::opaque(outcome.result))
}

/// Fills in `changed`, and turns a result that says `failed` into a failure.
pub fn settle(mut result: Map) -> Result<Outcome, Failure> {
    result.insert("changed", result["changed"].is_truthy());
    if !result["failed"].is_truthy() {
        return Ok(result.into());
    }
    let message = result.get("msg").map_or_else(|| "the module failed".to_owned(), ToString::to_string);
    Err(Failure::new(message).with_result(result))
}

/// Skips whatever else was printed before or after it.
fn printed_object(stdout: &str) -> Option<Map> {
    let noise: usize =
        stdout.split_inclusive('\n').take_while(|line| !line.trim_start().starts_with('{')).map(str::len).sum();
    serde_json::Deserializer::from_str(&stdout[noise..]).into_iter::<Value>().next()?.ok()?.as_map().cloned()
}
