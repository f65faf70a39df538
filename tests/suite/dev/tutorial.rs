//! `docs/tutorial.md`, done as a reader would do it.
//!
//! A `console` block holds commands and what they print, and a `text` block what the `dev` in the other terminal shows.
//! Times may differ, and `...` stands for anything.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use nix::sys::signal::Signal;
use regex::Regex;

use super::{REPOSITORY, project_with_programs};
use crate::support::{Process, Project, eventually};

struct Reader {
    project: Project,
    folder: PathBuf,
    dev: Option<Process>,
    /// The lines that `dev` gave for the second terminal.
    exports: String,
}

impl Reader {
    fn shell(&self, script: &str) -> Process {
        let programs = Path::new(env!("CARGO_BIN_EXE_understudy")).parent().unwrap();
        let mut command = Command::new("sh");
        // `dev` puts its kubectl last, where one of the machine's would hide it.
        let prefer_ours = if self.exports.contains("PATH=") { "PATH=${PATH##*:}:$PATH" } else { "" };
        command.arg("-ec").arg(format!("PATH=$0:$PATH\n{}\n{prefer_ours}\n{script}", self.exports)).arg(programs);
        let understudy = self.project.command(&[]);
        command.env_clear().envs(understudy.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Process::spawn(command.env("KUBECACHEDIR", self.project.path("cache")).current_dir(&self.folder))
    }

    fn enter(&mut self, command: &str, shown: &str) {
        if let Some(folder) = command.strip_prefix("cd ") {
            self.folder.push(folder);
        } else if command == "understudy dev" {
            self.dev = Some(self.shell("exec understudy dev"));
            self.see_in_dev(shown);
        } else if let Some((export, _)) = command.split_once('=').filter(|_| command.starts_with("export ")) {
            let dev = self.dev.as_mut().unwrap();
            dev.wait_for("Ctrl-C ends");
            self.exports.extend([dev.stdout().lines().find(|line| line.contains(export)).unwrap(), "\n"]);
        } else {
            let mut process = self.shell(command);
            assert!(process.wait().success(), "{command}");
            assert_eq!(first_missing(shown, &process.log()), None, "{command}");
        }
    }

    fn see_in_dev(&mut self, shown: &str) {
        let dev = self.dev.as_mut().unwrap();
        eventually(&format!("dev shows:\n{shown}"), || {
            assert_eq!(dev.exited(), None);
            first_missing(shown, &dev.log()).is_none()
        });
    }
}

fn first_missing(shown: &str, output: &str) -> Option<String> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[0-9.]+ ?m?s\b").unwrap());
    let plain = |text: &str| TIME.replace_all(text, "TIME").split_whitespace().collect::<Vec<_>>().join(" ");
    let output = plain(output);
    shown.lines().flat_map(|line| line.split("...")).map(plain).find(|part| !output.contains(part))
}

/// A command with its here-document, and the rest.
fn split_command(entry: &str) -> (&str, &str) {
    let (first, rest) = entry.split_once('\n').unwrap_or((entry, ""));
    if first.ends_with("<<'EOF'") {
        entry.split_at(entry.find("\nEOF").unwrap() + "\nEOF".len())
    } else {
        (first, rest)
    }
}

#[test]
fn the_tutorial_works_as_it_is_written() {
    let page = std::fs::read_to_string(format!("{REPOSITORY}/docs/tutorial.md")).unwrap();
    let project = project_with_programs();
    let mut reader = Reader { folder: project.root().to_owned(), project, dev: None, exports: String::new() };
    for block in page.split("```").skip(1).step_by(2) {
        if let Some(shown) = block.strip_prefix("text\n") {
            reader.see_in_dev(shown);
            continue;
        }
        let session = block.strip_prefix("console\n$ ").unwrap_or_else(|| panic!("this is never run:\n{block}"));
        for (command, shown) in session.split("\n$ ").map(split_command) {
            reader.enter(command, shown);
        }
    }
    let mut dev = reader.dev.take().unwrap();
    dev.signal(Signal::SIGINT);
    assert!(dev.wait().success());
}
