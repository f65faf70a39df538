//! A scratch folder in which the real binary runs, cut off from the user's settings and cluster.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Namespace, Process};

pub struct Project {
    _scratch: TempDir,
    root: PathBuf,
    environment: BTreeMap<OsString, OsString>,
    /// Replaced in every file written.
    placeholders: Vec<(&'static str, String)>,
}

impl Project {
    pub fn new() -> Project {
        let scratch = tempfile::Builder::new().prefix("understudy-test-").tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let project = Project { _scratch: scratch, root, environment: BTreeMap::new(), placeholders: Vec::new() };
        let root = project.root.clone();
        // On a loaded machine, a server that is slow to answer a ping is not dead.
        let project = project.env("HTTP2_PING_TIMEOUT_SECONDS", "60");
        project.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", root).env("LANG", "C.UTF-8")
    }

    /// A project that works in `namespace`, as the audited operator. In its files, `$NAMESPACE` and `$GROUP` stand for
    /// the namespace's name and API group.
    pub fn in_namespace(namespace: &Namespace) -> Project {
        let placeholders = vec![("$NAMESPACE", namespace.name.clone()), ("$GROUP", namespace.group.clone())];
        Project { placeholders, ..Project::new() }
            .env("PATH", namespace.plane.search_path())
            .env("KUBECONFIG", namespace.plane.operator_kubeconfig())
            .env("WATCH_NAMESPACE", &namespace.name)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Project {
        self.environment.insert(name.into(), value.as_ref().to_owned());
        self
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    /// Writes `text` without its common indentation and its first line break.
    pub fn write(&self, file: &str, text: &str) -> &Project {
        let text = self.placeholders.iter().fold(dedent(text), |text, (name, value)| text.replace(name, value));
        self.write_bytes(file, text)
    }

    pub fn write_bytes(&self, file: &str, bytes: impl AsRef<[u8]>) -> &Project {
        let path = self.path(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap_or_else(|error| panic!("cannot read {file}: {error}"))
    }

    /// `understudy ARGUMENTS`, set up to run here.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_understudy"));
        command.args(arguments).current_dir(&self.root).env_clear().envs(&self.environment);
        command
    }

    /// Runs `understudy ARGUMENTS` to its end.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        let out = self.path("out.json");
        let _ = std::fs::remove_file(&out);
        let mut process = Process::spawn(&mut self.command(arguments));
        process.close_input();
        let code = process.wait().code().expect("the process is not ended by a signal");
        let out = std::fs::read(out).map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
        Outcome { code, stdout: process.stdout(), stderr: process.stderr(), out }
    }

    #[track_caller]
    pub fn play(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&["play"], arguments].concat())
    }

    /// Plays a YAML list of tasks.
    #[track_caller]
    pub fn tasks(&self, tasks: &str) -> Outcome {
        self.tasks_with(tasks, &[])
    }

    #[track_caller]
    pub fn tasks_with(&self, tasks: &str, flags: &[&str]) -> Outcome {
        let play = "- hosts: localhost\n  gather_facts: false\n  tasks:\n";
        self.write("playbook.yml", &format!("{play}{}", textwrap::indent(&dedent(tasks), "    ")));
        self.play(&[&["playbook.yml"], flags].concat())
    }

    /// Plays `tasks`, which must succeed, and returns the value that the Jinja `expression` has after them.
    #[track_caller]
    pub fn eval(&self, tasks: &str, expression: &str) -> Value {
        let content = Value::from(format!("{{{{ ({expression}) | to_json }}}}"));
        let save =
            format!("- copy:\n    dest: {}\n    content: {content}\n", Value::from(self.path("out.json").to_str()));
        self.tasks(&format!("{}\n{save}", dedent(tasks))).success().out
    }
}

fn dedent(text: &str) -> String {
    textwrap::dedent(text.strip_prefix('\n').unwrap_or(text))
}

/// How a command ended.
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// What the command left in `out.json`, or null.
    pub out: Value,
}

impl Outcome {
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn success(self) -> Outcome {
        assert_eq!(self.code, 0, "{}", self.output());
        self
    }

    /// Asserts that the command failed, saying `text`.
    #[track_caller]
    pub fn failure(self, text: &str) -> Outcome {
        assert_ne!(self.code, 0, "expected a failure:\n{}", self.output());
        self.says(text)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Outcome {
        assert!(self.output().contains(text), "expected {text:?} in:\n{}", self.output());
        self
    }

    /// The recap's counts that are not zero, such as `ok=3 changed=1`.
    #[track_caller]
    pub fn recap(&self) -> String {
        let line = self.stdout.lines().rfind(|line| line.contains(" unreachable="));
        let line = line.unwrap_or_else(|| panic!("no recap in:\n{}", self.output()));
        line.split_whitespace().filter(|word| word.contains('=') && !word.ends_with("=0")).collect::<Vec<_>>().join(" ")
    }
}
