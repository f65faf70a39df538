//! The `helm*` modules, over the `helm` program. This file builds and runs its command lines.

pub mod chart;
pub mod plugin;
pub mod release;
pub mod sources;

use std::io::Write;

use tempfile::NamedTempFile;

use crate::graph::Footprint;
use crate::modules::{Call, Failure, Known, Param, Type};
use crate::process;
use crate::value::{Map, Value, map};

const BINARY: Param = Param::new("binary_path", Type::Path, "The `helm` program, if it is not the one on `PATH`.");

const CONNECTION: &[Param] = &[
    BINARY,
    Param::new("kubeconfig", Type::Raw, "A kubeconfig's path, or its content as a mapping.")
        .aliases(&["kubeconfig_path"]),
    Param::new("context", Type::Str, "The kubeconfig's context to use.").aliases(&["kube_context"]),
    Param::new("host", Type::Str, "The API server's URL."),
    Param::new("api_key", Type::Str, "A bearer token.").secret(),
    Param::new("ca_cert", Type::Path, "A file of certificate authorities.").aliases(&["ssl_ca_cert"]),
    Param::new("validate_certs", Type::Bool, "Whether to verify the server's certificate.").aliases(&["verify_ssl"]),
];

/// Shared by `helm` and `helm_template`.
const CHART: &[Param] = &[
    Param::new("chart_repo_url", Type::Str, "The repository that has the chart."),
    Param::new("chart_version", Type::Str, "The chart's version, if not the latest."),
    Param::new("release_values", Type::Dict, "Values, which outrank those of `values_files`.").aliases(&["values"]),
    Param::new("values_files", Type::List(&Type::Str), "Files of values; later ones win."),
    Param::new("set_values", Type::List(&Type::Options(SET_VALUE)), "Values as for `--set`."),
    switch("disable_hook", "Skips the chart's hooks."),
    switch("update_repo_cache", "Runs `helm repo update` first."),
    switch("dependency_update", "Fetches the chart's missing dependencies.").aliases(&["dep_up"]),
];
const CHART_REF: Param = Param::new("chart_ref", Type::Path, "A chart's name, path or URL.");

const SET_VALUE: &[Param] = &[
    Param::new("value", Type::Str, "`key=value`.").required(),
    Param::new("value_type", Type::Str, "How to read it.").choices(&["raw", "string", "json", "file"]).default("raw"),
];

const fn switch(name: &'static str, doc: &'static str) -> Param {
    Param::new(name, Type::Bool, doc).default("false")
}

fn footprint(_known: &Known<'_>) -> Footprint {
    Footprint::unknown()
}

/// One command line. Users' text only ever goes in as a flag's value, or after `--`.
struct Helm<'a> {
    call: &'a Call<'a>,
    words: Vec<String>,
    operands: Vec<String>,
    stdin: Option<&'a str>,
    /// Files that the words name.
    files: Vec<NamedTempFile>,
}

struct Ran {
    command: String,
    stdout: String,
    stderr: String,
}

