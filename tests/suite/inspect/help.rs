//! What every command owes its user: help with examples, completions, colours only on request, and a quiet end when
//! its reader leaves.

use std::process::{Command, Stdio};

use super::with_role;
use crate::support::Project;

fn commands(project: &Project) -> Vec<String> {
    let help = project.run(&["--help"]).success().says("Examples:").stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(str::to_owned).collect()
}

#[test]
fn every_command_has_examples_that_use_its_own_flags() {
    let project = Project::new();
    let commands = commands(&project);
    assert!(commands.len() > 10, "{commands:?}");
    for command in commands {
        let help = project.run(&[&command, "--help"]).success().says("Examples:").stdout;
        let (flags, examples) = help.split_once("Examples:").unwrap();
        let calls: Vec<&str> = examples.split(&format!("understudy {command}")).skip(1).collect();
        assert!(!calls.is_empty(), "{help}");
        let words = calls
            .iter()
            .flat_map(|call| call.split(['|', '\n']).next().unwrap().split("  ").next().unwrap().split([' ', '=']));
        for flag in words.filter(|word| word.starts_with("--") && command != "backup") {
            assert!(flags.contains(flag), "`{command}` has no {flag}");
        }
    }
}

#[test]
fn bash_completes_commands_flags_and_their_values() {
    let project = Project::new();
    project.write_bytes("script", project.run(&["completions", "bash"]).success().stdout);
    let complete = |words: &str| {
        let call = format!(
            "source ./script; COMP_WORDS=(understudy {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _understudy understudy ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}; echo ${{COMPREPLY[*]}}"
        );
        let output = Command::new("bash").args(["-c", &call]).current_dir(project.root()).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    assert_eq!(["pla", "rbac --lead", "graph --format m"].map(complete), ["play plan", "--leader-elect", "mermaid"]);
    for shell in ["zsh", "fish"] {
        project.run(&["completions", shell]).success().says("watches-file");
    }
}

#[test]
fn no_color_wins_even_over_a_request_for_colours() {
    let coloured =
        with_role(Project::new(), "", "- {command: kubectl version}\n- copy: {contnet: a}").env("CLICOLOR_FORCE", "1");
    coloured.write("site.yml", "- {hosts: localhost, tasks: [debug: {}]}");
    let calls: [&[&str]; 7] =
        [&["--help"], &["gaph"], &["check"], &["graph"], &["rbac"], &["doc", "x"], &["play", "site.yml"]];
    let with_colours = |project: &Project| calls.map(|call| project.run(call).output().contains('\u{1b}'));
    assert_eq!(with_colours(&coloured), [true; 7]);
    assert_eq!(with_colours(&coloured.env("NO_COLOR", "1")), [false; 7]);
}

#[test]
fn a_reader_may_leave_early() {
    let project = with_role(Project::new(), "", "- debug: {}");
    let calls: [&[&str]; 7] = [
        &["check"],
        &["graph"],
        &["rbac"],
        &["schema", "tasks"],
        &["completions", "zsh"],
        &["doc", "modules"],
        &["version"],
    ];
    for call in calls {
        let (_, closed) = std::io::pipe().unwrap();
        let output = project.command(call).stdout(closed).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success(), "{call:?}: {}", String::from_utf8_lossy(&output.stderr));
    }
}
