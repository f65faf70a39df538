//! What a project needs in its image beside us: Python for its plugins, and the programs that it runs.

use std::sync::LazyLock;

use regex::Regex;

use super::Level;
use super::walk::Walk;
use crate::diagnostic::{Diagnostic, Place};
use crate::modules::Action;
use crate::modules::plugins::Needs;
use crate::playbook::{ModuleCall, Task};

impl Walk<'_> {
    pub(super) fn programs(&mut self, task: &Task, call: &ModuleCall) {
        let module = match &call.action {
            Action::Plugin(plugin) => {
                return self.needs_for_plugin("module", &task.action_name, plugin.needs(), &task.place);
            }
            Action::Native(module) => module.short_name(),
        };
        let arguments = call.written().unwrap_or_default();
        match module {
            "shell" | "raw" | "command" => {
                let line = arguments["argv"].items().next().unwrap_or(&arguments["cmd"]);
                self.command_line(line.as_str().unwrap_or_default(), module != "command", &task.place);
            }
            "git" => self.needs_program("git", &task.place),
            helm if helm.starts_with("helm") => self.needs_program("helm", &task.place),
            _ => {}
        }
    }

    pub(super) fn command_line(&mut self, line: &str, in_shell: bool, place: &Place) {
        if in_shell {
            self.needs_program("sh", place);
        }
        programs_in(line, in_shell).iter().for_each(|program| self.needs_program(program, place));
    }

    pub(super) fn needs_program(&mut self, program: &str, place: &Place) {
        self.findings.add(Level::Needs, "program", Diagnostic::at(place, format!("the program `{program}`")));
    }

    pub(super) fn needs_for_plugin(&mut self, noun: &str, name: &str, needs: Needs, place: &Place) {
        let (code, needed) = match needs {
            Needs::Nothing => return,
            Needs::Interpreter => ("program", "the interpreter of its `#!` line"),
            Needs::Python => ("python", "Python"),
            Needs::Ansible => ("python", "Python with ansible-core"),
        };
        self.findings.add(Level::Needs, code, Diagnostic::at(place, format!("{needed}, for the {noun} `{name}`")));
    }
}

/// The first word of each command, where it is written out and is not the shell's own.
fn programs_in(line: &str, in_shell: bool) -> Vec<String> {
    const LEADING: &str = "! do elif else exec if then time until while {";
    const BUILT_IN: &str = ". : [ [[ break case cd continue declare done echo esac eval exit export false fi for function \
        local printf pwd read return set shift source test trap true umask unset wait }";
    static OPAQUE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)<<.*|\{\{.*?\}\}|\{%.*?%\}|'[^']*'|"(?:[^"\\]|\\.)*"|\\\n|[0-9]?>&[0-9]|(?m:^\s*#[^\n]*)"#)
            .expect("a valid pattern")
    });
    let is_among = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
    let plain = OPAQUE.replace_all(line, "?");
    let commands = plain.split(|c| in_shell && "|;&\n(`".contains(c));
    let first_words = commands
        .filter_map(|command| command.split_whitespace().find(|word| !is_among(LEADING, word) && !word.contains('=')));
    let is_program = |word: &&str| {
        word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
            && !word.starts_with('-')
            && !(in_shell && is_among(BUILT_IN, word))
    };
    first_words.filter(is_program).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::programs_in;

    #[test]
    fn programs_are_the_first_words_of_commands() {
        let script = "set -e\n# a | b\nif A=1 kubectl get {{ x | quote }} 2>&1 | grep 'a;b'; then echo $(date +%s); fi";
        assert_eq!(programs_in(script, true), ["kubectl", "grep", "date"]);
        assert_eq!(programs_in("echo a | wc", false), ["echo"]);
        assert!(programs_in("{{ tool }} run", false).is_empty());
    }
}
