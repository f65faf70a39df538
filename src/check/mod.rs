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
use crate::operator::watches::Watch;
use crate::project::Project;

/// `root` is absolute, and is the working directory, as it would be for the operator.
pub fn project(root: &Path, watches_file: &Path) -> Findings {
    let mut findings = Findings::default();
    match Project::load(root, watches_file) {
        Ok(project) => all_watches(&project, &mut findings),
        Err(error) => findings.add(Level::Error, "load", error),
    }
    findings
}

fn all_watches(project: &Project, findings: &mut Findings) {
    project.watches.warnings.iter().for_each(|warning| findings.add(Level::Warning, "watches", warning.clone()));
    for watch in &project.watches.entries {
        findings.watches += 1;
        differences::of_watch(watch, findings);
        if let Err(error) = one_watch(watch, project, findings) {
            findings.add(Level::Error, "load", error);
        }
    }
}

fn one_watch(watch: &Watch, project: &Project, findings: &mut Findings) -> Result<(), Diagnostic> {
    for content in watch.contents() {
        let loader = content.loader(&project.settings, watch.vars.clone())?;
        let mut walk = Walk::new(&loader, &watch.vars, findings);
        if let Some(playbook) = walk.loaded(|| content.load_with(&loader, &project.root)) {
            walk.entries(&playbook.entries);
        }
    }
    if let Some(role) = &watch.validate {
        let loader = role.loader(&project.settings, watch.vars.clone())?;
        let mut walk = Walk::new(&loader, &watch.vars, findings);
        if let Some(playbook) = walk.loaded(|| role.load_with(&loader, &project.root)) {
            walk.entries(&playbook.entries);
            walk.loaded(|| crate::operator::admission::first_write(&playbook));
        }
    }
    let finalizer = watch.finalizer.as_ref().and_then(|finalizer| finalizer.content.clone());
    finalizer.transpose().map(drop)
}
