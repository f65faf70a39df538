//! After a run: keeps the marks of its objects true, and deletes what it no longer declares.

use super::rules::{self, Judgement};
use super::{Entry, Inventories, Inventory};
use crate::cluster::marks::{self, Prune, Ties};
use crate::cluster::{Access, Cluster, Error, Journal, ObjectRef, Verb, Write, health, optional};
use crate::operator::resource::{is_deleting, live};
use crate::value::{Map, Value, map};

/// How often an object is read and judged again, if it changes between our look and our write.
const MAX_ATTEMPTS: usize = 5;

/// What became of the objects that are no longer wanted.
#[derive(Default)]
pub struct Pruning {
    pub deleted: Vec<ObjectRef>,
    /// Those that are kept as data or by their task's wish, the first time that this is found.
    pub kept: Vec<ObjectRef>,
}

pub struct CompleteRun<'a> {
    pub journal: &'a Journal,
    pub generation: i64,
    /// See [`crate::operator::resource::Resource::troubled_at_start`].
    pub troubled_at_start: Option<i64>,
    /// The watch has `prune`.
    pub may_delete: bool,
    pub inventories: &'a Inventories,
}

impl Inventory {
    /// Writes what the tasks' `prune` arguments now say on the objects, where a later process will look for it. Data
    /// that would go with the resource also has its marks bound to its uid, lest a restored copy be taken for it.
    pub async fn update_marks(&self, cluster: &Cluster, journal: &Journal) -> Result<(), Error> {
        let wanted = |object: &ObjectRef, entry: &Entry| {
            let usage = journal.objects.get(object).filter(|it| it.access == Access::Declared || it.prune.is_some())?;
            let needs_uid =
                usage.is_created && rules::holds_data(&object.kind) && !self.owner.can_reference(&object.namespace);
            let prune = entry.ties.prune?.after(usage.prune);
            (Some(prune) != entry.ties.prune || needs_uid && prune < Prune::Protected).then_some(prune)
        };
        let outdated = self.select(|object, entry| wanted(object, entry).is_some());
        let outdated: Vec<_> =
            outdated.iter().filter_map(|(object, it)| Some((object, it, wanted(object, it)?))).collect();
        // First in memory, so that a protection holds here even if it cannot be written.
        outdated.iter().for_each(|(object, _, prune)| self.edit(object, |entry| entry.ties.prune = Some(*prune)));
        for (object, entry, prune) in outdated {
            self.set_prune(cluster, object, entry, prune).await?;
        }
        Ok(())
    }

    pub(super) async fn set_prune(
        &self,
        cluster: &Cluster,
        object: &ObjectRef,
        entry: &Entry,
        prune: Prune,
    ) -> Result<(), Error> {
        let is_proven = |live: &Value| Ties::of(object, live, &self.owner).prune.is_some();
        match self.fetch(cluster, object, entry).await?.filter(is_proven) {
            Some(live) => patch(cluster, object, marks::set_prune(object, &live, &self.owner, prune)).await,
            None => Ok(()),
        }
    }

    /// Whether [`Inventory::prune`] has anything to look at.
    pub fn has_undeclared(&self, may_delete: bool) -> bool {
        self.state.lock().entries.values().any(|entry| is_undeclared(entry, may_delete))
    }

    /// The objects that would be looked at for deletion, had the last run been complete.
    pub fn undeclared(&self) -> Vec<ObjectRef> {
        let undeclared = self.select(|_, entry| is_undeclared(entry, true) && !entry.ties.is_claimed);
        undeclared.into_iter().map(|(object, _)| object).collect()
    }

    /// After a complete run, which has been recorded: withdraws the resource's claims on what the run left alone, and
    /// if it may deletes its own. Adds to `done` as it goes, also if it fails.
    pub async fn prune(&self, cluster: &Cluster, run: &CompleteRun<'_>, done: &mut Pruning) -> Result<(), Error> {
        let mut first_error = Ok(());
        for (object, entry) in self.select(|_, entry| is_undeclared(entry, run.may_delete)) {
            let judge = |live: &Value| match rules::after_run(&object, live, &self.owner, run.journal) {
                _ if self.has_yet_to_succeed(&object, live, &entry, run) => Judgement::Leave,
                Judgement::Delete if run.inventories.is_namespace_in_use(&object, &self.owner) => Judgement::Keep,
                other => other,
            };
            let outcome = match entry.ties.is_claimed {
                true => self.withdraw_claim(cluster, &object, &entry, run.journal).await,
                false => self.delete_if(cluster, &object, &entry, judge, done).await.map(drop),
            };
            first_error = first_error.and(outcome);
        }
        first_error
    }

