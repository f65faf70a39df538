//! Whether an object is healthy: kstatus's rules, made stricter where those are lenient.
//!
//! A Job is healthy only once complete. A failed Pod and a lost claim are failures, and so is a container that has
//! long been unable to start. Everything here is a pure function of the objects given.

use jiff::{SignedDuration, Timestamp};

use super::{Kind, Selector};
use crate::value::Value;

/// Reasons for a waiting container that only an edit can mend.
const HOPELESS: [&str; 2] = ["ErrImageNeverPull", "InvalidImageName"];
/// Those that may pass: a registry comes back, a database finishes starting, a Secret appears.
const STUCK: [&str; 6] = [
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImagePull",
    "ImagePullBackOff",
    "RunContainerError",
];
/// How long a stuck container has to recover.
const STUCK_FOR: SignedDuration = SignedDuration::from_mins(5);
/// The kubelet's back-off takes as long for this many restarts. A Pod that is ready for a moment at each has no time
/// that would tell.
const STUCK_AFTER_RESTARTS: i64 = 5;

/// Later is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It may yet become healthy by itself.
    Progressing,
    Failed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    pub severity: Severity,
    pub message: String,
    /// When it becomes a failure, if it lasts.
    pub fails_at: Option<Timestamp>,
}

pub type Health = Result<(), Trouble>;

impl Trouble {
    pub fn progressing(message: impl Into<String>) -> Trouble {
        Trouble { severity: Severity::Progressing, message: message.into(), fails_at: None }
    }

    pub fn severity_at(&self, now: Timestamp) -> Severity {
        if self.fails_at.is_some_and(|time| time <= now) { Severity::Failed } else { self.severity }
    }

    pub fn failed(message: impl Into<String>) -> Trouble {
        Trouble { severity: Severity::Failed, message: message.into(), fails_at: None }
    }
}

/// False for kinds such as ConfigMaps and Roles, which have nothing to report.
pub fn applies_to(kind: &Kind) -> bool {
    kind.has_subresource("status") || !kind.is_built_in()
}

pub fn of(kind: &Kind, object: &Value) -> Health {
    if !object["metadata"]["deletionTimestamp"].is_null() && !kind.is("batch", "Job") {
        return Err(Trouble::progressing("it is being deleted"));
    }
    let (observed, generation) = (&object["status"]["observedGeneration"], &object["metadata"]["generation"]);
    let always_observes = kind.group() == "apps" && observed.is_null();
    if always_observes || (is_behind(observed, generation) && !kind.is("", "Pod")) {
        return Err(Trouble::progressing("its controller has not seen the latest spec"));
    }
    match (kind.group(), kind.name.as_str()) {
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") => replica_set(object),
        ("batch", "Job") => job(object),
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => claim(object),
        ("", "Service") => service(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(object),
        _ => standard_conditions(object),
    }
}

/// Which Pods may explain a workload's trouble.
pub fn pod_selector(kind: &Kind, object: &Value) -> Option<Selector> {
    let is_workload = kind.group() == "apps" || kind.is("batch", "Job");
    Selector::from_spec(&object["spec"]["selector"])
        .ok()
        .filter(|selector| is_workload && *selector != Selector::default())
}

/// Adds the reason of the worst of a workload's Pods. Only a stuck container makes the workload a failure, as a Pod
/// that has ended is replaced.
pub fn with_pods(workload: Trouble, pods: &[Value]) -> Trouble {
    let staying = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let reasons = staying.filter_map(|pod| {
        let ended = || pod_failure(pod).or_else(|| unschedulable(pod)).map(Trouble::progressing);
        Some((&pod["metadata"], stuck_container(pod).or_else(ended)?))
    });
    let worst = reasons.max_by_key(|(metadata, trouble)| {
        let (soonest, newest) = (trouble.fails_at.map(std::cmp::Reverse), metadata["creationTimestamp"].as_str());
        (trouble.severity, soonest, newest, metadata["name"].as_str())
    });
    let Some((metadata, trouble)) = worst else { return workload };
    Trouble {
        severity: trouble.severity.max(workload.severity),
        message: format!("{}; Pod {}: {}", workload.message, metadata["name"], trouble.message),
        fails_at: trouble.fails_at,
    }
}

/// How a Job or a Pod has ended. `None` for one that has not, and for kinds that never do.
pub fn ending(kind: &Kind, object: &Value) -> Option<Health> {
    if kind.is("", "Pod") {
        return pod_failure(object)
            .map(|reason| Err(Trouble::failed(reason)))
            .or((phase(object) == "Succeeded").then_some(Ok(())));
    }
    let health = kind.is("batch", "Job").then(|| job(object))?;
    Some(health).filter(|health| health.as_ref().err().is_none_or(|trouble| trouble.severity == Severity::Failed))
}

/// The StorageClass of a claim that no Pod has asked for. If that class binds on first use, the claim is as declared.
pub fn class_of_unused_claim<'a>(kind: &Kind, object: &'a Value) -> Option<&'a str> {
    let is_unused = kind.is("", "PersistentVolumeClaim")
        && phase(object) == "Pending"
        && object["metadata"]["deletionTimestamp"].is_null()
        && object["metadata"]["annotations"].get("volume.kubernetes.io/selected-node").is_none();
    object["spec"]["storageClassName"].as_str().filter(|class| is_unused && !class.is_empty())
}

