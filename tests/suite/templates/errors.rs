//! What a role's author is told when a template fails.

use super::table;
use crate::support::Project;

#[test]
fn messages_name_the_cause() {
    table::check(&Project::new(), include_str!("tables/errors.txt"));
}

#[test]
fn a_misspelt_name_gets_a_near_one() {
    let cases = [
        ("podz", "pods"),
        ("pods[0].nme", "name"),
        ("pods | uniqe", "unique"),
        ("pods | select('equalt', 1)", "equalto"),
        ("pods | sort(revrse=true)", "reverse"),
        ("lookup('fiel', 'x')", "file"),
    ];
    for (expression, near) in cases {
        let task = format!(r#"- {{debug: {{msg: "{{{{ {expression} }}}}"}}, vars: {{pods: [{{name: a}}]}}}}"#);
        Project::new().tasks(&task).failure(&format!("did you mean `{near}`?"));
    }
}

#[test]
fn a_fault_in_a_file_is_shown_at_its_line_and_column() {
    let cases = [
        ("a: 1\nb: {{ spec.replicass }}\n", "inner.j2:2:12", "did you mean `replicas`?"),
        ("#jinja2:trim_blocks:False\n\n{{ 1, 2 }}{{ spec | to_jsn }}\n", "inner.j2:3:21", "did you mean `to_json`?"),
        ("a\r\nb\r\n  {% if spec %\r\n", "inner.j2:3:3", "template syntax"),
        ("{% set s = 'é\\n' %}{{ spek }}", "inner.j2:1:23", "did you mean `spec`?"),
    ];
    for (source, place, advice) in cases {
        let project = Project::new();
        project.write_bytes("outer.j2", "{% include 'inner.j2' %}").write_bytes("inner.j2", source);
        project
            .tasks("- {template: {src: outer.j2, dest: out}, vars: {spec: {replicas: 1}}}")
            .failure(place)
            .says(advice);
    }
}

#[test]
fn a_vault_without_its_password_fails_only_where_it_is_used() {
    let tasks = r#"
        - vars:
            login:
              user: me
              password: !vault "$ANSIBLE_VAULT;1.1;AES256\n3030\n"
          block:
            - assert: {that: [login.user == 'me', login.password is defined]}
            - debug: {msg: "{{ login.password | default('x') | upper }}"}
    "#;
    assert_eq!(Project::new().tasks(tasks).failure("vault").recap(), "ok=1 failed=1");
}
