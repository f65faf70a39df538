//! One helper process, spoken to in lines of JSON.

use std::process::{Command, Stdio};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};

use super::wire;
use crate::process::{self, Child};
use crate::value::{Map, Value};

const MAX_REPLY_BYTES: u64 = 64 << 20;
const BOOTSTRAP: &str = include_str!("bootstrap.py");
/// Each after those that it imports.
const PACKAGE: [(&str, &str); 6] = [
    ("wire", include_str!("understudy_bridge/wire.py")),
    ("library", include_str!("understudy_bridge/library.py")),
    ("failures", include_str!("understudy_bridge/failures.py")),
    ("forks", include_str!("understudy_bridge/forks.py")),
    ("plugins", include_str!("understudy_bridge/plugins.py")),
    ("server", include_str!("understudy_bridge/server.py")),
];

/// The Python that runs plugins. Ansible's `auto` settings mean the default.
pub fn interpreter() -> String {
    let chosen = std::env::var("ANSIBLE_PYTHON_INTERPRETER").ok();
    chosen.filter(|name| !name.is_empty() && !name.starts_with("auto")).unwrap_or_else(|| "python3".to_owned())
}

/// Killed, with any process that it forked, when dropped. It also ends by itself when we do.
pub struct Helper {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    /// What has yet to be sent ahead of a request: the package's source, for a new helper.
    preamble: String,
}

impl Helper {
    pub fn start() -> Result<Helper, String> {
        let python = interpreter();
        let mut command = Command::new(&python);
        // What a plugin prints may hold secrets that we could not mask, so it goes nowhere.
        command.args(["-B", "-c", BOOTSTRAP]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = process::spawn(command).map_err(|error| {
            format!(
                "it needs Python, and `{python}` cannot be run: {error}. Install Python 3, name it in \
                 ANSIBLE_PYTHON_INTERPRETER, or put a Rhai version beside the plugin"
            )
        })?;
        let pipes = child.process.stdin.take().zip(child.process.stdout.take());
        let (requests, replies) = pipes.ok_or("Python has no pipes")?;
        Ok(Helper {
            child,
            requests,
            replies: BufReader::new(replies),
            preamble: format!("{}\n", serde_json::json!(PACKAGE)),
        })
    }

    pub fn if_alive(mut self) -> Option<Helper> {
        matches!(self.child.process.try_wait(), Ok(None)).then_some(self)
    }

    /// After an error, the helper is of no more use.
    pub async fn exchange(&mut self, message: Map) -> Result<Map, String> {
        let request = format!("{}{}\n", std::mem::take(&mut self.preamble), wire::encode(&Value::Map(message))?);
        let mut line = String::new();
        if self.requests.write_all(request.as_bytes()).await.is_ok() {
            (&mut self.replies).take(MAX_REPLY_BYTES).read_line(&mut line).await.map_err(|error| error.to_string())?;
        }
        if line.ends_with('\n') {
            return wire::decode(&line)?.as_map().cloned().ok_or_else(|| "Python's reply makes no sense".to_owned());
        }
        if line.len() as u64 == MAX_REPLY_BYTES {
            return Err(format!("its result is over the limit of {} MiB", MAX_REPLY_BYTES >> 20));
        }
        let status = self.child.process.wait().await.map_err(|error| error.to_string())?;
        Err(format!("Python ended ({status})"))
    }
}
