//! The modules that run a program: `command`, `shell`, `script` and `raw`.

use std::path::Path;
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::time::Instant;

use regex::{Captures, Regex};

use super::files::Attempt;
use super::wait::wall_clock;
use crate::disk;
use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::process;
use crate::value::{Map, Value, map};

const DEFAULT_SHELL: &str = "/bin/sh";

const LINE: &[Param] = &[
    Param::new("cmd", Type::Str, "What to run."),
    Param::new("executable", Type::Str, "The shell or interpreter to run it with; `command` ignores this."),
];

const GUARDS: &[Param] = &[
    Param::new("chdir", Type::Path, "The folder to run in."),
    Param::new("creates", Type::Path, "Do not run if a file matches this pattern."),
    Param::new("removes", Type::Path, "Run only if a file matches this pattern."),
];

const STREAMS: &[Param] = &[
    Param::new("stdin", Type::Str, "Text for its standard input."),
    Param::new("stdin_add_newline", Type::Bool, "End `stdin` with a newline.").default("true"),
    Param::new("strip_empty_ends", Type::Bool, "Drop the line breaks that end its output.").default("true"),
    Param::new("warn", Type::Bool, "Has no effect; old roles set it."),
];

const WORDS: &[Param] = &[
    Param::new("argv", Type::List(&Type::Str), "The program and its arguments, in place of `cmd`."),
    Param::new("expand_argument_vars", Type::Bool, "Expand `$NAME` and `~` in arguments.").default("true"),
];

pub static COMMAND: Module = Module {
    name: "ansible.builtin.command",
    aliases: &[],
    summary: "Runs a program, without a shell.",
    params: &[LINE, WORDS, GUARDS, STREAMS],
    free_form: FreeForm::Into("cmd"),
    supports_check_mode: true,
    footprint: |_| Footprint::unknown(),
    run: |call| Box::pin(command(call)),
};

pub static SHELL: Module = Module {
    name: "ansible.builtin.shell",
    summary: "Runs a command line in a shell.",
    params: &[LINE, GUARDS, STREAMS],
    run: |call| Box::pin(shell(call)),
    ..COMMAND
};

pub static SCRIPT: Module = Module {
    name: "ansible.builtin.script",
    summary: "Runs one of the project's scripts, which need not be executable.",
    params: &[LINE, GUARDS, &[Param::new("decrypt", Type::Bool, "Decrypt a vault.").default("true")]],
    run: |call| Box::pin(script(call)),
    ..COMMAND
};

pub static RAW: Module = Module {
    name: "ansible.builtin.raw",
    summary: "Runs a command line in a shell, and returns its output untrimmed.",
    params: &[LINE],
    supports_check_mode: false,
    run: |call| Box::pin(raw(call)),
    ..COMMAND
};

async fn command(call: &Call<'_>) -> Result<Outcome, Failure> {
    call.args.at_most_one_of(&["cmd", "argv"])?;
    let words = match call.args.str("cmd") {
        Some(line) => process::split_words(line).map_err(Failure::new)?,
        None => call.args.strings("argv").into_iter().map(str::to_owned).collect(),
    };
    let expand =
        |word: &String| if call.args.flag("expand_argument_vars") { expanded(call, word) } else { word.clone() };
    run_guarded(call, words.clone().into(), words.iter().map(expand).collect()).await
}

async fn shell(call: &Call<'_>) -> Result<Outcome, Failure> {
    let line = call.args.text("cmd");
    let words = if line.trim().is_empty() { Vec::new() } else { in_shell(call.args.str("executable"), line) };
    run_guarded(call, line.into(), words).await
}

async fn raw(call: &Call<'_>) -> Result<Outcome, Failure> {
    call.args.at_least_one_of(&["cmd"])?;
    run(call, &in_shell(call.args.str("executable"), call.args.text("cmd"))).await.map(Outcome::opaque)
}

async fn script(call: &Call<'_>) -> Result<Outcome, Failure> {
    let words = process::split_words(call.args.text("cmd")).map_err(Failure::new)?;
    let (name, arguments) = words.split_first().ok_or_else(|| Failure::new("no script given"))?;
    if let Some((reason, option)) = unmet_guard(call) {
        let msg = format!("{reason}, matching {option} option");
        return Ok(map! { "changed" => false, "skipped" => true, "msg" => msg }.into());
    }
    let source = call.find_file("files", name)?;
    if call.check_mode {
        return Ok(predicted(call).into());
    }
    let folder = tempfile::tempdir().attempt("make a folder in", &std::env::temp_dir())?;
    let copy = folder.path().join(source.file_name().unwrap_or_default());
    install_script(call, &source, &copy).await?;
    let path = copy.to_string_lossy();
    let words = std::iter::once(&*path).chain(arguments.iter().map(String::as_str));
    let quoted = shlex::try_join(words).map_err(|error| Failure::new(error.to_string()))?;
    // Through a shell, which runs a script that has no `#!` line.
    let line = format!("{} {quoted}", call.args.text("executable"));
    run(call, &in_shell(None, &line)).await.map(Outcome::opaque)
}

