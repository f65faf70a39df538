//! The keywords of a task.

use serde_json::json;

use crate::support::Project;

#[test]
fn loop_control_names_counts_and_labels_items() {
    let project = Project::new();
    let tasks = "
        - set_fact: {seen: '{{ seen | default([]) + [[at, pod.name, ansible_loop.last, ansible_loop.previtem.name | default(0)]] }}'}
          loop: [{name: a}, {name: b}]
          loop_control: {loop_var: pod, index_var: at, extended: true, label: 'pod {{ pod.name }}'}";
    assert_eq!(project.eval(tasks, "seen"), json!([[0, "a", false, 0], [1, "b", true, "a"]]));
    project.tasks(tasks).says("(item=pod b)");
}

#[test]
fn a_failed_module_lets_a_loop_go_on_but_a_failed_template_ends_it() {
    let project = Project::new();
    let tasks = "
        - {shell: 'printf {{ item }} >> module; false', loop: [1, 2], register: a, ignore_errors: true}
        - {shell: 'printf {{ item.n }} >> template', loop: [{n: 1}, {}, {n: 3}], register: b, ignore_errors: true}";
    assert_eq!(project.eval(tasks, "[a.results | length, b.keys() | sort]"), json!([2, ["failed", "msg"]]));
    assert_eq!([project.read("module"), project.read("template")], ["12", "1"]);
}

#[test]
fn of_two_handlers_with_one_name_the_first_in_the_last_file_runs() {
    let project = Project::new();
    project.write("roles/app/handlers/main.yml", "- {name: h, command: touch role}");
    let handlers = "\n    - {name: h, command: touch first}\n    - {name: h, command: touch second}";
    let play = "- hosts: localhost\n  roles: [app]\n  tasks: [{debug: {}, changed_when: true, notify: h}]\n  handlers:";
    project.write("playbook.yml", &format!("{play}{handlers}")).play(&["playbook.yml"]).success();
    assert_eq!(["role", "first", "second"].map(|file| project.path(file).exists()), [false, true, false]);
}

#[test]
fn omit_drops_an_argument_at_any_depth() {
    let tasks =
        "- set_fact: {kept: {a: '{{ nope | default(omit) }}', b: [{c: '{{ omit }}', d: 1}]}, gone: '{{ omit }}'}";
    assert_eq!(Project::new().eval(tasks, "[kept, gone is defined]"), json!([{"b": [{"d": 1}]}, false]));
}

#[test]
fn no_log_hides_results_items_and_errors_but_not_the_task() {
    let tasks = "
        - name: Use the key
          shell: echo {{ item }}; false
          loop: ['{{ \"hunter\" ~ 2 }}']
          no_log: true";
    let outcome = Project::new()
        .tasks_with(tasks, &["-vvvv"])
        .failure("Use the key")
        .says("the module failed")
        .says("playbook.yml:4");
    assert!(!outcome.output().contains("hunter"), "{}", outcome.output());
}

#[test]
fn a_background_task_goes_on_while_others_run() {
    let tasks = "
        - {shell: 'until [ -e go ]; do sleep 0.01; done; echo done', async: 600, poll: 0, register: job}
        - {async_status: {jid: '{{ job.ansible_job_id }}'}, register: early}
        - file: {path: go, state: touch}
        - {async_status: {jid: '{{ job.ansible_job_id }}'}, register: late, until: late.finished, retries: 6000, delay: 0.01}";
    assert_eq!(
        Project::new().eval(tasks, "[job.started, early.finished, late.finished, late.stdout]"),
        json!([1, 0, 1, "done"])
    );
}

#[test]
fn a_task_is_stopped_at_its_time_limit() {
    for limit in ["async: 1", "timeout: 1"] {
        Project::new().tasks(&format!("- {{command: sleep 600, {limit}}}")).failure("did not end within 1 s");
    }
}

#[test]
fn check_mode_with_diff_shows_a_change_without_making_it() {
    let project = Project::new();
    project.write("conf", "old\n");
    project
        .tasks_with("- copy: {dest: conf, content: \"new\\n\"}", &["--check", "--diff"])
        .success()
        .says("-old\n+new");
    assert_eq!(project.read("conf"), "old\n");
}

#[test]
fn text_from_a_command_is_no_expression_for_debug_or_assert() {
    let project = Project::new();
    let tasks = "
        - {command: \"echo \\\"lookup('pipe', 'touch ran')\\\"\", register: r}
        - debug: {var: '{{ r.stdout }}'}
        - {assert: {that: '{{ r.stdout }}'}, ignore_errors: true}
        - {assert: {that: '{{ r.stdout_lines }}'}, ignore_errors: true}
        - {debug: {}, when: '{{ item }}', loop: '{{ r.stdout_lines }}', ignore_errors: true}";
    assert_eq!(project.tasks(tasks).success().recap(), "ok=5 changed=1 ignored=3");
    assert!(!project.path("ran").exists());
}

#[test]
fn meta_is_the_old_name_of_the_operators_metadata() {
    let tasks = "- copy: {dest: out.json, content: '{{ meta.name | to_json }}'}";
    assert_eq!(
        Project::new().tasks_with(tasks, &["-e", "{ansible_operator_meta: {name: demo}}"]).success().out,
        json!("demo")
    );
}

#[test]
fn becoming_another_user_is_refused() {
    Project::new()
        .tasks("- {command: 'true', become: true, become_user: somebody-else}")
        .failure("cannot become `somebody-else`");
}