    /// Whether `live` is a Job or Pod of the current spec that is running or has failed. The run that starts one is
    /// often followed by one that has no cause to, and deleting it would cut it short or hide its failure.
    fn has_yet_to_succeed(&self, object: &ObjectRef, live: &Value, entry: &Entry, run: &CompleteRun<'_>) -> bool {
        if !object.kind.runs_to_an_end() || live["spec"]["restartPolicy"] == "Always" {
            return false;
        }
        let generation = match health::ending(&object.kind, live) {
            Some(Ok(())) => return false,
            Some(Err(_)) => entry.generation.or(run.troubled_at_start),
            // An earlier process started it, perhaps for this spec.
            None => entry.generation.or(Some(run.generation)),
        };
        self.edit(object, |entry| entry.generation = generation);
        generation == Some(run.generation)
    }

    async fn withdraw_claim(
        &self,
        cluster: &Cluster,
        object: &ObjectRef,
        entry: &Entry,
        journal: &Journal,
    ) -> Result<(), Error> {
        if let Some(live) = self.fetch(cluster, object, entry).await? {
            if journal.has_used(object, &live) {
                return Ok(());
            }
            patch(cluster, object, marks::withdraw_claim(&live, &self.owner)).await?;
        }
        self.forget(object);
        Ok(())
    }

    /// Deletes `object` if `judge` says so of the server's copy, and only at that version. Returns whether it stays
    /// only because another resource declares it.
    pub(super) async fn delete_if(
        &self,
        cluster: &Cluster,
        object: &ObjectRef,
        entry: &Entry,
        judge: impl Fn(&Value) -> Judgement,
        done: &mut Pruning,
    ) -> Result<bool, Error> {
        let mut attempt = 1;
        while let Some(live) = self.fetch(cluster, object, entry).await? {
            match judge(&live) {
                Judgement::Leave => {
                    let ties = Ties::of(object, &live, &self.owner);
                    self.edit(object, |entry| entry.ties = Ties { prune: ties.prune.and(entry.ties.prune), ..ties });
                    return Ok(false);
                }
                Judgement::Delete if entry.ties.prune != Some(Prune::Protected) => {}
                _ => {
                    self.edit(object, |entry| entry.is_kept = true);
                    done.kept.push(object.clone());
                    return Ok(false);
                }
            }
            if rules::is_declared_elsewhere(cluster, &live).await? {
                return Ok(true);
            }
            match delete(cluster, object, &live).await {
                Err(error) if error.is_conflict() && attempt < MAX_ATTEMPTS => attempt += 1,
                outcome => {
                    done.deleted.extend(optional(outcome)?.filter(|_| !is_deleting(&live)).map(|()| object.clone()));
                    self.release(cluster, object, entry).await?;
                    self.forget(object);
                    break;
                }
            }
        }
        Ok(false)
    }

    /// Lifts the resource's hold from `object`, if it has one.
    pub(super) async fn release(&self, cluster: &Cluster, object: &ObjectRef, entry: &Entry) -> Result<(), Error> {
        let is_held = |live: &Value| Ties::of(object, live, &self.owner).is_held;
        let mut attempt = 1;
        while entry.ties.is_held
            && let Some(live) = live(cluster, object).await?.filter(is_held)
        {
            match patch(cluster, object, marks::lift_hold(&live)).await {
                Err(error) if error.is_conflict() && attempt < MAX_ATTEMPTS => attempt += 1,
                outcome => {
                    outcome?;
                    tracing::info!(target: "understudy::reconciler", %object, "Released a held object");
                    break;
                }
            }
        }
        self.edit(object, |entry| entry.ties.is_held = false);
        Ok(())
    }

    /// The server's copy. If there is none, or another object has taken its name, the entry goes.
    pub(super) async fn fetch(
        &self,
        cluster: &Cluster,
        object: &ObjectRef,
        entry: &Entry,
    ) -> Result<Option<Value>, Error> {
        let is_same =
            |live: &Value| entry.ties.uid.is_none() || Ties::of(object, live, &self.owner).uid == entry.ties.uid;
        let found = live(cluster, object).await?.filter(is_same);
        if found.is_none() {
            self.forget(object);
        }
        Ok(found)
    }
}

fn is_undeclared(entry: &Entry, may_delete: bool) -> bool {
    let may_go = may_delete && entry.ties.is_owned && entry.ties.prune.is_some_and(|prune| prune != Prune::Never);
    entry.access.is_none() && !entry.is_kept && (may_go || entry.ties.is_claimed)
}

async fn patch(cluster: &Cluster, object: &ObjectRef, patch: Map) -> Result<(), Error> {
    optional(cluster.write(&Write::new(object, Verb::MergePatch, patch)).await).map(drop)
}

async fn delete(cluster: &Cluster, object: &ObjectRef, live: &Value) -> Result<(), Error> {
    if is_deleting(live) {
        return Ok(());
    }
    let preconditions = Map::from_iter(["uid", "resourceVersion"].map(|field| (field, &live["metadata"][field])));
    let options = map! { "preconditions" => preconditions, "propagationPolicy" => "Background" };
    cluster.write(&Write::new(object, Verb::Delete, options)).await.map(drop)
}