fn deployment(object: &Value) -> Health {
    let progress = condition(object, "Progressing");
    if progress["reason"] == "ProgressDeadlineExceeded" {
        return Err(Trouble::failed(explanation(progress)));
    }
    replica_failure(object)?;
    let wanted = wanted_replicas(object);
    reached(object, "updatedReplicas", wanted, "replicas are up to date")?;
    reached(object, "availableReplicas", wanted, "replicas are available")?;
    none_left_over(object, wanted)
}

fn stateful_set(object: &Value) -> Health {
    let (wanted, strategy) = (wanted_replicas(object), &object["spec"]["updateStrategy"]);
    reached(object, "readyReplicas", wanted, "replicas are ready")?;
    if strategy["type"] != "OnDelete" {
        let held_back = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
        reached(object, "updatedReplicas", wanted.saturating_sub(held_back), "replicas are up to date")?;
    }
    none_left_over(object, wanted)
}

fn daemon_set(object: &Value) -> Health {
    let wanted = count(object, "desiredNumberScheduled");
    if object["spec"]["updateStrategy"]["type"] != "OnDelete" {
        reached(object, "updatedNumberScheduled", wanted, "Pods are up to date")?;
    }
    reached(object, "numberAvailable", wanted, "Pods are available")
}

fn replica_set(object: &Value) -> Health {
    replica_failure(object)?;
    reached(object, "availableReplicas", wanted_replicas(object), "replicas are available")
}

fn job(object: &Value) -> Health {
    if let Some(failed) = condition_that_is(object, "Failed", "True") {
        return Err(Trouble::failed(explanation(failed)));
    }
    if condition_that_is(object, "Complete", "True").is_some() {
        return Ok(());
    }
    let wanted = object["spec"]["completions"].as_i64().unwrap_or(1);
    let detail = match count(object, "failed") {
        _ if object["spec"]["suspend"].is_truthy() => ", suspended".to_owned(),
        0 => String::new(),
        failed => format!(", {failed} failed"),
    };
    Err(Trouble::progressing(format!("{} of {wanted} completions{detail}", count(object, "succeeded"))))
}

fn pod(object: &Value) -> Health {
    if let Some(trouble) = pod_failure(object).map(Trouble::failed).or_else(|| stuck_container(object)) {
        return Err(trouble);
    }
    if object["status"]["phase"] == "Succeeded" || condition_that_is(object, "Ready", "True").is_some() {
        return Ok(());
    }
    Err(Trouble::progressing(unschedulable(object).unwrap_or_else(|| format!("it is {} and not ready", phase(object)))))
}

fn claim(object: &Value) -> Health {
    match phase(object) {
        "Bound" => Ok(()),
        "Lost" => Err(Trouble::failed("its volume is lost")),
        _ => Err(Trouble::progressing("it is not bound to a volume")),
    }
}

fn service(object: &Value) -> Health {
    let waits = object["spec"]["type"] == "LoadBalancer" && !object["status"]["loadBalancer"]["ingress"].is_truthy();
    if waits { Err(Trouble::progressing("its load balancer has no address")) } else { Ok(()) }
}

fn definition(object: &Value) -> Health {
    if let Some(refused) = condition_that_is(object, "NamesAccepted", "False") {
        return Err(Trouble::failed(explanation(refused)));
    }
    condition_that_is(object, "Established", "True")
        .map(drop)
        .ok_or_else(|| Trouble::progressing("it is not established"))
}

