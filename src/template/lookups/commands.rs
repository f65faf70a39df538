//! The lookups that run a shell command.

use std::process::Command;

use super::options::text_terms;
use crate::template::{Error, LookupCall, Outside};
use crate::value::Value;
use crate::{isolation, process};

pub fn pipe(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    call.terms.iter().map(|line| Ok(output(call, &line.to_string())?.trim_end().into())).collect()
}

pub fn lines(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let outputs: Vec<_> = text_terms(call)?.into_iter().map(|line| output(call, line)).collect::<Result<_, _>>()?;
    Ok(outputs.iter().flat_map(|text| text.lines()).map(Value::from).collect())
}

fn output(call: &LookupCall<'_>, line: &str) -> Result<String, Error> {
    call.host.before(Outside::Anything)?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]).current_dir(call.host.work_dir()).envs(call.host.child_environment()?);
    let output = isolation::block_on(process::run(command, None))?
        .map_err(|error| Error::failed(format!("cannot run `{line}`: {error}")))?;
    if !output.status.success() {
        let (code, complaint) = (process::return_code(output.status), String::from_utf8_lossy(&output.stderr));
        let reason = complaint.lines().next_back().map(|last| format!(": {last}")).unwrap_or_default();
        return Err(Error::failed(format!("`{line}` returned {code}{reason}")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
