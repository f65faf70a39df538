//! A project with one watch, on the kind `App`, and one resource of it, called `one`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Namespace, Operator, Plane, Project, condition, eventually, plane, throughout};

/// Long enough for something that should not happen to show itself.
pub const A_WHILE: Duration = Duration::from_millis(1500);

pub const WRITE_CONFIG: &str = "
    - name: Write the config
      k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: '{{ ansible_operator_meta.name }}', namespace: $NAMESPACE}
          data: {colour: \"{{ colour | default('red') }}\"}
    ";

/// Waits until the ConfigMap `go` exists.
pub const WAIT_FOR_GO: &str = "
    - name: Wait for the signal
      k8s_info: {kind: ConfigMap, name: go, namespace: $NAMESPACE}
      register: signal
      until: signal.resources
      retries: 100
      delay: 60
      when: waits | default(true)
    ";

pub struct App {
    pub ns: Namespace,
    pub project: Project,
    pub resource: String,
}

impl App {
    /// `fields` are more fields of the watch, as in a YAML flow mapping.
    pub fn new(tasks: &str, fields: &str) -> App {
        App::with_crd(tasks, fields, |_| {})
    }

    pub fn with_crd(tasks: &str, fields: &str, edit: impl FnOnce(&mut Value)) -> App {
        App::on(&plane(), tasks, fields, edit)
    }

    pub fn on(plane: &Plane, tasks: &str, fields: &str, edit: impl FnOnce(&mut Value)) -> App {
        let ns = plane.namespace();
        let mut crd = ns.crd("App");
        edit(&mut crd["spec"]["versions"][0]);
        ns.plane.install(crd);
        let project = Project::in_namespace(&ns).env("ANSIBLE_GATHERING", "explicit");
        project.write("watches.yaml", &format!("- {{group: $GROUP, version: v1, kind: App, role: app, {fields}}}"));
        project.write("roles/app/tasks/main.yml", tasks);
        App { resource: ns.resource("App"), ns, project }
    }

    pub fn env(self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> App {
        App { project: self.project.env(name, value), ..self }
    }

    pub fn start(&self, flags: &[&str]) -> Operator {
        Operator::start(&self.project, flags)
    }

    /// Creates the resource and starts the operator.
    pub fn launch(&self, spec: Value) -> Operator {
        self.create(spec);
        self.start(&[])
    }

    pub fn create(&self, spec: Value) -> Value {
        self.ns.create_custom("App", "one", spec)
    }

    pub fn get(&self) -> Option<Value> {
        self.ns.get(&self.resource, "one")
    }

    pub fn patch(&self, patch: Value) {
        self.ns.patch(&self.resource, "one", patch);
    }

    pub fn delete(&self) {
        self.ns.delete(&self.resource, "one");
    }

    pub fn signal_go(&self) {
        self.ns.create("configmaps", json!({"metadata": {"name": "go"}}));
    }

    pub fn config(&self) -> Value {
        self.ns.get("configmaps", "one").unwrap_or_default()["data"].clone()
    }

    pub fn condition(&self, kind: &str) -> Value {
        condition(&self.get().unwrap(), kind).clone()
    }

    /// Waits until a condition's status or reason is `state`, and returns its message.
    #[track_caller]
    pub fn until(&self, kind: &str, state: &str) -> String {
        eventually(&format!("{kind} is {state}"), || {
            let found = self.condition(kind);
            (found["status"] == state || found["reason"] == state)
                .then(|| found["message"].as_str().unwrap_or_default().to_owned())
        })
    }
}

pub fn records(operator: &Operator, message: &str) -> Vec<Value> {
    operator.records().into_iter().filter(|record| record["msg"] == message).collect()
}

pub fn runs(operator: &Operator) -> Vec<Value> {
    records(operator, "Run finished")
}

/// Asserts that the operator comes to rest after exactly `count` runs in all, and returns their triggers.
#[track_caller]
pub fn rests_after(operator: &Operator, count: usize) -> Vec<String> {
    eventually(&format!("{count} runs have finished"), || runs(operator).len() >= count);
    throughout(&format!("there are just {count} runs"), A_WHILE, || runs(operator).len() == count);
    runs(operator).iter().map(|run| run["trigger"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in: {text}");
    }
}
