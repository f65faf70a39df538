//! A child process whose output can be read while it runs, and which does not outlive its test.

use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::eventually;

pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    /// Its input is a pipe that stays open and empty.
    pub fn spawn(command: &mut Command) -> Process {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Process { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Both outputs so far.
    pub fn log(&self) -> String {
        self.stdout() + &self.stderr()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process ends", || self.exited())
    }

    /// Waits until either output holds `text`.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        eventually(&format!("the output holds {text:?}"), || {
            let exited = self.exited();
            let found = self.log().contains(text);
            assert!(found || exited.is_none(), "the process ended without printing {text:?}");
            found
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("---- output of process {} ----\n{}", self.child.id(), self.log());
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

/// A loopback port that no other test gets. The range is below that of planes and of outgoing connections.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(rand::random_range(0..10_000)));
    std::iter::repeat_with(|| 10_000 + u16::try_from(NEXT.fetch_add(1, Ordering::Relaxed) % 10_000).unwrap())
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .unwrap()
}
