//! From where a resource stands to its `status.conditions`. Pure: `status` does the writing.
//!
//! At every version written, `Reconciling` and `Stalled` are present only while True, never together, and never
//! beside a `Ready` that is True. Conditions of other writers are copied untouched.

use jiff::Timestamp;

use super::verdict::{Outcome, Verdict};
use crate::cluster::group_of;
use crate::cluster::health::{Health, Severity};
use crate::cluster::marks::FIELD_MANAGER;
use crate::value::{Map, Text, Value, map};

/// The types that `ansible-operator` writes.
const UPSTREAM: [&str; 3] = ["Running", "Successful", "Failure"];
const ADDED: [&str; 4] = ["Ready", "Reconciling", "Stalled", "Converged"];

/// How the field managers begin that write a status without being another controller: we, `ansible-operator`, a role
/// under either, and a restore.
const ROLE_MANAGERS: [&str; 5] = [FIELD_MANAGER, "ansible-operator", "OpenAPI-Generator", "kubectl", "velero"];

/// Every reason that we give an added type. By any other, we know that the condition is the role's.
mod reason {
    pub const HEALTHY: &str = "SucceededAndHealthy";
    pub const IN_PROGRESS: &str = "RunInProgress";
    pub const RUN_FAILED: &str = "RunFailed";
    pub const CANNOT_RUN: &str = "CannotRun";
    pub const FINALIZING: &str = "BeingDeleted";
    pub const PROGRESSING: &str = "ObjectProgressing";
    pub const OBJECT_FAILED: &str = "ObjectFailed";
    pub const UNCHANGED: &str = "NothingChanged";
    pub const CHANGED: &str = "RunMadeChanges";
    pub const REPEATING: &str = "NotIdempotent";
    pub const UNCHECKED: &str = "NotChecked";
    pub const CONTESTED: &str = "Contested";

    pub const ALL: [&str; 12] = [
        HEALTHY,
        IN_PROGRESS,
        RUN_FAILED,
        CANNOT_RUN,
        FINALIZING,
        PROGRESSING,
        OBJECT_FAILED,
        UNCHANGED,
        CHANGED,
        REPEATING,
        UNCHECKED,
        CONTESTED,
    ];
}

#[derive(Clone, Debug)]
pub enum Phase {
    /// The first run of this generation is under way.
    Started(i64),
    Finished(Verdict),
    /// A later run of the same generation is under way, and has shown that it has work to do.
    Repeating(Verdict),
    /// A run was cut short, and no other will follow.
    Abandoned(i64),
}

impl Phase {
    pub fn generation(&self) -> i64 {
        match self {
            Phase::Started(generation) | Phase::Abandoned(generation) => *generation,
            Phase::Finished(verdict) | Phase::Repeating(verdict) => verdict.generation,
        }
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        if let Phase::Finished(verdict) | Phase::Repeating(verdict) = self { Some(verdict) } else { None }
    }
}

/// How much a CRD's schema lets us say. Each is tried when the one before it is rejected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Full,
    /// No reason is empty, as a schema generated from `metav1.Condition` demands.
    Standard,
    /// Only what `ansible-operator` writes. It is also for a kind that another controller owns.
    Upstream,
}

impl Dialect {
    pub fn plainer(self) -> Option<Dialect> {
        match self {
            Dialect::Full => Some(Dialect::Standard),
            Dialect::Standard => Some(Dialect::Upstream),
            Dialect::Upstream => None,
        }
    }
}

pub struct Standing<'a> {
    pub phase: &'a Phase,
    /// Of what the last run applied.
    pub health: &'a Health,
    /// The condition types that the role sets itself.
    pub roles_own: &'a [Text],
    pub legacy_running: bool,
    pub dialect: Dialect,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub kind: &'static str,
    pub status: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Condition {
    fn new(kind: &'static str, status: bool, reason: &'static str, message: &str) -> Condition {
        Condition { kind, status, reason, message: message.to_owned() }
    }

    fn status_text(&self) -> &'static str {
        match self.status {
            _ if self.reason == reason::UNCHECKED => "Unknown",
            true => "True",
            false => "False",
        }
    }

    /// Whether a resource in this state needs somebody's attention.
    pub fn is_alarming(&self) -> bool {
        [reason::RUN_FAILED, reason::CANNOT_RUN, reason::OBJECT_FAILED, reason::REPEATING, reason::CONTESTED]
            .contains(&self.reason)
    }
}

