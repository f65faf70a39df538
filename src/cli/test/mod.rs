//! `understudy test`: YAML cases, run one after another on a throw-away control plane.
//!
//! `case` reads them, `trial` runs one, `expectation` says what is amiss, and `report` and `junit` tell the result.

mod case;
mod expectation;
mod junit;
mod pattern;
mod report;
mod runs;
mod trial;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::workbench::{Launch, Manifest, Manifests, Site, existing, files_in, screen, short};
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::operator::period;
use crate::plane::Interruption;
use case::Case;
use report::Verdict;
use trial::Bench;

const FOLDER: &str = "tests";
/// As a shell reports Ctrl-C.
const INTERRUPTED: u8 = 130;

const EXAMPLES: &str = "\
Examples:
  understudy test                      Every case in tests/
  understudy test my-operator          Those of another project
  understudy test tests/app.yaml       One file
  understudy test --filter repairs     The cases with this in their name
  understudy test --junit report.xml   With a report for CI

A file of cases:
  - name: scales up
    resource: ../config/samples/demo_v1alpha1_app.yaml
    expect:
      conditions: {Ready: true}
    steps:
      - patch: {spec: {replicas: 3}}
        expect:
          objects:
            - {apiVersion: apps/v1, kind: Deployment, spec: {replicas: 3}}";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The project's folder, or files and folders of cases in it
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the cases whose name has this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// How long each step may take [default: 60s, or until nothing has happened for 5s]
    #[arg(long, value_parser = period::parse, value_name = "DURATION")]
    timeout: Option<Duration>,
    #[command(flatten)]
    launch: Launch,
}

pub async fn execute(arguments: Arguments) -> Result<ExitCode> {
    let began = Instant::now();
    let junit = arguments.junit.as_ref().map(std::path::absolute).transpose()?;
    let paths = arguments.paths.iter().map(|path| existing(path)).collect::<Result<Vec<_>, _>>()?;
    let project = project_of(&paths, &arguments.launch.watches_file)?;
    arguments.launch.enter(&project)?;
    let paths = paths.into_iter().map(|path| if path == project { project.join(FOLDER) } else { path });
    let cases = chosen(read_cases(&paths.collect::<Vec<_>>())?, arguments.filter.as_deref())?;
    let definitions = definitions(&cases)?;

    let Some(verdicts) = Interruption::listen()?.unless(run(&cases, &definitions, &arguments)).await? else {
        return Ok(ExitCode::from(INTERRUPTED));
    };
    screen::print(&report::summary(&verdicts, began.elapsed()));
    if let Some(file) = junit {
        junit::write(&file, &verdicts).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(if verdicts.iter().all(Verdict::has_passed) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The nearest folder with a watches file at or above the paths, which must agree.
fn project_of(paths: &[PathBuf], watches_file: &Path) -> Result<PathBuf, Diagnostic> {
    let home = |path: &'_ PathBuf| {
        let mut folders = path.ancestors().filter(|folder| folder.is_dir()).peekable();
        let nearest = folders.peek().copied().unwrap_or(path);
        folders.find(|folder| folder.join(watches_file).is_file()).unwrap_or(nearest).to_owned()
    };
    let mut homes = paths.iter().map(home);
    let project = homes.next().unwrap_or_default();
    match homes.find(|other| *other != project) {
        Some(other) => Err(Diagnostic::new(format!(
            "{} and {} are two projects: test one at a time",
            project.display(),
            other.display()
        ))),
        None => Ok(project),
    }
}

fn read_cases(paths: &[PathBuf]) -> Result<Vec<Case>, Diagnostic> {
    let mut cases = Vec::new();
    for path in paths.iter().filter(|path| path.exists()) {
        for file in files_in(path, &["yaml", "yml"])? {
            case::read_file(short(&file), &mut cases)?;
        }
    }
    if cases.is_empty() {
        let places: Vec<_> = paths.iter().map(|path| short(path).to_string_lossy()).collect();
        let help = "cases are in the .yaml files directly in a folder; `understudy test --help` shows one";
        return Err(Diagnostic::new(format!("there are no cases in {}", places.join(", "))).with_help(help.to_owned()));
    }
    Ok(cases)
}

fn chosen(cases: Vec<Case>, filter: Option<&str>) -> Result<Vec<Case>, Diagnostic> {
    let filter = filter.unwrap_or_default();
    let (chosen, others): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| case.name.contains(filter));
    if chosen.is_empty() {
        let help = did_you_mean(filter, others.iter().flat_map(|case| case.name.split(' ').chain([&*case.name])));
        return Err(Diagnostic::new(format!("no case has `{filter}` in its name")).with_help(help));
    }
    Ok(chosen)
}

/// The project's CRDs and those that cases give. All go in before the garbage collector starts, so that it knows them.
fn definitions(cases: &[Case]) -> Result<Vec<Manifest>, Diagnostic> {
    let Manifests { mut definitions, flaws, .. } = Manifests::of_project()?;
    flaws.iter().for_each(screen::warn);
    for given in cases.iter().flat_map(|case| &case.definitions) {
        if definitions.iter().all(|known| known.object != given.object) {
            definitions.push(given.clone());
        }
    }
    Ok(definitions)
}

async fn run(cases: &[Case], definitions: &[Manifest], arguments: &Arguments) -> Result<Vec<Verdict>> {
    let mut site = Site::throw_away(definitions).await?;
    let mut verdicts: Vec<Verdict> = Vec::new();
    for case in cases {
        let bench = Bench { site: &site, launch: &arguments.launch, definitions, timeout: arguments.timeout };
        let verdict = bench.run(case).await?;
        site.check()?;
        screen::print(&verdict.render(verdicts.last()));
        verdicts.push(verdict);
    }
    Ok(verdicts)
}
