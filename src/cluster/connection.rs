//! The process's connection to one cluster, and reads and writes that keep its cache true.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use futures::future::join_all;
use http_body_util::BodyExt;
use kube::config::KubeConfigOptions;

use super::cache::{Cache, Header, InFlight, Landing, Purpose, Recipient};
use super::discovery::{Discovery, Group};
use super::lessons::Lessons;
use super::proxy::Proxy;
use super::transport::{Fence, RequestHook, Transport, within_deadline};
use super::{Error, Event, Filter, Kind, ObjectRef, Owner, Query, Request, Snapshot, Verb, Write, optional};
use crate::value::{Text, Value};

#[derive(Default)]
pub struct Options {
    /// Empty means all.
    pub namespaces: Vec<String>,
    /// The proxy binds it when a child process first needs it, and takes a free one if it is 0 or in use.
    pub proxy_port: u16,
    pub on_request: Option<RequestHook>,
    /// Asked before each attempt at a write of a run, or through [`Cluster::write`]. False refuses it.
    pub fence: Option<Fence>,
}

pub struct Cluster {
    config: kube::Config,
    pub(super) transport: Arc<Transport>,
    pub(super) discovery: Arc<Discovery>,
    pub(super) cache: Arc<Cache>,
    pub(super) fence: Option<Fence>,
    pub(super) proxy: Proxy,
    pub lessons: Lessons,
}

/// The server's answer to a write.
pub struct Written {
    pub object: Value,
    pub warnings: Vec<String>,
}

/// Reads `$KUBECONFIG`, else the Pod's service account, else `~/.kube/config`.
pub async fn ambient_config() -> Result<kube::Config, Error> {
    if std::env::var_os("KUBECONFIG").is_none_or(|path| path.is_empty())
        && let Ok(config) = kube::Config::incluster()
    {
        return Ok(config);
    }
    kube::Config::from_kubeconfig(&KubeConfigOptions::default()).await.map_err(Error::config)
}

impl Cluster {
    /// Connects as [`ambient_config`] says. Sends nothing.
    pub async fn connect(options: Options) -> Result<Arc<Cluster>, Error> {
        Cluster::new(ambient_config().await?, options)
    }

    pub fn new(config: kube::Config, options: Options) -> Result<Arc<Cluster>, Error> {
        let transport = Arc::new(Transport::new(config.clone(), options.on_request)?);
        let discovery = Arc::new(Discovery::new(transport.clone()));
        let namespaces = options.namespaces.into_iter().map(Text::from).collect();
        let cache = Arc::new(Cache::new(transport.clone(), discovery.clone(), namespaces));
        let proxy = Proxy::new(options.proxy_port);
        Ok(Arc::new(Cluster {
            config,
            transport,
            discovery,
            cache,
            fence: options.fence,
            proxy,
            lessons: Lessons::default(),
        }))
    }

    pub fn config(&self) -> &kube::Config {
        &self.config
    }

    /// Sends `request` past the cache, with a deadline and a few retries where they are safe.
    pub async fn send(&self, request: Request) -> Result<Value, Error> {
        Ok(Value::from_api_json(&self.transport.send(&request, None).await?.body)?)
    }

    /// Copies a response that may be of any length, such as a log, to `sink`.
    pub async fn download(&self, request: Request, sink: &mut (dyn std::io::Write + Send)) -> Result<(), Error> {
        let mut chunks = self.transport.open(&request).await?.into_body().into_data_stream();
        while let Some(chunk) = within_deadline(async { chunks.try_next().await.map_err(Error::transport) }).await? {
            sink.write_all(&chunk).map_err(|error| Error::Invalid(error.to_string()))?;
        }
        Ok(())
    }

    /// Finds a kind by its name, plural, singular or short name. A miss is remembered for up to 30 s.
    pub async fn kind(&self, api_version: &str, name: &str) -> Result<Arc<Kind>, Error> {
        self.discovery.kind(api_version, name, false).await
    }

    /// From an answer no older than `max_age`.
    pub async fn groups(&self, max_age: Duration) -> Result<Vec<Group>, Error> {
        self.discovery.groups(Instant::now().checked_sub(max_age)).await
    }

    /// What `/version` says.
    pub async fn version(&self, max_age: Duration) -> Result<Value, Error> {
        self.discovery.version(Instant::now().checked_sub(max_age)).await
    }

    /// The kinds of each of `api_versions`, less those whose server is down.
    pub async fn kinds(&self, api_versions: Vec<&str>, max_age: Duration) -> Vec<Arc<Kind>> {
        let after = Instant::now().checked_sub(max_age);
        let answers = join_all(api_versions.into_iter().map(|version| self.discovery.kinds(version, after))).await;
        answers.into_iter().flatten().flatten().collect()
    }

    /// Every kind that is served now, at its group's preferred version.
    pub async fn preferred_kinds(&self) -> Result<Vec<Arc<Kind>>, Error> {
        let now = Duration::ZERO;
        let groups = self.groups(now).await?;
        Ok(self.kinds(groups.iter().map(|group| group.preferred.as_str()).collect(), now).await)
    }

    /// Starts watching a primary kind. Call it for every such kind before the first run.
    pub fn watch_primary(&self, api_version: &str, kind: &str) -> tokio::sync::mpsc::UnboundedReceiver<Event> {
        self.cache.watch_primary(api_version, kind)
    }

    /// The cache's copy, if it has one, however old.
    pub fn peek(&self, object: &ObjectRef) -> Option<Snapshot> {
        self.cache.existing(&object.kind, &object.namespace)?.peek(object)
    }

