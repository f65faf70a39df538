//! The `kustomize` lookup, over the `kustomize` program or the one inside `kubectl`.

use std::io::ErrorKind;
use std::process::{Command, Output};

use crate::isolation::block_on;
use crate::process;
use crate::template::{Error, Host, Outside};
use crate::value::{Map, Value};

pub fn lookup(host: &dyn Host, _terms: &[Value], options: &Map) -> Result<Value, Error> {
    host.before(Outside::Anything)?;
    let output = match options["binary_path"].as_str() {
        Some(program) => build(host, program, options)?,
        None => match build(host, "kustomize", options)? {
            Err(error) if error.kind() == ErrorKind::NotFound => build(host, "kubectl", options)?,
            found => found,
        },
    };
    let output = output.map_err(|error| Error::failed(format!("cannot run kustomize or kubectl: {error}")))?;
    if !output.status.success() {
        return Err(Error::failed(format!("kustomize failed: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    Ok(Value::from(vec![String::from_utf8_lossy(&output.stdout).into_owned()]).into_unsafe())
}

fn build(host: &dyn Host, program: &str, options: &Map) -> Result<std::io::Result<Output>, Error> {
    let mut command = Command::new(program);
    command.current_dir(host.work_dir()).envs(host.child_environment()?);
    let variables = options["environment"].as_map().into_iter().flat_map(Map::iter);
    command.envs(variables.map(|(name, value)| (name.to_string(), value.to_string())));
    command.arg(if program.ends_with("kubectl") { "kustomize" } else { "build" });
    if options["enable_helm"].to_flag() == Some(true) {
        command.arg("--enable-helm");
    }
    command.args(["--", options["dir"].as_str().unwrap_or(".")]);
    Ok(block_on(process::run(command, None))?)
}
