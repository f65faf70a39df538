//! A namespace with a node and the backup operator, driven only by applying resources.

use std::path::{Path, PathBuf};
use std::sync::Once;

use serde_json::{Value, json};

use super::servers::{PASSWORD, s3_variables};
use super::{Database, Fault, Link, REPOSITORY, with};
use crate::support::programs::folders;
use crate::support::{Namespace, Node, Operator, Project, eventually, plane};

pub const BACKUPS: &str = "understudy.dev/v1/backups";
pub const RESTORES: &str = "understudy.dev/v1/restores";
pub const SCHEDULES: &str = "understudy.dev/v1/backupschedules";
const JOBS: &str = "batch/v1/jobs";

pub struct Site {
    pub operator: Option<Operator>,
    pub node: Node,
    pub namespace: Namespace,
    project: Project,
    flags: Vec<String>,
}

pub fn install_crds() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let list: Value = serde_yaml::from_str(include_str!("../../../../deploy/crds/backup.yaml")).unwrap();
        list["items"].as_array().unwrap().iter().for_each(|crd| plane().install(crd.clone()));
    });
}

impl Site {
    /// The operator has the rights that `deploy/` gives it, and so none to Secrets.
    pub fn new() -> Site {
        Site::running(|namespace| {
            let role: Value =
                serde_yaml::from_str(include_str!("../../../../deploy/operator/backup-rights.yaml")).unwrap();
            Site::shipped_project(namespace).env("KUBECONFIG", namespace.kubeconfig_for(role["rules"].clone()))
        })
    }

    pub fn shipped_project(namespace: &Namespace) -> Project {
        let project = Project::in_namespace(namespace);
        for name in ["watches.yaml", "roles"] {
            std::os::unix::fs::symlink(Path::new(REPOSITORY).join(name), project.path(name)).unwrap();
        }
        project
    }

    pub fn running(project: impl FnOnce(&Namespace) -> Project) -> Site {
        Site::with_flags(Vec::new(), project)
    }

    pub fn with_flags(flags: Vec<String>, project: impl FnOnce(&Namespace) -> Project) -> Site {
        install_crds();
        let namespace = plane().namespace();
        let project = project(&namespace).env("UNDERSTUDY_IMAGE", "understudy:test");
        let node = Node::with_path(&namespace, folders());
        let mut site = Site { operator: None, node, namespace, project, flags };
        site.secret("database", json!({"password": PASSWORD}));
        site.start_operator();
        site
    }

    pub fn start_operator(&mut self) {
        let flags: Vec<&str> = self.flags.iter().map(String::as_str).collect();
        self.operator = Some(Operator::start(&self.project, &flags));
    }

    /// With SIGKILL.
    pub fn kill_operator(&mut self) {
        self.operator = None;
    }

    pub fn secret(&self, name: &str, data: Value) {
        self.namespace.create("secrets", json!({"metadata": {"name": name}, "stringData": data}));
    }

    /// A destination in the S3 server that listens on `port`.
    pub fn s3(&self, port: u16) -> Value {
        let (name, [id, secret, (_, endpoint)]) = (format!("s3-{port}"), s3_variables(port));
        self.secret(&name, json!({id.0: id.1, secret.0: secret.1}));
        json!({"url": "s3://backups/prod/", "endpoint": endpoint, "region": "us-east-1", "credentialsSecret": name})
    }

