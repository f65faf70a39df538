//! What overlaps and what waits. Each overlap is proved by tasks that could not end without it, not by a clock.

use serde_json::json;

use crate::support::{Outcome, Process, Project, eventually, plane};

fn write_play(project: &Project, strategy: &str, tasks: &str) {
    let tasks = textwrap::indent(&textwrap::dedent(tasks), "    ");
    project.write(
        "playbook.yml",
        &format!("- hosts: localhost\n  gather_facts: false\n  strategy: {strategy}\n  tasks:{tasks}"),
    );
}

fn graph(project: &Project, tasks: &str) -> Outcome {
    write_play(project, "graph", tasks);
    project.play(&["playbook.yml"])
}

fn names_in_order(outcome: &Outcome) -> Vec<&str> {
    outcome.stdout.lines().filter_map(|line| Some(line.strip_prefix("TASK [")?.split_once(']')?.0)).collect()
}

const WAIT: &str = "
    - name: Wait
      k8s_info: {kind: Secret, name: go, namespace: $NAMESPACE}
      register: go
      until: go.resources
      retries: 600
      delay: 0.1";

fn config_map(name: &str) -> String {
    format!(
        "k8s: {{definition: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: $NAMESPACE}}}}}}"
    )
}

/// Plays `tasks` after a wait, and lets the wait end once `meanwhile` has seen what it must.
fn while_waiting(
    strategy: &str,
    tasks: &str,
    meanwhile: impl Fn(&crate::support::Namespace),
) -> crate::support::Namespace {
    let namespace = plane().namespace();
    let project = Project::in_namespace(&namespace);
    project.write("inner.yml", &format!("- {}", config_map("included")));
    write_play(&project, strategy, &format!("{WAIT}{tasks}"));
    let mut play = Process::spawn(&mut project.command(&["play", "playbook.yml"]));
    meanwhile(&namespace);
    namespace.create("secrets", json!({"metadata": {"name": "go"}}));
    assert!(play.wait().success(), "{}", play.stdout());
    namespace
}

#[test]
fn under_graph_writes_pass_a_wait_unless_they_need_it() {
    let tasks = format!(
        "
    - {{needs: [Wait], {}}}
    - {{when: go.resources, {}}}
    - {{block: [{{{}}}], rescue: [{{fail: {{}}}}]}}
    - include_tasks: inner.yml
    - {}",
        config_map("needing"),
        config_map("reading"),
        config_map("guarded"),
        config_map("free")
    );
    let namespace = while_waiting("graph", &tasks, |namespace| {
        for name in ["guarded", "included", "free"] {
            eventually(name, || namespace.get("configmaps", name));
        }
        assert_eq!((namespace.get("configmaps", "needing"), namespace.get("configmaps", "reading")), (None, None));
    });
    assert!(namespace.get("configmaps", "needing").is_some() && namespace.get("configmaps", "reading").is_some());
}

#[test]
fn under_graph_a_wait_for_a_file_or_for_a_time_holds_nothing_back() {
    let namespace = plane().namespace();
    let project = Project::in_namespace(&namespace);
    let waits = "\n- wait_for: {path: go, timeout: 3600}\n- wait_for: {timeout: 3600}";
    write_play(&project, "graph", &format!("{waits}\n- {}", config_map("later")));
    let _play = Process::spawn(&mut project.command(&["play", "playbook.yml"]));
    eventually("the write is made", || namespace.get("configmaps", "later"));
}

#[test]
fn under_linear_a_write_waits_for_its_turn() {
    let namespace = while_waiting("linear", &format!("\n    - {}", config_map("later")), |namespace| {
        eventually("three tries", || namespace.requests().len() >= 3);
        assert_eq!(namespace.get("configmaps", "later"), None);
    });
    assert!(namespace.get("configmaps", "later").is_some());
}

#[test]
fn under_graph_a_failure_skips_only_its_dependents() {
    let project = Project::new();
    project.write("late.yml", "indirect: '{{ broken }}'");
    let outcome = graph(
        &project,
        "
        - include_vars: late.yml
        - {name: Breaks, set_fact: {broken: '{{ nope }}'}}
        - {name: Needs it, debug: {msg: needed}, needs: Breaks}
        - {name: Reads it, set_fact: {second: '{{ broken | default(1) }}'}}
        - {name: Reads the reader, debug: {msg: '{{ second | default(1) }}'}}
        - {name: Reads it unseen, debug: {msg: '{{ indirect | default(1) }}'}}
        - {name: Free, debug: {msg: independent}}
        - {name: May do anything, command: touch ran}",
    );
    assert_eq!((outcome.code, outcome.recap().as_str()), (2, "ok=2 failed=1 skipped=5"));
    outcome.says("independent");
    assert!(!project.path("ran").exists());
}

#[test]
fn under_graph_rescue_and_always_run_after_a_failure() {
    let outcome = graph(
        &Project::new(),
        "
        - block: [{command: 'false', register: r}]
          rescue: [{command: 'true', when: r.rc == 1}]
          always: [{command: 'true'}]
        - command: 'true'",
    );
    assert_eq!(outcome.success().recap(), "ok=3 changed=3 rescued=1");
}

#[test]
fn a_need_moves_a_later_task_up_with_what_it_reads() {
    let outcome = Project::new().tasks(
        "
        - {name: First, debug: {}, needs: [Last]}
        - {name: Unrelated, debug: {}}
        - {name: Sets, set_fact: {x: 1}}
        - {name: Last, debug: {var: x}}",
    );
    assert_eq!(names_in_order(&outcome.success()), ["Sets", "Last", "First", "Unrelated"]);
}

#[test]
fn a_need_may_name_a_block_or_a_task_in_a_role() {
    let project = Project::new();
    project.write("roles/db/tasks/main.yml", "- {name: In a role, fail: {}}");
    let outcome = graph(
        &project,
        "
        - import_role: {name: db}
        - {name: A block, block: [{debug: {}}, {fail: {}}]}
        - {debug: {}, needs: In a role}
        - {block: [{debug: {}, needs: A block}], always: [{debug: {}}]}",
    );
    assert_eq!(outcome.recap(), "ok=1 failed=2 skipped=3");
}

#[test]
fn work_done_ahead_of_a_failure_is_dropped_unseen() {
    let outcome = Project::new().tasks(
        "
        - {name: Slow, shell: sleep 0.2; false}
        - {name: Ahead, debug: {msg: '{{ nope }}'}}",
    );
    assert_eq!((names_in_order(&outcome), outcome.recap().as_str()), (vec!["Slow"], "failed=1"));
}
