//! The stored formats, and the commands that read them with no cluster.
//!
//! Each `format-N/` was written by the release that introduced it. It is never to be changed or made anew: every release
//! must restore it.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tar::{EntryType, Header};

use super::rig::{Database, Job, Key, REPOSITORY, digest, fill, flip_a_byte, program, run, s3_port, snapshot, with};
use crate::support::plane;

fn fixture(name: &str) -> String {
    format!("{REPOSITORY}/tests/suite/backup/format-1/{name}")
}

/// The fixtures' files are root's.
fn ownership() -> &'static str {
    if nix::unistd::geteuid().is_root() { "Keep" } else { "Drop" }
}

#[test]
fn format_2_still_restores() {
    let job = Job { location: format!("{REPOSITORY}/tests/suite/backup/format-2/plain"), ..Job::new() };
    let files = json!({"folder": job.folder("to"), "ownership": ownership()});
    let command = json!({"command": ["sh", "-c", "cat > fed"]});
    job.restore(json!({"parts": {"files": files, "command": command}, "overwrite": true})).success();
    assert_eq!(job.project.read("fed"), "Hello from format 2.\n");
    let disk = fs::read(job.project.path("to/disk")).unwrap();
    assert_eq!((disk.len(), &disk[1 << 20..][..4]), (4 << 20, &b"data"[..]));
    assert_eq!(xattr::get(job.project.path("to/disk"), "user.note").unwrap().unwrap(), b"two\nlines");
}

#[test]
fn the_first_releases_backups_still_restore() {
    let identity = fs::read_to_string(fixture("public-test-identity.txt")).unwrap();
    for name in ["plain", "encrypted"] {
        let (postgres, mysql, namespace) =
            (Database::absent("postgres"), Database::absent("mysql"), plane().namespace());
        let kubeconfig =
            plane().kubeconfig_with(|config| config["contexts"][0]["context"]["namespace"] = json!(namespace.name));
        let job = Job { location: fixture(name), ..Job::new() }.env("UNDERSTUDY_AGE_IDENTITY", &identity);
        let job = job.env("KUBECONFIG", kubeconfig.to_str().unwrap());
        let files = json!({"folder": job.folder("to"), "ownership": ownership()});
        let plan =
            json!({"parts": {"postgres": postgres.spec(), "mysql": mysql.spec(), "files": files, "objects": {}}});
        job.restore(plan).success();
        assert_eq!(postgres.sql("SELECT id, name FROM items ORDER BY id"), "1|Zoë\n2|two");
        assert_eq!(mysql.sql("SELECT id, name FROM items ORDER BY id"), "1\tZoë\n2\ttwo");
        assert_eq!(job.project.read("to/latest"), "Hello from format 1.\n");
        assert_eq!(fs::read_link(job.project.path("to/latest")).unwrap(), Path::new("notes/hello.txt"));
        assert_eq!(namespace.get("configmaps", "settings").unwrap()["data"], json!({"colour": "green"}));

        let objects = json!({"parts": {"objects": {}}});
        namespace.patch("configmaps", "settings", json!({"data": {"colour": "red", "size": "9"}}));
        job.restore(objects.clone()).failure("cannot restore ConfigMap settings: it exists");
        job.restore(with(objects, json!({"overwrite": true}))).success();
        assert_eq!(namespace.get("configmaps", "settings").unwrap()["data"], json!({"colour": "green"}));
    }
}

#[test]
fn the_documented_recovery_needs_nothing_of_ours() {
    let (job, key, source) = (Job::new(), Key::new(), Database::filled("postgres"));
    let target = Database { name: "recovered".to_owned(), ..Database::absent("postgres") }.created();
    fill(&job.folder("from"));
    super::files::add_rarities(&job.folder("from"));
    let parts = json!({"postgres": source.spec(), "files": {"folder": job.folder("from")}});
    job.back_up(json!({"parts": parts, "recipients": [key.recipient]})).success();
    fs::write(job.stored("key.txt"), &key.identity).unwrap();

    let docs = include_str!("../../../docs/backup-format.md");
    let script = docs.split("## Recovery without understudy").nth(1).unwrap().split("```").nth(1).unwrap();
    let mut shell = target.postgres_tool("bash", &target.name);
    run(shell.args(["-euo", "pipefail", "-c", script.strip_prefix("sh").unwrap()]).current_dir(job.stored("")));
    assert_eq!(target.contents(), source.contents());
    assert_eq!(snapshot(&job.stored("files")), snapshot(&job.folder("from")));
}