    pub fn create(&self, kind: &str, name: &str, spec: Value) -> Value {
        let object = json!({"apiVersion": "understudy.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.namespace.create(&format!("understudy.dev/v1/{}s", kind.to_lowercase()), object)
    }

    /// Creates a Backup. Unless `spec` says otherwise, it goes to the claim `store`.
    pub fn start_backup(&self, name: &str, spec: Value) {
        self.create("Backup", name, with(json!({"destination": {"url": "claim://store"}}), spec));
    }

    /// Starts a Backup of `database`, and returns when its dump is stalled halfway.
    pub fn stalled_backup(&self, name: &str, database: &Database, spec: Value) -> Link {
        let link = Link::to(database.port, Fault::Stall, 300_000);
        let source = json!({database.kind: with(database.spec(), json!({"port": link.port}))});
        self.start_backup(name, with(json!({"source": source}), spec));
        link.wait_for_fault();
        link
    }

    /// Takes a backup, which must succeed, and returns its status.
    #[track_caller]
    pub fn back_up(&self, name: &str, spec: Value) -> Value {
        self.start_backup(name, spec);
        self.succeeded(BACKUPS, name)
    }

    pub fn status(&self, resource: &str, name: &str) -> Value {
        self.namespace.get(resource, name).unwrap()["status"].clone()
    }

    #[track_caller]
    pub fn succeeded(&self, resource: &str, name: &str) -> Value {
        self.finished(resource, name, "Succeeded")
    }

    #[track_caller]
    pub fn failed(&self, resource: &str, name: &str, reason: &str, text: &str) -> Value {
        let status = self.finished(resource, name, "Failed");
        assert!(status["reason"] == reason && status["message"].as_str().unwrap().contains(text), "{status:#}");
        assert!(status["checksum"].is_null(), "{status:#}");
        status
    }

    #[track_caller]
    fn finished(&self, resource: &str, name: &str, phase: &str) -> Value {
        // A Job has many steps, and on a loaded machine each needs its own share of patience.
        let mut status = Value::Null;
        while status["completionTime"].is_null() {
            let what = format!("{name} gets further than {status}");
            status = eventually(&what, || Some(self.status(resource, name)).filter(|now| *now != status));
        }
        assert_eq!(status["phase"], phase, "{status:#}");
        let conditions = status["conditions"].as_array().unwrap().iter();
        let holding: Vec<_> = conditions.filter(|each| each["status"] == "True").map(|each| &each["type"]).collect();
        assert_eq!(holding, if phase == "Succeeded" { ["Ready", "Finished"] } else { ["Finished", "Stalled"] });
        status
    }

    /// The folder of a backup that went to the claim `store`.
    pub fn stored(&self, status: &Value) -> PathBuf {
        self.node
            .claim_folder("store")
            .join(status["location"].as_str().unwrap().strip_prefix("claim://store/").unwrap())
    }

    pub fn lock_as_a_restore_would(&self) {
        let data = json!({"holder": "Restore other", "uid": "1"});
        self.namespace.create("configmaps", json!({"metadata": {"name": "understudy-restore"}, "data": data}));
    }

    /// The one Job that there is.
    pub fn job(&self) -> Value {
        let [job] = self.namespace.list(JOBS).try_into().unwrap();
        job
    }

    /// How many Jobs the operator has made.
    pub fn jobs_made(&self) -> usize {
        self.namespace.writes().iter().filter(|write| write.resource == "jobs" && write.code == 201).count()
    }

    #[track_caller]
    pub fn assert_tidy(&self) {
        eventually("no Job, Pod or lock is left", || {
            let has_lock = self.namespace.get("configmaps", "understudy-restore").is_some();
            self.namespace.list(JOBS).is_empty() && self.namespace.list("pods").is_empty() && !has_lock
        });
    }

    #[track_caller]
    pub fn delete_and_wait(&self, resource: &str, name: &str) {
        self.namespace.delete(resource, name);
        eventually(&format!("{name} is gone"), || self.namespace.get(resource, name).is_none());
    }

    /// Creates a Deployment of two Pods, and returns the hook that stops it.
    pub fn application(&self) -> Value {
        let labels = json!({"app": "web"});
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web"}]}});
        let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": pod});
        self.namespace.create("apps/v1/deployments", json!({"metadata": {"name": "web"}, "spec": spec}));
        json!([{"name": "scale", "with": {"name": "web"}}])
    }

    pub fn replicas(&self) -> u64 {
        self.namespace.get("apps/v1/deployments", "web").unwrap()["spec"]["replicas"].as_u64().unwrap()
    }
}
