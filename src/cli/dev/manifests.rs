//! A project's CRDs and sample resources: finding them, and applying them.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kube::api::{DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::core::GroupVersion;
use kube::discovery::{ApiCapabilities, ApiResource, Scope};
use kube::{Api, Client};

use crate::diagnostic::Diagnostic;
use crate::value::{Value, map};
use crate::yaml;

/// Ours, the Operator SDK's, and the SDK's before 1.0.
const FOLDERS: [&str; 4] = ["samples", "config/crd/bases", "config/samples", "deploy/crds"];
const DEFINITION: &str = "CustomResourceDefinition";
/// How long a kind may take to be served after its CRD is applied.
const SERVING_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Manifests {
    pub definitions: Vec<Manifest>,
    pub samples: Vec<Manifest>,
}

pub struct Manifest {
    file: PathBuf,
    kind: GroupVersionKind,
    object: Value,
}

impl Manifests {
    /// The project's CRDs, and those of `chosen`; the samples of `chosen`, or the project's if nothing is chosen.
    pub fn find(project: &Path, chosen: &[PathBuf]) -> Result<Manifests, Diagnostic> {
        let folders = FOLDERS.iter().map(|folder| project.join(folder)).filter(|folder| folder.is_dir());
        let mut found = read_all(folders)?;
        if !chosen.is_empty() {
            found.retain(Manifest::is_definition);
            found.extend(read_all(chosen.iter().cloned())?);
        }
        let (definitions, samples): (Vec<_>, Vec<_>) = found.into_iter().partition(Manifest::is_definition);
        Ok(Manifests { definitions, samples })
    }

    /// The plurals of the CRDs, as kubectl takes them.
    pub fn plurals(&self) -> Vec<&str> {
        self.definitions.iter().filter_map(|crd| crd.object["spec"]["names"]["plural"].as_str()).collect()
    }
}

fn read_all(paths: impl Iterator<Item = PathBuf>) -> Result<Vec<Manifest>, Diagnostic> {
    let mut manifests = Vec::new();
    for entry in paths.flat_map(|path| walkdir::WalkDir::new(path).max_depth(1).follow_links(true).sort_by_file_name())
    {
        let entry = entry.map_err(|error| Diagnostic::new(error.to_string()))?;
        if entry.file_type().is_file() && (entry.depth() == 0 || is_manifest(entry.path())) {
            manifests.extend(read(entry.path())?);
        }
    }
    Ok(manifests)
}

fn is_manifest(file: &Path) -> bool {
    file.extension().is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension == *known))
        && file.file_stem().is_some_and(|stem| stem != "kustomization")
}

fn read(file: &Path) -> Result<Vec<Manifest>, Diagnostic> {
    let failed = |cause: String| Diagnostic::new(format!("{}: {cause}", file.display()));
    let text = std::fs::read_to_string(file).map_err(|error| failed(error.to_string()))?;
    let documents = yaml::parse_all(&text).map_err(|error| error.with_note(format!("in {}", file.display())))?;
    let manifest = |object: Value| {
        let version: GroupVersion = object["apiVersion"].as_str()?.parse().ok()?;
        object["metadata"]["name"].as_str()?;
        Some(Manifest { file: file.to_owned(), kind: version.with_kind(object["kind"].as_str()?), object })
    };
    let incomplete = || failed("each document needs an apiVersion, a kind and a metadata.name".to_owned());
    let unlisted = |object: Value| {
        if object["kind"] == "List" { object["items"].items().cloned().collect() } else { vec![object] }
    };
    documents
        .into_iter()
        .flat_map(unlisted)
        .filter(|object| !object.is_null())
        .map(|each| manifest(each).ok_or_else(incomplete))
        .collect()
}

impl Manifest {
    fn is_definition(&self) -> bool {
        self.kind.kind == DEFINITION
    }

    /// Applies the object, making its namespace if need be, and returns its name for the user.
    pub async fn apply(&self, client: &Client) -> Result<String, Diagnostic> {
        self.send(client).await.map_err(|error| {
            let cause = match error {
                kube::Error::Api(status) if status.code != 404 => status.message,
                kube::Error::Api(_) | kube::Error::Discovery(_) => {
                    format!("{} of {} is not served", self.kind.kind, self.kind.api_version())
                }
                other => other.to_string(),
            };
            Diagnostic::new(format!("cannot apply {}: {cause}", self.file.display()))
        })
    }

    async fn send(&self, client: &Client) -> kube::Result<String> {
        let (resource, capabilities) = discover(client, &self.kind).await?;
        let metadata = &self.object["metadata"];
        let (kind, name) = (&self.kind.kind, &metadata["name"]);
        if capabilities.scope == Scope::Cluster {
            apply(&Api::all_with(client.clone(), &resource), &self.object).await?;
            return Ok(format!("{kind} {name}"));
        }
        let namespace = metadata["namespace"].as_str().unwrap_or("default");
        let namespaces = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "Namespace"));
        let namespaces = Api::all_with(client.clone(), &namespaces);
        if namespaces.get_opt(namespace).await?.is_none() {
            let home = map! { "apiVersion" => "v1", "kind" => "Namespace", "metadata" => map! { "name" => namespace } };
            apply(&namespaces, &home.into()).await?;
        }
        apply(&Api::namespaced_with(client.clone(), namespace, &resource), &self.object).await?;
        Ok(format!("{kind} {namespace}/{name}"))
    }
}

async fn apply(api: &Api<DynamicObject>, object: &Value) -> kube::Result<DynamicObject> {
    let name = object["metadata"]["name"].to_string();
    api.patch(&name, &PatchParams::apply("understudy-dev").force(), &Patch::Apply(object)).await
}

async fn discover(client: &Client, kind: &GroupVersionKind) -> kube::Result<(ApiResource, ApiCapabilities)> {
    let deadline = Instant::now() + SERVING_TIMEOUT;
    loop {
        match kube::discovery::pinned_kind(client, kind).await {
            Err(_) if Instant::now() < deadline => tokio::time::sleep(Duration::from_millis(50)).await,
            outcome => return outcome,
        }
    }
}
