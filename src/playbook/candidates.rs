//! What an include whose name is a template could stand for, judged by the files that are there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::context::Context;
use super::include::{Include, Target, task_folders};
use super::loader::Loader;
use super::role_search;
use crate::value::{Map, Value, map};
use crate::{disk, template};

impl Loader {
    /// The arguments for [`Loader::expand`] of each file or role that fits.
    pub fn candidates(&self, include: &Include) -> Vec<Map> {
        let (written, context) = (include.arguments.value.raw(), &include.inner);
        let task_files = |name: &Value, folders: &[PathBuf]| matching(name, folders, context, is_task_file);
        if matches!(include.target, Target::Tasks) {
            let files = task_files(&written["file"], &task_folders(include.is_import, context));
            return files.into_iter().map(|file| map! { "file" => file }).collect();
        }
        let caller = context.role.as_ref().map(|role| role.folders[0].as_path());
        let roots = role_search::roots(caller, context, self.settings());
        let name = written.get("name").unwrap_or(&written["role"]);
        let is_literal = |(key, value): &(&Value, &Value)| **key != "role" && !template::is_template(value);
        let literal: Map = written.as_map().into_iter().flat_map(Map::iter).filter(is_literal).collect();
        let mut all = Vec::new();
        for role in matching(name, &roots, context, |folder| folder.join("tasks").is_dir()) {
            let folder =
                role_search::find(&role, caller, context, self.settings()).map(|found| found.folder.join("tasks"));
            let entry_point = written.get("tasks_from").cloned().unwrap_or_else(|| "main".into());
            for file in task_files(&entry_point, &Vec::from_iter(folder)) {
                let mut arguments = literal.clone();
                arguments.update(&map! { "name" => &role, "tasks_from" => file });
                all.push(arguments);
            }
        }
        all
    }
}

fn is_task_file(path: &Path) -> bool {
    path.is_file() && path.extension().is_some_and(|extension| extension == "yml" || extension == "yaml")
}

/// `name` itself if it is literal; else the names in the first of `folders` where any fit, each template a wildcard.
fn matching(name: &Value, folders: &[PathBuf], context: &Context, wanted: impl Fn(&Path) -> bool) -> BTreeSet<String> {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\{%.*%\}|\{\{\s*(.*?)\s*\}\}|[*?\[]").expect("a valid pattern"));
    if !template::is_template(name) {
        return [name.to_string()].into();
    }
    let escaped = |path: &Path| disk::escape(&path.to_string_lossy());
    let wildcard = |piece: &Captures<'_>| match (piece.get(1).map(|expression| expression.as_str()), &context.role) {
        (Some("role_path"), Some(role)) => escaped(&role.folders[0]),
        (Some("playbook_dir"), _) => escaped(&context.play.folder),
        _ if piece[0].len() == 1 => disk::escape(&piece[0]),
        _ => "*".to_owned(),
    };
    let pattern = PIECE.replace_all(name.to_string().trim(), wildcard).into_owned();
    // A leading template is often the project's own folder.
    if let Some(rest) = pattern.strip_prefix("*/").filter(|rest| rest.contains('/') && Path::new(rest).is_file()) {
        return std::path::absolute(rest).iter().map(|path| path.display().to_string()).collect();
    }
    let in_folder = |folder: &PathBuf| -> BTreeSet<String> {
        disk::glob(folder, &pattern)
            .into_iter()
            .filter(|path| wanted(path))
            .map(|path| path.strip_prefix(folder).unwrap_or(&path).display().to_string())
            .collect()
    };
    folders.iter().map(in_folder).find(|names| !names.is_empty()).unwrap_or_default()
}
