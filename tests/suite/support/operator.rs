//! A running `understudy run`. It is a [`Process`], so it has a log, takes signals and is killed when dropped.

use std::ops::{Deref, DerefMut};

use serde_json::Value;

use super::{Process, Project, eventually, free_port, http_client, send};

pub struct Operator {
    process: Process,
    pub health_port: u16,
    pub metrics_port: u16,
    http: reqwest::Client,
}

impl Operator {
    /// Returns once `/readyz` answers.
    #[track_caller]
    pub fn start(project: &Project, flags: &[&str]) -> Operator {
        let mut operator = Operator::spawn(project, flags);
        eventually("the operator is ready", || {
            assert_eq!(operator.exited(), None, "the operator ended");
            operator.probe("/readyz") == Some(200)
        });
        operator
    }

    pub fn spawn(project: &Project, flags: &[&str]) -> Operator {
        let (health_port, metrics_port) = (free_port(), free_port());
        let mut command = project.command(&["run"]);
        command.arg(format!("--health-probe-bind-address=127.0.0.1:{health_port}"));
        command.arg(format!("--metrics-bind-address=127.0.0.1:{metrics_port}"));
        Operator { process: Process::spawn(command.args(flags)), health_port, metrics_port, http: http_client([]) }
    }

    /// The HTTP status of `/healthz` or `/readyz`, if the operator answers.
    pub fn probe(&self, path: &str) -> Option<u16> {
        self.page(self.health_port, path).map(|(status, _)| status)
    }

    pub fn metrics(&self) -> String {
        self.page(self.metrics_port, "/metrics").expect("the metrics are served").1
    }

    /// The sum of the series called `name` whose labels hold all of `labels`, such as `result="error"`.
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        self.metrics()
            .lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(name))
            .filter(|line| labels.iter().all(|label| line.contains(label)))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    /// The lines of the log that are JSON.
    pub fn records(&self) -> Vec<Value> {
        self.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn page(&self, port: u16, path: &str) -> Option<(u16, String)> {
        send(self.http.get(format!("http://127.0.0.1:{port}{path}"))).ok()
    }
}

impl Deref for Operator {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Operator {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
