//! `understudy version`.

use std::env::consts::{ARCH, OS};
use std::process::ExitCode;

use super::common::print;
use crate::operator::{COMMIT, VERSION};

pub fn execute() -> anyhow::Result<ExitCode> {
    let line = format!(r#"understudy version: "{VERSION}", commit: "{COMMIT}", os: "{OS}", arch: "{ARCH}""#);
    print(&format!("{line}\n"))?;
    Ok(ExitCode::SUCCESS)
}
