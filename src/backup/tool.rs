//! A database's own programs, or a user's, run so that their exit status decides and their error text is kept.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::codec::BUFFER_BYTES;

/// How much of the end of a tool's standard error is kept.
const COMPLAINT_BYTES: usize = 8 << 10;

/// Killed when dropped.
pub struct Tool {
    name: String,
    child: Child,
    complaints: Option<JoinHandle<String>>,
}

impl Tool {
    pub fn start(command: &mut Command) -> Result<(Tool, ChildStdin, ChildStdout)> {
        let name = command.get_program().to_string_lossy().into_owned();
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot run {name}, which the image must have"))?;
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            bail!("{name} has no pipes");
        };
        Ok((Tool { name, child, complaints: Some(thread::spawn(|| tail(errors))) }, input, output))
    }

    /// Runs `command` to its end, with what it prints going to `output`. Returns how many bytes that was.
    pub fn pipe(command: &mut Command, output: &mut dyn Write) -> Result<u64> {
        let (mut tool, _, mut printed) = Tool::start(command)?;
        let size = copy(&mut printed, output)?;
        tool.wait().map(|()| size)
    }

    pub fn wait(&mut self) -> Result<()> {
        let status = self.child.wait()?;
        let complaints = self.complaints.take().and_then(|reader| reader.join().ok()).unwrap_or_default();
        ensure!(status.success(), "{} failed ({status}): {complaints}", self.name);
        if !complaints.is_empty() {
            tracing::warn!("{}", super::report::redact(&complaints));
        }
        Ok(())
    }
}

impl Drop for Tool {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn tail(errors: impl Read) -> String {
    let mut kept = VecDeque::new();
    for byte in BufReader::new(errors).bytes().map_while(Result::ok) {
        if kept.len() == COMPLAINT_BYTES {
            kept.pop_front();
        }
        kept.push_back(byte);
    }
    String::from_utf8_lossy(kept.make_contiguous()).trim().to_owned()
}

/// Whether `program` is a path to a file, or the name of one on `PATH`.
pub fn is_installed(program: &str) -> bool {
    let folders = if program.contains('/') { ".".into() } else { std::env::var_os("PATH").unwrap_or_default() };
    std::env::split_paths(&folders).any(|folder| folder.join(program).is_file())
}

/// The error for a client's output that stops too soon. [`Session::receive`] replaces it by the client's own.
pub fn unexpected_end() -> io::Error {
    io::ErrorKind::UnexpectedEof.into()
}

pub fn copy(input: &mut dyn Read, output: &mut dyn Write) -> io::Result<u64> {
    io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, input), output)
}

/// One connection to a database, through its client. Locks last as long as it does.
pub struct Session {
    client: Tool,
    input: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Session {
    /// The client must print bare rows, at once, and end at its first error.
    pub fn open(client: &mut Command) -> Result<Session> {
        let (client, input, output) = Tool::start(client)?;
        let mut session = Session { client, input, answers: BufReader::with_capacity(BUFFER_BYTES, output) };
        session.ask("SELECT 1")?;
        Ok(session)
    }

    /// `query` gives one value.
    pub fn ask(&mut self, query: &str) -> Result<String> {
        self.send(|input| Ok(input.write_all(format!("{query};\n").as_bytes())?))?;
        self.receive(|answers| {
            let mut answer = String::new();
            answers.read_line(&mut answer)?;
            Ok(answer.strip_suffix('\n').ok_or_else(unexpected_end)?.to_owned())
        })
    }

    /// Returns once `statements`, which give no rows, have been carried out.
    pub fn execute(&mut self, statements: &str) -> Result<()> {
        self.ask(&format!("{statements};\nSELECT 1")).map(drop)
    }

    /// Gives the client what `write` writes.
    pub fn send(&mut self, write: impl FnOnce(&mut ChildStdin) -> Result<()>) -> Result<()> {
        write(&mut self.input)
            .map_err(|error| if is(&error, io::ErrorKind::BrokenPipe) { self.cause_of_end() } else { error })
    }

    /// Lets `read` take what the client prints.
    pub fn receive<T>(&mut self, read: impl FnOnce(&mut dyn BufRead) -> Result<T>) -> Result<T> {
        read(&mut self.answers)
            .map_err(|error| if is(&error, io::ErrorKind::UnexpectedEof) { self.cause_of_end() } else { error })
    }

    fn cause_of_end(&mut self) -> anyhow::Error {
        self.client.wait().err().unwrap_or_else(|| anyhow!("{} ended early", self.client.name))
    }
}

fn is(error: &anyhow::Error, kind: io::ErrorKind) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == kind)
}
