//! `copy`, `template`, `file`, `tempfile`, `stat`, `slurp` and `find`.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::{changes_once, mode, shell};
use crate::support::Project;

#[test]
fn copy_changes_content_and_mode_once_each() {
    let project = Project::new();
    changes_once(&project, "copy: {content: a, dest: f, mode: 0640}");
    changes_once(&project, "copy: {content: a, dest: f, mode: 'u+x,g='}");
    changes_once(&project, "copy: {content: {k: [1, é]}, dest: f}");
    assert_eq!((project.read("f"), mode(&project, "f")), (r#"{"k": [1, "\u00e9"]}"#.to_owned(), 0o700));
}

#[test]
fn a_file_is_replaced_whole_and_can_be_backed_up() {
    let project = Project::new();
    project.write("f", "old");
    let inode = || project.path("f").metadata().unwrap().ino();
    let before = inode();
    let backup = project.eval("- {copy: {content: new, dest: f, backup: true}, register: r}", "r.backup_file");
    assert_ne!(inode(), before);
    assert_eq!(project.read(backup.as_str().unwrap()), "old");
}

#[test]
fn refused_content_leaves_no_trace() {
    let project = Project::new();
    project.write("etc/f", "good");
    project.tasks("- copy: {content: bad, dest: etc/f, validate: grep good %s}").failure("failed to validate");
    project.tasks("- copy: {content: bad, dest: etc/f, mode: rwx}").failure("octal or symbolic");
    assert_eq!(shell(&project, "ls -A etc; cat etc/f"), "f\ngood");
    changes_once(&project, "copy: {content: very good, dest: etc/f, validate: grep good %s}");
}

#[test]
fn diff_shows_the_change_and_check_mode_does_not_make_it() {
    let project = Project::new();
    project.write("f", "old\n");
    project.tasks_with(r#"- copy: {content: "new\n", dest: f}"#, &["--check", "--diff"]).says("-old").says("+new");
    assert_eq!(project.read("f"), "old\n");
}

#[test]
fn a_final_slash_copies_only_a_folders_contents() {
    let project = Project::new();
    project.write("files/tree/sub/a", "{{ raw }}");
    changes_once(&project, "copy: {src: tree, dest: named}");
    changes_once(&project, "copy: {src: tree/, dest: bare, directory_mode: '700'}");
    assert_eq!([project.read("named/tree/sub/a"), project.read("bare/sub/a")], ["{{ raw }}"; 2]);
    assert_eq!(mode(&project, "bare/sub"), 0o700);
}

#[test]
fn copy_replaces_a_link_unless_told_to_follow_it() {
    let project = Project::new();
    shell(&project, "echo old > target; ln -s target followed; ln -s target replaced");
    changes_once(&project, "copy: {content: a, dest: followed, follow: true}");
    changes_once(&project, "copy: {content: b, dest: replaced}");
    assert_eq!([project.read("target"), project.read("replaced")], ["a", "b"]);
}

#[test]
fn template_renders_with_its_options() {
    let project = Project::new();
    project.write("templates/t.j2", "<< 1 + 1 >> {{ kept }}\nend\n");
    let delimiters = "variable_start_string: '<<', variable_end_string: '>>'";
    changes_once(&project, &format!(r"template: {{src: t.j2, dest: out, newline_sequence: '\r\n', {delimiters}}}"));
    assert_eq!(project.read("out"), "2 {{ kept }}\r\nend\r\n");
}

#[test]
fn file_reaches_each_state() {
    let project = Project::new();
    changes_once(&project, "file: {path: a/b, state: directory, mode: '750'}");
    changes_once(
        &project,
        "file: {path: a/b/f, state: touch, modification_time: '202001020304.05', access_time: preserve}",
    );
    changes_once(&project, "file: {path: a, recurse: true, mode: 'u=rwX,go='}");
    changes_once(&project, "file: {path: a/soft, src: b, state: link}");
    changes_once(&project, "file: {path: hard, src: a/b/f, state: hard}");
    assert_eq!(["a", "a/soft", "hard"].map(|path| mode(&project, path)), [0o700, 0o700, 0o600]);
    changes_once(&project, "file: {path: a/soft/, state: absent}");
    assert!(project.path("a/b/f").exists(), "removing a link leaves what it leads to");
    changes_once(&project, "file: {path: a, state: absent}");
}

#[test]
fn file_refuses_to_destroy_by_accident() {
    let project = Project::new();
    project.write("f", "kept");
    project.tasks("- file: {path: '', state: absent}").failure("may not be empty");
    project.tasks("- file: {path: f, src: playbook.yml, state: link}").failure("refusing to convert");
    project.tasks("- file: {path: f, state: directory}").failure("already exists as a file");
    assert_eq!(project.read("f"), "kept");
}

#[test]
fn tempfile_is_private_and_stat_and_slurp_read_it() {
    let tasks = "
        - {tempfile: {path: ., suffix: .key}, register: made}
        - copy: {content: abc, dest: '{{ made.path }}'}
        - {stat: {path: '{{ made.path }}', checksum_algorithm: md5}, register: seen}
        - {slurp: {src: '{{ made.path }}'}, register: read}
        - {stat: {path: absent}, register: missing}
    ";
    let seen =
        Project::new().eval(tasks, "[made.path[-4:], seen.stat.mode, seen.stat.checksum, read.content, missing.stat]");
    assert_eq!(seen, json!([".key", "0600", "900150983cd24fb0d6963f7d28e17f72", "YWJj", {"exists": false}]));
}

#[test]
fn find_applies_each_condition() {
    let project = Project::new();
    shell(&project, "mkdir -p t/d/e; echo key=1 > t/a.yml; touch t/.h t/d/e/c.yml; touch -t 200001010000 t/d/b.txt");
    for (conditions, expected) in [
        ("patterns: '*.yml', recurse: true", json!(["t/a.yml", "t/d/e/c.yml"])),
        ("recurse: true, depth: 2, excludes: 'a.*'", json!(["t/d/b.txt"])),
        (r"patterns: '\.', use_regex: true, hidden: true", json!(["t/.h"])),
        ("recurse: true, age: 52w", json!(["t/d/b.txt"])),
        ("recurse: true, size: 1, contains: key", json!(["t/a.yml"])),
        ("recurse: true, file_type: directory, limit: 1", json!(["t/d"])),
    ] {
        let task = format!("- {{find: {{paths: t, {conditions}}}, register: r}}");
        assert_eq!(project.eval(&task, "r.files | map(attribute='path')"), expected, "{conditions}");
    }
}
