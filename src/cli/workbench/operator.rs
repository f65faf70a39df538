//! `understudy run` as a child process, so that what is shown and tested is what the real command does.

use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Launch, Record, Site};

/// Time for the operator to end the commands that its tasks started.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const ANSIBLE_ARGS: &str = "--ansible-args";

pub struct Operator {
    child: Child,
    /// Closes when the operator has ended.
    pub log: UnboundedReceiver<Record>,
}

impl Operator {
    /// `without` names environment variables that it is not to inherit.
    pub fn start(site: &Site, launch: &Launch, without: &[&str]) -> Result<Operator> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("run").arg("--watches-file").arg(&launch.watches_file);
        command.args(["--health-probe-bind-address=0", "--metrics-bind-address=0", "--graceful-shutdown-timeout=0s"]);
        if site.plane().is_none() {
            // Another cluster cannot call a webhook on this machine.
            command.arg("--webhook-bind-address=0");
        }
        // The last of a repeated flag wins, and these are what we read.
        command.args(&launch.flags).args(["--zap-encoder=json", "--zap-log-level=info"]).arg(with_diff(&launch.flags));
        command.stdin(Stdio::null()).stderr(Stdio::piped());
        without.iter().for_each(|name| _ = command.env_remove(name));
        site.adopt(&mut command)?;
        let spawned = tokio::process::Command::from(command).kill_on_drop(true).spawn();
        let mut child = spawned.context("cannot start the operator")?;

        let mut lines = BufReader::new(child.stderr.take().context("the operator has no log")?).lines();
        let (records, log) = unbounded_channel();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                let _ = records.send(Record::parse(line));
            }
        });
        Ok(Operator { child, log })
    }

    /// Asks it to end, and kills it if it does not. Gives its status if it ended by itself or as asked.
    pub async fn stop(&mut self) -> Option<ExitStatus> {
        if let Some(id) = self.child.id() {
            let _ = kill(Pid::from_raw(id.cast_signed()), Signal::SIGTERM);
        }
        let ended = tokio::time::timeout(STOP_TIMEOUT, self.child.wait()).await;
        let _ = self.child.kill().await;
        ended.ok()?.ok()
    }
}

/// The user's `--ansible-args`, with `--diff` among them.
fn with_diff(flags: &[String]) -> String {
    let value = |(index, flag): (usize, &String)| match flag.strip_prefix(ANSIBLE_ARGS)? {
        "" => flags.get(index + 1).cloned(),
        rest => rest.strip_prefix('=').map(str::to_owned),
    };
    let given = flags.iter().enumerate().rev().find_map(value).unwrap_or_default();
    let given = given.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(&given);
    let has_it = given.split_whitespace().any(|word| matches!(word, "--diff" | "-D"));
    format!("{ANSIBLE_ARGS}={given}{}", if has_it { "" } else { " --diff" })
}