/// Which of the types remain the role's after a run that set `set_now`. It keeps an added type for good, and one of
/// upstream's only for this run, lest a `Failure` that it once set stay for ever.
pub fn claimed_by_role(before: &[Text], set_now: &[Text]) -> Vec<Text> {
    let is_claimed = |kind: &&str| {
        let among = |kinds: &[Text]| kinds.iter().any(|one| one.as_str() == *kind);
        among(set_now) || (ADDED.contains(kind) && among(before))
    };
    UPSTREAM.into_iter().chain(ADDED).filter(is_claimed).map(Text::from).collect()
}

/// The generation that `status` says has begun to run, if it says.
pub fn started_generation(status: &Value) -> Option<i64> {
    let running = find(status, "Running")?;
    Some(running["observedGeneration"].as_i64().or(status["observedGeneration"].as_i64()).unwrap_or(0))
}

/// Whether `status` says that an object kept this generation from being ready.
pub fn shows_object_in_trouble(status: &Value, generation: i64) -> bool {
    find(status, "Ready").is_some_and(|ready| {
        ready["observedGeneration"].as_i64().is_none_or(|observed| observed == generation)
            && [reason::PROGRESSING, reason::OBJECT_FAILED].iter().any(|reason| ready["reason"] == *reason)
    })
}

/// Whether another controller speaks for `object`, so that `Ready` and `observedGeneration` are its to write.
pub fn has_another_controller(object: &Value) -> bool {
    let group = group_of(object["apiVersion"].as_str().unwrap_or_default());
    let is_kubernetes = !group.contains('.') || group.ends_with(".k8s.io");
    let has_foreign_ready = find(&object["status"], "Ready").is_some_and(|ready| !is_ours(ready));
    let is_by_another = |entry: &Value| {
        let (manager, status) = (entry["manager"].as_str().unwrap_or_default(), &entry["fieldsV1"]["f:status"]);
        !ROLE_MANAGERS.iter().any(|ours| manager.starts_with(ours))
            && (status.get("f:observedGeneration").is_some()
                || has_foreign_ready && status.get("f:conditions").is_some())
    };
    is_kubernetes || object["metadata"]["managedFields"].items().any(is_by_another)
}

pub fn shows_run_in_progress(status: &Value) -> bool {
    find(status, "Running").is_some_and(|running| running["status"] == "True" && running["reason"] == "Running")
}

/// Whether `condition`'s text is ours, and so has been masked.
pub fn is_ours(condition: &Value) -> bool {
    let reason = condition["reason"].as_str().unwrap_or_default();
    reason::ALL.contains(&reason) || UPSTREAM.iter().any(|kind| condition["type"] == *kind)
}

fn find<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    status["conditions"].items().find(|condition| condition["type"] == kind)
}

