//! Python plugins with nothing but Python: no Ansible, and no other package.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::Project;

const FILTERS: &str = r"
    import os, time
    from ansible.errors import AnsibleFilterError

    def refuse(value):
        raise AnsibleFilterError('not this: %s' % value)

    def noisy(value):
        print('noise')
        os.write(1, b'more noise\n')
        return value

    class FilterModule(object):
        def filters(self):
            return {
                'same': lambda value: value,
                'shown': repr,
                'called': lambda *args, **options: [args, options],
                'lazily': lambda values: (value * 2 for value in values),
                'braced': lambda text: '{{ %s }}' % text,
                'process': lambda _: os.getpid(),
                'crash': lambda _: os._exit(3),
                'hang': lambda _: time.sleep(600),
                'refuse': refuse,
                'noisy': noisy,
            }
";

/// Its Python sees no installed package, and notes each start in the file `starts`.
fn bare_python() -> Project {
    let project = Project::new();
    let (python, starts) = (project.path("python"), project.path("starts"));
    project.write("python", &format!("#!/bin/sh\necho >> {}\nexec python3 -S \"$@\"\n", starts.display()));
    std::fs::set_permissions(&python, PermissionsExt::from_mode(0o755)).unwrap();
    project.write("filter_plugins/own.py", FILTERS);
    project.env("ANSIBLE_PYTHON_INTERPRETER", python)
}

#[test]
fn one_helper_serves_every_call_and_starts_only_when_needed() {
    let project = bare_python();
    assert_eq!(project.eval("", "'a' | upper"), "A");
    assert!(!project.path("starts").exists());
    assert_eq!(project.eval("", "range(50) | map('noisy') | map('process') | unique | length"), 1);
    assert_eq!(project.read("starts"), "\n");
    assert!(!project.path("filter_plugins/__pycache__").exists());
}

#[test]
fn values_cross_both_ways_unchanged() {
    let tasks = r"
        - set_fact:
            day: 2024-02-29
            odd: {z: 1, 2: two, $: [tuple, []], big: 123456789012345678901234567890, far: .inf, none: null, é: '😀'}
    ";
    let times = "[day, '2024-01-01 10:00:00' | to_datetime, (1, 2)]";
    let expression = format!("[odd | shown, odd | same | string == odd | string, {times} | same | shown]");
    let odd = "{'z': 1, 2: 'two', '$': ['tuple', []], 'big': 123456789012345678901234567890, 'far': inf, 'none': None, 'é': '😀'}";
    let times = "[datetime.date(2024, 2, 29), datetime.datetime(2024, 1, 1, 10, 0), (1, 2)]";
    assert_eq!(bare_python().eval(tasks, &expression), json!([odd, true, times]));
}

#[test]
fn arguments_go_in_and_a_generator_comes_out_as_a_list() {
    assert_eq!(bare_python().eval("", "[1 | called(2, k=3), [1, 2] | lazily]"), json!([[[1, 2], {"k": 3}], [2, 4]]));
}

#[test]
fn text_from_outside_stays_data() {
    let tasks = r#"
        - {command: echo 6*7, register: said}
        - set_fact: {kept: "{{ said.stdout | braced }}"}
    "#;
    assert_eq!(bare_python().eval(tasks, "kept"), "{{ 6*7 }}");
}

#[test]
fn an_exception_shows_its_line() {
    bare_python().tasks("- debug: {msg: \"{{ 5 | refuse }}\"}").failure("not this: 5").says("filter_plugins/own.py:5");
}

#[test]
fn a_crash_or_a_hang_fails_one_task() {
    let tasks = r#"
        - {debug: {msg: "{{ 0 | crash }}"}, register: crashed, ignore_errors: true}
        - {debug: {msg: "{{ 0 | hang }}"}, register: hung, ignore_errors: true}
    "#;
    let project = bare_python().env("UNDERSTUDY_PLUGIN_TIMEOUT", "8");
    let seen = project.eval(tasks, "['exit status: 3' in crashed.msg, 'within 8 s' in hung.msg, 'after' | same]");
    assert_eq!(seen, json!([true, true, "after"]));
}

#[test]
fn names_are_found_however_they_are_listed() {
    let project = bare_python();
    let tests = "class TestModule:\r\n  def tests(self): return dict(short=self.short)\r\n  def short(self, v): return len(v) < 2";
    let computed =
        "class FilterModule:\n  def filters(self):\n    return {'times_%d' % n: lambda v, n=n: v * n for n in (2, 3)}";
    project
        .write_bytes("test_plugins/own.py", format!("\u{feff}{tests}"))
        .write("filter_plugins/computed.py", computed);
    assert_eq!(project.eval("", "['a' is short, 'ab' is short, 5 | times_3]"), json!([true, false, 15]));
    project.tasks("- debug: {msg: \"{{ 5 | times_4 }}\"}").failure("there is no filter of that name");
}

#[test]
fn a_collections_filter_answers_to_its_full_name_a_redirect_and_its_short_name() {
    let project = bare_python();
    let home = "collections/ansible_collections/acme/tools";
    let filter = "
        from ..module_utils.words import SUFFIX
        class FilterModule:
            def filters(self):
                return {'shout': lambda text: text + SUFFIX}
    ";
    project
        .write(&format!("{home}/plugins/filter/loud.py"), filter)
        .write(&format!("{home}/plugins/module_utils/words.py"), "SUFFIX = '!'")
        .write(&format!("{home}/meta/runtime.yml"), "plugin_routing: {filter: {yell: {redirect: acme.tools.shout}}}");
    assert_eq!(project.eval("", "'a' | acme.tools.shout | acme.tools.yell | shout"), "a!!!");
}

#[test]
fn what_is_missing_is_named() {
    let project = bare_python();
    project.write("library/own.py", "from ansible.module_utils.basic import AnsibleModule");
    project.tasks("- own:").failure("needs Ansible's Python library");
    let project = project.env("ANSIBLE_PYTHON_INTERPRETER", "no-such-python");
    project.tasks("- debug: {msg: \"{{ 1 | same }}\"}").failure("it needs Python, and `no-such-python` cannot be run");
}

#[test]
fn a_script_beside_a_python_plugin_wins() {
    let project = bare_python();
    project.write("filter_plugins/own.rhai", r#"fn same(value) { "rhai" }"#);
    assert_eq!(project.eval("", "1 | same"), "rhai");
    assert!(!project.path("starts").exists());
}

#[test]
fn any_program_can_be_a_module() {
    let project = bare_python();
    project
        .write(
            "library/pairs",
            "#!/bin/sh\n. \"$1\"\necho hello\necho \"{\\\"changed\\\": true, \\\"got\\\": \\\"$word\\\"}\"",
        )
        .write("library/whole.sh", "#!/bin/sh\n# WANT_JSON\ncat \"$1\"")
        .write("library/mute.sh", "#!/bin/sh\necho out of luck >&2\nexit 4");
    let tasks = r"
        - {pairs: {word: 'a b; $(c)'}, register: pairs}
        - {whole: {list: [1]}, register: whole, check_mode: true}
    ";
    let seen = project.eval(tasks, "[pairs.changed, pairs.got, whole.changed, whole.list]");
    assert_eq!(seen, json!([true, "a b; $(c)", false, [1]]));
    project.tasks("- mute:").failure("ended with code 4 and no result: out of luck");
    project.tasks("- whole: {failed: true, msg: as asked}").failure("as asked");
}
