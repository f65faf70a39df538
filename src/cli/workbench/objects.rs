//! Reading and writing objects as a user with kubectl would, apart from the operator.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cluster::{Cluster, Error, Kind, ObjectRef, Query, Verb, Write, optional};
use crate::value::{Map, Value, map};

/// How long a kind may take to be served after its CRD is applied.
const SERVING_TIMEOUT: Duration = Duration::from_secs(30);
const SERVING_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Objects {
    pub cluster: Arc<Cluster>,
    /// For objects that name none.
    pub namespace: String,
}

impl Objects {
    pub fn new(config: kube::Config) -> Result<Objects, Error> {
        Ok(Objects { namespace: config.default_namespace.clone(), cluster: Cluster::new(config, Default::default())? })
    }

    pub async fn kind(&self, api_version: &str, kind: &str) -> Result<Arc<Kind>, Error> {
        let found = optional(self.cluster.kind(api_version, kind).await)?;
        found.ok_or_else(|| Error::Invalid(format!("{kind} of {api_version} is not served")))
    }

    /// The object that `object` describes. Its name is empty if it has none.
    pub async fn locate(&self, object: &Value) -> Result<ObjectRef, Error> {
        let kind = self.kind(text(&object["apiVersion"]), text(&object["kind"])).await?;
        let metadata = &object["metadata"];
        Ok(ObjectRef::new(&kind, metadata["namespace"].as_str().unwrap_or(&self.namespace), text(&metadata["name"])))
    }

    pub async fn get(&self, object: &ObjectRef) -> Result<Option<Value>, Error> {
        Ok(self.cluster.fetch(&Query::from(object)).await?.pop())
    }

    /// In all namespaces if `namespace` is empty.
    pub async fn list(&self, kind: &Arc<Kind>, namespace: &str) -> Result<Vec<Value>, Error> {
        self.cluster.fetch(&Query::selecting(kind, namespace, "", "")).await
    }

    /// Server-side apply, after making the namespace if need be. For a CRD it returns once the kind is served.
    pub async fn apply(&self, object: &Value) -> Result<ObjectRef, Error> {
        let target = self.locate(object).await?;
        if target.kind.namespaced {
            self.ensure_namespace(&target.namespace).await?;
        }
        let verb = Verb::Apply { manager: "understudy-dev".into(), force: true };
        self.cluster.write(&Write::new(&target, verb, object)).await?;
        if target.kind.is("apiextensions.k8s.io", "CustomResourceDefinition") {
            self.wait_until_served(&object["spec"]).await?;
        }
        Ok(target)
    }

    pub async fn ensure_namespace(&self, name: &str) -> Result<(), Error> {
        let namespace = ObjectRef::new(&self.kind("v1", "Namespace").await?, "", name);
        match self.get(&namespace).await {
            Ok(None) => {
                let object =
                    map! { "apiVersion" => "v1", "kind" => "Namespace", "metadata" => map! { "name" => name } };
                self.cluster.write(&Write::new(&namespace, Verb::Create, object)).await.map(drop)
            }
            // A user who has only a namespace may not look at it.
            Err(error) if !error.is_forbidden() => Err(error),
            _ => Ok(()),
        }
    }

    async fn wait_until_served(&self, definition: &Value) -> Result<(), Error> {
        let Some(version) = definition["versions"].items().find(|version| version["served"].is_truthy()) else {
            return Ok(());
        };
        let api_version = format!("{}/{}", definition["group"], version["name"]);
        let deadline = Instant::now() + SERVING_TIMEOUT;
        loop {
            match self.kind(&api_version, text(&definition["names"]["kind"])).await {
                Err(_) if Instant::now() < deadline => tokio::time::sleep(SERVING_INTERVAL).await,
                outcome => return outcome.map(drop),
            }
        }
    }

    /// A merge patch, `status` included.
    pub async fn patch(&self, target: &ObjectRef, patch: &Value) -> Result<(), Error> {
        self.cluster.write(&Write::new(target, Verb::MergePatch, patch)).await?;
        self.patch_status(target, &patch["status"]).await
    }

    /// Does nothing where the status is written with the rest of the object.
    pub async fn patch_status(&self, target: &ObjectRef, status: &Value) -> Result<(), Error> {
        if status.as_map().is_none_or(Map::is_empty) || !target.kind.has_subresource("status") {
            return Ok(());
        }
        let write = Write::new(target, Verb::MergePatch, map! { "status" => status }).subresource("status");
        self.cluster.write(&write).await.map(drop)
    }

    /// Does not wait, and does not mind if it is gone already.
    pub async fn delete(&self, target: &ObjectRef) -> Result<(), Error> {
        let write = Write::new(target, Verb::Delete, map! { "propagationPolicy" => "Background" });
        optional(self.cluster.write(&write).await).map(drop)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
