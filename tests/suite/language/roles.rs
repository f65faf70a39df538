//! Roles, imports and includes.

use serde_json::json;

use crate::support::Project;

const SAVE_LOG: &str = "{copy: {dest: out.json, content: '{{ log | to_json }}'}}";

fn log(entry: &str) -> String {
    format!("- set_fact: {{log: \"{{{{ log | default([]) + [{entry}] }}}}\"}}\n")
}

#[test]
fn each_layer_of_variables_beats_those_below() {
    let project = Project::new();
    let layers =
        ["default", "group", "host", "play", "file", "role", "block", "task", "included", "fact", "param", "extra"];
    let from = |layer: &str| {
        let names = layers.iter().skip_while(|name| **name != layer);
        serde_json::Value::from_iter(names.map(|name| (format!("v_{name}"), layer))).to_string()
    };
    let read = layers.map(|name| format!("v_{name}")).join(", ");
    project.write("roles/app/defaults/main.yml", &from("default")).write("roles/app/vars/main.yml", &from("role"));
    project.write("group_vars/all.yml", &from("group")).write("host_vars/localhost.yml", &from("host"));
    project.write("file.yml", &from("file")).write("included.yml", &from("included"));
    let (fact, block, task, param) = (from("fact"), from("block"), from("task"), from("param"));
    project.write(
        "roles/app/tasks/main.yml",
        &format!("- include_vars: included.yml\n- set_fact: {fact}\n- {{include_tasks: read.yml, vars: {param}}}"),
    );
    project.write(
        "roles/app/tasks/read.yml",
        &format!("- {{vars: {block}, block: [{{vars: {task}, copy: {{dest: out.json, content: '{{{{ [{read}] | to_json }}}}'}}}}]}}"),
    );
    project.write(
        "playbook.yml",
        &format!("- {{hosts: localhost, vars: {}, vars_files: [file.yml], roles: [app]}}", from("play")),
    );
    assert_eq!(project.play(&["playbook.yml", "-e", &from("extra")]).success().out, json!(layers));
}

#[test]
fn a_dependency_runs_once_for_each_set_of_parameters() {
    let project = Project::new();
    project.write("roles/base/tasks/main.yml", &log("'base ' ~ size | default('-')"));
    project.write("roles/one/meta/main.yml", "dependencies: [base]");
    project.write("roles/two/meta/main.yml", "dependencies: [base, {role: base, size: big}]");
    project.write("playbook.yml", &format!("- {{hosts: localhost, roles: [one, two], tasks: [{SAVE_LOG}]}}"));
    assert_eq!(project.play(&["playbook.yml"]).success().out, json!(["base -", "base big"]));
}

#[test]
fn an_import_whose_name_is_a_template_follows_the_variables_of_each_run() {
    let project = Project::new();
    project.write("roles/small/tasks/main.yml", &log("'small'")).write("roles/large/tasks/main.yml", &log("'large'"));
    project.write("large.yml", &format!("{}{}", log("'first'"), log("'second'")));
    project.write("large-play.yml", &format!("- {{hosts: localhost, gather_facts: false, tasks: [{SAVE_LOG}]}}"));
    project.write(
        "playbook.yml",
        "
        - hosts: localhost
          gather_facts: false
          vars: {size: small}
          roles: ['{{ size }}']
          tasks:
            - import_role: {name: '{{ size }}'}
            - {import_tasks: '{{ size }}.yml', when: log | length < 3}
        - import_playbook: '{{ size }}-play.yml'",
    );
    let outcome = project.play(&["playbook.yml", "-e", "size=large"]).success();
    assert_eq!(
        (&outcome.out, outcome.recap().as_str()),
        (&json!(["large", "large", "first"]), "ok=4 changed=1 skipped=1")
    );
}

#[test]
fn only_an_import_in_an_included_file_looks_beside_it_first() {
    let project = Project::new();
    project.write("roles/app/tasks/step.yml", &log("'top'")).write("roles/app/tasks/sub/step.yml", &log("'beside'"));
    project.write("roles/app/tasks/sub/both.yml", "- include_tasks: step.yml\n- import_tasks: step.yml");
    project.write("roles/app/tasks/main.yml", "- import_tasks: sub/both.yml");
    let tasks = "- include_role: {name: app}\n- include_role: {name: app, tasks_from: sub/both}";
    assert_eq!(project.eval(tasks, "log"), json!(["top", "beside", "top", "top"]));
}

