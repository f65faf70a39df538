//! Files: what is kept beside their content, and what a restore leaves alone.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;

use serde_json::json;

use super::rig::{Job, REPOSITORY, fill, overwriting, program, run, snapshot, with};

const NOBODY: u32 = 65534;
/// u::rwx, u:10:rw, g::r, mask::rw, o::---. The id 10 is a line break, which ends a record of a PAX header.
const ACL: &str = "0200000001000700ffffffff020006000a00000004000400ffffffff10000600ffffffff20000000ffffffff";

/// Adds a file with many holes, an extended attribute and an ACL, one from before 1970, and a link that is not tidy.
pub fn add_rarities(folder: &Path) {
    let disk = File::create(folder.join("disk")).unwrap();
    (1..30).for_each(|index| disk.write_all_at(b"data", index << 18).unwrap());
    disk.set_len(16 << 20).unwrap();
    xattr::set(folder.join("disk"), "user.a=b%", b"two\nlines").unwrap();
    xattr::set(folder.join("disk"), "system.posix_acl_access", &hex::decode(ACL).unwrap()).unwrap();
    let long_ago = std::time::UNIX_EPOCH - std::time::Duration::from_secs(86_400);
    File::create(folder.join("old")).unwrap().set_modified(long_ago).unwrap();
    std::os::unix::fs::symlink("./a//b/.", folder.join("untidy")).unwrap();
}

#[test]
fn attributes_holes_and_the_top_folder_are_kept_and_nothing_is_inherited() {
    let job = Job::new();
    let (from, to) = (job.folder("a/top"), job.folder("b/top"));
    fill(&from);
    add_rarities(&from);
    xattr::set(from.join("uploads"), "system.posix_acl_default", &hex::decode(ACL).unwrap()).unwrap();
    xattr::set(&to, "system.posix_acl_default", &hex::decode(ACL).unwrap()).unwrap();
    fs::set_permissions(&from, fs::Permissions::from_mode(0o2750)).unwrap();
    if nix::unistd::geteuid().is_root() {
        std::os::unix::fs::chown(&from, Some(999), Some(998)).unwrap();
    }
    job.back_up(with(job.files("a/top"), json!({"rehearse": true}))).success();
    job.restore(job.files("b/top")).success();
    assert_eq!(snapshot(&job.folder("b")), snapshot(&job.folder("a")));
    assert!(to.join("disk").metadata().unwrap().blocks() * 512 < 4 << 20);
    assert_eq!(job.manifest()["format"], 2);
}

#[test]
fn what_was_excluded_stays_at_any_depth_and_the_swap_can_be_undone() {
    let job = Job::new();
    job.project.write("data/logs/kept", "old").write("data/logs/a.log", "a").write("data/cache/b", "b");
    job.back_up(with(job.files("data"), json!({"parts": {"files": {"exclude": ["*.log", "cache"]}}}))).success();
    assert_eq!(job.manifest()["format"], 1);
    job.project.write("data/logs/kept", "new").write("data/later/deep/c.log", "c").write("data/later/gone", "");
    let (before, plan) = (snapshot(&job.folder("data")), overwriting(job.files("data")));

    job.run(&plan, ["verify", "restore files"]).success();
    job.run(&with(plan.clone(), json!({"mayHaveCommitted": true})), ["undo files"]).failure("is unknown");
    job.project.write("data/later/gone", "made again meanwhile");
    job.run(&plan, ["undo files"]).success();
    assert_eq!(snapshot(&job.folder("data")), before);

    job.restore(plan).success();
    let names: Vec<_> = snapshot(&job.folder("data")).into_keys().map(|name| name.display().to_string()).collect();
    assert_eq!(
        names,
        ["cache", "cache/b", "later", "later/deep", "later/deep/c.log", "logs", "logs/a.log", "logs/kept"]
    );
    assert_eq!(job.project.read("data/logs/kept"), "old");
}

#[test]
fn owners_that_cannot_be_kept_refuse_the_restore_unless_they_are_dropped() {
    let job = Job::new();
    run(program("cp")
        .arg("-r")
        .arg(format!("{REPOSITORY}/tests/suite/backup/format-1/plain"))
        .arg(job.folder("store").join("one")));
    run(program("cp").arg(env!("CARGO_BIN_EXE_understudy")).arg(job.project.root()));
    job.project.write("to/precious", "keep me");
    job.run(&job.files("to"), ["verify"]).success();
    let is_root = nix::unistd::geteuid().is_root();
    if is_root {
        run(program("chown").args(["-R", &NOBODY.to_string()]).arg(job.project.root()));
    }
    // The fixture's files are root's.
    let restore_as_another = |ownership: &str| {
        let plan = overwriting(with(job.files("to"), json!({"parts": {"files": {"ownership": ownership}}})));
        let step = job.step(&plan, "restore files");
        let mut command = std::process::Command::new(job.project.path("understudy"));
        command.args(step.get_args()).env_clear().envs(step.get_envs().map(|(name, value)| (name, value.unwrap())));
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir("/").output().unwrap()
    };
    let before = snapshot(&job.folder("to"));
    assert!(String::from_utf8_lossy(&restore_as_another("Keep").stderr).contains("cannot give it its owner 0:0"));
    assert_eq!(snapshot(&job.folder("to")), before);
    assert!(restore_as_another("Drop").status.success());
    assert_eq!(job.project.read("to/latest"), "Hello from format 1.\n");
}

#[test]
fn a_backup_that_is_stored_in_the_target_is_never_replaced() {
    let job = Job::new();
    job.project.write("data/a", "a");
    job.back_up(job.files("data")).success();
    job.project.write("store/other/manifest.json", "{}").write("store/other/SHA256SUMS", "");
    let stored = snapshot(&job.folder("store/one"));
    job.restore(overwriting(job.files("store/one"))).failure("the folder is a stored backup");
    job.restore(overwriting(job.files("store"))).success();
    assert_eq!(snapshot(&job.folder("store/one")), stored);
    assert_eq!(job.project.read("store/a"), "a");
    assert!(!job.project.path("store/other").exists());
}
