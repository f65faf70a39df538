//! The built-in lookups. Each expected value is Ansible's.

use serde_json::json;

use super::mode;
use crate::support::Project;

#[track_caller]
fn gives(project: &Project, cases: &[(&str, serde_json::Value)]) {
    let queries: Vec<_> = cases.iter().map(|(arguments, _)| format!("query({arguments})")).collect();
    let results = project.eval("", &format!("[{}]", queries.join(", ")));
    for (index, (arguments, expected)) in cases.iter().enumerate() {
        assert_eq!(results[index], *expected, "{arguments}");
    }
}

#[test]
fn terms_are_rearranged() {
    gives(
        &Project::new(),
        &[
            ("'items', [1, [2]], 3", json!([1, [2], 3])),
            ("'flattened', [1, [2, [3]]], 4", json!([1, 2, 3, 4])),
            ("'indexed_items', ['a', 'b']", json!([[0, "a"], [1, "b"]])),
            ("'nested', [[1, 2], 3], 'ab'", json!([[1, 2, "ab"], [3, "ab"]])),
            ("'together', [1, 2], ['a']", json!([[1, "a"], [2, null]])),
            ("'dict', {'k': 1}", json!([{"key": "k", "value": 1}])),
            (
                "'subelements', [{'n': 1, 's': {'l': [2]}}, {}], 's.l', {'skip_missing': true}",
                json!([[{"n": 1, "s": {}}, 2]]),
            ),
            ("'sequence', '0x10-0x14/2:n%x'", json!(["n10", "n12", "n14"])),
            ("'sequence', start=2, count=2, stride=3", json!(["2", "5"])),
        ],
    );
}

#[test]
fn files_and_commands_are_read_as_data() {
    let project = Project::new().env("SET", "{{ x }}");
    project.write_bytes("files/a.txt", " {{ x }} \n").write("templates/t.j2", "{{ [v] }}");
    project.write("app.ini", "[DEFAULT]\nbase = /srv\n[db]\n; note\nPath = %(base)s/db\n");
    project.write_bytes("hosts.csv", "\u{feff}web,80\r\n\"d,b\",\"say \"\"x\"\"\"\r\n");
    gives(
        &project,
        &[
            ("'file', 'a.txt'", json!([" {{ x }}"])),
            ("'env', 'SET', 'UNSET'", json!(["{{ x }}", ""])),
            ("'pipe', 'cat files/a.txt'", json!([" {{ x }}"])),
            ("'lines', 'echo a; echo b'", json!(["a", "b"])),
            ("'template', 't.j2', template_vars={'v': 1}", json!([[1]])),
            ("'fileglob', '*.txt', 'absent/*'", json!([project.path("files/a.txt")])),
            ("'first_found', 'absent,app.ini'", json!([project.path("app.ini")])),
            ("'ini', 'path section=db', 'absent section=db', file='app.ini', default='-'", json!(["/srv/db", "-"])),
            ("'csvfile', 'web', 'd,b', file='hosts.csv', delimiter=','", json!(["80", "say \"x\""])),
        ],
    );
}

#[test]
fn a_stored_password_is_private_reused_and_masked() {
    let project = Project::new();
    let task = "- debug: {msg: \"{{ lookup('password', 'store/db length=24 chars=hexdigits') }}\"}";
    let output = project.tasks(task).success().output();
    let password = project.read("store/db").trim().to_owned();
    assert!(
        password.len() == 24 && password.bytes().all(|byte| byte.is_ascii_hexdigit()) && !output.contains(&password)
    );
    assert_eq!(project.eval("", "lookup('password', 'store/db')"), password);
    assert_eq!(mode(&project, "store/db"), 0o600);
}

#[test]
fn random_string_meets_its_minimums() {
    let lookup = "lookup('random_string', length=40, min_numeric=39, numbers=false, special=false)";
    let text = Project::new().eval("", lookup);
    let (digits, letters): (Vec<_>, Vec<_>) = text.as_str().unwrap().chars().partition(char::is_ascii_digit);
    assert_eq!((digits.len(), letters.len()), (39, 1));
}

#[test]
fn failures_name_their_cause() {
    let project = Project::new();
    for (arguments, cause) in [
        ("'file', 'absent'", "could not find the file `absent`"),
        ("'file', '/dev/zero'", "limit of 64 MiB"),
        ("'pipe', 'echo why >&2; exit 4'", "returned 4: why"),
        ("'sequence', 'end=9999999999'", "limit of 1000000 items"),
        ("'password', '/dev/null lenght=3'", "`lenght` is not an option"),
    ] {
        project.tasks(&format!("- debug: {{msg: \"{{{{ lookup({arguments}) }}}}\"}}")).failure(cause);
    }
}
