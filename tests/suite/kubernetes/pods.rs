//! `k8s_exec`, `k8s_cp` and `k8s_log`, through the API server to a stand-in node.

use serde_json::json;

use super::scene;
use crate::support::{Namespace, Node, eventually};

fn idle_pod(node: &Node) {
    node.run_pod("p", json!([{"name": "main", "image": "none"}]));
}

#[test]
fn exec_gives_both_outputs_and_the_exit_code_and_runs_no_shell() {
    let (ns, project) = scene();
    let node = Node::start(&ns);
    node.run_pod("p", json!([{"name": "first", "image": "none"}, {"name": "second", "image": "none"}]));
    let tasks = r#"
        - k8s_exec: {namespace: $NAMESPACE, pod: p, command: 'printf "%s|" "a b" "" $HOME; &x=1 #c'}
          register: words
        - k8s_exec: {namespace: $NAMESPACE, pod: p, container: second, command: "sh -c 'echo no >&2; exit 3'"}
          register: bad
          ignore_errors: true
        "#;
    let seen = project.eval(tasks, "[words.stdout, words.rc, bad.stderr_lines, bad.rc, bad is failed]");
    assert_eq!(seen, json!(["a b||$HOME;|&x=1|#c|", 0, ["no"], 3, true]));
    project
        .tasks("- k8s_exec: {namespace: $NAMESPACE, pod: none, command: ls}")
        .failure("Failed to execute on pod none")
        .says("not found");
}

#[test]
fn endless_output_is_cut_off() {
    let (ns, project) = scene();
    let node = Node::start(&ns);
    idle_pod(&node);
    project
        .tasks("- k8s_exec: {namespace: $NAMESPACE, pod: p, command: head -c 70000000 /dev/zero}")
        .failure("larger than 64 MiB");
}

fn copies_there_and_back(start: fn(&Namespace) -> Node) {
    let (ns, project) = scene();
    let node = start(&ns);
    idle_pod(&node);
    let remote = node.pod_folder("p");
    let large: Vec<u8> = (0..3_000_001_u32).map(|index| (index % 251) as u8).collect();
    project.write_bytes("files/tree/deep/large one", &large).write_bytes("files/tree/empty", []);
    let copy = |more| {
        format!("- k8s_cp: {{namespace: $NAMESPACE, pod: p, {more}}}\n").replace("REMOTE", remote.to_str().unwrap())
    };
    let steps = [
        "local_path: tree, remote_path: REMOTE",
        "content: é, remote_path: REMOTE/note",
        "state: from_pod, remote_path: REMOTE/tree, local_path: back",
        "state: from_pod, remote_path: REMOTE/note, local_path: back",
        "state: from_pod, remote_path: REMOTE/note, local_path: renamed",
    ];
    project.tasks(&steps.map(copy).concat()).success();
    assert!(std::fs::read(remote.join("tree/deep/large one")).unwrap() == large);
    assert!(std::fs::read(project.path("back/deep/large one")).unwrap() == large);
    assert_eq!(["back/empty", "back/note", "renamed"].map(|file| project.read(file)), ["", "é", "é"]);

    project.tasks(&copy("content: x, remote_path: REMOTE/note/under-a-file")).failure("Failed to copy");
    project.tasks(&copy("content: x, remote_path: REMOTE")).failure("should not be an existing directory");
    project.tasks(&copy("state: from_pod, remote_path: REMOTE/none, local_path: x")).failure("does not exist");
}

#[test]
fn cp_moves_every_byte_or_fails() {
    copies_there_and_back(Node::start);
}

#[test]
fn cp_works_where_input_cannot_be_closed() {
    copies_there_and_back(Node::start_v4);
}

#[test]
fn log_reads_one_container_or_all() {
    let (ns, project) = scene();
    let node = Node::start(&ns);
    let talker = |name: &str| json!({"name": name, "image": "none", "command": ["sh", "-c", format!("echo {name}1; echo {name}2; touch {name}; exec sleep 600")]});
    node.run_pod("p", json!([talker("a"), talker("b")]));
    ns.patch("pods", "p", json!({"metadata": {"labels": {"app": "talk"}}}));
    eventually("both have spoken", || ["a", "b"].iter().all(|name| node.pod_folder("p").join(name).exists()));
    let tasks = "
        - {k8s_log: {namespace: $NAMESPACE, name: p, container: b}, register: one}
        - {k8s_log: {namespace: $NAMESPACE, label_selectors: [app=talk], all_containers: true, tail_lines: 1}, register: all}
        ";
    assert_eq!(project.eval(tasks, "[one.log_lines, all.log]"), json!([["b1", "b2", ""], "a2\nb2\n"]));
    project.tasks("- k8s_log: {namespace: $NAMESPACE, label_selectors: [app=none]}").failure("No pods in namespace");
}
