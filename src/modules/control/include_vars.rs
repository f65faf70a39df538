//! `include_vars`.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::graph::Footprint;
use crate::modules::{Args, Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::template::python::regex::{Anchor, Flags, Regex};
use crate::value::{Map, Value, map};
use crate::variables;

pub static INCLUDE_VARS: Module = Module {
    name: "ansible.builtin.include_vars",
    aliases: &[],
    summary: "Loads variables from a file, or from every file in a folder.",
    params: &[&[
        Param::new("file", Type::Path, "The file, looked for under `vars/`."),
        Param::new("dir", Type::Path, "A folder whose files are loaded in alphabetical order."),
        Param::new("name", Type::Str, "Put everything under this one variable."),
        Param::new("depth", Type::Int, "How many levels of `dir` to read; 0 is all.").default("0"),
        Param::new("files_matching", Type::Str, "Load only files whose name matches this regular expression."),
        Param::new("ignore_files", Type::List(&Type::Str), "Regular expressions for the ends of names to leave out."),
        Param::new("extensions", Type::List(&Type::Str), "The extensions allowed in `dir`.").default("json,yaml,yml"),
        Param::new("ignore_unknown_extensions", Type::Bool, "Leave out other files instead of failing."),
        Param::new("hash_behaviour", Type::Str, "Whether mappings merge with those already set.")
            .choices(&["replace", "merge"]),
    ]],
    free_form: FreeForm::Positional("file"),
    supports_check_mode: true,
    footprint: |_| Footprint::reading_files(),
    run: |call| Box::pin(async { run(call).await.map_err(with_empty_results) }),
};

fn with_empty_results(failure: Failure) -> Failure {
    let empty = map! { "ansible_facts" => Map::new(), "ansible_included_var_files" => crate::value::List::new(), "message" => &failure.msg };
    failure.with_result(empty)
}

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    call.args.at_most_one_of(&["file", "dir"])?;
    call.args.at_least_one_of(&["file", "dir"])?;
    let files = match call.args.str("dir") {
        Some(folder) => files_in(call, &find_folder(call, folder)?)?,
        None => vec![call.find_file("vars", call.args.text("file"))?],
    };
    let mut loaded = Map::new();
    for file in &files {
        loaded.update(&call.scope.vars_file(file).map_err(|error| Failure::new(error.to_string()))?);
    }
    if let Some(name) = call.args.get("name") {
        loaded = map! { name => loaded };
    }
    if call.args.str("hash_behaviour") == Some("merge") {
        loaded = call.scope.templating(|_, host| merged_with_current(&loaded, host)).await?;
    }
    let names: Value = files.iter().map(PathBuf::as_path).collect();
    Ok(map! { "ansible_included_var_files" => names, "ansible_facts" => loaded }.into())
}

fn merged_with_current(loaded: &Map, host: &dyn crate::template::Host) -> Result<Map, crate::template::Error> {
    let merge = |(name, value): (&Value, &Value)| {
        let current = host.variable(&name.to_string())?.unwrap_or_default();
        Ok((name.clone(), variables::merge(&current, value)))
    };
    loaded.iter().map(merge).collect()
}

fn find_folder(call: &Call<'_>, name: &str) -> Result<PathBuf, Failure> {
    let mut candidates =
        call.scope.search_path().iter().flat_map(|base| [base.join("vars").join(name), base.join(name)]);
    candidates.find(|folder| folder.is_dir()).ok_or_else(|| Failure::new(format!("{name} directory does not exist")))
}

fn files_in(call: &Call<'_>, folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let depth = call.args.int("depth").filter(|depth| *depth > 0).map_or(usize::MAX, |depth| depth as usize);
    let extensions = call.args.strings("extensions");
    // A folder's own files come before those of its subfolders.
    let walk = WalkDir::new(folder)
        .max_depth(depth)
        .sort_by_key(|entry| (entry.path().is_dir(), entry.file_name().to_owned()));
    let mut files = Vec::new();
    for entry in walk {
        let path = entry.map_err(|cause| Failure::new(cause.to_string()))?.into_path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !path.is_file() || !is_wanted(&call.args, &name)? {
            continue;
        }
        if extensions.iter().any(|allowed| path.extension().unwrap_or_default() == *allowed) {
            files.push(path);
        } else if !call.args.flag("ignore_unknown_extensions") {
            return Err(Failure::new(format!(
                "{} does not have a valid extension: {}",
                path.display(),
                extensions.join(", ")
            )));
        }
    }
    Ok(files)
}

fn is_wanted(args: &Args, name: &str) -> Result<bool, Failure> {
    let matches = |pattern: &str| {
        Ok::<_, Failure>(Regex::new(pattern, Flags::default())?.find(name, Anchor::Anywhere)?.is_some())
    };
    for end in args.strings("ignore_files") {
        if matches(&format!("{end}$"))? {
            return Ok(false);
        }
    }
    matches(args.text("files_matching"))
}
