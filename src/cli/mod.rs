//! The command line: one file per command.

mod backup;
mod check;
mod common;
mod completions;
mod dev;
mod doc;
mod explain;
mod graph;
mod init;
mod plan;
mod plane;
mod play;
mod rbac;
mod run;
mod schema;
mod test;
mod version;
mod workbench;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::diagnostic::Diagnostic;

/// Room for the deepest template and include chain that the limits allow. Only what is used is ever resident.
const STACK_BYTES: usize = 64 << 20;

/// Kubernetes operators from watches.yaml and YAML roles
#[derive(Parser)]
#[command(
    name = "understudy",
    version,
    after_help = "\
Examples:
  understudy init shop                  a new project, with a role and a test
  understudy dev                        run it on a throw-away control plane
  understudy check                      would an existing Ansible operator work?
  understudy plan samples/hello.yaml    what a resource would change
  understudy help COMMAND               a command's flags and examples

Output has colours only on a terminal, and none if NO_COLOR is set."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make a project that works as it is, or add a kind to one
    Init(init::Arguments),
    /// Run the operator, with the flags and environment of `ansible-operator run`
    Run(Box<run::Arguments>),
    /// Run a playbook once, with the flags and exit codes of `ansible-playbook`
    Play(play::Arguments),
    /// Load a project without a cluster, and list what would fail, what it needs and what will differ
    Check(check::Arguments),
    /// Draw the graph of a kind's tasks, with the reason for each edge and the critical path
    Graph(graph::Arguments),
    /// Show what a resource would create, change and prune, and write nothing
    Plan(plan::Arguments),
    /// Print the least RBAC rules that the operator needs for a project
    Rbac(rbac::Arguments),
    /// Show the last runs of a live resource, and what keeps it from Ready
    Explain(explain::Arguments),
    /// Run a project on a throw-away control plane, show what it does, and reload on save
    Dev(dev::Arguments),
    /// Run a project's YAML cases on a throw-away control plane
    Test(test::Arguments),
    /// Print the reference of a module, filter, test or lookup
    Doc(doc::Arguments),
    /// Print the JSON Schema of watches.yaml, a task file or a playbook, for editors
    Schema(schema::Arguments),
    /// Print a script that completes these commands in a shell
    Completions(completions::Arguments),
    /// List, verify and extract stored backups, with no cluster
    Backup(backup::Arguments),
    /// Start a throw-away control plane
    #[command(hide = true)]
    Plane(plane::Arguments),
    /// Print the version, as `ansible-operator version` does
    #[command(after_help = "Examples:\n  understudy version")]
    Version,
}

impl Command {
    async fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Command::Init(arguments) => init::execute(&arguments),
            Command::Run(arguments) => run::execute(*arguments).await,
            Command::Play(arguments) => play::execute(arguments).await,
            Command::Check(arguments) => check::execute(&arguments),
            Command::Graph(arguments) => graph::execute(&arguments),
            Command::Plan(arguments) => plan::execute(arguments).await,
            Command::Rbac(arguments) => rbac::execute(arguments),
            Command::Schema(arguments) => schema::execute(&arguments),
            Command::Completions(arguments) => completions::execute(&arguments),
            Command::Doc(arguments) => doc::execute(&arguments),
            Command::Dev(arguments) => dev::execute(arguments).await,
            Command::Explain(arguments) => explain::execute(arguments).await,
            Command::Test(arguments) => test::execute(arguments).await,
            Command::Backup(arguments) => backup::execute(arguments).await,
            Command::Plane(arguments) => plane::execute(arguments).await,
            Command::Version => version::execute(),
        }
    }
}

/// Runs the `understudy` command with this process's arguments.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    execute_on_runtime(command).unwrap_or_else(|error| {
        let diagnostic = error.downcast().unwrap_or_else(|other| Diagnostic::new(format!("{other:#}")));
        anstream::eprintln!("{}", diagnostic.render());
        ExitCode::FAILURE
    })
}

/// For commands that a person reads: warnings go to standard error as plain lines.
fn print_warnings() {
    let lines = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(anstream::stderr);
    lines.without_time().with_target(false).init();
}

fn execute_on_runtime(command: Command) -> anyhow::Result<ExitCode> {
    // An embedding program may have installed its own provider, which serves as well.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()?;
    // Spawned, so that it runs on one of the large stacks.
    let outcome = runtime.block_on(runtime.spawn(command.execute()));
    runtime.shutdown_background();
    outcome?
}
