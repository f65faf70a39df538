//! Any program: its standard output is stored, and a restore feeds that to another program's standard input.

use std::io::{self, Write};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Atomicity, Dumped, HOW_TO_OVERWRITE, Restore, Source};
use crate::backup::job::{IDENTITY_VARIABLE, PLAN_VARIABLE};
use crate::backup::manifest::Origin;
use crate::backup::tool::{self, Tool};

#[derive(Deserialize)]
pub struct Program {
    #[serde(default)]
    image: String,
    command: Vec<String>,
    /// The Job has set these already.
    #[serde(default)]
    env: Vec<Variable>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Variable {
    name: String,
    value_from: Option<IgnoredAny>,
}

impl Source for Program {
    fn dump(&self, output: &mut dyn Write) -> Result<Dumped> {
        let size = Tool::pipe(&mut self.command()?, output)?;
        ensure!(size > 0, "the command printed nothing; it must write the backup to its standard output");
        // Not the command line: the manifest is never encrypted.
        Ok(Dumped { origin: Origin::from([("image".to_owned(), self.image.clone())]), is_empty: false })
    }

    fn rehearse(&self, _: &Restore<'_>) -> Result<bool> {
        Ok(false)
    }

    fn inspect(&self, restore: &Restore<'_>) -> Result<Atomicity> {
        ensure!(restore.overwrite, "whether a command's target is empty cannot be known; {HOW_TO_OVERWRITE}");
        let program = self.command.first().context("the command is empty")?;
        ensure!(tool::is_installed(program), "the image has no program {program}");
        Ok(Atomicity::Staged)
    }

    fn restore(&self, restore: &Restore<'_>) -> Result<()> {
        self.inspect(restore)?;
        let (mut content, (mut program, mut input, mut output)) =
            ((restore.open)()?, Tool::start(&mut self.command()?)?);
        // What it prints may be the data itself, which does not belong in a log.
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        match tool::copy(&mut content, &mut input) {
            Ok(_) => drop(input),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                program.wait()?;
                return Err(error).context("the command ended before it had read the whole backup");
            }
            Err(error) => {
                // Killed while its input is still open, so that it cannot take half of the backup for the whole.
                drop(program);
                return Err(error.into());
            }
        }
        program.wait()
    }
}

impl Program {
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        self.env.iter().filter(|variable| variable.value_from.is_some()).map(|variable| variable.name.as_str())
    }

    fn command(&self) -> Result<Command> {
        let (program, arguments) = self.command.split_first().context("the command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).env_remove(IDENTITY_VARIABLE).env_remove(PLAN_VARIABLE);
        Ok(command)
    }
}
