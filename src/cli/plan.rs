//! `understudy plan`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{anyhow, ensure};

use super::common::{WatchesFile, connection, print};
use crate::plan::Plan;
use crate::value::Value;
use crate::{disk, yaml};

#[derive(clap::Args)]
#[command(after_help = "\
Nothing is written: the API server tries each write as a dry run, so you need the rights to make it. Commands, plugins
and the like are listed and not run. It exits with 1 if the run would fail.

Examples:
  understudy plan samples/hello.yaml
  understudy plan edited.yaml --kubeconfig staging.kubeconfig -n shop
  kubectl get webapp hello -o yaml | understudy plan -     what an edit of the role would do")]
pub struct Arguments {
    /// A resource, new or edited, perhaps with other objects that are applied with it; - for standard input
    file: PathBuf,
    /// The cluster [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// For objects that name none [default: the kubeconfig's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The project's folder
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    watches_file: WatchesFile,
}

pub async fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    super::print_warnings();
    let documents =
        documents(&arguments.file).map_err(|error| anyhow!("cannot read {}: {error:#}", arguments.file.display()))?;
    let mut config = connection(arguments.kubeconfig.as_deref(), None).await?;
    if let Some(namespace) = arguments.namespace {
        config.default_namespace = namespace;
    }
    // Before the working directory changes, as a kubeconfig may name files beside it.
    let mut plan = Plan::new(config)?;
    let project = arguments.watches_file.project(&arguments.dir)?;
    if let Err(error) = plan.make(&project, documents).await {
        let is_of_project = error.is::<crate::diagnostic::Diagnostic>();
        return Err(if is_of_project { error } else { anyhow!("{}", plan.secrets.mask(&format!("{error:#}"))) });
    }
    print(&plan.report())?;
    Ok(if plan.would_fail() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn documents(file: &Path) -> anyhow::Result<Vec<Value>> {
    let bytes = if file == "-" { disk::read_all(std::io::stdin())? } else { disk::read(file)? };
    let documents = yaml::parse_all(&String::from_utf8(bytes)?)?.into_iter().flat_map(yaml::unlisted);
    let documents: Vec<Value> = documents.filter(|document| !document.is_null()).collect();
    ensure!(!documents.is_empty(), "it is empty");
    Ok(documents)
}
