//! The built-in modules and lookups, and the files that they read, through `understudy play`.

mod archives;
mod commands;
mod crypto;
mod editing;
mod files;
mod git;
mod lookups;
mod passwords;
mod server;
mod vault;
mod waiting;
mod web;

use std::os::unix::fs::MetadataExt;

use crate::support::Project;

/// Plays `task` twice, and asserts that only the first run changes anything and that check mode foresees both.
#[track_caller]
fn changes_once(project: &Project, task: &str) {
    let task = textwrap::dedent(task);
    let task = task.trim();
    let runs = [("foreseen", true), ("first", false), ("settled", true), ("second", false)];
    let tasks = runs.map(|(name, check)| format!("- {task}\n  register: {name}\n  check_mode: {check}\n")).concat();
    let changed = project.eval(&tasks, "[foreseen, first, settled, second] | map(attribute='changed')");
    assert_eq!(changed, serde_json::json!([true, true, false, false]), "{task}");
}

#[track_caller]
fn mode(project: &Project, file: &str) -> u32 {
    project.path(file).metadata().unwrap().mode() & 0o7777
}

/// Runs a shell script in the project's folder, and returns what it printed.
#[track_caller]
fn shell(project: &Project, script: &str) -> String {
    let output = std::process::Command::new("sh").args(["-ec", script]).current_dir(project.root()).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