#[test]
fn a_collections_roles_may_be_in_subfolders() {
    let project = Project::new();
    let roles = "collections/ansible_collections/acme/ops/roles";
    project.write(&format!("{roles}/v1/web/app/tasks/main.yml"), "- include_role: {name: v1.common}");
    project.write(&format!("{roles}/v1/common/tasks/main.yml"), &log("role_name, ansible_collection_name"));
    assert_eq!(project.eval("- import_role: {name: acme.ops.v1.web.app}", "log"), json!(["common", "acme.ops"]));
}

#[test]
fn the_old_include_takes_variables_and_loops() {
    let project = Project::new();
    project.write("step.yml", &log("who ~ item | default('')"));
    let tasks = "
        - include: step.yml who=static
        - {include: step.yml, vars: {who: looped}, with_items: [1, 2]}";
    assert_eq!(project.eval(tasks, "log"), json!(["static", "looped1", "looped2"]));
}

#[test]
fn a_task_file_is_read_again_once_a_task_has_rewritten_it() {
    let project = Project::new();
    project.write(
        "write.yml",
        "- copy: {dest: made.yml, content: '- set_fact: {seen{{ item }}: true}'}\n- include_tasks: made.yml",
    );
    assert_eq!(project.eval("- {include_tasks: write.yml, loop: [1, 2]}", "[seen1, seen2]"), json!([true, true]));
}

#[test]
fn a_roles_arguments_are_checked_against_its_specification() {
    let project = Project::new();
    project.write(
        "roles/app/meta/argument_specs.yml",
        "
        argument_specs:
          main:
            options:
              size: {type: int, required: true, description: 'Such as {{ example }}.'}
              tier: {choices: [gold, silver]}
              ports: {type: list, elements: dict, options: {number: {type: int}}}",
    );
    let with = |vars: &str| project.tasks(&format!("- {{import_role: {{name: app}}, vars: {vars}}}"));
    assert_eq!(with("{size: '3', tier: gold, ports: [{number: 80}]}").success().recap(), "ok=1");
    with("{}").failure("missing required arguments: size");
    with("{size: many}").failure("argument 'size' is of type str and we were unable to convert to int");
    with("{size: 1, tier: tin}").failure("value of tier must be one of: gold, silver, got: tin");
    with("{size: 1, ports: [{nmber: 80}]}").failure("unsupported argument: nmber found in ports");
    project.tasks("- import_role: {name: app, rolespec_validate: false}").success();
}

#[test]
fn an_included_role_brings_its_handlers() {
    let project = Project::new();
    project.write("roles/app/tasks/main.yml", "- {debug: {}, changed_when: true, notify: restart}");
    project.write("roles/app/handlers/main.yml", &format!("{}  name: restart", log("'restarted'")));
    assert_eq!(
        project.eval("- {include_role: {name: app}, loop: [1, 2]}\n- meta: flush_handlers", "log"),
        json!(["restarted"])
    );
}

#[test]
fn a_play_for_another_host_is_an_error() {
    let project = Project::new();
    project.write("playbook.yml", "- {hosts: databases, tasks: [{command: touch ran}]}");
    project
        .play(&["playbook.yml"])
        .failure("this play is for `databases`, but plays run only on localhost")
        .says("playbook.yml:1");
    assert!(!project.path("ran").exists());
}

#[test]
fn a_folder_of_variables_is_filtered_by_pythons_patterns() {
    let project = Project::new();
    for name in ["a", "b", "c"] {
        project.write(&format!("vars/all/{name}.yml"), &format!("{name}: 1"));
    }
    let task = "- include_vars: {dir: all, name: found, files_matching: '^(?!a)', ignore_files: ['(?<=c).yml']}";
    assert_eq!(project.eval(task, "found"), json!({"b": 1}));
}
