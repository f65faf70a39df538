//! `understudy completions`.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use super::common::print;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(understudy completions bash)                 in ~/.bashrc
  source <(understudy completions zsh)                  in ~/.zshrc, after compinit
  understudy completions fish > ~/.config/fish/completions/understudy.fish")]
pub struct Arguments {
    /// The shell that is to read the script
    shell: Shell,
}

pub fn execute(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    // The generators would offer hidden commands too.
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("understudy").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, all.get_name(), &mut script);
    print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
