//! From a role's name to its folder.

use std::path::{Path, PathBuf};

use super::context::Context;
use super::files::similar_name;
use crate::backup::shipped_role;
use crate::diagnostic::Diagnostic;
use crate::expand::expand_path;
use crate::qualified::short_name;
use crate::settings::Settings;
use crate::value::Text;

pub(super) struct Found {
    pub folder: PathBuf,
    /// `role_name`.
    pub name: Text,
    pub collection: Option<Text>,
}

/// `beside` is the folder of the role that asks, if one does.
pub(super) fn find(
    name: &str,
    beside: Option<&Path>,
    context: &Context,
    settings: &Settings,
) -> Result<Found, Diagnostic> {
    let play = &context.play.folder;
    let listed = context.collections.iter().map(|collection| format!("{collection}.{name}"));
    let collection_roots =
        || std::iter::once(play.join("collections")).chain(settings.collections_path.iter().cloned());
    let mut qualified = std::iter::once(name.to_owned()).chain(listed).filter(|_| !name.contains('/'));
    if let Some(found) = qualified.find_map(|name| collection_roots().find_map(|root| in_collection(&root, &name))) {
        return Ok(found);
    }
    if let Some(folder) = shipped_role(name)? {
        return Ok(Found { folder, name: name.into(), collection: None });
    }
    let roots = roots(beside, context, settings);
    let candidates: Vec<PathBuf> = roots.iter().map(|root| root.join(expand_path(name))).collect();
    match candidates.iter().find(|folder| folder.is_dir() && !name.is_empty()) {
        Some(folder) => Ok(Found { folder: normalised(folder), name: name.into(), collection: collection_of(folder) }),
        None => Err(Diagnostic::not_found(format!("there is no role called `{name}`"))
            .with_help(similar_name(&candidates, name))),
    }
}

/// `qualified` is `NAMESPACE.COLLECTION.ROLE`, with a further part for each subfolder that the role is in.
fn in_collection(root: &Path, qualified: &str) -> Option<Found> {
    let [namespace, collection, role] = qualified.splitn(3, '.').collect::<Vec<_>>()[..] else { return None };
    let folder = root.join(format!("ansible_collections/{namespace}/{collection}/roles/{}", role.replace('.', "/")));
    let name = Some(short_name(role)).filter(|name| !name.is_empty() && folder.is_dir())?;
    Some(Found { folder, name: name.into(), collection: Some(format!("{namespace}.{collection}").into()) })
}

/// The folders in which a role that is in no collection is looked for.
pub(super) fn roots(beside: Option<&Path>, context: &Context, settings: &Settings) -> Vec<PathBuf> {
    let play = &context.play.folder;
    let mut roots = vec![play.join("roles")];
    roots.extend(settings.roles_path.iter().cloned());
    roots.extend(beside.and_then(Path::parent).map(Path::to_owned));
    roots.push(play.clone());
    // An operator's playbooks/ stands beside its roles/.
    roots.extend(std::env::current_dir().into_iter().flat_map(|project| [project.join("roles"), project]));
    roots
}

/// `path` without `.` and `..`, links left as they are.
pub(super) fn normalised(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match part {
            std::path::Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

/// The collection that a role's folder lies in: `.../ansible_collections/NAMESPACE/NAME/roles/ROLE`.
pub(super) fn collection_of(folder: &Path) -> Option<Text> {
    match folder.iter().rev().take(5).map(|part| part.to_str()).collect::<Option<Vec<_>>>()?[..] {
        [_, "roles", name, namespace, "ansible_collections"] => Some(format!("{namespace}.{name}").into()),
        _ => None,
    }
}
