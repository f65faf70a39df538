//! `lineinfile`, `blockinfile` and `replace`.

use super::changes_once;
use crate::support::Project;

const BEFORE: &str = "a=1\n# b\na=2\nend";

#[track_caller]
fn edits(module: &str, cases: &[(&str, &str)]) {
    let project = Project::new();
    for (arguments, expected) in cases {
        project.write("f", BEFORE);
        changes_once(&project, &format!("{module}: {{path: f, {arguments}}}"));
        assert_eq!(project.read("f"), *expected, "{arguments}");
    }
}

#[test]
fn lineinfile_replaces_inserts_and_removes() {
    edits(
        "lineinfile",
        &[
            ("line: z", "a=1\n# b\na=2\nend\nz\n"),
            ("line: a=9, regexp: ^a", "a=1\n# b\na=9\nend"),
            ("line: a=9, regexp: ^a, firstmatch: true", "a=9\n# b\na=2\nend"),
            ("line: b=1, regexp: ^b, insertafter: '# b'", "a=1\n# b\nb=1\na=2\nend"),
            ("line: z, insertbefore: BOF", "z\na=1\n# b\na=2\nend"),
            (r"line: '\1=on', regexp: '^# (\w)$', backrefs: true", "a=1\nb=on\na=2\nend"),
            ("search_string: a=, state: absent", "# b\nend"),
        ],
    );
}

#[test]
fn blockinfile_places_its_markers() {
    edits(
        "blockinfile",
        &[
            ("block: x, marker: '{mark}'", "a=1\n# b\na=2\nend\nBEGIN\nx\nEND\n"),
            (
                "block: x, marker: '{mark}', insertbefore: ^a, prepend_newline: true",
                "a=1\n# b\n\nBEGIN\nx\nEND\na=2\nend",
            ),
            ("marker: 'a={mark}', marker_begin: 1, marker_end: 2, state: absent", "end"),
        ],
    );
}

#[test]
fn replace_keeps_within_its_section() {
    edits(
        "replace",
        &[
            (r"regexp: '^a=(\d)$', replace: '\g<1>0'", "10\n# b\n20\nend"),
            ("regexp: a=, after: b", "a=1\n# b\n2\nend"),
            ("regexp: a=, before: b", "1\n# b\na=2\nend"),
        ],
    );
}

#[test]
fn a_file_that_cannot_be_edited_is_named() {
    let project = Project::new();
    project.write_bytes("latin", b"caf\xe9\n");
    project.tasks("- lineinfile: {path: latin, line: x}").failure("invalid utf-8");
    project.tasks("- lineinfile: {path: new/f, line: x}").failure("new/f does not exist");
    changes_once(&project, "lineinfile: {path: new/f, line: x, create: true}");
}
