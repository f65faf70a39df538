//! Python plugins that import Ansible's library. `.ci/run` installs it and runs these.

use serde_json::json;

use crate::support::Project;

const COLLECTION: &str = "collections/ansible_collections/acme/tools";

const MODULE: &str = r"
    import os
    from ansible.module_utils.basic import AnsibleModule
    from WORDS import GREETING

    module = AnsibleModule(dict(name=dict(required=True), times=dict(type='int', default=1)), supports_check_mode=True)
    if module.params['name'] == 'crash':
        os.kill(os.getpid(), 9)
    module.exit_json(
        changed=not module.check_mode,
        said=[GREETING + module.params['name']] * module.params['times'],
        mood=os.environ.get('MOOD'),
        scratch=module.tmpdir,
    )
";

const LOOKUP: &str = r"
    DOCUMENTATION = '''
    name: own
    options:
      suffix:
        type: str
        default: '.'
        vars: [{name: own_suffix}]
    '''
    from ansible.plugins.lookup import LookupBase

    class LookupModule(LookupBase):
        def run(self, terms, variables=None, **options):
            self.set_options(var_options=variables, direct=options)
            return [self._templar.template(term) + self.get_option('suffix') for term in terms]
";

fn project() -> Project {
    let python = std::env::var_os("UNDERSTUDY_TEST_ANSIBLE_PYTHON");
    Project::new().env("ANSIBLE_PYTHON_INTERPRETER", python.expect("UNDERSTUDY_TEST_ANSIBLE_PYTHON is set"))
}

#[test]
#[ignore = "needs UNDERSTUDY_TEST_ANSIBLE_PYTHON, a Python with ansible-core"]
fn a_module_gets_its_utilities_arguments_environment_and_check_mode() {
    let project = project();
    // Named as one of ours, which it replaces.
    project
        .write("library/stat.py", &MODULE.replace("WORDS", "ansible.module_utils.words"))
        .write("module_utils/words.py", "GREETING = 'hi '");
    let tasks = r"
        - {stat: {name: ada, times: '2'}, register: first, environment: {MOOD: fine}}
        - {stat: {name: crash}, register: crashed, ignore_errors: true}
        - {stat: {name: bob}, register: second, check_mode: true}
    ";
    let seen = project.eval(
        tasks,
        "[first.said, first.changed, first.mood, first.scratch is exists, crashed.rc, second.changed, second.mood]",
    );
    assert_eq!(seen, json!([["hi ada", "hi ada"], true, "fine", false, -9, false, null]));
    project.tasks("- stat: {}").failure("missing required arguments: name");
}

#[test]
#[ignore = "needs UNDERSTUDY_TEST_ANSIBLE_PYTHON, a Python with ansible-core"]
fn a_collections_module_and_lookup_run() {
    let project = project();
    project
        .write(&format!("{COLLECTION}/plugins/modules/greet.py"), &MODULE.replace("WORDS", "..module_utils.words"))
        .write(&format!("{COLLECTION}/plugins/module_utils/words.py"), "GREETING = 'hi '")
        .write(&format!("{COLLECTION}/plugins/lookup/own.py"), LOOKUP);
    let tasks = r"
        - {acme.tools.greet: {name: ada}, register: full}
        - {greet: {name: bob}, register: short, collections: [acme.tools]}
    ";
    let seen = project.eval(tasks, "full.said + short.said + query('acme.tools.own', 'a', suffix='?')");
    assert_eq!(seen, json!(["hi ada", "hi bob", "a?"]));
}

#[test]
#[ignore = "needs UNDERSTUDY_TEST_ANSIBLE_PYTHON, a Python with ansible-core"]
fn a_lookup_reads_variables_and_its_templar_leaves_outside_text_alone() {
    let project = project();
    project.write("lookup_plugins/own.py", LOOKUP).write("outside", "{{ 6 * 7 }}");
    assert_eq!(project.eval("", "query('own', 'a', 'b')"), json!(["a.", "b."]));
    let tasks = r#"
        - set_fact: {seen: "{{ lookup('own', lookup('file', 'outside')) }}"}
          vars: {own_suffix: "{{ '!' * 2 }}"}
    "#;
    assert_eq!(project.eval(tasks, "seen"), "{{ 6 * 7 }}!!");
}

#[test]
#[ignore = "needs UNDERSTUDY_TEST_ANSIBLE_PYTHON, a Python with ansible-core"]
fn a_filter_can_ask_for_jinjas_context() {
    let filter = r"
        from jinja2 import pass_context
        from ansible.module_utils.common.text.converters import to_text

        @pass_context
        def valued(context, name):
            return to_text(context[name])

        class FilterModule:
            def filters(self):
                return {'valued': valued}
    ";
    let project = project();
    project.write("filter_plugins/own.py", filter);
    assert_eq!(project.eval("- set_fact: {answer: 42}", "'answer' | valued"), "42");
}
