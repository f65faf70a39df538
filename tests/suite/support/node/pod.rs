//! One Pod's processes, and the status that they amount to.

use std::collections::HashMap;
use std::fs::File;
use std::process::Stdio;

use serde_json::{Value, json};

use super::container::{Container, Group, exit_code};
use super::{State, items, text};

const KILLED: i32 = 137;
const CANNOT_START: i32 = 128;

pub struct Pod {
    object: Value,
    started_at: String,
    containers: HashMap<String, (Container, Life)>,
}

enum Life {
    /// Counts as running, with no process.
    Idle,
    Running(Group),
    Ended(i32),
}

impl Pod {
    pub fn new(object: Value) -> Pod {
        Pod { object, started_at: format!("{:.0}", jiff::Timestamp::now()), containers: HashMap::new() }
    }

    pub fn is(&self, object: &Value) -> bool {
        self.object["metadata"]["uid"] == object["metadata"]["uid"]
    }

    pub fn container(&self, name: &str) -> Option<Container> {
        self.containers.get(name).map(|(container, _)| container.clone())
    }

    /// Notes what has ended, starts what is due, and returns the Pod's status.
    pub fn advance(&mut self, node: &State) -> Value {
        for (_, life) in self.containers.values_mut() {
            if let Life::Running(group) = life
                && let Some(status) = group.0.try_wait().unwrap()
            {
                *life = Life::Ended(exit_code(status));
            }
        }
        let spec = self.object["spec"].clone();
        match items(&spec["initContainers"]).find(|init| self.exit_code(init) != Some(0)) {
            Some(init) => self.start(node, init, true),
            None => items(&spec["containers"]).for_each(|container| self.start(node, container, self.is_of_a_job())),
        }
        self.status()
    }

    /// Kills what still runs, and returns the Pod's status.
    pub fn terminate(&mut self) -> Value {
        for (_, life) in self.containers.values_mut().filter(|(_, life)| !matches!(life, Life::Ended(_))) {
            *life = Life::Ended(KILLED);
        }
        let mut status = self.status();
        if status["phase"] == "Pending" {
            status["phase"] = json!("Failed");
        }
        status
    }

    fn is_of_a_job(&self) -> bool {
        items(&self.object["metadata"]["ownerReferences"]).any(|owner| owner["kind"] == "Job")
    }

    /// Does nothing if the container has started, or if something that it refers to is missing as yet.
    fn start(&mut self, node: &State, spec: &Value, meant_to_end: bool) {
        if self.life(spec).is_some() {
            return;
        }
        let Some(container) = Container::prepare(node, &self.object, spec) else { return };
        let log = File::create(&container.log).unwrap();
        let life = if spec["command"].is_array() && self.object["spec"]["restartPolicy"] != "Always" {
            let words: Vec<&str> = items(&spec["command"]).chain(items(&spec["args"])).map(text).collect();
            let mut command = container.entry_point(&words);
            command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
            Group::spawn(command).map_or(Life::Ended(CANNOT_START), Life::Running)
        } else if meant_to_end {
            Life::Ended(0)
        } else {
            Life::Idle
        };
        self.containers.insert(text(&spec["name"]).to_owned(), (container, life));
    }

    fn life(&self, spec: &Value) -> Option<&Life> {
        self.containers.get(text(&spec["name"])).map(|(_, life)| life)
    }

    fn exit_code(&self, spec: &Value) -> Option<i32> {
        if let Some(Life::Ended(code)) = self.life(spec) { Some(*code) } else { None }
    }

    fn phase(&self) -> &'static str {
        let main = || items(&self.object["spec"]["containers"]);
        if items(&self.object["spec"]["initContainers"]).any(|init| self.exit_code(init).is_some_and(|code| code != 0))
        {
            "Failed"
        } else if main().any(|container| self.life(container).is_none()) {
            "Pending"
        } else if main().any(|container| self.exit_code(container).is_none()) {
            "Running"
        } else if main().all(|container| self.exit_code(container) == Some(0)) {
            "Succeeded"
        } else {
            "Failed"
        }
    }

    /// Spelt as the API server returns it, so that the two can be compared.
    fn status(&self) -> Value {
        let ready = if self.phase() == "Running" { "True" } else { "False" };
        let condition =
            |kind| json!({"type": kind, "status": ready, "lastProbeTime": null, "lastTransitionTime": self.started_at});
        let statuses = |field| {
            let list: Vec<_> = items(&self.object["spec"][field]).map(|spec| self.container_status(spec)).collect();
            (!list.is_empty()).then_some(list)
        };
        json!({
            "phase": self.phase(),
            "startTime": self.started_at,
            "conditions": [condition("ContainersReady"), condition("Ready")],
            "initContainerStatuses": statuses("initContainers"),
            "containerStatuses": statuses("containers"),
        })
    }

    fn container_status(&self, spec: &Value) -> Value {
        let state = match self.containers.get(text(&spec["name"])) {
            None => json!({"waiting": {"reason": "ContainerCreating"}}),
            Some((_, Life::Idle | Life::Running(_))) => json!({"running": {"startedAt": self.started_at}}),
            Some((container, Life::Ended(code))) => {
                let reason = if *code == 0 { "Completed" } else { "Error" };
                let at = &self.started_at;
                let mut ended = json!({"exitCode": code, "reason": reason, "startedAt": at, "finishedAt": at});
                if let Some(message) = container.termination_message() {
                    ended["message"] = json!(message);
                }
                json!({"terminated": ended})
            }
        };
        let running = state["running"].is_object();
        json!({
            "name": spec["name"],
            "image": spec["image"],
            "imageID": "local",
            "ready": running,
            "started": running,
            "restartCount": 0,
            "state": state,
            "lastState": {},
        })
    }
}
