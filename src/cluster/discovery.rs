//! Which kinds the server has. Each API version is asked for when first needed, and the answer is shared.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use parking_lot::Mutex;

use super::kind::api_path;
use super::transport::Transport;
use super::{Error, Kind, Request, optional};
use crate::value::{Text, Value};

/// A miss is believed for as long as it has already lasted, within these bounds.
const SHORTEST_TRUST: Duration = Duration::from_secs(1);
pub(super) const LONGEST_TRUST: Duration = Duration::from_secs(30);
/// How long the server gets to start serving a CRD that we have just written.
const ESTABLISHING: Duration = Duration::from_secs(3);
/// Names may come from resources, so what is remembered of them needs a bound.
const REMEMBERED: usize = 4096;

pub(super) struct Discovery {
    transport: Arc<Transport>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    documents: HashMap<String, Document>,
    answers: HashMap<(Text, Text), Answer>,
    /// For each group, when we last wrote a CRD of it, or saw one come back.
    defined: HashMap<String, Instant>,
}

struct Document {
    asked: Instant,
    content: Shared<BoxFuture<'static, Result<Value, Error>>>,
}

#[derive(Clone)]
enum Answer {
    Found(Arc<Kind>),
    Missing { since: Instant, checked: Instant },
}

/// One API group, as `/apis` lists it.
pub struct Group {
    /// Empty for the core group.
    pub name: String,
    pub api_versions: Vec<String>,
    pub preferred: String,
}

impl Discovery {
    pub fn new(transport: Arc<Transport>) -> Discovery {
        Discovery { transport, state: Mutex::default() }
    }

    /// Unless `insist`, a recent miss is repeated without asking the server.
    pub async fn kind(&self, api_version: &str, name: &str, insist: bool) -> Result<Arc<Kind>, Error> {
        let unknown = || Error::UnknownKind { api_version: api_version.into(), kind: name.into() };
        let (key, now) = ((Text::from(api_version), Text::from(name)), Instant::now());
        let remembered = self.state.lock().answers.get(&key).cloned();
        let since = match remembered {
            Some(Answer::Found(kind)) => return Ok(kind),
            Some(Answer::Missing { since, checked }) => {
                if !insist && now - checked < (checked - since).clamp(SHORTEST_TRUST, LONGEST_TRUST) {
                    return Err(unknown());
                }
                since
            }
            None => now,
        };
        let found = self.search_patiently(api_version, name, now).await?;
        let answer = found.clone().map_or(Answer::Missing { since, checked: now }, Answer::Found);
        self.state.lock().answers.insert(key, answer);
        found.ok_or_else(unknown)
    }

    async fn search_patiently(&self, api_version: &str, name: &str, now: Instant) -> Result<Option<Arc<Kind>>, Error> {
        let mut found = self.search(api_version, name, None).await?;
        if found.is_none() {
            found = self.search(api_version, name, Some(now)).await?;
        }
        let defined = self.state.lock().defined.get(super::group_of(api_version)).copied();
        while found.is_none() && defined.is_some_and(|written| written.elapsed() < ESTABLISHING) {
            tokio::time::sleep(Duration::from_millis(50)).await;
            found = self.search(api_version, name, Some(Instant::now())).await?;
        }
        Ok(found)
    }

    async fn search(&self, api_version: &str, name: &str, after: Option<Instant>) -> Result<Option<Arc<Kind>>, Error> {
        let found = pick(&self.kinds(api_version, after).await?, name);
        if found.is_some() || api_version.contains('/') {
            return Ok(found);
        }
        // A bare version also means that version of any group. One that is down must not hide the others.
        let suffix = format!("/{api_version}");
        let groups = self.groups(after).await?;
        let versions = groups.iter().flat_map(|group| &group.api_versions).filter(|one| one.ends_with(&suffix));
        let kinds = join_all(versions.map(|version| self.kinds(version, after))).await;
        Ok(pick(&kinds.into_iter().flatten().flatten().collect::<Vec<_>>(), name))
    }

