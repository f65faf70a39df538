//! `understudy check`.

use serde_json::Value;

use crate::support::Project;

fn project(tasks: &str) -> Project {
    let project = Project::new();
    project.write("watches.yaml", "- {group: example.com, version: v1, kind: App, role: /opt/ansible/roles/app}");
    project.write("roles/app/tasks/main.yml", tasks);
    project
}

/// The findings of one level, as `file:line code: message`, without the role's folder.
fn found(project: &Project, level: &str) -> Vec<String> {
    let outcome = project.run(&["check", "--format", "json"]);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{}", outcome.output()));
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(outcome.code, i32::from(findings.iter().any(|finding| finding["level"] == "error")));
    let text = |value: &Value| value.as_str().unwrap().replace("roles/app/", "");
    let line = |finding: &Value| {
        format!(
            "{}:{} {}: {}",
            text(&finding["file"]),
            finding["line"],
            text(&finding["code"]),
            text(&finding["message"])
        )
    };
    findings.iter().filter(|finding| finding["level"] == level).map(line).collect()
}

#[test]
fn every_error_is_listed_with_its_place() {
    let project = project(
        "
        - k9s: {}
        - copy: {dest: a, contnet: b}
        - {include_tasks: more.yml, when: false}
        - include_tasks: absent.yml",
    );
    project.write(
        "roles/app/tasks/more.yml",
        "- k8s: {template: a.j2}\n- debug: {msg: '{{ lazy }}'}\n- include_tasks: more.yml",
    );
    project.write("roles/app/templates/a.j2", "kind: Pod\n{{ a | to_yml }}");
    project.write("roles/app/defaults/main.yml", "unused: '{{ 1 + }}'\nlazy: '{{ 1 is evn }}'");
    let expected = [
        "defaults/main.yml:2 template: there is no test named `evn`",
        "tasks/main.yml:1 load: there is no module called `k9s`",
        "tasks/main.yml:2 argument: Unsupported parameters for (copy) module: contnet",
        "tasks/main.yml:4 load: there is no task file `absent.yml`",
        "templates/a.j2:2 template: there is no filter named `to_yml`",
    ];
    assert_eq!(found(&project, "error"), expected);
    let outcome = project.run(&["check"]).failure("did you mean `k8s`?");
    assert!(
        outcome.stdout.lines().last().unwrap().starts_with("Would fail: 1 watch, 6 tasks; 5 errors"),
        "{}",
        outcome.stdout
    );
}

#[test]
fn what_a_computed_name_might_choose_gives_only_warnings() {
    let project = project("- include_tasks: 'on-{{ platform }}.yml'\n- include_role: {name: '{{ version }}/deploy'}");
    project.write("roles/app/tasks/on-mars.yml", "- k9s: {}").write("roles/app/tasks/unused.yml", "- k9s: {}");
    project.write("roles/v1/deploy/tasks/main.yml", "- stat: {}");
    let expected = [
        "tasks/on-mars.yml:1 load: there is no module called `k9s`",
        "roles/v1/deploy/tasks/main.yml:1 argument: missing required arguments: path",
    ];
    assert_eq!((found(&project, "warning"), found(&project, "error")), (expected.map(String::from).into(), vec![]));
}

#[test]
fn a_play_that_is_or_may_be_for_other_hosts_is_reported() {
    let project = Project::new();
    project.write("watches.yaml", "- {version: v1, kind: Secret, playbook: site.yml}");
    project.write("site.yml", "- hosts: localhost\n- hosts: pods\n- hosts: '{{ group }}'");
    assert_eq!(found(&project, "error"), ["site.yml:2 host: this play is for `pods`, but plays run only on localhost"]);
    assert_eq!(
        found(&project, "warning"),
        ["site.yml:3 host: this play fails unless its `hosts` come out as localhost"]
    );
}

#[test]
fn python_and_programs_are_listed_as_needs() {
    let project = project(
        "- shell: kubectl get pods | wc -l\n- debug: {msg: '{{ 1 | double }}'}\n- helm: {name: a, namespace: b}",
    );
    project.write(
        "roles/app/filter_plugins/ours.py",
        "class FilterModule:\n    def filters(self):\n        return {'double': lambda n: 2 * n}\n",
    );
    let expected = [
        "tasks/main.yml:1 program: the program `kubectl`",
        "tasks/main.yml:1 program: the program `sh`",
        "tasks/main.yml:1 program: the program `wc`",
        "tasks/main.yml:2 python: Python, for the filter `double`",
        "tasks/main.yml:3 program: the program `helm`",
    ];
    assert_eq!(found(&project, "needs"), expected);
}

#[test]
fn a_fresh_value_is_a_likely_loop_only_if_nothing_guards_its_write() {
    let project = project(
        r#"
        - {name: Lazy, k8s: {definition: {stringData: {a: "{{ password }}"}}}}
        - {name: Guarded, k8s: {definition: {stringData: {a: "{{ password }}"}}}, when: not stored}
        - set_fact: {stamp: "{{ now() }}"}
        - {name: Through a fact, k8s: {template: stamped.j2}}
        - {name: Seeded, k8s: {definition: {data: {a: "{{ 60 | random(seed=name) }}"}}}}
        - {set_fact: {password: "{{ lookup('password', '/dev/null') }}"}, when: not stored}
        - {name: Guarded fact, k8s: {definition: {stringData: {a: "{{ password }}"}}}}"#,
    );
    project.write("roles/app/defaults/main.yml", "password: \"{{ lookup('password', '/dev/null') }}\"");
    project.write("roles/app/templates/stamped.j2", "data: {at: '{{ stamp }}'}");
    let expected = [(1, "Lazy"), (4, "Through a fact")]
        .map(|(line, task)| format!("tasks/main.yml:{line} loop: `{task}` writes a value that differs on each run, so the resource never settles"));
    assert_eq!(found(&project, "warning"), expected);
}

#[test]
fn spec_text_must_be_quoted_for_a_shell() {
    let project = project(
        "
        - shell: echo {{ title }}
        - shell: echo {{ title | quote }} {{ ansible_operator_meta.name }} {{ count | int }} {{ fixed }}
        - command: echo {{ title }}
        - set_fact: {line: 'x {{ title }}'}
        - shell: echo {{ line }}",
    );
    project.write("roles/app/vars/main.yml", "fixed: constant");
    let expected = [(1, "title"), (5, "line")].map(|(line, name)| {
        format!(
            "tasks/main.yml:{line} injection: a resource's spec can put shell commands here, through `{{{{ {name} }}}}`"
        )
    });
    assert_eq!(found(&project, "warning"), expected);
}

#[test]
fn differences_follow_what_the_project_uses() {
    let project = project("- {block: [{debug: {}}], rescue: [{debug: {}}]}");
    project.write(
        "other.yaml",
        "- {version: v1, kind: Secret, role: app, manageStatus: false, markUnsafe: false, requeueOnChange: false}",
    );
    assert_eq!(found(&project, "differs").len(), 4);
    let outcome =
        Project::new().run(&["check", project.root().to_str().unwrap(), "--watches-file", "other.yaml"]).success();
    let expected = "Different from ansible-operator:\n  roles/app/tasks/main.yml:1: a failure that is rescued does not fail the run\n\n\
        Ready to run: 1 watch, 2 tasks; 0 errors, 0 warnings; needs no Python and 0 programs.\n";
    assert_eq!(outcome.stdout, expected);
}

#[test]
fn the_sample_is_clean() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/webapp");
    Project::new().run(&["check", sample]).success().says("0 errors, 0 warnings; needs no Python and 0 programs");
}
