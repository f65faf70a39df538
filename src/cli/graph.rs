//! `understudy graph`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::common::{WatchesFile, print};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::drawing::Drawing;
use crate::graph::Strategy;
use crate::operator::watches::{Content, Watch};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  understudy graph                                     the project's only kind
  understudy graph AWX --depth 2                       an overview, with deeper includes folded
  understudy graph WebApp --strategy graph             what would overlap under that strategy
  understudy graph WebApp --format dot | dot -Tsvg > graph.svg")]
pub struct Arguments {
    /// A kind in the watches file, or KIND.GROUP or KIND.VERSION.GROUP [default: the only one]
    kind: Option<String>,
    /// The language of the drawing
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Fold each role and included file that lies deeper than this into one node
    #[arg(long, value_name = "LEVELS")]
    depth: Option<usize>,
    /// Draw as if the watch had this strategy
    #[arg(long, value_enum)]
    strategy: Option<Strategy>,
    /// Draw what runs when a resource is deleted
    #[arg(long)]
    finalizer: bool,
    /// The project's folder
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    watches_file: WatchesFile,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Dot,
    Mermaid,
}

pub fn execute(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    super::print_warnings();
    if let Some(folder) = arguments.kind.as_ref().filter(|kind| kind.contains('/') && Path::new(kind).is_dir()) {
        let help = format!("a project's folder is given as `--dir {folder}`");
        return Err(Diagnostic::new(format!("`{folder}` is not a kind")).with_help(help).into());
    }
    let project = arguments.watches_file.project(&arguments.dir)?;
    let watch = choose(&project.watches.entries, arguments.kind.as_deref())?;
    let content = if arguments.finalizer { finalizer_of(watch)? } else { &watch.content };
    let (playbook, strategy) = (project.playbook(watch, content)?, arguments.strategy.unwrap_or(watch.strategy));
    let drawing = Drawing::new(&watch.gvk.kind, &playbook, strategy, arguments.depth)?;
    print(&match arguments.format {
        Format::Text => drawing.text(),
        Format::Dot => drawing.dot(),
        Format::Mermaid => drawing.mermaid(),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn finalizer_of(watch: &Watch) -> Result<&Content, Diagnostic> {
    let missing = || Diagnostic::at(&watch.place, format!("{} has no finalizer", watch.gvk.kind));
    let own = watch.finalizer.as_ref().ok_or_else(missing)?.content.as_ref();
    own.map_or(Ok(&watch.content), |content| content.as_ref().map_err(Clone::clone))
}

fn choose<'a>(watches: &'a [Watch], wanted: Option<&str>) -> Result<&'a Watch, Diagnostic> {
    let names = |Watch { gvk, .. }: &Watch| {
        let (kind, version, group) = (&gvk.kind, &gvk.version, &gvk.group);
        [kind.clone(), format!("{kind}.{group}"), format!("{kind}.{version}.{group}")]
    };
    let called = |wanted: &str| -> Vec<&'a Watch> {
        watches.iter().filter(|watch| names(watch).iter().any(|name| name.eq_ignore_ascii_case(wanted))).collect()
    };
    let shortest = |watch: &Watch| names(watch).into_iter().find(|name| called(name).len() == 1);
    let known: Vec<String> = watches.iter().filter_map(shortest).collect();
    let choices = || format!("name one of: {}", known.join(", "));
    match (&wanted.map_or_else(|| watches.iter().collect(), called)[..], wanted) {
        ([only], _) => Ok(only),
        _ if watches.is_empty() => Err(Diagnostic::new("the project has no watches")),
        ([], Some(kind)) => Err(Diagnostic::new(format!("the project does not watch `{kind}`"))
            .with_help(did_you_mean(kind, &known).unwrap_or_else(choices))),
        _ => Err(Diagnostic::new("the project watches several kinds").with_help(choices())),
    }
}
