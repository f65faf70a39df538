//! `git`, against a repository in the project's own folder.

use super::{changes_once, shell};
use crate::support::Project;

fn commit(project: &Project, text: &str) -> String {
    let git =
        "git -C origin -c user.name=test -c user.email=test@example.test -c commit.gpgsign=false -c tag.gpgsign=false";
    let script = format!("echo {text} > origin/f; {git} add f; {git} commit -qm {text}; {git} tag -m {text} {text}");
    shell(project, &format!("git init -q -b main origin; {script}; {git} rev-parse HEAD")).trim().to_owned()
}

#[test]
fn a_checkout_follows_a_branch_a_tag_or_a_commit() {
    let project = Project::new();
    let first = commit(&project, "one");
    changes_once(&project, "git: {repo: origin, dest: work}");
    commit(&project, "two");
    for (version, expected) in [("main", "two\n"), (&first[..12], "one\n"), ("two", "two\n")] {
        changes_once(&project, &format!("git: {{repo: origin, dest: work, version: '{version}'}}"));
        assert_eq!(project.read("work/f"), expected);
    }
    changes_once(&project, "git: {repo: origin, dest: shallow, depth: 1}");
    assert_eq!(shell(&project, "git -C shallow rev-list --count HEAD"), "1\n");
}

#[test]
fn local_changes_are_lost_only_by_force() {
    let project = Project::new();
    commit(&project, "one");
    project.tasks("- git: {repo: origin, dest: work}").success();
    project.write("work/f", "edited");
    project.tasks("- git: {repo: origin, dest: work}").failure("Local modifications");
    changes_once(&project, "git: {repo: origin, dest: work, force: true}");
    project.tasks("- git: {repo: origin, dest: work, version: --help}").failure("may not start with `-`");
}