/// A child writes the copy: were it open for writing here, any concurrent fork would make it "busy" to execute.
async fn install_script(call: &Call<'_>, source: &Path, copy: &Path) -> Result<(), Failure> {
    let text = super::copy::read_source(source, &call.args, call.scope.engine().settings())?;
    let mut install = Command::new(DEFAULT_SHELL);
    install.args(["-c", r#"cat >"$0" && chmod u+x "$0""#]).arg(copy);
    let output = process::run(install, Some(&text)).await.attempt("copy", source)?;
    let complaint = || Failure::new(format!("cannot copy the script: {}", String::from_utf8_lossy(&output.stderr)));
    output.status.success().then_some(()).ok_or_else(complaint)
}

fn in_shell(shell: Option<&str>, line: &str) -> Vec<String> {
    [shell.unwrap_or(DEFAULT_SHELL), "-c", line].map(str::to_owned).into()
}

/// `word` with a leading `~` and the variables that are set replaced.
fn expanded(call: &Call<'_>, word: &str) -> String {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^~(/|$)|\$([0-9A-Za-z_]+)|\$\{([^}]*)\}").expect("the pattern is valid"));
    if !word.contains(['$', '~']) {
        return word.to_owned();
    }
    let replacement = |found: &Captures<'_>| {
        let value = match found.get(2).or(found.get(3)) {
            Some(name) => child_variable(call, name.as_str()),
            None => call.env("HOME").map(|home| home + &found[1]),
        };
        value.unwrap_or_else(|| found[0].to_owned())
    };
    REFERENCE.replace_all(word, replacement).into_owned()
}

fn child_variable(call: &Call<'_>, name: &str) -> Option<String> {
    let command = call.command(DEFAULT_SHELL).ok()?;
    let set_for_child = command.get_envs().find(|(key, _)| *key == name).and_then(|(_, value)| value);
    set_for_child.map(|value| value.to_string_lossy().into_owned()).or_else(|| call.env(name))
}

/// Why `creates` or `removes` forbids the run, and which of them does.
pub fn unmet_guard(call: &Call<'_>) -> Option<(String, &'static str)> {
    let folder = call.path(call.args.text("chdir"));
    let exists = |pattern: &&str| !disk::glob(&folder, pattern).is_empty();
    let given = |name| call.args.str(name).filter(|pattern| !pattern.is_empty());
    let created = given("creates").filter(exists).map(|path| (format!("{path} exists"), "creates"));
    created
        .or_else(|| given("removes").filter(|p| !exists(p)).map(|path| (format!("{path} does not exist"), "removes")))
}

/// Only a guard tells whether a command would change anything.
fn predicted(call: &Call<'_>) -> Map {
    let mut result = map! { "changed" => true, "msg" => "Command would have run if not in check mode" };
    if call.args.at_least_one_of(&["creates", "removes"]).is_err() {
        result.update(&map! { "changed" => false, "skipped" => true });
    }
    result
}

async fn run_guarded(call: &Call<'_>, shown: Value, words: Vec<String>) -> Result<Outcome, Failure> {
    let mut result = map! {
        "changed" => false, "stdout" => "", "stderr" => "", "rc" => 0, "cmd" => shown,
        "start" => Value::Null, "end" => Value::Null, "delta" => Value::Null,
    };
    let refuse =
        |msg: String, rc: Option<i32>| Failure::new(msg).with_result(result.clone()).with_result(map! { "rc" => rc });
    if words.is_empty() {
        return Err(refuse("no command given".to_owned(), Some(256)));
    }
    if let Some(folder) = call.args.str("chdir").filter(|folder| !call.path(folder).is_dir()) {
        let msg = format!("Unable to change directory before execution: '{folder}' is not a directory");
        return Err(refuse(msg, None));
    }
    if let Some((reason, option)) = unmet_guard(call) {
        let path = call.args.text(option);
        let msg = format!("Did not run command since '{path}'{}", &reason[path.len()..]);
        result.update(&map! { "stdout" => format!("skipped, since {reason}"), "msg" => msg });
    } else if call.check_mode {
        result.update(&predicted(call));
    } else {
        let (start, timer) = (wall_clock(), Instant::now());
        let ran = run(call, &words).await.map_err(|failure| failure.with_result(map! { "cmd" => &result["cmd"] }))?;
        result.insert("msg", "");
        result.update(&ran);
        let (seconds, micros) = (timer.elapsed().as_secs(), timer.elapsed().subsec_micros());
        let delta = format!("{}:{:02}:{:02}.{micros:06}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        result.update(&map! { "start" => start, "end" => wall_clock(), "delta" => delta });
    }
    Ok(Outcome::opaque(result))
}

async fn run(call: &Call<'_>, words: &[String]) -> Result<Map, Failure> {
    let (program, arguments) = words.split_first().ok_or_else(|| Failure::new("no command given"))?;
    let mut command = call.command(program)?;
    command.args(arguments).current_dir(call.path(call.args.text("chdir")));
    let newline = if call.args.flag("stdin_add_newline") { "\n" } else { "" };
    let stdin = call.args.str("stdin").filter(|text| !text.is_empty()).map(|text| format!("{text}{newline}"));
    let output = process::run(command, stdin.as_deref().map(str::as_bytes)).await.map_err(|error| {
        let result = map! { "rc" => error.raw_os_error().unwrap_or(257), "stdout" => "", "stderr" => "" };
        Failure::new(format!("cannot run '{program}': {error}")).with_result(result)
    })?;
    let mut result = output_keys(&output, call.args.flag("strip_empty_ends"));
    result.insert("changed", true);
    if !output.status.success() {
        result.insert("msg", "non-zero return code");
    }
    Ok(result)
}

/// `rc`, `stdout` and `stderr`.
pub fn output_keys(output: &Output, strip_ends: bool) -> Map {
    let text =
        |bytes| String::from_utf8_lossy(bytes).trim_end_matches(|c| strip_ends && matches!(c, '\r' | '\n')).to_owned();
    map! { "rc" => process::return_code(output.status), "stdout" => text(&output.stdout), "stderr" => text(&output.stderr) }
}
