//! Keeps the webhook registered and its certificate valid. Every replica does, and none needs a lease for it.
//!
//! The replicas share one certificate through a Secret. Each round reads the configuration, then the Secret, and
//! writes either only at the version that it read. So a slow replica cannot take a newer certificate out of the
//! bundle. A running replica presents a new certificate one round after it has seen it published.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use prometheus::Gauge;
use time::OffsetDateTime;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Service;
use super::certificate::{Certificate, Serving};
use super::configuration::{Common, Destination};
use crate::cluster::{Cluster, Error, Kind, ObjectRef, Request, Verb, Write, optional};
use crate::operator::Shared;
use crate::operator::controller::Controller;
use crate::operator::requeue::back_off;
use crate::value::{Value, map};

const PERIOD: Duration = Duration::from_secs(60);
/// How often we look for a CRD that is missing.
const LOOK: Duration = Duration::from_secs(1);
/// How long start-up and shutdown wait for the API server.
const PATIENCE: Duration = Duration::from_secs(5);
/// Replicas that start together race, and the losers need only read again.
const ATTEMPTS: u32 = 5;

pub struct Registration {
    keeper: AbortOnDropHandle<()>,
    cluster: Arc<Cluster>,
    /// The configuration's name, if it leads to this process alone.
    own: Option<String>,
}

impl Registration {
    /// A Service's configuration stays: other replicas serve it, and no bad resource may slip in between two.
    pub async fn end(self) {
        self.keeper.abort();
        let _ = self.keeper.await;
        let Some(name) = &self.own else { return };
        let deleting = async {
            let target = configuration(&self.cluster, name).await?;
            optional(self.cluster.send(Write::new(&target, Verb::Delete, Value::Null).request()?).await)
        };
        if !matches!(timeout(PATIENCE, deleting).await, Ok(Ok(_))) {
            tracing::warn!(target: "understudy::admission", name, "The webhook configuration could not be deleted");
        }
    }
}

pub(super) struct Registrar {
    shared: Arc<Shared>,
    validated: Vec<Arc<Controller>>,
    destination: Destination,
    name: String,
    serving: Serving,
    /// The newest certificate, as of the last round that succeeded.
    published: Option<Certificate>,
    /// How many kinds that round registered.
    registered: Option<usize>,
    fails_open: bool,
    failures: u32,
    is_registered: Gauge,
}

impl Registrar {
    pub fn new(
        shared: Arc<Shared>,
        validated: Vec<Arc<Controller>>,
        destination: Destination,
        serving: Serving,
    ) -> Registrar {
        let help = "1 if the last attempt to register the webhook succeeded";
        Registrar {
            name: destination.configuration_name(validated.iter().map(|it| &it.watch), &shared.config.namespaces),
            is_registered: shared.metrics.gauge("understudy_admission_registered", help, &[]),
            // A process on somebody's machine may be killed, and must not leave the cluster refusing everything.
            fails_open: matches!(destination, Destination::Local(_)),
            shared,
            validated,
            destination,
            serving,
            published: None,
            registered: None,
            failures: 0,
        }
    }

    /// Returns after the first round, so that a replica that is ready can also answer.
    pub async fn start(mut self) -> Registration {
        let cluster = self.shared.cluster.clone();
        let own = matches!(self.destination, Destination::Local(_)).then(|| self.name.clone());
        let (has_tried, tried) = tokio::sync::oneshot::channel();
        let keeper = crate::supervisor::spawn("admission", async move {
            self.register().await;
            let _ = has_tried.send(());
            loop {
                self.rest().await;
                self.register().await;
            }
        });
        let _ = timeout(PATIENCE, tried).await;
        Registration { keeper: AbortOnDropHandle::new(keeper), cluster, own }
    }

    async fn rest(&self) {
        if self.failures > 0 {
            return sleep(back_off(self.failures, rand::random()).min(PERIOD)).await;
        }
        let due = Instant::now() + PERIOD;
        while self.registered != Some(self.validated.len()) && Instant::now() < due {
            sleep(LOOK).await;
            if self.kinds().await.is_ok_and(|kinds| self.registered != Some(kinds.len())) {
                return;
            }
        }
        tokio::time::sleep_until(due).await;
    }

