//! `understudy dev`.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {}

pub async fn execute(_arguments: Arguments) -> anyhow::Result<ExitCode> {
    todo!()
}
