//! Child processes: each in its own process group, ended with its caller, its output capped.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::Pid;
use parking_lot::{Mutex, RwLock};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};

/// The most that is kept of each of a command's two outputs.
const MAX_OUTPUT: usize = 64 << 20;

/// How long the pipes may stay open after the command has exited, for a helper of its own that is still writing.
const LINGER: Duration = Duration::from_secs(1);

/// The children whose exit status tokio is to collect.
static OURS: Mutex<BTreeSet<Pid>> = Mutex::new(BTreeSet::new());

/// Shared from before a child exists until it is in [`OURS`]; the reaper excludes those moments.
static STARTING: RwLock<()> = RwLock::new(());

static FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// Makes every later [`spawn`] of this process fail.
pub fn forbid_children() {
    FORBIDDEN.store(true, Ordering::Relaxed);
}

/// A running child. Dropped before it has been waited for, it is killed with its whole process group.
pub struct Child {
    pub process: tokio::process::Child,
    group: Pid,
}

/// Starts `command`. Every child of the operator must come from here, or [`reap_orphans`] may take its exit status.
pub fn spawn(mut command: Command) -> io::Result<Child> {
    if FORBIDDEN.load(Ordering::Relaxed) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "this command starts no other program"));
    }
    command.process_group(0);
    let _starting = STARTING.read();
    let process = tokio::process::Command::from(command).spawn()?;
    let group = Pid::from_raw(process.id().expect("a child has an id until it is waited for").cast_signed());
    OURS.lock().insert(group);
    Ok(Child { process, group })
}

impl Drop for Child {
    fn drop(&mut self) {
        // Once it has been waited for, the id may be another's; and what it left in the background is meant to stay.
        if self.process.id().is_some() {
            let _ = killpg(self.group, Signal::SIGKILL);
        }
        OURS.lock().remove(&self.group);
    }
}

/// Runs `command` to its end, feeding it `stdin`. Dropping the future kills its process group.
pub async fn run(mut command: Command, stdin: Option<&[u8]>) -> io::Result<Output> {
    command.stdin(stdin.map_or_else(Stdio::null, |_| Stdio::piped())).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = spawn(command)?;
    let input = child.process.stdin.take();
    let (mut stdout, mut stderr) =
        (Capture::new(child.process.stdout.take()), Capture::new(child.process.stderr.take()));
    let status = {
        let feed = async {
            if let (Some(mut pipe), Some(bytes)) = (input, stdin) {
                // A command is free not to read its input.
                let _ = pipe.write_all(bytes).await;
            }
            Ok(())
        };
        let mut pipes = std::pin::pin!(async { tokio::try_join!(feed, stdout.read_to_end(), stderr.read_to_end()) });
        tokio::select! {
            closed = &mut pipes => closed.map(drop)?,
            _ = child.process.wait() => drop(tokio::time::timeout(LINGER, pipes).await.ok().transpose()?),
        }
        child.process.wait().await?
    };
    Ok(Output { status, stdout: stdout.finish()?, stderr: stderr.finish()? })
}

/// One of a child's outputs.
struct Capture<P> {
    /// `None` once the child's side is closed.
    pipe: Option<P>,
    bytes: Vec<u8>,
}

impl<P: AsyncRead + AsFd + Unpin> Capture<P> {
    fn new(pipe: Option<P>) -> Capture<P> {
        Capture { pipe, bytes: Vec::new() }
    }

    async fn read_to_end(&mut self) -> io::Result<()> {
        while let Some(pipe) = &mut self.pipe {
            self.bytes.reserve(4096);
            if pipe.read_buf(&mut self.bytes).await? == 0 {
                self.pipe = None;
            }
            if self.bytes.len() > MAX_OUTPUT {
                return Err(io::Error::other(format!("its output is over the limit of {} MiB", MAX_OUTPUT >> 20)));
            }
        }
        Ok(())
    }

    /// All that was read, and whatever still waits in a pipe that a background process holds open.
    fn finish(mut self) -> io::Result<Vec<u8>> {
        if let Some(pipe) = &self.pipe {
            let mut waiting = vec![0; 1 << 20];
            match nix::unistd::read(pipe, &mut waiting) {
                Ok(length) => self.bytes.extend(&waiting[..length]),
                Err(nix::errno::Errno::EAGAIN) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(self.bytes)
    }
}

/// The exit code, or minus the signal that ended the process, as Python reports it.
pub fn return_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| -signal)).unwrap_or(-1)
}

/// Splits a command line as Python's `shlex.split` does. Unlike a shell, it gives `#` no meaning.
pub fn split_words(line: &str) -> Result<Vec<String>, &'static str> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = line.chars();
    while let Some(c) = characters.next() {
        if quote.is_none() && matches!(c, ' ' | '\t' | '\r' | '\n') {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, c) {
            (None, '"' | '\'') => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            (None | Some('"'), '\\') => {
                let escaped = characters.next().ok_or("No escaped character")?;
                word.extend((quote.is_some() && !matches!(escaped, '"' | '\\')).then_some('\\'));
                word.push(escaped);
            }
            _ => word.push(c),
        }
    }
    words.extend(word);
    if quote.is_some() { Err("No closing quotation") } else { Ok(words) }
}

/// As PID 1, collects the orphans that a container leaves to us, for ever. Otherwise returns at once.
pub async fn reap_orphans() -> io::Result<()> {
    if std::process::id() != 1 {
        return Ok(());
    }
    let mut exits = signal(SignalKind::child())?;
    loop {
        while !reap_until_ours() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        exits.recv().await;
    }
}

/// Returns whether no dead child is left. The system shows only the first, so one of tokio's hides the rest.
fn reap_until_ours() -> bool {
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    let _no_starts = STARTING.write();
    while let Some(pid) = waitid(Id::All, peek).ok().and_then(|status| status.pid()) {
        if OURS.lock().contains(&pid) {
            return false;
        }
        let _ = waitpid(pid, Some(WaitPidFlag::WNOHANG));
    }
    true
}