    /// A cached read for health. `owner` gets `Cause::Health` events for the query until it is forgotten, or a
    /// whole run passes without the query being asked again.
    pub async fn observe(&self, owner: &Owner, query: &Query) -> Result<Vec<Value>, Error> {
        if let Some(store) = self.cache.store(&query.kind, &query.namespace) {
            self.cache.take_interest(owner, &store, query, Purpose::Health);
            store.first_list(query).await;
            if let Some(objects) = store.select(query) {
                return objects;
            }
        }
        self.fetch(query).await
    }

    /// From the server, whose answer also brings the cache up to date. Lists are paged. Starts no watch.
    pub async fn fetch(&self, query: &Query) -> Result<Vec<Value>, Error> {
        let store = self.cache.existing(&query.kind, &query.namespace);
        let read = store.as_ref().map(|store| store.begin_read());
        let take = |json: &str| {
            let header = Header::parse(json)?;
            read.iter().for_each(|note| note(&header));
            header.snapshot(&query.kind).value()
        };
        let mut objects = Vec::new();
        match &query.filter {
            Filter::Name(name) => {
                let object = ObjectRef::new(&query.kind, &query.namespace, name);
                // No object has a name that cannot be put in a URL.
                let Ok(path) = object.path() else { return Ok(objects) };
                let on_absence = store.as_ref().map(|store| store.on_absence(&object));
                match optional(self.transport.send(&Request::get(path), None).await)? {
                    Some(reply) => objects.push(take(&reply.body)?),
                    None => on_absence.into_iter().for_each(|note| note()),
                }
            }
            Filter::Selectors { labels, fields } => {
                let request = Request::get(query.kind.path(&query.namespace)?);
                let request = request.query("labelSelector", labels).query("fieldSelector", fields);
                let listing = self.transport.list(request, |page| {
                    if page.is_first {
                        objects.clear();
                    }
                    page.items().try_for_each(|item| take(item).map(|object| objects.push(object)))
                });
                optional(listing.await.map_err(Error::from))?;
            }
        }
        Ok(objects)
    }

    /// A write of our own: the cache shows it at once, and it causes no run through a dependent watch.
    pub async fn write(&self, write: &Write) -> Result<Value, Error> {
        Ok(self.write_for(None, write).await?.object)
    }

    pub(super) async fn write_for(&self, writer: Option<Recipient>, write: &Write) -> Result<Written, Error> {
        let request = write.request()?;
        let mut flights = (!write.dry_run).then(|| self.take_off(&write.object, writer));
        let reply = self.transport.send(&request, self.fence.as_ref()).await;
        match (&mut flights, &reply) {
            (None, _) => {}
            (Some(flights), Ok(reply)) => flights.land(&reply.body, write.subresource, write.verb == Verb::Delete),
            (Some(flights), Err(error)) => flights.fail(error),
        }
        self.lessons.learn(write, &reply);
        let reply = reply?;
        let object = Value::from_api_json(&reply.body)?;
        if !write.dry_run {
            self.note_definition(&write.object, write.verb == Verb::Delete);
        }
        Ok(Written { object, warnings: reply.warnings })
    }

    pub(super) fn check_fence(&self) -> Result<(), Error> {
        if self.fence.as_ref().is_none_or(|may_write| may_write()) { Ok(()) } else { Err(Error::Fenced) }
    }

    pub(super) fn take_off(&self, object: &ObjectRef, writer: Option<Recipient>) -> Flights {
        let ObjectRef { kind, namespace, .. } = object;
        let siblings = self.cache.siblings(kind, namespace);
        Flights {
            other_versions: siblings.iter().map(|store| store.take_off(object, writer.clone())).collect(),
            same_version: self.cache.existing(kind, namespace).map(|store| store.take_off(object, writer)),
        }
    }

    /// If the `written` object defines kinds, discovery is out of date.
    pub(super) fn note_definition(&self, written: &ObjectRef, deleted: bool) {
        let kind = &written.kind;
        if kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
            || kind.is("apiregistration.k8s.io", "APIService")
        {
            self.lessons.forget_fields();
            match written.name.split_once('.').filter(|_| !deleted) {
                Some((_, group)) => self.discovery.expect(group),
                None => self.discovery.invalidate(),
            }
        }
    }

    /// Drops all that is kept for the resource of this kind, namespace and name.
    pub fn forget(&self, owner: &Owner) {
        self.cache.forget(owner);
    }
}

/// One write, as the stores of its kind await it.
pub(super) struct Flights {
    same_version: Option<InFlight>,
    other_versions: Vec<InFlight>,
}

impl Flights {
    pub fn land(&mut self, reply: &str, subresource: Option<&str>, is_deletion: bool) {
        let Ok(header) = Header::parse(reply) else { return };
        let landing = match subresource {
            None | Some("status") => Landing::of(&header, is_deletion),
            Some(_) => Landing::of_subresource(&header),
        };
        self.same_version.iter_mut().for_each(|flight| flight.land(&landing));
        let converted = match landing {
            Landing::Stored(header) | Landing::Dismissed(header) => Landing::Version(header.version()),
            other => other,
        };
        self.other_versions.iter_mut().for_each(|flight| flight.land(&converted));
    }

    pub fn fail(&mut self, error: &Error) {
        let flights = self.same_version.iter_mut().chain(&mut self.other_versions);
        flights.for_each(|flight| flight.land(&Landing::of_error(error)));
    }
}
