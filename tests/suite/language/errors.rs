//! The wording and layout of errors. After a deliberate change, review the snapshots with `cargo insta review`.

use crate::support::Project;

/// Plays the role `app`, made of `files`, and compares the exit code and the error with the snapshot `name`.
#[track_caller]
fn snapshot(name: &str, files: &[(&str, &str)]) {
    let project = Project::new();
    project.write("playbook.yml", "- hosts: localhost\n  gather_facts: false\n  roles: [app]\n");
    for (path, text) in files {
        project.write(&format!("roles/app/{path}"), text);
    }
    let outcome = project.play(&["playbook.yml", "-e", "replica_count=3"]);
    let output = outcome.output().replace(project.root().to_str().unwrap(), "ROOT");
    let error = &output[output.find("error: ").unwrap_or_else(|| panic!("no error in:\n{output}"))..];
    let error = error.split("\nPLAY RECAP").next().unwrap();
    insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, format!("exit {}\n{error}", outcome.code));
    });
}

macro_rules! errors {
    ($($name:ident: $tasks:expr $(, $path:literal => $text:expr)*;)+) => {
        $(#[test]
        fn $name() {
            snapshot(stringify!($name), &[("tasks/main.yml", $tasks) $(, ($path, $text))*]);
        })+
    };
}

errors! {
    misspelt_variable: "- name: Greet\n  debug:\n    msg: Hello {{ nmae }}\n", "defaults/main.yml" => "name: world\n";
    spec_key_in_camel_case: "- debug:\n    msg: '{{ replicaCount }}'\n";
    misspelt_attribute: "- debug: {msg: '{{ image.tga }}'}\n", "defaults/main.yml" => "image: {tag: v1}\n";
    undefined_in_a_lazy_variable: "- debug: {msg: '{{ url }}'}\n", "defaults/main.yml" => "url: https://{{ host }}\nhost: '{{ domian }}'\ndomain: a\n";
    undefined_in_a_template_file: "- debug: {msg: \"{{ lookup('template', 'a.j2') }}\"}\n", "templates/a.j2" => "kind: Pod\nname: {{ replica_cuont }}\n";
    undefined_in_a_blocks_condition: "- when: enabeld\n  block:\n    - debug: {}\n", "defaults/main.yml" => "enabled: true\n";
    misspelt_filter: "- debug:\n    msg: \"{{ 'a' | b64encod }}\"\n";
    template_syntax: "- debug:\n    msg: '{{ 1 + }}'\n";
    misspelt_module: "- name: Apply\n  k9s: {state: present}\n";
    module_of_a_missing_collection: "- amazon.aws.s3_object: {}\n";
    misspelt_argument: "- copy:\n    dest: a\n    contnet: b\n";
    wrong_choice: "- file:\n    path: a\n    state: directroy\n";
    missing_argument: "- stat: {}\n";
    misspelt_keyword: "- debug: {}\n  regsiter: r\n";
    argument_indented_as_a_keyword: "- copy:\n    dest: a\n  content: b\n";
    include_chain: "- include_tasks: outer.yml\n", "tasks/outer.yml" => "- debug: {}\n- import_tasks: inner.yml\n", "tasks/inner.yml" => "- fail: {msg: the disk is full}\n";
    misspelt_include: "- include_tasks: instal.yml\n", "tasks/install.yml" => "";
    keyword_that_an_include_does_not_pass_on: "- include_tasks: a.yml\n  environment: {A: b}\n";
    misspelt_role: "- import_role: {name: ap}\n";
    misspelt_handler: "- debug: {}\n  changed_when: true\n  notify: restrat\n", "handlers/main.yml" => "- {name: restart, debug: {}}\n";
    bad_yaml: "- debug:\n    msg: {{ unquoted }} text\n";
    tasks_that_are_no_list: "debug: {}\n";
    failed_command: "- shell: echo no such bucket >&2; exit 3\n";
    failed_item: "- assert: {that: item < 2}\n  loop: [1, 2]\n";
    until_that_never_holds: "- debug: {}\n  until: 1 > 2\n  delay: 0\n";
    hidden_by_no_log: "- debug: {msg: 'hunter2 {{ nope }}'}\n  no_log: true\n";
    unknown_need: "- {name: Database, debug: {}}\n- debug: {}\n  needs: [Databsae]\n";
    cycle_of_needs: "- name: A\n  needs: [C]\n  set_fact: {x: 1}\n- name: B\n  debug: {var: x}\n- name: C\n  needs: [B]\n  debug: {}\n";
    another_host: "- command: 'true'\n  delegate_to: db.example.com\n";
    role_that_depends_on_itself: "", "meta/main.yml" => "dependencies: [app]\n";
}