impl<'a> Helm<'a> {
    fn new(call: &'a Call<'a>, words: &str) -> Helm<'a> {
        Helm {
            call,
            words: words.split(' ').map(str::to_owned).collect(),
            operands: Vec::new(),
            stdin: None,
            files: Vec::new(),
        }
    }

    fn word(mut self, word: impl Into<String>) -> Helm<'a> {
        self.words.push(word.into());
        self
    }

    /// For each `(argument, flag)`: the flag if the argument is true, or once with each of its values.
    fn flags(mut self, flags: &[(&str, &str)]) -> Helm<'a> {
        for (argument, flag) in flags {
            match &self.call.args.all()[argument] {
                Value::Null | Value::Bool(false) => {}
                Value::Bool(true) => self.words.push((*flag).to_owned()),
                Value::List(values) => self.words.extend(values.iter().map(|value| format!("{flag}={value}"))),
                value => self.words.push(format!("{flag}={value}")),
            }
        }
        self
    }

    fn operands(mut self, arguments: &[&str]) -> Helm<'a> {
        self.operands.extend(arguments.iter().filter_map(|name| self.call.args.str(name)).map(str::to_owned));
        self
    }

    fn chart_source(self) -> Helm<'a> {
        self.flags(&[("chart_repo_url", "--repo"), ("chart_version", "--version")])
    }

    fn values(self) -> Result<Helm<'a>, Failure> {
        let args = &self.call.args;
        let mut helm = self.flags(&[("values_files", "--values")]);
        if let Some(values) = args.get("release_values").filter(|values| values.is_truthy()) {
            let path = helm.file(values)?;
            helm = helm.word(format!("--values={path}"));
        }
        Ok(args.items("set_values").fold(helm, |helm, setting| match setting["value_type"].as_str() {
            Some("raw") | None => helm.word(format!("--set={}", setting["value"])),
            Some(kind) => helm.word(format!("--set-{kind}={}", setting["value"])),
        }))
    }

    /// The path of a private file that holds `content` while this command lasts.
    fn file(&mut self, content: &Value) -> Result<String, Failure> {
        let written = NamedTempFile::new()
            .and_then(|mut file| file.write_all(content.to_compact_json().as_bytes()).map(|()| file));
        let file = written.map_err(|error| Failure::new(format!("cannot write a temporary file: {error}")))?;
        let path = file.path().to_string_lossy().into_owned();
        self.files.push(file);
        Ok(path)
    }

    /// Connection settings go by the environment, so that no token shows in a command line.
    fn environment(&mut self) -> Result<Vec<(&'static str, String)>, Failure> {
        let call = self.call;
        let setting = |name: &str| {
            let variable = || call.env(&format!("K8S_AUTH_{}", name.to_uppercase())).map(Value::from);
            call.args.get(name).cloned().or_else(variable).filter(|value| *value != "")
        };
        let names = [
            ("context", "HELM_KUBECONTEXT"),
            ("host", "HELM_KUBEAPISERVER"),
            ("api_key", "HELM_KUBETOKEN"),
            ("ca_cert", "HELM_KUBECAFILE"),
        ];
        let mut variables: Vec<_> =
            names.into_iter().filter_map(|(name, variable)| Some((variable, setting(name)?.to_string()))).collect();
        // An operator's own K8S_AUTH_KUBECONFIG must not lead helm around the proxy.
        let kubeconfig = match call.services.cluster.owner() {
            Some(_) => call.args.get("kubeconfig").or(call.environment.get("K8S_AUTH_KUBECONFIG")).cloned(),
            None => setting("kubeconfig"),
        };
        match kubeconfig {
            Some(Value::Str(path)) => variables.push(("KUBECONFIG", path.to_string())),
            Some(content) => variables.push(("KUBECONFIG", self.file(&content)?)),
            None => {}
        }
        if setting("validate_certs").and_then(|validate| validate.to_flag()) == Some(false) {
            variables.push(("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "true".into()));
        }
        Ok(variables)
    }

    fn line(&self) -> Vec<String> {
        let program = self.call.args.str("binary_path").unwrap_or("helm").to_owned();
        let separator = (!self.operands.is_empty()).then(|| "--".to_owned());
        [program].into_iter().chain(self.words.clone()).chain(separator).chain(self.operands.clone()).collect()
    }

    async fn run(mut self) -> Result<Ran, Failure> {
        let line = self.line();
        let mut command = self.call.command(&line[0])?;
        command.args(&line[1..]).envs(self.environment()?);
        let output = process::run(command, self.stdin.map(str::as_bytes)).await;
        let output = output.map_err(|error| Failure::new(format!("cannot run {}: {error}", line[0])))?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let ran = Ran { command: line.join(" "), stdout, stderr };
        match process::return_code(output.status) {
            0 => Ok(ran),
            code => {
                let msg = format!(
                    "Failure when executing Helm command. Exited {code}.\nstdout: {}\nstderr: {}",
                    ran.stdout, ran.stderr
                );
                let mut result = ran.result(false);
                result.insert("rc", code);
                Err(Failure::new(msg).with_result(result))
            }
        }
    }

    /// As [`Helm::run`], but in check mode nothing is run.
    async fn act(self) -> Result<Ran, Failure> {
        if self.call.check_mode { Ok(self.not_run()) } else { self.run().await }
    }

    fn not_run(self) -> Ran {
        Ran { command: self.line().join(" "), stdout: String::new(), stderr: String::new() }
    }

    /// What the command prints, as JSON or YAML.
    async fn ask(self) -> Result<Value, Failure> {
        let ran = self.run().await?;
        let parsed = serde_json::from_str(&ran.stdout).or_else(|_| crate::yaml::parse(&ran.stdout));
        parsed.map_err(|error| Failure::new(format!("cannot read the output of {}: {error}", ran.command)))
    }
}

impl Ran {
    fn result(&self, changed: bool) -> Map {
        let mut result = map! { "changed" => changed, "command" => &self.command, "rc" => 0 };
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            result.insert(name, text);
            result.insert(format!("{name}_lines"), text.lines().collect::<Value>());
        }
        result
    }
}

async fn update_repositories(call: &Call<'_>) -> Result<(), Failure> {
    if call.args.flag("update_repo_cache") {
        Helm::new(call, "repo update").run().await?;
    }
    Ok(())
}
