//! What a container's processes see: its variables, its Pod's folder, and its volumes.
//!
//! Nothing is mounted. Each volume is a local folder, and a mount path is replaced by that folder wherever it starts a
//! path in a command line or a variable. The same goes for the file of the termination message.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{State, items, text};

#[derive(Clone)]
pub struct Container {
    pub log: PathBuf,
    folder: PathBuf,
    termination_file: PathBuf,
    variables: BTreeMap<String, String>,
    image_variables: BTreeMap<&'static str, OsString>,
    mounts: BTreeMap<String, PathBuf>,
}

impl Container {
    /// `None` while a Secret, ConfigMap or service account that it needs is missing.
    pub fn prepare(node: &State, pod: &Value, spec: &Value) -> Option<Container> {
        let private = node.folder(text(&pod["metadata"]["uid"]));
        let file = |extension| private.join(format!("{}.{extension}", text(&spec["name"])));
        let mut mounts = BTreeMap::from([(text(&spec["terminationMessagePath"]).to_owned(), file("message"))]);
        for mount in items(&spec["volumeMounts"]) {
            let volume = items(&pod["spec"]["volumes"]).find(|volume| volume["name"] == mount["name"])?;
            let mut local = volume_folder(node, pod, volume)?;
            local.extend(mount["subPath"].as_str());
            mounts.insert(text(&mount["mountPath"]).trim_end_matches('/').to_owned(), local);
        }
        Some(Container {
            log: file("log"),
            folder: node.pod_folder(text(&pod["metadata"]["name"])),
            termination_file: file("message"),
            variables: variables(node, pod, spec)?,
            image_variables: image_variables(node, pod)?,
            mounts,
        })
    }

    /// The container's own command, in which `$(NAME)` stands for a variable.
    pub fn entry_point(&self, words: &[&str]) -> Command {
        self.command(&words.iter().map(|word| expand(word, &self.variables)).collect::<Vec<_>>())
    }

    pub fn command(&self, words: &[String]) -> Command {
        let mut command = Command::new(self.localise(&words[0]));
        command.args(words[1..].iter().map(|word| self.localise(word))).current_dir(&self.folder);
        command.env_clear().envs(&self.image_variables).env("HOME", &self.folder);
        command.envs(self.variables.iter().map(|(name, value)| (name, self.localise(value))));
        command
    }

    pub fn termination_message(&self) -> Option<String> {
        std::fs::read_to_string(&self.termination_file).ok().filter(|message| !message.is_empty())
    }

    fn localise(&self, word: &str) -> String {
        let longest_first: Vec<String> = self.mounts.keys().rev().map(|path| regex::escape(path)).collect();
        let mount = Regex::new(&format!(r"(^|[^\w./-]|file://)({})\b", longest_first.join("|"))).unwrap();
        mount.replace_all(word, |found: &Captures| format!("{}{}", &found[1], self.mounts[&found[2]].display())).into()
    }
}

/// What stands in for the image and the mounted token: a `PATH` with `understudy` on it, and a `KUBECONFIG`.
fn image_variables(node: &State, pod: &Value) -> Option<BTreeMap<&'static str, OsString>> {
    let inherited = std::env::var_os("PATH").unwrap();
    let folders = node.programs.lock().clone().into_iter().chain(std::env::split_paths(&inherited));
    let mut variables = BTreeMap::from([("PATH", std::env::join_paths(folders).unwrap())]);
    let account = text(&pod["spec"]["serviceAccountName"]);
    if !matches!(account, "" | "default") && pod["spec"]["automountServiceAccountToken"] != false {
        variables.insert("KUBECONFIG", node.namespace.kubeconfig_of(account)?.into());
    }
    Some(variables)
}

fn volume_folder(node: &State, pod: &Value, volume: &Value) -> Option<PathBuf> {
    if let Some(claim) = volume["persistentVolumeClaim"]["claimName"].as_str() {
        return Some(node.claim_folder(claim));
    }
    let folder = node.folder(&format!("{}/{}", text(&pod["metadata"]["uid"]), text(&volume["name"])));
    for (resource, source) in [("secrets", &volume["secret"]), ("configmaps", &volume["configMap"])] {
        for (key, content) in data(node, resource, source)? {
            let renamed = items(&source["items"]).find(|item| item["key"] == key).map(|item| text(&item["path"]));
            std::fs::write(folder.join(renamed.unwrap_or(&key)), content).unwrap();
        }
    }
    Some(folder)
}

fn variables(node: &State, pod: &Value, spec: &Value) -> Option<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    for source in items(&spec["envFrom"]) {
        for (resource, field) in [("secrets", "secretRef"), ("configmaps", "configMapRef")] {
            let found = data(node, resource, &source[field])?;
            variables
                .extend(found.iter().map(|(key, value)| (format!("{}{key}", text(&source["prefix"])), lossy(value))));
        }
    }
    for variable in items(&spec["env"]) {
        let from = &variable["valueFrom"];
        let mut value = Some(expand(text(&variable["value"]), &variables));
        for (resource, field) in [("secrets", "secretKeyRef"), ("configmaps", "configMapKeyRef")] {
            if let Some(key) = from[field]["key"].as_str() {
                value = data(node, resource, &from[field])?.get(key).map(|bytes| lossy(bytes));
                (value.is_some() || from[field]["optional"] == true).then_some(())?;
            }
        }
        if let Some(field) = from["fieldRef"]["fieldPath"].as_str() {
            value = Some(text(field.split('.').fold(pod, |part, key| &part[key])).to_owned());
        }
        variables.extend(value.map(|value| (text(&variable["name"]).to_owned(), value)));
    }
    Some(variables)
}

/// The content of the Secret or ConfigMap that `reference` names, if it names one.
fn data(node: &State, resource: &str, reference: &Value) -> Option<BTreeMap<String, Vec<u8>>> {
    let Some(name) = reference["name"].as_str().or(reference["secretName"].as_str()) else {
        return Some(BTreeMap::new());
    };
    let object = node.namespace.get(resource, name).or((reference["optional"] == true).then_some(Value::Null))?;
    let decode =
        |value| if resource == "secrets" { BASE64_STANDARD.decode(text(value)).unwrap() } else { text(value).into() };
    Some(object["data"].as_object().into_iter().flatten().map(|(key, value)| (key.clone(), decode(value))).collect())
}

/// Kubernetes' own substitution: `$(NAME)` is a variable if there is one, and `$$` is `$`.
fn expand(word: &str, variables: &BTreeMap<String, String>) -> String {
    let reference = Regex::new(r"\$\$|\$\(([^)]*)\)").unwrap();
    let value = |found: &Captures| match found.get(1) {
        Some(name) => variables.get(name.as_str()).cloned().unwrap_or_else(|| found[0].to_owned()),
        None => "$".to_owned(),
    };
    reference.replace_all(word, value).into()
}

/// A process that is killed, with all that it started, when dropped.
pub struct Group(pub Child);

impl Group {
    pub fn spawn(mut command: Command) -> std::io::Result<Group> {
        command.process_group(0).spawn().map(Group)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap())
}
