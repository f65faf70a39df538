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
