//! Kubernetes objects of the Job's namespace, as a `List` that `kubectl create` takes. The Job's own service account
//! reads and writes them, so the operator needs no right to any Secret.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use kube::api::{DynamicObject, ListParams, ObjectMeta, PostParams, TypeMeta};
use kube::core::GroupVersion;
use kube::discovery::Scope;
use kube::{Api, Client, ResourceExt};
use serde::{Deserialize, Serialize};

use super::{Content, HOW_TO_OVERWRITE, Source};
use crate::backup::block_on;
use crate::backup::manifest::Origin;

/// Restored first, so that whoever acts on the other objects finds these there and does not generate new ones.
const FOUNDATIONS: [&str; 3] = ["Secret", "ConfigMap", "ServiceAccount"];
/// Annotations by which the old cluster bound a claim to its volume.
const BINDING_PREFIXES: [&str; 3] = ["pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Objects {
    #[serde(default)]
    include: Vec<Selection>,
    #[serde(default)]
    allow_unencrypted_secrets: bool,
    /// The kinds to restore; all if empty.
    #[serde(default)]
    kinds: Vec<String>,
}

#[derive(Deserialize)]
struct Selection {
    #[serde(flatten)]
    types: TypeMeta,
    name: Option<String>,
    selector: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct List {
    #[serde(flatten)]
    types: TypeMeta,
    items: Vec<DynamicObject>,
}

impl Source for Objects {
    fn dump(&self, output: &mut dyn Write) -> Result<Origin> {
        let client = connect()?;
        let mut found = BTreeMap::new();
        for selection in &self.include {
            for object in block_on(selection.read(&client))? {
                let TypeMeta { api_version, kind } = selection.types.clone();
                let order = (!FOUNDATIONS.contains(&kind.as_str()), kind, api_version, object.name_any());
                found.insert(order, portable(object, &selection.types));
            }
        }
        let origin = Origin::from([("objects".to_owned(), found.len().to_string())]);
        let types = TypeMeta { api_version: "v1".to_owned(), kind: "List".to_owned() };
        output.write_all(&serde_json::to_vec_pretty(&List { types, items: found.into_values().collect() })?)?;
        Ok(origin)
    }

    fn rehearse(&self, from: Content<'_>) -> Result<()> {
        parse(from.bytes).map(drop)
    }

    fn inspect(&self, from: Content<'_>, overwrite: bool) -> Result<()> {
        self.write_all(from, overwrite, &PostParams { dry_run: true, ..PostParams::default() })
    }

    fn restore(&self, from: Content<'_>, overwrite: bool) -> Result<()> {
        self.write_all(from, overwrite, &PostParams::default())
    }
}

impl Objects {
    pub fn allow_storing_unencrypted(&self) -> Result<()> {
        let has_secrets = self.include.iter().any(|selection| selection.types.kind == "Secret");
        let advice = "give `encryption`, or set `allowUnencryptedSecrets: true`";
        ensure!(!has_secrets || self.allow_unencrypted_secrets, "Secrets would be stored unencrypted; {advice}");
        Ok(())
    }

    fn write_all(&self, from: Content<'_>, overwrite: bool, options: &PostParams) -> Result<()> {
        let (client, mut objects) = (connect()?, parse(from.bytes)?);
        for kind in &self.kinds {
            ensure!(objects.iter().any(|(types, _)| types.kind == *kind), "the backup holds no {kind}");
        }
        objects.retain(|(types, _)| self.kinds.is_empty() || self.kinds.contains(&types.kind));
        for (types, object) in objects {
            let name = format!("{} {}", types.kind, object.name_any());
            let written = block_on(async { write(&api(&client, &types).await?, object, overwrite, options).await });
            written.with_context(|| format!("cannot restore {name}"))?;
        }
        Ok(())
    }
}

impl Selection {
    async fn read(&self, client: &Client) -> Result<Vec<DynamicObject>> {
        let (api, kind) = (api(client, &self.types).await?, &self.types.kind);
        if let Some(name) = &self.name {
            let object = api.get(name).await.map_err(plain).with_context(|| format!("cannot read {kind} {name}"))?;
            return Ok(vec![object]);
        }
        let options = ListParams { label_selector: self.selector.clone(), ..ListParams::default() };
        let found = api.list(&options).await.map_err(plain).with_context(|| format!("cannot list {kind}"))?.items;
        ensure!(!found.is_empty(), "no {kind} matches {:?}", self.selector.as_deref().unwrap_or_default());
        Ok(found)
    }
}

pub fn parse(content: &mut dyn Read) -> Result<Vec<(TypeMeta, DynamicObject)>> {
    let list: List = serde_json::from_reader(BufReader::new(content)).context("cannot read the stored objects")?;
    let typed = |object: DynamicObject| Ok((object.types.clone().context("a stored object has no kind")?, object));
    list.items.into_iter().map(typed).collect()
}

fn connect() -> Result<Client> {
    block_on(Client::try_default()).context("cannot reach the cluster as the Job's service account")
}

async fn api(client: &Client, TypeMeta { api_version, kind }: &TypeMeta) -> Result<Api<DynamicObject>> {
    let found = kube::discovery::pinned_kind(client, &api_version.parse::<GroupVersion>()?.with_kind(kind)).await;
    let (resource, capabilities) =
        found.map_err(plain).with_context(|| format!("cannot find {kind} in {api_version}"))?;
    ensure!(capabilities.scope == Scope::Namespaced, "{kind} is not namespaced");
    Ok(Api::default_namespaced_with(client.clone(), &resource))
}

async fn write(
    api: &Api<DynamicObject>,
    mut object: DynamicObject,
    overwrite: bool,
    options: &PostParams,
) -> Result<()> {
    let name = object.name_any();
    let Some(present) = api.get_opt(&name).await.map_err(plain)? else {
        return api.create(options, &object).await.map(drop).map_err(plain);
    };
    ensure!(overwrite, "it exists; {HOW_TO_OVERWRITE}");
    let ObjectMeta { labels, annotations, .. } = object.metadata;
    object.metadata = ObjectMeta { labels, annotations, ..present.metadata };
    api.replace(&name, options, &object).await.map(drop).map_err(plain)
}

/// Without what ties it to one cluster. An owner reference, above all, would get it collected as garbage in another.
fn portable(DynamicObject { metadata, mut data, .. }: DynamicObject, types: &TypeMeta) -> DynamicObject {
    let ObjectMeta { name, labels, mut annotations, .. } = metadata;
    data.as_object_mut().map(|fields| fields.shift_remove("status"));
    if let Some(spec) = data.get_mut("spec").and_then(|spec| spec.as_object_mut()) {
        match (types.api_version.as_str(), types.kind.as_str()) {
            ("v1", "Service") if spec.get("clusterIP").is_some_and(|address| address != "None") => {
                spec.retain(|field, _| !matches!(field.as_str(), "clusterIP" | "clusterIPs"));
            }
            ("v1", "PersistentVolumeClaim") => {
                spec.shift_remove("volumeName");
                let is_binding = |key: &str| BINDING_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
                annotations.iter_mut().for_each(|annotations| annotations.retain(|key, _| !is_binding(key)));
            }
            _ => {}
        }
    }
    let metadata = ObjectMeta { name, labels, annotations, ..ObjectMeta::default() };
    DynamicObject { types: Some(types.clone()), metadata, data }
}

/// The server's own words, without the dump of its reply.
fn plain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow!(status.message),
        other => other.into(),
    }
}