#[test]
fn list_verify_and_extract_work_on_a_folder_and_on_s3() {
    for job in [Job::new(), Job::in_s3(s3_port())] {
        let key = Key::new();
        job.project
            .write("from/note", "hello")
            .write("key.txt", &format!("\u{feff}{}\r\n", key.identity.replace('\n', "\r\n")));
        job.project.write("wrong.txt", &Key::new().identity);
        let plan = json!({"parts": {"files": {"folder": job.folder("from")}}, "recipients": [key.recipient]});
        let checksum = job.back_up(plan.clone()).success().out["checksum"].clone();
        let above = job.location.strip_suffix("one").unwrap();
        job.run(&with(plan, json!({"location": format!("{above}two")})), ["store files"]).success();

        let listing = job.project.run(&["backup", "list", above]).success().stdout;
        let rows: Vec<Vec<&str>> = listing.lines().skip(1).map(|row| row.split_whitespace().collect()).collect();
        let summary: Vec<_> = rows.iter().map(|row| (row[1], row[row.len() - 1].to_owned())).collect();
        assert_eq!(summary, [("unfinished", format!("{above}two")), ("encrypted", job.location.clone())]);

        job.cli("verify", &[]).success().says(checksum.as_str().unwrap()).says("It was not decrypted");
        job.cli("verify", &["--identity", "wrong.txt"]).failure("not encrypted to the given age identity");
        job.cli("extract", &["--to", "out"]).failure("no age identity was given");
        job.cli("extract", &["--to", "out", "-i", "key.txt", "--part", "mysql"]).failure("has no mysql part");
        job.cli("extract", &["--to", "out", "-i", "key.txt"]).success();
        assert_eq!(run(program("tar").arg("-xOf").arg(job.project.path("out/files.tar"))), "hello");
        job.cli("extract", &["--to", "out", "-i", "key.txt"]).failure("exists already");
    }
}

#[test]
fn damage_anywhere_is_found() {
    let job = Job::new();
    fill(&job.folder("from"));
    job.back_up(json!({"parts": {"files": {"folder": job.folder("from")}}})).success();
    for file in ["files.tar.zst", "manifest.json", "SHA256SUMS"].map(|name| job.stored(name)) {
        let sound = fs::read(&file).unwrap();
        for share in [0.0, 0.3, 0.6, 1.0] {
            flip_a_byte(&file, share);
            job.cli("verify", &[]).failure("damaged");
            fs::write(&file, &sound).unwrap();
        }
        fs::write(&file, &sound[..sound.len() - 1]).unwrap();
        job.cli("extract", &["--to", "out"]).failure("damaged");
        fs::write(&file, &sound).unwrap();
    }
    assert!(snapshot(&job.folder("out")).is_empty());
    job.cli("verify", &[]).success();
}

/// Stores `archive` as a backup whose checksums are in order, with `patch` merged into its manifest.
fn store_by_hand(job: &Job, archive: &[u8], patch: Value) {
    let stored = zstd::encode_all(archive, 0).unwrap();
    let mut manifest: Value = serde_json::from_slice(&fs::read(fixture("plain/manifest.json")).unwrap()).unwrap();
    let part = with(manifest["parts"][2].take(), json!({"size": stored.len(), "sha256": digest(&stored)}));
    let text = with(with(manifest, json!({"parts": [part]})), patch).to_string();
    let sums = format!("{}  files.tar.zst\n{}  manifest.json\n", digest(&stored), digest(text.as_bytes()));
    job.project.write_bytes("store/one/files.tar.zst", stored).write_bytes("store/one/manifest.json", text);
    job.project.write_bytes("store/one/SHA256SUMS", sums);
}

#[test]
fn unknown_fields_are_ignored_and_a_later_format_is_named() {
    let job = Job::new();
    store_by_hand(&job, &[0; 1024], json!({"addedLater": true}));
    job.cli("verify", &[]).success();
    store_by_hand(&job, &[0; 1024], json!({"format": 3, "parts": "quite different"}));
    job.cli("verify", &[]).failure("the backup is in format 3, and this release reads formats 1 to 2");
}

#[test]
fn no_path_in_an_archive_leads_out_of_the_target() {
    use EntryType::{Char, Directory, Link, Regular, Symlink};
    let job = Job::new();
    job.project.write("out/victim", "untouched").write("to/precious", "keep me");
    let (outside, victim) =
        (job.folder("out").display().to_string(), job.project.path("out/victim").display().to_string());
    let before = [snapshot(&job.folder("out")), snapshot(&job.folder("to"))];
    let archives: [&[(EntryType, &str, &str)]; 8] = [
        &[(Regular, "../../out/victim", "")],
        &[(Regular, &victim, "")],
        &[(Symlink, "door", &outside), (Regular, "door/victim", "")],
        &[(Symlink, "door", &outside), (Directory, "door", ""), (Regular, "door/new", "")],
        &[(Directory, "door", ""), (Symlink, "door", &outside), (Regular, "door/new", "")],
        &[(Symlink, "file", &victim), (Regular, "file", "")],
        &[(Link, "file", &victim)],
        &[(Char, "device", "")],
    ];
    for entries in archives {
        let mut archive = tar::Builder::new(Vec::new());
        for (kind, name, target) in entries {
            let mut header = Header::new_gnu();
            header.set_metadata(&fs::metadata(&victim).unwrap());
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_entry_type(*kind);
            header.set_size(0);
            header.set_cksum();
            archive.append(&header, std::io::empty()).unwrap();
        }
        store_by_hand(&job, &archive.into_inner().unwrap(), json!({}));
        job.restore(json!({"parts": {"files": {"folder": job.folder("to")}}, "overwrite": true}))
            .failure("cannot restore");
        assert_eq!([snapshot(&job.folder("out")), snapshot(&job.folder("to"))], before, "{entries:?}");
    }
}
