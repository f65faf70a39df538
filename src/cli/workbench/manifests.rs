//! Finding and reading a project's CRDs and sample resources.

use std::path::{Path, PathBuf};

use super::{files_in, short};
use crate::diagnostic::Diagnostic;
use crate::settings::Settings;
use crate::value::Value;
use crate::yaml;

/// Ours, the Operator SDK's, and the SDK's before 1.0.
const FOLDERS: [&str; 4] = ["samples", "config/crd/bases", "config/samples", "deploy/crds"];

#[derive(Default)]
pub struct Manifests {
    pub definitions: Vec<Manifest>,
    pub samples: Vec<Manifest>,
    /// Why files in the project's folders were passed over.
    pub flaws: Vec<Diagnostic>,
}

#[derive(Clone)]
pub struct Manifest {
    /// Its file, relative to the project where it can be.
    pub file: PathBuf,
    pub object: Value,
}

impl Manifests {
    /// Those of the project in the working directory.
    pub fn of_project() -> Result<Manifests, Diagnostic> {
        let mut manifests = Manifests::default();
        for folder in FOLDERS.iter().map(Path::new).filter(|folder| folder.is_dir()) {
            for file in manifest_files(folder)? {
                match Manifest::read(&file) {
                    Ok(found) => manifests.extend(found),
                    Err(flaw) => manifests.flaws.push(flaw),
                }
            }
        }
        Ok(manifests)
    }

    /// Adds a file, or a folder of them.
    pub fn add(&mut self, path: &Path) -> Result<(), Diagnostic> {
        manifest_files(path)?.iter().try_for_each(|file| Manifest::read(file).map(|found| self.extend(found)))
    }

    fn extend(&mut self, found: Vec<Manifest>) {
        for manifest in found {
            if manifest.is_definition() { &mut self.definitions } else { &mut self.samples }.push(manifest);
        }
    }

    /// The plurals of the CRDs, as kubectl takes them.
    pub fn plurals(&self) -> Vec<&str> {
        self.definitions.iter().filter_map(|crd| crd.object["spec"]["names"]["plural"].as_str()).collect()
    }
}

fn manifest_files(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut files = files_in(path, &["yaml", "yml", "json"])?;
    files.retain(|file| file == path || file.file_stem().is_some_and(|stem| stem != "kustomization"));
    Ok(files)
}

impl Manifest {
    pub fn new(file: &Path, object: Value) -> Result<Manifest, Diagnostic> {
        let identity = [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]];
        if identity.iter().any(|field| field.as_str().is_none_or(str::is_empty)) {
            return Err(Diagnostic::new("an object needs an apiVersion, a kind and a metadata.name"));
        }
        Ok(Manifest { file: short(file).to_owned(), object })
    }

    /// Every object of a file, and of each `List` in it.
    pub fn read(file: &Path) -> Result<Vec<Manifest>, Diagnostic> {
        let in_file = |cause: &dyn std::fmt::Display| Diagnostic::new(format!("{}: {cause}", short(file).display()));
        let text = String::from_utf8(yaml::read_bytes(file, &Settings::default())?).map_err(|error| in_file(&error))?;
        let documents = yaml::parse_all(text.trim_start_matches('\u{feff}')).map_err(|error| in_file(&error))?;
        let objects = documents.into_iter().flat_map(yaml::unlisted).filter(|object| !object.is_null());
        objects.map(|object| Manifest::new(file, object).map_err(|error| in_file(&error))).collect()
    }

    pub fn is_definition(&self) -> bool {
        self.object["kind"] == "CustomResourceDefinition"
    }

    pub fn refused(&self, cause: &dyn std::fmt::Display) -> Diagnostic {
        Diagnostic::new(format!("cannot apply {}: {cause}", self.file.display()))
    }
}
