//! Modules that reach into a Pod's containers.

pub mod cp;
pub mod exec;
pub mod log;

use std::io;

use super::target;
use crate::cluster::{Error, Exec, Exit, ObjectRef, Session};
use crate::graph::Footprint;
use crate::modules::{Call, Failure, Known, Param, Type};

const LARGEST_OUTPUT: usize = 64 << 20;

const PARAMS: &[Param] = &[
    target::NAMESPACE.required(),
    Param::new("pod", Type::Str, "The Pod's name.").required(),
    Param::new("container", Type::Str, "One of the Pod's containers."),
];

/// What runs in a container may do anything that later tasks depend on.
fn footprint(_known: &Known<'_>) -> Footprint {
    Footprint::unknown()
}

async fn pod(call: &Call<'_>, session: &Session) -> Result<ObjectRef, Failure> {
    let pod =
        ObjectRef::new(&session.kind("v1", "Pod", true).await?, call.args.text("namespace"), call.args.text("pod"));
    session.touch(&pod);
    Ok(pod)
}

/// Output that is kept in memory, up to a limit.
#[derive(Default)]
struct Captured(Vec<u8>);

impl Captured {
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

impl io::Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > LARGEST_OUTPUT {
            return Err(io::Error::other(format!("the output is larger than {} MiB", LARGEST_OUTPUT >> 20)));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Container<'a> {
    session: &'a Session,
    pod: ObjectRef,
    name: String,
}

impl Container<'_> {
    /// Returns the standard error too.
    async fn run(
        &self,
        command: &[&str],
        stdin: Option<std::fs::File>,
        stdout: &mut (dyn io::Write + Send),
    ) -> Result<(Exit, String), Error> {
        let (exec, mut stderr) = (Exec { pod: &self.pod, container: &self.name, command, stdin }, Captured::default());
        let exit = self.session.exec(exec, stdout, &mut stderr).await?;
        Ok((exit, stderr.text()))
    }

    fn failure(&self, error: &Error) -> Failure {
        Failure::new(format!("Failed to execute on pod {} due to : {error}", self.pod.name))
    }
}
