//! What must be true at every write of the operator. The proxy sees each one, and so every version that it makes.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::role::FINALIZER;
use crate::support::condition;

#[derive(Default)]
pub struct Witness {
    needs_finalizer: bool,
    pub violations: Vec<String>,
    /// By the Secret's uid.
    passwords: HashMap<String, Value>,
    perhaps_stored: Vec<Value>,
    /// The uids of the resources that have been given the finalizer, and of those whose finalizer's role has succeeded.
    guarded: HashSet<String>,
    bidden_farewell: HashSet<String>,
    /// The last replica to take the lease.
    pub leader: usize,
}

impl Witness {
    pub fn new(needs_finalizer: bool) -> Witness {
        Witness { needs_finalizer, ..Witness::default() }
    }

    fn require(&mut self, holds: bool, rule: &str, evidence: &Value) {
        if !holds {
            self.violations.push(format!("{rule}: {evidence}"));
        }
    }

    /// Replicas are numbered in the order in which they start.
    pub fn write_arrived(&mut self, replica: usize, path: &str) {
        self.require(replica >= self.leader, "a deposed leader writes nothing", &path.into());
    }

    /// The API server died or failed over this write, which may have taken effect all the same.
    pub fn write_in_doubt(&mut self, sent: &Value) {
        let metadata = &sent["metadata"];
        if metadata["finalizers"].to_string().contains(FINALIZER) {
            self.guarded.insert(text(&metadata["uid"]));
        }
        self.bidden_farewell.extend(text(&metadata["name"]).strip_prefix("farewell-").map(str::to_owned));
        if sent["kind"] == "Secret" {
            let password = sent["stringData"]["password"].as_str().map(|plain| BASE64_STANDARD.encode(plain).into());
            self.perhaps_stored.push(password.unwrap_or_else(|| sent["data"]["password"].clone()));
        }
    }

    pub fn write_succeeded(&mut self, replica: usize, path: &str, sent: &Value, stored: &Value) {
        let uid = text(&stored["metadata"]["uid"]);
        match stored["kind"].as_str() {
            Some("Lease") => self.leader = self.leader.max(replica),
            Some("App") if path.ends_with("/status") => self.status_written(stored),
            Some("App") if sent["metadata"]["finalizers"].to_string().contains(FINALIZER) => self.guarded.extend([uid]),
            Some("App") => self.require(self.bidden_farewell.contains(&uid), "a finalizer outlasts its role", stored),
            Some("Secret") => {
                let password = &stored["data"]["password"];
                let is_first = self.passwords.entry(uid).or_insert_with(|| password.clone()) == password;
                self.require(is_first, "a password is generated once", stored);
                self.child_written(stored);
            }
            Some("ConfigMap") => self.child_written(stored),
            Some("Status") => self.require(path.contains("/part-"), "only parts are pruned", stored),
            _ => {}
        }
    }

    fn child_written(&mut self, child: &Value) {
        let (name, owner) = (text(&child["metadata"]["name"]), text(&child["metadata"]["ownerReferences"][0]["uid"]));
        self.require(!owner.is_empty(), "a child has an owner", child);
        self.require(
            !self.needs_finalizer || self.guarded.contains(&owner),
            "the finalizer comes before any child",
            child,
        );
        if name == "settings" {
            let mut stored = self.passwords.values().chain(&self.perhaps_stored);
            let is_stored = stored.any(|password| *password == child["data"]["password"]);
            self.require(is_stored, "only a stored password is used", child);
        }
        self.bidden_farewell.extend(name.strip_prefix("farewell-").map(str::to_owned));
    }

    fn status_written(&mut self, app: &Value) {
        let of = |kind| condition(app, kind);
        let holds = |kind| of(kind)["status"] == "True";
        let generation = &app["metadata"]["generation"];
        let is_dated =
            |it: &Value| it["observedGeneration"].as_i64().is_some_and(|seen| Some(seen) <= generation.as_i64());
        let claims_success = holds("Successful") && of("Successful")["observedGeneration"] == *generation;
        let rules = [
            (
                ["Ready", "Reconciling", "Stalled"].into_iter().filter(|kind| holds(*kind)).count() == 1,
                "just one of Ready, Reconciling and Stalled is True",
            ),
            (
                ["Reconciling", "Stalled"].into_iter().all(|kind| holds(kind) || of(kind).is_null()),
                "Reconciling and Stalled are present only while True",
            ),
            (!(holds("Successful") && holds("Failure")), "Successful and Failure exclude each other"),
            (holds("Running") == (of("Running")["reason"] == "Running"), "Running agrees with its reason"),
            (holds("Successful") == (of("Successful")["reason"] == "Successful"), "Successful agrees with its reason"),
            (!holds("Ready") || holds("Successful"), "Ready follows a success"),
            (
                app["status"]["conditions"].as_array().into_iter().flatten().chain([&app["status"]]).all(is_dated),
                "everything names a generation",
            ),
            (
                !claims_success
                    || app["status"]["colour"] == app["spec"]["colour"]
                    || !app["metadata"]["deletionTimestamp"].is_null(),
                "success at a generation means that its spec has run",
            ),
        ];
        rules.into_iter().for_each(|(holds, rule)| self.require(holds, rule, app));
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
