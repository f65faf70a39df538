//! Reads a whole project without a cluster, and finds what would fail, what it needs and what will differ.

mod arguments;
mod differences;
mod findings;
mod flows;
mod programs;
mod templates;
mod walk;

use std::path::Path;

pub use findings::{Finding, Findings, Level};

use self::walk::Walk;
use crate::diagnostic::Diagnostic;
use crate::operator::watches::{Search, Watch, Watches};
use crate::settings::Settings;

/// `project` is absolute, and is the working directory, as it would be for the operator.
pub fn project(project: &Path, watches_file: &Path) -> Findings {
    let mut findings = Findings::default();
    if let Err(error) = all_watches(project, watches_file, &mut findings) {
        findings.add(Level::Error, "load", error);
    }
    findings
}

fn all_watches(project: &Path, watches_file: &Path, findings: &mut Findings) -> Result<(), Diagnostic> {
    let search = Search::new(project, None, None);
    let mut settings = Settings::discover(None)?;
    search.extend(&mut settings);
    let watches = Watches::load(watches_file, &search)?;
    watches.warnings.into_iter().for_each(|warning| findings.add(Level::Warning, "watches", warning));
    for watch in &watches.entries {
        findings.watches += 1;
        differences::of_watch(watch, findings);
        if let Err(error) = one_watch(watch, &settings, project, findings) {
            findings.add(Level::Error, "load", error);
        }
    }
    Ok(())
}

fn one_watch(watch: &Watch, settings: &Settings, project: &Path, findings: &mut Findings) -> Result<(), Diagnostic> {
    for content in watch.contents() {
        let loader = content.loader(settings, watch.vars.clone())?;
        let mut walk = Walk::new(&loader, &watch.vars, findings);
        if let Some(playbook) = walk.loaded(|| content.load_with(&loader, project)) {
            walk.entries(&playbook.entries);
        }
    }
    let finalizer = watch.finalizer.as_ref().and_then(|finalizer| finalizer.content.clone());
    finalizer.transpose().map(drop)
}
