//! Finding, loading and rendering template files.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::eval::{Context, Conversion};
use super::python::dates;
use super::syntax::{self, Dialect, Parsed};
use super::{CACHE_ENTRY_BYTES, Engine, Error, Host, Mentions, Outside};
use crate::diagnostic::Diagnostic;
use crate::expand::expand_user;
use crate::value::{Map, Text, Value, map};
use crate::yaml;

/// File times are coarse, so a file changed this recently could change again without showing it.
const UNSETTLED: Duration = Duration::from_secs(2);

/// How a template file is read: the options of the `template` module and lookup.
#[derive(Clone, Debug, Default)]
pub struct FileOptions {
    pub variable_start_string: Option<String>,
    pub variable_end_string: Option<String>,
    pub block_start_string: Option<String>,
    pub block_end_string: Option<String>,
    pub comment_start_string: Option<String>,
    pub comment_end_string: Option<String>,
    pub trim_blocks: Option<bool>,
    pub lstrip_blocks: Option<bool>,
    pub newline_sequence: Option<String>,
    /// Variables that outrank the host's.
    pub variables: Map,
}

#[derive(Clone)]
pub(super) struct Loaded {
    stamp: Stamp,
    pub template: Parsed,
    /// The whole text, if it has no tags.
    plain: Option<Text>,
    /// The `template_*` variables that depend only on the file.
    variables: Map,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

impl Engine {
    /// Renders the template file at `path` to text, with `ansible_managed` and the `template_*` variables.
    pub fn render_file(&self, path: &Path, options: &FileOptions, host: &dyn Host) -> Result<Text, Error> {
        let mut folders =
            include_folders(host.search_path().iter().map(PathBuf::as_path).chain([host.work_dir_to_read()]));
        folders.extend(include_folders(path.parent()));
        let rendered = self.request(host, |context| render(context, path, options, &folders, Conversion::Never))?;
        Ok(if let Value::Str(text) = rendered { text } else { rendered.to_string().into() })
    }

    /// For `check`: what the file at `path` mentions, or its syntax error.
    pub fn file_mentions(&self, path: &Path) -> Result<Mentions, Diagnostic> {
        let loaded = self.load(path, &Dialect::file(&self.settings, &FileOptions::default()));
        let template = loaded.and_then(|loaded| loaded.template).map_err(|error| *error.diagnostic)?;
        Ok(template.mentions.clone())
    }

    pub(super) fn load(&self, path: &Path, dialect: &Dialect) -> Result<Loaded, Error> {
        let unreadable =
            |cause: &dyn std::fmt::Display| Error::failed(format!("cannot read {}: {cause}", path.display()));
        let metadata = path.metadata().map_err(|cause| unreadable(&cause))?;
        let stamp =
            Stamp { inode: metadata.ino(), length: metadata.len(), changed: (metadata.ctime(), metadata.ctime_nsec()) };
        let key = (path.to_owned(), dialect.clone());
        if let Some(loaded) = self.files.get(&key).filter(|loaded| loaded.stamp == stamp) {
            return Ok(loaded);
        }
        let is_settled = SystemTime::UNIX_EPOCH + Duration::from_secs(stamp.changed.0.unsigned_abs()) + UNSETTLED
            < SystemTime::now();
        let text = String::from_utf8(yaml::read_bytes(path, &self.settings)?).map_err(|cause| unreadable(&cause))?;
        let loaded = Loaded {
            stamp,
            template: syntax::parse(&text, path, dialect),
            plain: (!dialect.finds_tag(&text)).then(|| text.as_str().into()),
            variables: file_variables(path, &metadata),
        };
        if is_settled {
            self.files.insert(key, loaded.clone(), text.len() + CACHE_ENTRY_BYTES);
        }
        Ok(loaded)
    }
}

/// Where `include` looks, given the folders of the search path.
pub(super) fn include_folders<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Vec<PathBuf> {
    folders.into_iter().flat_map(|folder| [folder.join("templates"), folder.to_owned()]).collect()
}

/// Renders a file within the request that `outer` belongs to.
pub(super) fn render(
    outer: &Context<'_>,
    path: &Path,
    options: &FileOptions,
    folders: &[PathBuf],
    conversion: Conversion,
) -> Result<Value, Error> {
    outer.before(Outside::Files)?;
    outer.budget.spend(100)?;
    let mut dialect = Dialect::file(outer.engine.settings(), options);
    let loaded = outer.engine.load(path, &dialect)?;
    if let Some(text) = loaded.plain.filter(|_| conversion != Conversion::Never) {
        return Ok(text.into());
    }
    let template = loaded.template?;
    // The header holds for the files that this one includes, too.
    dialect.read_header(&template.source.text)?;

    let mut variables = loaded.variables;
    let mentions = |name: &str| template.mentions.variables.iter().any(|known| known.as_str() == name);
    if mentions("template_run_date") {
        outer.before(Outside::Clock)?;
        variables.insert("template_run_date", local_time(Timestamp::now()));
    }
    if let Some(inherited) = &outer.overrides {
        variables = inherited.iter().chain(variables.iter()).collect();
    }
    variables.update(&options.variables);

    let mut context = Context::new(outer.engine, outer.host, outer.budget);
    context.native = conversion == Conversion::Native;
    context.overrides = Some(variables);
    context.files = Some((folders, &dialect));
    context.render(&template, conversion)
}

fn file_variables(path: &Path, metadata: &Metadata) -> Map {
    let owner = nix::unistd::User::from_uid(metadata.uid().into()).ok().flatten();
    map! {
        "ansible_managed" => "Ansible managed",
        "template_host" => nix::unistd::gethostname().unwrap_or_default().to_string_lossy().as_ref(),
        "template_path" => path,
        "template_fullpath" => std::path::absolute(path).as_deref().unwrap_or(path),
        "template_destpath" => Value::Null,
        "template_uid" => owner.map_or_else(|| Value::from(metadata.uid()), |owner| owner.name.into()),
        "template_mtime" => metadata.modified().ok().and_then(|time| time.try_into().ok()).map(local_time),
    }
}

fn local_time(moment: Timestamp) -> Value {
    Value::DateTime(dates::to_microseconds(TimeZone::system().to_datetime(moment)), None)
}

/// Finds `name` as Ansible does: under `subfolder` (`files`, `templates`, `vars`) of each folder, then in it.
pub fn find_file(search_path: &[PathBuf], subfolder: &str, name: &str) -> Option<PathBuf> {
    if name.starts_with(['/', '~']) {
        return Some(PathBuf::from(expand_user(name))).filter(|path| path.exists());
    }
    let names_subfolder = Path::new(name).starts_with(subfolder);
    let candidates = search_path.iter().flat_map(|folder| {
        let below = (!names_subfolder).then(|| folder.join(subfolder).join(name));
        below.into_iter().chain([folder.join(name)])
    });
    candidates.filter(|_| !name.is_empty()).find(|path| path.exists())
}
