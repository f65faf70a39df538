//! `understudy version`.

use std::process::ExitCode;

pub fn execute() -> anyhow::Result<ExitCode> {
    todo!()
}
