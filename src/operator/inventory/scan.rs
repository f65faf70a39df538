//! Rebuilds the inventories from the objects' own metadata: after start-up, and after taking over a shard.
//!
//! It lists the metadata of every kind that the operator may list, as the garbage collector does. No selector could
//! narrow that: a hold must be found though its label is lost, and an owner reference cannot be selected on.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::watch;

use super::is_worth_keeping;
use crate::cluster::marks::{self, OwnerName, Ties};
use crate::cluster::{Error, Group, Kind, ObjectRef, Owner};
use crate::operator::Shared;
use crate::operator::controller::Controller;
use crate::operator::requeue::back_off;
use crate::operator::resource::{Key, cached};
use crate::value::{Text, Value};

const CONCURRENT_GROUPS: usize = 4;

/// How far a scan has come. Later is further.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    #[default]
    Begun,
    /// The core group, which has the Secrets.
    CoreListed,
    /// Each group has been tried once. One whose server is down is tried again, and holds nobody up.
    Finished,
}

#[derive(Default)]
pub struct Scans {
    /// The number of the last scan that was asked for.
    asked: watch::Sender<u64>,
    reached: watch::Sender<(u64, Stage)>,
}

impl Scans {
    pub fn ask(&self) {
        self.asked.send_modify(|number| *number += 1);
    }

    pub fn has_reached(&self, stage: Stage) -> bool {
        *self.reached.borrow() >= (*self.asked.borrow(), stage)
    }

    /// Ends once the scan that was last asked for has reached `stage`.
    pub async fn reached(&self, stage: Stage) {
        let wanted = (*self.asked.borrow(), stage);
        let _ = self.reached.subscribe().wait_for(|reached| *reached >= wanted).await;
    }
}

/// Scans whenever it is asked to. A new scan takes the place of one under way.
pub async fn scan(shared: Arc<Shared>, controllers: Vec<Arc<Controller>>) {
    let (mut asked, mut number) = (shared.scans.asked.subscribe(), 0);
    let scanner = Scanner { shared: &shared, controllers: &controllers };
    while let Ok(newer) = asked.wait_for(|asked| *asked > number).await.map(|asked| *asked) {
        number = newer;
        tokio::select! {
            () = scanner.scan(number) => {}
            _ = asked.changed() => {}
        }
    }
}

struct Scanner<'a> {
    shared: &'a Shared,
    controllers: &'a [Arc<Controller>],
}

impl Scanner<'_> {
    async fn scan(&self, number: u64) {
        self.shared.start_up.lists.wait().await;
        let reach = |stage| self.shared.scans.reached.send_modify(|reached| *reached = (number, stage).max(*reached));
        let mut unlisted: Option<Vec<Group>> = None;
        for attempt in 1.. {
            if unlisted.is_none() {
                unlisted = self.shared.cluster.groups(Duration::ZERO).await.ok();
            }
            if let Some(groups) = unlisted.take() {
                let list = async |group: Group| {
                    let listed = self.scan_group(&group).await;
                    if group.name.is_empty() {
                        reach(Stage::CoreListed);
                    }
                    let error = listed.err()?;
                    if attempt == 1 {
                        tracing::warn!(target: "understudy::watches", group = group.name, %error, "Cannot look for dependents yet");
                    }
                    Some(group)
                };
                let lists: Vec<_> = groups.into_iter().map(list).collect();
                let failed: Vec<_> = futures::stream::iter(lists).buffer_unordered(CONCURRENT_GROUPS).collect().await;
                reach(Stage::Finished);
                unlisted = Some(failed.into_iter().flatten().collect());
            }
            if unlisted.as_ref().is_some_and(Vec::is_empty) {
                return;
            }
            tokio::time::sleep(back_off(attempt, rand::random())).await;
        }
    }

    /// Each kind once, at the preferred version if that has it.
    async fn scan_group(&self, group: &Group) -> Result<(), Error> {
        let (mut seen, mut first_error) = (HashSet::new(), Ok(()));
        for api_version in
            std::iter::once(&group.preferred).chain(group.api_versions.iter().filter(|it| **it != group.preferred))
        {
            for kind in self.shared.cluster.kinds_of(api_version).await? {
                if kind.is_stored() && !kind.is_event() && seen.insert(kind.name.clone()) {
                    first_error = first_error.and(self.scan_kind(&kind).await);
                }
            }
        }
        first_error
    }

    /// Everywhere if we may, else in each watched namespace where we may.
    async fn scan_kind(&self, kind: &Arc<Kind>) -> Result<(), Error> {
        let watched = self.shared.config.namespaces.iter().map(String::as_str).filter(|_| kind.namespaced);
        let may_name_ours = |json: &str| self.controllers.iter().any(|it| json.contains(&it.watch.gvk.kind));
        for namespace in std::iter::once("").chain(watched).collect::<Vec<_>>() {
            match self.shared.cluster.list_metadata(kind, namespace, may_name_ours, |it| self.take(kind, it)).await {
                Ok(()) if namespace.is_empty() => break,
                Err(error) if !error.is_forbidden() && !error.is_not_found() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn take(&self, kind: &Arc<Kind>, object: &Value) {
        let target = ObjectRef::of(kind, object);
        for (name, uid) in marks::named_owners(object) {
            let is_named = |it: &&Arc<Controller>| it.watch.gvk.kind == name.kind && it.watch.gvk.group == name.group;
            for controller in self.controllers.iter().filter(is_named) {
                self.file(controller, &name, uid.clone(), &target, object);
            }
        }
    }

    /// Without a `uid`, the object is taken to be that of the resource that now has the name.
    fn file(
        &self,
        controller: &Controller,
        name: &OwnerName<'_>,
        uid: Option<Text>,
        target: &ObjectRef,
        object: &Value,
    ) {
        let namespace = if controller.kind().is_none_or(|kind| kind.namespaced) { name.namespace } else { "" };
        let (key, namespaces) =
            (Key { namespace: namespace.into(), name: name.name.into() }, &self.shared.config.namespaces);
        let is_watched = namespaces.is_empty() || namespace.is_empty() || namespaces.iter().any(|it| it == namespace);
        if !is_watched || !self.shared.shards.holds(&key) {
            return;
        }
        let current = || cached(&self.shared.cluster, &controller.target(&key)?).ok()?;
        let uid = uid.or_else(|| current()?["metadata"]["uid"].as_str().map(Text::from)).unwrap_or_default();
        let (api_version, kind) = (controller.watch.gvk.api_version().into(), name.kind.into());
        let owner = Owner { api_version, kind, namespace: key.namespace.clone(), name: key.name.clone(), uid };
        let ties = Ties::of(target, object, &owner);
        let is_running = controller.resource(&key).is_some_and(|resource| resource.owner.uid == owner.uid);
        let will_run =
            || current().is_some_and(|it| it["metadata"]["uid"] == owner.uid.as_str() && controller.watch.selects(&it));
        if !ties.is_tied() || !is_worth_keeping(target, &ties) || !(ties.needs_cleanup() || is_running || will_run()) {
            return;
        }
        if controller.inventories.of(&owner).discover(target.clone(), ties) && (is_running || ties.needs_cleanup()) {
            controller.queue_chores(key);
        }
    }
}
