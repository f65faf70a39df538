//! `archive` and `unarchive`.

use tar::EntryType;

use super::{changes_once, mode, shell};
use crate::support::Project;

fn with_tree() -> Project {
    let project = Project::new();
    shell(&project, "mkdir -p tree/sub out; echo a > tree/a; echo b > tree/sub/b.log; chmod 700 tree/a");
    project
}

#[test]
fn every_format_unpacks_to_what_was_packed() {
    for format in ["gz", "bz2", "xz", "tar", "zip"] {
        let project = with_tree();
        changes_once(&project, &format!("archive: {{path: tree, dest: packed, format: {format}}}"));
        changes_once(&project, "unarchive: {src: packed, dest: out}");
        shell(&project, "diff -r tree out/tree");
        assert_eq!(mode(&project, "out/tree/a"), 0o700, "{format}");
    }
}

#[test]
fn archives_are_those_of_tar_and_gzip() {
    let project = with_tree();
    changes_once(&project, "archive: {path: tree/, dest: ours.tgz, exclusion_patterns: '*.log'}");
    assert_eq!(shell(&project, "tar tzf ours.tgz"), "a\nsub/\n");
    shell(&project, "ln -s a tree/soft; ln tree/a tree/hard; tar czf theirs.tgz tree");
    changes_once(&project, "unarchive: {src: theirs.tgz, dest: out, exclude: sub, extra_opts: [--strip-components=1]}");
    assert_eq!(shell(&project, "ls out; cat out/soft out/hard"), "a\nhard\nsoft\na\na\n");
    project.tasks("- archive: {path: tree/sub/b.log, remove: true}").success();
    assert_eq!(shell(&project, "ls tree/sub; gzip -dc tree/sub/b.log.gz"), "b.log.gz\nb\n");
}

/// Empty entries, each with a name, a type and a link's target, and no check on any of them.
fn tar_of(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, kind, target) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(*kind);
        header.set_mode(0o711);
        header.set_size(0);
        header.set_cksum();
        tar.append(&header, std::io::empty()).unwrap();
    }
    tar.into_inner().unwrap()
}

#[test]
fn a_link_that_is_turned_later_leads_no_mode_outside_dest() {
    let project = with_tree();
    let before = mode(&project, "tree/sub");
    let (link, folder) = (EntryType::Symlink, EntryType::Directory);
    project.write_bytes("bad.tar", tar_of(&[("up", link, "."), ("up/sub", folder, ""), ("up", link, "../tree")]));
    project.tasks("- unarchive: {src: bad.tar, dest: out}").success();
    assert_eq!((mode(&project, "out/sub"), mode(&project, "tree/sub")), (0o711, before));
}

#[test]
fn no_entry_is_written_outside_dest() {
    let cases: [&[(&str, EntryType, &str)]; 3] = [
        &[("../tree/a", EntryType::Regular, "")],
        &[("up", EntryType::Symlink, "../tree"), ("up/a", EntryType::Regular, "")],
        &[("copy", EntryType::Link, "../tree/a")],
    ];
    for entries in cases {
        let project = with_tree();
        project.write_bytes("bad.tar", tar_of(entries));
        project.tasks("- unarchive: {src: bad.tar, dest: out}").failure("leads out of dest");
        assert_eq!(project.read("tree/a"), "a\n");
    }
}

#[test]
fn what_cannot_be_unpacked_is_an_error() {
    let project = with_tree();
    shell(&project, "seq 9000 > big; tar cf - big | head -c 9000 > short.tar");
    project.tasks("- unarchive: {src: short.tar, dest: out}").failure("cut short");
    let mut tar = tar::Builder::new(Vec::new());
    tar.append_path_with_name(project.path("tree/a"), "x".repeat(2 << 20)).unwrap();
    project.write_bytes("long.tar", tar.into_inner().unwrap());
    project.tasks("- unarchive: {src: long.tar, dest: out}").failure("limit of 1 MiB");
    project.tasks("- unarchive: {src: tree/a, dest: out}").failure("no tar or zip file");
    project.tasks("- unarchive: {src: short.tar, dest: out, extra_opts: [--xattrs]}").failure("`--xattrs` is not");
    assert_eq!(shell(&project, "ls -A out"), "");
}
