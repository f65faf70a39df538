//! Finding the servers and tools. What is missing is unpacked once into a folder of ours; the system is not changed.

#[path = "../../../src/plane/conda.rs"]
mod conda;

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// A program, and the Debian packages and conda-forge packages that bring it and its companions.
const NEEDS: [(&str, &[&str], &[&str]); 7] = [
    ("initdb", &["postgresql"], &["postgresql"]),
    ("mariadb-install-db", &["mariadb-server-core", "mariadb-client"], &[]),
    ("age-keygen", &["age"], &["age"]),
    ("zstd", &["zstd"], &["zstd"]),
    ("sqlite3", &["sqlite3"], &["sqlite"]),
    ("minio", &[], &["minio-server"]),
    ("helm", &[], &["kubernetes-helm"]),
];

/// Where to look before `PATH`.
pub fn folders() -> &'static [PathBuf] {
    static FOLDERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let lock = File::create(home().join("lock")).unwrap();
        lock.lock().unwrap();
        for (name, debian, forge) in NEEDS {
            if is_wanted(name) {
                install(name, debian, forge);
            }
        }
        candidates()
    });
    &FOLDERS
}

pub fn search_path() -> OsString {
    std::env::join_paths(folders().iter().cloned().chain(inherited())).unwrap()
}

pub fn path_of(name: &str) -> PathBuf {
    find(name, folders()).unwrap_or_else(|| panic!("{name} is not installed"))
}

/// With nothing of our own environment.
pub fn program(name: &str) -> Command {
    let mut command = Command::new(path_of(name));
    command.env_clear().env("PATH", search_path()).current_dir("/");
    command
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    assert!(output.status.success(), "{command:?}: {printed}\n{}", String::from_utf8_lossy(&output.stderr));
    printed
}

/// Not under the home folder, which PostgreSQL, running as `nobody` when the tests run as root, could not enter.
fn home() -> PathBuf {
    let user = nix::unistd::geteuid().as_raw();
    let home = std::env::temp_dir().join(format!("understudy-test-programs-{user}"));
    fs::create_dir_all(&home).unwrap();
    assert_eq!(home.symlink_metadata().unwrap().uid(), user, "{} is another user's", home.display());
    home
}

fn inherited() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap()).chain(["/usr/sbin".into()]).collect()
}

fn candidates() -> Vec<PathBuf> {
    let ours =
        ["usr/lib/postgresql/*/bin", "usr/bin", "usr/sbin", "bin"].map(|bin| format!("{}/*/{bin}", home().display()));
    let patterns = ["/usr/lib/postgresql/*/bin".to_owned()].into_iter().chain(ours);
    let found =
        patterns.flat_map(|pattern| glob::glob(&pattern).unwrap().flatten().collect::<Vec<_>>().into_iter().rev());
    let is_complete =
        |bin: &PathBuf| !bin.starts_with(home()) || bin.ancestors().any(|up| up.join(".complete").exists());
    found.filter(is_complete).collect()
}

fn find(name: &str, first: &[PathBuf]) -> Option<PathBuf> {
    first.iter().cloned().chain(inherited()).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// Whether `name` is to be installed. Versions of `helm` differ too much for the tests to take the machine's own,
/// unless there is no way to get another.
fn is_wanted(name: &str) -> bool {
    if name == "helm" && conda::MANAGERS.iter().any(|manager| find(manager, &[]).is_some()) {
        return !candidates().iter().any(|folder| folder.join(name).is_file());
    }
    find(name, &candidates()).is_none()
}

fn install(name: &str, debian: &[&str], forge: &[&str]) {
    let folder = home().join(name);
    let _ = fs::remove_dir_all(&folder);
    let manager = conda::MANAGERS.iter().find_map(|manager| find(manager, &[]));
    match manager {
        _ if !debian.is_empty() && find("apt-get", &[]).is_some() => from_debian(debian, &folder),
        Some(manager) if !forge.is_empty() => drop(run(&mut conda::create(&manager, &folder, forge))),
        _ => panic!("the tests need {name}: put it on PATH, or have apt-get {debian:?} or micromamba {forge:?}"),
    }
    File::create(folder.join(".complete")).unwrap();
}

/// Unpacks the packages and what they lack. This needs no root, since it has package lists of its own.
fn from_debian(packages: &[&str], folder: &Path) {
    let downloads = tempfile::tempdir().unwrap();
    fs::create_dir_all(downloads.path().join("lists/partial")).unwrap();
    let apt = |arguments: &[&str]| {
        let state = [("Dir::State::Lists", "lists"), ("Dir::Cache", ".")]
            .map(|(option, place)| format!("-o{option}={}", downloads.path().join(place).display()));
        run(Command::new("apt-get").args(state).args(arguments).current_dir(&downloads).env("LC_ALL", "C"))
    };
    apt(&["update"]);
    let plan = apt(&[&["install", "--simulate", "--no-install-recommends"], packages].concat());
    let missing = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    apt(&["download"].into_iter().chain(missing).collect::<Vec<_>>());
    for package in glob::glob(&format!("{}/*.deb", downloads.path().display())).unwrap() {
        run(Command::new("dpkg").arg("--extract").arg(package.unwrap()).arg(folder));
    }
    wrap_for_libraries(folder);
}

/// Replaces each program by a script that shows it the libraries that were unpacked with it.
fn wrap_for_libraries(folder: &Path) {
    let matching = |pattern: &str| glob::glob(&format!("{}/{pattern}", folder.display())).unwrap().flatten();
    let libraries = std::env::join_paths(matching("usr/lib/*-linux-*").chain(matching("lib/*-linux-*"))).unwrap();
    let programs: Vec<PathBuf> = matching("usr/*bin/*").chain(matching("usr/lib/postgresql/*/bin/*")).collect();
    for path in programs.iter().filter(|path| !path.is_symlink()) {
        let real = path.with_added_extension("real");
        fs::copy(path, &real).unwrap();
        let script = format!("#!/bin/sh\nLD_LIBRARY_PATH='{}' exec '{}' \"$@\"\n", libraries.display(), real.display());
        fs::write(path, script).unwrap();
    }
}
