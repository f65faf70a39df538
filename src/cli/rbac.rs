//! `understudy rbac`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::common::{WatchesFile, print};
use crate::rbac::{Account, Features, Naming, Needs};
use crate::wording::counted;

#[derive(clap::Args)]
#[command(after_help = "\
It needs no cluster. What it cannot infer, such as what a `kubectl` command does, is listed in a comment at the top.

Examples:
  understudy rbac --name manager-role > config/rbac/role.yaml
  understudy rbac --service-account shop/operator --leader-elect | kubectl apply -f -
  understudy rbac --service-account shop/operator --namespaced")]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The name of the roles and their bindings [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// Also print the bindings to the operator's service account
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = account)]
    service_account: Option<Account>,
    /// Use a Role where one will do, for an operator that watches only its own namespace
    #[arg(long)]
    namespaced: bool,
    #[command(flatten)]
    watches_file: WatchesFile,
    #[command(flatten)]
    features: Features,
}

fn account(text: &str) -> Result<Account, &'static str> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
            Ok(Account { namespace: namespace.to_owned(), name: name.to_owned() })
        }
        _ => Err("it must be NAMESPACE/NAME"),
    }
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    super::print_warnings();
    let project = arguments.watches_file.project(&arguments.dir)?;
    let needs = Needs::of(&project, arguments.features)?;
    let folder = project.root.file_name().map_or("operator".into(), |name| name.to_string_lossy());
    let name = arguments
        .name
        .unwrap_or_else(|| folder.to_lowercase().replace(|sign: char| !sign.is_ascii_alphanumeric(), "-"));
    print(&needs.manifests(&Naming { name, account: arguments.service_account, is_namespaced: arguments.namespaced }))?;
    if needs.marks() > 0 {
        tracing::warn!("{} may need more rules: see the comment at the top", counted(needs.marks(), "place", "places"));
    }
    Ok(ExitCode::SUCCESS)
}
