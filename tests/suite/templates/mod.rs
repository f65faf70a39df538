//! The template engine. Most cases are lines of the files in `tables/`; `table.rs` says how to write one.

mod errors;
mod limits;
mod table;

use crate::support::Project;

macro_rules! tables {
    ($($name:ident),+) => {
        $(#[test]
        fn $name() {
            table::check(&Project::new(), include_str!(concat!("tables/", stringify!($name), ".txt")));
        })+
    };
}

tables!(idioms, syntax, editing, filters, methods, taint);

#[test]
fn native_types() {
    table::check(&Project::new().env("ANSIBLE_JINJA2_NATIVE", "true"), include_str!("tables/native.txt"));
}

#[test]
fn extensions() {
    let project = Project::new().env("ANSIBLE_JINJA2_EXTENSIONS", "jinja2.ext.do, jinja2.ext.loopcontrols");
    table::check(&project, include_str!("tables/extensions.txt"));
}

/// Long collections change their storage as they grow, and must not show it.
#[test]
fn a_loop_accumulates_long_collections_in_order() {
    let tasks = r#"
        - set_fact:
            list: "{{ list | default([]) + [item] }}"
            index: "{{ index | default({}) | combine({'k' ~ item % 150: item}) }}"
          loop: "{{ range(300) }}"
    "#;
    let seen = Project::new().eval(tasks, "[list, index.keys() | list, index.values() | list]");
    let keys: Vec<_> = (0..150).map(|key| format!("k{key}")).collect();
    assert_eq!(seen, serde_json::json!([Vec::from_iter(0..300), keys, Vec::from_iter(150..300)]));
}

#[test]
fn a_template_file_is_read_again_after_a_task_rewrites_it() {
    let tasks = r#"
        - copy: {dest: t.j2, content: "{{ '{' }}{ 1 }}a"}
        - set_fact: {first: "{{ lookup('template', 't.j2') }}"}
        - copy: {dest: t.j2, content: "{{ '{' }}{ 2 }}b"}
    "#;
    assert_eq!(Project::new().eval(tasks, "first ~ lookup('template', 't.j2')"), "1a2b");
}

#[test]
fn unsafe_data_in_a_condition_is_used_but_never_parsed() {
    let run = |condition: &str| {
        let variables = r#"{kinds: !unsafe [http, "'] or ['x"], count: !unsafe "3", code: !unsafe "1 == 1"}"#;
        Project::new().tasks(&format!(r#"- {{debug: {{msg: ran}}, vars: {variables}, when: "{condition}"}}"#))
    };
    assert_eq!(run("'http' in {{ kinds }} and {{ count }} > 2").success().recap(), "ok=1");
    assert_eq!(run("'edge' in {{ kinds }}").success().recap(), "skipped=1");
    for refused in ["{{ code }}", "'{{ count }}' == '3'", "{% if kinds %}{{ count }}{% endif %} == 3"] {
        run(refused).failure("marked as unsafe");
    }
}

/// The reader starts before the writer ends. What would excuse a missing variable must not excuse a pending one.
#[test]
fn nothing_in_a_template_catches_the_wait_for_an_earlier_task() {
    let tasks = r#"
        - {shell: "sleep 0.2; echo a > late; echo b", register: slow}
        - set_fact:
            seen:
              - "{{ vars['sl' ~ 'ow'].stdout | default('missing') }}"
              - "{{ lookup('vars', 'sl' ~ 'ow', errors='ignore') is mapping }}"
        - set_fact: {file: "{{ lookup('file', 'late', errors='ignore') }}"}
    "#;
    assert_eq!(Project::new().eval(tasks, "seen + [file]"), serde_json::json!(["b", true, "a"]));
}
