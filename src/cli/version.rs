//! `understudy version`.

use std::env::consts::{ARCH, OS};
use std::io::Write;
use std::process::ExitCode;

use crate::operator::{COMMIT, VERSION};

pub fn execute() -> anyhow::Result<ExitCode> {
    writeln!(std::io::stdout(), r#"understudy version: "{VERSION}", commit: "{COMMIT}", os: "{OS}", arch: "{ARCH}""#)?;
    Ok(ExitCode::SUCCESS)
}
