//! `k8s_drain`: cordons a Node and evicts its Pods, with the safeguards of `kubectl drain`.

use super::read_node;
use crate::cluster::{ObjectRef, Query, Session, Verb, Write, optional};
use crate::graph::{Footprint, Objects};
use crate::modules::kubernetes::failure::{failed, unreadable};
use crate::modules::kubernetes::wait::{self, Waiter};
use crate::modules::kubernetes::{compare, connection, target};
use crate::modules::{Call, Change, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, Value, map};

pub static MODULE: Module = Module {
    name: "kubernetes.core.k8s_drain",
    aliases: &[],
    summary: "Drains, cordons or uncordons a Node.",
    params: &[PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: true,
    footprint: |known| {
        let pods = Objects { kind: Some("Pod".into()), ..Objects::default() };
        Footprint { waits: true, ..target::writing(known, vec![target::named_of_kind(known, "Node"), pods]) }
    },
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    target::NAME.required(),
    Param::new("state", Type::Str, "What to do.").choices(&["cordon", "drain", "uncordon"]).default("drain"),
    Param::new("pod_selectors", Type::List(&Type::Str), "Drains only Pods with these labels.")
        .aliases(&["label_selectors"]),
    Param::new("delete_options", Type::Options(DELETE_OPTIONS), "How Pods are removed."),
];

const DELETE_OPTIONS: &[Param] = &[
    Param::new("terminate_grace_period", Type::Int, "The seconds that each Pod has to stop."),
    Param::new("force", Type::Bool, "Also removes Pods that no controller would replace.").default("false"),
    Param::new("ignore_daemonsets", Type::Bool, "Leaves DaemonSets' Pods instead of failing.").default("false"),
    Param::new("delete_emptydir_data", Type::Bool, "Also removes Pods that have an emptyDir.").default("false"),
    Param::new("disable_eviction", Type::Bool, "Deletes, and so ignores disruption budgets.").default("false"),
    Param::new("wait_timeout", Type::Int, "The most seconds to wait for each Pod to go; 0 means no limit."),
    wait::SLEEP,
];

struct Drain<'a> {
    call: &'a Call<'a>,
    session: &'a Session,
    options: Map,
    changes: Vec<Change>,
    warnings: Vec<String>,
}

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let session = connection::session(call).await?;
    let options = call.args.map("delete_options").cloned().unwrap_or_default();
    let mut drain = Drain { call, session: &session, options, changes: Vec::new(), warnings: Vec::new() };
    let (node, live) = read_node(call, &session).await?;
    let state = call.args.text("state");
    let (was_cordoned, cordon) = (live["spec"]["unschedulable"].is_truthy(), state != "uncordon");
    if was_cordoned != cordon {
        let after = drain.set_cordon(&node, cordon).await?;
        drain.changes.extend(compare::updated(&node, &live, &after));
    }
    let (already, not) = (if was_cordoned == cordon { "already " } else { "" }, if cordon { "un" } else { "" });
    let mut story = format!("node {} {already}marked {not}schedulable.", node.name);
    if state == "drain" {
        match drain.empty(&node).await {
            Ok(0) => {}
            Ok(count) if call.check_mode => {
                story += &format!(" Would have deleted {count} Pod(s) from node if not in check mode.")
            }
            Ok(count) => story += &format!(" {count} Pod(s) deleted from node."),
            Err(failure) => {
                drain.set_cordon(&node, was_cordoned).await?;
                return Err(failure);
            }
        }
    }
    let mut result = map! { "changed" => !drain.changes.is_empty(), "result" => story };
    if !drain.warnings.is_empty() {
        result.insert("warnings", drain.warnings);
    }
    Ok(Outcome { result, changes: drain.changes, ..Outcome::default() })
}

