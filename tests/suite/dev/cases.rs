//! `understudy test`: the cases that we ship, and cases that must fail.

use super::{REPOSITORY, SAMPLE, processes_in, project_with_programs, scratch_is_empty};
use crate::support::Project;

/// So that a case never gives up on a loaded machine.
const PATIENT: &str = "--timeout=80s";

#[test]
fn the_sample_passes_its_cases() {
    let project = project_with_programs();
    project.run(&["test", SAMPLE, PATIENT]).success().says("2 passed, 0 failed");
    assert_eq!(processes_in(project.root()), [""; 0]);
    assert!(scratch_is_empty(&project));
}

#[test]
fn the_shipped_roles_pass_their_cases() {
    project_with_programs().run(&["test", REPOSITORY, PATIENT]).success().says("5 passed, 0 failed");
}

#[test]
fn the_shipped_roles_work_outside_the_repository() {
    let project = project_with_programs();
    project.run(&["init", "--backup"]).success();
    project.run(&["test", PATIENT]).success().says("2 passed, 0 failed");
}

const ROLE: &str = r#"
    - fail: {msg: out of stock}
      when: mode == 'fail'
    - name: Write
      k8s:
        definition:
          apiVersion: v1
          kind: "{{ item.kind }}"
          metadata: {name: made, namespace: "{{ ansible_operator_meta.namespace }}", finalizers: "{{ held }}"}
          data: "{{ item.data }}"
      vars:
        held: "{{ ['example.com/never'] if mode == 'hold' else [] }}"
      loop:
        - {kind: Secret, data: {pin: "{{ 'correct horse' | b64encode }}"}}
        - {kind: ConfigMap, data: {copy: correct horse, size: "{{ 'n' ~ (10**9) | random if mode == 'churn' else 'big' }}"}}
    - command: "true"
      changed_when: mode == 'claim'
"#;

const CASES: &str = r#"
    - name: wrong <fields> & "quotes"
      resource: &plain {apiVersion: demo.example.com/v1alpha1, kind: App, metadata: {name: a}, spec: {mode: plain}}
      expect:
        conditions: {Ready: false}
        status: {size: 1}
        objects:
          - {apiVersion: v1, kind: ConfigMap, metadata: {name: made}, data: {size: small, copy: other}}
          - {apiVersion: v1, kind: Secret, metadata: {name: made}, stringData: {pin: "1234"}}
          - {apiVersion: v1, kind: Secret, metadata: {name: mode}}
        absent:
          - {apiVersion: v1, kind: Secret}
    - name: writes on every run
      timeout: 80s
      resource: {<<: *plain, spec: {mode: churn}}
    - name: claims a change on every run
      timeout: 80s
      resource: {<<: *plain, spec: {mode: claim}}
    - name: never lets go
      resource: {<<: *plain, spec: {mode: hold}}
    - name: is not refused
      timeout: 80s
      resource: *plain
      expect: {refused: bad}
    - name: fails as expected, and recovers
      timeout: 80s
      resource: {<<: *plain, spec: {mode: fail}}
      expect: {failure: out of stock, conditions: {Ready: {status: no, reason: RunFailed}}}
      steps:
        - patch: {spec: {mode: plain}}
          expect: {conditions: {Ready: yes, Stalled: null}}
"#;

#[test]
fn each_kind_of_failure_is_told_on_the_screen_and_as_junit() {
    let project = project_with_programs();
    project.run(&["init"]).success();
    project.write("roles/app/tasks/main.yml", ROLE).write("tests/app.yaml", CASES);
    let outcome = project.run(&["test", "tests/app.yaml", "--junit", "out/report.xml"]).failure("1 passed, 5 failed");
    let report = project.read("out/report.xml");
    for told in [
        "tests/app.yaml:7",
        "+ Ready.status: ",
        "- status.size: 1",
        "- data.size: ",
        "+ data.copy: ",
        "+ stringData.pin: ",
        "there is no Secret test-1/mode, only made",
        "Secret test-1/made exists",
        "a second run changed something",
        "updated ConfigMap test-2/made",
        "changed command (roles/app/tasks/main.yml:15)",
        "test-4/made is held by the finalizer example.com/never",
        "it was not refused",
    ] {
        assert!(outcome.stdout.contains(told) && report.contains(told), "{told} in:\n{}\n{report}", outcome.stdout);
    }
    assert!(!outcome.output().contains("correct horse") && !report.contains("correct horse"));
    assert!(report.contains(r#"<testsuite name="tests/app.yaml" tests="6" failures="5""#), "{report}");
    assert!(report.contains(r#"name="wrong &lt;fields&gt; &amp; &quot;quotes&quot;""#) && !report.contains('\u{1b}'));
}

#[test]
fn mistakes_in_cases_are_reported_before_anything_starts() {
    let project = Project::new();
    project.run(&["test"]).failure("watches.yaml");
    project.write("watches.yaml", "[]").run(&["test"]).failure("there are no cases in tests");
    project.write("tests/a.yaml", "# to do\n---\n").run(&["test"]).failure("there are no cases in tests");
    let start = "- name: one\n  resource: {apiVersion: v1, kind: Pod, metadata: {name: a}}\n";
    project.write("tests/a.yaml", start).run(&["test", "--filter", "two"]).failure("no case has `two` in its name");
    for (third_line, message) in [
        ("  expects: {}", "did you mean `expect`?"),
        ("  expect: {condition: {}}", "did you mean `conditions`?"),
        ("  expect: {conditions: {Ready: {state: true}}}", "`state` is no field"),
        ("  expect: {conditions: {Ready: maybe}}", "true, false or Unknown"),
        ("  expect: {absent: [{apiVersion: v1, kind: Pod, name: a}]}", "`name` is no field"),
        ("  expect: {absent: [{apiVersion: v1, kind: Pod, metadata: {labels: {a: 1}}}]}", "put it in quotes"),
        ("  expect: {refused: odd, status: {a: b}}", "nothing can follow a resource that is refused"),
        ("  expect: {objects: [{kind: Pod}]}", "needs an apiVersion"),
        ("  expect: {status: {a: {$matches: '('}}}", "unclosed group"),
        ("  expect: {failure: true}", "a part of the message"),
        ("  steps: [{expect: {}}]", "exactly one of"),
        ("  steps: [{pach: {}}]", "did you mean `patch`?"),
        ("  afterDeletion: {status: {}}", "`status` is no field"),
        ("  given: [nowhere.yaml]", "cannot read tests/nowhere.yaml"),
        ("- {name: two}", "needs a `resource`"),
        (start, "two cases are called `one`"),
    ] {
        project.write_bytes("tests/a.yaml", format!("{start}{third_line}\n"));
        project.run(&["test"]).failure(message).says("tests/a.yaml:3:");
    }
}
