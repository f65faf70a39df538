//! Waiting for objects: what "ready" means to kubernetes.core, and a loop that wakes on watch events.

use std::time::{Duration, Instant};

use super::failure::unreadable;
use crate::cluster::{Error, ObjectRef, Query, Session, health};
use crate::modules::{Call, Failure, Param, Type};
use crate::value::Value;

pub const WAIT: Param = Param::new("wait", Type::Bool, "Wait until the object is ready.").default("false");
pub const SLEEP: Param = Param::new("wait_sleep", Type::Int, "The most seconds between looks.").default("5");
pub const TIMEOUT: Param = Param::new("wait_timeout", Type::Int, "The most seconds to wait.").default("120");
pub const PARAMS: &[Param] =
    &[WAIT, SLEEP, TIMEOUT, Param::new("wait_condition", Type::Options(CONDITION), "The condition that means ready.")];

const CONDITION: &[Param] = &[
    Param::new("type", Type::Str, "The condition's type."),
    Param::new("status", Type::Raw, "`True` (the default), `False` or `Unknown`."),
    Param::new("reason", Type::Str, "The reason that it must give."),
];

pub struct Waiter<'a> {
    call: &'a Call<'a>,
    session: &'a Session,
    timeout: Duration,
    sleep: Duration,
}

pub struct Waited {
    /// As last seen.
    pub objects: Vec<Value>,
    pub in_time: bool,
    pub seconds: u64,
    /// Set if the wait ended early, since its Job or Pod has failed for good.
    hopeless: Option<String>,
}

impl Waited {
    /// For a wait that did not end well. `timed_out` is the message if it ran out of time.
    pub fn failure(&self, timed_out: &str) -> Failure {
        Failure::new(self.hopeless.as_deref().unwrap_or(timed_out))
    }
}

impl<'a> Waiter<'a> {
    /// `settings` holds `wait_timeout` and `wait_sleep`.
    pub fn new(call: &'a Call<'a>, session: &'a Session, settings: &crate::value::Map) -> Waiter<'a> {
        let seconds = |name: &str| Duration::from_secs(settings[name].as_i64().unwrap_or(0).try_into().unwrap_or(0));
        Waiter { call, session, timeout: seconds("wait_timeout"), sleep: seconds("wait_sleep") }
    }

    /// `None` unless the task is to wait.
    pub fn if_asked(call: &'a Call<'a>, session: &'a Session) -> Option<Waiter<'a>> {
        call.args.flag("wait").then(|| Waiter::new(call, session, call.args.all()))
    }

    pub async fn until_ready(&self, object: &ObjectRef) -> Result<Waited, Failure> {
        let condition = &self.call.args.all()["wait_condition"];
        let ready = |found: &[Value]| found.first().is_some_and(|object| is_ready(object, condition));
        let failed = |found: &[Value]| health::ending(&object.kind, found.first()?)?.err().filter(|_| !ready(found));
        let waited = self.until(&object.into(), |found| ready(found) || failed(found).is_some()).await?;
        let hopeless = failed(&waited.objects).map(|trouble| format!("{object} has failed: {}", trouble.message));
        Ok(Waited { in_time: ready(&waited.objects), hopeless, ..waited })
    }

    pub async fn until(&self, query: &Query, done: impl Fn(&[Value]) -> bool) -> Result<Waited, Failure> {
        let began = Instant::now();
        let changes = self.session.changes(query);
        let mut objects = self.session.find_all(query).await.map_err(unreadable)?;
        if !done(&objects) {
            let waiting = async {
                while let Some(left) = self.timeout.checked_sub(began.elapsed()).filter(|_| !done(&objects)) {
                    changes.next_or(self.sleep.min(left)).await;
                    match self.session.find_all(query).await {
                        Ok(found) => objects = found,
                        // An API server's restart need not end a long wait.
                        Err(Error::Transport(_) | Error::Deadline(_)) => {}
                        Err(error) => return Err(unreadable(error)),
                    }
                }
                Ok(())
            };
            self.call.services.worker.idle(waiting).await?;
        }
        Ok(Waited { in_time: done(&objects), objects, seconds: began.elapsed().as_secs(), hopeless: None })
    }
}

fn is_ready(object: &Value, condition: &Value) -> bool {
    if condition["type"].is_truthy() {
        return meets(object, condition);
    }
    let (spec, status) = (&object["spec"], &object["status"]);
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let observed = status["observedGeneration"] == object["metadata"]["generation"];
    let wanted = spec["replicas"].as_i64().unwrap_or(0);
    let holds = |name: &str| find_condition(object, &name.into()).map(|found| found["status"] == "True");
    match object["kind"].as_str().unwrap_or_default() {
        "Deployment" => {
            observed
                && [count("replicas"), count("availableReplicas")] == [wanted; 2]
                && count("unavailableReplicas") == 0
        }
        "Pod" => {
            status["containerStatuses"].as_list().is_some_and(|all| all.iter().all(|one| one["ready"].is_truthy()))
        }
        "DaemonSet" => {
            observed && [count("updatedNumberScheduled"), count("numberReady")] == [count("desiredNumberScheduled"); 2]
        }
        "StatefulSet" => {
            let rolled_out = [count("updatedReplicas"), count("readyReplicas")] == [wanted; 2]
                && status["updateRevision"] == status["currentRevision"];
            observed && count("replicas") == wanted && (rolled_out || spec["updateStrategy"]["type"] == "OnDelete")
        }
        "ClusterOperator" => ["Available", "Degraded", "Progressing"].map(holds) == [true, false, false].map(Some),
        _ => true,
    }
}

fn find_condition<'v>(object: &'v Value, r#type: &Value) -> Option<&'v Value> {
    object["status"]["conditions"].items().find(|condition| condition["type"] == *r#type)
}

fn meets(object: &Value, wanted: &Value) -> bool {
    let Some(found) = find_condition(object, &wanted["type"]) else { return false };
    let status = match &wanted["status"] {
        Value::Null => Some(true),
        given => given.to_flag(),
    };
    let has_reason = wanted["reason"].is_truthy();
    // `Unknown` is neither true nor false, and counts only together with a reason.
    found["status"].to_flag() == status
        && if has_reason { found["reason"] == wanted["reason"] } else { status.is_some() }
}
