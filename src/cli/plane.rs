//! `understudy plane`: a control plane for tests, driven over standard input.

use std::process::ExitCode;

use anyhow::{Result, bail};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::plane::{Interruption, Options, Plane, Programs};

/// Prints the plane's folder once it is ready, and ends when standard input closes.
///
/// Each line of input is a request, `stop-api-server` or `start-api-server`, answered with `done`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Leave out kube-controller-manager
    #[arg(long)]
    bare: bool,
    /// More flags for kube-apiserver
    #[arg(last = true)]
    api_server_flags: Vec<String>,
}

pub async fn execute(arguments: Arguments) -> Result<ExitCode> {
    let options = Options { controllers: !arguments.bare, api_server_flags: arguments.api_server_flags };
    Interruption::listen()?.unless(serve(&options)).await?;
    Ok(ExitCode::SUCCESS)
}

async fn serve(options: &Options) -> Result<()> {
    let mut plane = Plane::start(&Programs::obtain().await?, options).await?;
    anstream::println!("{}", plane.folder().display());
    let mut requests = BufReader::new(tokio::io::stdin()).lines();
    while let Some(request) = requests.next_line().await? {
        match request.trim() {
            "stop-api-server" => plane.stop_api_server(),
            "start-api-server" => plane.start_api_server().await?,
            other => bail!("unknown request `{other}`: expected `stop-api-server` or `start-api-server`"),
        }
        anstream::println!("done");
    }
    Ok(())
}
