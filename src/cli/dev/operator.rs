//! `understudy run` as a child of `dev`, so that what is shown is what the real command logs.

use std::env;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr};

use super::Arguments;
use crate::plane::Plane;

/// Time for the operator to end the commands that its tasks started.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Operator {
    child: Child,
    log: Lines<BufReader<ChildStderr>>,
}

impl Operator {
    pub fn start(plane: &Plane, arguments: &Arguments) -> Result<Operator> {
        let mut command = Command::new(env::current_exe()?);
        command.current_dir(&arguments.dir).arg("run").arg("--watches-file").arg(&arguments.watches_file);
        command.args(["--health-probe-bind-address=0", "--metrics-bind-address=0", "--graceful-shutdown-timeout=0s"]);
        command.args(&arguments.operator_flags).stdin(Stdio::null()).stderr(Stdio::piped());
        point_at(plane, &mut command)?;
        plane.enlist(&mut command);
        let mut child = tokio::process::Command::from(command).spawn().context("cannot start the operator")?;
        let log = BufReader::new(child.stderr.take().context("the operator has no log")?).lines();
        Ok(Operator { child, log })
    }

    /// `None` once the operator has ended.
    pub async fn next_line(&mut self) -> Result<Option<String>> {
        Ok(self.log.next_line().await?)
    }

    /// Asks it to end. If it does not, it is killed with the plane.
    pub async fn stop(mut self) {
        let Some(id) = self.child.id() else { return };
        if kill(Pid::from_raw(id.cast_signed()), Signal::SIGTERM).is_ok() {
            let drained = async { while let Ok(Some(_)) = self.log.next_line().await {} };
            let _ = tokio::time::timeout(STOP_TIMEOUT, futures::future::join(drained, self.child.wait())).await;
        }
    }
}

/// Gives `command` the plane as its only cluster, and a scratch folder that goes with the plane.
fn point_at(plane: &Plane, command: &mut Command) -> Result<()> {
    let elsewhere = env::vars_os().map(|(name, _)| name).filter(|name| {
        ["K8S_AUTH_", "KUBERNETES_SERVICE_", "HELM_KUBE"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
    });
    for name in elsewhere {
        command.env_remove(name);
    }
    let path = env::var_os("PATH").unwrap_or_default();
    command.env("PATH", env::join_paths(env::split_paths(&path).chain([plane.bin()]))?);
    let direct = env::var("NO_PROXY").or_else(|_| env::var("no_proxy"));
    let direct = direct.map_or_else(|_| "127.0.0.1".to_owned(), |hosts| format!("{hosts},127.0.0.1"));
    command.env("NO_PROXY", &direct).env("no_proxy", &direct);
    command.env("KUBECONFIG", plane.operator_kubeconfig()).env("TMPDIR", plane.folder());
    Ok(())
}