    async fn register(&mut self) {
        let mut outcome = self.round().await;
        for _ in 1..ATTEMPTS {
            if outcome.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(Error::is_conflict)) {
                outcome = self.round().await;
            }
        }
        self.is_registered.set(outcome.is_ok().into());
        self.failures = if outcome.is_ok() { 0 } else { self.failures.saturating_add(1) };
        match outcome {
            Ok(kinds) if self.registered.replace(kinds) == Some(kinds) => {}
            Ok(kinds) => {
                tracing::info!(target: "understudy::admission", configuration = self.name, kinds, "Admission is registered");
            }
            Err(error) => {
                tracing::error!(target: "understudy::admission", error = format!("{error:#}"), "Cannot register admission");
            }
        }
    }

    /// The watches whose CRDs are installed.
    async fn kinds(&self) -> Result<Vec<(Arc<Controller>, Arc<Kind>)>, Error> {
        let mut kinds = Vec::new();
        for controller in &self.validated {
            let gvk = &controller.watch.gvk;
            let kind = optional(self.shared.cluster.kind(&gvk.api_version(), &gvk.kind).await)?;
            kinds.extend(kind.map(|kind| (controller.clone(), kind)));
        }
        Ok(kinds)
    }

    /// Returns how many kinds are registered.
    async fn round(&mut self) -> anyhow::Result<usize> {
        let cluster = self.shared.cluster.clone();
        let (kinds, target) = (self.kinds().await?, configuration(&cluster, &self.name).await?);
        let current = read(&cluster, &target).await;
        let newest = self.newest_certificate().await?;
        if self.published.is_none() {
            self.serving.present(&newest);
        }
        let mut current = current?;
        let earlier = current["webhooks"].items().find_map(|webhook| webhook["clientConfig"]["caBundle"].as_str());
        let bundle = newest.bundle(earlier.unwrap_or_default(), OffsetDateTime::now_utc());
        loop {
            let (destination, namespaces) = (&self.destination, &self.shared.config.namespaces);
            let common = Common { destination, namespaces, bundle: bundle.clone(), fails_open: self.fails_open };
            current.set("webhooks", kinds.iter().map(|(it, kind)| common.webhook(&it.watch, kind)).collect::<Value>());
            current = store(&cluster, &target, current).await?;
            if self.fails_open || current["webhooks"].items().all(|webhook| webhook["matchConditions"].is_truthy()) {
                break;
            }
            // A server before 1.28 asks about every update, so it would block finalizers while we are down.
            tracing::warn!(target: "understudy::admission", "This API server will admit anything while no replica answers");
            self.fails_open = true;
        }
        let known = self.published.replace(newest.clone()).filter(|known| known.is_trusted_by(&bundle));
        self.serving.present(&known.unwrap_or(newest));
        Ok(kinds.len())
    }

    async fn newest_certificate(&self) -> anyhow::Result<Certificate> {
        let host = self.destination.host();
        match &self.destination {
            Destination::Service(service) => shared_certificate(&self.shared.cluster, service, &host).await,
            Destination::Local(_) => {
                self.published.clone().filter(Certificate::is_fresh).map_or_else(|| Certificate::issue(&host), Ok)
            }
        }
    }
}

/// The one in the Secret, which is replaced first if it is missing, unusable or old.
async fn shared_certificate(cluster: &Cluster, service: &Service, host: &str) -> anyhow::Result<Certificate> {
    let name = format!("{}-understudy-tls", service.name);
    let target = ObjectRef::new(&cluster.kind("v1", "Secret").await?, &service.namespace, &name);
    let mut secret = read(cluster, &target).await?;
    let text = |key: &str| String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok();
    let stored = text("tls.crt").zip(text("tls.key")).and_then(|(pem, key)| Certificate::parse(pem, key, host).ok());
    if let Some(stored) = stored.filter(Certificate::is_fresh) {
        return Ok(stored);
    }
    let issued = Certificate::issue(host)?;
    let [pem, key] = [&issued.pem, &issued.key_pem].map(|text| BASE64_STANDARD.encode(text));
    secret.set("data", map! { "tls.crt" => pem, "tls.key" => key });
    if secret["type"].is_null() {
        secret.set("type", "kubernetes.io/tls");
    }
    store(cluster, &target, secret).await?;
    tracing::info!(target: "understudy::admission", secret = %target, "Issued a certificate");
    Ok(issued)
}

async fn configuration(cluster: &Cluster, name: &str) -> Result<ObjectRef, Error> {
    Ok(ObjectRef::new(
        &cluster.kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration").await?,
        "",
        name,
    ))
}

/// The object, or the beginnings of one if there is none.
async fn read(cluster: &Cluster, target: &ObjectRef) -> anyhow::Result<Value> {
    let found =
        optional(cluster.send(Request::get(target.path()?)).await).with_context(|| format!("cannot read {target}"))?;
    Ok(found.unwrap_or_else(|| map! { "metadata" => map! { "name" => target.name.clone() } }.into()))
}

/// The API server stores nothing if nothing differs.
async fn store(cluster: &Cluster, target: &ObjectRef, object: Value) -> anyhow::Result<Value> {
    let verb = if object["metadata"]["resourceVersion"].is_null() { Verb::Create } else { Verb::Replace };
    cluster.send(Write::new(target, verb, object).request()?).await.with_context(|| format!("cannot write {target}"))
}
