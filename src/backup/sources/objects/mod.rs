//! Kubernetes objects of the Job's namespace, as a `List` that `kubectl create` takes. The Job's own service account
//! reads and writes them, so the operator needs no right to any Secret.

mod portable;

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use kube::api::{DeleteParams, DynamicObject, ListParams, PostParams, TypeMeta};
use kube::core::GroupVersion;
use kube::discovery::Scope;
use kube::{Api, Client, ResourceExt};
use serde::{Deserialize, Serialize};

use super::{Atomicity, Dumped, HOW_TO_OVERWRITE, Restore, Source, or_undo};
use crate::backup::manifest::Origin;
use crate::backup::{block_on, report};
use portable::portable;

/// Restored first, so that whoever acts on the other objects finds these there and does not generate new ones.
const FOUNDATIONS: [&str; 3] = ["Secret", "ConfigMap", "ServiceAccount"];
/// A controller may write an object between our reading and replacing it.
const WRITE_ATTEMPTS: usize = 8;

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

/// A write that was made, and what undoes it.
struct Written {
    api: Api<DynamicObject>,
    after: DynamicObject,
    /// `None` if it was created.
    before: Option<DynamicObject>,
}

impl Source for Objects {
    fn dump(&self, output: &mut dyn Write) -> Result<Dumped> {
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
        let is_empty = found
            .values()
            .all(|object| object.types.as_ref().is_some_and(|types| portable::is_provided(types, object)));
        let types = TypeMeta { api_version: "v1".to_owned(), kind: "List".to_owned() };
        output.write_all(&serde_json::to_vec_pretty(&List { types, items: found.into_values().collect() })?)?;
        Ok(Dumped { origin, is_empty })
    }

    fn rehearse(&self, restore: &Restore<'_>) -> Result<bool> {
        self.inspect(restore).map(|_| true)
    }

    fn inspect(&self, restore: &Restore<'_>) -> Result<Atomicity> {
        self.write_all(restore, &PostParams { dry_run: true, ..PostParams::default() }, &mut Vec::new())?;
        Ok(Atomicity::Staged)
    }

    fn restore(&self, restore: &Restore<'_>) -> Result<()> {
        let mut written = Vec::new();
        let outcome = self.write_all(restore, &PostParams::default(), &mut written);
        or_undo(outcome, || written.into_iter().rev().try_for_each(|write| block_on(write.undo()).map_err(plain)))
    }
}

impl Written {
    async fn undo(self) -> kube::Result<()> {
        let name = self.after.name_any();
        let Some(mut before) = self.before else {
            return self.api.delete(&name, &DeleteParams::background()).await.map(drop);
        };
        before.metadata.resource_version = self.api.get(&name).await?.metadata.resource_version;
        self.api.replace(&name, &PostParams::default(), &before).await.map(drop)
    }
}

impl Objects {
    pub fn allow_storing_unencrypted(&self) -> Result<()> {
        let has_secrets = self.include.iter().any(|selection| selection.types.kind == "Secret");
        let advice = "give `encryption`, or set `allowUnencryptedSecrets: true`";
        ensure!(!has_secrets || self.allow_unencrypted_secrets, "Secrets would be stored unencrypted; {advice}");
        Ok(())
    }

    fn write_all(&self, restore: &Restore<'_>, options: &PostParams, written: &mut Vec<Written>) -> Result<()> {
        let (client, mut objects) = (connect()?, parse(&mut (restore.open)()?)?);
        for kind in &self.kinds {
            ensure!(objects.iter().any(|(types, _)| types.kind == *kind), "the backup holds no {kind}");
        }
        objects.retain(|(types, _)| self.kinds.is_empty() || self.kinds.contains(&types.kind));
        for (types, object) in objects.into_iter().filter(|(types, object)| !portable::is_provided(types, object)) {
            let name = format!("{} {}", types.kind, object.name_any());
            if portable::would_run(&types) {
                report::warn(format!("{name} was not restored, since it would run again"));
                continue;
            }
            let outcome = block_on(write(&client, &types, portable(object, &types), restore.overwrite, options));
            written.extend(outcome.with_context(|| format!("cannot restore {name}"))?);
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

/// `None` if the object is left as it is.
async fn write(
    client: &Client,
    types: &TypeMeta,
    object: DynamicObject,
    overwrite: bool,
    options: &PostParams,
) -> Result<Option<Written>> {
    let (api, name) = (api(client, types).await?, object.name_any());
    let mut attempt = 1;
    loop {
        let before = api.get_opt(&name).await.map_err(plain)?;
        let written = match &before {
            None => api.create(options, &object).await,
            Some(present) if overwrite => {
                api.replace(&name, options, &portable::replacement(types, object.clone(), present)).await
            }
            // Such as the Secret and the account that the restore itself needs.
            Some(present) if portable(present.clone(), types) == object => return Ok(None),
            Some(_) => {
                ensure!(portable::may_exist(types, &object), "it exists; {HOW_TO_OVERWRITE}");
                report::warn(format!("{} {name} exists, and was left as it is", types.kind));
                return Ok(None);
            }
        };
        match written {
            Err(kube::Error::Api(status)) if status.code == 409 && attempt < WRITE_ATTEMPTS => attempt += 1,
            written => return Ok(Some(Written { after: written.map_err(plain)?, api, before })),
        }
    }
}

/// The server's own words, without the dump of its reply.
fn plain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow!(status.message),
        other => other.into(),
    }
}