fn standard_conditions(object: &Value) -> Health {
    if let Some(stalled) = condition_that_is(object, "Stalled", "True") {
        return Err(Trouble::failed(explanation(stalled)));
    }
    let ready = condition(object, "Ready");
    let not_ready = Some(ready).filter(|ready| !ready.is_null() && ready["status"] != "True");
    if let Some(unfinished) = condition_that_is(object, "Reconciling", "True").or(not_ready) {
        return Err(Trouble::progressing(explanation(unfinished)));
    }
    if is_behind(&ready["observedGeneration"], &object["metadata"]["generation"]) {
        return Err(Trouble::progressing("its Ready condition is of an earlier spec"));
    }
    Ok(())
}

fn is_behind(observed: &Value, generation: &Value) -> bool {
    observed.as_i64().zip(generation.as_i64()).is_some_and(|(observed, generation)| observed < generation)
}

fn phase(object: &Value) -> &str {
    object["status"]["phase"].as_str().unwrap_or("Pending")
}

fn count(object: &Value, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

fn wanted_replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn reached(object: &Value, field: &str, wanted: i64, what: &str) -> Health {
    let present = count(object, field);
    if present < wanted { Err(Trouble::progressing(format!("{present} of {wanted} {what}"))) } else { Ok(()) }
}

fn none_left_over(object: &Value, wanted: i64) -> Health {
    let present = count(object, "replicas");
    if present > wanted {
        Err(Trouble::progressing(format!("it has {present} replicas and needs {wanted}")))
    } else {
        Ok(())
    }
}

fn replica_failure(object: &Value) -> Health {
    condition_that_is(object, "ReplicaFailure", "True")
        .map_or(Ok(()), |failure| Err(Trouble::progressing(explanation(failure))))
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    pod["status"]["initContainerStatuses"].items().chain(pod["status"]["containerStatuses"].items())
}

fn stuck_container(pod: &Value) -> Option<Trouble> {
    containers(pod).find_map(|container| {
        let waiting = &container["state"]["waiting"];
        let reason = waiting["reason"].as_str().filter(|reason| STUCK.contains(reason) || HOPELESS.contains(reason))?;
        let message = format!("container {}: {}", container["name"], explanation(waiting));
        let is_crashing =
            reason == "CrashLoopBackOff" && container["restartCount"].as_i64() >= Some(STUCK_AFTER_RESTARTS);
        if is_crashing || HOPELESS.contains(&reason) {
            return Some(Trouble::failed(message));
        }
        let unready = condition_that_is(pod, "Ready", "False").unwrap_or(&Value::Null);
        let times =
            [&unready["lastTransitionTime"], &pod["status"]["startTime"], &pod["metadata"]["creationTimestamp"]];
        let since = times.into_iter().find_map(|time| time.as_str()?.parse::<Timestamp>().ok());
        Some(Trouble {
            fails_at: since.and_then(|since| since.checked_add(STUCK_FOR).ok()),
            ..Trouble::progressing(message)
        })
    })
}

/// A container's termination message is left out: it is the program's output, which may hold secrets.
fn pod_failure(pod: &Value) -> Option<String> {
    let exit = containers(pod).find_map(|container| {
        let ended = &container["state"]["terminated"];
        let code = ended["exitCode"].as_i64().filter(|code| *code != 0)?;
        Some(format!(
            "container {} exited with {code} ({})",
            container["name"],
            ended["reason"].as_str().unwrap_or("Error")
        ))
    });
    let own = pod["status"].get("reason").map(|_| explanation(&pod["status"]));
    (phase(pod) == "Failed").then(|| own.or(exit).unwrap_or_else(|| "it failed".to_owned()))
}

fn unschedulable(pod: &Value) -> Option<String> {
    condition_that_is(pod, "PodScheduled", "False").map(explanation)
}

/// The condition of this type, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    object["status"]["conditions"].items().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

fn condition_that_is<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    Some(condition(object, kind)).filter(|condition| condition["status"] == status)
}

/// "Reason: message", or as much of that as there is.
fn explanation(state: &Value) -> String {
    let parts: Vec<&str> =
        ["reason", "message"].iter().filter_map(|key| state[key].as_str()).filter(|part| !part.is_empty()).collect();
    if parts.is_empty() { format!("{} is {}", state["type"], state["status"]) } else { parts.join(": ") }
}

#[cfg(test)]
mod tests;
