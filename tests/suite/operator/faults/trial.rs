//! Plays one chain in a namespace of its own, standing in for the user, the kubelet and the garbage collector.

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio_util::sync::DropGuard;

use super::proxy::Stage;
use super::role;
use super::schedule::{Chain, Fault, Faults, Pace, Step};
use super::witness::Witness;
use super::world::World;
use crate::support::{Namespace, Process, Project, condition};

/// Long, as it takes in restarts of the API server for other trials.
const PATIENCE: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(10);
/// The cluster is read again once writes have paused for so long, and anyway after ten times that.
const LULL: Duration = Duration::from_millis(100);

pub struct Ending {
    /// The resource and its children when the chain has settled, less what differs by chance.
    pub state: Value,
    pub writes: usize,
    pub struck: Vec<Fault>,
}

pub struct Trial<'a> {
    world: &'a World,
    chain: &'a Chain,
    ns: Namespace,
    project: Project,
    stage: Arc<Stage>,
    proxies: Vec<DropGuard>,
    is_elected: bool,
    paused: Option<usize>,
}

impl Trial<'_> {
    /// Panics if a rule is broken, or if the chain does not come to the `expected` state.
    pub fn play(world: &World, chain: &Chain, faults: Faults, expected: Option<&Value>) -> Ending {
        let (ns, is_elected) = (world.namespace(), faults.values().any(|fault| *fault == Fault::PauseLeader));
        let stage = Stage::new(world.upstream.clone(), faults, Witness::new(chain.has_finalizer));
        let project = role::project(&ns, chain);
        let mut trial = Trial { world, chain, ns, project, stage, proxies: Vec::new(), is_elected, paused: None };
        for (step, pace) in &chain.steps {
            let before = trial.writes();
            trial.take(step);
            match pace {
                Pace::Settled => drop(trial.until("it settles", Trial::settled)),
                Pace::AfterWrites(count) => trial.until_writes(before + count),
            }
        }
        let is_expected = |state: &Value| expected.is_none_or(|expected| state == expected);
        let state = trial.until("it ends as a clean run does", |trial| trial.settled().filter(is_expected));
        trial.take(&Step::Delete);
        trial.until("nothing is left", |trial| {
            (trial.is_idle() && trial.children(&Value::Null).is_empty()).then_some(())
        });
        trial.check_replicas();
        Ending { state, writes: trial.writes(), struck: trial.stage.struck.lock().clone() }
    }

    fn take(&mut self, step: &Step) {
        let (world, apps) = (self.world, self.ns.path(&self.ns.resource("App"), ""));
        let app = format!("{apps}/one");
        match step {
            Step::Create(spec) => {
                let object = json!({"apiVersion": format!("{}/v1", role::GROUP), "kind": "App", "metadata": {"name": "one"}, "spec": spec});
                world.call("POST", &apps, &object).unwrap();
            }
            Step::Edit(spec) => drop(world.call("PATCH", &app, &json!({"spec": spec})).unwrap()),
            Step::Delete => {
                let is_vetoed = self.chain.is_vetoed;
                if is_vetoed {
                    world.call("POST", &self.ns.path("configmaps", ""), &json!({"metadata": {"name": "veto"}}));
                }
                world.call("DELETE", &app, &Value::Null).unwrap();
                if is_vetoed {
                    let has_failed =
                        |app: Value| condition(&app, "Failure")["observedGeneration"] == app["metadata"]["generation"];
                    self.until("the finalizer fails", |trial| trial.app().is_none_or(has_failed).then_some(()));
                    world.call("DELETE", &self.ns.path("configmaps", "veto"), &Value::Null);
                }
                self.until("the resource goes", |trial| trial.app().is_none().then_some(()));
            }
        }
    }

    fn writes(&self) -> usize {
        self.stage.writes.load(Ordering::SeqCst)
    }

    /// Or until it settles with fewer.
    fn until_writes(&mut self, count: usize) {
        self.wait("the operator writes", |trial, may_read| {
            (trial.writes() >= count || (may_read && trial.settled().is_some())).then_some(())
        });
    }

    fn until<T>(&mut self, what: &str, check: impl Fn(&Self) -> Option<T>) -> T {
        self.wait(what, |trial, may_read| may_read.then(|| check(trial))?)
    }

    /// Keeps the operator running until `check` finds something. It is told when reading the cluster is worth the cost.
    fn wait<T>(&mut self, what: &str, check: impl Fn(&Self, bool) -> Option<T>) -> T {
        let (start, mut writes, mut read_at) = (Instant::now(), usize::MAX, Instant::now());
        loop {
            self.supervise();
            let violations = self.stage.witness.lock().violations.join("\n");
            assert!(violations.is_empty(), "{violations}\n{}", self.account());
            assert!(start.elapsed() < PATIENCE, "not in time: {what}\n{}", self.account());
            if std::mem::replace(&mut writes, self.writes()) != writes {
                read_at = Instant::now() + LULL;
            }
            let may_read = Instant::now() >= read_at;
            if may_read {
                read_at = Instant::now() + LULL * 10;
            }
            if let Some(found) = check(self, may_read) {
                return found;
            }
            std::thread::sleep(POLL);
        }
    }

    fn account(&self) -> String {
        let app = self.app().unwrap_or_default();
        let children = Value::from(self.children(&app["metadata"]["uid"]));
        format!(
            "steps: {:?}\nfaults: {:?}\nresource: {app}\nchildren: {children}",
            self.chain.steps,
            self.stage.struck.lock()
        )
    }

    /// Restarts a dead operator, and does the part of a fault that takes time.
    fn supervise(&mut self) {
        let handed_over = std::mem::take(&mut *self.stage.handed_over.lock());
        for (fault, replica) in handed_over {
            if fault == Fault::PauseLeader {
                self.paused = Some(replica);
                self.start_replica();
            } else {
                self.world.restart_api_server();
            }
        }
        let leader = self.stage.witness.lock().leader;
        if let Some(deposed) = self.paused.take_if(|paused| leader > *paused) {
            self.stage.signal(deposed, Signal::SIGCONT);
        }
        if self.stage.replicas.lock().last_mut().is_none_or(|newest| newest.exited().is_some()) {
            self.start_replica();
        }
    }

    fn start_replica(&mut self) {
        let (url, proxy) = self.stage.listen(self.proxies.len());
        self.proxies.push(proxy);
        let kubeconfig =
            self.ns.plane.kubeconfig_with(|config| config["clusters"][0]["cluster"]["server"] = url.into());
        let mut command = self.project.command(&["run", "--health-probe-bind-address=0", "--metrics-bind-address=0"]);
        if self.is_elected {
            command.args(["--leader-elect", "--leader-election-id=lock", "--leader-election-namespace", &self.ns.name]);
            // Longer for each replica, so that on a slow machine one of them keeps the lease at last.
            let deadline = 1 << self.proxies.len().min(5);
            command.arg(format!("--leader-elect-renew-deadline={deadline}s"));
            command.arg(format!("--leader-elect-lease-duration={}s", deadline + 1));
        }
        self.stage.replicas.lock().push(Process::spawn(command.env("KUBECONFIG", kubeconfig)));
    }

    fn app(&self) -> Option<Value> {
        self.world.call("GET", &self.ns.path(&self.ns.resource("App"), "one"), &Value::Null)
    }

    /// Lists the children, and deletes those of any owner but `uid`, as the garbage collector would.
    fn children(&self, uid: &Value) -> Vec<Value> {
        let mut children = Vec::new();
        for plural in ["configmaps", "secrets"] {
            let list = self.world.call("GET", &self.ns.path(plural, ""), &Value::Null).unwrap();
            for child in list["items"].as_array().unwrap() {
                let metadata = &child["metadata"];
                if metadata["ownerReferences"][0]["uid"] != *uid && metadata["deletionTimestamp"].is_null() {
                    let options = json!({"preconditions": {"uid": metadata["uid"]}});
                    self.world.call("DELETE", &self.ns.path(plural, metadata["name"].as_str().unwrap()), &options);
                }
                children.push(child.clone());
            }
        }
        children
    }

    /// The state, if the resource says that it has converged and its children agree.
    fn settled(&self) -> Option<Value> {
        let app = self.app()?;
        let (metadata, mut state) = (&app["metadata"], json!({"spec": app["spec"], "colour": app["status"]["colour"]}));
        let is_current = |kind| {
            condition(&app, kind)["status"] == "True"
                && condition(&app, kind)["observedGeneration"] == metadata["generation"]
        };
        if !(is_current("Ready") && is_current("Converged") && condition(&app, "Running")["status"] == "False") {
            return None;
        }
        let children = self.children(&metadata["uid"]);
        let is_owned = |child: &Value| child["metadata"]["ownerReferences"][0]["uid"] == metadata["uid"];
        let passwords: Vec<_> = children.iter().filter_map(|child| child["data"]["password"].as_str()).collect();
        let is_whole = children.len() == 3 + app["spec"]["parts"].as_array()?.len() && children.iter().all(is_owned);
        if !(is_whole && passwords.len() == 2 && passwords[0] == passwords[1]) {
            return None;
        }
        state["finalizers"] = metadata["finalizers"].clone();
        for it in app["status"]["conditions"].as_array()? {
            state["conditions"][it["type"].as_str()?] =
                json!([it["status"], it["reason"], it["message"], it["observedGeneration"]]);
        }
        for child in &children {
            let name = child["metadata"]["name"].as_str()?.replace(metadata["uid"].as_str()?, "UID");
            state["children"][name] = json!([
                child["data"]["colour"],
                child["metadata"]["finalizers"],
                child["metadata"]["deletionTimestamp"]
            ]);
        }
        Some(state)
    }

    /// Whether only the newest replica is left, with no run under way.
    fn is_idle(&self) -> bool {
        let mut replicas = self.stage.replicas.lock();
        let Some((newest, others)) = replicas.split_last_mut() else { return false };
        others.iter_mut().all(|process| process.exited().is_some()) && runs_of(newest).last() != Some(&true)
    }

    fn check_replicas(&self) {
        for process in self.stage.replicas.lock().iter_mut() {
            assert!(!runs_of(process).windows(2).any(|pair| pair == [true, true]), "two runs overlap");
            assert!(!process.log().contains(r#""msg":"Panic""#), "the operator panicked");
            if let Some(status) = process.exited() {
                let is_explained =
                    status.signal() == Some(Signal::SIGKILL as i32) || process.log().contains("the lease was lost");
                assert!(is_explained, "the operator ended by itself: {status}");
            }
        }
    }
}

/// The proxies' tasks may hold the stage for a moment longer, and the processes must not outlive the trial.
impl Drop for Trial<'_> {
    fn drop(&mut self) {
        self.stage.replicas.lock().clear();
    }
}

/// True for each start of a run in the log, and false for each end.
fn runs_of(process: &Process) -> Vec<bool> {
    process
        .log()
        .lines()
        .filter(|line| line.contains(r#""msg":"Run "#))
        .map(|line| line.contains("Run started"))
        .collect()
}