    /// The kinds of one API version, from an answer asked for no earlier than `after`.
    pub async fn kinds(&self, api_version: &str, after: Option<Instant>) -> Result<Vec<Arc<Kind>>, Error> {
        let Ok(path) = api_path(api_version) else { return Ok(Vec::new()) };
        let resources = &self.document(path, after).await?["resources"];
        Ok(resources.items().filter_map(|resource| parse_kind(api_version, resource, resources)).collect())
    }

    pub async fn groups(&self, after: Option<Instant>) -> Result<Vec<Group>, Error> {
        let core = Group { name: String::new(), api_versions: vec!["v1".into()], preferred: "v1".into() };
        let listed = self.document("/apis".into(), after).await?;
        let named = listed["groups"].items().map(|group| Group {
            name: group["name"].to_string(),
            api_versions: group["versions"].items().map(|version| version["groupVersion"].to_string()).collect(),
            preferred: group["preferredVersion"]["groupVersion"].to_string(),
        });
        Ok(std::iter::once(core).chain(named).collect())
    }

    pub async fn version(&self, after: Option<Instant>) -> Result<Value, Error> {
        self.document("/version".into(), after).await
    }

    /// Forgets everything, since the set of kinds has changed.
    pub fn invalidate(&self) {
        let mut state = self.state.lock();
        state.documents.clear();
        state.answers.clear();
    }

    /// A CRD of `group` has just been installed, and discovery is about to list it.
    pub fn expect(&self, group: &str) {
        self.invalidate();
        let defined = &mut self.state.lock().defined;
        defined.retain(|_, written| written.elapsed() < ESTABLISHING);
        defined.insert(group.to_owned(), Instant::now());
    }

    /// Null if there is none. The request is a task of its own, so that no caller can stall the others.
    fn document(&self, path: String, after: Option<Instant>) -> Shared<BoxFuture<'static, Result<Value, Error>>> {
        let mut state = self.state.lock();
        let usable = |known: &&Document| Some(known.asked) >= after && !matches!(known.content.peek(), Some(Err(_)));
        if let Some(known) = state.documents.get(&path).filter(usable) {
            return known.content.clone();
        }
        if state.documents.len() + state.answers.len() > REMEMBERED {
            *state = State::default();
        }
        let (transport, request) = (self.transport.clone(), Request::get(&path));
        let task = tokio::spawn(async move {
            let reply = optional(transport.send(&request, None).await)?;
            Ok(reply.map(|reply| serde_json::from_str(&reply.body)).transpose()?.unwrap_or_default())
        });
        let content = task.map(|joined| joined.map_err(Error::transport)?).boxed().shared();
        state.documents.insert(path, Document { asked: Instant::now(), content: content.clone() });
        content
    }
}

/// The only kind that `name` means, by the first way of naming that gives any.
fn pick(kinds: &[Arc<Kind>], name: &str) -> Option<Arc<Kind>> {
    let ways: [fn(&Kind, &str) -> bool; 4] = [
        |kind, name| kind.name.as_str() == name,
        |kind, name| kind.plural == name,
        |kind, name| kind.singular == name,
        |kind, name| kind.short_names.iter().any(|short| short == name),
    ];
    ways.iter().find_map(|is_called| {
        let mut matches = kinds.iter().filter(|kind| is_called(kind, name));
        matches.next().filter(|_| matches.next().is_none()).cloned()
    })
}

/// `None` for a subresource.
fn parse_kind(api_version: &str, resource: &Value, all: &Value) -> Option<Arc<Kind>> {
    let plural = resource["name"].as_str().filter(|name| !name.contains('/'))?;
    let name = resource["kind"].as_str()?;
    let strings = |key: &str| resource[key].items().map(Value::to_string).collect();
    let subresource = |other: &Value| Some(other["name"].as_str()?.strip_prefix(plural)?.strip_prefix('/')?.to_owned());
    let singular = resource["singularName"].as_str().filter(|singular| !singular.is_empty());
    Some(Arc::new(Kind {
        api_version: api_version.into(),
        name: name.into(),
        plural: plural.to_owned(),
        singular: singular.map_or_else(|| name.to_lowercase(), str::to_owned),
        short_names: strings("shortNames"),
        categories: strings("categories"),
        namespaced: resource["namespaced"].is_truthy(),
        verbs: strings("verbs"),
        subresources: all.items().filter_map(subresource).collect(),
    }))
}
