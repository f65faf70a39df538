//! The throw-away control plane, and the commands for authors: `init`, `dev` and `test`.

mod cases;
mod init;
mod install;
mod node;
mod plane;
mod session;
mod tutorial;

use std::path::Path;

use crate::support::Project;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/webapp");

/// A project whose commands find the control plane's programs as this test program would, and use `tmp` for scratch.
fn project_with_programs() -> Project {
    let project = Project::new();
    let scratch = project.path("tmp");
    std::fs::create_dir(&scratch).unwrap();
    let inherited = ["HOME", "XDG_CACHE_HOME", "KUBEBUILDER_ASSETS"].map(|name| (name, std::env::var_os(name)));
    let inherited = inherited.into_iter().filter_map(|(name, value)| Some((name, value?)));
    inherited.fold(project, |project, (name, value)| project.env(name, value)).env("TMPDIR", scratch)
}

/// The names of the live processes that work in `folder` or under it.
fn processes_in(folder: &Path) -> Vec<String> {
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes
        .filter(|process| process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(folder)))
        .filter_map(|process| Some(std::fs::read_to_string(process.join("comm")).ok()?.trim().to_owned()))
        .collect()
}

fn scratch_is_empty(project: &Project) -> bool {
    std::fs::read_dir(project.path("tmp")).unwrap().next().is_none()
}
