//! The steps of a Job, run one by one with no cluster.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::servers::{PASSWORD, s3_variables};
use super::{unique, with};
use crate::support::programs::search_path;
use crate::support::{Outcome, Project};

pub struct Job {
    pub project: Project,
    pub location: String,
}

impl Job {
    /// Its store is a folder.
    pub fn new() -> Job {
        let project = Project::new().env("PATH", search_path()).env("PGPASSWORD", PASSWORD).env("MYSQL_PWD", PASSWORD);
        Job { location: project.path("store/one").display().to_string(), project }
    }

    pub fn in_s3(port: u16) -> Job {
        let job = Job { location: format!("s3://backups/{}/one", unique("")), ..Job::new() };
        s3_variables(port).into_iter().fold(job, |job, (name, value)| job.env(name, &value))
    }

    pub fn env(self, name: &str, value: &str) -> Job {
        Job { project: self.project.env(name, value), ..self }
    }

    pub fn stored(&self, file: &str) -> PathBuf {
        PathBuf::from(&self.location).join(file)
    }

    /// A folder of the test's own.
    pub fn folder(&self, name: &str) -> PathBuf {
        std::fs::create_dir_all(self.project.path(name)).unwrap();
        self.project.path(name)
    }

    /// A plan whose one part is a folder of the test's own.
    pub fn files(&self, folder: &str) -> Value {
        json!({"parts": {"files": {"folder": self.folder(folder)}}})
    }

    pub fn manifest(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.stored("manifest.json")).unwrap()).unwrap()
    }

    pub fn back_up(&self, plan: Value) -> Outcome {
        let steps = kinds(&plan).map(|kind| format!("store {kind}")).chain(["commit".to_owned()]);
        self.run(&plan, steps)
    }

    pub fn restore(&self, plan: Value) -> Outcome {
        let each = |verb: &'static str| kinds(&plan).map(move |kind| format!("{verb} {kind}"));
        let releases = each("release").filter(|step| step.ends_with("mysql") || step.ends_with("files"));
        self.run(&plan, ["verify".to_owned()].into_iter().chain(each("inspect")).chain(each("restore")).chain(releases))
    }

    /// Runs the steps until one fails, and returns how the last ended.
    pub fn run(&self, plan: &Value, steps: impl IntoIterator<Item = impl AsRef<str>>) -> Outcome {
        let mut last = None;
        for step in steps {
            let output = self.step(plan, step.as_ref()).output().unwrap();
            let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
            let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
            let out = serde_json::from_str(&stdout).unwrap_or_default();
            if last.insert(Outcome { code: output.status.code().unwrap(), stdout, stderr, out }).code != 0 {
                break;
            }
        }
        last.unwrap()
    }

    pub fn step(&self, plan: &Value, step: &str) -> std::process::Command {
        let resource = json!({"namespace": "shop", "name": "one", "uid": "1"});
        let base = json!({"resource": resource, "location": self.location, "workFolder": self.folder("work")});
        let mut command = self.project.command(&["backup", "job"]);
        command.args(step.split(' ')).env("UNDERSTUDY_PLAN", with(base, plan.clone()).to_string());
        command
    }

    /// `understudy backup VERB LOCATION FLAGS`.
    pub fn cli(&self, verb: &str, flags: &[&str]) -> Outcome {
        self.project.run(&[&["backup", verb, &self.location], flags].concat())
    }
}

pub fn overwriting(plan: Value) -> Value {
    with(plan, json!({"overwrite": true}))
}

fn kinds(plan: &Value) -> impl Iterator<Item = &String> {
    plan["parts"].as_object().unwrap().keys()
}
