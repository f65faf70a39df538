//! Finds the objects that another process marked: after start-up, and after taking over a shard.

use std::path::Path;
use std::sync::Arc;

use futures::StreamExt;
use regex::bytes::Regex;
use tokio::sync::watch;
use walkdir::WalkDir;

use super::{OWNER_ANNOTATION, UID_LABEL};
use crate::cluster::{Error, Kind, ObjectRef, Query};
use crate::operator::Shared;
use crate::operator::controller::Controller;
use crate::operator::requeue::back_off;
use crate::operator::resource::Key;
use crate::value::Value;

const LISTS_AT_ONCE: usize = 4;
/// From a folder of collections down to a task file in a subfolder of one of their roles, and some to spare.
const DEEPEST_TASK_FILE: usize = 10;

/// The numbers of the last sweep that was asked for, and of the last that has made one pass.
#[derive(Default)]
pub struct Sweeps {
    asked: watch::Sender<u64>,
    passed: watch::Sender<u64>,
}

impl Sweeps {
    pub fn ask(&self) {
        self.asked.send_modify(|number| *number += 1);
    }

    /// Ends once the objects that other processes have marked so far are known.
    pub async fn finished(&self) {
        let asked = *self.asked.borrow();
        let _ = self.passed.subscribe().wait_for(|passed| *passed >= asked).await;
    }
}

/// Whether any YAML file under `folders` gives a `hold` argument, or names our backup roles, which do. Tasks can be
/// included by computed names, so the text is the only sure guide. It spares the API server a list of every kind for
/// all the projects that do not.
pub fn may_hold<'a>(folders: impl IntoIterator<Item = &'a Path>) -> bool {
    let argument = Regex::new(r#"(?-u)\bhold["']?\s*[:=]|\bunderstudy\.backup\b"#).expect("the pattern is valid");
    let entries =
        folders.into_iter().flat_map(|folder| WalkDir::new(folder).follow_links(true).max_depth(DEEPEST_TASK_FILE));
    entries
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|extension| extension == "yml" || extension == "yaml"))
        .any(|entry| std::fs::read(entry.path()).is_ok_and(|text| argument.is_match(&text)))
}

/// Sweeps whenever it is asked to. A new sweep takes the place of one under way.
pub async fn sweep(shared: Arc<Shared>, controllers: Vec<Arc<Controller>>) {
    let (mut asked, mut number) = (shared.sweeps.asked.subscribe(), 0);
    while let Ok(newer) = asked.wait_for(|asked| *asked > number).await.map(|asked| *asked) {
        number = newer;
        tokio::select! {
            () = sweep_once(&shared, &controllers, number) => {}
            _ = asked.changed() => {}
        }
    }
}

/// Lists every kind that we may, by our label. It counts as finished after one pass, so that a broken API holds
/// nobody up; the kinds that failed are tried until they answer.
async fn sweep_once(shared: &Shared, controllers: &[Arc<Controller>], number: u64) {
    let mut unlisted: Option<Vec<Arc<Kind>>> = None;
    for attempt in 1.. {
        if unlisted.is_none() {
            unlisted = shared.cluster.preferred_kinds().await.ok();
        }
        if let Some(kinds) = unlisted.take() {
            let lists = kinds.into_iter().filter(|kind| kind.is_stored() && kind.name.as_str() != "Event");
            let lists: Vec<_> = lists.map(|kind| sweep_kind(shared, controllers, kind)).collect();
            let failed: Vec<_> = futures::stream::iter(lists).buffer_unordered(LISTS_AT_ONCE).collect().await;
            let failed: Vec<_> = failed.into_iter().filter_map(Result::err).collect();
            shared.sweeps.passed.send_replace(number);
            if failed.is_empty() {
                return;
            }
            unlisted = Some(failed);
        }
        tokio::time::sleep(back_off(attempt, rand::random())).await;
    }
}

/// Hands the kind back if it is to be tried again.
async fn sweep_kind(shared: &Shared, controllers: &[Arc<Controller>], kind: Arc<Kind>) -> Result<(), Arc<Kind>> {
    let objects = list(shared, &kind).await.map_err(|error| {
        tracing::warn!(target: "understudy::watches", kind = %kind.name, %error, "Cannot look for held objects yet");
        kind.clone()
    })?;
    for object in objects {
        let Some((owner_kind, key, uid)) = owner_of(&object).filter(|(_, key, _)| shared.shards.holds(key)) else {
            continue;
        };
        let is_watched = shared.config.namespaces.is_empty()
            || key.namespace.is_empty()
            || shared.config.namespaces.iter().any(|namespace| **namespace == *key.namespace);
        let owns =
            |it: &&Arc<Controller>| is_watched && format!("{}.{}", it.watch.gvk.kind, it.watch.gvk.group) == owner_kind;
        for controller in controllers.iter().filter(owns) {
            controller.marks.note(key.clone(), &uid.into(), Query::from(&ObjectRef::of(&kind, &object)));
            controller.queue_chores(key.clone());
        }
    }
    Ok(())
}

/// Everywhere if we may, else in each watched namespace where we may.
async fn list(shared: &Shared, kind: &Arc<Kind>) -> Result<Vec<Value>, Error> {
    let watched = shared.config.namespaces.iter().map(String::as_str).filter(|_| kind.namespaced);
    let mut objects = Vec::new();
    for namespace in std::iter::once("").chain(watched).collect::<Vec<_>>() {
        match shared.cluster.fetch(&Query::selecting(kind, namespace, UID_LABEL, "")).await {
            Ok(found) if namespace.is_empty() => return Ok(found),
            Ok(found) => objects.extend(found),
            Err(error) if error.is_forbidden() || error.is_not_found() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(objects)
}

/// The owner's `Kind.group`, name and uid. Controllers copy labels or annotations to other objects, but not both.
fn owner_of(object: &Value) -> Option<(&str, Key, &str)> {
    let (kind, rest) = object["metadata"]["annotations"][OWNER_ANNOTATION].as_str()?.split_once('/')?;
    let (namespace, name) = rest.split_once('/')?;
    let key = Key { namespace: namespace.into(), name: name.into() };
    Some((kind, key, object["metadata"]["labels"][UID_LABEL].as_str()?))
}