impl Standing<'_> {
    /// `status` as it should be, or `None` if it says all that matters already.
    pub fn revise(&self, status: &Value) -> Option<Value> {
        let wanted = self.wanted(status);
        let (mut ours, mut differs, stored) = (Vec::new(), false, stored_fields(status));
        let gist = |condition: &Value| stored.iter().map(|field| condition[field].clone()).collect::<Vec<_>>();
        for kind in UPSTREAM.into_iter().chain(ADDED).filter(|kind| self.manages(kind, status)) {
            let old = find(status, kind);
            let new = match wanted.iter().find(|condition| condition.kind == kind) {
                Some(condition) => Some(self.entry(condition, old)),
                None => old.filter(|_| !matches!(kind, "Reconciling" | "Stalled")).cloned(),
            };
            differs |= new.as_ref().map(gist) != old.map(gist);
            ours.extend(new);
        }

        let mut revised = status.clone();
        // Left there, a `Ready` that we no longer keep up would go on lying.
        let is_left_over = |old: &Value| {
            self.dialect == Dialect::Upstream && ADDED.iter().any(|kind| old["type"] == *kind) && is_ours(old)
        };
        differs |= status["conditions"].items().any(is_left_over);
        let theirs = (status["conditions"].items().filter(|old| !is_left_over(old)))
            .filter(|old| !old["type"].as_str().is_some_and(|kind| self.manages(kind, status)));
        revised.set("conditions", theirs.cloned().chain(ours).collect::<Value>());
        // Without `Reconciling` beside it, the new generation would pass for finished.
        let may_claim = !matches!(self.phase, Phase::Started(_)) || find(&revised, "Reconciling").is_some();
        if let Some(generation) = self.observed_generation().filter(|_| may_claim)
            && status["observedGeneration"].to_string() != generation.to_string()
        {
            revised.set("observedGeneration", generation);
            // Missing from a status that we have written, it is one more field that the schema drops.
            differs |= !status["observedGeneration"].is_null() || find(status, "Converged").is_none();
        }
        differs.then_some(revised)
    }

    /// The one condition that best sums things up, for an Event.
    pub fn headline(&self) -> Condition {
        let ready = self.ready();
        let looping = self
            .phase
            .verdict()
            .map(converged)
            .filter(|it| [reason::REPEATING, reason::CONTESTED].contains(&it.reason));
        looping.filter(|_| !ready.is_alarming()).unwrap_or(ready)
    }

    fn manages(&self, kind: &str, status: &Value) -> bool {
        let has_foreign_reason = || {
            let schema_keeps_reasons = || find(status, "Running").is_some_and(|running| !running["reason"].is_null());
            find(status, kind).is_some_and(|condition| {
                condition["reason"].as_str().map_or_else(schema_keeps_reasons, |given| !reason::ALL.contains(&given))
            })
        };
        let is_added = ADDED.contains(&kind) && self.dialect != Dialect::Upstream && !has_foreign_reason();
        (UPSTREAM.contains(&kind) || is_added) && !self.roles_own.iter().any(|own| own.as_str() == kind)
    }

    /// What is left out stays as it is, but for `Reconciling` and `Stalled`, which go.
    fn wanted(&self, status: &Value) -> Vec<Condition> {
        let mut wanted = vec![self.running()];
        match self.phase {
            Phase::Started(_) if find(status, "Successful").is_some() => {
                wanted.push(Condition::new("Successful", false, "Running", "Running reconciliation"));
            }
            Phase::Finished(verdict) | Phase::Repeating(verdict) => wanted.extend(results(verdict)),
            _ => {}
        }
        wanted.extend(self.readiness(status));
        wanted
    }

    fn running(&self) -> Condition {
        match self.phase {
            Phase::Started(_) | Phase::Repeating(_) => {
                Condition::new("Running", true, "Running", "Running reconciliation")
            }
            Phase::Abandoned(_) => Condition::new("Running", false, "Failed", "The last run was cut short"),
            Phase::Finished(verdict) => match verdict.outcome.error() {
                Some(_) => Condition::new("Running", false, "Failed", "Last reconciliation failed"),
                None => Condition::new("Running", self.legacy_running, "Successful", "Awaiting next reconciliation"),
            },
        }
    }

    fn ready(&self) -> Condition {
        let not_ready = |reason, message: &str| Condition::new("Ready", false, reason, message);
        let verdict = match self.phase {
            Phase::Started(_) => return not_ready(reason::IN_PROGRESS, "Running reconciliation"),
            Phase::Abandoned(_) => return not_ready(reason::CANNOT_RUN, "The resource is no longer reconciled"),
            Phase::Finished(verdict) | Phase::Repeating(verdict) => verdict,
        };
        match (&verdict.outcome, self.health) {
            (Outcome::CannotRun(message), _) => not_ready(reason::CANNOT_RUN, message),
            (_, Err(trouble)) if trouble.severity == Severity::Failed => {
                not_ready(reason::OBJECT_FAILED, &trouble.message)
            }
            (Outcome::Failed(message), _) => not_ready(reason::RUN_FAILED, message),
            _ if verdict.finalizing => not_ready(reason::FINALIZING, "The resource is being deleted"),
            (_, Err(trouble)) => not_ready(reason::PROGRESSING, &trouble.message),
            (_, Ok(())) => Condition::new(
                "Ready",
                true,
                reason::HEALTHY,
                "The last run succeeded and all that it applied is healthy",
            ),
        }
    }

    /// `Ready`, with `Reconciling` or `Stalled`, never contradicting those of the three that the role sets.
    fn readiness(&self, status: &Value) -> Vec<Condition> {
        let ready = self.ready();
        let role_asserts =
            |kind: &&str| !self.manages(kind, status) && find(status, kind).is_some_and(|it| it["status"] == "True");
        match ["Stalled", "Reconciling", "Ready"].into_iter().find(role_asserts) {
            Some(kind) if ready.status => {
                vec![Condition::new("Ready", false, reason::PROGRESSING, &format!("The role reports {kind}"))]
            }
            None if !ready.status => {
                let needs_help = [reason::CANNOT_RUN, reason::OBJECT_FAILED].contains(&ready.reason);
                vec![
                    Condition {
                        kind: if needs_help { "Stalled" } else { "Reconciling" },
                        status: true,
                        ..ready.clone()
                    },
                    ready,
                ]
            }
            _ => vec![ready],
        }
    }

    fn observed_generation(&self) -> Option<i64> {
        Some(self.phase.generation()).filter(|generation| *generation > 0 && self.dialect != Dialect::Upstream)
    }

    fn entry(&self, condition: &Condition, old: Option<&Value>) -> Value {
        let status = condition.status_text();
        let unmoved = old.filter(|old| old["status"] == status).and_then(|old| old.get("lastTransitionTime"));
        let needs_reason = condition.reason.is_empty() && self.dialect == Dialect::Standard;
        let mut entry = map! {
            "type" => condition.kind,
            "status" => status,
            "reason" => if needs_reason { "NotApplicable" } else { condition.reason },
            "message" => &condition.message,
            "lastTransitionTime" => unmoved.cloned().unwrap_or_else(|| format!("{:.0}", self.now).into()),
        };
        if let Some(generation) = self.observed_generation() {
            entry.insert("observedGeneration", generation);
        }
        let tells_result = UPSTREAM.contains(&condition.kind) && !matches!(condition.reason, "" | "Running");
        if let Some(result) = self.phase.verdict().filter(|_| tells_result).and_then(ansible_result) {
            entry.insert("ansibleResult", result);
        }
        entry.into()
    }
}

