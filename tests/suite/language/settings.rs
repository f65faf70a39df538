//! `ansible.cfg`, the environment and inventories.

use serde_json::json;

use crate::support::Project;

#[test]
fn jinja2_native_keeps_types() {
    let tasks = "- set_fact: {sum: '{{ 1 + 1 }}', word: 'yes'}";
    assert_eq!(Project::new().eval(tasks, "[sum, word]"), json!(["2", true]));
    assert_eq!(Project::new().env("ANSIBLE_JINJA2_NATIVE", "true").eval(tasks, "[sum, word]"), json!([2, "yes"]));
}

#[test]
fn hash_behaviour_merges_mappings_across_layers() {
    let project = Project::new();
    project.write("roles/app/defaults/main.yml", "db: {host: a, tls: {on_by_default: true, ca: x}}");
    project.write("roles/app/tasks/main.yml", "- copy: {dest: out.json, content: '{{ db | to_json }}'}");
    let play = || project.tasks_with("- import_role: {name: app}", &["-e", "{db: {tls: {ca: z}}}"]).success().out;
    assert_eq!(play(), json!({"tls": {"ca": "z"}}));
    project.write_bytes("ansible.cfg", "\u{feff}# ours\r\n[defaults]\r\nhash_behaviour = merge ; as before\r\n");
    assert_eq!(play(), json!({"host": "a", "tls": {"on_by_default": true, "ca": "z"}}));
}

#[test]
fn the_environment_beats_the_file() {
    let project = Project::new();
    project.write("ansible.cfg", "[defaults]\nroles_path = nowhere:from-file");
    for origin in ["from-file", "from-environment"] {
        project.write(&format!("{origin}/app/tasks/main.yml"), &format!("- set_fact: {{origin: {origin}}}"));
    }
    assert_eq!(project.eval("- import_role: {name: app}", "origin"), json!("from-file"));
    let project = project.env("ANSIBLE_ROLES_PATH", "from-environment");
    assert_eq!(project.eval("- import_role: {name: app}", "origin"), json!("from-environment"));
}

#[test]
fn a_wrong_setting_is_named() {
    Project::new()
        .env("ANSIBLE_HASH_BEHAVIOUR", "mix")
        .tasks("- debug: {}")
        .failure("ANSIBLE_HASH_BEHAVIOUR is `mix`, but must be replace or merge");
}

#[test]
fn inventories_give_localhost_its_groups_and_variables() {
    let ini = "other port=1\n[web]\nlocalhost port=8080 label=\"a b\"\n[web:vars]\ntier=web\n[prod:children]\nweb\n[prod:vars]\ntier=prod\nzone=eu\n[db:vars]\nzone=db";
    let yaml = "{all: {children: {db: {vars: {zone: db}}, prod: {vars: {tier: prod, zone: eu}, children: {web: {vars: {tier: web}, hosts: {localhost: {port: 8080, label: a b}}}}}}}}";
    for (file, text) in [("hosts", ini), ("hosts.yml", yaml)] {
        let project = Project::new();
        project.write(&format!("inventory/{file}"), text).write("inventory/group_vars/prod.yml", "beside: yes");
        let save =
            "{copy: {dest: out.json, content: '{{ [port, label, tier, zone, beside, group_names] | to_json }}'}}";
        project.write("playbook.yml", &format!("- {{hosts: prod, tasks: [{save}]}}"));
        let seen = project.play(&["playbook.yml", "-i", "inventory"]).success().out;
        assert_eq!(seen, json!([8080, "a b", "web", "eu", true, ["prod", "web"]]), "{file}");
    }
}

#[test]
fn facts_are_there_unless_gathering_is_explicit() {
    let project = Project::new().env("MARK", "{{ 1 + 1 }}");
    let save = "{copy: {dest: out.json, content: '{{ [ansible_env.MARK | default(0), ansible_facts.system | default(0)] | to_json }}'}}";
    project.write("playbook.yml", &format!("- {{hosts: localhost, tasks: [{save}]}}"));
    let gathered = project.play(&["playbook.yml"]).success();
    assert_eq!((&gathered.out, gathered.recap().as_str()), (&json!(["{{ 1 + 1 }}", "Linux"]), "ok=2 changed=1"));
    assert_eq!(project.env("ANSIBLE_GATHERING", "explicit").play(&["playbook.yml"]).success().out, json!([0, 0]));
}
