//! `command`, `shell`, `script` and `raw`, and the lives of their processes.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::support::{Project, eventually};

fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|status| !status.contains(") Z "))
}

#[test]
fn command_splits_words_without_a_shell() {
    let tasks = r#"
        - command: printf '<%s>' "a  b" c#d ; "e\f" $NAME ${UNSET}
          environment: {NAME: "x y"}
          register: r
    "#;
    assert_eq!(Project::new().eval(tasks, "r.stdout"), r"<a  b><c#d><;><e\f><x y><${UNSET}>");
}

#[test]
fn a_failure_reports_its_code_or_signal() {
    let tasks = "
        - shell: '{{ item }}'
          loop: ['echo out; echo err >&2; exit 3', 'kill -9 $$']
          register: r
          ignore_errors: true
    ";
    let seen = Project::new().eval(tasks, "r.results | json_query('[].[rc, stdout, stderr]')");
    assert_eq!(seen, json!([[3, "out", "err"], [-9, "", ""]]));
}

#[test]
fn guards_are_patterns_in_the_folder_of_the_command() {
    let project = Project::new();
    project.write("sub/keep", "");
    super::changes_once(&project, "command: touch made.1 chdir=sub creates=made.*");
    super::changes_once(&project, "shell: {cmd: rm made.1, chdir: sub, removes: made.*}");
}

#[test]
fn large_input_and_output_do_not_deadlock() {
    let tasks = "
        - command: {cmd: cat, stdin: \"{{ 'x' * 1000000 }}\"}
          register: r
        - command: {cmd: 'true', stdin: '{{ r.stdout }}'}
    ";
    assert_eq!(Project::new().eval(tasks, "r.stdout | length"), 1_000_000);
}

#[test]
fn endless_output_is_refused() {
    Project::new().tasks("- command: cat /dev/zero").failure("limit of 64 MiB");
}

#[test]
fn a_background_process_is_neither_waited_for_nor_killed() {
    let pid = Project::new().eval("- {shell: 'sleep 600 & echo $!', register: r}", "r.stdout | int");
    assert!(is_running(&pid.to_string()));
    kill(Pid::from_raw(pid.as_i64().unwrap() as i32), Signal::SIGKILL).unwrap();
}

#[test]
fn a_timeout_ends_the_whole_process_group() {
    let project = Project::new();
    project.tasks("- {shell: 'sleep 600 & echo $! > pid; wait', timeout: 3}").failure("failed=1");
    eventually("the grandchild ends", || !is_running(&project.read("pid")));
}

#[test]
fn a_script_needs_no_permission_and_gets_its_arguments_as_text() {
    let project = Project::new();
    project.write("files/greet", "echo \"$1|$2\"");
    let tasks = "
        - {script: greet 'a b' '$(echo c)', register: script}
        - {raw: echo d, register: raw}
    ";
    assert_eq!(project.eval(tasks, "[script.stdout, raw.stdout]"), json!(["a b|$(echo c)\n", "d\n"]));
}