fn results(verdict: &Verdict) -> [Condition; 3] {
    let (successful, failure) = match verdict.outcome.error() {
        Some(message) => {
            (Condition::new("Successful", false, "", ""), Condition::new("Failure", true, "Failed", message))
        }
        None => (
            Condition::new("Successful", true, "Successful", "Last reconciliation succeeded"),
            Condition::new("Failure", false, "", ""),
        ),
    };
    [successful, failure, converged(verdict)]
}

fn converged(verdict: &Verdict) -> Condition {
    match &verdict.outcome {
        Outcome::Unchanged => Condition::new("Converged", true, reason::UNCHANGED, "The last run changed nothing"),
        Outcome::Changed(what) => Condition::new("Converged", false, reason::CHANGED, what),
        Outcome::Unchecked(what) => Condition::new("Converged", false, reason::UNCHECKED, what),
        Outcome::Contested(what) => Condition::new("Converged", false, reason::CONTESTED, what),
        Outcome::Repeating(what) => Condition::new("Converged", false, reason::REPEATING, what),
        Outcome::Failed(_) | Outcome::CannotRun(_) => {
            Condition::new("Converged", false, reason::RUN_FAILED, "The last run failed")
        }
    }
}

fn ansible_result(verdict: &Verdict) -> Option<Map> {
    let recap = verdict.recap?;
    let time = format!("{:.6}", verdict.completion);
    let completion = format!("{}+00:00", time.trim_end_matches('Z').trim_end_matches('0').trim_end_matches('.'));
    Some(map! {
        "ok" => recap.ok,
        "changed" => recap.changed,
        "skipped" => recap.skipped,
        "failures" => recap.failed,
        "completion" => completion,
    })
}

/// The fields of a condition that are worth a write. A new `ansibleResult` alone is not, or every repeat run would make
/// one. Nor is a field that the schema drops, which shows in our `Converged`, as that always has them all.
fn stored_fields(status: &Value) -> Vec<&'static str> {
    let sample = find(status, "Converged");
    let fields = ["status", "reason", "message", "observedGeneration"].into_iter();
    fields.filter(|field| sample.is_none_or(|sample| sample.get(field).is_some())).collect()
}

#[cfg(test)]
mod tests;