impl Drain<'_> {
    async fn set_cordon(&self, node: &ObjectRef, cordon: bool) -> Result<Value, Failure> {
        let write = Write::new(node, Verb::MergePatch, map! { "spec" => map! { "unschedulable" => cordon } });
        let written = self.session.write(write.dry_run(self.call.check_mode)).await;
        Ok(written.map_err(|error| failed("Failed to patch node", &error))?.object)
    }

    /// Returns how many Pods it removed.
    async fn empty(&mut self, node: &ObjectRef) -> Result<usize, Failure> {
        let kind = self.session.kind("v1", "Pod", true).await?;
        let labels = self.call.args.strings("pod_selectors").join(",");
        let query = Query::selecting(&kind, "", &labels, &format!("spec.nodeName={}", node.name));
        let pods = self.session.cluster().await?.fetch(&query).await.map_err(unreadable)?;
        let doomed = self.choose(&pods)?;
        for pod in &doomed {
            let object = ObjectRef::of(&kind, pod);
            self.remove(&object, pod).await?;
            self.changes.extend(compare::deleted(&object));
        }
        let waits = !self.call.check_mode && !self.options["wait_timeout"].is_null();
        for pod in doomed.iter().filter(|_| waits) {
            self.wait_for(&ObjectRef::of(&kind, pod), &pod["metadata"]["uid"]).await?;
        }
        Ok(doomed.len())
    }

    fn choose<'p>(&mut self, pods: &'p [Value]) -> Result<Vec<&'p Value>, Failure> {
        let (mut doomed, mut objections) = (Vec::new(), Vec::new());
        for pod in pods {
            let (concerns, name) =
                (concerns(pod), format!("{}/{}", pod["metadata"]["namespace"], pod["metadata"]["name"]));
            for Concern { what, allowed_by, remove } in &concerns {
                match allowed_by.filter(|option| !self.options[option].is_truthy()) {
                    Some(option) => objections.push(format!("cannot delete {what} (use option {option}): {name}.")),
                    None => {
                        self.warnings.push(format!("{} {what}: {name}.", if *remove { "Deleting" } else { "Ignoring" }))
                    }
                }
            }
            doomed.extend(concerns.iter().all(|concern| concern.remove).then_some(pod));
        }
        if objections.is_empty() {
            Ok(doomed)
        } else {
            Err(Failure::new(format!("Pod deletion errors: {}", objections.join(" "))))
        }
    }

    async fn remove(&self, object: &ObjectRef, pod: &Value) -> Result<(), Failure> {
        let same_pod = map! { "uid" => &pod["metadata"]["uid"] };
        let options =
            map! { "gracePeriodSeconds" => &self.options["terminate_grace_period"], "preconditions" => same_pod };
        let write = if self.options["disable_eviction"].is_truthy() {
            Write::new(object, Verb::Delete, options)
        } else {
            let metadata = map! { "name" => object.name.clone(), "namespace" => object.namespace.clone() };
            let eviction = map! { "apiVersion" => "policy/v1", "kind" => "Eviction", "metadata" => metadata, "deleteOptions" => options };
            Write::new(object, Verb::Create, eviction).subresource("eviction")
        };
        let removal = optional(self.session.write(write.dry_run(self.call.check_mode)).await);
        removal.map(drop).map_err(|error| failed(&format!("Failed to delete {object}"), &error))
    }

    async fn wait_for(&mut self, object: &ObjectRef, uid: &Value) -> Result<(), Failure> {
        let mut settings = self.options.clone();
        if !settings["wait_timeout"].is_truthy() {
            settings.insert("wait_timeout", i64::MAX);
        }
        let is_gone = |found: &[Value]| found.iter().all(|pod| pod["metadata"]["uid"] != *uid);
        if !Waiter::new(self.call, self.session, &settings).until(&object.into(), is_gone).await?.in_time {
            self.warnings.push(format!("timeout reached while {object} was still running."));
        }
        Ok(())
    }
}

/// Why a Pod cannot simply be evicted.
struct Concern {
    what: &'static str,
    /// The option without which it stops the drain.
    allowed_by: Option<&'static str>,
    remove: bool,
}

fn concerns(pod: &Value) -> Vec<Concern> {
    let concern = |what, allowed_by, remove| Concern { what, allowed_by, remove };
    let owners = &pod["metadata"]["ownerReferences"];
    if pod["metadata"]["annotations"].get("kubernetes.io/config.mirror").is_some() {
        return vec![concern("mirror Pods", None, false)];
    }
    if matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed")) {
        return Vec::new();
    }
    if owners.items().any(|owner| owner["kind"] == "DaemonSet") {
        return vec![concern("DaemonSet-managed Pods", Some("ignore_daemonsets"), false)];
    }
    let has_local_data = pod["spec"]["volumes"].items().any(|volume| volume.get("emptyDir").is_some());
    let local = has_local_data.then(|| concern("Pods with local storage", Some("delete_emptydir_data"), true));
    let unmanaged = (!owners.is_truthy()).then(|| concern("Pods not managed by a controller", Some("force"), true));
    local.into_iter().chain(unmanaged).collect()
}
