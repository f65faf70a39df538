//! `understudy init`: a new project, or one more kind in an existing one.
//!
//! The layout is the Operator SDK's, so the same steps add a kind to a project that it made.

mod append;
mod draft;
mod names;
mod scaffold;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::workbench::screen::{self, BOLD};
use crate::diagnostic::Diagnostic;
use crate::settings::Settings;
use crate::yaml;
use names::Names;
use scaffold::Scaffold;

const DEFAULT_KIND: &str = "App";
const DEFAULT_GROUP: &str = "demo.example.com";

const EXAMPLES: &str = "\
Examples:
  understudy init my-operator                            A project that works as it is
  understudy init --kind Cache --group shop.example.com  A project here, or one more kind in the one that is here
  understudy init --backup                               Backup, Restore and BackupSchedule, with the built-in roles

No file is overwritten. The lists in watches.yaml and config/ get more lines, and keep their comments.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The project's folder, which is made if need be
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The kind of resource [default: App, in a new project]
    #[arg(long)]
    kind: Option<String>,
    /// Its API group [default: that of the project's other kinds, or demo.example.com]
    #[arg(long)]
    group: Option<String>,
    /// Its API version
    #[arg(long, default_value = "v1alpha1")]
    version: String,
    /// Its name in URLs and for kubectl [default: the kind's English plural]
    #[arg(long)]
    plural: Option<String>,
    /// Add the kinds of the backup operator in place of one of your own
    #[arg(long, conflicts_with_all = ["kind", "group", "version", "plural"])]
    backup: bool,
    /// The watches file, relative to the project's folder
    #[arg(long, value_name = "FILE", default_value = "watches.yaml")]
    watches_file: PathBuf,
}

pub fn execute(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let mut scaffold = Scaffold::open(&arguments.dir, &arguments.watches_file)?;
    if arguments.backup {
        scaffold.add_backups()?;
    } else {
        scaffold.add_kind(&arguments.names(&scaffold)?)?;
    }
    scaffold.write()?;
    screen::print(&arguments.next_steps());
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn names(&self, scaffold: &Scaffold) -> Result<Names, Diagnostic> {
        let kind = self.kind.as_deref().or(scaffold.is_new.then_some(DEFAULT_KIND)).ok_or_else(|| {
            let message =
                format!("{} exists, so this is a project already", self.dir.join(&self.watches_file).display());
            Diagnostic::new(message).with_help("to add a kind to it, name one with --kind".to_owned())
        })?;
        let group = match (&self.group, self.sdk_domain()) {
            (Some(group), Some(domain)) if !group.contains('.') => format!("{group}.{domain}"),
            (Some(group), _) => group.clone(),
            (None, _) => scaffold.own_group().unwrap_or_else(|| DEFAULT_GROUP.to_owned()),
        };
        Names::new(kind, &group, &self.version, self.plural.as_deref())
    }

    /// The Operator SDK's `--group` leaves out the domain, which it keeps in a file.
    fn sdk_domain(&self) -> Option<String> {
        let project = yaml::load_file(&self.dir.join("PROJECT"), &Settings::default()).ok()?;
        project.get("domain")?.as_str().map(str::to_owned)
    }

    fn next_steps(&self) -> String {
        let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
        let enter = if self.dir == Path::new(".") { String::new() } else { format!("  cd {}\n", quoted(&self.dir)) };
        let flag = match self.watches_file == Path::new("watches.yaml") {
            true => String::new(),
            false => format!(" --watches-file {}", quoted(&self.watches_file)),
        };
        format!(
            "\nNext:\n\n{BOLD}{enter}  understudy dev{flag}{BOLD:#}    # runs it, and reloads when you save\n  \
             {BOLD}understudy test{flag}{BOLD:#}   # runs its cases\n"
        )
    }
}
