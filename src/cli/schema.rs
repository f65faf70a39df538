//! `understudy schema`. `schemas/` is its output.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use super::common::{WatchesFile, print};
use crate::diagnostic::Diagnostic;
use crate::playbook::{Stop, TaskAction};
use crate::project::Project;
use crate::schema::Schema;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  understudy schema watches > .schemas/watches.json
  understudy schema tasks --dir . > .schemas/tasks.json     with the project's own modules")]
pub struct Arguments {
    /// Which kind of file it is for
    file: Schema,
    /// Also accept the plugin modules that this project's tasks use
    #[arg(long)]
    dir: Option<PathBuf>,
    #[command(flatten)]
    watches_file: WatchesFile,
}

pub fn execute(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    super::print_warnings();
    print(&match &arguments.dir {
        Some(dir) => arguments.file.json_with(&plugin_modules(&arguments.watches_file.project(dir)?)?),
        None => arguments.file.json(),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn plugin_modules(project: &Project) -> Result<BTreeSet<String>, Diagnostic> {
    let mut names = BTreeSet::new();
    for watch in &project.watches.entries {
        for content in watch.contents() {
            project.playbook(watch, content)?.tour(&mut |stop| {
                if let Stop::Task(route) = stop
                    && matches!(&route.task.action, TaskAction::Module(call) if call.action.native().is_none())
                {
                    names.insert(route.task.action_name.to_string());
                }
            })?;
        }
    }
    Ok(names)
}
