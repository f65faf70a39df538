//! The health of an inventory. An object is judged again only after a run, or when it or one of its Pods has changed.

use jiff::Timestamp;

use super::{Entry, Inventory};
use crate::cluster::health::{self, Health, Trouble};
use crate::cluster::marks::Ties;
use crate::cluster::{Access, Cluster, Error, ObjectRef, Query, Snapshot, optional};
use crate::operator::resource::is_deleting;
use crate::value::Value;

/// How much of a workload's name is sure to begin those of its Pods.
const POD_NAME_PREFIX: usize = 48;

impl Inventory {
    /// `object` has changed. If it has gone, `last_seen` is how it was. `repairs_drift` if the resource runs for that
    /// where it owns the object.
    pub fn note_change(&self, object: &ObjectRef, last_seen: Option<&Snapshot>, repairs_drift: bool) {
        let entries = &mut self.state.lock().entries;
        let runs_to_an_end = object.kind.runs_to_an_end();
        if let Some(last) = last_seen.filter(|_| runs_to_an_end).and_then(|snapshot| snapshot.value().ok()) {
            let ties = Ties::of(object, &last, &self.owner);
            // It may have come and gone within the run that made it, whose journal is not in yet.
            if ties.is_owned || entries.contains_key(object) {
                let entry = entries.entry(object.clone()).or_insert_with(|| Entry { ties, ..Entry::default() });
                entry.ending = health::ending(&object.kind, &last).map(Box::new);
            }
        }
        match entries.get_mut(object) {
            Some(entry) if !health::applies_to(&object.kind) => {
                let stays_missing = last_seen.is_some() && !(repairs_drift && entry.ties.is_owned);
                entry.is_current &= !stays_missing && entry.trouble.is_none();
            }
            Some(entry) if !object.kind.is("", "Pod") => entry.is_current = false,
            _ => {
                let may_explain = |workload: &ObjectRef| {
                    let prefix = &workload.name[..workload.name.floor_char_boundary(POD_NAME_PREFIX)];
                    !object.kind.is("", "Pod") || object.name.starts_with(prefix)
                };
                let affected = entries.iter_mut().filter(|(it, entry)| {
                    *it == object || (entry.trouble.is_some() || !entry.is_current) && may_explain(it)
                });
                affected.for_each(|(_, entry)| entry.is_current = false);
            }
        }
    }

    /// The worst trouble, naming its object, and of equals the first. `is_present` says whether an object that was
    /// last declared at a given generation belongs to the resource as it now is.
    pub async fn health(&self, cluster: &Cluster, is_present: impl Fn(Option<i64>) -> bool) -> Result<Health, Error> {
        let is_due = |_: &ObjectRef, entry: &Entry| !entry.is_current;
        for (object, entry) in self.select(is_due) {
            // Set first, so that a change that comes meanwhile is not lost.
            self.edit(&object, |entry| entry.is_current = true);
            let is_past = entry.is_superseded || entry.access.is_none() && !is_present(entry.generation);
            let health = self.health_of(cluster, &object, &entry, is_past).await;
            let health = health.inspect_err(|_| self.edit(&object, |entry| entry.is_current = false))?;
            self.edit(&object, |entry| entry.trouble = health.err().map(Box::new));
        }
        let (entries, now) = (&self.state.lock().entries, Timestamp::now());
        let troubles = || entries.iter().filter_map(|(object, entry)| Some((object, entry.trouble.as_deref()?)));
        let Some((object, worst)) = troubles().rev().max_by_key(|(_, trouble)| trouble.severity_at(now)) else {
            return Ok(Ok(()));
        };
        let others = troubles().count() - 1;
        let others = if others > 0 { format!(" (and {others} more)") } else { String::new() };
        Ok(Err(Trouble {
            severity: worst.severity_at(now),
            message: format!("{object}: {}{others}", worst.message),
            fails_at: troubles().filter_map(|(_, trouble)| trouble.fails_at).filter(|time| *time > now).min(),
        }))
    }

    /// A Job or Pod that `is_past` may have failed: it is history, which no run would ever clear.
    async fn health_of(
        &self,
        cluster: &Cluster,
        target: &ObjectRef,
        entry: &Entry,
        is_past: bool,
    ) -> Result<Health, Error> {
        let is_declared = entry.access == Some(Access::Declared);
        let found = match cluster.observe(&self.owner, &Query::from(target)).await {
            Err(error) if error.is_forbidden() && !is_declared => return Ok(Ok(())),
            Err(error) if error.is_forbidden() => return Ok(Err(Trouble::progressing("the operator may not read it"))),
            other => optional(other)?.and_then(|mut found| found.pop()),
        };
        let is_the_same = |object: &Value| {
            let ties = Ties::of(target, object, &self.owner);
            !is_deleting(object)
                && entry.access != Some(Access::Deleted)
                && (ties.is_owned || ties.uid == entry.ties.uid)
        };
        let Some(object) = found.filter(|object| is_declared || is_the_same(object)) else {
            if is_declared {
                // Read again, since its last state may have been noted after `entry` was copied.
                let ending = self.state.lock().entries.get(target).and_then(|entry| entry.ending.clone());
                return Ok(ending.map_or_else(|| Err(Trouble::progressing("it does not exist")), |ending| *ending));
            }
            if entry.ties.prune.is_none() && !entry.ties.is_held && !entry.ties.is_claimed {
                self.forget(target);
            }
            return Ok(Ok(()));
        };
        if let Some(ending) = health::ending(&target.kind, &object) {
            self.edit(target, |entry| entry.ending = Some(Box::new(ending.clone())));
            if is_past || ending.is_ok() {
                return Ok(Ok(()));
            }
        }
        match health::of(&target.kind, &object) {
            _ if !health::applies_to(&target.kind) => Ok(Ok(())),
            Ok(()) => Ok(Ok(())),
            Err(trouble) => self.examine(cluster, target, &object, trouble).await,
        }
    }

    /// Looks at the objects that may explain `trouble`, or excuse it. The right to read those is not required.
    async fn examine(
        &self,
        cluster: &Cluster,
        target: &ObjectRef,
        object: &Value,
        trouble: Trouble,
    ) -> Result<Health, Error> {
        let observe = async |query: Query| match cluster.observe(&self.owner, &query).await {
            Err(error) if error.is_forbidden() => Ok(None),
            other => other.map(Some),
        };
        if let Some(class) = health::class_of_unused_claim(&target.kind, object) {
            let class = ObjectRef::new(&cluster.kind("storage.k8s.io/v1", "StorageClass").await?, "", class);
            return Ok(match observe(Query::from(&class)).await? {
                Some(found) if found.iter().any(|it| it["volumeBindingMode"] == "WaitForFirstConsumer") => Ok(()),
                Some(_) => Err(trouble),
                None => {
                    Err(Trouble::progressing(format!("{}, and the operator may not read {class}", trouble.message)))
                }
            });
        }
        let Some(selector) = health::pod_selector(&target.kind, object) else { return Ok(Err(trouble)) };
        let pods = observe(Query::matching(&cluster.kind("v1", "Pod").await?, &target.namespace, &selector)).await?;
        Ok(Err(health::with_pods(trouble, &pods.unwrap_or_default())))
    }
}
