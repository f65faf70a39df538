//! `pause` and `wait_for`.

use std::io::Write;
use std::net::TcpListener;

use serde_json::json;

use crate::support::Project;

#[test]
fn pause_lasts_at_least_a_second_and_never_waits_for_a_person() {
    let tasks = "
        - {pause: {seconds: 0}, register: timed}
        - {pause: {prompt: 'Go on?'}, register: asked}
    ";
    assert_eq!(Project::new().eval(tasks, "[timed.stdout, asked.user_input]"), json!(["Paused for 1.0 seconds", ""]));
}

#[test]
fn wait_for_sees_text_appear_in_a_file() {
    let tasks = r"
        - shell: (sleep 1; echo port=80 > log) >/dev/null 2>&1 &
        - {wait_for: {path: log, search_regex: '^port=(?P<number>\d+)'}, register: r}
    ";
    assert_eq!(Project::new().eval(tasks, "r.match_groupdict"), json!({"number": "80"}));
}

#[test]
fn wait_for_reads_a_ports_greeting() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|mut peer| drop(peer.write_all(b"ready v2\n"))));
    let project = Project::new();
    let task = format!("- {{wait_for: {{port: {port}, search_regex: 'v(.)'}}, register: r}}");
    assert_eq!(project.eval(&task, "r.match_groups"), json!(["2"]));
    project
        .tasks(&format!("- wait_for: {{port: {port}, state: stopped, timeout: 1}}"))
        .failure(&format!("{port} to stop"));
}
